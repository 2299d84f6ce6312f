"""A cohort drawn from the admixture model itself, with any number of sources."""

from dataclasses import dataclass

import numpy as np

from ships_cli.simulation import frequencies
from ships_cli.simulation.cohort import (
    Design,
    SimulatedCohort,
    even_groups,
    spread_positions,
    variant_table,
)
from ships_cli.simulation.draws import random_keys, uniform

_CONCENTRATION = 0.3  # of the Dirichlet distribution: most mixed samples have two or three sources


@dataclass(frozen=True)
class _Mixtures:
    """A `Source` in which each allele comes from a source of its own, by the sample's shares."""

    table: np.ndarray  # frequencies, (variants, sources)
    shares: np.ndarray  # (samples, sources)
    keys: np.ndarray  # of the samples

    @property
    def shape(self) -> tuple[int, int]:
        return len(self.table), len(self.shares)

    def read(self, variants: np.ndarray, samples: np.ndarray) -> np.ndarray:
        chance = self.table[variants] @ self.shares[samples].T
        draws = uniform(self.keys[samples], variants[:, None])
        return np.add(draws < chance**2, draws < chance * (2 - chance), dtype=np.int8)


def mixtures(design: Design, rng: np.random.Generator) -> SimulatedCohort:
    """Half of the samples are of one source each. The others are mixed, and make one population."""
    assert design.snps is not None
    k, n_mixed = design.populations, design.samples // 2
    table = frequencies.star(frequencies.common(design.snps, rng), k, design.fst, rng)
    unmixed = even_groups(design.samples - n_mixed, k)
    shares = np.vstack([np.eye(k)[unmixed], rng.dirichlet([_CONCENTRATION] * k, n_mixed)])
    chromosomes = even_groups(design.snps, min(design.chromosomes, design.snps))
    cohort = SimulatedCohort.of(
        _Mixtures(table, shares, random_keys(rng, design.samples)),
        np.append(unmixed, np.full(n_mixed, k)),
        variant_table(chromosomes, spread_positions(chromosomes)),
    )
    for source, column in enumerate(shares.T, 1):
        cohort.samples[f"Q{source}"] = column.round(6)
    return cohort
