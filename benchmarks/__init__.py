"""Benchmarks against HTCondor, which `make bench` runs. docs/performance.md gives the method and the figures.

`pools` generates the inputs, `measure` times commands and calls, and `ratios` reports the results.
"""
