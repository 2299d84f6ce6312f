"""Families in several populations, with LD, and a polygenic trait that runs in them."""

from dataclasses import dataclass, replace
from functools import cached_property
from itertools import combinations, cycle

import numpy as np
import pandas as pd
from numpy.random import Generator

from ships_cli.simulation.ancestry import centimorgans, takes_first_strand
from ships_cli.simulation.blocks import Planted, plant_blocks
from ships_cli.simulation.cohort import (
    Design,
    SimulatedCohort,
    Trait,
    spread_positions,
    variant_table,
)
from ships_cli.simulation.draws import random_keys

_BLOCK_SIZES = (1, 12)
_BLOCK_FREQUENCIES = (0.05, 0.5)
_RELATED_SHARE = 0.4
_CAUSAL_SNPS = 1000
_HERITABILITY, _FAMILY_ENVIRONMENT = 0.5, 0.2
_CASE_SHARE = 0.05
_DEGREES = {0.5: "duplicate", 0.25: "sibling", 0.125: "second", 0.0625: "third"}


@dataclass(frozen=True)
class Family:
    """People are numbered from 0, parents before their children."""

    parents: dict[int, tuple[int, int]]  # of those who are not founders
    typed: tuple[int, ...]

    @property
    def size(self) -> int:
        return max(self.typed) + 1

    def kinship(self, a: int, b: int) -> float:
        """Nobody here is inbred."""
        if a == b:
            return 0.5
        return (
            sum(self.kinship(parent, min(a, b)) for parent in self.parents.get(max(a, b), ())) / 2
        )

    @cached_property
    def pairs(self) -> list[tuple[int, int, float, str]]:
        """The places in `typed` of each related pair, its kinship and its degree."""
        return [
            (i, j, kinship, "parent-child" if a in self.parents.get(b, ()) else _DEGREES[kinship])
            for (i, a), (j, b) in combinations(enumerate(self.typed), 2)
            if (kinship := self.kinship(a, b))
        ]


_COUPLE = (0, 1)
_LONER = Family({}, (0,))
_SIBSHIP = Family(dict.fromkeys((2, 3, 4, 5), _COUPLE), (2, 3, 4, 5))
_EVERY_DEGREE = (
    Family({}, (0, 0)),
    Family({2: _COUPLE, 3: _COUPLE}, (0, 1, 2, 3)),
    Family({4: (0, 1), 5: (0, 2), 6: (0, 3)}, (4, 5, 6)),  # half siblings
    Family(
        {**dict.fromkeys((2, 3, 4), _COUPLE), 8: (2, 5), 9: (3, 6), 10: (4, 7)}, (8, 9, 10)
    ),  # first cousins
    Family({2: _COUPLE, 3: _COUPLE}, (2, 3)),
    Family({2: _COUPLE, 3: _COUPLE, 6: (2, 4), 7: (3, 5)}, tuple(range(8))),
)


@dataclass(frozen=True)
class Descent:
    """Person i has haplotypes 2i and 2i + 1. Each is a founder's, or recombines a parent's two."""

    planted: Planted
    keys: np.ndarray  # by haplotype: of its alleles if it is a founder's, else of its meiosis
    parents: np.ndarray  # by haplotype: a person, or -1
    people: np.ndarray  # by sample
    centimorgans: np.ndarray  # by block

    @property
    def segments(self) -> np.ndarray:
        return self.planted.segments

    def frequencies(self, variants: np.ndarray) -> np.ndarray:
        return self.planted.frequencies(variants)

    def origins(
        self, segments: np.ndarray, samples: np.ndarray, side: int
    ) -> tuple[np.ndarray, np.ndarray]:
        places, rows = np.unique(self.centimorgans[segments[:, 0]], return_inverse=True)
        haplotypes = np.tile(2 * self.people[samples] + side, (len(places), 1))
        # One generation further up in each round, for the samples that still have one.
        columns = np.flatnonzero(self.parents[haplotypes[0]] >= 0)
        while len(columns):
            own = haplotypes[:, columns]
            parents = self.parents[own]
            strands = takes_first_strand(self.keys[own], places[:, None])
            haplotypes[:, columns] = own = np.where(parents < 0, own, 2 * parents + strands)
            columns = columns[(self.parents[own] >= 0).any(axis=0)]
        founders = self.keys[haplotypes][rows]
        return founders, self.planted.lineages(founders, segments, samples)


def pedigrees(design: Design, rng: Generator) -> SimulatedCohort:
    return _cohort(design, rng, _EVERY_DEGREE)


def families(design: Design, rng: Generator) -> SimulatedCohort:
    return _cohort(design, rng, (_SIBSHIP,))


def _fill_population(size: int, kinds: tuple[Family, ...]) -> list[Family]:
    chosen, related = [], 0
    for family in cycle(kinds):
        if related + len(family.typed) > _RELATED_SHARE * size:
            break
        chosen.append(family)
        related += len(family.typed)
    return chosen + [_LONER] * (size - related)


def _cohort(design: Design, rng: Generator, kinds: tuple[Family, ...]) -> SimulatedCohort:
    planted, chromosomes = plant_blocks(design, rng, _BLOCK_SIZES, _BLOCK_FREQUENCIES)
    parents: list[int] = []
    people: list[int] = []
    heads: list[int] = []
    pairs = []
    for size in np.bincount(planted.populations):
        for family in _fill_population(size, kinds):
            person, sample = len(parents) // 2, len(people)
            for member in range(family.size):
                parents += [person + one for one in family.parents.get(member, ())] or [-1, -1]
            people += [person + member for member in family.typed]
            heads += [sample] * len(family.typed)
            pairs += [(sample + i, sample + j, *rest) for i, j, *rest in family.pairs]
    positions = spread_positions(chromosomes)
    starts = np.unique(planted.segments, return_index=True)[1]
    places = centimorgans(chromosomes[starts], positions[starts])
    keys = random_keys(rng, len(parents))
    descent = Descent(planted, keys, np.array(parents), np.array(people), places)
    variants = variant_table(chromosomes, positions).assign(BLOCK=planted.segments + 1)
    cohort = SimulatedCohort.drawn(descent, planted.populations, variants, rng)
    ids = cohort.samples["IID"].to_numpy()
    cohort.samples["FAMILY"] = ids[heads]
    rows = [(ids[i], ids[i], ids[j], ids[j], *rest) for i, j, *rest in pairs]
    columns = ["FID1", "IID1", "FID2", "IID2", "KINSHIP", "DEGREE"]
    return replace(cohort, pairs=pd.DataFrame(rows, columns=columns))


def polygenic_trait(cohort: SimulatedCohort, rng: Generator) -> Trait:
    """Causal SNPs lie on odd chromosomes only, and each family shares an environment."""
    n, p = len(cohort.samples), len(cohort.variants)
    odd = np.flatnonzero(cohort.variants["CHR"].astype(int) % 2)
    causal = np.sort(rng.permutation(odd)[: min(_CAUSAL_SNPS, -(-p // 10))])
    sizes, effects, genetic = rng.laplace(size=len(causal)), np.zeros(p), np.zeros(n)
    for span, calls in cohort.genotypes.take(causal).chunks():
        spread = calls.std(axis=1)
        effects[causal[span]] = sizes[span] / np.where(spread > 0, spread, np.inf)
        genetic += effects[causal[span]] @ calls
    scale = np.sqrt(_HERITABILITY) / (genetic.std() or np.inf)
    family = pd.factorize(cohort.samples["FAMILY"])[0]
    shared = rng.normal(0, np.sqrt(_FAMILY_ENVIRONMENT), n)[family]
    own = rng.normal(0, np.sqrt(1 - _HERITABILITY - _FAMILY_ENVIRONMENT), n)
    return Trait(effects * scale, (genetic - genetic.mean()) * scale + shared + own, _CASE_SHARE)
