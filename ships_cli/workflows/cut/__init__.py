"""`ships cut`."""
