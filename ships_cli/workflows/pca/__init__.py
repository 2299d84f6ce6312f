"""`ships pca`."""
