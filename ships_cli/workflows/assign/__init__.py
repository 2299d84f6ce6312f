"""`ships assign`."""
