"""Find the best of the likelihood's many peaks, which differ in the groups that get a source."""

import itertools
from dataclasses import dataclass

import numpy as np

from ships_cli.admixture.solver import AdmixtureFit, Solver
from ships_cli.admixture.start import (
    cheapest_merges,
    merged,
    start_from_proportions,
    start_from_tree,
    unexplained,
    weakest_variance,
    with_source_added,
)
from ships_cli.algebra.products import Standardised

SPARE_COMPONENTS = 8  # beyond the k - 1 that k sources explain: where a new source is sought
_NEAR_PEAK, _ROUGH = 3e-6, 3e-5  # tolerances of the solver
# Directions tried before a peak is accepted. Small inputs can afford more, and have more peaks.
_FEWEST_TRIES, _AFFORDED_TERMS = 3, 1 << 32
_EXTRA_SOURCES = 6  # of their second start, which merges its way down
_MOST_EXCHANGES = 12
_HOPELESS = 0.25  # a direction that explains less than this share of the weakest source's variance
_SAME_SPACE = 0.8  # cosine of the widest angle between two sets of proportions


@dataclass(frozen=True)
class Search:
    solver: Solver
    x: Standardised  # the solver's genotypes
    scores: np.ndarray  # (samples, components), each with its eigenvalue as its sum of squares
    clusters: np.ndarray  # a code for each sample; all 0 if none are known

    def fit(self, k: int, last: AdmixtureFit | None = None) -> AdmixtureFit:
        """`last` has k - 1 sources, which keep their places. Else the largest comes first."""
        starts = [start_from_tree(self.x, self.scores[:, : k - 1], self.clusters, k)]
        if self._tries(k) > _FEWEST_TRIES:
            starts.append(self._merged_down(min(k + _EXTRA_SOURCES, self.x.shape[1]), k))
        if last is not None:
            direction = unexplained(self.scores, last.proportions)[:, 0]
            starts[0] = with_source_added(self.x, last, direction)
        peaks = [self._exchanged(self.solver.climb(start, _NEAR_PEAK)) for start in starts]
        best = self.solver.climb(max(peaks, key=lambda peak: peak.log_likelihood))
        if last is None:
            return best.ordered(np.argsort(-best.proportions.sum(axis=0), kind="stable"))
        return best.ordered(matching_order(last.proportions, best.proportions))

    def _tries(self, k: int) -> int:
        afforded = _AFFORDED_TERMS // (self.x.shape[0] * self.x.shape[1] * (k + 6) ** 2)
        return min(max(afforded, _FEWEST_TRIES), SPARE_COMPONENTS)

    def _merged_down(self, larger: int, k: int) -> AdmixtureFit:
        fit = start_from_tree(self.x, self.scores[:, : larger - 1], self.clusters, larger)
        while fit.k > k:
            fit = self.solver.climb(fit, _ROUGH)
            fit = start_from_proportions(self.x, merged(fit.proportions, *cheapest_merges(fit)[0]))
        return fit

    def _exchanged(self, fit: AdmixtureFit) -> AdmixtureFit:
        tries = self._tries(fit.k)
        for _ in range(_MOST_EXCHANGES if fit.k > 1 else 0):
            least = weakest_variance(self.x, fit)
            directions = unexplained(self.scores, fit.proportions).T[:SPARE_COMPONENTS]
            # The last direction stands for noise; small inputs can try without regard to it.
            noise = directions[-1] @ directions[-1] * (tries == _FEWEST_TRIES)
            for direction in directions[:tries]:
                if direction @ direction - noise <= _HOPELESS * (least - noise):
                    return fit
                other = self._exchange(fit, direction)
                if other.log_likelihood > fit.log_likelihood * (1 - _NEAR_PEAK):
                    fit = other
                    break
            else:
                break
        return fit

    def _exchange(self, fit: AdmixtureFit, direction: np.ndarray) -> AdmixtureFit:
        """Add a source along `direction`, and merge the two that matter least, unless that only
        undoes the addition."""
        larger = self.solver.climb(with_source_added(self.x, fit, direction), _ROUGH)
        space = np.linalg.qr(fit.proportions)[0]
        for pair in cheapest_merges(larger):
            proportions = merged(larger.proportions, *pair)
            if np.linalg.svd(space.T @ np.linalg.qr(proportions)[0])[1][-1] < _SAME_SPACE:
                start = start_from_proportions(self.x, proportions)
                return self.solver.climb(start, _NEAR_PEAK, rival=fit.log_likelihood)
        return fit


def matching_order(last: np.ndarray, proportions: np.ndarray) -> np.ndarray:
    """The columns of `proportions` in the order of those of `last` that they overlap most."""
    overlap = np.column_stack([np.minimum(last.T, column).sum(axis=1) for column in proportions.T])
    places: dict[int, int] = {}
    for old, new in sorted(np.ndindex(overlap.shape), key=lambda pair: -overlap[pair]):
        if old not in places and new not in places.values():
            places[old] = new
    added = (new for new in range(proportions.shape[1]) if new not in places.values())
    return np.array(list(itertools.chain((places[old] for old in sorted(places)), added)))
