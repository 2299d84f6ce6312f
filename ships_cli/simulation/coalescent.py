"""Dense, unpruned SNPs with the LD of the coalescent, from msprime. They are held in memory."""

from typing import Any

import numpy as np
from numpy.random import Generator

from ships_cli.errors import InputError
from ships_cli.genotypes.view import ArraySource
from ships_cli.simulation.cohort import Design, SimulatedCohort, even_groups, variant_table

_EFFECTIVE_SIZE = 10_000
_RATE = 1e-8  # of mutation and of recombination, per base and generation
_MIN_MAF = 0.05
_BP_PER_SNP = 1100  # 850 on average; the rest is slack


def coalescent(design: Design, rng: Generator) -> SimulatedCohort:
    try:
        import msprime
    except ImportError:
        raise InputError(
            "The coalescent scenario needs msprime; install it with: pip install 'ships-cli[sim]'"
        ) from None
    assert design.snps is not None
    populations = even_groups(design.samples, design.populations)
    history = msprime.Demography.isolated_model([_EFFECTIVE_SIZE] * (design.populations + 1))
    history.add_population_split(
        time=2 * _EFFECTIVE_SIZE * design.fst / (1 - design.fst),
        derived=list(range(design.populations)),
        ancestral=design.populations,
    )
    sizes = dict(enumerate(np.bincount(populations).tolist()))
    chromosomes = even_groups(design.snps, min(design.chromosomes, design.snps))
    parts = [_chromosome(msprime, history, sizes, snps, rng) for snps in np.bincount(chromosomes)]
    calls, positions = (np.concatenate(column) for column in zip(*parts, strict=True))
    variants = variant_table(chromosomes, positions)
    return SimulatedCohort.of(ArraySource(calls), populations, variants)


def _chromosome(
    msprime: Any, history: Any, sizes: dict[int, int], snps: int, rng: Generator
) -> tuple[np.ndarray, np.ndarray]:
    """The first `snps` common SNPs, from a stretch that is doubled until it holds them."""
    length = int(snps) * _BP_PER_SNP
    while True:
        seeds = rng.integers(1, 2**32, 2)
        trees = msprime.sim_ancestry(
            sizes,
            demography=history,
            sequence_length=length,
            recombination_rate=_RATE,
            random_seed=seeds[0],
        )
        trees = msprime.sim_mutations(trees, _RATE, model="binary", random_seed=seeds[1])
        alleles = trees.genotype_matrix().astype(np.int8)
        kept = np.flatnonzero(abs(alleles.mean(axis=1) - 0.5) <= 0.5 - _MIN_MAF)[:snps]
        if len(kept) == snps:
            calls = alleles[kept, ::2] + alleles[kept, 1::2]
            return calls, trees.sites_position[kept].astype(np.int64) + 1
        length *= 2
