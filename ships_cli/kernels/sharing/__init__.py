"""Kernels over pairs of samples."""
