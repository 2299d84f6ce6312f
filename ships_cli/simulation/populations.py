"""Cohorts of unlinked SNPs: discrete populations, and things that only look like them."""

from collections.abc import Callable
from itertools import cycle

import numpy as np
from numpy.random import Generator

from ships_cli.errors import InputError
from ships_cli.simulation import frequencies
from ships_cli.simulation.ancestry import Admixed, Children, Fixed, centimorgans
from ships_cli.simulation.cohort import (
    Design,
    SimulatedCohort,
    even_groups,
    spread_positions,
    variant_table,
)
from ships_cli.simulation.draws import random_keys

_UNEQUAL_SIZES = (800, 200, 40, 15, 10)
_SMALLEST_IN_BIOBANK = 100
_ADMIXTURE_GENERATIONS = 6
_SIBSHIP_SIZES = (2, 3, 4, 5, 6)
_SIBLING_SHARE = 0.2
_DUPLICATE_SHARE = 1 / 30
_BATCH_SHARE = 0.3
_BATCH_MISSING_BETA = (0.25, 1.0)  # mean 0.2: most SNPs lose few calls, some nearly all
_X_SHARE = 0.05
_INVERSION_SHARE = 0.02
_INVERSION_FREQUENCY = 0.3
_INVERSION_FST = 0.5


class _Sketch:
    """The parts that these scenarios share. Each changes some, then builds the cohort."""

    def __init__(self, design: Design, rng: Generator, spectrum: Callable = frequencies.common):
        assert design.snps is not None
        self.design, self.rng, self.snps = design, rng, design.snps
        self.ancestral = spectrum(self.snps, rng)
        self.populations = even_groups(design.samples, design.populations)
        self.chromosomes = even_groups(self.snps, min(design.chromosomes, self.snps))
        self.founders = random_keys(rng, 2, design.samples)

    def star(self, count: int | None = None) -> np.ndarray:
        count = count or self.design.populations
        return frequencies.star(self.ancestral, count, self.design.fst, self.rng)

    def linkage(self) -> np.ndarray:
        return centimorgans(self.chromosomes, spread_positions(self.chromosomes))

    def plain(self, table: np.ndarray, region: slice = slice(0)) -> Fixed:
        """Unrelated samples. `region` is segment 1, for the caller to alter."""
        segments = np.zeros(self.snps, np.intp)
        segments[region] = 1
        founders = np.stack([self.founders] * 2, axis=1)
        return Fixed(table, segments, founders, np.tile(self.populations, (2, 2, 1)))

    def build(self, ancestry: Fixed | Admixed | Children) -> SimulatedCohort:
        variants = variant_table(self.chromosomes, spread_positions(self.chromosomes))
        return SimulatedCohort.drawn(ancestry, self.populations, variants, self.rng)


def tree(design: Design, rng: Generator) -> SimulatedCohort:
    sketch = _Sketch(design, rng)
    table = frequencies.balanced_tree(sketch.ancestral, design.populations, design.fst, rng)
    return sketch.build(sketch.plain(table))


def star(design: Design, rng: Generator) -> SimulatedCohort:
    sketch = _Sketch(design, rng)
    return sketch.build(sketch.plain(sketch.star()))


def rare(design: Design, rng: Generator) -> SimulatedCohort:
    sketch = _Sketch(design, rng, frequencies.mostly_rare)
    return sketch.build(sketch.plain(sketch.star()))


def _sized(design: Design, rng: Generator, weights: np.ndarray) -> SimulatedCohort:
    sizes = np.maximum(np.round(weights / weights.sum() * design.samples), 1).astype(int)
    sizes[0] += design.samples - sizes.sum()
    if sizes[0] < 1:
        raise InputError(f"{design.samples} samples leave a population empty; raise --samples.")
    sketch = _Sketch(design, rng)
    sketch.populations = np.repeat(np.arange(len(sizes)), sizes)
    return sketch.build(sketch.plain(sketch.star()))


def unequal(design: Design, rng: Generator) -> SimulatedCohort:
    return _sized(design, rng, np.array(_UNEQUAL_SIZES))


def biobank(design: Design, rng: Generator) -> SimulatedCohort:
    """Sizes fall by one ratio down to the smallest, whatever the total."""
    powers = np.arange(design.populations)[::-1]
    smallest = min(_SMALLEST_IN_BIOBANK, design.samples / design.populations / 2)
    low, high = 0.0, np.log(design.samples) / max(powers[0], 1)
    for _ in range(50):
        rate = (low + high) / 2
        too_few = smallest * np.exp(rate * powers).sum() < design.samples
        low, high = (rate, high) if too_few else (low, rate)
    return _sized(design, rng, np.exp(rate * powers))


def _mixed(sketch: _Sketch, shares: np.ndarray) -> SimulatedCohort:
    tract = 100 // _ADMIXTURE_GENERATIONS
    return sketch.build(Admixed(sketch.star(2), sketch.linkage(), sketch.founders, shares, tract))


def admixed(design: Design, rng: Generator) -> SimulatedCohort:
    """P1 and P2 are the sources. Each ancestor of a P3 sample came from either, at even odds."""
    sketch = _Sketch(design, rng)
    ancestors = 2**_ADMIXTURE_GENERATIONS
    mixed = rng.binomial(ancestors, 0.5, design.samples) / ancestors
    return _mixed(sketch, np.where(sketch.populations == 2, mixed, sketch.populations))


def cline(design: Design, rng: Generator) -> SimulatedCohort:
    return _mixed(_Sketch(design, rng), np.linspace(0, 1, design.samples))


def _families(design: Design, rng: Generator, duplicate_share: float) -> SimulatedCohort:
    sketch = _Sketch(design, rng)
    family, person = np.arange(design.samples), np.arange(design.samples)
    for population in range(design.populations):
        members = np.flatnonzero(sketch.populations == population)
        start = 0
        for size in cycle(_SIBSHIP_SIZES):
            if start + size > round(_SIBLING_SHARE * len(members)):
                break
            family[members[start : start + size]] = members[start]
            start += size
        pairs = members[start:][: 2 * round(duplicate_share * len(members))]
        family[pairs[1::2]] = person[pairs[1::2]] = pairs[::2]
    parents = random_keys(rng, 2, 2, design.samples)[..., family]
    meioses = sketch.founders[:, person]
    cohort = sketch.build(
        Children(sketch.star(), sketch.linkage(), parents, meioses, sketch.populations)
    )
    ids = cohort.samples["IID"].to_numpy()
    cohort.samples["FAMILY"], cohort.samples["PERSON"] = ids[family], ids[person]
    return cohort


def sibships(design: Design, rng: Generator) -> SimulatedCohort:
    return _families(design, rng, 0)


def relatives(design: Design, rng: Generator) -> SimulatedCohort:
    return _families(design, rng, _DUPLICATE_SHARE)


def batch(design: Design, rng: Generator) -> SimulatedCohort:
    cohort = star(design, rng)
    batches = (rng.permutation(design.samples) < _BATCH_SHARE * design.samples).astype(int)
    rates = rng.beta(*_BATCH_MISSING_BETA, len(cohort.variants))[:, None] * [0, 1]
    cohort.samples["BATCH"] = batches + 1
    return cohort.with_missing(rates, batches, rng)


def sexes(design: Design, rng: Generator) -> SimulatedCohort:
    """Males have one X, which a fileset shows as homozygous calls."""
    sketch = _Sketch(design, rng)
    autosomal = sketch.snps - int(_X_SHARE * sketch.snps)
    count = min(design.chromosomes, autosomal)
    sketch.chromosomes[:autosomal] = even_groups(autosomal, count)
    sketch.chromosomes[autosomal:] = count
    male = np.arange(design.samples) % 2 == 0
    ancestry = sketch.plain(sketch.star(), slice(autosomal, None))
    ancestry.founders[1, 1, male] = ancestry.founders[0, 1, male]
    cohort = sketch.build(ancestry)
    cohort.variants.loc[autosomal:, "CHR"] = "X"
    cohort.samples["SEX"] = np.where(male, 1, 2)
    return cohort


def inversion(design: Design, rng: Generator) -> SimulatedCohort:
    """Two arrangements of one region that never recombine, and so have drifted far apart."""
    sketch = _Sketch(design, rng)
    first_chromosome = int((sketch.chromosomes == 0).sum())
    length = min(int(_INVERSION_SHARE * sketch.snps), first_chromosome)
    region = slice((first_chromosome - length) // 2, (first_chromosome + length) // 2)
    table = np.hstack([sketch.star(), frequencies.star(sketch.ancestral, 2, _INVERSION_FST, rng)])
    inverted = rng.random((2, design.samples)) < _INVERSION_FREQUENCY
    ancestry = sketch.plain(table, region)
    ancestry.groups[:, 1] = design.populations + inverted
    cohort = sketch.build(ancestry)
    cohort.samples["INVERTED"] = inverted.sum(axis=0)
    return cohort
