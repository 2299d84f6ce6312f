"""A trait and its genotypes on a scale where ordinary least squares is right.

The tests, the lasso and the fine-mapping see every model in this form: plain or mixed, exact or
matrix-free, of a quantitative trait or of cases and controls.
"""

from collections.abc import Callable
from dataclasses import dataclass, field, replace
from functools import cached_property

import numpy as np

from ships_cli.algebra.products import Standardised
from ships_cli.association.residuals import Law, Residuals
from ships_cli.association.whitening import Whitening, conjugate_gradients
from ships_cli.kernels.regression.samples import predict_gaps
from ships_cli.kernels.simd import LANES

WHOLE_GENOME = -1  # the group that leaves no chromosome out
_TELLING_GAPS = 3.5  # z-score of the trait in the samples without a call
_TOLERATED_BIAS = 0.3  # the most, in z, that a wrong guess at those calls could then add


@dataclass(frozen=True)
class Whitened:
    """X'Py is rows @ trait, and X'PX is rows @ rows.T. Effects times `unit` are the trait's."""

    genotypes: Standardised
    null: Residuals
    whitening: Whitening
    trait: np.ndarray  # float32 (samples,), with noise of variance 1
    unit: float
    spread: float = 0  # the relative error of X'PX's diagonal, where that is approximate

    @classmethod
    def plain(cls, genotypes: Standardised, null: Residuals) -> "Whitened":
        whitening = Whitening(None, null.single_basis)
        return cls(genotypes, null, whitening, null.values.astype(np.float32), null.unit)

    @property
    def freedom(self) -> int:
        return self.whitening.freedom

    @property
    def scale(self) -> np.ndarray:
        """From the effect of a standardised genotype to that of an allele."""
        return self.genotypes.scale

    @cached_property
    def law(self) -> Law:
        return replace(self.null.case_law or Law.of(self.trait), spread=self.spread)

    @cached_property
    def _pull(self) -> np.ndarray:
        """P y: what each sample's genotype is multiplied by in a score. Its mean square is 1."""
        pull = self.whitening.transposed(self.trait[None])[0].astype(float)
        return pull / np.sqrt(np.mean(pull**2))

    def times(self, columns: np.ndarray, variants: slice = slice(None)) -> np.ndarray:
        """rows @ columns, but with a missing call as the variant's mean."""
        by_sample = self.whitening.transposed(columns.T)
        return self.genotypes.take(variants).times(self._weighted(by_sample).T)

    @cached_property
    def _weights(self) -> np.ndarray | None:
        return None if (self.null.scale == 1).all() else self.null.scale.astype(np.float32)

    def _weighted(self, rows: np.ndarray) -> np.ndarray:
        return rows if self._weights is None else np.multiply(rows, self._weights, out=rows)

    def rows(self, variants: np.ndarray) -> np.ndarray:
        """float32 (variants, samples). A sample without a call has no say in that variant."""
        return self.rows_and_noise(variants)[0]

    def whiten(self, values: np.ndarray) -> np.ndarray:
        """What `rows` does to genotypes, for any (count, samples) values."""
        return self.whitening.apply(values * self.null.scale)

    def rows_and_noise(self, variants: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Also the trait's variance among the samples with a call, relative to that among all."""
        rows = self._weighted(self.genotypes.rows(variants))
        noise, gaps = np.ones(len(rows)), self.genotypes.counts[variants, 3]
        if gaps.any() and not self.null.gaps_as_mean:
            noise = self._fill_gaps(rows, self.genotypes.missing(variants), gaps)
        return self.whitening.apply(rows, overwrite=True), noise

    def _fill_gaps(self, rows: np.ndarray, missing: np.ndarray, gaps: np.ndarray) -> np.ndarray:
        """Put in the values that carry no information, which is the same as leaving them out.

        They are predicted from covariates and ancestry; and from relatives too, which costs more,
        where the gaps follow the trait.
        """
        n, basis, sums = rows.shape[1], self._padded_basis, np.empty((2, len(rows)))
        scratch = np.empty((3, basis.shape[1])), np.empty(n), np.empty(n, np.uint32)
        predict_gaps(rows, missing, basis, rows @ basis, self._pull, scratch, sums)
        if self.whitening.factor:
            least = np.maximum(_TELLING_GAPS * gaps**0.5, _TOLERATED_BIAS * n**0.5)
            if (telling := np.abs(sums[0]) > least).any():
                rows[telling] += self._from_relatives(rows[telling], missing[telling])
        return (n - sums[1]) / np.maximum(n - gaps, 1)

    @cached_property
    def _padded_basis(self) -> np.ndarray:
        basis = self.null.single_basis
        return np.pad(basis, ((0, 0), (0, -basis.shape[1] % LANES)))

    def _from_relatives(self, rows: np.ndarray, missing: np.ndarray) -> np.ndarray:
        """The changes at the gaps that make x'Px least."""

        def precision(vectors: np.ndarray) -> np.ndarray:
            return missing * self.whitening.transposed(self.whitening.apply(vectors))

        return conjugate_gradients(precision, -precision(rows), 1e-2)


@dataclass
class TraitModel:
    """Each variant belongs to a group of chromosomes, and is tested with that group left out."""

    genotypes: Standardised
    null: Residuals
    groups: np.ndarray
    whiten: Callable[[int], Whitened]
    group_bytes: int = 0  # that `whiten` allocates, if it has much to compute
    room: float = 0  # bytes for keeping its results
    _kept: dict[int, Whitened] = field(default_factory=dict)

    @classmethod
    def plain(cls, genotypes: Standardised, null: Residuals) -> "TraitModel":
        whitened = Whitened.plain(genotypes, null)
        return cls(genotypes, null, np.full(genotypes.shape[0], WHOLE_GENOME), lambda _: whitened)

    def chromosome(self, variant: int) -> Whitened:
        group = int(self.groups[variant])
        return self._kept.get(group) or self.whiten(group)

    def keep(self, variant: int, whitened: Whitened) -> None:
        if (len(self._kept) + 1) * self.group_bytes <= self.room:
            self._kept[int(self.groups[variant])] = whitened
