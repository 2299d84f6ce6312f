"""Climb the likelihood by Newton steps for frequencies and proportions in turn, with momentum.

The steps alone crawl, since moving a source and every sample's share of it together hardly changes
the likelihood. Nesterov's momentum follows those ridges, and is dropped when the likelihood falls.
"""

import math
from collections.abc import Callable
from dataclasses import dataclass, replace

import numpy as np

from ships_cli.admixture.likelihood import (
    LEAST_FREQUENCY,
    Side,
    bounds,
    padded,
    planes_bytes,
    sample_side,
    variant_side,
)
from ships_cli.genotypes.view import Genotypes
from ships_cli.runtime.parallel import Threads, spans

TOLERANCE = 1e-9  # gain in a round, relative to the log-likelihood
MOST_ROUNDS = 1000
_WINDOW = 4  # rounds over which the gain is averaged
_PATIENCE = 20  # rounds at the present gain, within which a rival must be passed
_INERTIA = 1.5  # after t rounds without a fall, momentum is t / (t + this)
_SETTLED = 1e-4  # change of a proportion, with frequencies fixed
_MOST_PROJECTION_STEPS = 40
_PROJECTED_BYTES = 1 << 26


@dataclass(frozen=True)
class AdmixtureFit:
    proportions: np.ndarray  # Q, (samples, sources)
    frequencies: np.ndarray  # P, (variants, sources), of allele A1
    log_likelihood: float = -math.inf
    converged: bool = False

    @property
    def k(self) -> int:
        return self.proportions.shape[1]

    def ordered(self, sources: np.ndarray) -> "AdmixtureFit":
        q, p = self.proportions[:, sources], self.frequencies[:, sources]
        return replace(self, proportions=q, frequencies=p)


class Solver:
    """For one set of genotypes. `weights` is 1 for a diploid sample and 1/2 for a haploid one."""

    def __init__(
        self,
        genotypes: Genotypes,
        weights: np.ndarray,
        threads: Threads,
        progress: Callable[[int], None] = lambda rounds: None,
    ) -> None:
        self.weights, self.rounds, self._progress = weights, 0, progress
        self._samples = sample_side(genotypes, threads)
        self._variants = variant_side(genotypes, weights, threads)

    def climb(
        self,
        start: AdmixtureFit,
        tolerance: float = TOLERANCE,
        known: np.ndarray | None = None,
        rival: float = -math.inf,
    ) -> AdmixtureFit:
        """The best point met. Samples in the mask `known` keep their proportions.

        It gives up once it gains too slowly to pass the log-likelihood `rival`.
        """
        n, p = len(start.proportions), len(start.frequencies)
        fixed = np.flatnonzero(known if known is not None else [])
        here = ahead = _laid_out(start.proportions, start.frequencies)
        best, heights, last, run = here, [-math.inf] * _WINDOW, -math.inf, 0
        for _ in range(MOST_ROUNDS):
            self._progress(self.rounds)
            self.rounds += 1
            frequencies = self._variants.step(ahead[1], ahead[0])[0]
            proportions, by_sample = self._samples.step(ahead[0], frequencies)
            proportions[:, fixed] = here[0][:, fixed]
            height = float(by_sample[:n] @ self.weights)
            if height > heights[-1]:
                best = ahead[0], frequencies
            heights.append(max(height, heights[-1]))
            gain = (heights[-1] - heights[-1 - _WINDOW]) / _WINDOW
            if gain <= tolerance * -heights[-1] or heights[-1] + _PATIENCE * gain < rival:
                break
            if height < last:
                ahead, last, run = here, -math.inf, run // 2
                continue
            last, run = height, run + 1
            momentum = run / (run + _INERTIA)
            ahead = (
                _carried_on(here[0], proportions, momentum, True),
                _carried_on(here[1], frequencies, momentum, False),
            )
            here = proportions, frequencies
        converged = gain <= TOLERANCE * -heights[-1]
        return AdmixtureFit(_rows(best[0], n), _rows(best[1], p), heights[-1], converged)

    def with_frequencies(self, fit: AdmixtureFit, frequencies: np.ndarray) -> AdmixtureFit:
        """Other frequencies and the best proportions for them. The peak's likelihood stays."""
        proportions = _settled(self._samples, fit.proportions, frequencies)
        return replace(fit, proportions=proportions, frequencies=frequencies)


def solver_bytes(n_variants: int, n_samples: int, k: int) -> int:
    return 2 * planes_bytes(n_variants, n_samples) + 100 * k * (n_variants + n_samples)


def project_samples(
    genotypes: Genotypes, frequencies: list[np.ndarray], threads: Threads
) -> list[np.ndarray]:
    """The most likely proportions, (samples, sources), under each of some fixed frequencies."""
    found = [np.ones((genotypes.n_samples, table.shape[1])) for table in frequencies]
    size = padded(max(4 * _PROJECTED_BYTES // genotypes.n_variants, 1))
    for span in spans(genotypes.n_samples, size):
        side = sample_side(genotypes.take(samples=span), threads)
        for proportions, table in zip(found, frequencies, strict=True):
            proportions[span] = _settled(side, proportions[span], table)
    return found


def _settled(side: Side, start: np.ndarray, frequencies: np.ndarray) -> np.ndarray:
    n, (proportions, fixed) = len(start), _laid_out(start, frequencies)
    moving = np.arange(proportions.shape[1]) < n  # so that no sample's result depends on others
    for _ in range(_MOST_PROJECTION_STEPS):
        before, proportions = proportions, side.step(proportions, fixed)[0]
        proportions = np.where(moving, proportions, before)
        moving &= np.abs(proportions - before).max(axis=0) > _SETTLED
        if not moving.any():
            break
    return _rows(proportions / proportions.sum(axis=0), n)


def _laid_out(proportions: np.ndarray, frequencies: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """As the kernels take them."""

    def columns(rows: np.ndarray) -> np.ndarray:
        extended = np.pad(rows, ((0, padded(len(rows)) - len(rows)), (0, 0)), "edge")
        return np.ascontiguousarray(extended.T, np.float32)

    inside = np.clip(frequencies, LEAST_FREQUENCY, 1 - LEAST_FREQUENCY)
    return columns(proportions / proportions.sum(axis=1, keepdims=True)), columns(inside)


def _rows(columns: np.ndarray, count: int) -> np.ndarray:
    return columns[:, :count].T.astype(float)


def _carried_on(
    before: np.ndarray, after: np.ndarray, momentum: float, on_simplex: bool
) -> np.ndarray:
    ahead = np.clip(after + momentum * (after - before), *bounds(after, on_simplex))
    return ahead / ahead.sum(axis=0) if on_simplex else ahead
