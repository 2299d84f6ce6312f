"""The default method: SHIPS with a null that is measured in each node."""

from dataclasses import dataclass, replace

import numpy as np

from ships_cli.algebra.sharing import allele_sharing
from ships_cli.genotypes.view import Genotypes
from ships_cli.population.calibrated.artefacts import Variants, find_artefacts, same_frequencies
from ships_cli.population.calibrated.hierarchy import Hierarchy
from ships_cli.population.calibrated.relatives import Baseline, find_relatives, measure_baseline
from ships_cli.population.calibrated.search import find_groups
from ships_cli.population.calibrated.splitting import Splitter
from ships_cli.population.groups import Groups
from ships_cli.population.matrices import canonical_order, row_bands
from ships_cli.runtime.parallel import SERIAL, Threads

_RETRIES = 3
_NEARLY_COMPLETE = 0.95  # then every pair has about the same share of its calls in a region


@dataclass(frozen=True)
class Populations:
    """What the search found, before the tree is extended and cut."""

    groups: Groups  # relatives that were held out, and outliers, are unplaced
    related: np.ndarray
    order: np.ndarray
    split: Splitter  # its similarity leaves the discounted variants out
    n_snps: int | None
    discounted: tuple[slice, ...] = ()
    uneven_variants: int = 0
    used: np.ndarray | None = None  # the variants behind that similarity, given genotypes


def find_populations(
    similarity: np.ndarray,
    threads: Threads = SERIAL,
    n_snps: int | None = None,
    baseline: Baseline | None = None,
    start: np.ndarray | int = 0,
) -> Populations:
    """From the matrix alone. `start` has labels to go on from."""
    order, split = canonical_order(similarity), Splitter(similarity, threads)
    relatives = find_relatives(similarity, order, baseline, threads)
    groups = find_groups(split, order, relatives.core, n_snps, start)
    return Populations(groups, relatives.related, order, split, n_snps)


def find_checked_populations(
    similarity: np.ndarray, threads: Threads, genotypes: Genotypes, chromosomes: np.ndarray | None
) -> Populations:
    """With genotypes, a split that rests on a few variants must be found again without them."""
    total = genotypes.n_variants
    chromosomes = np.zeros(total, int) if chromosomes is None else chromosomes
    in_region, uneven = np.zeros(total, bool), 0
    used, start = np.arange(total), np.zeros(len(similarity), np.intp)
    variants = Variants.of(genotypes, chromosomes, threads)
    for retry in range(_RETRIES + 1):
        baseline = measure_baseline(variants.survey, threads)
        found = find_populations(similarity, threads, len(used), baseline, start)
        if retry == _RETRIES:
            break
        tree, _ = Hierarchy(found.groups, len(used)).pruned(found.groups.count)
        artefacts = find_artefacts(variants, tree, found.order, threads)
        kept = ~artefacts.uneven
        for region in artefacts.regions:
            kept[region] = False
        if kept.all() or not kept[variants.surveyed].any():
            break
        uneven += int(artefacts.uneven.sum())
        for region in artefacts.regions:
            in_region[used[region.start] : used[region.stop - 1] + 1] = True
        complete = baseline.called.min() >= _NEARLY_COMPLETE * variants.survey.n_variants
        similarity = _without(similarity, variants.genotypes, kept, complete, threads)
        variants, used, start = variants.take(kept), used[kept], found.groups.placed()
    while pairs := same_frequencies(
        variants.survey, found.groups, baseline.distance, found.order, threads
    ):
        found.groups.merge(pairs)
    regions = _runs(in_region, chromosomes)
    return replace(found, discounted=regions, uneven_variants=uneven, used=used)


def _without(
    similarity: np.ndarray, genotypes: Genotypes, kept: np.ndarray, complete: bool, threads: Threads
) -> np.ndarray:
    """Allele sharing at the `kept` variants. With few missing calls, the others are subtracted."""
    subtract = complete and kept.mean() > 0.5
    other = allele_sharing(genotypes.take(~kept if subtract else kept), threads)
    weight = np.float32(np.count_nonzero(~kept) / np.count_nonzero(kept))

    def combine(band: slice) -> None:
        rows, before = other[band], similarity[band]
        np.copyto(rows, before, where=np.isnan(rows))
        if subtract:
            rows[:] = before + weight * (before - rows)

    threads.run(combine, row_bands(*other.shape))
    return other


def _runs(marked: np.ndarray, chromosomes: np.ndarray) -> tuple[slice, ...]:
    joined = marked[:-1] & marked[1:] & (chromosomes[:-1] == chromosomes[1:])
    starts = np.flatnonzero(marked & ~np.append(False, joined))
    stops = np.flatnonzero(marked & ~np.append(joined, False)) + 1
    return tuple(map(slice, starts.tolist(), stops.tolist()))
