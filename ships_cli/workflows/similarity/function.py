"""`ships similarity`: the allele-sharing matrix."""

import math
import zlib
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Unpack

import numpy as np
import pandas as pd

from ships_cli.algebra.sharing import TILE, allele_sharing, sharing_bytes, sharing_panels
from ships_cli.errors import InputError
from ships_cli.genotypes.view import Genotypes
from ships_cli.io.genotypes.filesets import Cohort, GenotypeInput
from ships_cli.io.matrices.samples import ENDINGS, write_as_text, write_panels
from ships_cli.io.paths import PathLike
from ships_cli.workflows.options import Shared
from ships_cli.workflows.run import Run, log, start_run

Panel = tuple[slice, slice, np.ndarray]

_WHOLE_UP_TO = 20_000  # samples; above it, panels keep the memory level
_REMOTE_SIDE = 8 * TILE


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
    with start_run("similarity", out, shared) as run:
        cohort = without_sex_chromosomes(run, run.read_cohort(genotypes))
        ids, n = cohort.samples[["FID", "IID"]], len(cohort.samples)
        if run.outputs is None:
            return SimilarityResult(ids, whole_matrix(run, cohort.genotypes, "Give `out`."))
        run.outputs.require_space(n * n * (15 if format == "tsv" else 4))
        panels = _fingerprinted(run, ids, _panels(run, cohort.genotypes, _side(run, n)))

        def write_matrix(path: Path) -> None:
            raw = path.with_name("raw") if format == "tsv" else path
            write_panels(raw, n, panels, npy=format == "npy")
            if format == "tsv":
                write_as_text(path, raw, ids["IID"].tolist())

        run.write(ENDINGS[format], write_matrix)
        run.write_table(".id", ids.rename(columns={"FID": "#FID"}))
        if format == "plink":
            run.write_table(".mibs.id", ids, header=False)
    return SimilarityResult(ids, None)


def without_sex_chromosomes(run: Run, cohort: Cohort) -> Cohort:
    """X, Y, XY and MT would make clusters of the sexes."""
    kinds = cohort.variants["KIND"].to_numpy()
    used = (kinds == "autosome") | (kinds == "unplaced")
    left_out = cohort.variants["CHR"][~used].value_counts(sort=False).to_dict()
    listed = ", ".join(f"{count} on {name}" for name, count in left_out.items())
    if not used.any():
        raise InputError(
            f"No autosomal variants are left ({listed}); X, Y, XY and MT do not count towards "
            "similarity. If these are autosomes, give their number with --chr-set."
        )
    if left_out:
        log.info("Left out sex-chromosome and mitochondrial variants: %s.", listed)
    run.record |= {"variants_used": int(used.sum()), "variants_left_out": left_out}
    return cohort.take(used) if left_out else cohort


def whole_matrix(run: Run, genotypes: Genotypes, remedy: str) -> np.ndarray:
    n = genotypes.n_samples
    run.require_memory(4 * n * n + sharing_bytes(min(n, 2 * TILE), run.threads.count), remedy)
    side = _side(run, n, held=4 * n * n)
    if side >= n:
        return next(_panels(run, genotypes, side))[2]
    matrix = np.empty((n, n), np.float32)
    for rows, columns, panel in _panels(run, genotypes, side):
        matrix[rows, columns], matrix[columns, rows] = panel, panel.T
    return matrix


def _side(run: Run, n: int, held: int = 0) -> int:
    """The side of the largest panels that fit beside `held` bytes."""
    if run.workers is not run.threads:
        share = n / math.sqrt(4 * run.workers.count)
        return min(math.ceil(share / TILE) * TILE, _REMOTE_SIDE)
    if n <= _WHOLE_UP_TO and sharing_bytes(n, run.threads.count) <= run.spare_memory:
        return math.ceil(n / TILE) * TILE
    side = _WHOLE_UP_TO // 2 // TILE * TILE
    while side > TILE and held + sharing_bytes(2 * side, run.threads.count) > run.spare_memory:
        side -= TILE
    need = held + sharing_bytes(min(2 * side, n), run.threads.count)
    run.require_memory(need, "Raise --memory, or lower --threads.")
    return side


def _panels(run: Run, genotypes: Genotypes, side: int) -> Iterator[Panel]:
    across = math.ceil(genotypes.n_samples / side)
    if across == 1 and run.workers is run.threads:
        with run.stage("similarity"):
            matrix = allele_sharing(genotypes, run.threads, partial(run.progress, "Allele sharing"))
        yield slice(0, len(matrix)), slice(0, len(matrix)), matrix
        return
    panels = sharing_panels(genotypes, side, *run.outer_and_inner())
    for _ in run.track(range(total := across * (across + 1) // 2), total, "Allele sharing"):
        with run.stage("similarity"):
            panel = next(panels)
        yield panel
        del panel


def _fingerprinted(run: Run, ids: pd.DataFrame, panels: Iterable[Panel]) -> Iterator[Panel]:
    """Note what the matrix holds, so that its files in other formats are kept only if current."""
    digest = zlib.crc32(ascii(ids.to_numpy().tolist()).encode())
    for panel in panels:
        digest = zlib.crc32(panel[2].data, digest)
        yield panel
        del panel
    run.record["content"] = f"{digest:08x}"
