"""Sums of uint16 dosages, coded as in genotypes/dosages.py."""

import numpy as np

from ships_cli.kernels.jit import kernel

_HALF, _ONE, _TWO = 1 << 13, 1 << 14, 1 << 15


@kernel
def sum_dosages(dosages: np.ndarray, sums: np.ndarray) -> None:
    """Fill each row of the int64 `sums` with five numbers about a variant.

    They are the counts of nearest calls 1 and 2 and of missing ones, then the sum and the sum of
    squares of the dosages.
    """
    for variant in range(len(dosages)):
        row = dosages[variant]
        carriers = twos = missing = total = squares = 0
        for i in range(len(row)):
            value = int(row[i]) if row[i] <= _TWO else 0
            carriers += value > _HALF
            twos += value >= _ONE + _HALF
            missing += row[i] > _TWO
            total += value
            squares += value * value
        sums[variant, 0], sums[variant, 1], sums[variant, 2] = carriers - twos, twos, missing
        sums[variant, 3], sums[variant, 4] = total, squares
