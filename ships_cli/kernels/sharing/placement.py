"""Sum, for each sample, a row of costs that each of its genotypes selects."""

import numpy as np

from ships_cli.kernels.jit import kernel
from ships_cli.kernels.simd import LANES, load, store

TABLES = 8  # each serves four variants, so one look-up stands for four calls
STRIP = 512


@kernel
def add_costs(
    calls: np.ndarray,
    start: int,
    stop: int,
    costs: np.ndarray,
    tables: np.ndarray,
    codes: np.ndarray,
    totals: np.ndarray,
) -> None:
    """totals[sample] += costs[variant, call] for samples from `start` to `stop`; missing is 3.

    Each 64-bit word holds two costs that never carry. `costs` is padded with zeros to a whole
    number of rounds of 4 * TABLES variants.
    """
    width = totals.shape[1]
    for first in range(0, len(costs), 4 * TABLES):
        for table in range(TABLES):
            at = (first + 4 * table) * 4 * width
            for code in range(256):
                for word in range(0, width, LANES):
                    row = load(costs, at + (code & 3) * width + word)
                    for variant in range(1, 4):
                        call = (code >> 2 * variant) & 3
                        row = row + load(costs, at + (4 * variant + call) * width + word)
                    store(tables, (256 * table + code) * width + word, row)
        for strip in range(start, stop, STRIP):
            count = min(STRIP, stop - strip)
            for table in range(TABLES):
                combined = codes[table]
                for sample in range(count):
                    combined[sample] = 0
                for variant in range(min(4, len(calls) - first - 4 * table)):
                    some = calls[first + 4 * table + variant, strip : strip + count]
                    for sample in range(count):
                        combined[sample] |= min(np.uint8(some[sample]), np.uint8(3)) << 2 * variant
            for sample in range(count):
                for word in range(0, width, LANES):
                    at = (strip + sample) * width + word
                    total = load(totals, at)
                    for table in range(TABLES):
                        entry = 256 * table + codes[table, np.uint64(sample)]
                        total = total + load(tables, entry * width + word)
                    store(totals, at, total)
