"""Genotype files, and the tables that describe their samples and variants."""
