"""Whole-process benchmarks of ships and its peers: python -m scripts.bench --help."""
