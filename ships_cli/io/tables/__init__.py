"""Text tables, read as people save them and written as TSV."""
