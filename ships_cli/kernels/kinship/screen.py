"""Find each sample's likely relatives among 512 partners at once, by the rare alleles they share.

The genome is cut into WINDOWS, each with SLOTS variants from the rarest to the commonest; the last
slot is always empty. In each window a sample picks the minor allele of its own that says most.
"""

import numpy as np

from ships_cli.kernels.jit import kernel
from ships_cli.kernels.kinship.bits import BITS, lane_sum, lowest_bit
from ships_cli.kernels.kinship.pairs import LEAST, pair_counts, pair_kinship
from ships_cli.kernels.sharing.counting import add_listed_rows
from ships_cli.kernels.simd import LANES, load, popcount, splat, store

WINDOWS, SLOTS = 512, 32
HALVES = 2  # of the windows: the offsets of one half's vectors fit 16 bits
HALF_WINDOWS = WINDOWS // HALVES
BATCH = 256  # samples whose counters stay in the cache
_COUNT_BITS = WINDOWS.bit_length()


@kernel
def pick_alleles(
    planes: np.ndarray,
    flipped: np.ndarray,
    odds: np.ndarray,
    carried: np.ndarray,
    picks: np.ndarray,
) -> None:
    """Fill each sample's words of `carried` with its minor alleles, and its `picks` by window.

    `flipped` has a bit set where A1 is the major allele. `odds` are those against carrying each
    minor allele. A pick is the offset of its variant's vector, from the first of these variants.
    """
    last = 1 << SLOTS - 1
    for sample in range(len(planes)):
        for word in range(len(flipped)):
            vector, lane = word // LANES, word % LANES
            low, high = planes[sample, vector, 0, lane], planes[sample, vector, 1, lane]
            twice = ~low & (high ^ flipped[word])
            carried[sample, word] = once = twice | (low & ~high)
            for start in range(0, 64, SLOTS):
                first = 64 * word + start
                rarest = first + lowest_bit(once >> start | last)
                doubled = first + lowest_bit(twice >> start | last)
                # A relative is twice as likely to have an allele that the sample has twice.
                best = doubled if 4 * odds[doubled] > odds[rarest] else rarest
                picks[sample, first // SLOTS] = best * LANES


@kernel
def screen_tile(
    carriers: np.ndarray,
    picks: np.ndarray,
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

    `carriers` is (HALVES, variants, LANES): who in the tile has each minor allele. `picks` is
    (HALVES, samples x HALF_WINDOWS). `rule` is a `Rule`.
    """
    counters, carries, lengths, in_order, lanes = scratch
    doubt, chance = rule
    n_found, n_bits = 0, _COUNT_BITS if patience < BITS else 0
    for first in range(samples[0], samples[1], BATCH):
        size = min(BATCH, samples[1] - first)
        if n_found + size * BITS > len(found):
            return first, n_found
        level = size * 4 * LANES
        if n_bits:
            for at in range(0, 3 * level, LANES):
                store(counters, at, splat(0))
            for half in range(HALVES):
                lists = picks[half, first * HALF_WINDOWS : (first + size) * HALF_WINDOWS]
                add_listed_rows(
                    carriers[half], lists, lengths[:size], in_order, counters, carries, carries[:0]
                )
        for sample in range(first, first + size):
            left, failures = min(tile[1], sample) - tile[0], 0
            for lane in range(LANES):
                some = min(max(left - 64 * lane, 0), 64)
                lanes[lane] = -1 if some == 64 else (1 << some) - 1
            waiting = load(lanes, 0)
            while left and failures < patience:
                best = waiting
                for bit in range(n_bits - 1, -1, -1):
                    at = (bit >> 2) * level + ((sample - first) * 4 + (bit & 3)) * LANES
                    higher = best & load(counters, at)
                    best = higher | (best & -np.int64(lane_sum(popcount(higher)) == 0))
                waiting = waiting ^ best
                store(lanes, 0, best)
                for lane in range(LANES):
                    word = lanes[lane]
                    while word:
                        partner = tile[0] + 64 * lane + lowest_bit(word)
                        word &= word - 1
                        left -= 1
                        counts = pair_counts(planes, weights, partner, sample)
                        kinship, error = pair_kinship(counts, terms, partner, sample)
                        least = max(terms[partner, LEAST], terms[sample, LEAST])
                        if kinship > max(least - doubt * error, chance * error):
                            found[n_found, 0], found[n_found, 1] = partner, sample
                            n_found += 1
                        else:
                            failures += 1
    return samples[1], n_found
