"""Genotype counts of samples and of pairs, and the kinship that they imply.

`planes` is int64 (samples, vectors, 2, LANES): for each 512 variants, the low and the high bits of
the codes of kernels/products/packing.py. `weights` is (vectors, WEIGHT_BITS, LANES): the bits of
each variant's weight, a whole number in proportion to 2p(1 - p). docs/kinship.md has the formulas.
"""

import math
from typing import Any

import numpy as np

from ships_cli.kernels.jit import inlined, kernel
from ships_cli.kernels.kinship.bits import lane_sum
from ships_cli.kernels.simd import (
    FLOAT_LANES,
    LANES,
    load,
    load_floats,
    multiply_add,
    popcount,
    splat,
    splat_floats,
    total,
)

MOST_VARIANTS = 8192  # in `planes`: sums of their weights fit 16 bits
WEIGHT_BITS = 3
WEIGHT_UNIT = 14  # the weight of 2p(1 - p) = 1

# A pair's counts, over the variants called in both. UNLIKE has one heterozygote, and OPPOSITE
# two different homozygotes.
CALLED, WEIGHT, FIRST_HETS, SECOND_HETS, UNLIKE, OPPOSITE = range(6)
N_COUNTS = 6

# A sample's `terms` are float32, in whole vectors: these, then from SCORES its ancestry.
VARIANCE = 0  # of its genotypes around those that its ancestry predicts
PER_HET = 1  # the variance that a heterozygous call stands for; 0 in a homozygous sample
GENUINE = 2  # the share of the variance that is not due to drawing one allele at random
TRUST = 3  # the share of its squared scores that is not due to patterns of missing calls
SLACK = 4  # by how much VARIANCE may be out
SQUARES = 5  # the sum of its squared scores
LEVERAGE = 6  # the share of a variance that fitting its scores to the panel takes away
FITTED = 7  # 1 if it is in the panel
SCORES = FLOAT_LANES

DUPLICATE = 2**-1.5  # the least kinship of one


@kernel
def count_samples(planes: np.ndarray, masks: np.ndarray, out: np.ndarray) -> None:
    """out[sample]: its genotypes 1 and 2, then its calls within each of masks[:, k]."""
    n_vectors, n_masks = masks.shape[:2]
    for sample in range(len(planes)):
        start = sample * n_vectors * 2 * LANES
        ones = twos = splat(0)
        for at in range(start, start + n_vectors * 2 * LANES, 2 * LANES):
            low, high = load(planes, at), load(planes, at + LANES)
            ones += popcount(low & (high ^ -1))
            twos += popcount(high & (low ^ -1))
        out[sample, 0], out[sample, 1] = lane_sum(ones), lane_sum(twos)
        for mask in range(n_masks):
            called = splat(0)
            for vector in range(n_vectors):
                at = start + vector * 2 * LANES
                missing = load(planes, at) & load(planes, at + LANES)
                called += popcount(load(masks, (vector * n_masks + mask) * LANES) & (missing ^ -1))
            out[sample, 2 + mask] = lane_sum(called)


@inlined
def pair_counts(planes: np.ndarray, weights: np.ndarray, i: int, j: int) -> Any:
    width = len(weights) * 2 * LANES
    sizes = kinds = splat(0)  # of 16-bit fields, since adding up lanes is slow
    for vector in range(len(weights)):
        first, second = i * width + vector * 2 * LANES, j * width + vector * 2 * LANES
        low_i, high_i = load(planes, first), load(planes, first + LANES)
        low_j, high_j = load(planes, second), load(planes, second + LANES)
        both = ((low_i & high_i) | (low_j & high_j)) ^ -1
        at = vector * WEIGHT_BITS * LANES
        sizes += popcount(both) + (popcount(both & load(weights, at)) << 16)
        sizes += popcount(both & load(weights, at + LANES)) << 17
        sizes += popcount(both & load(weights, at + 2 * LANES)) << 18
        kinds += popcount(both & low_i) + (popcount(both & low_j) << 16)
        kinds += popcount(both & (low_i ^ low_j)) << 32
        kinds += popcount((high_i ^ high_j) & ((low_i | low_j) ^ -1)) << 48
    size, kind = lane_sum(sizes), lane_sum(kinds)
    field = 0xFFFF
    return (
        size & field,
        size >> 16,
        kind & field,
        kind >> 16 & field,
        kind >> 32 & field,
        kind >> 48,
    )


@kernel
def add_pair_counts(
    planes: np.ndarray, weights: np.ndarray, pairs: np.ndarray, counts: np.ndarray
) -> None:
    """`pairs` is int32 (pairs, 2), and `counts` int32 (pairs, N_COUNTS)."""
    for pair in range(len(pairs)):
        found = pair_counts(planes, weights, pairs[pair, 0], pairs[pair, 1])
        for kind in range(N_COUNTS):
            counts[pair, kind] += found[kind]


@inlined
def _shared_excess(
    terms: np.ndarray, i: int, j: int, excesses: Any, apart: float, centring: float, hets: float
) -> float:
    """What two outbred samples share without being related, from the `excesses` of their variances
    over what heterozygosity implies. `apart` is the squared distance between their scores.

    An excess in both marks a population that the scores do not show. A deficit marks a small one
    that they fit too well.
    """
    alike = max(1 - apart / (terms[i, SQUARES] + terms[j, SQUARES] + 1e-9), 0)
    overfit = hets * (centring + alike * min(terms[i, LEVERAGE], terms[j, LEVERAGE]))
    least, mean = min(excesses[0], excesses[1]), (excesses[0] + excesses[1]) / 2
    shared = max(least, min(mean, 0), -overfit)
    if terms[i, FITTED] == terms[j, FITTED]:
        return shared
    # The fit has moved some of one's variance into its scores, away from those of the other.
    return max(shared, min(mean + min(apart / 2, overfit), least + 3 * overfit))


@inlined
def pair_kinship(counts: Any, terms: np.ndarray, i: int, j: int, centring: float) -> Any:
    """The kinship, and a number in proportion to its standard error. NaN without shared calls.

    `centring` is the share of a variance that centring on few samples can take away. Without
    `terms` beyond the first vector the estimator is KING's.
    """
    weight = counts[WEIGHT] / WEIGHT_UNIT
    distance = (counts[UNLIKE] + 4 * counts[OPPOSITE]) / weight
    if terms.shape[1] == SCORES:
        fewer = min(counts[FIRST_HETS], counts[SECOND_HETS])
        return 0.5 - (counts[UNLIKE] + 4 * counts[OPPOSITE]) / (4 * fewer), 1 / math.sqrt(fewer)
    het_i, het_j = counts[FIRST_HETS] / weight, counts[SECOND_HETS] / weight
    implied_i, implied_j = terms[i, PER_HET] * het_i, terms[j, PER_HET] * het_j
    by_hets = 0.5 - distance / (4 * min(implied_i, implied_j))
    var_i, var_j = np.float64(terms[i, VARIANCE]), np.float64(terms[j, VARIANCE])
    # Inbreeding adds as much variance as it takes heterozygosity. More may be the scores' error.
    gap = max(abs(var_i - var_j) - terms[i, SLACK] - terms[j, SLACK], abs(het_i - het_j))
    var_i, var_j = min(var_i, var_j + gap), min(var_j, var_i + gap)
    squares = splat_floats(0)
    for at in range(SCORES, terms.shape[1], FLOAT_LANES):
        step = load_floats(terms, i * terms.shape[1] + at)
        step = step - load_floats(terms, j * terms.shape[1] + at)
        squares = multiply_add(step, step, squares)
    if implied_i > 0 and implied_j > 0:
        excesses = var_i - implied_i, var_j - implied_j
        shared = _shared_excess(terms, i, j, excesses, total(squares), centring, min(het_i, het_j))
        var_i, var_j = var_i - shared, var_j - shared
    residual = distance - total(squares) * min(terms[i, TRUST], terms[j, TRUST])
    variance = math.sqrt(var_i * var_j)
    genuine = math.sqrt(terms[i, GENUINE] * terms[j, GENUINE])
    kinship = (var_i + var_j - residual) / (4 * variance * genuine)
    if by_hets > DUPLICATE:  # no ancestry explains that, though scores can absorb it
        kinship, variance = by_hets, min(implied_i, implied_j)
    return kinship, 1 / (math.sqrt(weight * variance * genuine) * genuine)


@kernel
def estimate_pairs(
    pairs: np.ndarray, counts: np.ndarray, terms: np.ndarray, centring: float, out: np.ndarray
) -> None:
    """out[:, pair] is `pair_kinship`."""
    for pair in range(len(pairs)):
        i, j = pairs[pair, 0], pairs[pair, 1]
        out[0, pair], out[1, pair] = pair_kinship(counts[pair], terms, i, j, centring)
