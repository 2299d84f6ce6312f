"""Kernels over pairs of variants, and the trees built on them."""
