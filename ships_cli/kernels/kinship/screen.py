"""Find each sample's likely relatives among 512 partners at once, by the rare alleles they share.

The genome is cut into sets of WINDOWS, each with SLOTS variants from the rarest to the commonest;
the last slot is always empty. In each window a sample picks the minor allele of its own that says
most.
"""

import numpy as np
from numba.cpython.unsafe.numbers import trailing_zeros

from ships_cli.kernels.jit import kernel
from ships_cli.kernels.kinship.bits import BITS
from ships_cli.kernels.kinship.pairs import LEAST, pair_counts, pair_kinship
from ships_cli.kernels.sharing.counting import add_listed_rows
from ships_cli.kernels.simd import LANES, any_lane, load, prefetch, splat, store

WINDOWS, SLOTS = 256, 32  # in a set, whose vectors' offsets then fit 16 bits
BATCH = 256  # samples whose counters stay in the cache
_COUNT_BITS = 10  # enough for three sets


@kernel
def pick_alleles(
    planes: np.ndarray,
    samples: np.ndarray,
    flipped: np.ndarray,
    preferred: np.ndarray,
    carried: np.ndarray,
    picks: np.ndarray,
) -> None:
    """For each of `samples` that is not negative, fill its words of `carried` with the minor
    alleles in its flat row of `planes`, and its `picks` by window.

    `flipped` has a bit set where A1 is the major allele. `preferred` has, for each slot, the bits
    of those in its window that say more if a sample has them twice. A pick is the offset of its
    variant's vector.
    """
    last = 1 << SLOTS - 1
    for row in range(len(samples)):
        if samples[row] < 0:
            continue
        own, chosen, words = carried[samples[row]], picks[samples[row]], planes[row]
        for word in range(len(flipped)):
            at = word + (word & -LANES)
            low, high = words[np.uint64(at)], words[np.uint64(at + LANES)]
            twice = ~low & (high ^ flipped[word])
            own[word] = once = twice | (low & ~high)
            for start in range(0, 64, SLOTS):
                first = 64 * word + start
                rarest = trailing_zeros(once >> start | last)
                better = twice >> start & preferred[np.uint64(first + rarest)]
                slot = trailing_zeros(better | (once >> start | last) & -np.int64(better == 0))
                chosen[np.uint64(first >> 5)] = (first + slot) * LANES


@kernel
def screen_tile(
    carriers: np.ndarray,
    picks: np.ndarray,
    rows: np.ndarray,
    planes: np.ndarray,
    weights: np.ndarray,
    terms: np.ndarray,
    rule: tuple[float, float],
    patience: int,
    tile: tuple[int, int],
    samples: tuple[int, int],
    scratch: tuple[np.ndarray, np.ndarray, np.ndarray, np.ndarray, np.ndarray],
    found: np.ndarray,
) -> tuple[int, int]:
    """Compare each of `samples` with the partners before it in `tile`, likeliest first, until
    `patience` of them have proved unrelated. Returns the sample at which `found` was full, and
    the number of pairs in it.

    `carriers` is (sets, variants, LANES): who in the tile has each minor allele. `picks` is
    (sets, samples x WINDOWS). `rows` has each sample's in `planes` and `terms`.
    `rule` is a `Rule`.
    """
    counters, carries, lengths, in_order, lanes = scratch
    doubt, chance = rule
    width = len(weights) * 2 * LANES
    n_found, n_bits = 0, _COUNT_BITS if len(picks) else 0
    for first in range(samples[0], samples[1], BATCH):
        size = min(BATCH, samples[1] - first)
        if n_found + size * BITS > len(found):
            return first, n_found
        level = size * 4 * LANES
        if n_bits:
            for at in range(0, 3 * level, LANES):
                store(counters, at, splat(0))
            for one in range(len(picks)):
                lists = picks[one, first * WINDOWS : (first + size) * WINDOWS]
                add_listed_rows(
                    carriers[one], lists, lengths[:size], in_order, counters, carries, carries[:0]
                )
        for sample in range(first, first + size):
            left, failures, j = min(tile[1], sample) - tile[0], 0, rows[sample]
            waiting = splat(-1)
            if left < BITS:
                for lane in range(LANES):
                    some = min(max(left - 64 * lane, 0), 64)
                    lanes[lane] = -1 if some == 64 else (1 << some) - 1
                waiting = load(lanes, 0)
            ahead = rows[min(sample + 2, len(rows) - 1)]
            for at in range(0, width, LANES):
                prefetch(planes, ahead * width + at)
            while left and failures < patience:
                best = waiting
                for bit in range(n_bits - 1, -1, -1):
                    at = (bit >> 2) * level + ((sample - first) * 4 + (bit & 3)) * LANES
                    higher = best & load(counters, at)
                    best = higher | (best & (np.int64(any_lane((higher > 0) | (higher < 0))) - 1))
                waiting = waiting ^ best
                store(lanes, 0, best)
                for lane in range(LANES):
                    word = lanes[lane]
                    while word:
                        partner = tile[0] + 64 * lane + trailing_zeros(word)
                        word &= word - 1
                        left -= 1
                        i = rows[partner]
                        counts = pair_counts(planes, weights, i, j)
                        kinship, error = pair_kinship(counts, terms, i, j)
                        least = max(terms[i, LEAST], terms[j, LEAST])
                        if kinship > max(least - doubt * error, chance * error):
                            found[n_found, 0], found[n_found, 1] = i, j
                            n_found += 1
                        else:
                            failures += 1
    return samples[1], n_found
