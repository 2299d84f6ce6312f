"""`ships simulate`."""
