"""Kernels for fitting and testing models of a trait."""
