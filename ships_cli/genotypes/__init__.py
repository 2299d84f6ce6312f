"""The lazy view of genotypes, their tallies, and map order."""
