"""Linear maps W that turn samples with covariance V into independent ones.

W also takes the fixed covariates out, so W'W is the mixed model's P, and generalised least squares
becomes ordinary least squares. Vectors are the float32 rows of a (count, samples) array.
"""

from collections.abc import Callable
from dataclasses import dataclass, field
from functools import cached_property
from typing import Protocol

import numpy as np

from ships_cli.association.blas import subtract_product
from ships_cli.association.long_rows import FEW_ROWS, LONG, dots
from ships_cli.association.model import orthonormalise

_MAX_STEPS = 300


class Factor(Protocol):
    """L, with V = L L'. Both methods may overwrite their argument."""

    def solve(self, rows: np.ndarray) -> np.ndarray: ...

    def solve_transposed(self, rows: np.ndarray) -> np.ndarray: ...


@dataclass(frozen=True)
class Whitening:
    """W: solve by `factor`, remove the first columns of `basis`, and shrink along its last q.

    `shrink` is symmetric, (q, q), or has such a matrix for each row that it is applied to.
    """

    factor: Factor | None
    basis: np.ndarray  # float32 (samples, rank), orthonormal
    shrink: np.ndarray = field(default_factory=lambda: np.empty((0, 0), np.float32))

    @classmethod
    def of(cls, factor: Factor, fixed: np.ndarray) -> "Whitening":
        """`fixed` has the covariates as columns."""
        solved = factor.solve(np.array(fixed.T, np.float32, order="C"))
        return cls(factor, orthonormalise(solved.T.astype(float))[0].astype(np.float32))

    @property
    def fixed(self) -> np.ndarray:
        return self.basis[:, : self.basis.shape[1] - self.shrink.shape[-1]]

    @property
    def freedom(self) -> int:
        return self.fixed.shape[0] - self.fixed.shape[1]

    def apply(self, rows: np.ndarray, overwrite: bool = False) -> np.ndarray:
        rows = np.array(rows, np.float32, order="C", copy=None if overwrite else True)
        return self._project(self.factor.solve(rows) if self.factor else rows)

    def transposed(self, rows: np.ndarray) -> np.ndarray:
        rows = self._project(np.array(rows, np.float32, order="C"))
        return self.factor.solve_transposed(rows) if self.factor else rows

    @cached_property
    def _basis_rows(self) -> np.ndarray:
        return np.ascontiguousarray(self.basis.T, np.float32)

    def _project(self, rows: np.ndarray) -> np.ndarray:
        basis = self._basis_rows
        if rows.shape[1] >= LONG and len(basis) <= FEW_ROWS:
            pairs = np.indices(shape := (len(rows), len(basis))).reshape(2, -1)
            along = dots(rows, basis, *pairs).reshape(shape).astype(np.float32)
        else:
            along = rows @ basis.T
        if count := self.shrink.shape[-1]:
            along[:, -count:] = (along[:, None, -count:] @ self.shrink)[:, 0]
        subtract_product(rows, along, basis)
        return rows


def conjugate_gradients(
    apply: Callable[[np.ndarray], np.ndarray], targets: np.ndarray, tolerance: float
) -> np.ndarray:
    """Solve apply(rows) = targets, where `apply` multiplies each row by a matrix of its own.

    The matrices are symmetric and not negative. Each row stops at a relative residual of
    `tolerance`, whatever the others do.
    """
    solution, residual, step = np.zeros_like(targets), targets.copy(), targets.copy()
    size = squared_lengths(residual)
    enough = tolerance**2 * size
    for _ in range(_MAX_STEPS):
        if not (going := size > enough).any():
            break
        image = apply(step)
        curvature = np.vecdot(step, image)
        going &= curvature > 0
        length = (going * size / np.where(going, curvature, 1))[:, None]
        solution += length * step
        residual -= length * image
        previous, size = size, going * squared_lengths(residual)
        step = residual + (size / np.where(going, previous, 1))[:, None] * step
    return solution


def squared_lengths(rows: np.ndarray) -> np.ndarray:
    return np.vecdot(rows, rows)
