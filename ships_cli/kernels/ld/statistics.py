"""LD statistics of eight SNP pairs at once, from counts over each pair's jointly called samples.

With x and y the genotypes less one: `n` samples, `sx` = Σx, `hx` = Σx², `dot` = Σxy and
`both` = Σx²y². All are whole numbers held in doubles. Undefined LD is 0.
"""

from typing import Any

import numpy as np

from ships_cli.kernels.jit import helper, inlined
from ships_cli.kernels.simd import (
    LANES,
    any_lane,
    larger,
    load,
    load_repeated,
    log,
    magnitude,
    multiply_add,
    smaller,
    splat,
    sqrt,
    where,
)

Reals = Any

# The rows of `traits`. Each further row holds the SNPs' correlations with one axis of ancestry.
RESCALE, SKEWNESS, FIRST_AXIS = 0, 1, 2
_AXIS_ERROR = 0.05  # of the correlation that ancestry gives


@inlined
def _moments(n: Reals, sx: Reals, sy: Reals, hx: Reals, hy: Reals, dot: Reals) -> tuple[Reals, ...]:
    """n² times the covariance, and n⁴ times the product of the variances.

    Products of counts are exact, so fusing them with a sum changes nothing on any CPU.
    """
    minus_sx, minus_sy = -0.0 - sx, -0.0 - sy
    variances = multiply_add(minus_sx, sx, n * hx) * multiply_add(minus_sy, sy, n * hy)
    return multiply_add(minus_sx, sy, n * dot), variances


@inlined
def genotype_r2(n: Reals, sx: Reals, sy: Reals, hx: Reals, hy: Reals, dot: Reals) -> Reals:
    covariance, variances = _moments(n, sx, sy, hx, hy, dot)
    return where(variances > 0.0, covariance * covariance / variances, 0.0)


@inlined
def skew(n: Reals, sx: Reals, sy: Reals, hx: Reals, hy: Reals, dot: Reals) -> Reals:
    """The correlation times the skewness of both SNPs."""
    covariance, variances = _moments(n, sx, sy, hx, hy, dot)
    third_x = sx * (n * (n - 3.0 * hx) + 2.0 * sx * sx)
    third_y = sy * (n * (n - 3.0 * hy) + 2.0 * sy * sy)
    return where(variances > 0.0, covariance * third_x * third_y / (variances * variances), 0.0)


@inlined
def _share_of_limit(excess: Reals, expected: Reals, n: Reals, sx: Reals, sy: Reals) -> Reals:
    """The correlation is `expected` plus `excess`. At its limit one haplotype is absent."""
    side = where(excess < 0.0, -1.0, 1.0)
    first, second = (n + sx) * (n - side * sy), (n - sx) * (n + side * sy)
    room = sqrt(smaller(first, second) / larger(first, second)) - side * expected
    return magnitude(excess) / larger(room, larger(magnitude(excess), 1e-9))


@inlined
def composite_ld(
    n: Reals,
    sx: Reals,
    sy: Reals,
    hx: Reals,
    hy: Reals,
    dot: Reals,
    n_samples: int,
    traits: np.ndarray,
    left: int,
    lane: int,
    right: int,
) -> tuple[Reals, Reals, Reals, Reals]:
    """|D'|; then |D'| and r² beyond ancestry, and the sample size that makes that r² a chi-square.

    |D'| is how far the genotypes' correlation goes from 0, or from what ancestry gives, towards
    the limit that the allele frequencies set. `traits` is (groups, rows, 8). RESCALE is one over
    the share of a SNP's variance that ancestry leaves, and SKEWNESS is multiplied by it.
    """
    covariance, variances = _moments(n, sx, sy, hx, hy, dot)
    r = excess = where(variances > 0.0, covariance / sqrt(variances), 0.0)
    expected = splat(0.0)
    d_prime = adjusted = _share_of_limit(r, expected, n, sx, sy)
    x, y = left * traits.shape[1] * LANES + lane, right * traits.shape[1] * LANES
    if traits.shape[1] > FIRST_AXIS:
        for row in range(FIRST_AXIS, traits.shape[1]):
            expected += load_repeated(traits, x + row * LANES) * load(traits, y + row * LANES)
        excess = where(variances > 0.0, r - expected, 0.0)
        adjusted = _share_of_limit(excess, expected, n, sx, sy)
        # Calls often go missing in one population, which changes what ancestry gives to the rest.
        doubt = magnitude(expected) * (_AXIS_ERROR + (n_samples - n) * (2 / n_samples))
        excess = excess - smaller(larger(excess, 0.0 - doubt), doubt)

    rescale = load_repeated(traits, x + RESCALE * LANES) * load(traits, y + RESCALE * LANES)
    skews = load_repeated(traits, x + SKEWNESS * LANES) * load(traits, y + SKEWNESS * LANES)
    # Two SNPs that vary in the same few samples have a correlation that scatters more. The first
    # term is for variation within one population, the second Bernstein's for rare alleles.
    scatter = 1.0 + larger(expected * skews, 0.0) + larger(excess * skews, 0.0) * (1 / 3)
    return (
        d_prime,
        adjusted,
        smaller(excess * excess * rescale, 1.0),
        larger(n - 1.0, 0.0) / scatter,
    )


@helper
def _outer_root(p: Reals, q: Reals, bound: Reals) -> Reals:
    """The largest root of u³ + pu = q, for 0 <= q <= bound³.

    It is always a simple root, and Newton's steps from above descend to it without overshooting.
    """
    u = sqrt(larger(0.0 - p, 0.0)) + sqrt(sqrt(q * bound))
    u = where(p > 0.0, smaller(q / p, u), u)
    for _ in range(100):
        step = (u * (u * u + p) - q) / (3.0 * u * u + p)
        moving = step > 1e-14 * u  # a lane at rest must not depend on its neighbours
        u = where(moving, u - step, u)
        if not any_lane(moving):
            break
    return u


@helper
def _log_likelihood(a: Reals, b: Reals, c: Reals, d: Reals, m: Reals, t: Reals) -> Reals:
    tiny = 1e-300  # a haplotype never seen adds 0 x log(0) = 0
    known = a * log(a + t + tiny) + d * log(d + t + tiny)
    known += b * log(b + (m - t) + tiny) + c * log(c + (m - t) + tiny)
    return known + m * log((a + t) * (d + t) + (b + (m - t)) * (c + (m - t)) + tiny)


@helper
def _coupled(a: Reals, b: Reals, c: Reals, d: Reals, m: Reals) -> Reals:
    """How many of `m` double heterozygotes are AB/ab, by maximum likelihood.

    a, b, c and d count the haplotypes AB, Ab, aB and ab of everyone else. The likelihood is
    stationary where t(b + m - t)(c + m - t) = (m - t)(a + t)(d + t), and has its maxima at the
    outer roots of this cubic.
    """
    square = a + d - b - c - 3.0 * m
    linear = (b + m) * (c + m) + a * d - m * (a + d)
    # In u = 6t + square it is u³ + pu = q, still with whole coefficients.
    p = 18.0 * linear - 3.0 * square * square
    q = 108.0 * m * a * d + square * (18.0 * linear - 2.0 * square * square)
    side = where(q < 0.0, -1.0, 1.0)
    u = _outer_root(p, magnitude(q), 4.0 * (a + b + c + d + 2.0 * m))
    discriminant = -3.0 * u * u - 4.0 * p
    first = (side * u - square) * (1 / 6)
    second = (side * -0.5 * (u + sqrt(larger(discriminant, 0.0))) - square) * (1 / 6)

    half = 0.5 * m
    first_fits = magnitude(first - half) < half + 1e-7
    rivals = first_fits & (magnitude(second - half) < half + 1e-7) & (discriminant > 0.0)
    first, second = smaller(larger(first, 0.0), m), smaller(larger(second, 0.0), m)
    best = where(first_fits, first, second)
    rivals = rivals & (m > 0.0)
    if any_lane(rivals):
        gain = _log_likelihood(a, b, c, d, m, second) - _log_likelihood(a, b, c, d, m, first)
        best = where(rivals & (gain > 1e-9), second, best)
    return best


@helper
def haplotype_ld(
    n: Reals, sx: Reals, sy: Reals, hx: Reals, hy: Reals, dot: Reals, both: Reals, prime: bool
) -> Reals:
    """D' if `prime`, else r², of the maximum-likelihood haplotype frequencies."""
    double_hets = n - hx - hy + both
    upper_x, lower_x, upper_y, lower_y = n + sx, n - sx, n + sy, n - sy
    a = 0.5 * (dot + sx + sy + n - double_hets)
    b = upper_x - double_hets - a
    c = upper_y - double_hets - a
    d = lower_x - double_hets - c
    excess = 2.0 * n * (a + _coupled(a, b, c, d, double_hets)) - upper_x * upper_y
    if prime:
        most = smaller(upper_x * lower_y, lower_x * upper_y)
        least = smaller(upper_x * upper_y, lower_x * lower_y)
        above, below = magnitude(excess), where(excess > 0.0, most, least)
    else:
        above, below = excess * excess, upper_x * lower_x * (upper_y * lower_y)
    return where(below > 0.0, smaller(above / below, 1.0), 0.0)
