"""Products of two-bit genotypes with sixteen columns of floats, by table look-up.

Four calls make one byte of 81 values, and a table holds the 81 possible sums of their four rows of
the other factor. One addition then stands for 64 multiplications. A missing call counts as 0 here,
and is summed apart. A tile is TILE rows of the result by TILE terms of the sum.
"""

from typing import Any

import numpy as np
from numba.cpython.unsafe.numbers import trailing_zeros

from ships_cli.kernels.jit import helper, inlined, kernel
from ships_cli.kernels.products.packing import CHUNK, EVEN_BITS, PER_WORD, swap_bits
from ships_cli.kernels.simd import (
    FLOAT_LANES,
    LANES,
    load,
    load_floats,
    low_reals,
    popcount,
    prefetch,
    splat,
    splat_floats,
    store,
    total,
)

TILE = 1024
TILE_WORDS = TILE // PER_WORD
STRIDE = TILE + LANES  # not a power of two, so that the words of a row fall in different cache sets
TABLE_ROWS = 8 * 81  # a table for each byte of a word
_HALVES = np.array(
    [0xFFFFFFFF, 0xFFFF0000FFFF, 0xFF00FF00FF00FF, 0xF0F0F0F0F0F0F0F, 0x3333333333333333]
)
_DENSE_GAPS = 2  # missing calls in a word, above which a second table is cheaper than a list


@inlined
def _base_three(words: Any) -> Any:
    """Each byte a + 4b + 16c + 64d becomes a + 3b + 9c + 27d."""
    pairs = words - ((words >> 2) & 0x3333333333333333)
    high = (pairs >> 4) & 0x0F0F0F0F0F0F0F0F
    return pairs + high - (high << 3)


@helper
def _gather_transposed(
    words: np.ndarray, rows: np.ndarray, mask: np.ndarray, word: int, codes: np.ndarray, at: int
) -> None:
    """From up to 32 `rows`, a word for each of 256 samples: that of sample 32l + j at 8j + l."""
    for j in range(PER_WORD):
        some = load(words, rows[j] * words.shape[1] + word) if j < len(rows) else splat(0)
        store(codes, at + j * LANES, some & load(mask, word))
    for level in range(5):
        apart = 16 >> level
        for pair in range(16):
            first = at + (pair + (pair & -apart)) * LANES
            low, high = load(codes, first), load(codes, first + apart * LANES)
            low, high = swap_bits(low, high, 2 * apart, _HALVES[level])
            store(codes, first, low)
            store(codes, first + apart * LANES, high)


@helper
def _look_up(
    digits: np.ndarray,
    n_rows: int,
    values: np.ndarray,
    term: int,
    tables: np.ndarray,
    sums: np.ndarray,
    upcoming: tuple[np.ndarray, np.ndarray, int],
) -> None:
    """Add to each row of `sums` its 32 calls times the rows of `values` from `term`.

    Meanwhile fetch a part of the next tile: of these words, these rows, from this column.
    """
    words, rows, column = upcoming
    for table in range(8):
        first, size = table * 81 * FLOAT_LANES, FLOAT_LANES
        for place in range(4):
            value = load_floats(values, (term + 4 * table + place) * FLOAT_LANES)
            for at in range(first, first + size, FLOAT_LANES):
                once = load_floats(tables, at) + value
                store(tables, at + size, once)
                store(tables, at + 2 * size, once + value)
            size *= 3
    for row in range(n_rows):
        if row % PER_WORD == 0 and row < PER_WORD * len(rows):
            for word in range(0, TILE_WORDS + 1, LANES):
                prefetch(words, rows[row // PER_WORD] * words.shape[1] + column + word)
        even, odd = load_floats(sums, row * FLOAT_LANES), splat_floats(-0.0)
        for table in range(0, 8, 2):
            even += load_floats(tables, (81 * table + digits[8 * row + table]) * FLOAT_LANES)
            odd += load_floats(
                tables, (81 * table + 81 + digits[8 * row + table + 1]) * FLOAT_LANES
            )
        store(sums, row * FLOAT_LANES, even + odd)


@helper
def _add_listed(
    gaps: np.ndarray, n_rows: int, values: np.ndarray, term: int, live: np.ndarray, sums: np.ndarray
) -> None:
    """`_look_up` for a few set bits. Taking one from each row in turn leaves no branch to miss."""
    count = np.uint64(0)
    for row in range(n_rows):
        live[count] = row
        count += np.uint64(gaps[row] != 0)
    while count:
        before, count = count, np.uint64(0)
        for i in range(before):
            row = live[i]
            bits, at = gaps[np.uint64(row)], row * FLOAT_LANES
            value = load_floats(values, (term + (trailing_zeros(bits) >> 1)) * FLOAT_LANES)
            store(sums, at, load_floats(sums, at) + value)
            gaps[np.uint64(row)], live[count] = bits & (bits - 1), row
            count += np.uint64(bits & (bits - 1) != 0)


@kernel
def multiply_tiles(
    words: np.ndarray,
    rows: np.ndarray,
    mask: np.ndarray,
    first_word: int,
    summed: tuple[int, int],
    values: np.ndarray,
    gap_values: np.ndarray,
    gap_weights: np.ndarray,
    scratch: tuple[np.ndarray, ...],
    out: np.ndarray,
) -> None:
    """out += calls @ values + gap_weights * (missing @ gap_values), for up to TILE rows of `out`.

    With a negative `first_word`, these are the variants `rows`, and the sum is over the samples
    of `mask`. Otherwise they are the samples from that word on, in whole chunks and in the order of
    `_gather_transposed`, and the sum is over `rows`. `summed` is the start and stop of its terms,
    in words. Values are padded with zeros to whole words.
    """
    codes, digit_words, digits, gaps, live, tables, sums, gap_sums = scratch
    n_rows = len(out)
    for start in range(summed[0], summed[1], TILE_WORDS):
        width = min(TILE_WORDS, summed[1] - start)
        if first_word < 0:
            chosen = mask[start:]
            for row in range(n_rows):
                source = words[rows[row], start:]
                for word in range(width):
                    codes[word, row] = source[word] & chosen[word]
        else:
            for word in range(width):
                some = rows[(start + word) * PER_WORD :]
                for chunk in range(n_rows // CHUNK):
                    at = word * STRIDE + chunk * CHUNK
                    _gather_transposed(words, some, mask, first_word + chunk * LANES, codes, at)
        for word in range(width):
            term, missing = (start + word) * PER_WORD, splat(0)
            for row in range(0, n_rows, LANES):
                four_way = load(codes, word * STRIDE + row)
                gap = four_way & (four_way >> 1) & EVEN_BITS
                store(digit_words, row, _base_three(four_way ^ gap ^ (gap << 1)))
                store(gaps, row, gap)
                missing += popcount(gap)
            if first_word < 0:
                upcoming = words, rows[word * PER_WORD :], start + TILE_WORDS
            else:
                upcoming = words, rows[term + TILE :], first_word
            _look_up(digits, n_rows, values, term, tables, sums, upcoming)
            n_gaps = total(low_reals(missing))
            if n_gaps > _DENSE_GAPS * n_rows:
                for row in range(0, n_rows, LANES):
                    store(digit_words, row, _base_three(load(gaps, row)))
                _look_up(digits, n_rows, gap_values, term, tables, gap_sums, upcoming)
            elif n_gaps:
                _add_listed(gaps, n_rows, gap_values, term, live, gap_sums)
        # Singles only ever hold the sum of one tile.
        for row in range(n_rows):
            for at in range(row * FLOAT_LANES, (row + 1) * FLOAT_LANES, LANES):
                store(
                    out, at, load(out, at) + load(sums, at) + load(gap_sums, at) * gap_weights[row]
                )
            store(sums, row * FLOAT_LANES, splat_floats(0))
            store(gap_sums, row * FLOAT_LANES, splat_floats(0))
