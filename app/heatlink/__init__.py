"""Live recommendations by biased heat conduction, and Boolean matrix factorization."""
