"""The binomial admixture likelihood and its Newton steps."""
