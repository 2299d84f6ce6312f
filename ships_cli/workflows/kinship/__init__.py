"""`ships kinship`."""
