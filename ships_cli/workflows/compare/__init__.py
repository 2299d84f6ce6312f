"""`ships compare`."""
