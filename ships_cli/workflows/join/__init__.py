"""`ships join`."""
