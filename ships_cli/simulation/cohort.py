"""What a scenario is asked for, and what it gives back."""

from dataclasses import dataclass, replace

import numpy as np
import pandas as pd

from ships_cli.errors import InputError
from ships_cli.genotypes.view import Genotypes, Source
from ships_cli.simulation.draws import Ancestry, DrawnSource, MaskedSource, random_keys

GENOME_BP = 2_860_000_000
LONGEST_CHROMOSOME_BP = 250_000_000


@dataclass(frozen=True)
class Design:
    """The size of a simulation. `snps` is None where the scenario decides it."""

    samples: int
    snps: int | None
    populations: int = 1
    fst: float = 0.02
    chromosomes: int = 22

    def __post_init__(self) -> None:
        for name in ("samples", "snps", "populations", "chromosomes"):
            if (value := getattr(self, name)) is not None and value < 1:
                raise InputError(f"--{name} is {value}; give at least 1.")
        if not 0 < self.fst < 1:
            raise InputError(f"--fst is {self.fst}; give a value between 0 and 1.")
        if self.samples < self.populations:
            raise InputError(
                f"{self.samples} samples cannot fill {self.populations} populations; "
                "raise --samples or lower --populations."
            )


@dataclass(frozen=True)
class Trait:
    effects: np.ndarray  # of each SNP, per copy of A1
    liability: np.ndarray  # of each sample, with a variance near 1
    case_share: float


@dataclass(frozen=True)
class SimulatedCohort:
    """Lazy genotypes, with the truth in trailing columns of the two tables.

    `samples` has FID IID SEX PHENO POPULATION; `variants` has CHR ID BP A1 A2. Scenarios with
    pedigrees list their relatives in `pairs`, as FID1 IID1 FID2 IID2 KINSHIP DEGREE.
    """

    genotypes: Genotypes
    samples: pd.DataFrame
    variants: pd.DataFrame
    pairs: pd.DataFrame | None = None

    @classmethod
    def of(
        cls, source: Source, populations: np.ndarray, variants: pd.DataFrame
    ) -> "SimulatedCohort":
        ids = _numbered("S", np.arange(len(populations)))
        samples = pd.DataFrame({"FID": ids, "IID": ids, "SEX": 0, "PHENO": "-9"})
        samples["POPULATION"] = _numbered("P", populations)
        return cls(Genotypes.of(source), samples, variants)

    @classmethod
    def drawn(
        cls,
        ancestry: Ancestry,
        populations: np.ndarray,
        variants: pd.DataFrame,
        rng: np.random.Generator,
    ) -> "SimulatedCohort":
        source = DrawnSource(ancestry, random_keys(rng, len(variants)), len(populations))
        return cls.of(source, populations, variants)

    @property
    def labels(self) -> np.ndarray:
        return self.samples["POPULATION"].to_numpy()

    def add_trait(self, trait: Trait, kind: str) -> None:
        self.variants["EFFECT"] = trait.effects
        if kind == "quantitative":
            self.samples["PHENO"] = [f"{value:.6f}" for value in trait.liability]
        else:
            case = trait.liability > np.quantile(trait.liability, 1 - trait.case_share)
            self.samples["PHENO"] = np.where(case, "2", "1")

    def with_missing(
        self, rates: np.ndarray, batches: np.ndarray, rng: np.random.Generator
    ) -> "SimulatedCohort":
        masked = MaskedSource.of(self.genotypes.source, rates, batches, rng)
        return replace(self, genotypes=Genotypes.of(masked))


def _numbered(letter: str, indices: np.ndarray) -> list[str]:
    return [f"{letter}{index + 1}" for index in indices.tolist()]


def even_groups(total: int, groups: int) -> np.ndarray:
    """The group of each item, in runs whose sizes differ by at most one."""
    return np.arange(total) * groups // total


def variant_table(chromosomes: np.ndarray, positions: np.ndarray) -> pd.DataFrame:
    """`chromosomes` counts from 0."""
    names = np.array(_numbered("", np.arange(chromosomes.max() + 1)), dtype=object)
    ids = _numbered("snp", np.arange(len(positions)))
    return pd.DataFrame(
        {"CHR": names[chromosomes], "ID": ids, "BP": positions, "A1": "A", "A2": "G"}
    )


def spread_positions(chromosomes: np.ndarray, widest_step: int = GENOME_BP) -> np.ndarray:
    """Evenly spaced positions, on a genome no longer than the human one."""
    counts = np.bincount(chromosomes)
    length = min(GENOME_BP // len(counts), LONGEST_CHROMOSOME_BP)
    step = np.clip(length // counts.max(), 1, widest_step)
    return (np.arange(len(chromosomes)) - np.searchsorted(chromosomes, chromosomes) + 1) * step
