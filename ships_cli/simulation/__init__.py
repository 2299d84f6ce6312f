"""Genotypes with a known truth, generated as a stream."""
