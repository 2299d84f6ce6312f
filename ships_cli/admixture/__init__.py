"""Ancestry proportions under the binomial admixture model."""
