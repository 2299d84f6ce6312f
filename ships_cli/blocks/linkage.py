"""Which clusters are LD blocks. Ward also groups SNPs whose only likeness is having no partner."""

import numpy as np

from ships_cli.algebra.ld_band import Band, Statistic
from ships_cli.blocks.band_width import distant_r2
from ships_cli.blocks.tree import MergeTree
from ships_cli.genotypes.map_order import Chromosome
from ships_cli.kernels.ld.null import surprise_within
from ships_cli.runtime.parallel import Threads

# The share of the way from chance to complete LD that a block must go. |D'| is on the scale of r.
_LEAST_R2, _LEAST_D_PRIME = 0.05, 0.2
_BLOCK_SURPRISE = 7.0  # for two SNPs, a chi-square of 18
_CHROMOSOME_SURPRISE = 8.0  # before the correction for its number of clusters
_LONG_BP, _LONG_SNPS = 20_000_000, 50  # the halves of a chromosome this long are unlinked
_BACKGROUND_QUANTILE = 0.999


def above_background(tree: MergeTree, chromosome: Chromosome, threads: Threads) -> np.ndarray:
    """The merges whose mean r² exceeds what population structure alone gives to distant SNPs."""
    usual, extreme = np.zeros((2, len(tree.sizes)))
    lengths = chromosome.positions[tree.edges[1:] - 1] - chromosome.positions[tree.edges[:-1]]
    for index in np.flatnonzero((lengths >= _LONG_BP) & (tree.sizes >= _LONG_SNPS)).tolist():
        distant = distant_r2(chromosome.take_chromosomes(index, index + 1), threads)
        usual[index], extreme[index] = distant.mean(), np.quantile(distant, _BACKGROUND_QUANTILE)
    # A cluster's mean scatters less than one pair's, by the root of its number of further SNPs.
    excess = tree.for_each_merge(extreme - usual) / np.sqrt(tree.stop - tree.start - 1)
    return tree.mean > tree.for_each_merge(usual) + excess


def linked_merges(
    tree: MergeTree, band: Band, statistic: Statistic, chance_ld: np.ndarray
) -> np.ndarray:
    """The merges whose cluster has LD that is significant, not faint, and spans its two parts."""
    assert tree.across is not None
    surprise = np.empty(len(tree.boundary))
    running = np.zeros((tree.n_items + 1, 2))
    surprise_within(band.evidence, band.reach, tree.start, tree.stop, running, surprise)
    chance_ld = tree.for_each_merge(chance_ld)
    margin = (_LEAST_D_PRIME if statistic == "dprime" else _LEAST_R2) * (1 - chance_ld)
    strong = (tree.mean >= chance_ld + margin) & (tree.across >= chance_ld + margin / 2)
    # Among many clusters some pass by luck, so one must first show that there is any LD at all.
    beyond_doubt = strong & (
        surprise > tree.for_each_merge(_CHROMOSOME_SURPRISE + np.log(tree.sizes))
    )
    chromosome = tree.for_each_merge(np.arange(len(tree.sizes)))
    has_ld = np.bincount(chromosome[beyond_doubt], minlength=len(tree.sizes)) > 0
    return strong & (surprise > _BLOCK_SURPRISE) & has_ld[chromosome]
