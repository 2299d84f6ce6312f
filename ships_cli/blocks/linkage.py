"""Which clusters are LD blocks. Ward also groups SNPs whose only likeness is having no partner."""

import numpy as np

from ships_cli.algebra.ld_band import WEIGHT_STEP, Band, Statistic, unexplained_share
from ships_cli.blocks.band_width import chromosome_lengths, distant_r2
from ships_cli.blocks.tree import MergeTree
from ships_cli.genotypes.map_order import Chromosome
from ships_cli.kernels.ld.band import FAINT_R2
from ships_cli.kernels.ld.evidence import adjusted_across, log_p_within
from ships_cli.runtime.parallel import Threads

_FAINT_D_PRIME = 0.2  # |D'| is on the scale of r
_BLOCK_LOG_P = 7.0  # -log P; for two SNPs, a chi-square of 18
_CHROMOSOME_LOG_P = 8.0  # before the correction for its number of clusters
_LONG_BP, _LONG_SNPS = 20_000_000, 50  # the halves of a chromosome this long are unlinked
_BACKGROUND_QUANTILE = 0.999

_STRONG_D_PRIME = 2 / 3
# A lower merge has only a few SNPs on one side, such as those inside a hotspot.
_BREAK_HEIGHT = 3.0


def haplotype_blocks(tree: MergeTree, band: Band) -> tuple[np.ndarray, np.ndarray]:
    """For the composite D': the merges in LD beyond chance, and those that the local rule accepts.

    The rule wants a cluster in strong LD that holds no break: a merge of two sizeable parts with
    less than strong LD between them, as it stands or beyond ancestry. Nothing outside a cluster
    has a say, so the length of its chromosome does not move a block.
    """
    assert tree.across is not None
    significant, across = _beyond_ancestry(tree, band, tree.across)
    # Rare alleles have a D' of 1 by chance, so some pair across the two parts must be significant.
    in_ld = _significant(tree, band, significant & (across >= _FAINT_D_PRIME))
    breaks = np.zeros(tree.n_items, np.int64)
    breaks[tree.boundary] = (across < _STRONG_D_PRIME) & (tree.height > _BREAK_HEIGHT)
    up_to = breaks.cumsum()
    unbroken = up_to[tree.stop - 1] == up_to[tree.start]
    return in_ld, in_ld & unbroken & (tree.mean >= _STRONG_D_PRIME)


def _beyond_ancestry(tree: MergeTree, band: Band, across: np.ndarray) -> tuple[np.ndarray, ...]:
    """Whether a significant pair spans each merge; `across`, less where ancestry explains some."""
    chosen = np.flatnonzero(across >= _FAINT_D_PRIME)
    ranges = np.column_stack([tree.start[chosen], tree.boundary[chosen], tree.stop[chosen]])
    steps = np.ceil(band.weights * np.sqrt(unexplained_share(band.loadings)) / WEIGHT_STEP)
    found, mean = np.empty(len(chosen), np.bool_), np.empty(len(chosen))
    adjusted = band.loadings.any(axis=1)
    adjusted_across(
        band.adjusted, band.reach, steps.astype(np.int32), ranges, bool(adjusted.any()), found, mean
    )
    significant, across = np.zeros(len(across), np.bool_), across.copy()
    significant[chosen] = found
    # Of several chromosomes end to end, some may have no axes.
    some = np.logical_or.reduceat(adjusted, tree.edges[:-1])
    lower = tree.for_each_merge(some)[chosen] & (mean < across[chosen])
    across[chosen[lower]] = mean[lower]
    return significant, across


def in_plain_ld(
    tree: MergeTree,
    band: Band,
    statistic: Statistic,
    chance_ld: np.ndarray,
    chromosome: Chromosome,
    threads: Threads,
) -> np.ndarray:
    """The merges whose cluster has LD that is significant, not faint, and spans its two parts."""
    assert tree.across is not None
    chance_ld = tree.for_each_merge(chance_ld)
    margin = (_FAINT_D_PRIME if statistic == "dprime" else FAINT_R2) * (1 - chance_ld)
    strong = (tree.mean >= chance_ld + margin) & (tree.across >= chance_ld + margin / 2)
    in_ld = _significant(tree, band, strong)
    return in_ld if statistic == "dprime" else in_ld & _above_background(tree, chromosome, threads)


def _significant(tree: MergeTree, band: Band, candidates: np.ndarray) -> np.ndarray:
    def log_p_of(evidence: np.ndarray) -> np.ndarray:
        found, running = np.empty(len(tree.boundary)), np.zeros((tree.n_items + 1, 2))
        log_p_within(evidence, band.reach, tree.start, tree.stop, running, found)
        return found

    log_p = deflated = log_p_of(band.evidence)
    if (band.inflation > 1).any():
        deflated = log_p_of(band.evidence / band.inflation[:, None].astype(np.float32))
    # Among many clusters some pass by luck, so one must first show that there is any LD at all.
    beyond_doubt = deflated > tree.for_each_merge(_CHROMOSOME_LOG_P + np.log(tree.sizes))
    chromosome = tree.for_each_merge(np.arange(len(tree.sizes)))
    has_ld = np.bincount(chromosome[candidates & beyond_doubt], minlength=len(tree.sizes)) > 0
    return candidates & (log_p > _BLOCK_LOG_P) & has_ld[chromosome]


def _above_background(tree: MergeTree, chromosome: Chromosome, threads: Threads) -> np.ndarray:
    """The merges whose mean r² exceeds what population structure alone gives to distant SNPs."""
    usual, extreme = np.zeros((2, len(tree.sizes)))
    lengths = chromosome_lengths(chromosome)
    for index in np.flatnonzero((lengths >= _LONG_BP) & (tree.sizes >= _LONG_SNPS)).tolist():
        distant = distant_r2(chromosome.take_chromosomes(index, index + 1), threads)
        usual[index], extreme[index] = distant.mean(), np.quantile(distant, _BACKGROUND_QUANTILE)
    # A cluster's mean scatters less than one pair's, by the root of its number of further SNPs.
    excess = tree.for_each_merge(extreme - usual) / np.sqrt(tree.stop - tree.start - 1)
    return tree.mean > tree.for_each_merge(usual) + excess
