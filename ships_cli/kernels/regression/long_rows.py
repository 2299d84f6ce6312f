"""Sums along a few float32 rows, (count, samples), which are too long for the cache."""

from typing import Any

import numpy as np
from numba.extending import intrinsic

from ships_cli.kernels.jit import kernel

TILE = 2048  # samples whose terms are summed as singles, while their rows are in the cache


@intrinsic
def add_product(_context: Any, total: Any, left: Any, right: Any) -> Any:
    """total + left * right, which LLVM may reorder, so that sums vectorise."""

    def generate(_context: Any, builder: Any, _signature: Any, values: Any) -> Any:
        flags = ("reassoc", "contract")
        return builder.fadd(values[0], builder.fmul(values[1], values[2], flags=flags), flags=flags)

    return total(total, left, right), generate


@kernel
def add_dots(rows: np.ndarray, others: np.ndarray, pairs: np.ndarray, out: np.ndarray) -> None:
    """out[k] += rows[pairs[0, k]] . others[pairs[1, k]]."""
    for start in range(0, rows.shape[1], TILE):
        for k in range(len(out)):
            left, right = rows[pairs[0, k], start : start + TILE], others[pairs[1, k], start:]
            dot = np.float32(0)
            for i in range(len(left)):
                dot = add_product(dot, left[i], right[i])
            out[k] += dot


@kernel
def add_power_sums(rows: np.ndarray, weights: np.ndarray, out: np.ndarray) -> None:
    """To out, (3, count): each row's sum of squares, of cubes x weights[0], and of fourth powers x
    weights[1]."""
    for start in range(0, rows.shape[1], TILE):
        of_cubes, of_fourths = weights[0, start:], weights[1, start:]
        for k in range(len(rows)):
            row = rows[k, start : start + TILE]
            second = third = fourth = np.float32(0)
            for i in range(len(row)):
                square = row[i] * row[i]
                second = add_product(second, row[i], row[i])
                third = add_product(third, square * row[i], of_cubes[i])
                fourth = add_product(fourth, square * square, of_fourths[i])
            out[0, k] += second
            out[1, k] += third
            out[2, k] += fourth
