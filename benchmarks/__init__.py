"""Benchmarks against HTCondor. See docs/benchmarking.md."""
