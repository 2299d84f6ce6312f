"""Sums and standardised floats of uint16 dosages, coded as in genotypes/dosages.py."""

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


@kernel
def standardise_dosages(
    dosages: np.ndarray, mean: np.ndarray, scale: np.ndarray, out: np.ndarray
) -> None:
    """float32 (dosage - mean) * scale, and 0 where it is missing. `mean` is in alleles."""
    for variant in range(len(dosages)):
        source, target = dosages[variant], out[variant]
        centre, factor = np.float32(mean[variant] * _ONE), np.float32(scale[variant] / _ONE)
        for i in range(len(source)):
            value = (np.float32(source[i]) - centre) * factor
            target[i] = value if source[i] <= _TWO else np.float32(0)
