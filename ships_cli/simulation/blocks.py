"""Planted LD blocks, and a trait that some of them carry."""

from dataclasses import dataclass

import numpy as np
from numpy.random import Generator

from ships_cli.simulation.cohort import (
    Design,
    SimulatedCohort,
    Trait,
    even_groups,
    spread_positions,
    variant_table,
)
from ships_cli.simulation.draws import random_keys, uniform

_BLOCKS = 300
_SIZES = (2, 32)
_STEP_BP = 5000
_LINEAGES = 32
_BLOCK_FREQUENCIES = (0.1, 0.5)
_FREQUENCY_SCATTER = 0.3  # standard deviation of log odds among a block's SNPs
_SHARPNESS = (2.5, 8.0)
_TYPICAL_VARIANCE = 0.2  # f (1 - f): turns Fst into a variance of log odds

_CAUSAL_BLOCKS = 5
_CAUSAL_SNPS = 3
_HERITABILITY = 0.3
_CASE_SHARE = 0.3


def _log_odds(chances: np.ndarray) -> np.ndarray:
    return np.log(chances / (1 - chances))


@dataclass(frozen=True)
class Planted:
    """In each block a haplotype belongs to one of a row of lineages, drawn afresh.

    A SNP's minor allele sits on the lineages up to its own cut-off, with a blurred edge. So SNPs
    of one block differ in frequency and are in imperfect LD, and blocks are independent.
    """

    segments: np.ndarray
    cutoffs: np.ndarray
    slopes: np.ndarray  # the sign says which allele is A1
    tilts: np.ndarray  # by block and population: odds that favour the early lineages
    founders: np.ndarray
    populations: np.ndarray

    def frequencies(self, variants: np.ndarray) -> np.ndarray:
        lineages = _log_odds((np.arange(_LINEAGES) + 0.5) / _LINEAGES)
        distances = lineages - self.cutoffs[variants, None]
        return 1 / (1 + np.exp(self.slopes[variants, None] * distances))

    def origins(
        self, segments: np.ndarray, samples: np.ndarray, side: int
    ) -> tuple[np.ndarray, np.ndarray]:
        founders = self.founders[side, samples]
        return founders, self.lineages(founders, segments, samples)

    def lineages(self, founders: np.ndarray, blocks: np.ndarray, samples: np.ndarray) -> np.ndarray:
        ranks = uniform(founders, blocks)
        if self.tilts.shape[1] > 1:
            ranks /= ranks + (1 - ranks) * self.tilts[blocks, self.populations[samples]]
        return ranks * _LINEAGES


def plant_blocks(
    design: Design,
    rng: Generator,
    sizes: tuple[int, int] = _SIZES,
    frequencies: tuple[float, float] = _BLOCK_FREQUENCIES,
) -> tuple[Planted, np.ndarray]:
    """Blocks with sizes and minor allele frequencies in those ranges, and each SNP's chromosome."""
    drawn = _BLOCKS if design.snps is None else design.snps // sizes[0] + 1
    ends = rng.integers(sizes[0], sizes[1] + 1, drawn).cumsum()
    blocks = np.searchsorted(ends, np.arange(design.snps or ends[-1]), side="right")
    snps, count = len(blocks), int(blocks[-1]) + 1
    centres = _log_odds(rng.uniform(*frequencies, count))
    spread = np.sqrt(design.fst / _TYPICAL_VARIANCE)
    ancestry = Planted(
        blocks,
        rng.normal(centres[blocks], _FREQUENCY_SCATTER),
        rng.uniform(*_SHARPNESS, snps) * rng.choice([-1, 1], snps),
        rng.lognormal(0, spread, (count, design.populations)),
        random_keys(rng, 2, design.samples),
        even_groups(design.samples, design.populations),
    )
    return ancestry, even_groups(count, min(design.chromosomes, count))[blocks]


def planted(design: Design, rng: Generator) -> SimulatedCohort:
    ancestry, chromosomes = plant_blocks(design, rng)
    variants = variant_table(chromosomes, spread_positions(chromosomes, _STEP_BP))
    variants["BLOCK"] = ancestry.segments + 1
    return SimulatedCohort.drawn(ancestry, ancestry.populations, variants, rng)


def block_trait(cohort: SimulatedCohort, rng: Generator) -> Trait:
    blocks = cohort.variants["BLOCK"].to_numpy()
    chosen = rng.permutation(blocks[-1])[:_CAUSAL_BLOCKS] + 1
    effects = np.zeros(len(blocks))
    liability = rng.normal(0, np.sqrt(1 - _HERITABILITY), len(cohort.samples))
    for block in chosen:
        snps = rng.permutation(np.flatnonzero(blocks == block))[:_CAUSAL_SNPS]
        calls = cohort.genotypes.read(snps)
        # Alleles that travel together push the same way, or their effects would cancel.
        signs = np.where(calls @ (calls[0] - calls[0].mean()) < 0, -1.0, 1.0)
        score = signs @ calls
        scale = np.sqrt(_HERITABILITY / len(chosen)) / (score.std() or np.inf)
        scale *= rng.choice([-1, 1])
        effects[snps] = signs * scale
        liability += (score - score.mean()) * scale
    return Trait(effects, liability, _CASE_SHARE)
