"""The leading eigenvector of a symmetric operator."""

import math
from collections.abc import Callable

import numpy as np

_STEPS_PER_CHECK = 5


def leading_eigenpair(
    apply: Callable[[np.ndarray], np.ndarray],
    n: int,
    tolerance: float = 1e-3,
    max_steps: int = 100,
) -> tuple[float, np.ndarray]:
    """The largest eigenvalue and its eigenvector, by Lanczos iteration.

    It stops when the residual is below `tolerance` times the spread of the spectrum.
    """
    steps = min(n, max_steps)
    basis = np.empty((steps, n))
    projected = np.zeros((steps, steps))
    vector = np.cos(np.arange(1, n + 1, dtype=float) ** 2)  # fixed, and unlike any structure
    length = math.sqrt(vector @ vector)
    for step in range(steps):
        basis[step] = vector / length
        known = basis[: step + 1]
        vector = apply(basis[step]).astype(np.float64)
        projected[step, : step + 1] = overlap = known @ vector
        vector -= overlap @ known
        vector -= (known @ vector) @ known
        length = math.sqrt(vector @ vector)
        finished = step + 1 == steps or length**2 <= 1e-12 * (overlap @ overlap)
        if finished or (step + 1) % _STEPS_PER_CHECK == 0:
            values, vectors = np.linalg.eigh(projected[: step + 1, : step + 1])
            if finished or length * abs(vectors[-1, -1]) <= tolerance * (values[-1] - values[0]):
                break
    return float(values[-1]), vectors[:, -1] @ known
