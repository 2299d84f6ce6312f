"""The exact route: the covariance matrix is formed and factored for each group left out."""

from collections.abc import Callable
from functools import cached_property

import numpy as np

from ships_cli.association.mixed.families import Grouping
from ships_cli.association.mixed.kinship import Kinship
from ships_cli.association.mixed.reml import Variances
from ships_cli.association.whitening import Cholesky, Whitening
from ships_cli.runtime.parallel import spans

_STRIP = 192  # rows of the matrix that are formed together


class ExactCovariance:
    """Of those `samples` of the kinship's that have the trait, with the sample weights `scale`."""

    def __init__(
        self,
        kinship: Kinship,
        samples: np.ndarray,
        scale: np.ndarray,
        groupings: dict[str, Grouping],
    ) -> None:
        self._kinship, self._groupings = kinship, groupings
        self._samples = None if len(samples) == kinship.genotypes.shape[1] else samples
        self._scale = scale.astype(np.float32)

    @cached_property
    def _products(self) -> np.ndarray:
        whole = self._kinship.products
        return whole if self._samples is None else whole[self._samples].take(self._samples, axis=1)

    def kinship_times(self, rows: np.ndarray) -> np.ndarray:
        return (rows * self._scale) @ self._products * (self._scale / len(self._kinship.groups))

    def times_without(self, group: int) -> Callable[[np.ndarray], np.ndarray]:
        upper = np.triu(self._genetic(1, group))
        return (upper + np.triu(upper, 1).T).__rmatmul__

    def _genetic(self, variance: float, group: int) -> np.ndarray:
        """The variance times the kinship matrix without a group: its upper triangle only."""
        share = np.float32(variance / self._kinship.size_without(group))
        matrix, scale = self._products.copy(), self._scale
        strips = [(panel, slice(panel.start, None)) for panel in spans(len(matrix), _STRIP)]
        if share:
            for rows in self._kinship.rows(np.flatnonzero(self._kinship.groups == group)):
                rows = rows if self._samples is None else rows.take(self._samples, axis=1)
                for panel, rest in strips:
                    matrix[panel, rest] -= rows[:, panel].T @ rows[:, rest]
        for panel, rest in strips:
            matrix[panel, rest] *= share * scale[panel, None] * scale[rest]
        return matrix

    def whitenings(self, variances: Variances, fixed: np.ndarray) -> Callable[[int], Whitening]:
        """From a group to the whitening that leaves it out."""
        n, scale = len(self._scale), self._scale
        terms = [(np.arange(n) * (n + 1), np.full(n, variances["residual"]))]
        for name, grouping in self._groupings.items():
            if variances[name]:
                places = np.flatnonzero(grouping.labels[:, None] == grouping.labels)
                terms.append((places, variances[name] * scale[places // n] * scale[places % n]))

        def whitening(group: int) -> Whitening:
            matrix = self._genetic(variances["genetic"], group)
            for places, values in terms:
                matrix.ravel()[places] += values
            return Whitening.of(Cholesky(matrix), fixed)

        return whitening
