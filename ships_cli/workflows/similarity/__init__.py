"""`ships similarity`."""
