"""The band of LD between neighbouring SNPs, filled pack by pack in tiles of 8 x 8 pairs."""

import functools
import math
from collections.abc import Callable

import numpy as np

from ships_cli.kernels.jit import helper, inlined, kernel
from ships_cli.kernels.ld.counting import (
    BOTH,
    DOT,
    LOST_LEFT,
    LOST_PLANE,
    LOST_RIGHT,
    count_lost,
    count_products,
)
from ships_cli.kernels.ld.evidence import SIGNIFICANT
from ships_cli.kernels.ld.planes import (
    ABSENT,
    HOM,
    MISSING,
    N_TOTALS,
    SQUARES,
    SUM,
    TWO,
    pack_shape,
)
from ships_cli.kernels.ld.statistics import Reals, composite_ld, genotype_r2, haplotype_ld, skew
from ships_cli.kernels.ld.vectors import OFFSET, OFFSET_BITS, as_reals, store_bytes
from ships_cli.kernels.simd import LANES, load, load_repeated, prefetch, store, where

GENOTYPE_R2, HAPLOTYPE_R2, D_PRIME, COMPOSITE_D_PRIME = 0, 1, 2, 3
NEAR_LAGS = LANES
STRONG_R2, FAINT_R2 = 0.5, 0.05
BEYOND_CHANCE = 18.0  # a chi-square that one unlinked pair in 45,000 reaches
LANE_SCRATCH = 4 * LANES
_AHEAD = 64  # values of a row: no CPU foresees writes to so many rows


@inlined
def _sums(
    totals: np.ndarray,
    counts: np.ndarray,
    n_samples: int,
    left: int,
    lane: int,
    right: int,
    in_pack: tuple[int, int, int],
) -> tuple[Reals, ...]:
    """The sums of statistics.py, for one SNP of group `left` with the eight of group `right`.

    `in_pack` has both groups' places in their packs, and the bits of a field. Totals and counts
    both carry OFFSET, which drops out of their differences.
    """
    x, y, row = left * N_TOTALS * LANES + lane, right * N_TOTALS * LANES, lane * LANES
    a, b, bits = in_pack
    field, at = (1 << bits) - 1, LOST_LEFT + b * LANES * LANES + row
    hom = load(counts, at + HOM * LOST_PLANE) >> a * bits & field
    two = load(counts, at + TWO * LOST_PLANE) >> a * bits & field
    hx = load_repeated(totals, x + SQUARES * LANES) - as_reals(hom | OFFSET_BITS)
    sx = load_repeated(totals, x + SUM * LANES) - as_reals(two + two - hom + OFFSET_BITS)
    at = LOST_RIGHT + a * LANES * LANES + row
    hom = load(counts, at + HOM * LOST_PLANE) >> b * bits & field
    two = load(counts, at + TWO * LOST_PLANE) >> b * bits & field
    hy = load(totals, y + SQUARES * LANES) - as_reals(hom | OFFSET_BITS)
    sy = load(totals, y + SUM * LANES) - as_reals(two + two - hom + OFFSET_BITS)
    neither = load(counts, at + ABSENT * LOST_PLANE) >> b * bits & field
    n = as_reals(neither | OFFSET_BITS) - load(totals, y + MISSING * LANES)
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
        packs: np.ndarray,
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
        """Fill rows `start` (a pack's first) to `stop`; SNP i is in group i // 8 % len(planes).

        The outputs are those of algebra.ld_band.Band; `evidence` and `outruns` may both be empty.
        `traits` is as `composite_ld` takes it, and `counts` and `lanes` are scratch.
        """
        annotate, width = len(outruns) > 0, band.shape[1]
        margin = LANES if annotate else 0
        size, bits = pack_shape(planes, packs)
        for top in range(start, stop, size * LANES):
            left_pack = top // LANES % len(planes)
            longest, shortest = 0, width if top + size * LANES <= stop else 0
            for row in range(top, min(top + size * LANES, stop)):
                longest, shortest = max(longest, reach[row]), min(shortest, reach[row])
            last_tile = (longest + LANES - 1) // LANES
            for ahead in range(0, last_tile + size, size):
                right_pack = (left_pack + ahead) % len(planes)
                count_lost(planes, packs, holes, left_pack, right_pack, counts, LOST_RIGHT)
                count_lost(planes, packs, holes, right_pack, left_pack, counts, LOST_LEFT)
                for pair in range(size * size):
                    a, b = (pair >> 2, pair & 3) if size == 4 else (pair >> 1, pair & 1)
                    tile, first_row = ahead + b - a, top + a * LANES
                    if tile < 0 or tile > last_tile or first_row >= stop:
                        continue
                    left, right, in_pack = left_pack + a, right_pack + b, (a, b, bits)
                    n_rows = min(LANES, stop - first_row)
                    count_products(planes, left, right, counts)
                    first_lag = tile * LANES - 1
                    inner = first_lag - LANES >= margin and first_lag + LANES + margin <= shortest
                    if inner and statistic == GENOTYPE_R2:  # nearly all of a wide band
                        for lane in range(LANES):
                            n, sx, sy, hx, hy, dot, _ = _sums(
                                totals, counts, n_samples, left, lane, right, in_pack
                            )
                            at = (first_row + lane) * width + first_lag - lane
                            prefetch(band, at + _AHEAD)
                            store(band, at, genotype_r2(n, sx, sy, hx, hy, dot))
                    else:
                        for lane in range(n_rows):
                            row, lag = first_row + lane, first_lag - lane
                            if lag >= reach[row]:
                                continue
                            n, sx, sy, hx, hy, dot, both = _sums(
                                totals, counts, n_samples, left, lane, right, in_pack
                            )
                            if statistic == COMPOSITE_D_PRIME:
                                value, d_prime, r2, n = composite_ld(
                                    n, sx, sy, hx, hy, dot, n_samples, traits, left, lane, right
                                )
                                flag = where(
                                    (n * r2 > least_chi2) & (r2 > FAINT_R2), SIGNIFICANT + 0.5, 0.5
                                )
                                at = row * adjusted.shape[1] + tile * LANES
                                prefetch(adjusted, at + 2 * _AHEAD)
                                store_bytes(adjusted, at, d_prime * (SIGNIFICANT - 1.0) + flag)
                            else:
                                value = r2 = genotype_r2(n, sx, sy, hx, hy, dot)
                                if statistic != GENOTYPE_R2:
                                    value = haplotype_ld(
                                        n, sx, sy, hx, hy, dot, both, statistic == D_PRIME
                                    )
                            if lag >= 0 and lag + LANES <= reach[row]:
                                prefetch(band, row * width + lag + _AHEAD)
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

    return fill_band
