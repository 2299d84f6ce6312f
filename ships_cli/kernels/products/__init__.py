"""Kernels that pack genotypes and multiply with them."""
