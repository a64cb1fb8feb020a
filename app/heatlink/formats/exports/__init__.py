"""Files for callers."""
