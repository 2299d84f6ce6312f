"""`ships segment`: adjacency-constrained clustering of any similarity or dissimilarity."""

from collections.abc import Sequence
from dataclasses import asdict, dataclass, replace
from typing import Any, TypedDict, Unpack

import numpy as np
import pandas as pd

from ships_cli.blocks.cuts import Cut, Select, block_means, cut_tree
from ships_cli.blocks.segments import (
    Similarity,
    default_width,
    looks_like_contacts,
    looks_like_distances,
)
from ships_cli.errors import InputError
from ships_cli.io.genotypes.chromosomes import on_chromosomes
from ships_cli.io.matrices.binned import UNNAMED, Matrix, file_of, read_matrix
from ships_cli.io.paths import PathLike
from ships_cli.workflows.options import Resources
from ships_cli.workflows.run import Run, start_run
from ships_cli.workflows.run import log as logger
from ships_cli.workflows.steps.block_cut import check_cut

# The raw band, Ward's copy, and masks or the gap rule's shuffled copy.
_BYTES_PER_ENTRY = 26


@dataclass(frozen=True)
class SegmentResult:
    segments: pd.DataFrame
    merges: pd.DataFrame
    gap: pd.DataFrame | None


class ChromosomeRecord(TypedDict):
    bins: int
    band: int
    diagonal_shift: float
    segments: int


def segment(
    matrix: PathLike | np.ndarray,
    out: PathLike | None = None,
    *,
    bins: PathLike | None = None,
    first_bin: int | None = None,
    resolution: int | None = None,
    balance: bool = False,
    dissimilarity: bool | None = None,
    log: bool | None = None,
    band: int | None = None,
    select: Select | None = None,
    k: int | None = None,
    fraction: float | None = None,
    min_similarity: float | None = None,
    max_size: int | None = None,
    max_kb: float | None = None,
    chr: str | int | Sequence[str | int] | None = None,
    **resources: Unpack[Resources],
) -> SegmentResult:
    """Cut each chromosome of a matrix into segments of neighbouring bins.

    `matrix` is a square array, or a file: dense text, .npy, triplets, .cool or .mcool.
    """
    if select in ("local", "independent"):
        raise InputError(f"--select {select} is for genotypes. Choose another, or use ld-blocks.")
    if band is not None and band < 1:
        raise InputError(f"--band must be at least 1, not {band}.")
    cut = Cut(select, k, fraction, min_similarity, max_size, max_kb)

    with start_run("segments", out, resources) as run:

        def reserve(n_rows: int) -> None:
            run.require_memory(8 * n_rows**2, "Give the matrix as .npy, or raise --memory.")
            run.hold(8 * n_rows**2)

        run.protect(None if isinstance(matrix, np.ndarray) else file_of(matrix), bins)
        with run.stage("read"):
            source = read_matrix(matrix, bins, first_bin, resolution, balance, reserve)
        source, chromosomes = _choose_chromosomes(source, chr)
        sizes = {name: items.stop - items.start for name, items in chromosomes.items()}
        check_cut(cut, sizes)
        widths = {name: max(1, min(band or default_width(n), n - 1)) for name, n in sizes.items()}
        largest = max(sizes, key=lambda name: sizes[name] * widths[name])
        run.require_memory(_BYTES_PER_ENTRY * sizes[largest] * widths[largest], "Lower --band.")
        logger.info("Read %d bins on %d chromosome(s).", sum(sizes.values()), len(sizes))
        if source.first_bin is not None:
            logger.info("The triplets number their bins from %d.", source.first_bin)
        if band is None and widths[largest] < sizes[largest] - 1:
            logger.info("Comparing bins up to %d apart; --band changes that.", widths[largest])
        if log is None and min_similarity is not None:  # the limit is on the values as given
            log = False
        dissimilarity, log = _kind_of_values(source, chromosomes[largest], dissimilarity, log)
        if cut.rule is None:
            # Contacts decay with distance inside a domain too, and only the gap's null knows that.
            cut = replace(cut, select="gap" if log else "broken-stick")
        if dissimilarity and min_similarity is not None:
            raise InputError("--min-similarity does not apply to dissimilarities. Leave it out.")

        job = _Job(run, source, cut, dissimilarity, log)
        tracked = run.track(chromosomes.items(), len(chromosomes), "Segmenting")
        done = {name: job.segment(name, items, widths[name]) for name, items in tracked}
        result = _joined([part for part, _ in done.values()])
        records = {name: record for name, (_, record) in done.items()}
        run.describe(
            {"dissimilarity": dissimilarity, "log": log, "balance": balance},
            {"cut": asdict(cut) | {"min_ld": None, "min_similarity": min_similarity}},
            {"chromosomes": records},
        )

        run.write_table(".tsv", result.segments)
        run.write_table(".bed", result.segments[["CHR", "START", "END", "SEGMENT"]], header=False)
        run.write_table(".merges.tsv", result.merges)
        if result.gap is not None:
            run.write_table(".gap.tsv", result.gap)
        _summarise(result, records)
        if cut.select and len(result.segments) == len(sizes):
            logger.info("No boundary stands out; --k or --max-size cuts regardless.")
        return result


def _choose_chromosomes(source: Matrix, wanted: Any) -> tuple[Matrix, dict[str, slice]]:
    found = source.chromosomes()
    if wanted in (None, ()):
        return source, found
    if list(found) == [UNNAMED]:  # the file names no chromosome, so --chr does
        name = str(wanted if isinstance(wanted, str | int) else wanted[0])
        source = replace(source, bins=source.bins.assign(CHR=name))
        return source, source.chromosomes()
    names = pd.DataFrame({"CHR": list(found), "KIND": "autosome"})
    kept = names.CHR[on_chromosomes(names, wanted, None)]
    if kept.empty:
        known = ", ".join(list(found)[:30])
        raise InputError(f"--chr matches no chromosome of the matrix. Choose from {known}.")
    return source, {name: found[name] for name in kept}


def _kind_of_values(
    source: Matrix, items: slice, dissimilarity: bool | None, log: bool | None
) -> tuple[bool, bool]:
    """The two options as given, or else as the values of one chromosome suggest."""
    if dissimilarity or (dissimilarity is not None and log is not None):
        return dissimilarity, bool(log)
    n_items = items.stop - items.start
    raw = source.store.band(items, max(1, min(default_width(n_items), n_items - 1)))
    if dissimilarity is None and not source.contacts and looks_like_distances(raw):
        logger.warning(
            "The diagonal is 0 and neighbours are not the highest, so the matrix is read as "
            "dissimilarities. Give --similarity if that is wrong."
        )
        return True, bool(log)
    if log is None and not (raw < 0).any() and (source.contacts or looks_like_contacts(raw)):
        logger.info("The values are taken for contacts, so log(1 + value) is used; see --no-log.")
        return False, True
    return False, bool(log)


@dataclass(frozen=True)
class _Job:
    run: Run
    source: Matrix
    cut: Cut
    dissimilarity: bool
    log: bool

    def similarity(self, items: slice, width: int) -> Similarity:
        raw = self.source.store.band(items, width)
        lowest = np.nanmin(raw, initial=0)
        if lowest < 0 and (self.log or self.dissimilarity):
            option = "--log" if self.log else "--dissimilarity"
            raise InputError(
                f"{self.source.store.name} holds {lowest:g}, and {option} needs values from 0 up. "
                "Leave that option out."
            )
        if self.log:
            np.log1p(raw, out=raw)
        return Similarity.of_distances(raw) if self.dissimilarity else Similarity.of(raw)

    def segment(
        self, name: str, items: slice, width: int
    ) -> tuple[SegmentResult, ChromosomeRecord]:
        with self.run.stage("band"):
            similarity = self.similarity(items, width)
        with self.run.stage("tree"):
            tree = similarity.tree()
        bins = self.source.bins.iloc[items]
        start, end = bins.START.to_numpy(), bins.END.to_numpy()
        cut, gap = self.cut, None
        if cut.select == "gap":
            curve, k = similarity.gap(tree, self.run.seed)
            cut, gap = replace(cut, select=None, k=k), curve.table(k)
            gap.insert(0, "CHR", name)
        starts = cut_tree(tree, cut, (start + 1, end))
        last = np.append(starts[1:], tree.n_items)
        means = block_means(tree, starts)
        if self.dissimilarity:
            means = np.sqrt(2 * np.maximum(similarity.diagonal[0] - means, 0))
        segments = {
            "SEGMENT": [f"{name}_S{number}" for number in range(1, len(starts) + 1)],
            **{"CHR": name, "START": start[starts], "END": end[last - 1], "NBINS": last - starts},
            **{"FIRST_BIN": starts + 1, "LAST_BIN": last, "MEAN": means},
        }
        steps = np.arange(1, tree.n_items)
        merges = {"CHR": name, "STEP": steps, "BOUNDARY": tree.boundary, "HEIGHT": tree.height}
        record: ChromosomeRecord = {
            "bins": tree.n_items,
            "band": width,
            "diagonal_shift": similarity.shift,
            "segments": len(starts),
        }
        return SegmentResult(pd.DataFrame(segments), pd.DataFrame(merges), gap), record


def _joined(parts: list[SegmentResult]) -> SegmentResult:
    gaps = [part.gap for part in parts if part.gap is not None]
    return SegmentResult(
        pd.concat([part.segments for part in parts], ignore_index=True),
        pd.concat([part.merges for part in parts], ignore_index=True),
        pd.concat(gaps, ignore_index=True) if gaps else None,
    )


def _summarise(result: SegmentResult, chromosomes: dict[str, ChromosomeRecord]) -> None:
    if shift := max(facts["diagonal_shift"] for facts in chromosomes.values()):
        logger.info(
            "Some pairs are more alike than their bins are to themselves, so up to %.4g was added "
            "to the diagonal. That raises every height and leaves the order of merges alone.",
            shift,
        )
    sizes = result.segments.NBINS
    logger.info("Found %d segments; the median has %g bins.", len(sizes), sizes.median())
