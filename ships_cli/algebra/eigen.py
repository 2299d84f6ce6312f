"""The one eigen-solver: block Lanczos iteration on a symmetric operator."""

import math
from collections.abc import Callable

import numpy as np

Operator = Callable[[np.ndarray], np.ndarray]

_VECTORS_PER_CHECK = 5
_CROWDED = 1.05  # times the height of the first eigenvalue beyond a block
_EXHAUSTED = 1e-6  # a new direction this short, beside its product, is rounding error


def leading_eigenpairs(
    apply: Operator,
    start: np.ndarray,
    count: int,
    tolerance: float = 1e-3,
    max_steps: int = 100,
    patience: float = math.inf,
) -> tuple[np.ndarray, np.ndarray]:
    """The `count` largest eigenvalues, falling, and their vectors as the columns of (n, count).

    `apply` multiplies a block of columns such as `start`, (n, width), whose precision the work has.
    It stops when each residual is below `tolerance` times the height of its eigenvalue above the
    lowest one seen. Fewer pairs come back if `start` leads to fewer dimensions. After `patience`
    steps, it no longer waits for eigenvalues that lie in a crowd, whose vectors mean little.
    """
    n, width = start.shape
    room = min(n, max_steps * width)
    basis, projected = np.empty((room, n), start.dtype), np.zeros((room, room))
    block, size, checked = _orthonormal(start.T, _EXHAUSTED * np.linalg.norm(start))[0], 0, 0
    if not len(block):
        return np.empty(0), np.empty((n, 0))
    for step in range(max_steps):
        new = slice(size, size := min(size + len(block), room))
        basis[new] = block[: size - new.start]
        known = basis[:size]
        image = apply(basis[new].T).T.astype(basis.dtype, order="C")
        projected[new, :size] = overlap = image @ known.T
        image -= overlap @ known
        if width == 1:
            image -= (image @ known.T) @ known
        block, coupling = _orthonormal(image, _EXHAUSTED * math.sqrt(np.vdot(overlap, overlap)))
        if width > 1 and len(block):  # short directions were magnified, and their errors with them
            block = _orthonormal(block - (block @ known.T) @ known, 0.5)[0]
        finished = step + 1 == max_steps or size == room or not len(block)
        # Late checks cost more than the steps that they could save.
        if finished or size >= max(
            checked + _VECTORS_PER_CHECK, count, checked * (width > 1) * 1.2
        ):
            values, vectors = np.linalg.eigh(projected[:size, :size])
            heights, leading = values[: -count - 1 : -1] - values[0], vectors[:, : -count - 1 : -1]
            residuals, checked = np.linalg.norm(coupling @ leading[new], axis=0), size
            settled = residuals <= tolerance * heights
            if step + 1 >= patience and size > width:
                settled |= heights < _CROWDED * (values[-width - 1] - values[0])
            if finished or settled.all():
                break
    return values[: -count - 1 : -1], (leading.T.astype(basis.dtype) @ known).T


def leading_eigenpair(
    apply: Operator, n: int, tolerance: float = 1e-3, max_steps: int = 100
) -> tuple[float, np.ndarray]:
    """The largest eigenvalue and its eigenvector, where `apply` multiplies one vector."""
    start = np.cos(np.arange(1, n + 1, dtype=float) ** 2)  # fixed, and unlike any structure
    values, vectors = leading_eigenpairs(
        lambda block: apply(block[:, 0])[:, None], start[:, None], 1, tolerance, max_steps
    )
    return float(values[0]), vectors[:, 0]


def _orthonormal(rows: np.ndarray, shortest: float) -> tuple[np.ndarray, np.ndarray]:
    """Orthonormal rows Q for the directions longer than `shortest`, and R with rows = R' Q."""
    if len(rows) == 1:  # thousands of small nodes come this way
        length = math.sqrt(rows[0] @ rows[0])
        return rows / length if length > shortest else rows[:0], np.array([[length]])
    exact = rows.astype(float, copy=False)
    squares, axes = np.linalg.eigh(exact @ exact.T)
    long = squares > shortest**2
    lengths, axes = np.sqrt(squares[long, None]), axes.T[long]
    return (axes / lengths @ exact).astype(rows.dtype), axes * lengths
