"""Two-bit genotypes: 0, 1 and 2 count allele A1, and 3 is a missing call.

Sample i of a variant is bits 2i and 2i + 1 of its row. Bits past the last sample are 0.
"""

from typing import Any

import numpy as np

from ships_cli.kernels.jit import inlined, kernel
from ships_cli.kernels.simd import LANES, load, low_reals, popcount, splat, store, total

PER_WORD = 32
CHUNK = PER_WORD * LANES  # samples in a vector of words
EVEN_BITS = 0x5555555555555555


@inlined
def swap_bits(low: Any, high: Any, shift: int, mask: int) -> Any:
    """A step of a transposition: the `mask` bits of `high` trade with those above them in `low`."""
    moved = ((low >> shift) ^ high) & mask
    return low ^ (moved << shift), high ^ moved


@inlined
def code_of(call: np.int8) -> np.uint8:
    return min(np.uint8(call), np.uint8(3))


@inlined
def _call(code: np.uint8) -> np.int8:
    return np.int8(-127) if code == 3 else np.int8(code)


@kernel
def pack_calls(calls: np.ndarray, packed: np.ndarray) -> None:
    """int8 (variants, samples) into the zeroed uint8 (variants, bytes)."""
    whole = calls.shape[1] // 4
    for variant in range(len(calls)):
        source, target = calls[variant], packed[variant]
        for i in range(whole):
            low = code_of(source[4 * i]) | code_of(source[4 * i + 1]) << 2
            target[i] = low | code_of(source[4 * i + 2]) << 4 | code_of(source[4 * i + 3]) << 6
        for sample in range(4 * whole, len(source)):
            target[whole] |= code_of(source[sample]) << 2 * (sample & 3)


@kernel
def unpack_calls(
    packed: np.ndarray, rows: np.ndarray, samples: np.ndarray, in_order: int, calls: np.ndarray
) -> None:
    """calls = packed[rows][:, samples]. The first `in_order` samples are 0, 1, 2, ..."""
    whole = in_order // 4
    for variant in range(len(rows)):
        source, target = packed[rows[variant]], calls[variant]
        for i in range(whole):
            for part in range(4):
                target[4 * i + part] = _call(np.uint8(source[i] >> 2 * part) & np.uint8(3))
        for i in range(4 * whole, len(samples)):
            sample = samples[np.uint64(i)]
            target[np.uint64(i)] = _call(source[np.uint64(sample >> 2)] >> 2 * (sample & 3) & 3)


@kernel
def unpack_shuffled(
    words: np.ndarray,
    rows: np.ndarray,
    samples: np.ndarray,
    scratch: tuple[np.ndarray, ...],
    calls: np.ndarray,
) -> None:
    """`unpack_calls` for many samples in any order: each fetch brings the calls of four variants.

    `scratch` is a byte for each sample of the store, in whole chunks and both as words and as
    bytes; then an index and a byte for each of `samples`.
    """
    code_words, codes, places, fetched = scratch
    width, last = words.shape[1], len(rows) - 1
    for i in range(len(samples)):
        places[i] = (samples[i] & -CHUNK) + (samples[i] & 3) * 64 + (samples[i] >> 2 & 63)
    for first in range(0, len(rows), 4):
        for word in range(0, width, LANES):
            a = load(words, rows[first] * width + word)
            b = load(words, rows[min(first + 1, last)] * width + word)
            c = load(words, rows[min(first + 2, last)] * width + word)
            d = load(words, rows[min(first + 3, last)] * width + word)
            a, b = swap_bits(a, b, 2, 0x3333333333333333)
            c, d = swap_bits(c, d, 2, 0x3333333333333333)
            a, c = swap_bits(a, c, 4, 0x0F0F0F0F0F0F0F0F)
            b, d = swap_bits(b, d, 4, 0x0F0F0F0F0F0F0F0F)
            store(code_words, 4 * word, a)
            store(code_words, 4 * word + LANES, b)
            store(code_words, 4 * word + 2 * LANES, c)
            store(code_words, 4 * word + 3 * LANES, d)
        for i in range(len(samples)):
            fetched[i] = codes[places[i]]
        for part in range(min(4, len(rows) - first)):
            target, bits = calls[first + part], np.uint8(3 << 2 * part)
            one, two = np.uint8(1 << 2 * part), np.uint8(2 << 2 * part)
            for i in range(len(samples)):
                code = np.uint8(fetched[i] & bits)
                call = np.int8(np.int8(code == one) + np.int8(2) * np.int8(code == two))
                target[i] = np.int8(-127) if code == bits else call


@kernel
def count_codes(words: np.ndarray, rows: np.ndarray, mask: np.ndarray, counts: np.ndarray) -> None:
    """Fill columns 1 to 3 of `counts` with each row's numbers of those codes.

    `mask` has both bits of the samples that count, and is padded with zeros to whole vectors.
    """
    for variant in range(len(rows)):
        lows = highs = both = splat(0)
        for word in range(0, words.shape[1], LANES):
            some = load(words, rows[variant] * words.shape[1] + word) & load(mask, word)
            low, high = some & EVEN_BITS, (some >> 1) & EVEN_BITS
            lows += popcount(low)
            highs += popcount(high)
            both += popcount(low & high)
        counts[variant, 1] = total(low_reals(lows - both))
        counts[variant, 2] = total(low_reals(highs - both))
        counts[variant, 3] = total(low_reals(both))


@kernel
def standardise_rows(
    values: np.ndarray, one_allele: int, mean: np.ndarray, scale: np.ndarray, out: np.ndarray
) -> None:
    """float32 (alleles - mean) * scale, from unsigned calls or dosages. Missing, above 2, is 0."""
    for variant in range(len(values)):
        source, target, most = values[variant], out[variant], np.float32(2 * one_allele)
        centre = np.float32(mean[variant] * one_allele)
        factor = np.float32(scale[variant] / one_allele)
        for i in range(len(source)):
            value = np.float32(source[i])
            target[i] = (value - centre) * factor if value <= most else np.float32(0)
