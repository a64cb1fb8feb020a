"""What the tests and the benchmarks share: real servers, and generated data."""
