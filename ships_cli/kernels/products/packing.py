"""Two-bit genotypes: 0, 1 and 2 count allele A1, and 3 is a missing call.

Sample i of a variant is bits 2i and 2i + 1 of its row. Bits past the last sample are 0.
"""

import numpy as np

from ships_cli.kernels.jit import inlined, kernel
from ships_cli.kernels.simd import LANES, load, low_reals, popcount, splat, total

PER_WORD = 32
EVEN_BITS = 0x5555555555555555


@inlined
def _code(call: np.int8) -> np.uint8:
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
            low = _code(source[4 * i]) | _code(source[4 * i + 1]) << 2
            target[i] = low | _code(source[4 * i + 2]) << 4 | _code(source[4 * i + 3]) << 6
        for sample in range(4 * whole, len(source)):
            target[whole] |= _code(source[sample]) << 2 * (sample & 3)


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
def standardise_calls(
    calls: np.ndarray, mean: np.ndarray, scale: np.ndarray, out: np.ndarray
) -> None:
    """float32 (call - mean) * scale, and 0 where the call is missing."""
    for variant in range(len(calls)):
        source, target = calls[variant], out[variant]
        centre, factor = np.float32(mean[variant]), np.float32(scale[variant])
        for i in range(len(source)):
            target[i] = (np.float32(source[i]) - centre) * factor if source[i] >= 0 else 0
