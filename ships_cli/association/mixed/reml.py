"""Variance components by restricted maximum likelihood, within a growing subspace of the samples.

Each product with the kinship matrix is kept, so the model can be solved on the vectors seen so far
for any variances at next to no cost. The residuals of that solution are the next vectors. The
variances and the solutions thus converge together, in about the products that one solve would take.
Traces are means over random probes, or exact where the subspace is the whole.
"""

from collections.abc import Callable, Mapping
from itertools import product

import numpy as np

from ships_cli.association.long_rows import combinations, inner_products
from ships_cli.association.model import orthonormalise, remainder
from ships_cli.association.whitening import squared_lengths
from ships_cli.runtime.parallel import SERIAL, Threads

Operator = Callable[[np.ndarray], np.ndarray]  # on float32 rows, (count, samples)
Variances = dict[str, float]  # "genetic", then levels of families, then "residual"

MAX_PRODUCTS = 48
WHOLE_SPACE = 600  # samples
_TOLERANCE = 0.03  # of the relative residuals; the likelihood's error is of its second order
_SETTLED = 0.01  # squared length of a step, in standard errors
_LEAST_RESIDUAL = 0.02  # of the total variance: genotypes and measurements have errors
_MAX_STEPS = 100
_NEW_DIRECTION = 1e-3  # shorter parts of a unit vector are rounding error


class Reml:
    def __init__(
        self,
        components: Mapping[str, Operator],
        covariates: np.ndarray,
        ancestry: np.ndarray,
        probes: int,
        rng: np.random.Generator,
        threads: Threads = SERIAL,
    ) -> None:
        """`covariates` are orthonormal columns; a fit's `fixed` may add those of `ancestry`."""
        n = len(covariates)
        self.names = [*components, "residual"]
        self._kinship, *self._groupings = components.values()
        self._covariates, self._threads = np.ascontiguousarray(covariates.T, np.float32), threads
        room = min(n, ancestry.shape[1] + MAX_PRODUCTS * (probes + 1))
        room = n if n <= WHOLE_SPACE else room
        self._vectors, self._images = np.empty((2, room, n), np.float32)
        self._small, self._size = np.zeros((len(components), room, room)), 0
        signs = np.eye(n) if n <= WHOLE_SPACE else rng.choice([-1, 1], (probes, n)) / probes**0.5
        signs = signs.astype(np.float32)
        self._waiting = [ancestry.T, signs]
        self._signs = signs
        self.genetic_error = np.inf  # the standard error of the last fit's genetic variance

    @property
    def vectors(self) -> np.ndarray:
        """Orthonormal rows, which are orthogonal to the covariates."""
        return self._vectors[: self._size]

    @property
    def images(self) -> np.ndarray:
        """Their products with the kinship matrix, less the part along the covariates."""
        return self._images[: self._size]

    @property
    def kinship(self) -> np.ndarray:
        """The kinship matrix on the `vectors`."""
        return self._small[0, : self._size, : self._size]

    def fit(
        self, trait: np.ndarray, fixed: np.ndarray, start: Variances | None, least_noise: float = 0
    ) -> Variances:
        """`fixed` has columns that lie within the covariates and ancestry.

        `least_noise` is known to lie in the residual, or to be shared by duplicates alone.
        """
        self._add(np.vstack([*self._waiting, trait[None]], dtype=np.float32))
        self._waiting, known = [], self._size
        basis = self._coordinates(fixed.T).T
        basis = orthonormalise(
            basis[:, squared_lengths(basis.T) > 1e-8 * squared_lengths(fixed.T)]
        )[0]
        targets = remainder(self._coordinates(np.vstack([trait, self._signs])).T, basis)
        total = targets[:, 0] @ targets[:, 0] / (len(trait) - len(self._covariates))
        first = dict.fromkeys(self.names, total * 0.05) | {
            "genetic": total / 3,
            "residual": total / 2,
        }
        variances = np.array(list((start or first).values()))
        variances = np.maximum(variances, self._lowest(variances, least_noise))
        damping, previous = 1.0, np.zeros(len(variances))
        for _ in range(_MAX_STEPS):
            padding = ((0, self._size - known), (0, 0))
            solution = _Solution(self, variances, np.pad(targets, padding), np.pad(basis, padding))
            gradient, curvature = solution.derivatives()
            step = _bounded_newton(
                variances, self._lowest(variances, least_noise), gradient, curvature
            )
            damping = damping / 2 if step @ curvature @ previous < 0 else min(1.5 * damping, 1)
            errors, previous = solution.errors(), step
            solved = squared_lengths(errors) <= _TOLERANCE**2 * squared_lengths(targets.T)
            variances = variances + max(damping, 0.1) * step
            settled = step @ curvature @ step < _SETTLED or np.abs(step).max() < 1e-3 * total
            # The probes' errors count through their mean, so one of them need not hold the rest up.
            converged = solved[0] and solved[1:].mean() >= 0.5
            if not converged and self._add(errors):
                damping = min(2 * damping, 1)
            elif settled:
                break
        self.genetic_error = float(np.linalg.pinv(curvature)[0, 0] ** 0.5)
        variances[:-1] *= variances[:-1] > 1e-3 * variances.sum()
        return dict(zip(self.names, variances.tolist(), strict=True))

    def _lowest(self, variances: np.ndarray, least_noise: float) -> np.ndarray:
        """Where a step may take the variances."""
        lowest, copies = variances / 5, dict(zip(self.names, variances, strict=True))
        noise = least_noise - copies.get("duplicate", 0)
        lowest[-1] = max(lowest[-1], _LEAST_RESIDUAL * variances.sum(), noise)
        return lowest

    def _coordinates(self, rows: np.ndarray) -> np.ndarray:
        rows = np.ascontiguousarray(rows, np.float32)
        return inner_products(rows, self.vectors, self._threads).astype(float)

    def _without(self, rows: np.ndarray, basis: np.ndarray) -> np.ndarray:
        along = combinations(inner_products(rows, basis, self._threads), basis, self._threads)
        return np.subtract(rows, along, out=along)

    def _outside(self, rows: np.ndarray) -> np.ndarray:
        return self._without(self._without(rows, self.vectors), self._covariates)

    def _add(self, rows: np.ndarray) -> int:
        """Extend the subspace by these directions; how many were new."""
        rows = rows / np.sqrt(squared_lengths(rows).clip(1e-30))[:, None]
        for shortest in (_NEW_DIRECTION, 0.5):
            rows = self._outside(rows).astype(float)
            squares, axes = np.linalg.eigh(rows @ rows.T)
            long = squares > shortest**2
            rows = ((axes[:, long] / np.sqrt(squares[long])).T @ rows).astype(np.float32)
        # The last rows are kept free for the traits of later fits.
        spare = 0 if len(self._vectors) == rows.shape[1] or len(rows) == 1 else 4
        rows = rows[: max(len(self._vectors) - spare - self._size, 0)]
        if not len(rows):
            return 0
        new = slice(self._size, self._size + len(rows))
        self._vectors[new] = rows
        self._images[new] = self._without(self._kinship(rows), self._covariates)
        self._size = new.stop
        images = [self._images[new], *(times(rows) for times in self._groupings)]
        for small, image in zip(self._small, images, strict=True):
            small[new, : new.stop] = self._coordinates(image)
            small[: new.stop, new] = small[new, : new.stop].T
        return len(rows)

    def _products(self, coordinates: np.ndarray) -> list[np.ndarray]:
        """Each component times the vectors that have these (count, size) coordinates."""
        rows, images = (
            combinations(coordinates, x, self._threads) for x in (self.vectors, self.images)
        )
        return [images, *(times(rows) for times in self._groupings), rows]


class _Solution:
    """P times the trait and the probes, which are the columns of `targets`, within the subspace."""

    def __init__(
        self, space: Reml, variances: np.ndarray, targets: np.ndarray, fixed: np.ndarray
    ) -> None:
        size = len(targets)
        self._space, self._variances, self._targets = space, variances, targets
        self._parts = [*space._small[:, :size, :size], np.eye(size)]
        inverse = np.linalg.inv(sum(map(np.multiply, variances, self._parts)))
        across = inverse @ fixed
        self._precision = inverse - across @ np.linalg.solve(fixed.T @ across, across.T)
        self._solved = self._precision @ targets

    def derivatives(self) -> tuple[np.ndarray, np.ndarray]:
        """The gradient of the log-likelihood, and the average information."""
        pull, probes = self._solved[:, 0], self._targets[:, 1:]
        inside = np.array([part @ pull for part in self._parts])
        weights = self._solved[:, 1:] @ probes.T
        traces = np.array([np.vdot(part, weights) for part in self._parts])
        outside = self._space._outside(np.vstack(self._space._products(pull[None]))).astype(float)
        information = inside @ self._precision @ inside.T
        information += outside @ outside.T / self._variances.sum()
        return (inside @ pull - traces) / 2, information / 2

    def errors(self) -> np.ndarray:
        if len(self._targets) + len(self._space._covariates) >= self._space.vectors.shape[1]:
            return np.zeros((self._targets.shape[1], 1), np.float32)
        products = self._space._products(self._solved.T)
        return self._space._outside(np.tensordot(self._variances.astype(np.float32), products, 1))


def _bounded_newton(
    now: np.ndarray, lowest: np.ndarray, gradient: np.ndarray, curvature: np.ndarray
) -> np.ndarray:
    """The step to the top of the quadratic, among variances that are not below `lowest`."""
    curvature = curvature + np.diag(1e-6 * np.diag(curvature) + 1e-12)
    best, highest = now, -np.inf
    for free in map(np.array, product([True, False], repeat=len(now))):
        step = np.where(free, 0, lowest - now)
        step[free] = np.linalg.solve(curvature[free][:, free], (gradient - curvature @ step)[free])
        gain = step @ (gradient - curvature @ step / 2)
        if (now + step >= lowest)[free].all() and gain > highest:
            best, highest = now + step, gain
    return np.minimum(best - now, 3 * now.sum())
