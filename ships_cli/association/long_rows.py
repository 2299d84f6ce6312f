"""Products of float32 rows, (count, samples), where the samples may be very many."""

from functools import reduce
from operator import iadd

import numpy as np

from ships_cli.kernels.regression.long_rows import TILE, add_dots
from ships_cli.runtime.parallel import SERIAL, Threads, spans

LONG = 2 * TILE  # samples
FEW_ROWS = 32  # BLAS would spend longer on copying so few long rows than on multiplying them
_MOST_STRIPES = 32


def dots(rows: np.ndarray, others: np.ndarray, first: np.ndarray, second: np.ndarray) -> np.ndarray:
    """rows[first] . others[second], for each pair of indices."""
    out = np.zeros(len(first))
    add_dots(
        np.ascontiguousarray(rows), np.ascontiguousarray(others), np.array([first, second]), out
    )
    return out


def inner_products(rows: np.ndarray, others: np.ndarray, threads: Threads = SERIAL) -> np.ndarray:
    """rows @ others.T, summed over stripes of samples that do not depend on the threads."""
    stripes = _stripes(rows.shape[1])
    return reduce(iadd, threads.map(lambda part: rows[:, part] @ others[:, part].T, stripes))


def combinations(weights: np.ndarray, rows: np.ndarray, threads: Threads = SERIAL) -> np.ndarray:
    """weights @ rows, as float32."""
    out, stripes = np.empty((len(weights), rows.shape[1]), np.float32), _stripes(rows.shape[1])
    weights = weights.astype(np.float32)
    threads.run(lambda part: np.matmul(weights, rows[:, part], out=out[:, part]), stripes)
    return out


def _stripes(n_samples: int) -> list[slice]:
    return spans(
        n_samples, max(TILE, -(-n_samples // _MOST_STRIPES)) if n_samples >= LONG else LONG
    )
