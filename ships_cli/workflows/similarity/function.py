"""`ships similarity`: the allele-sharing matrix."""

import zlib
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Unpack

import numpy as np
import pandas as pd

from ships_cli.errors import InputError
from ships_cli.io.genotypes.filesets import GenotypeInput
from ships_cli.io.matrices.samples import ENDINGS
from ships_cli.io.matrices.writing import Panel, write_as_text, write_panels
from ships_cli.io.paths import PathLike
from ships_cli.workflows.options import Shared, split_options
from ships_cli.workflows.run import start_run
from ships_cli.workflows.steps.cohort import read_cohort, without_sex_chromosomes
from ships_cli.workflows.steps.sharing import panel_side, tracked_panels, whole_matrix


@dataclass(frozen=True)
class SimilarityResult:
    samples: pd.DataFrame  # FID IID
    matrix: np.ndarray | None  # None when it was written to files, which takes it in panels


def similarity(
    genotypes: GenotypeInput,
    out: PathLike | None = None,
    *,
    format: str = "tsv",
    **shared: Unpack[Shared],
) -> SimilarityResult:
    """The proportion of alleles that each pair shares (PLINK's IBS), over autosomal variants."""
    if format not in ENDINGS:
        raise InputError(f"--format {format} is unknown. Use one of {', '.join(ENDINGS)}.")
    filters, resources = split_options(shared)
    with start_run("similarity", out, resources) as run:
        cohort, source = read_cohort(run, genotypes, filters)
        cohort, autosomes = without_sex_chromosomes(cohort)
        ids, n = cohort.samples[["FID", "IID"]], len(cohort.samples)
        if run.outputs is None:
            return SimilarityResult(ids, whole_matrix(run, cohort.genotypes, "Give `out`."))
        run.outputs.require_space(n * n * (15 if format == "tsv" else 4))
        content, checksums = _Fingerprint(ids), run.outputs.checksums
        panels = content.taking(tracked_panels(run, cohort.genotypes, panel_side(run, n)))

        def write_matrix(path: Path) -> None:
            if format == "tsv":
                raw = path.with_name("raw")
                write_panels(raw, n, panels, False, run.threads, lambda _: None)
                write_as_text(path, raw, ids["IID"].tolist(), run.threads, checksums[path].advance)
            else:
                write_panels(path, n, panels, format == "npy", run.threads, checksums[path].advance)

        run.write(ENDINGS[format], write_matrix)
        run.write_table(".id", ids.rename(columns={"FID": "#FID"}))
        if format == "plink":
            run.write_table(".mibs.id", ids, header=False)
        run.describe(source, autosomes, {"content": f"{content.digest:08x}"})
    return SimilarityResult(ids, None)


class _Fingerprint:
    """What the matrix holds, so that its files in other formats are kept only if current."""

    def __init__(self, ids: pd.DataFrame) -> None:
        self._ids = zlib.crc32(ascii(ids.to_numpy().tolist()).encode())
        self._row_sums = np.zeros(len(ids), np.uint32)  # the same, however it is cut into panels

    @property
    def digest(self) -> int:
        return zlib.crc32(self._row_sums.data, self._ids)

    def taking(self, panels: Iterable[Panel]) -> Iterator[Panel]:
        for rows, columns, values in panels:
            self._row_sums[rows] += values.view(np.uint32).sum(axis=1, dtype=np.uint32)
            if rows != columns:
                self._row_sums[columns] += values.view(np.uint32).sum(axis=0, dtype=np.uint32)
            yield rows, columns, values
            del values
