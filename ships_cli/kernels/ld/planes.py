"""Bit planes for LD, laid out so that one vector holds the same word of eight adjacent SNPs.

With x = genotype - 1, the planes mark x != 0 (HOM), x = 1 (TWO) and missing calls (ABSENT).
`planes` is (groups, 3, words, 8), and `totals` (groups, 3, 8) holds each SNP's Σx², Σx and
number of missing calls, each plus OFFSET.
Each row of `holes` (groups * 8, columns) holds that number, or TOO_MANY, and then those samples.

`packs` (groups / pack, 3, words * pack, 8) are the same planes for a pack of 2 or 4 groups at once.
A word is cut into that many fields, and field k has samples of group k. One sum of words then
counts for every group, which makes missing calls cheap.
"""

import numpy as np
from numba.cpython.unsafe.numbers import trailing_zeros

from ships_cli.kernels.jit import helper, inlined, kernel
from ships_cli.kernels.ld.vectors import OFFSET_BITS, as_reals
from ships_cli.kernels.products.packing import EVEN_BITS
from ships_cli.kernels.simd import LANES, load, popcount, splat, store

HOM, TWO, ABSENT = 0, 1, 2
N_PLANES = 3
TOO_MANY = -1
SQUARES, SUM, MISSING, N_TOTALS = range(4)


def groups_in_pack(n_samples: int) -> int:
    """A field must hold any count of samples."""
    return 4 if n_samples < 1 << 16 else 2


@inlined
def pack_shape(planes: np.ndarray, packs: np.ndarray) -> tuple[int, int]:
    """The groups in a pack, and the bits in a field."""
    return (4, 16) if packs.shape[2] == 4 * planes.shape[2] else (2, 32)


@inlined
def _woven(words: np.ndarray, row: int, pair: int, bit: int) -> int:
    """One of the two bits of 64 calls: the first word's in even places, the second's in odd."""
    second = words[row, 2 * pair + 1] if 2 * pair + 1 < words.shape[1] else 0
    return (words[row, 2 * pair] >> bit & EVEN_BITS) | (second >> bit & EVEN_BITS) << 1


@kernel
def lay_out(
    words: np.ndarray, present: np.ndarray, first_group: int, planes: np.ndarray, holes: np.ndarray
) -> None:
    """Write packed `words` (SNPs, words) from `first_group` on, wrapping round at the end.

    `present` is one packed row of 1s, which tells samples from padding.
    """
    for snp in range(len(words)):
        group, lane = (first_group + snp // LANES) % len(planes), snp % LANES
        n_holes = 0
        for word in range(planes.shape[2]):
            low, high = _woven(words, snp, word, 0), _woven(words, snp, word, 1)
            absent = low & high
            planes[group, HOM, word, lane] = _woven(present, 0, word, 0) & ~low
            planes[group, TWO, word, lane] = high & ~low
            planes[group, ABSENT, word, lane] = absent
            while absent != 0 and n_holes < holes.shape[1]:
                n_holes += 1
                if n_holes < holes.shape[1]:
                    holes[group * LANES + lane, n_holes] = word * 64 + trailing_zeros(absent)
                absent &= absent - 1
        holes[group * LANES + lane, 0] = n_holes if n_holes < holes.shape[1] else TOO_MANY


@kernel
def finish_planes(
    planes: np.ndarray, first_group: int, n_groups: int, totals: np.ndarray, packs: np.ndarray
) -> None:
    """Fill `totals` and `packs`, from the first group of a pack on."""
    plane, (size, bits) = planes.shape[2] * LANES, pack_shape(planes, packs)
    for group in range(first_group, first_group + n_groups, size):
        first = group % len(planes) * N_PLANES * plane
        for at in range(0, N_PLANES * plane, LANES):
            for part in range(size):
                fields = splat(0)
                for k in range(size):
                    word = load(planes, first + k * N_PLANES * plane + at)
                    fields = fields | (word >> part * bits & (1 << bits) - 1) << k * bits
                store(packs, first + at * size + part * LANES, fields)
    for group in range(first_group, first_group + n_groups):
        hom, two, absent = splat(0), splat(0), splat(0)
        first = group % len(planes) * N_PLANES * plane
        for word in range(planes.shape[2]):
            at = first + word * LANES
            hom += popcount(load(planes, at + HOM * plane))
            two += popcount(load(planes, at + TWO * plane))
            absent += popcount(load(planes, at + ABSENT * plane))
        at = group % len(planes) * N_TOTALS * LANES
        store(totals, at + SQUARES * LANES, as_reals(hom + OFFSET_BITS))
        store(totals, at + SUM * LANES, as_reals(two + two - hom + OFFSET_BITS))
        store(totals, at + MISSING * LANES, as_reals(absent + OFFSET_BITS))


@helper
def _major_homozygote(calls: np.ndarray, snp: int) -> int:
    """At a frequency of one half the first homozygote decides, so allele order never matters."""
    excess = 0
    for sample in range(calls.shape[1]):
        excess += (calls[snp, sample] == 2) - (calls[snp, sample] == 0)
    if excess != 0:
        return 2 if excess > 0 else 0
    for sample in range(calls.shape[1]):
        if calls[snp, sample] == 0:
            return 0
        if calls[snp, sample] == 2:
            break
    return 2


@kernel
def recode_carriers(calls: np.ndarray) -> None:
    """Make minor homozygotes heterozygous: the genotype then says only who is a carrier."""
    for snp in range(len(calls)):
        minor = 2 - _major_homozygote(calls, snp)
        for sample in range(calls.shape[1]):
            call = calls[snp, sample]
            calls[snp, sample] = 1 if call == minor else call
