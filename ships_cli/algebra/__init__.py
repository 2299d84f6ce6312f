"""What the methods share: operations on whole genotype matrices."""
