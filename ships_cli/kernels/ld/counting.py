"""The counts behind every LD statistic, for a tile of 8 x 8 SNP pairs on bit planes.

`counts` holds four tiles of eight vectors. A word of the first three has two counts, of 32 bits.
"""

import numpy as np

from ships_cli.kernels.jit import inlined
from ships_cli.kernels.ld.planes import ABSENT, HOM, N_PLANES, TWO
from ships_cli.kernels.simd import LANES, load, load_repeated, popcount, splat, store

_TILE = LANES * LANES
PRODUCTS, LOST_RIGHT, LOST_LEFT, BOTH_ABSENT = 0, _TILE, 2 * _TILE, 3 * _TILE
COUNT_SCRATCH = 4 * _TILE
_CACHED_WORDS = 96  # two planes of two groups then fit the first-level cache


@inlined
def count_products(planes: np.ndarray, left: int, right: int, counts: np.ndarray) -> None:
    """Samples homozygous at both SNPs, and those of them that are opposite."""
    plane = planes.shape[2] * LANES
    left, right = left * N_PLANES * plane, right * N_PLANES * plane
    start = 0
    while start < plane:
        stop = min(start + _CACHED_WORDS * LANES, plane)
        for pair in range(LANES // 2):  # two left SNPs share each load of the right ones
            both, opposite, next_both, next_opposite = splat(0), splat(0), splat(0), splat(0)
            own, at = left + 2 * pair, start
            while at < stop:
                hom, two = load(planes, right + at), load(planes, right + plane + at)
                shared = load_repeated(planes, own + at) & hom
                both += popcount(shared)
                opposite += popcount(shared & (load_repeated(planes, own + plane + at) ^ two))
                shared = load_repeated(planes, own + at + 1) & hom
                next_both += popcount(shared)
                differ = load_repeated(planes, own + plane + at + 1) ^ two
                next_opposite += popcount(shared & differ)
                at += LANES
            both += opposite << 32
            next_both += next_opposite << 32
            row = PRODUCTS + 2 * pair * LANES
            if start > 0:
                both += load(counts, row)
                next_both += load(counts, row + LANES)
            store(counts, row, both)
            store(counts, row + LANES, next_both)
        start = stop


@inlined
def count_lost(
    planes: np.ndarray,
    holes: np.ndarray,
    own: int,
    other: int,
    counts: np.ndarray,
    tile: int,
) -> None:
    """What the missing calls of each `own` SNP take from the totals of the `other` SNPs.

    A SNP with few is served sample by sample, which costs little and needs no popcount.
    """
    plane, room = planes.shape[2] * LANES, holes.shape[1]
    first = other * N_PLANES * plane
    for lane in range(LANES):
        hom, two, absent = splat(0), splat(0), splat(0)
        snp = np.uint64(own * LANES + lane)
        hole = holes[snp, 0]
        if hole < room:
            while hole > 0:
                sample = holes[snp, np.uint64(hole)]
                at, bit = first + (sample >> 6) * LANES, splat(sample & 63)
                hom += load(planes, at + HOM * plane) >> bit & 1
                two += load(planes, at + TWO * plane) >> bit & 1
                if tile == LOST_RIGHT:
                    absent += load(planes, at + ABSENT * plane) >> bit & 1
                hole -= 1
        else:
            at = 0
            while at < plane:
                mask = load_repeated(planes, (own * N_PLANES + ABSENT) * plane + at + lane)
                hom += popcount(mask & load(planes, first + at + HOM * plane))
                two += popcount(mask & load(planes, first + at + TWO * plane))
                if tile == LOST_RIGHT:
                    absent += popcount(mask & load(planes, first + at + ABSENT * plane))
                at += LANES
        store(counts, tile + lane * LANES, hom + (two << 32))
        if tile == LOST_RIGHT:
            store(counts, BOTH_ABSENT + lane * LANES, absent)
