"""`ships segment`."""
