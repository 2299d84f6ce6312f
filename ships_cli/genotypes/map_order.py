"""The analysed variants in map order, chromosome by chromosome."""

import enum
import functools
import re
from dataclasses import dataclass, replace

import numpy as np
import pandas as pd

from ships_cli.genotypes.runs import edges_of, parts
from ships_cli.genotypes.view import Genotypes, Index

_ONE_REGION = 10_000_000  # base pairs: LD can join the ends of a shorter stretch
# Base pairs: the most that a gap between variants and a chromosome count for, and a genome's least.
_LONGEST_GAP, _LONGEST_CHROMOSOME, _GENOME = 1_000_000, 25_000_000, 100_000_000
_MOST_CHROMOSOMES = 100  # more are scaffolds or RAD loci, whose order means nothing


class Extent(enum.Enum):
    """How much of a genome a map shows the variants to cover."""

    UNKNOWN = enum.auto()
    REGION = enum.auto()  # so short that LD can join its ends
    CHROMOSOME = enum.auto()  # one or two
    GENOME = enum.auto()


def is_autosomal(variants: pd.DataFrame) -> np.ndarray:
    """Unplaced variants count too: most of a genome is autosomal."""
    return variants["KIND"].isin(["autosome", "unplaced"]).to_numpy()


def has_no_place(variants: pd.DataFrame) -> np.ndarray:
    """Whether each variant lacks a chromosome or a position."""
    return (variants["KIND"].to_numpy() == "unplaced") | (variants["BP"].to_numpy() <= 0)


def lacks_positions(variants: pd.DataFrame) -> bool:
    return bool(has_no_place(variants).mean() > 0.5)


def lacks_chromosomes(variants: pd.DataFrame) -> bool:
    return bool((variants["KIND"].to_numpy() == "unplaced").mean() > 0.5)


@dataclass(frozen=True)
class Chromosome:
    """One chromosome, or several short ones end to end, parted by `edges`.

    `haploid` marks the males, on X.
    """

    genotypes: Genotypes
    positions: np.ndarray
    edges: np.ndarray
    haploid: np.ndarray | None = None

    def take_chromosomes(self, first: int, stop: int) -> "Chromosome":
        edges = self.edges[first : stop + 1]
        snps = slice(edges[0], edges[-1])
        return Chromosome(
            self.genotypes.take(snps), self.positions[snps], edges - edges[0], self.haploid
        )

    def take_samples(self, samples: Index) -> "Chromosome":
        haploid = None if self.haploid is None else self.haploid[samples]
        return replace(self, genotypes=self.genotypes.take(samples=samples), haploid=haploid)


@dataclass(frozen=True)
class Layout:
    """`rows` are the analysed rows of `variants` (CHR ID BP); `edges` part them by chromosome."""

    variants: pd.DataFrame
    rows: np.ndarray
    names: np.ndarray
    edges: np.ndarray
    positions: np.ndarray

    @classmethod
    def of(cls, variants: pd.DataFrame, analysed: np.ndarray) -> "Layout":
        """Sort by chromosome and position; variants at one position keep the file's order."""
        codes, names = pd.factorize(variants["CHR"].to_numpy()[analysed])
        natural = np.array(sorted(range(len(names)), key=lambda i: _natural_key(names[i])))
        ranks, positions = np.argsort(natural)[codes], variants["BP"].to_numpy()[analysed]
        onward = (ranks[1:] == ranks[:-1]) & (positions[1:] >= positions[:-1])
        in_order = (onward | (ranks[1:] > ranks[:-1])).all()
        order = slice(None) if in_order else np.lexsort((positions, ranks))
        edges = edges_of(np.bincount(ranks))
        return cls(variants, analysed[order], names[natural], edges, positions[order])

    @classmethod
    def of_autosomes(cls, variants: pd.DataFrame) -> "Layout":
        """Those of KIND autosome or unplaced; all, if there are none."""
        autosomal = is_autosomal(variants)
        return cls.of(variants, np.flatnonzero(autosomal | ~autosomal.any()))

    @property
    def codes(self) -> np.ndarray:
        """For each of `rows`, the number of its chromosome."""
        return np.repeat(np.arange(len(self.names)), np.diff(self.edges))

    @property
    def is_map(self) -> bool:
        """Positions that are all 0, or that only count the variants, are none."""
        placed = not lacks_chromosomes(self.variants)
        spaced = np.count_nonzero(np.diff(self.positions) > 1) > len(self.rows) / 2
        return bool(placed and spaced and len(self.names) <= _MOST_CHROMOSOMES)

    @property
    def extent(self) -> Extent:
        gaps = np.diff(self.positions, prepend=0).clip(0, _LONGEST_GAP)
        gaps[self.edges[:-1]] = 0
        covered = np.add.reduceat(gaps, self.edges[:-1]).clip(0, _LONGEST_CHROMOSOME).sum()
        if covered >= _GENOME or len(self.names) >= _MOST_CHROMOSOMES:  # no region has so many
            return Extent.GENOME
        if len(self.names) > 2 or not self.is_map:
            return Extent.UNKNOWN
        short = len(self.names) == 1 and np.ptp(self.positions) < _ONE_REGION
        return Extent.REGION if short else Extent.CHROMOSOME

    @property
    def spans(self) -> list[slice]:
        return parts(self.edges)

    @property
    def sizes(self) -> dict[str, int]:
        return dict(zip(self.names, np.diff(self.edges).tolist(), strict=True))


def is_one_region(variants: pd.DataFrame, longest: float = _ONE_REGION) -> bool:
    """Whether they all lie in one stretch so short that haplotypes look like ancestry."""
    if np.ptp(variants["BP"].to_numpy()) >= longest or variants["CHR"].nunique() > 1:
        return False
    return Layout.of(variants, np.arange(len(variants))).is_map


@functools.lru_cache(1 << 16)  # a run sorts the same scaffolds several times
def _natural_key(name: str) -> tuple[str | int, ...]:
    """Puts 2 before 10, and both before X."""
    parts = re.split(r"([0-9]+)", name)
    return tuple(int(part) if index % 2 else part for index, part in enumerate(parts))
