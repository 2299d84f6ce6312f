"""One Newton step for the proportions of samples, or for the frequencies of variants.

A call's two alleles are drawn with chance h = sum over sources of proportion times frequency.
That is symmetric in samples and variants, so one kernel serves both: the side that moves is `own`
and lies in the lanes, and the side that is summed over is `other`. Both are float32 (sources,
items), padded to whole tiles. `planes` is (groups, other items, 2): a bit for each lane, in the
first word where a call is 0 or missing, and in the second where it is 0 or 1.
"""

from typing import Any

import numpy as np

from ships_cli.kernels.admixture.lanes import (
    GROUP,
    HEADROOM,
    element,
    exponent,
    fraction,
    load_lanes,
    splat_lanes,
    where_bit,
)
from ships_cli.kernels.jit import inlined, kernel
from ships_cli.kernels.simd import larger, multiply_add, smaller, store

TILE = 64  # other items whose terms stay in the first cache
COLUMNS = 4  # sums that are taken together
PLANE_TYPE = np.dtype(f"u{GROUP // 8}")
START_PRODUCT = 2.0**HEADROOM


@kernel
def pack_variant_lanes(calls: np.ndarray, planes: np.ndarray) -> None:
    """int8 (variants, samples) into zeroed `planes` with variants in the lanes."""
    for variant in range(len(calls)):
        source, target, lane = calls[variant], planes[variant // GROUP], variant % GROUP
        for sample in range(len(source)):
            target[sample, 0] |= np.uint32(source[sample] <= 0) << lane
            target[sample, 1] |= np.uint32(np.uint8(source[sample]) < 2) << lane


@inlined
def _derivatives(chance: Any, planes: np.ndarray, at: int, terms: np.ndarray, item: int) -> Any:
    """Store half the slope in h and a quarter of the curvature; return the signed likelihood."""
    first, second = np.int64(element(planes, at)), np.int64(element(planes, at + 1))
    missing = first & ~second
    one, two = where_bit(first, chance - 1, chance), where_bit(second, chance - 1, chance)
    likelihood = one * two
    inverse = where_bit(missing, 0, 0.5 / likelihood)
    slope = (one + two) * inverse
    store(terms, item * GROUP, slope)
    store(terms, (TILE + item) * GROUP, multiply_add(slope, slope, -0.0 - inverse))
    return where_bit(missing, 1, likelihood)


@kernel
def add_derivatives(
    planes: np.ndarray,
    own: np.ndarray,
    other: np.ndarray,
    weights: np.ndarray,
    reference: float,
    layout: np.ndarray,
    n_slopes: int,
    scratch: tuple[np.ndarray, ...],
    sums: np.ndarray,
    products: np.ndarray,
) -> None:
    """Add to `sums`, (groups, columns, GROUP), and multiply the likelihoods into `products`.

    `own` is (groups, sources, GROUP). Column c weighs each item by rows `layout[c]` of [other less
    `reference` times its last row; ones]: the first `n_slopes` columns sum slopes, and the others
    curvatures. `products` is (groups, 2, GROUP): a `fraction` and its `exponent`.
    """
    values, factors, columns, terms = scratch
    k, n_others = other.shape
    for start in range(0, n_others, TILE):
        for source in range(k):
            for at in range(0, TILE, GROUP):
                value = load_lanes(other, source * n_others + start + at)
                last = load_lanes(other, (k - 1) * n_others + start + at)
                store(values, source * TILE + at, value)
                store(factors, source * TILE + at, value - last * reference)
        for column in range(len(layout)):
            for at in range(0, TILE, GROUP):
                value = load_lanes(factors, layout[column, 0] * TILE + at)
                value = value * load_lanes(factors, layout[column, 1] * TILE + at)
                store(columns, column * TILE + at, value * load_lanes(weights, start + at))
        for group in range(len(planes)):
            product = load_lanes(products, 2 * group * GROUP)
            power = load_lanes(products, (2 * group + 1) * GROUP)
            for item in range(0, TILE, 4):
                a = b = c = d = splat_lanes(0)
                for source in range(k):
                    mine, at = load_lanes(own, (group * k + source) * GROUP), source * TILE + item
                    a = multiply_add(mine, element(values, at), a)
                    b = multiply_add(mine, element(values, at + 1), b)
                    c = multiply_add(mine, element(values, at + 2), c)
                    d = multiply_add(mine, element(values, at + 3), d)
                at = 2 * (group * n_others + start + item)
                product = product * _derivatives(a, planes, at, terms, item)
                product = product * _derivatives(b, planes, at + 2, terms, item + 1)
                product = product * _derivatives(c, planes, at + 4, terms, item + 2)
                product = product * _derivatives(d, planes, at + 6, terms, item + 3)
                product, power = fraction(product), power + exponent(product)
            store(products, 2 * group * GROUP, product)
            store(products, (2 * group + 1) * GROUP, power)
            for column in range(0, len(layout), COLUMNS):
                a = b = c = d = splat_lanes(0)
                first_term = 0 if column < n_slopes else TILE
                for item in range(TILE):
                    term, at = load_lanes(terms, (first_term + item) * GROUP), column * TILE + item
                    a = multiply_add(term, element(columns, at), a)
                    b = multiply_add(term, element(columns, at + TILE), b)
                    c = multiply_add(term, element(columns, at + 2 * TILE), c)
                    d = multiply_add(term, element(columns, at + 3 * TILE), d)
                at = (group * sums.shape[1] + column) * GROUP
                store(sums, at, load_lanes(sums, at) + a)
                store(sums, at + GROUP, load_lanes(sums, at + GROUP) + b)
                store(sums, at + 2 * GROUP, load_lanes(sums, at + 2 * GROUP) + c)
                store(sums, at + 3 * GROUP, load_lanes(sums, at + 3 * GROUP) + d)


@kernel
def solve_steps(
    sums: np.ndarray,
    places: np.ndarray,
    moves: np.ndarray,
    lowest: np.ndarray,
    highest: np.ndarray,
    own: np.ndarray,
) -> None:
    """Climb each lane's quadratic within bounds, by exact moves from one coordinate to another.

    The slope of coordinate i is column `places[i, -1]` of `sums`, which is overwritten, and the
    curvature of i and j is column `places[i, j]`. `own` and its bounds are (groups, sources,
    GROUP). A move from coordinate number `sources` takes from nowhere.
    """
    k = own.shape[1]
    for group in range(len(own)):
        base = group * sums.shape[1] * GROUP
        for move in range(len(moves)):
            to, origin = moves[move, 0], moves[move, 1]
            gains, loses = (group * k + to) * GROUP, (group * k + origin) * GROUP
            shared = load_lanes(sums, base + places[to, origin] * GROUP)
            curvature = (load_lanes(sums, base + places[to, to] * GROUP) - shared) + (
                load_lanes(sums, base + places[origin, origin] * GROUP) - shared
            )
            slope = load_lanes(sums, base + places[to, k + 1] * GROUP) - load_lanes(
                sums, base + places[origin, k + 1] * GROUP
            )
            value = load_lanes(own, gains)
            step = larger(0.5 * slope / larger(curvature, 1e-6), load_lanes(lowest, gains) - value)
            step = smaller(step, load_lanes(highest, gains) - value)
            if origin < k:
                step = smaller(step, load_lanes(own, loses) - load_lanes(lowest, loses))
                store(own, loses, load_lanes(own, loses) - step)
            store(own, gains, value + step)
            step = step + step
            for source in range(k):
                at = base + places[source, k + 1] * GROUP
                change = load_lanes(sums, base + places[source, origin] * GROUP) - load_lanes(
                    sums, base + places[source, to] * GROUP
                )
                store(sums, at, multiply_add(step, change, load_lanes(sums, at)))
