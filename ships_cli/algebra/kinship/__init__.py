"""Close relatives: their kinship, their degree, families and an unrelated set."""
