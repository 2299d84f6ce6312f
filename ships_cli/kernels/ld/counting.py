"""The counts behind every LD statistic, for a tile of 8 x 8 SNP pairs on bit planes.

`counts` holds six tiles of eight vectors: row i, lane j is for left SNP i and right SNP j. With x
the genotype less one, they count
- BOTH: samples homozygous at both SNPs, and DOT: Σxy;
- LOST_RIGHT: Σy² over the samples missing at the left SNP, and LOST_SUM: their Σy;
- BOTH_ABSENT: samples missing at both;
- LOST_LEFT: the left SNP's homozygotes missing at the right one, and 2³² times those with x = 1.
All but the last start from OFFSET_BITS.
"""

from typing import Any

import numpy as np

from ships_cli.kernels.jit import inlined
from ships_cli.kernels.ld.planes import ABSENT, END, HOM, N_PLANES, TOO_MANY, TWO
from ships_cli.kernels.ld.vectors import OFFSET_BITS, transpose
from ships_cli.kernels.simd import LANES, load, load_repeated, popcount, splat, store

_TILE = LANES * LANES
BOTH, DOT, LOST_RIGHT, LOST_SUM, BOTH_ABSENT, LOST_LEFT, COUNT_SCRATCH = range(0, 7 * _TILE, _TILE)
_CACHED_WORDS = 96  # two planes of two groups then fit the first-level cache


@inlined
def _add_row(counts: np.ndarray, row: int, first: bool, both: Any, opposite: Any) -> None:
    dot = both - opposite - opposite
    if first:
        both, dot = both + OFFSET_BITS, dot + OFFSET_BITS
    else:
        both, dot = both + load(counts, BOTH + row), dot + load(counts, DOT + row)
    store(counts, BOTH + row, both)
    store(counts, DOT + row, dot)


@inlined
def count_products(planes: np.ndarray, left: int, right: int, counts: np.ndarray) -> None:
    """Fill BOTH and DOT, from the samples homozygous at both SNPs and the opposite ones."""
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
            _add_row(counts, 2 * pair * LANES, start == 0, both, opposite)
            _add_row(counts, (2 * pair + 1) * LANES, start == 0, next_both, next_opposite)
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
    plane = planes.shape[2] * LANES
    first = other * N_PLANES * plane
    for lane in range(LANES):
        hom, two, absent = splat(0), splat(0), splat(0)
        snp, hole = np.uint64(own * LANES + lane), np.uint64(0)
        sample = holes[snp, hole]
        if sample != TOO_MANY:
            while sample != END:
                at, bit = first + (sample >> 6) * LANES, splat(sample & 63)
                hom += load(planes, at + HOM * plane) >> bit & 1
                two += load(planes, at + TWO * plane) >> bit & 1
                if tile == LOST_RIGHT:
                    absent += load(planes, at + ABSENT * plane) >> bit & 1
                hole += np.uint64(1)
                sample = holes[snp, hole]
        else:
            at = 0
            while at < plane:
                mask = load_repeated(planes, (own * N_PLANES + ABSENT) * plane + at + lane)
                hom += popcount(mask & load(planes, first + at + HOM * plane))
                two += popcount(mask & load(planes, first + at + TWO * plane))
                if tile == LOST_RIGHT:
                    absent += popcount(mask & load(planes, first + at + ABSENT * plane))
                at += LANES
        if tile == LOST_RIGHT:
            store(counts, LOST_RIGHT + lane * LANES, hom + OFFSET_BITS)
            store(counts, LOST_SUM + lane * LANES, two + two - hom + OFFSET_BITS)
            store(counts, BOTH_ABSENT + lane * LANES, absent + OFFSET_BITS)
        else:
            store(counts, LOST_LEFT + lane * LANES, hom + (two << 32))
    if tile == LOST_LEFT:
        transpose(counts, LOST_LEFT)
