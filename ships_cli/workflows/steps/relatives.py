"""A cohort's close relatives: found from its genotypes, or taken from a saved `ships kinship`."""

from collections import Counter
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING, Any, TypedDict

import numpy as np
import pandas as pd

from ships_cli.algebra.kinship.relatives import (
    DEGREES,
    STEPS,
    Relatives,
    Request,
    degree_for_components,
)
from ships_cli.algebra.products import standardise
from ships_cli.algebra.store import PackedStore
from ships_cli.errors import InputError
from ships_cli.genotypes.map_order import Extent, Layout
from ships_cli.genotypes.view import Genotypes
from ships_cli.io.genotypes.filesets import Cohort
from ships_cli.io.genotypes.plink_tables import id_order, sample_ids
from ships_cli.io.paths import PathLike
from ships_cli.io.results.files import load_results
from ships_cli.io.tables import id_matching
from ships_cli.io.tables.reading import Row
from ships_cli.workflows.run import Run, log
from ships_cli.workflows.steps.store import packed_cohort

if TYPE_CHECKING:
    from ships_cli.algebra.kinship.listing import Listed
    from ships_cli.algebra.kinship.search import Measured

_ENOUGH_UNRELATED, _ENOUGH_UNRELATED_SHARE = 100, 0.15  # either will do
_PAIR_BYTES = 300
_ORDERING_CALLS, _ORDERING_VARIANTS = 1 << 22, 512  # the second at least
DECIMALS = 7  # that a saved table keeps, so that it gives the same families
FEW_STRETCHES = (
    "The variants behave as few independently inherited stretches, as in one region or chromosome, "
    "or after a severe bottleneck. Strangers can then share as much as relatives do."
)


class RelativesRecord(TypedDict):
    relatives: dict[str, Any]


@dataclass(frozen=True)
class Found:
    """`listed` and `measured` count samples by their place in `order`, which has cohort rows."""

    relatives: Relatives  # its pairs are those of `listed`, in the same order
    listed: "Listed"
    measured: "Measured"
    order: np.ndarray
    missing: np.ndarray  # each row's share of missing calls

    @property
    def limits(self) -> dict[str, Any]:
        return {
            "least_detectable_kinship": round(self.listed.least_detectable, 4),
            "few_stretches": self.listed.few_stretches,
        }


def find_relatives(
    run: Run, cohort: Cohort, saved: PathLike | None = None, degree: int | None = None
) -> tuple[Relatives, RelativesRecord]:
    """Pairs up to that degree, by autosomal variants (all variants, if there are no autosomes).
    The default is the degree that principal components need.

    Where a few large families would leave next to no unrelated samples, as in a herd of half
    siblings, they are the cohort's structure: the most distant degrees are then left out.
    Pack the cohort first if later steps read its genotypes too.
    """
    degree = degree_for_components(len(cohort.samples)) if degree is None else degree
    request = Request(degree, pairs_only=True)
    if saved is None:
        found = search_relatives(run, cohort, request)
        relatives, source = found.relatives, found.limits
    else:
        relatives, source = _saved_relatives(run, cohort, saved, degree)
        if source["few_stretches"]:  # a saved run does not list them
            lookalikes = search_relatives(run, cohort, request).relatives.lookalikes
            relatives = replace(relatives, lookalikes=lookalikes)
    if source["few_stretches"]:
        log.warning("%s Haplotypes that they share can also look like ancestry.", FEW_STRETCHES)
    enough = min(_ENOUGH_UNRELATED, _ENOUGH_UNRELATED_SHARE * len(cohort.samples))
    while degree and relatives.unrelated.sum() < enough:
        degree -= 1
        log.info("Nearly all samples are related, so only pairs up to degree %d count.", degree)
        relatives = relatives.up_to(degree)
    record = summarise(relatives)
    log.info(
        "Relatives: %d pairs among %d samples; the unrelated set has %d.",
        *(len(relatives.first), record["related_samples"], record["unrelated_samples"]),
    )
    return relatives, RelativesRecord(relatives={"degree": degree, **record, **source})


def summarise(relatives: Relatives) -> dict[str, Any]:
    pairs, sizes = Counter(relatives.degree), np.bincount(relatives.family)
    return {
        "pairs": {name: pairs[name] for name in DEGREES},
        "related_samples": int(relatives.related.sum()),
        "unrelated_samples": int(relatives.unrelated.sum()),
        "families": int(np.sum(sizes > 1)),
        "largest_family": int(sizes.max()),
    }


def search_relatives(run: Run, cohort: Cohort, request: Request) -> Found:
    from ships_cli.algebra.kinship.listing import list_relatives
    from ships_cli.algebra.kinship.search import measure, search_bytes

    layout = Layout.of_autosomes(cohort.variants)
    rows = layout.rows
    need = search_bytes(len(cohort.samples), len(rows), request.king)
    run.require_memory(need, "Finding relatives needs that. Raise --memory, or use fewer samples.")
    spare, genotypes = run.spare_memory, cohort.genotypes.take(rows)
    if not isinstance(genotypes.source, PackedStore):
        calls = Cohort(cohort.samples, cohort.variants.iloc[rows], cohort.all_variants, genotypes)
        genotypes = packed_cohort(run, calls, need).genotypes

    def track(done: int, total: int, pairs: int) -> None:
        run.progress("Relatives", done, total)
        remedy = f"At least {pairs:,} pairs of samples may be related. Raise --memory."
        run.require_memory(need + _PAIR_BYTES * pairs, remedy)

    with run.stage("relatives"):
        order = _shuffled(run, cohort.samples, genotypes)
        genotypes = genotypes.take(samples=order)
        extent, sought = layout.extent, request
        if extent is not Extent.GENOME and not request.king:  # a short genome shows in more degrees
            sought = replace(request, degree=max(request.degree, 2))
        measured = measure(genotypes, sought, run.threads, run.workers, track)
        listed = list_relatives(measured, genotypes, request, extent, run.threads)
        listed = replace(listed, kinship=listed.kinship.round(DECIMALS))
        missing = (1 - measured.sums.calls / len(rows))[np.argsort(order)].round(DECIMALS)
        ranks = _preference(order, missing, order[listed.pairs])
        relatives = Relatives.of(order[listed.pairs], listed.kinship, listed.degree, ranks)
        relatives = replace(relatives, lookalikes=order[listed.lookalikes])
    run.hold(run.spare_memory - spare)  # a store that was filled here is freed here
    return Found(relatives, listed, measured, order, missing)


def _shuffled(run: Run, samples: pd.DataFrame, genotypes: Genotypes) -> np.ndarray:
    """A random order that follows from the calls, and not from the file's order or alleles.
    IDs only decide between samples that are the same."""
    few = genotypes.thinned(max(_ORDERING_CALLS // len(samples), _ORDERING_VARIANTS))
    if not isinstance(few.source, PackedStore):
        few = Genotypes.of(PackedStore.fill(few, run.threads))
    x, rng = standardise(few, run.threads, "none"), np.random.default_rng(0)
    # Whole numbers add up exactly. Counted from the commoner homozygote, they ignore the coding.
    x = replace(x, mean=2.0 * (x.mean > 1), scale=np.sign(1 - x.mean))
    keys = x.transposed_times(rng.integers(-999, 1000, (x.shape[0], 2)).astype(float))
    _, keys, sizes = np.unique(keys @ [1, 2.0**26], return_inverse=True, return_counts=True)
    tied, names = np.flatnonzero(sizes[keys] > 1), np.zeros(len(keys), int)
    if len(tied):
        names[tied[id_order(samples.iloc[tied])]] = np.arange(len(tied))
    return np.argsort(keys * len(keys) + names)[rng.permutation(len(keys))]


def _preference(order: np.ndarray, missing: np.ndarray, pairs: np.ndarray) -> np.ndarray:
    """Each sample's rank for the unrelated set: among relatives, the best called come first."""
    keys = np.zeros(len(order))
    keys[pairs] = missing[pairs]
    return np.argsort(order[np.argsort(keys[order], kind="stable")])


def _saved_relatives(
    run: Run, cohort: Cohort, name: PathLike, degree: int
) -> tuple[Relatives, dict[str, Any]]:
    saved = load_results(name, "kinship")
    run.protect(*(saved.prefix + ending for ending in saved.record["files"]))
    samples, table = saved.table(".samples.tsv"), saved.table(".tsv")
    ids, roster = sample_ids(samples), id_matching.Roster(cohort.samples)
    layout = id_matching.Layout(0, 1, None, [Row(*row) for row in enumerate(ids)])
    matches = id_matching.match_rows(saved.path(".samples.tsv"), layout, roster)
    rows = {ids[row.line]: sample for row, sample in matches}
    missing = np.full(len(cohort.samples), np.nan)
    missing[list(rows.values())] = samples["MISSING"].to_numpy()[[row.line for row, _ in matches]]
    if len(unknown := np.flatnonzero(np.isnan(missing))):
        raise InputError(
            f"{saved.path('.samples.tsv')} lacks {len(unknown):,} of the {len(missing):,} samples, "
            f"such as {' '.join(roster.ids[unknown[0]])}, so their relatives are not known. Run "
            "ships kinship on all of them, or leave --kinship out."
        )
    if saved.record["degree"] < degree:
        log.warning("%s lists relatives only up to degree %d.", name, saved.record["degree"])
    ends = (zip(table[f"FID{end}"], table[f"IID{end}"], strict=True) for end in "12")
    pairs = np.array([[rows.get(sample, -1) for sample in end] for end in ends], int).T
    used = (pairs >= 0).all(axis=1) & (table["DEGREE"].map(STEPS) <= degree).to_numpy()
    autosomal = cohort.genotypes.take(Layout.of_autosomes(cohort.variants).rows)
    ranks = _preference(_shuffled(run, cohort.samples, autosomal), missing, pairs[used])
    kinship, degrees = table["KINSHIP"].to_numpy(float), table["DEGREE"].to_numpy(object)
    relatives = Relatives.of(pairs[used], kinship[used], degrees[used], ranks)
    limits = {
        "least_detectable_kinship": saved.record["least_detectable_kinship"],
        "few_stretches": saved.record.get("few_stretches", False),
    }
    return relatives, {"saved": str(saved.path("").absolute()), **limits}
