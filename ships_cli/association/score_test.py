"""Score tests of each variant and of each block.

A block's own statistic adds the chi-squares of its principal axes, each weighted by the axis's
standard deviation. Weighting by its variance would hide effects off the main haplotype; equal
weights would let noise on the many small axes drown the rest. Collinear SNPs add axes of weight 0.
Its p-value is then combined with its variants', so that one strong variant is not diluted.

With normal residuals the weights give the statistic's law. Other residuals have heavier tails along
rare variants, and statistics are deflated to match.
"""

from dataclasses import dataclass
from functools import partial

import numpy as np

from ships_cli.association import tails
from ships_cli.association.panel import Batch, batches, principal_axes
from ships_cli.association.whitened import TraitModel, Whitened
from ships_cli.association.whitening import squared_lengths
from ships_cli.genotypes.runs import edges_of
from ships_cli.runtime.parallel import SERIAL, Threads

_MIN_VARIANCE = 1e-6  # a variant with less is constant, or among the covariates
_CHECKED_BELOW = np.log(0.06)
_CONDITIONED_BELOW = np.log(0.12)  # that tail can be the lighter one, too
_ONE_SCORE_BELOW = np.log([0.001, 0.06])
_LEAST_NOISE = 0.9  # gaps that hide the cases leave a few that weigh more than the mean shows
# The Cauchy combination is uniform only in its tail, so it gives way between these p-values.
_COMBINED_BELOW = np.log([0.01, 0.2])
_SELDOM = 4  # as a normal deviate
_FOLLOWED_UP = np.log(1e-4)  # chromosomes with such a block may be fine-mapped


@dataclass(frozen=True)
class Scan:
    """Natural logarithms of p-values, and effects of one allele. NaN where nothing is to test."""

    block_log_p: np.ndarray
    log_p: np.ndarray
    effects: np.ndarray
    errors: np.ndarray
    chance_norms: np.ndarray  # for each block, a length of X'Py that chance seldom exceeds


def scan(model: TraitModel, sizes: np.ndarray, threads: Threads = SERIAL) -> Scan:
    """The model's variants are consecutive blocks of these sizes."""
    starts = edges_of(sizes)[:-1]
    by_block, by_variant = np.full((3, len(sizes)), np.nan), np.full((3, sizes.sum()), np.nan)
    quadratic, total, squares = by_block
    groups = model.groups[starts]
    outer, inner = (threads, SERIAL) if model.group_bytes else (SERIAL, threads)

    def test_group(group: int) -> None:
        blocks = np.flatnonzero(groups == group)
        whitened = model.chromosome(starts[blocks[0]])
        parts = batches(sizes, blocks, len(whitened.trait))
        for part, found in zip(parts, inner.map(partial(_test, whitened), parts), strict=True):
            by_block[:, part.blocks], by_variant[:, part.variants] = found
        if (quadratic[blocks] < _FOLLOWED_UP).any():
            model.keep(starts[blocks[0]], whitened)

    outer.run(test_group, np.unique(groups))
    pairs = np.column_stack([quadratic, tails.cauchy_combination(by_variant[0], starts)])
    combined = tails.cauchy_combination(pairs.ravel(), 2 * np.arange(len(sizes)))
    share = np.interp(combined, _COMBINED_BELOW, [1, 0])
    # Wilson and Hilferty's quantile of the chi-square law that has |X'Py|²'s mean and variance.
    spread = 2 * squares / (9 * np.where(total > 0, total, np.nan) ** 2)
    chance = np.sqrt(total * (1 - spread + _SELDOM * np.sqrt(spread)) ** 3)
    log_p, effects, errors = by_variant
    return Scan(share * combined + (1 - share) * quadratic, log_p, effects, errors, chance)


def _test(whitened: Whitened, batch: Batch) -> tuple[np.ndarray, np.ndarray]:
    """Rows of log p, tr(X'PX) and tr((X'PX)²) by block; of log p, effect and error by variant."""
    rows, noise = whitened.rows_and_noise(batch.variants)
    freedom, information = whitened.freedom, squared_lengths(rows).astype(float)
    untested = information < _MIN_VARIANCE * rows.shape[1]
    rows[untested], information[untested] = 0, np.nan
    raw = (rows @ whitened.trait).astype(float)
    scores = raw / np.sqrt(np.maximum(noise, _LEAST_NOISE))

    log_p = tails.single_log_p(scores**2 / information, freedom)
    if conditional := whitened.law.conditional:
        small = np.flatnonzero(log_p < _CONDITIONED_BELOW)
        log_p[small] = conditional.log_p(rows[small], scores[small])
    else:
        small = np.flatnonzero(log_p < _CHECKED_BELOW)
        tested = rows[small], scores[small], whitened.law
        deflated = scores[small] ** 2 * tails.deflation(*tested) / information[small]
        log_p[small] = tails.attainable(tails.single_log_p(deflated, freedom), *tested)

    if whitened.null.risk is None:  # the variant's own effect is no noise
        gaps = whitened.genotypes.counts[batch.variants, 3] * (not whitened.null.gaps_as_mean)
        left = np.maximum(freedom - gaps, 2)
        noise = np.maximum(noise * left - raw**2 / information, 1e-7 * left) / (left - 1)
    unit = whitened.unit * whitened.scale[batch.variants]
    effects, errors = unit * raw / information, unit * np.sqrt(noise.clip(0) / information)

    by_block = np.array([log_p, information, information**2])[:, batch.starts]
    for blocks, places in batch.by_size(rows.shape[1]):
        if places.shape[1] > 1:
            by_block[:, blocks] = _test_blocks(whitened, rows, places, scores)
    return by_block, np.array([log_p, effects, errors])


def _test_blocks(
    whitened: Whitened, rows: np.ndarray, places: np.ndarray, scores: np.ndarray
) -> np.ndarray:
    """`places` are from `Batch.by_size`; `rows` and `scores` are those of the whole batch."""
    freedom, scores = whitened.freedom, scores[places] * (places >= 0)
    axes, eigenvalues = principal_axes(rows, places)
    axes, weights = axes[:, :, :freedom], np.sqrt(eigenvalues[:, :freedom])
    along = (scores[:, None] @ axes)[:, 0]
    pulls = along / np.where(weights > 0, weights, np.inf)
    statistics = (pulls * along).sum(axis=1)
    log_p = np.where(weights[:, 0] > 0, tails.quadratic_log_p(weights, statistics, freedom), np.nan)
    if len(small := np.flatnonzero(log_p < _CHECKED_BELOW)):
        # The statistic is a single score: that of the combination which the trait points to.
        loadings = (pulls[small, None].astype(np.float32) @ axes[small].mT)[:, 0]
        directions = np.empty((len(small), rows.shape[1]), np.float32)
        for direction, loading, own in zip(directions, loadings, places[small], strict=True):
            block = rows[own[0] : own.max() + 1]
            np.matmul(loading[: len(block)], block, out=direction)
        factors = tails.deflation(directions, statistics[small], whitened.law)
        # Short of the tail it is the sum of many scores, and nearer to normal than any one of them.
        deflated = statistics[small] * factors ** np.interp(
            log_p[small], _ONE_SCORE_BELOW, [1, 0.5]
        )
        log_p[small] = tails.quadratic_log_p(weights[small], deflated, freedom)
        log_p[small] = tails.attainable(log_p[small], directions, statistics[small], whitened.law)
    return np.array([log_p, eigenvalues.sum(axis=1), np.square(eigenvalues).sum(axis=1)])
