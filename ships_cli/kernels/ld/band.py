"""The band of LD between neighbouring SNPs, filled in tiles of 8 x 8 pairs."""

import math
from typing import Any

import numpy as np
from llvmlite import ir
from numba import types
from numba.extending import intrinsic

from ships_cli.kernels.jit import helper, inlined, kernel
from ships_cli.kernels.ld.counting import (
    BOTH_ABSENT,
    LOST_LEFT,
    LOST_RIGHT,
    PRODUCTS,
    count_lost,
    count_products,
)
from ships_cli.kernels.ld.evidence import SIGNIFICANT
from ships_cli.kernels.ld.planes import ABSENT, HOM, N_PLANES, TWO
from ships_cli.kernels.ld.statistics import Reals, composite_ld, genotype_r2, haplotype_ld
from ships_cli.kernels.simd import LANES, load, load_column, load_repeated, low_reals, store, where

GENOTYPE_R2, HAPLOTYPE_R2, D_PRIME, COMPOSITE_D_PRIME = 0, 1, 2, 3
NEAR_LAGS = LANES
STRONG_R2, FAINT_R2 = 0.5, 0.05
BEYOND_CHANCE = 18.0  # a chi-square that one unlinked pair in 45,000 reaches
LANE_SCRATCH = 4 * LANES


@intrinsic
def _store_bytes(typing: Any, array: Any, offset: Any, reals: Any) -> Any:
    """Eight values from 0 to 255, rounded down, into a uint8 array."""

    def emit(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        whole = builder.fptosi(args[2], ir.VectorType(ir.IntType(32), LANES))
        short = builder.trunc(whole, ir.VectorType(ir.IntType(8), LANES))
        first = builder.gep(context.make_array(array)(context, builder, args[0]).data, [args[1]])
        builder.store(short, builder.bitcast(first, short.type.as_pointer()), align=1)
        return context.get_dummy_value()

    return types.none(array, types.intp, reals), emit


@inlined
def _sums(
    totals: np.ndarray, counts: np.ndarray, n_samples: int, left: int, lane: int, right: int
) -> tuple[Reals, ...]:
    """The sums of statistics.py, for one SNP of group `left` with the eight of group `right`."""
    x, y = left * N_PLANES * LANES + lane, right * N_PLANES * LANES
    lost = load_column(counts, LOST_LEFT + lane)
    hx = load_repeated(totals, x + HOM * LANES) - low_reals(lost)
    sx = 2.0 * (load_repeated(totals, x + TWO * LANES) - low_reals(lost >> 32)) - hx
    lost = load(counts, LOST_RIGHT + lane * LANES)
    hy = load(totals, y + HOM * LANES) - low_reals(lost)
    sy = 2.0 * (load(totals, y + TWO * LANES) - low_reals(lost >> 32)) - hy
    n = n_samples - load(totals, y + ABSENT * LANES) - load_repeated(totals, x + ABSENT * LANES)
    n += low_reals(load(counts, BOTH_ABSENT + lane * LANES))
    products = load(counts, PRODUCTS + lane * LANES)
    both = low_reals(products)
    return n, sx, sy, hx, hy, both - 2.0 * low_reals(products >> 32), both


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


@kernel
def fill_band(
    planes: np.ndarray,
    totals: np.ndarray,
    holes: np.ndarray,
    traits: np.ndarray,
    n_samples: int,
    statistic: int,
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
                    n, sx, sy, hx, hy, dot, _ = _sums(totals, counts, n_samples, left, lane, right)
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
                            n, sx, sy, hx, hy, dot, traits, left, lane, right
                        )
                        flag = where(
                            (n * r2 > least_chi2) & (r2 > FAINT_R2), SIGNIFICANT + 0.5, 0.5
                        )
                        at = row * adjusted.shape[1] + tile * LANES
                        _store_bytes(adjusted, at, d_prime * (SIGNIFICANT - 1.0) + flag)
                    else:
                        value = r2 = genotype_r2(n, sx, sy, hx, hy, dot)
                        if statistic != GENOTYPE_R2:
                            value = haplotype_ld(n, sx, sy, hx, hy, dot, both, statistic == D_PRIME)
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
                            store(lanes, 3 * LANES, _skew(n, sx, sy, hx, hy, dot))
                        _annotate(lanes, row, lag, reach[row], evidence, outruns)
            right = right + 1 if right + 1 < len(planes) else 0


@inlined
def _skew(n: Reals, sx: Reals, sy: Reals, hx: Reals, hy: Reals, dot: Reals) -> Reals:
    variances = (n * hx - sx * sx) * (n * hy - sy * sy)
    third_x = sx * (n * (n - 3.0 * hx) + 2.0 * sx * sx)
    third_y = sy * (n * (n - 3.0 * hy) + 2.0 * sy * sy)
    skew = (n * dot - sx * sy) * third_x * third_y / (variances * variances)
    return where(variances > 0.0, skew, 0.0)
