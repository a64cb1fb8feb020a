"""Biased heat conduction and its family, from source items to a ranked list."""
