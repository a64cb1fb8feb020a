"""Splits, metrics and tuning. Lists come from the kernels that serve."""
