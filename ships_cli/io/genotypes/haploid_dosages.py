"""Count haploid samples twice where a VCF has `DS` alone, and so does not say who they are."""

import logging
import re
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import pandas as pd

from ships_cli.genotypes.dosages import NO_DOSAGE, ONE_ALLELE
from ships_cli.genotypes.view import Genotypes, Source

_ABOVE_ONE = 1.02 * ONE_ALLELE  # allowing for numbers written with two decimals
_END = 0.2  # of the span, at either end of X: pseudoautosomal regions lie there
_SHORTEST = 10_000_000  # base pairs: a female may lack homozygous calls over a shorter stretch
_FEWEST_EXPECTED = 20  # homozygous calls of a diploid sample

log = logging.getLogger("ships_cli")


@dataclass(frozen=True)
class Doubled:
    """Reads uint16 dosages, twice as large in the rows and columns of two masks."""

    values: Source
    variants: np.ndarray
    samples: np.ndarray

    @property
    def shape(self) -> tuple[int, int]:
        return self.values.shape

    def read(self, variants: np.ndarray, samples: np.ndarray) -> np.ndarray:
        values = self.values.read(variants, samples)
        once = self.variants[variants, None] & self.samples[samples] & (values != NO_DOSAGE)
        values[once] = 2 * np.minimum(values[once], ONE_ALLELE)
        return values


@dataclass(frozen=True)
class Withheld:
    """Reads uint16 dosages, which are missing in the rows of a mask."""

    values: Source
    variants: np.ndarray

    @property
    def shape(self) -> tuple[int, int]:
        return self.values.shape

    def read(self, variants: np.ndarray, samples: np.ndarray) -> np.ndarray:
        values = self.values.read(variants, samples)
        values[self.variants[variants]] = NO_DOSAGE
        return values


def with_haploids_doubled(
    path: Path, values: Source, variants: pd.DataFrame, unsure: np.ndarray
) -> Source:
    """`values` reads uint16. `unsure` are the rows that lack a ploidy, on X, Y or MT."""
    doubled = values
    for name, table in variants.iloc[unsure].groupby("CHR"):
        table = table.sort_values("BP", kind="stable")
        rows = table.index.to_numpy()
        dosages = Genotypes.of(values).take(rows)
        if re.search("Y|W|M", str(name).upper().removeprefix("CHR")):
            haploid = np.ones(dosages.n_samples, bool)
            once = ~_any_above_one(dosages)
        elif (found := _haploid_part_of_x(dosages, table["BP"].to_numpy())) is None:
            # Were males counted from 0 to 1, each variant would mark any trait that differs by sex.
            log.warning(
                "%s has DS alone on chromosome %s, and its dosages do not show who is male, so "
                "they count as missing. Give a file that has GT too, or the whole chromosome.",
                *(path, name),
            )
            doubled = Withheld(doubled, np.isin(np.arange(len(variants)), rows))
            continue
        else:
            once, haploid = found
        if once.any() and haploid.any():
            log.info("Doubled the dosages of %d haploid samples on %s.", haploid.sum(), name)
            doubled = Doubled(doubled, np.isin(np.arange(len(variants)), rows[once]), haploid)
    return doubled


def _haploid_part_of_x(
    dosages: Genotypes, positions: np.ndarray
) -> tuple[np.ndarray, np.ndarray] | None:
    """Masks of the variants and the males; None if they cannot be told.

    A male has no dosage above 1 where a female has many. At either end he is diploid, up to the
    innermost variant at which some male has one.
    """
    span = positions[-1] - positions[0]
    inner = abs(positions - positions[0] - span / 2) <= (0.5 - _END) * span
    diploid, expected = np.zeros(dosages.n_samples, bool), np.zeros(dosages.n_samples)
    for _, values in dosages.take(inner).chunks():
        known = values != NO_DOSAGE
        diploid |= (known & (values > _ABOVE_ONE)).any(axis=0)
        mean = (values * known).sum(axis=1) / np.maximum(known.sum(axis=1), 1)
        expected += np.square(mean / (2 * ONE_ALLELE)) @ known
    told = (expected >= _FEWEST_EXPECTED) & (span >= _SHORTEST)
    all_diploid = diploid.any() and diploid[expected > 0].all()
    if all_diploid or not _any_above_one(dosages).any():  # all are on one scale
        return inner, np.zeros_like(diploid)
    if told.mean() < 0.5:
        return None
    haploid = told & ~diploid
    marked = positions[_any_above_one(dosages.take(samples=haploid))]
    first = marked[marked < positions[0] + span / 2].max(initial=-1)
    last = marked[marked > first].min(initial=positions[-1] + 1)
    return (first < positions) & (positions < last), haploid


def _any_above_one(dosages: Genotypes) -> np.ndarray:
    chunks = (values for _, values in dosages.chunks())
    return np.concatenate([((v > _ABOVE_ONE) & (v != NO_DOSAGE)).any(axis=1) for v in chunks])
