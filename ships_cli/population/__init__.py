"""Which populations are in a cohort: similarity, spectral tree, pruning, null models."""
