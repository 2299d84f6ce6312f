"""`ships report`."""
