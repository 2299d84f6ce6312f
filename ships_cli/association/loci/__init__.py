"""From significant blocks to loci, lead variants and credible sets."""
