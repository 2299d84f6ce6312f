"""Propose a split of a node, along the leading eigenvector of its centred similarities."""

from collections.abc import Callable
from dataclasses import dataclass, field
from functools import cached_property

import numpy as np

from ships_cli.algebra.eigen import leading_eigenpair
from ships_cli.population.calibrated.evidence import TINY, largest_noise
from ships_cli.population.calibrated.thresholds import MOST_NOISE, PROMISING
from ships_cli.population.groups import Groups, residual_squares, sample_levels
from ships_cli.population.matrices import block, times
from ships_cli.population.mixture import fit_mixture, two_means
from ships_cli.runtime.parallel import SERIAL, Threads

Require = Callable[[int], object]  # refuses a number of groups whose tables would not fit in memory

# Enough for any eigenvalue that clears the noise; reassignment polishes the rest.
_MAX_STEPS = 30
_TOLERANCE = 1e-2


def unlimited(n_groups: int) -> None:
    """A `Require` that accepts any number."""


@dataclass(frozen=True)
class Proposal:
    members: np.ndarray
    axis: np.ndarray  # the eigenvector; or a mask, where there is too little to fit
    over_noise: float = 0.0  # the eigenvalue, over the largest that noise gives
    eigenvalue: float = 0.0  # in units of the samples' variance
    loci: float = 0.0  # independent ones, that would give this noise

    @cached_property
    def halves(self) -> tuple[np.ndarray, np.ndarray]:
        """Fitted on demand: most nodes are never divided."""
        side = self.axis
        if side.dtype != bool:
            side = fit_mixture(self.axis, True)[0] > 0.5
            if side.all() or not side.any():
                side = two_means(self.axis)
        first = side == side[0]
        return self.members[first], self.members[~first]


@dataclass(frozen=True)
class Splitter:
    """Proposes splits, and remembers them: most clusters outlast a round unchanged."""

    similarity: np.ndarray
    threads: Threads = SERIAL
    n_snps: int | None = None  # if the similarity is allele sharing
    require: Require = unlimited
    is_genome_wide: Callable[[Proposal], bool] | None = None  # needs genotypes
    _known: dict[bytes, Proposal] = field(default_factory=dict, init=False)
    _checked: dict[bytes, bool] = field(default_factory=dict, init=False)

    def __call__(self, members: np.ndarray) -> Proposal:
        """`members` are two or more; neither half is empty."""
        key = members.tobytes()
        if key not in self._known:
            node = block(self.similarity, members, self.threads)
            self._known[key] = Proposal(members, *_leading_axis(node, self.threads))
        return self._known[key]

    def promising(self, members: np.ndarray) -> bool:
        """Whether they vary along some axis by more than noise, or a few loci, could make them."""
        return self(members).over_noise > PROMISING and not self.by_few_loci(members)

    def by_few_loci(self, members: np.ndarray) -> bool:
        if not self.is_genome_wide or self(members).over_noise <= PROMISING:
            return False
        if (key := members.tobytes()) not in self._checked:
            self._checked[key] = self.is_genome_wide(self(members))
        return not self._checked[key]


def _leading_axis(
    similarity: np.ndarray, threads: Threads
) -> tuple[np.ndarray, *tuple[float, ...]]:
    n = len(similarity)
    whole = Groups(similarity, np.zeros(n, np.intp))
    sums, total = whole.sums[0], whole.sums.sum()
    farthest = np.arange(n) == sums.argmax()
    if n < 4:
        return (farthest,)
    squares = residual_squares(n, whole.squares.sum(), sums @ sums, total) / 4
    if squares <= 1e-12 * whole.squares.sum():
        return (farthest,)
    # Fitting a level to each sample, without the diagonal, hides lone outliers and inbreeding.
    level = sample_levels(sums)
    diagonal = similarity.diagonal() - 1 + 2 * level

    def apply(vector: np.ndarray) -> np.ndarray:
        vector = vector - vector.sum() / n
        product = times(similarity, vector.astype(np.float32), threads) - diagonal * vector
        return (product - product.sum() / n) / 2

    value, vector = leading_eigenpair(apply, n, _TOLERANCE, _MAX_STEPS)
    noise = np.sqrt(max(squares - value**2, 0) / (n * (n - 3)))
    largest = largest_noise(n, noise, max(level.mean(), noise / MOST_NOISE))
    variance = max(level.mean(), TINY)
    return (
        vector,
        value / max(float(largest), TINY),
        value / variance,
        (variance / max(noise, TINY)) ** 2,
    )
