"""The band of LD between neighbouring SNPs, filled in tiles of 8 x 8 pairs."""

import functools
import math
from collections.abc import Callable

import numpy as np

from ships_cli.kernels.jit import helper, inlined, kernel
from ships_cli.kernels.ld.counting import (
    BOTH,
    BOTH_ABSENT,
    DOT,
    LOST_LEFT,
    LOST_RIGHT,
    LOST_SUM,
    count_lost,
    count_products,
)
from ships_cli.kernels.ld.evidence import SIGNIFICANT
from ships_cli.kernels.ld.planes import MISSING, N_TOTALS, SQUARES, SUM
from ships_cli.kernels.ld.statistics import Reals, composite_ld, genotype_r2, haplotype_ld, skew
from ships_cli.kernels.ld.vectors import OFFSET, OFFSET_BITS, as_reals, store_bytes
from ships_cli.kernels.simd import LANES, load, load_repeated, store, where

GENOTYPE_R2, HAPLOTYPE_R2, D_PRIME, COMPOSITE_D_PRIME = 0, 1, 2, 3
NEAR_LAGS = LANES
STRONG_R2, FAINT_R2 = 0.5, 0.05
BEYOND_CHANCE = 18.0  # a chi-square that one unlinked pair in 45,000 reaches
LANE_SCRATCH = 4 * LANES


@inlined
def _sums(
    totals: np.ndarray, counts: np.ndarray, n_samples: int, left: int, lane: int, right: int
) -> tuple[Reals, ...]:
    """The sums of statistics.py, for one SNP of group `left` with the eight of group `right`.

    Totals and counts both carry OFFSET, which drops out of their differences.
    """
    x, y, row = left * N_TOTALS * LANES + lane, right * N_TOTALS * LANES, lane * LANES
    lost = load(counts, LOST_LEFT + row)
    hom, two = lost & 0xFFFFFFFF, lost >> 32
    hx = load_repeated(totals, x + SQUARES * LANES) - as_reals(hom | OFFSET_BITS)
    sx = load_repeated(totals, x + SUM * LANES) - as_reals(two + two - hom + OFFSET_BITS)
    hy = load(totals, y + SQUARES * LANES) - as_reals(load(counts, LOST_RIGHT + row))
    sy = load(totals, y + SUM * LANES) - as_reals(load(counts, LOST_SUM + row))
    n = as_reals(load(counts, BOTH_ABSENT + row)) - load(totals, y + MISSING * LANES)
    n += (OFFSET + n_samples) - load_repeated(totals, x + MISSING * LANES)
    dot, both = as_reals(load(counts, DOT + row)), as_reals(load(counts, BOTH + row))
    return n, sx, sy, hx, hy, dot - OFFSET, both - OFFSET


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


@helper
def _annotate(
    lanes: np.ndarray, row: int, lag: int, reach: int, evidence: np.ndarray, outruns: np.ndarray
) -> None:
    """`lanes` holds four vectors, for eight lags from `lag`: LD, r², sample size and skew."""
    last_lags = reach - min(LANES, 1 + reach // 8)
    for k in range(max(0, -lag), min(LANES, reach - lag)):
        near = lag + k < NEAR_LAGS
        far = lag + k >= last_lags and lanes[LANES + k] >= STRONG_R2
        if near or far:
            chi2 = _evidence(lanes[LANES + k], lanes[2 * LANES + k], lanes[3 * LANES + k])
            if near:
                evidence[row, lag + k] = chi2
            if far and chi2 > BEYOND_CHANCE:
                outruns[row] = True


@functools.cache
def band_filler(statistic: int) -> Callable[..., None]:
    """A kernel for each statistic, so that a run compiles only its own."""

    @kernel
    def fill_band(
        planes: np.ndarray,
        totals: np.ndarray,
        holes: np.ndarray,
        traits: np.ndarray,
        n_samples: int,
        least_chi2: float,
        start: int,
        stop: int,
        reach: np.ndarray,
        band: np.ndarray,
        evidence: np.ndarray,
        outruns: np.ndarray,
        adjusted: np.ndarray,
        counts: np.ndarray,
        lanes: np.ndarray,
    ) -> None:
        """Fill rows `start` (a multiple of 8) to `stop`; SNP i is in group i // 8 % len(planes).

        The outputs are those of algebra.ld_band.Band; `evidence` and `outruns` may both be empty.
        `traits` is as `composite_ld` takes it, and `counts` and `lanes` are scratch.
        """
        annotate, width = len(outruns) > 0, band.shape[1]
        margin = LANES if annotate else 0
        for first_row in range(start, stop, LANES):
            left = right = first_row // LANES % len(planes)
            n_rows = min(LANES, stop - first_row)
            last, shortest = 0, width if n_rows == LANES else 0
            for row in range(first_row, first_row + n_rows):
                last, shortest = max(last, row + reach[row]), min(shortest, reach[row])
            for tile in range((last - first_row) // LANES + 1):
                count_products(planes, left, right, counts)
                count_lost(planes, holes, left, right, counts, LOST_RIGHT)
                count_lost(planes, holes, right, left, counts, LOST_LEFT)
                first_lag = tile * LANES - 1
                inner = first_lag - LANES >= margin and first_lag + LANES + margin <= shortest
                if inner and statistic == GENOTYPE_R2:  # nearly all of a wide band
                    for lane in range(LANES):
                        n, sx, sy, hx, hy, dot, _ = _sums(
                            totals, counts, n_samples, left, lane, right
                        )
                        at = (first_row + lane) * width + first_lag - lane
                        store(band, at, genotype_r2(n, sx, sy, hx, hy, dot))
                else:
                    for lane in range(n_rows):
                        row, lag = first_row + lane, first_lag - lane
                        if lag >= reach[row]:
                            continue
                        n, sx, sy, hx, hy, dot, both = _sums(
                            totals, counts, n_samples, left, lane, right
                        )
                        if statistic == COMPOSITE_D_PRIME:
                            value, d_prime, r2, n = composite_ld(
                                n, sx, sy, hx, hy, dot, n_samples, traits, left, lane, right
                            )
                            flag = where(
                                (n * r2 > least_chi2) & (r2 > FAINT_R2), SIGNIFICANT + 0.5, 0.5
                            )
                            at = row * adjusted.shape[1] + tile * LANES
                            store_bytes(adjusted, at, d_prime * (SIGNIFICANT - 1.0) + flag)
                        else:
                            value = r2 = genotype_r2(n, sx, sy, hx, hy, dot)
                            if statistic != GENOTYPE_R2:
                                value = haplotype_ld(
                                    n, sx, sy, hx, hy, dot, both, statistic == D_PRIME
                                )
                        if lag >= 0 and lag + LANES <= reach[row]:
                            store(band, row * width + lag, value)
                        else:
                            store(lanes, 0, value)
                            for k in range(max(0, -lag), min(LANES, reach[row] - lag)):
                                band[row, lag + k] = lanes[k]
                        if annotate and (lag < margin or lag + LANES + margin > reach[row]):
                            store(lanes, LANES, r2)
                            store(lanes, 2 * LANES, n)
                            if statistic != COMPOSITE_D_PRIME:  # whose n allows for it
                                store(lanes, 3 * LANES, skew(n, sx, sy, hx, hy, dot))
                            _annotate(lanes, row, lag, reach[row], evidence, outruns)
                right = right + 1 if right + 1 < len(planes) else 0

    return fill_band
