"""The algorithms, and the kernels that find the best items for weighted source items."""
