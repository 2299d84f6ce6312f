"""`ships ld-blocks`."""
