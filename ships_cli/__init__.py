"""Populations, LD blocks and block-level association from GWAS genotypes."""

__version__ = "0.1.0"
