"""Benchmarks. `python -m benchmarks --help` lists those that compare swaw with its peers."""
