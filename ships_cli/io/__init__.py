"""Filesets, side tables, result files and exports. Knows no methods."""
