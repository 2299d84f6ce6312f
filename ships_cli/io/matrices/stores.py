"""Symmetric matrices, dense or as listed pairs, that hand out the band along their diagonal.

A band holds entry (i, i + d) at [i, d], so its first column is the diagonal. It is NaN wherever
the matrix gives no value.
"""

from collections.abc import Callable, Iterable
from dataclasses import dataclass
from typing import Protocol

import numpy as np

from ships_cli.errors import InputError
from ships_cli.runtime.parallel import spans

Pairs = tuple[np.ndarray, np.ndarray, np.ndarray]  # rows, columns, values

_CELLS_PER_SCAN = 1 << 22
_SYMMETRY = "Give a symmetric matrix, or one triangle of it."


class Store(Protocol):
    @property
    def name(self) -> str: ...

    def band(self, items: slice, width: int) -> np.ndarray:
        """The band of one square on the diagonal, `width` lags wide."""


@dataclass(frozen=True)
class DenseStore:
    name: str
    cells: np.ndarray

    def band(self, items: slice, width: int) -> np.ndarray:
        square = self.cells[items, items]
        upper, lower = filled_above(square), filled_above(square.T)
        source = square.T if lower and not upper else square
        band = np.full((len(square), width + 1), np.nan)
        for i, row in enumerate(band):
            row[: len(square) - i] = source[i, i : i + width + 1]
        if np.isinf(band).any():
            i, lag = np.argwhere(np.isinf(band))[0] + (items.start + 1, 0)
            raise InputError(
                f"{self.name}: row {i}, column {i + lag} is infinite. Write NaN for no value."
            )
        if upper and lower:
            self._require_symmetry(square, width, items.start)
        return band

    def _require_symmetry(self, square: np.ndarray, width: int, offset: int) -> None:
        for rows in spans(len(square), max(1, _CELLS_PER_SCAN // len(square))):
            columns = slice(rows.start, rows.stop + width)
            above, below = square[rows, columns], square[columns, rows].T
            unequal = differ(above, below)
            if unequal.any():
                place = tuple(np.argwhere(unequal)[0])
                i, j = np.add(place, offset + rows.start + 1)
                raise InputError(
                    f"{self.name}: row {i}, column {j} is {above[place]:g} but row {j}, column {i} "
                    f"is {below[place]:g}. {_SYMMETRY}"
                )


def differ(first: np.ndarray, second: np.ndarray) -> np.ndarray:
    """By more than the rounding of a printed number."""
    return ~np.isclose(first, second, rtol=1e-4, atol=1e-6, equal_nan=True)


def filled_above(square: np.ndarray) -> bool:
    """Whether anything but zeros and NaN lies above the diagonal."""
    return any((np.abs(square[i, i + 1 :]) > 0).any() for i in range(len(square)))


@dataclass(frozen=True)
class PairStore:
    """`fetch(items, width)` yields at least the pairs of that band, each once or in both orders."""

    name: str
    fetch: Callable[[slice, int], Iterable[Pairs]]
    first_index: int = 0  # how the file numbers items, for messages
    step: int = 1

    def band(self, items: slice, width: int) -> np.ndarray:
        band = np.full((items.stop - items.start, width + 1), np.nan)
        for rows, columns, values in self.fetch(items, width):
            low, high = np.minimum(rows, columns), np.maximum(rows, columns)
            wanted = (low >= items.start) & (high < items.stop) & (high - low <= width)
            wanted &= ~np.isnan(values)
            low, high, values = low[wanted], high[wanted], values[wanted]
            cells = low - items.start, high - low
            earlier = band[cells]
            band[cells] = values
            other = np.where(np.isnan(earlier), band[cells], earlier)
            unequal = np.flatnonzero(differ(values, other))
            if len(unequal):
                at = unequal[0]
                i, j = (self.first_index + self.step * side[at] for side in (low, high))
                raise InputError(
                    f"{self.name}: the pair {i}, {j} is given as {values[at]:g} and as "
                    f"{other[at]:g}. {_SYMMETRY}"
                )
        return band
