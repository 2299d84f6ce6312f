"""The counting kernel behind every LD statistic: tiles of 8 x 8 SNP pairs on bit planes."""

import math

import numpy as np

from ships_cli.kernels.jit import helper, kernel
from ships_cli.kernels.ld.planes import ABSENT, HOM, N_PLANES, TWO
from ships_cli.kernels.ld.statistics import haplotype_ld
from ships_cli.kernels.simd import (
    LANES,
    load,
    load_column,
    load_repeated,
    low_reals,
    popcount,
    splat,
    store,
    where,
)

GENOTYPE_R2, HAPLOTYPE_R2, D_PRIME = 0, 1, 2
NEAR_LAGS = LANES
STRONG_R2, _BEYOND_CHANCE = 0.5, 18.0

# Scratch tiles. A word of the first three holds two counts, of 32 bits each.
_TILE = LANES * LANES
_PRODUCTS, _LOST_RIGHT, _LOST_LEFT, _BOTH_ABSENT = 0, _TILE, 2 * _TILE, 3 * _TILE
COUNT_SCRATCH, LANE_SCRATCH = 4 * _TILE, 4 * LANES
_CACHED_WORDS = 96  # two planes of two groups then fit the first-level cache


@helper
def _count_products(planes: np.ndarray, left: int, right: int, counts: np.ndarray) -> None:
    """Samples homozygous at both SNPs, and those of them that are opposite."""
    plane = planes.shape[2] * LANES
    left, right = left * N_PLANES * plane, right * N_PLANES * plane
    start = 0
    while start < plane:
        stop = min(start + _CACHED_WORDS * LANES, plane)
        for lane in range(LANES):
            both, opposite = splat(0), splat(0)
            at = start
            while at < stop:
                shared = load_repeated(planes, left + at + lane) & load(planes, right + at)
                differ = load_repeated(planes, left + plane + at + lane)
                differ = differ ^ load(planes, right + plane + at)
                both += popcount(shared)
                opposite += popcount(shared & differ)
                at += LANES
            both += opposite << 32
            if start > 0:
                both += load(counts, _PRODUCTS + lane * LANES)
            store(counts, _PRODUCTS + lane * LANES, both)
        start = stop


@helper
def _count_lost(
    planes: np.ndarray,
    totals: np.ndarray,
    holes: np.ndarray,
    own: int,
    other: int,
    counts: np.ndarray,
    tile: int,
) -> None:
    """What the missing calls of each `own` SNP take from the totals of the `other` SNPs.

    A SNP with few is served sample by sample, which costs little and needs no popcount.
    """
    plane = planes.shape[2] * LANES
    first = other * N_PLANES * plane
    for lane in range(LANES):
        hom, two, absent = splat(0), splat(0), splat(0)
        n_absent = int(totals[own, ABSENT, lane])
        if n_absent <= holes.shape[1]:
            for hole in range(n_absent):
                sample = holes[own * LANES + lane, hole]
                at, bit = first + (sample >> 6) * LANES, sample & 63
                hom += load(planes, at + HOM * plane) >> bit & 1
                two += load(planes, at + TWO * plane) >> bit & 1
                absent += load(planes, at + ABSENT * plane) >> bit & 1
        else:
            for word in range(planes.shape[2]):
                at = word * LANES
                mask = load_repeated(planes, (own * N_PLANES + ABSENT) * plane + at + lane)
                hom += popcount(mask & load(planes, first + at + HOM * plane))
                two += popcount(mask & load(planes, first + at + TWO * plane))
                if tile == _LOST_RIGHT:
                    absent += popcount(mask & load(planes, first + at + ABSENT * plane))
        store(counts, tile + lane * LANES, hom + (two << 32))
        if tile == _LOST_RIGHT:
            store(counts, _BOTH_ABSENT + lane * LANES, absent)


@helper
def _evidence(r2: float, n: float, skew: float) -> float:
    """The chi-square n r², lowered towards the likelihood ratio where rare alleles inflate it.

    `skew` is the correlation times the skewness of both SNPs. The first term is the Poisson
    deviance of the shared copies, and the second that of the copies left unshared.
    """
    if skew < 0.05:
        return n * r2
    shared = 2 * ((1 + skew) * math.log(1 + skew) - skew) / (skew * skew)
    return n * r2 * min(1.0, shared + 2 * math.sqrt(r2) / skew)


@kernel
def fill_band(
    planes: np.ndarray,
    totals: np.ndarray,
    holes: np.ndarray,
    n_samples: int,
    statistic: int,
    start: int,
    stop: int,
    reach: np.ndarray,
    band: np.ndarray,
    evidence: np.ndarray,
    edge: np.ndarray,
    counts: np.ndarray,
    lanes: np.ndarray,
) -> None:
    """Fill rows `start` (a multiple of 8) to `stop`; SNP i is in group i // 8 % len(planes).

    Whatever the statistic, `evidence` gets a chi-square for each of the nearest lags, and `edge`
    marks rows with a strong genotype r² among the last lags; unless both are empty.
    """
    annotate = len(edge) > 0
    margin = LANES if annotate else 0
    for first_row in range(start, stop, LANES):
        left = first_row // LANES % len(planes)
        n_rows = min(LANES, stop - first_row)
        last = 0
        for row in range(first_row, first_row + n_rows):
            last = max(last, row + reach[row])
        for first_column in range(first_row, last + 1, LANES):
            right = first_column // LANES % len(planes)
            _count_products(planes, left, right, counts)
            _count_lost(planes, totals, holes, left, right, counts, _LOST_RIGHT)
            _count_lost(planes, totals, holes, right, left, counts, _LOST_LEFT)
            for lane in range(n_rows):
                row = first_row + lane
                lag = first_column - row - 1
                if lag >= reach[row]:
                    continue
                x, y = left * N_PLANES * LANES + lane, right * N_PLANES * LANES
                lost = load_column(counts, _LOST_LEFT + lane)
                hx = load_repeated(totals, x + HOM * LANES) - low_reals(lost)
                sx = 2.0 * (load_repeated(totals, x + TWO * LANES) - low_reals(lost >> 32)) - hx
                lost = load(counts, _LOST_RIGHT + lane * LANES)
                hy = load(totals, y + HOM * LANES) - low_reals(lost)
                sy = 2.0 * (load(totals, y + TWO * LANES) - low_reals(lost >> 32)) - hy
                n = n_samples - totals[left, ABSENT, lane] - load(totals, y + ABSENT * LANES)
                n += low_reals(load(counts, _BOTH_ABSENT + lane * LANES))
                products = load(counts, _PRODUCTS + lane * LANES)
                both = low_reals(products)
                dot = both - 2.0 * low_reals(products >> 32)

                covariance = n * dot - sx * sy
                variances = (n * hx - sx * sx) * (n * hy - sy * sy)
                r2 = where(variances > 0.0, covariance * covariance / variances, 0.0)
                value = r2
                if statistic != GENOTYPE_R2:
                    value = haplotype_ld(n, sx, sy, hx, hy, dot, both, statistic == D_PRIME)
                if lag >= margin and lag + LANES + margin <= reach[row]:
                    store(band, row * band.shape[1] + lag, value)
                    continue

                store(lanes, 0, value)
                inside = range(max(0, -lag), min(LANES, reach[row] - lag))
                for k in inside:
                    band[row, lag + k] = lanes[k]
                if not annotate:
                    continue
                store(lanes, LANES, r2)
                store(lanes, 2 * LANES, n)
                third_x = sx * (n * (n - 3.0 * hx) + 2.0 * sx * sx)
                third_y = sy * (n * (n - 3.0 * hy) + 2.0 * sy * sy)
                skew = covariance * third_x * third_y / (variances * variances)
                store(lanes, 3 * LANES, where(variances > 0.0, skew, 0.0))
                edge_lag = reach[row] - min(LANES, 1 + reach[row] // 8)
                for k in inside:
                    near = lag + k < NEAR_LAGS
                    far = lag + k >= edge_lag and lanes[LANES + k] >= STRONG_R2
                    if near or far:
                        chi2 = _evidence(
                            lanes[LANES + k], lanes[2 * LANES + k], lanes[3 * LANES + k]
                        )
                        if near:
                            evidence[row, lag + k] = chi2
                        if far and chi2 > _BEYOND_CHANCE:
                            edge[row] = True
