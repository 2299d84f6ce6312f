"""Square float32 matrices: an order that does not depend on the input's, blocks and sums."""

import numpy as np

from ships_cli.kernels.sharing.submatrix import gather
from ships_cli.runtime.parallel import SERIAL, Threads, spans

_BAND_CELLS = 1 << 18


def row_bands(rows: int, columns: int) -> list[slice]:
    """Runs of rows that stay in cache. They never depend on the thread count."""
    return spans(rows, max(1, _BAND_CELLS // max(columns, 1)))


def canonical_order(similarity: np.ndarray) -> np.ndarray:
    """Samples sorted by exact integer sums of their rows, which reordering cannot change.

    Working in this order makes rounding, ties and starting vectors the same for any file order.
    """
    bits = similarity.view(np.uint32)
    keys = np.empty((2, len(bits)), np.uint32)
    for band in row_bands(*bits.shape):
        keys[0, band] = np.einsum("ij,ij->i", bits[band], bits[band])
        keys[1, band] = bits[band].sum(axis=1, dtype=np.uint32)
    return np.lexsort(keys)


def block(matrix: np.ndarray, members: np.ndarray, threads: Threads = SERIAL) -> np.ndarray:
    """A copy of the rows and columns of `members`."""
    out = np.empty((len(members), len(members)), np.float32)
    bands = row_bands(len(members), len(members) // 16)
    threads.run(lambda band: gather(matrix, members[band], members, out[band]), bands)
    return out


def times(matrix: np.ndarray, vectors: np.ndarray, threads: Threads = SERIAL) -> np.ndarray:
    """matrix @ vectors, in bands of rows that the threads share."""
    if matrix.size <= 8 * _BAND_CELLS:
        return matrix @ vectors
    bands = row_bands(len(matrix), len(matrix) // 8)
    return np.concatenate(list(threads.map(lambda band: matrix[band] @ vectors, bands)))


def indicators(labels: np.ndarray, count: int) -> np.ndarray:
    """Samples by groups, with 1 for membership. A negative label is in no group."""
    return (labels[:, None] == np.arange(count)).astype(np.float32)
