"""Which clusters are LD blocks. Ward also groups SNPs whose only likeness is having no partner."""

import math

import numpy as np

from ships_cli.blocks.band import Band, Statistic
from ships_cli.blocks.tree import Tree
from ships_cli.kernels.ld_null import surprise_within

# The share of the way from chance to complete LD that a block must go. |D'| is on the scale of r.
_LEAST_R2, _LEAST_D_PRIME = 0.05, 0.2
_BLOCK_SURPRISE = 7.0  # for two SNPs, a chi-square of 18
_CHROMOSOME_SURPRISE = 8.0  # before the correction for its number of clusters


def linked_merges(tree: Tree, band: Band, statistic: Statistic, chance_ld: float) -> np.ndarray:
    """The merges whose cluster has LD that is significant, not faint, and spans its two parts."""
    assert tree.across is not None
    surprise = np.empty(tree.n_items - 1)
    running = np.zeros((tree.n_items + 1, 2))
    surprise_within(band.evidence, band.reach, tree.start, tree.stop, running, surprise)
    margin = (_LEAST_D_PRIME if statistic == "dprime" else _LEAST_R2) * (1 - chance_ld)
    strong = (tree.mean >= chance_ld + margin) & (tree.across >= chance_ld + margin / 2)
    # Among many clusters some pass by luck, so one must first show that there is any LD at all.
    if not (strong & (surprise > _CHROMOSOME_SURPRISE + math.log(tree.n_items))).any():
        return np.zeros_like(strong)
    return strong & (surprise > _BLOCK_SURPRISE)
