"""The exact route: the covariance matrix is formed and factored for each group left out."""

from collections.abc import Callable
from functools import cached_property

import numpy as np

from ships_cli.association.blas import Cholesky
from ships_cli.association.mixed.families import Grouping
from ships_cli.association.mixed.kinship import Kinship
from ships_cli.association.mixed.reml import Variances
from ships_cli.association.whitened import WHOLE_GENOME
from ships_cli.association.whitening import Whitening


class ExactCovariance:
    """Of those rising `samples` of the kinship's that have the trait, with weights `scale`."""

    def __init__(
        self,
        kinship: Kinship,
        samples: np.ndarray,
        scale: np.ndarray,
        groupings: dict[str, Grouping],
    ) -> None:
        self._kinship, self._samples, self._groupings = kinship, samples, groupings
        self._scale = scale.astype(np.float32)
        self._whole: tuple[Variances, Cholesky] | None = None  # several steps need this factor

    def prepare(self, reserve: Callable[[int], None]) -> None:
        """Form the kinship matrix on all threads. `reserve` first hears of the route's bytes."""
        reserve(4 * (2 * self._kinship.genotypes.shape[1] ** 2 + 3 * len(self._samples) ** 2))
        _ = self._kinship.matrices.whole

    def kinship_times(self, rows: np.ndarray) -> np.ndarray:
        padded = np.zeros((len(rows), self._kinship.genotypes.shape[1]), np.float32)
        padded[:, self._samples] = rows * self._scale
        product = (padded @ self._kinship.matrices.whole).take(self._samples, axis=1)
        return product * (self._scale / len(self._kinship.groups))

    def genetic(self, variance: float, group: int) -> np.ndarray:
        """The variance times the kinship matrix without a group: its upper triangle only."""
        samples, scale = self._samples, self._scale
        matrix = np.zeros((len(samples), len(samples)), np.float32)
        share = np.float32(variance / self._kinship.size_without(group))
        is_weighted = (scale != 1).any()
        for span, strip in self._kinship.matrices.without(group) if share else ():
            first, stop = samples.searchsorted([span.start, span.stop])
            if len(samples) < self._kinship.genotypes.shape[1]:
                places = samples[first:] - span.start
                strip = strip[places[: stop - first]].take(places, axis=1, mode="clip")
            target = matrix[first:stop, first:]
            np.multiply(strip, share * scale[first:], target)
            if is_weighted:
                target *= scale[first:stop, None]
        return matrix

    @cached_property
    def _pairs(self) -> dict[str, tuple[np.ndarray, np.ndarray]]:
        """Where each other component is not 0 in the flat matrix, and its values there."""
        n, scale = len(self._scale), self._scale
        pairs: dict[str, tuple[np.ndarray, np.ndarray]] = {}
        pairs["residual"] = np.arange(n) * (n + 1), np.ones(n)
        for name, grouping in self._groupings.items():
            places = np.flatnonzero(grouping.labels[:, None] == grouping.labels)
            pairs[name] = places, scale[places // n] * scale[places % n]
        return pairs

    def whitening(self, variances: Variances, fixed: np.ndarray, group: int) -> Whitening:
        """With that group left out."""
        if group != WHOLE_GENOME:
            return Whitening.of(self._factor(variances, group), fixed)
        if self._whole is None or self._whole[0] != variances:
            self._whole = variances, self._factor(variances, group)
        return Whitening.of(self._whole[1], fixed)

    def _factor(self, variances: Variances, group: int) -> Cholesky:
        matrix = self.genetic(variances["genetic"], group)
        for name, (places, values) in self._pairs.items():
            matrix.ravel()[places] += variances[name] * values
        return Cholesky(matrix)
