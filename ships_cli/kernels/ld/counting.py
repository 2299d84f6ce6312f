"""The counts behind every LD statistic, on the bit planes of planes.py. x is the genotype less one.

`counts` starts with two tiles of eight vectors, for one group on the left and one on the right.
Row i, lane j is for left SNP i and right SNP j. Both start from OFFSET_BITS.
- BOTH: samples homozygous at both SNPs; DOT: Σxy.

The rest is for two packs. It counts, in each plane, what a SNP loses to the other's missing calls.
- LOST_RIGHT (planes, PACK_ROWS, 8): row i is a SNP of the left pack; field k, lane j is SNP j of
  group k on the right, which loses them.
- LOST_LEFT (HOM and TWO alone): row 8k + i, lane j is for SNP j of group k on the right; field m
  is SNP i of group m on the left, which loses them.
"""

from typing import Any

import numpy as np

from ships_cli.kernels.jit import inlined
from ships_cli.kernels.ld.planes import ABSENT, HOM, N_PLANES, TOO_MANY, TWO, pack_shape
from ships_cli.kernels.ld.vectors import OFFSET_BITS, transpose
from ships_cli.kernels.simd import LANES, load, load_repeated, popcount, splat, store

PACK_ROWS = 4 * LANES  # at most
_TILE, LOST_PLANE = LANES * LANES, PACK_ROWS * LANES
BOTH, DOT, LOST_RIGHT = 0, _TILE, 2 * _TILE
LOST_LEFT = LOST_RIGHT + N_PLANES * LOST_PLANE
COUNT_SCRATCH = LOST_LEFT + 2 * LOST_PLANE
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
    packs: np.ndarray,
    holes: np.ndarray,
    own: int,
    other: int,
    counts: np.ndarray,
    side: int,
) -> None:
    """Fill LOST_RIGHT or LOST_LEFT. `own` and `other` are the first groups of two packs.

    A SNP with few missing calls is served sample by sample, for the whole other pack at once.
    """
    plane, (size, bits) = planes.shape[2] * LANES, pack_shape(planes, packs)
    first, packed = other * N_PLANES * plane, size * plane
    lowest_bits, word_shift = (0x1000100010001, 4) if size == 4 else (0x100000001, 5)
    for row in range(size * LANES):
        hom, two, absent = splat(0), splat(0), splat(0)
        snp = np.uint64(own * LANES + row)
        for hole in range(holes[snp, 0]):
            sample = holes[snp, np.uint64(hole + 1)]
            at, bit = first + (sample >> word_shift) * LANES, splat(sample & bits - 1)
            hom += load(packs, at + HOM * packed) >> bit & lowest_bits
            two += load(packs, at + TWO * packed) >> bit & lowest_bits
            if side == LOST_RIGHT:
                absent += load(packs, at + ABSENT * packed) >> bit & lowest_bits
        if holes[snp, 0] == TOO_MANY:
            marks = ((own + (row >> 3)) * N_PLANES + ABSENT) * plane + (row & 7)
            for k in range(size - 1, -1, -1):
                hom, two, absent = hom << bits, two << bits, absent << bits
                group, at = first + k * N_PLANES * plane, 0
                while at < plane:
                    mask = load_repeated(planes, marks + at)
                    hom += popcount(mask & load(planes, group + at + HOM * plane))
                    two += popcount(mask & load(planes, group + at + TWO * plane))
                    if side == LOST_RIGHT:
                        absent += popcount(mask & load(planes, group + at + ABSENT * plane))
                    at += LANES
        store(counts, side + HOM * LOST_PLANE + row * LANES, hom)
        store(counts, side + TWO * LOST_PLANE + row * LANES, two)
        if side == LOST_RIGHT:
            store(counts, side + ABSENT * LOST_PLANE + row * LANES, absent)
    if side == LOST_LEFT:
        for tile in range(LOST_LEFT, COUNT_SCRATCH, _TILE):
            transpose(counts, tile)
