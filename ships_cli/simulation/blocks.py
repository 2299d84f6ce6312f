"""Planted LD blocks, and a trait that some of them carry."""

from dataclasses import dataclass

import numpy as np
from numpy.random import Generator

from ships_cli.errors import InputError
from ships_cli.simulation.cohort import (
    Design,
    SimulatedCohort,
    even_groups,
    spread_positions,
    variant_table,
)
from ships_cli.simulation.draws import random_keys, uniform

_BLOCKS = 300
_SMALLEST, _LARGEST = 2, 32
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
        ranks = uniform(founders, segments)
        if self.tilts.shape[1] > 1:
            ranks /= ranks + (1 - ranks) * self.tilts[segments, self.populations[samples]]
        return founders, ranks * _LINEAGES


def _block_of_each_snp(snps: int | None, rng: Generator) -> np.ndarray:
    count = _BLOCKS if snps is None else snps // _SMALLEST + 1
    ends = rng.integers(_SMALLEST, _LARGEST + 1, count).cumsum()
    return np.searchsorted(ends, np.arange(snps or ends[-1]), side="right")


def planted(design: Design, rng: Generator) -> SimulatedCohort:
    blocks = _block_of_each_snp(design.snps, rng)
    snps, count = len(blocks), int(blocks[-1]) + 1
    centres = _log_odds(rng.uniform(*_BLOCK_FREQUENCIES, count))
    spread = np.sqrt(design.fst / _TYPICAL_VARIANCE)
    ancestry = Planted(
        blocks,
        rng.normal(centres[blocks], _FREQUENCY_SCATTER),
        rng.uniform(*_SHARPNESS, snps) * rng.choice([-1, 1], snps),
        rng.lognormal(0, spread, (count, design.populations)),
        random_keys(rng, 2, design.samples),
        even_groups(design.samples, design.populations),
    )
    chromosomes = even_groups(count, min(design.chromosomes, count))[blocks]
    variants = variant_table(chromosomes, spread_positions(chromosomes, _STEP_BP))
    variants["BLOCK"] = blocks + 1
    return SimulatedCohort.drawn(ancestry, ancestry.populations, variants, rng)


def add_trait(cohort: SimulatedCohort, kind: str, rng: Generator) -> None:
    """Fill PHENO, and add each SNP's EFFECT per copy of A1 on a liability of variance near 1."""
    if kind not in ("quantitative", "case-control"):
        raise InputError(f"--trait is {kind!r}; give quantitative or case-control.")
    if "BLOCK" not in cohort.variants:
        raise InputError("--trait needs planted blocks; use it with the scenario 'blocks'.")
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
    cohort.variants["EFFECT"] = effects
    if kind == "quantitative":
        cohort.samples["PHENO"] = [f"{value:.6f}" for value in liability]
    else:
        case = liability > np.quantile(liability, 1 - _CASE_SHARE)
        cohort.samples["PHENO"] = np.where(case, "2", "1")
