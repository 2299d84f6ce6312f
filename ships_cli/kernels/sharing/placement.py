"""Sum, for each sample, a row of costs that each of its genotypes selects."""

import numpy as np

from ships_cli.kernels.jit import inlined, kernel
from ships_cli.kernels.products.packing import code_of
from ships_cli.kernels.simd import LANES, load, store

TABLES = 8  # each serves four variants, so one look-up stands for four calls
RUN = 8192 + 64  # samples at most; not a power of two, so that rows fall in different cache sets


@inlined
def _fill_table(costs: np.ndarray, variant: int, tables: np.ndarray, table: int) -> None:
    """The 256 sums of four variants' costs."""
    first = 256 * table * LANES
    for call in range(4):
        store(tables, first + call * LANES, load(costs, (4 * variant + call) * LANES))
    for place in range(1, 4):
        size = LANES << 2 * place
        for call in range(3, -1, -1):
            cost = load(costs, (4 * (variant + place) + call) * LANES)
            for at in range(first, first + size, LANES):
                store(tables, at + call * size, load(tables, at) + cost)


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
    """totals[part, sample] += costs[part, variant, call] for samples from `start` to `stop`.

    A part is one vector, so that its tables stay in the level 1 cache. Each 64-bit word holds two
    costs that never carry. Missing is call 3. `costs` is padded with zeros to a whole number of
    rounds of 4 * TABLES variants, and `codes` has TABLES * RUN bytes.
    """
    count, last = stop - start, len(calls) - 1
    for first in range(0, costs.shape[1], 4 * TABLES):
        for table in range(TABLES):
            row, combined = first + 4 * table, codes[table * RUN :]
            a, b = calls[min(row, last), start:], calls[min(row + 1, last), start:]
            c, d = calls[min(row + 2, last), start:], calls[min(row + 3, last), start:]
            for i in range(count):
                low = code_of(a[i]) | code_of(b[i]) << 2
                combined[i] = low | code_of(c[i]) << 4 | code_of(d[i]) << 6
        for part in range(len(costs)):
            for table in range(TABLES):
                _fill_table(costs[part], first + 4 * table, tables, table)
            sums = totals[part, start:]
            for i in range(count):
                total = load(sums, i * LANES)
                for table in range(TABLES):
                    code = codes[np.uint64(table * RUN + i)]
                    total = total + load(tables, (256 * table + code) * LANES)
                store(sums, i * LANES, total)
