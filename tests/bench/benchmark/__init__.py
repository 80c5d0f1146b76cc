"""The side-by-side benchmarks behind scripts/bench."""
