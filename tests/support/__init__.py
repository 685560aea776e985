"""Data and servers for the tests and the benchmarks."""
