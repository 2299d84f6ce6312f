"""Cohorts with more samples than independent loci, for scripts/accuracy/populations.py."""

from collections.abc import Callable
from functools import partial

import msprime
import numpy as np

from scripts.accuracy.histories import Simulated, simulate_history
from ships_cli.simulation.scenarios import simulate_cohort


def _blocks(samples: int, snps: int, populations: int, fst: float, seed: int) -> Simulated:
    design = {"populations": populations, "fst": fst} if populations > 1 else {}
    cohort = simulate_cohort("blocks", seed, samples=samples, snps=snps, chromosomes=10, **design)
    return cohort.genotypes.read(), cohort.variants["CHR"].to_numpy(), cohort.labels


def _coalescent(sizes: list[int], fst: float, chromosomes: int, mb: int, seed: int) -> Simulated:
    """Populations of 10,000 that parted at one time."""
    history = msprime.Demography.isolated_model([10_000] * len(sizes))
    for later in range(1, len(sizes)):
        history.add_mass_migration(20_000 * fst, source=later, dest=0, proportion=1)
    return simulate_history((history, sizes), seed, chromosomes, mb * 1_000_000)


def _shuffled(simulate: Callable[[int], Simulated], seed: int) -> Simulated:
    calls, _, truth = simulate(seed)
    return np.random.default_rng(seed).permutation(calls), np.zeros(len(calls), int), truth


SHORT_GENOMES: dict[str, Callable[[int], Simulated]] = {
    "35 blocks, one": partial(_blocks, 2000, 600, 1, 0),
    "175 blocks, one": partial(_blocks, 2500, 3000, 1, 0),
    "175 blocks, four": partial(_blocks, 2500, 3000, 4, 0.05),
    "600 blocks, twenty": partial(_blocks, 2500, 10_000, 20, 0.05),
    "5 x 1 Mb, one": partial(_coalescent, [2000], 0, 5, 1),
    "1 x 8 Mb, one": partial(_coalescent, [2000], 0, 1, 8),
    "1 x 8 Mb, two": partial(_coalescent, [800] * 2, 0.02, 1, 8),
    "10 x 1 Mb, two": partial(_coalescent, [1000] * 2, 0.01, 10, 1),
    "10 x 1 Mb, unequal": partial(_coalescent, [1500, 300, 100, 30], 0.03, 10, 1),
    "10 x 1 Mb, twelve": partial(_coalescent, [150] * 12, 0.03, 10, 1),
    "shuffled, one": partial(_shuffled, partial(_coalescent, [1000], 0, 10, 1)),
    "shuffled, three": partial(_shuffled, partial(_coalescent, [500] * 3, 0.03, 10, 1)),
}
