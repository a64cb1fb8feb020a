"""Files of binary matrices."""
