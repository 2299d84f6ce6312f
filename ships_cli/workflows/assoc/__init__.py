"""`ships assoc`."""
