"""Kernels that find relatives."""
