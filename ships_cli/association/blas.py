"""What NumPy lacks of BLAS and LAPACK. SciPy's are called by address: its wrappers hold the GIL."""

import ctypes
from functools import cache
from typing import Any

import numpy as np
import scipy.linalg  # noqa: F401  (loaded before a run limits the threads of BLAS)
from numba.extending import get_cython_function_address

_FEW_ROWS = 3  # are solved one by one, since the matrix routine first copies the whole factor


class Cholesky:
    """A `Factor` of a float32 (samples, samples) matrix."""

    def __init__(self, matrix: np.ndarray) -> None:
        """Overwrites `matrix`, of which it reads the upper triangle: to Fortran, the lower."""
        self._factor, n = np.ascontiguousarray(matrix, np.float32), len(matrix)
        _call("lapack", "spotrf", b"L", n, self._factor, n, failed := np.zeros(1, np.intc))
        if failed[0]:
            raise np.linalg.LinAlgError("The covariance matrix is not positive definite.")

    def solve(self, rows: np.ndarray) -> np.ndarray:
        return self._solve(rows, b"N")

    def solve_transposed(self, rows: np.ndarray) -> np.ndarray:
        return self._solve(rows, b"T")

    def _solve(self, rows: np.ndarray, transposed: bytes) -> np.ndarray:
        rows, n = np.require(rows, np.float32, ["C", "W"]), len(self._factor)
        assert rows.shape[1:] == (n,)
        form, factor = (b"L", transposed, b"N", n), (self._factor, n)
        if len(rows) > _FEW_ROWS:
            _call("blas", "strsm", b"L", *form, len(rows), np.ones(1, np.float32), *factor, rows, n)
        else:
            for row in rows:
                _call("blas", "strsv", *form, *factor, row, 1)
        return rows


def subtract_product(rows: np.ndarray, weights: np.ndarray, others: np.ndarray) -> None:
    """rows -= weights @ others, without a second array of that size."""
    weights, others = (np.ascontiguousarray(x, np.float32) for x in (weights, others))
    (count, n), k, one = rows.shape, len(others), np.ones(1, np.float32)
    assert rows.flags.c_contiguous
    assert (rows.dtype, weights.shape, others.shape) == (np.float32, (count, k), (k, n))
    if count and k:
        _call("blas", "sgemm", b"N", b"N", n, count, k, -one, others, n, weights, k, one, rows, n)


@cache
def _routine(library: str, name: str) -> Any:
    return ctypes.CFUNCTYPE(None)(
        get_cython_function_address(f"scipy.linalg.cython_{library}", name)
    )


def _call(library: str, name: str, *arguments: bytes | int | np.ndarray) -> None:
    """Fortran takes every argument by its address."""
    arrays = [np.array(x, np.intc) if isinstance(x, int) else np.asarray(x) for x in arguments]
    _routine(library, name)(*(array.ctypes.data_as(ctypes.c_void_p) for array in arrays))
