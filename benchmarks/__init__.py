"""Long simulations and timings. docs/benchmarks.md says how to run them."""
