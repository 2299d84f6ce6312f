"""Count the bits that pairs of samples have in common.

For each bit that one sample has set, the vector of 512 others is added to bit-sliced counters with
carry-save adders (the Harley-Seal scheme). That takes only AND, OR and XOR, so it is fast without
a vector popcount, and the unset majority of the bits costs nothing.
"""

from typing import Any

import numpy as np
from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.extending import intrinsic

from ships_cli.kernels.jit import helper, inlined, kernel, target
from ships_cli.kernels.sharing.planes import (
    GROUP,
    MISSING_ROW,
    TILE,
    ZERO_ROW,
    list_hidden_bits,
    list_set_bits,
    transpose_bits,
)
from ships_cli.kernels.simd import LANES, Words, any_lane, load, prefetch, splat, store

LEVELS = 4  # counters[level, sample, bit, lane] has four bits in each level
_FEW_CARRIES = 4  # cheaper one by one than padded to a group
# Truth tables: the parity of three bits, and the carry from two of them and that parity.
_ODD, _CARRY = 0b10010110, 0b11010100
IN_ORDER = (np.arange(512) * LANES).astype(np.uint16)  # lists the rows of carries


@intrinsic
def _add_three(typing: Any, first: Any, second: Any, third: Any) -> Any:
    """The sum and the carry of three bits. AVX-512 needs two instructions; LLVM would use four."""

    def emit(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        a, b, c = args
        if "+avx512f" in target()[2]:
            shape = ir.FunctionType(a.type, [a.type] * 3 + [ir.IntType(32)])
            name = "llvm.x86.avx512.pternlog.q.512"
            by_table = cgutils.get_or_insert_function(builder.module, shape, name)
            odd = builder.call(by_table, [a, b, c, ir.IntType(32)(_ODD)])
            carry = builder.call(by_table, [b, c, odd, ir.IntType(32)(_CARRY)])
        else:
            half = builder.xor(b, c)
            odd = builder.xor(a, half)
            carry = builder.or_(builder.and_(b, c), builder.and_(a, half))
        return context.make_tuple(builder, signature.return_type, [odd, carry])

    return types.UniTuple(Words, 2)(first, second, third), emit


@inlined
def _any_set(bits: Any) -> bool:
    return any_lane((bits > 0) | (bits < 0))


@inlined
def _ripple(carry: Any, counters: np.ndarray, at: int, level: int) -> None:
    """Add one row, from the level at `at` upwards."""
    while _any_set(carry):
        for bit in range(at, at + 4 * LANES, LANES):
            held = load(counters, bit)
            store(counters, bit, held ^ carry)
            carry = held & carry
        at += level


@inlined
def _add_four_rows(rows: np.ndarray, offsets: np.ndarray, at: int, ones: Any, twos: Any) -> Any:
    a, b = offsets[np.uint64(at)], offsets[np.uint64(at + 1)]
    c, d = offsets[np.uint64(at + 2)], offsets[np.uint64(at + 3)]
    ones, first = _add_three(ones, load(rows, a), load(rows, b))
    ones, second = _add_three(ones, load(rows, c), load(rows, d))
    twos, carry = _add_three(twos, first, second)
    return ones, twos, carry


@inlined
def _add_rows(
    rows: np.ndarray,
    offsets: np.ndarray,
    start: int,
    length: int,
    counters: np.ndarray,
    at: int,
    carries: np.ndarray,
) -> int:
    """Add listed rows to four bits of the counters; return the number of rows of carries."""
    ones, twos = load(counters, at), load(counters, at + LANES)
    fours, eights = load(counters, at + 2 * LANES), load(counters, at + 3 * LANES)
    groups = (length + GROUP - 1) // GROUP
    for group in range(groups):
        first = start + group * GROUP
        ones, twos, a = _add_four_rows(rows, offsets, first, ones, twos)
        ones, twos, b = _add_four_rows(rows, offsets, first + 4, ones, twos)
        fours, low = _add_three(fours, a, b)
        ones, twos, a = _add_four_rows(rows, offsets, first + 8, ones, twos)
        ones, twos, b = _add_four_rows(rows, offsets, first + 12, ones, twos)
        fours, high = _add_three(fours, a, b)
        eights, carry = _add_three(eights, low, high)
        store(carries, group * LANES, carry)
    store(counters, at, ones)
    store(counters, at + LANES, twos)
    store(counters, at + 2 * LANES, fours)
    store(counters, at + 3 * LANES, eights)
    return groups


@helper
def add_listed_rows(
    rows: np.ndarray,
    lists: np.ndarray,
    lengths: np.ndarray,
    in_order: np.ndarray,
    counters: np.ndarray,
    carries: np.ndarray,
    upcoming: np.ndarray,
) -> None:
    """Add each sample's listed rows of one tile to its counters.

    Meanwhile the `upcoming` rows are fetched: in the order of a list, each would be waited for.
    """
    width, level = len(lists) // len(lengths), len(lengths) * 4 * LANES
    share = len(upcoming) // len(lengths) + 1
    for sample in range(len(lengths)):
        for row in range(sample * share, min((sample + 1) * share, len(upcoming))):
            prefetch(upcoming, row * LANES)
        at = sample * 4 * LANES
        for bit in range(at + 8 * LANES, at + 12 * LANES, LANES):
            prefetch(counters, bit)
            prefetch(counters, bit + level)
        prefetch(lists, (sample + 2) * width)
        source, offsets, start, left = rows, lists, sample * width, lengths[sample]
        while left:  # four bits at a time, each from the carries of those below
            left = _add_rows(source, offsets, start, left, counters, at, carries)
            source, offsets, start, at = carries, in_order, 0, at + level
            if left <= _FEW_CARRIES:
                for row in range(left):
                    _ripple(load(carries, row * LANES), counters, at, level)
                break
            for row in range(left, left + (-left) % GROUP):
                store(carries, row * LANES, splat(0))


@kernel
def count_overlaps(
    planes: np.ndarray,
    incomplete: np.ndarray,
    tile: int,
    first_sample: int,
    first_partner: int,
    scratch: tuple[np.ndarray, ...],
    counters: np.ndarray,
    own: np.ndarray,
) -> None:
    """Count overlaps between samples of one tile and some partner tiles, over all blocks.

    counters[kind, partner] has bits with bits, missing with missing, and missing with bits; the
    first two only for partners up to the tile itself. `own` sums each sample's bits and missing.
    """
    bits, bit_bytes, lists, flat_lists, lengths, in_order, carries = scratch
    for block in range(len(planes)):
        n_rows = ZERO_ROW if incomplete[block] else MISSING_ROW
        for kind in range(2 if incomplete[block] else 1):
            first, last = kind * MISSING_ROW, ZERO_ROW if kind else MISSING_ROW
            rows, length = planes[block, tile], lengths[kind]
            list_set_bits(rows, first, last, first_sample, bits, bit_bytes, lists[kind], length)
            for sample in range(len(length)):
                own[kind, sample] += length[sample]
        if incomplete[block]:
            list_hidden_bits(lists[1], lengths[1], lists[2], lengths[2])
        for i in range(counters.shape[1]):
            partner = first_partner + i
            fetched = n_rows if i + 1 < counters.shape[1] else 0
            for step in range(3 if incomplete[block] else 1):
                kind = -step % 3  # in this order the partner's bits are in cache for a second use
                if kind == 2 or partner <= tile:
                    upcoming = planes[block, partner + (fetched > 0), :fetched]
                    add_listed_rows(
                        planes[block, partner],
                        flat_lists[kind],
                        lengths[kind],
                        in_order,
                        counters[kind, i],
                        carries,
                        upcoming,
                    )
                    fetched = 0


@kernel
def drain_counters(
    counters: np.ndarray,
    weight: int,
    scratch: np.ndarray,
    scratch_bytes: np.ndarray,
    totals: np.ndarray,
    first_row: int,
    first_column: int,
) -> None:
    """Add the counters, times `weight`, to rows of `totals`."""
    level = counters.shape[1] * 4 * LANES
    for sample in range(counters.shape[1]):
        for byte in range(2):
            at = 2 * byte * level + sample * 4 * LANES
            transpose_bits(counters, at, at + level, scratch, byte * scratch.shape[1])
        row = totals[first_row + sample, first_column : first_column + TILE]
        low, high = scratch_bytes[0], scratch_bytes[1]
        for column in range(len(row)):
            row[column] += weight * (low[column] + 256 * high[column])


@kernel
def finish_counts(
    counts: np.ndarray,
    both_missing: np.ndarray,
    per_sample: np.ndarray,
    n_variants: int,
    first_row: int,
    first_column: int,
) -> None:
    """For one tile on or above the diagonal, turn overlaps into the counts of `sharing_counts`.

    per_sample has two rows: the bits that each sample has set, and its missing calls.
    """
    n = len(counts)
    for strip in range(first_column, min(first_column + TILE, n), 16):
        for i in range(first_row, min(first_row + TILE, n)):
            for j in range(max(strip, i), min(strip + 16, n)):
                called = n_variants - per_sample[1, i] - per_sample[1, j]
                if len(both_missing):
                    called += both_missing[j - first_column, i - first_row]
                counts[i, j] += counts[j, i] + per_sample[0, i] + per_sample[0, j]
                counts[j, i] = called


@kernel
def counts_to_sharing(
    counts: np.ndarray, sharing: np.ndarray, first_row: int, first_column: int
) -> None:
    """For one tile and its mirror image, fill `sharing`, which may lie over `counts`."""
    n = len(counts)
    for strip in range(first_column, min(first_column + TILE, n), 16):
        for i in range(first_row, min(first_row + TILE, n)):
            for j in range(max(strip, i), min(strip + 16, n)):
                shared = 1.0 if i == j else 1 - counts[i, j] / (2 * counts[j, i])
                sharing[i, j] = sharing[j, i] = shared
