"""Ways to inherit unlinked SNPs from populations with known allele frequencies."""

from dataclasses import dataclass

import numpy as np

from ships_cli.simulation.draws import uniform

_SEGMENTS_PER_CHROMOSOME = 1000
_BP_PER_CENTIMORGAN = 830_000
# A fresh choice of strand every 50 cM gives one crossover per Morgan.
_MEIOSIS_TRACT = 50


def centimorgans(chromosomes: np.ndarray, positions: np.ndarray) -> np.ndarray:
    """Segments of 1 cM, numbered so that no tract reaches the next chromosome."""
    return chromosomes * _SEGMENTS_PER_CHROMOSOME + positions // _BP_PER_CENTIMORGAN


def _tract_draws(keys: np.ndarray, segments: np.ndarray, length: int) -> np.ndarray:
    """Uniform draws that hold for `length` cM, with other breakpoints on each haplotype."""
    offsets = (keys % np.uint64(length)).astype(np.int64)
    return uniform(keys, (segments + offsets) // length)


def takes_first_strand(meioses: np.ndarray, segments: np.ndarray) -> np.ndarray:
    """Which of a parent's two haplotypes each meiosis hands on, at those centimorgans."""
    return _tract_draws(meioses, segments, _MEIOSIS_TRACT) < 0.5


@dataclass(frozen=True)
class _Unlinked:
    table: np.ndarray  # frequencies by variant and group
    segments: np.ndarray

    def frequencies(self, variants: np.ndarray) -> np.ndarray:
        return self.table[variants]


@dataclass(frozen=True)
class Fixed(_Unlinked):
    """Origins listed in full, by side, segment and sample."""

    founders: np.ndarray
    groups: np.ndarray

    def origins(
        self, segments: np.ndarray, samples: np.ndarray, side: int
    ) -> tuple[np.ndarray, np.ndarray]:
        founders, groups = self.founders[side][segments[:, 0]], self.groups[side][segments[:, 0]]
        return founders.take(samples, axis=1), groups.take(samples, axis=1)


@dataclass(frozen=True)
class Admixed(_Unlinked):
    """Each tract comes from group 1 with the sample's own chance, else from group 0."""

    founders: np.ndarray  # by side and sample
    shares: np.ndarray
    tract: int

    def origins(
        self, segments: np.ndarray, samples: np.ndarray, side: int
    ) -> tuple[np.ndarray, np.ndarray]:
        founders = self.founders[side, samples]
        return founders, _tract_draws(founders, segments, self.tract) < self.shares[samples]


@dataclass(frozen=True)
class Children(_Unlinked):
    """Each haplotype recombines its parent's two. Siblings share parents; duplicates, meioses."""

    parents: np.ndarray  # founder keys by side, strand and sample
    meioses: np.ndarray  # keys by side and sample
    populations: np.ndarray

    def origins(
        self, segments: np.ndarray, samples: np.ndarray, side: int
    ) -> tuple[np.ndarray, np.ndarray]:
        first = takes_first_strand(self.meioses[side, samples], segments)
        strands = self.parents[side][:, samples]
        return np.where(first, strands[0], strands[1]), self.populations[samples]
