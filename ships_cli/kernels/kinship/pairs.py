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
SCALE = 2  # times VARIANCE, the covariance that counts as a kinship of 0.5
TRUST = 3  # the share of its squared scores that is not due to patterns of missing calls
SLACK = 4  # by how much VARIANCE may be out
HETS = 5  # its heterozygosity, where that is notably low; otherwise 0
DRIFT = 6  # with HETS: the part of VARIANCE that it shares with all of its population
LEAST = 7  # the screen looks for the kinship that is the higher of a pair's two
LEVERAGE = 8  # the share of a variance that a fit to its relatives can take away
SCORES = FLOAT_LANES

DUPLICATE, INBRED_DUPLICATE = 2**-1.5, 0.45  # the least kinship of one


@kernel
def count_samples(planes: np.ndarray, masks: np.ndarray, out: np.ndarray) -> None:
    """out[sample]: its genotypes 1 and 2; its pairs of neighbouring heterozygous calls, and of
    any calls; then its calls within each of masks[:, k]."""
    n_vectors, n_masks = masks.shape[:2]
    for sample in range(len(planes)):
        start = sample * n_vectors * 2 * LANES
        ones = twos = near_ones = near_calls = splat(0)
        for at in range(start, start + n_vectors * 2 * LANES, 2 * LANES):
            low, high = load(planes, at), load(planes, at + LANES)
            het, call = low & (high ^ -1), (low & high) ^ -1
            ones += popcount(het)
            twos += popcount(high & (low ^ -1))
            # Far enough apart to be out of LD, and near enough to lie in one run of homozygosity.
            near_ones += popcount(het & het >> 4) + popcount(het & het >> 6)
            near_calls += popcount(call & call >> 4) + popcount(call & call >> 6)
        out[sample, 0], out[sample, 1] = lane_sum(ones), lane_sum(twos)
        out[sample, 2], out[sample, 3] = lane_sum(near_ones), lane_sum(near_calls)
        for mask in range(n_masks):
            called = splat(0)
            for vector in range(n_vectors):
                at = start + vector * 2 * LANES
                missing = load(planes, at) & load(planes, at + LANES)
                called += popcount(load(masks, (vector * n_masks + mask) * LANES) & (missing ^ -1))
            out[sample, 4 + mask] = lane_sum(called)


@inlined
def pair_counts(planes: np.ndarray, weights: np.ndarray, i: Any, j: Any) -> Any:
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
        found = pair_counts(planes, weights, np.int64(pairs[pair, 0]), np.int64(pairs[pair, 1]))
        for kind in range(N_COUNTS):
            counts[pair, kind] += found[kind]


@kernel
def add_squared_differences(
    planes: np.ndarray, weights: np.ndarray, first: int, last: int, sums: np.ndarray
) -> None:
    """Add the squared differences and the WEIGHT of each of these samples with each earlier one
    to float32 (2, samples, samples), on both sides of the diagonal."""
    for j in range(last):
        for i in range(max(first, j + 1), last):
            counts = pair_counts(planes, weights, i, j)
            sums[0, i, j] = sums[0, j, i] = sums[0, j, i] + counts[UNLIKE] + 4 * counts[OPPOSITE]
            sums[1, i, j] = sums[1, j, i] = sums[1, j, i] + counts[WEIGHT]


@inlined
def _variances(terms: np.ndarray, i: int, het: float) -> Any:
    """A sample's variance at a pair's variants, where its heterozygosity is `het`; and that
    variance without drift, or 0 in a homozygous sample."""
    variance = np.float64(terms[i, VARIANCE])
    if terms[i, HETS] == 0:
        return variance, terms[i, PER_HET] * het
    variance += terms[i, HETS] - het  # variants that both have are the better covered ones
    return variance, (variance - terms[i, DRIFT]) * (terms[i, PER_HET] > 0)


@inlined
def pair_kinship(counts: Any, terms: np.ndarray, i: Any, j: Any) -> Any:
    """The kinship, and a number in proportion to its standard error. NaN without shared calls.

    Without `terms` beyond the first vector the estimator is KING's.
    """
    weight = counts[WEIGHT] / WEIGHT_UNIT
    distance = (counts[UNLIKE] + 4 * counts[OPPOSITE]) / weight
    if terms.shape[1] == SCORES:
        fewer = min(counts[FIRST_HETS], counts[SECOND_HETS])
        return 0.5 - (counts[UNLIKE] + 4 * counts[OPPOSITE]) / (4 * fewer), 1 / math.sqrt(fewer)
    het_i, het_j = counts[FIRST_HETS] / weight, counts[SECOND_HETS] / weight
    var_i, implied_i = _variances(terms, i, het_i)
    var_j, implied_j = _variances(terms, j, het_j)
    # Inbreeding adds as much variance as it takes heterozygosity. More may be the scores' error.
    gap = max(abs(var_i - var_j) - terms[i, SLACK] - terms[j, SLACK], abs(het_i - het_j))
    var_i, var_j = min(var_i, var_j + gap), min(var_j, var_i + gap)
    squares = splat_floats(0)
    for at in range(SCORES, terms.shape[1], FLOAT_LANES):
        step = load_floats(terms, i * terms.shape[1] + at)
        step = step - load_floats(terms, j * terms.shape[1] + at)
        squares = multiply_add(step, step, squares)
    if implied_i > 0 and implied_j > 0:
        # An excess in both is drift that the scores do not show. A deficit is the fit's.
        least = min(var_i - implied_i, var_j - implied_j)
        mean = (var_i - implied_i + var_j - implied_j) / 2
        absorbed = min(terms[i, LEVERAGE], terms[j, LEVERAGE]) * min(het_i, het_j)
        shared = max(least, min(mean, 0), -absorbed)
        var_i, var_j = var_i - shared, var_j - shared
    residual = distance - total(squares) * min(terms[i, TRUST], terms[j, TRUST])
    variance = math.sqrt(var_i * var_j)
    scale = math.sqrt(terms[i, SCALE] * terms[j, SCALE])
    kinship = (var_i + var_j - residual) / (4 * variance * scale)
    by_hets = (0.5 - distance / (4 * min(implied_i, implied_j))) / min(scale, 1)
    # No ancestry explains duplicates, though scores can absorb them.
    if by_hets > (DUPLICATE if 0.9 < scale <= 1 else max(INBRED_DUPLICATE, kinship)):
        kinship, variance = by_hets, min(implied_i, implied_j)
    # No excess of homozygotes changes the mean of these two.
    diversity = min(variance, (variance + math.sqrt(het_i * het_j)) / 2)
    return kinship, 1 / (math.sqrt(weight * diversity) * scale)


@kernel
def estimate_pairs(
    pairs: np.ndarray, counts: np.ndarray, terms: np.ndarray, out: np.ndarray
) -> None:
    """out[:, pair] is `pair_kinship`."""
    for pair in range(len(pairs)):
        i, j = np.int64(pairs[pair, 0]), np.int64(pairs[pair, 1])
        out[0, pair], out[1, pair] = pair_kinship(counts[pair], terms, i, j)
