"""Principal components as random effects, of a variance that the trait decides.

Fixed ones can absorb a locus. Fixing only those that the trait follows inflates the tests: the
others still carry stratification, and the choice depends on the tested chromosome.
"""

from dataclasses import replace

import numpy as np

from ships_cli.association.whitening import Whitening

_VARIANCES = np.r_[0, np.geomspace(1e-2, 1e6, 200)]  # along one direction; a sample's is about 1


def likeliest_variance(whitening: Whitening, trait: np.ndarray, basis: np.ndarray) -> float:
    """Along each column of the orthonormal (samples, q) `basis`, beyond the covariance of the
    `whitening`. The `trait` is whitened."""
    squares, axes = _principal_axes(whitening, basis)
    totals = 1 + _VARIANCES[:, None] * squares
    deviances = np.log(totals) + (trait @ axes) ** 2 / totals
    return float(_VARIANCES[deviances.sum(axis=1).argmin()])


def with_random_effects(whitening: Whitening, columns: np.ndarray) -> Whitening:
    """For the covariance plus columns @ columns.T. `whitening` must shrink nothing yet."""
    squares, axes = _principal_axes(whitening, columns)
    shrink = np.diag(1 - (1 + squares) ** -0.5).astype(np.float32)
    return replace(whitening, basis=np.hstack([whitening.basis, axes]), shrink=shrink)


def _principal_axes(whitening: Whitening, columns: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Sums of squares of the whitened columns along their (samples, rank) orthonormal axes."""
    if not columns.size:
        return np.empty(0), columns.astype(np.float32)
    rows = whitening.apply(columns.T).astype(float)
    squares, turns = np.linalg.eigh(rows @ rows.T)
    kept = squares > 1e-8 * np.square(columns).sum(axis=0).max()
    return squares[kept], (rows.T @ (turns[:, kept] / squares[kept] ** 0.5)).astype(np.float32)
