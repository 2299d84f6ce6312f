"""The exact route: the covariance matrix is formed and factored for each group left out."""

from collections.abc import Callable
from functools import cached_property

import numpy as np

from ships_cli.association.mixed.families import Grouping
from ships_cli.association.mixed.kinship import Kinship
from ships_cli.association.mixed.reml import Variances
from ships_cli.association.whitened import WHOLE_GENOME
from ships_cli.association.whitening import Cholesky, Whitening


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

    def whitenings(self, variances: Variances, fixed: np.ndarray) -> Callable[[int], Whitening]:
        """From a group to the whitening that leaves it out."""
        products, diagonal = self._products, np.diag_indices(len(self._scale))
        shared = [(g, variances[name]) for name, g in self._groupings.items() if variances[name]]
        pairs = [(np.flatnonzero(g.labels[:, None] == g.labels), part) for g, part in shared]

        def whitening(group: int) -> Whitening:
            share = np.float32(variances["genetic"] / self._kinship.size_without(group))
            if group == WHOLE_GENOME or not share:
                matrix = products * share
            else:
                variants = np.flatnonzero(self._kinship.groups == group)
                matrix = self._kinship.products_of(variants, self._samples)
                np.subtract(products, matrix, out=matrix)
                matrix *= share
            for places, variance in pairs:
                matrix.ravel()[places] += variance
            if (self._scale != 1).any():
                matrix *= self._scale
                matrix *= self._scale[:, None]
            matrix[diagonal] += variances["residual"]
            return Whitening.of(Cholesky(matrix), fixed)

        return whitening
