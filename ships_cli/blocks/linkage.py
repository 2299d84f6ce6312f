"""Which clusters are LD blocks. Ward also groups SNPs whose only likeness is having no partner."""

import numpy as np

from ships_cli.blocks.band import Band, Statistic
from ships_cli.blocks.tree import Tree
from ships_cli.kernels.ld_null import surprise_within

# The share of the way from chance to complete LD that a block must go. |D'| is on the scale of r.
_LEAST_R2, _LEAST_D_PRIME = 0.05, 0.2
_BLOCK_SURPRISE = 7.0  # for two SNPs, a chi-square of 18
_CHROMOSOME_SURPRISE = 8.0  # before the correction for its number of clusters


def linked_merges(
    tree: Tree, band: Band, statistic: Statistic, chance_ld: np.ndarray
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
