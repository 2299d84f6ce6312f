"""`ships cluster`."""
