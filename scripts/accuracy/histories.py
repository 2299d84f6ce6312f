"""Coalescent histories for scripts/accuracy/populations.py.

The SNPs are unpruned, with MAF of 1% or more.
"""

from collections.abc import Callable

import msprime
import numpy as np

CHROMOSOMES = 20
LENGTH = 1_000_000
RATE = 1e-8  # of mutation and of recombination, per base and generation
LEAST_FREQUENCY = 0.01

History = tuple[msprime.Demography, list[int]]  # and the samples from its first populations
# Calls (variants by samples), each variant's chromosome, and each sample's population.
Simulated = tuple[np.ndarray, np.ndarray, np.ndarray]


def islands() -> History:
    """Five islands that exchange migrants."""
    return msprime.Demography.island_model([2000] * 5, 5e-4), [40] * 5


def stepping_stones() -> History:
    """Six demes in a row."""
    return msprime.Demography.stepping_stone_model([1500] * 6, 1e-3, boundaries=True), [30] * 6


def serial_founders() -> History:
    """Each population was founded from the one before, and is smaller."""
    history = msprime.Demography.isolated_model([10_000, 6000, 4000, 2500, 1500])
    for founded, time in (4, 150), (3, 300), (2, 600), (1, 1500):
        history.add_mass_migration(time, source=founded, dest=founded - 1, proportion=1)
    return history, [80, 50, 30, 20, 12]


def admixture() -> History:
    """The third population is a 30:70 mixture, twelve generations old, of the other two."""
    history = msprime.Demography.isolated_model([8000] * 3)
    history.add_mass_migration(12, source=2, dest=0, proportion=0.3)
    history.add_mass_migration(12, source=2, dest=1, proportion=1)
    history.add_mass_migration(2500, source=1, dest=0, proportion=1)
    return history, [60] * 3


def growth() -> History:
    """One population that grew fiftyfold in 200 generations."""
    history = msprime.Demography.isolated_model([250_000], growth_rate=[np.log(50) / 200])
    history.add_population_parameters_change(200, growth_rate=0)
    return history, [300]


def breed() -> History:
    """One population of 150 for the last 30 generations, so that all samples are kin."""
    history = msprime.Demography.isolated_model([150])
    history.add_population_parameters_change(30, initial_size=8000)
    return history, [100]


HISTORIES: dict[str, Callable[[], History]] = {
    build.__name__: build
    for build in (islands, stepping_stones, serial_founders, admixture, growth, breed)
}


def simulate_history(
    sampled: History, seed: int, n_chromosomes: int = CHROMOSOMES, length: int = LENGTH
) -> Simulated:
    history, sizes = sampled
    seeds = np.random.default_rng(seed).integers(1, 2**32, (n_chromosomes, 2))
    parts = []
    for for_ancestry, for_mutations in seeds:
        trees = msprime.sim_ancestry(
            dict(enumerate(sizes)),
            demography=history,
            sequence_length=length,
            recombination_rate=RATE,
            random_seed=for_ancestry,
        )
        trees = msprime.sim_mutations(trees, RATE, model="binary", random_seed=for_mutations)
        alleles = trees.genotype_matrix().astype(np.int8)
        alleles = alleles[abs(alleles.mean(axis=1) - 0.5) <= 0.5 - LEAST_FREQUENCY]
        parts.append(alleles[:, ::2] + alleles[:, 1::2])
    chromosomes = np.repeat(np.arange(n_chromosomes) + 1, [len(part) for part in parts])
    return np.concatenate(parts), chromosomes, np.repeat(np.arange(len(sizes)), sizes)
