"""Open genotype files of any format, or genotypes in memory, as a cohort."""

import logging
import math
import os
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, replace
from functools import cache

import numpy as np
import pandas as pd

from ships_cli.errors import InputError
from ships_cli.genotypes.dosages import CallsAsDosages, DosageSource
from ships_cli.genotypes.view import Genotypes, Index, JoinedSource, Source
from ships_cli.io.genotypes.arrays import InMemory, open_in_memory
from ships_cli.io.genotypes.bed import BedSource
from ships_cli.io.genotypes.names import Fileset, locate
from ships_cli.io.genotypes.pgen import PgenSource
from ships_cli.io.genotypes.plink_tables import read_samples, read_variants
from ships_cli.io.genotypes.sources import Opened, Stamp, sample_order
from ships_cli.io.paths import PathLike
from ships_cli.runtime.parallel import Threads

GenotypeInput = PathLike | Sequence[PathLike] | InMemory

_TABLE_THREADS = 3  # making the strings of a variant table holds the GIL
_NOT_GENOTYPES = "Genotypes are a path, a list of paths, a NumPy array or a result of simulate."

log = logging.getLogger("ships_cli")


@dataclass(frozen=True)
class Cohort:
    """The analysed samples and variants, with their genotypes.

    Rows of `samples` and `variants` match columns and rows of `genotypes`. The index of
    `variants` is each one's row in `all_variants`, which lists every variant of the input.
    """

    samples: pd.DataFrame
    variants: pd.DataFrame
    all_variants: pd.DataFrame
    genotypes: Genotypes  # hard calls: the nearest, where the file has dosages
    dosages: Genotypes | None = None  # the same rows and columns of a `DosageSource`
    autosomes: int | None = None  # their number in the species, if it is given or declared

    @property
    def measured(self) -> Genotypes:
        """What to test for association: the dosages, if there are any."""
        return self.dosages or self.genotypes

    def take(self, variants: Index = slice(None), samples: Index = slice(None)) -> "Cohort":
        return replace(
            self,
            samples=self.samples.iloc[samples].reset_index(drop=True),
            variants=self.variants.iloc[variants],
            genotypes=self.genotypes.take(variants, samples),
            dosages=self.dosages and self.dosages.take(variants, samples),
        )


def filesets_of(genotypes: GenotypeInput) -> list[Fileset]:
    if isinstance(genotypes, InMemory):
        return []
    names = [genotypes] if isinstance(genotypes, str | os.PathLike) else genotypes
    if not isinstance(names, Iterable) or isinstance(names, pd.DataFrame):
        raise InputError(_NOT_GENOTYPES)
    names = list(names)
    if not all(isinstance(name, str | os.PathLike) for name in names):
        raise InputError(_NOT_GENOTYPES)
    return locate(names)


def open_cohort(
    genotypes: GenotypeInput,
    threads: int = 1,
    memory: float = math.inf,
    dosages: bool = False,
    progress: Callable[[float, int], None] = lambda share, variants: None,
) -> Cohort:
    """`memory` is in bytes. Without `dosages`, the cohort has only their nearest calls.

    `progress` is told the share of any streams that is read, and the number of their variants.
    """
    filesets = filesets_of(genotypes)
    if isinstance(genotypes, InMemory):
        parts = [open_in_memory(genotypes)]
    else:
        parts = _open_files(filesets, threads, memory, dosages, progress)
    samples = parts[0].samples
    orders = [
        sample_order(samples, filesets[0], part.samples, fileset)
        for part, fileset in zip(parts, filesets, strict=False)
    ] or [np.arange(len(samples))]

    def joined(sources: list[Source]) -> Source:
        if len(sources) == 1 and isinstance(sources[0], BedSource):
            return sources[0]
        # Whatever the format, later steps then see hard calls that are not yet packed.
        pairs = zip(sources, orders, strict=True)
        return JoinedSource([Genotypes.of(source).take(samples=order) for source, order in pairs])

    measured = None
    if any(part.has_dosages for part in parts):
        tested = "Dosages are tested as they are. Filters and other steps" * dosages
        log.info("%s take the nearest call of each dosage.", tested or "Methods that count alleles")
        if dosages:
            values = joined([part.dosages or CallsAsDosages(part.calls) for part in parts])
            measured = Genotypes.of(DosageSource(values))
    if any(part.from_gatk for part in parts):
        log.info("The calls are GATK's, so any 0/0 with no reads (DP=0) counts as missing.")
    if failed := sum(part.failed for part in parts):
        log.warning(
            "%d variants did not pass their FILTER, and are used all the same, as in PLINK. "
            "To leave them out, list them with --exclude or use bcftools view -f PASS.",
            failed,
        )
    variants = pd.concat([part.variants for part in parts], ignore_index=True)
    calls = Genotypes.of(joined([part.calls for part in parts]))
    autosomes = next((part.autosomes for part in parts if part.autosomes), None)
    return Cohort(samples, variants, variants, calls, measured, autosomes)


def _open_files(
    filesets: list[Fileset],
    threads: int,
    memory: float,
    dosages: bool,
    progress: Callable[[float, int], None],
) -> list[Opened]:
    samples_in = cache(read_samples)
    opened = {
        fileset: _open_plink(fileset, samples_in(fileset.samples), threads)
        for fileset in filesets
        if fileset.variants and fileset.samples
    }
    if streams := [fileset for fileset in filesets if fileset not in opened]:
        from ships_cli.io.genotypes.streams import Streaming  # it loads numba

        parts = Streaming(threads, memory, dosages, progress).open(streams)
        opened.update(zip(streams, parts, strict=True))
    if not any(len(part.variants) for part in opened.values()):
        raise InputError(f"{filesets[0].genotypes} lists no variants. It needs a record for each.")
    return [opened[fileset] for fileset in filesets]


def _open_plink(fileset: Fileset, samples: pd.DataFrame, threads: int) -> Opened:
    assert fileset.variants
    stamp = Stamp.of(fileset.genotypes)
    variants, autosomes = read_variants(fileset.variants, Threads(min(threads, _TABLE_THREADS)))
    shape = len(variants), len(samples)
    if fileset.format == "bfile":
        (bed := BedSource(stamp, shape, threads)).check()
        return Opened(samples, variants, bed, autosomes=autosomes)
    alternates = enumerate(variants["A1"].tolist())
    multiallelic = {row: 2 + alleles.count(",") for row, alleles in alternates if "," in alleles}
    (pgen := PgenSource(stamp, shape, multiallelic)).check()
    if not pgen.has_dosages():
        return Opened(samples, variants, pgen, autosomes=autosomes)
    # Its own hard calls are missing wherever a dosage is uncertain.
    values = replace(pgen, dosages=True)
    return Opened(samples, variants, DosageSource(values), values, True, autosomes)
