"""HTTP routes and access rules."""
