"""`ships admix`."""
