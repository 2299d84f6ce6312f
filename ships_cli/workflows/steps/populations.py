"""The ways from an input to a clustering: a given matrix, the full matrix, or landmarks."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from hashlib import blake2s
from typing import NotRequired, TypedDict

import numpy as np
import pandas as pd

from ships_cli.algebra.kinship.relatives import Relatives
from ships_cli.errors import InputError
from ships_cli.io.genotypes.filesets import Cohort
from ships_cli.io.genotypes.plink_tables import sample_ids
from ships_cli.io.matrices.samples import SampleMatrix
from ships_cli.population.calibrated.genome_wide import genome_wide_bytes
from ships_cli.population.calibrated.relatives import (
    ClosePairs,
    without_isolates,
    without_small_families,
)
from ships_cli.population.calibrated.splitting import Require
from ships_cli.population.clustering import Clustering, ClusterSettings, find_clusters
from ships_cli.population.completion import as_similarity, fill_unknown
from ships_cli.population.coverage import comparable_samples
from ships_cli.population.groups import tables_bytes
from ships_cli.population.landmarks.search import LandmarkSearch
from ships_cli.population.landmarks.tree import cluster_by_landmarks, landmark_bytes
from ships_cli.population.matrices import block
from ships_cli.population.tree import cluster_names
from ships_cli.workflows.overlap import beside
from ships_cli.workflows.run import Run, log
from ships_cli.workflows.steps.cohort import without_sex_chromosomes
from ships_cli.workflows.steps.compared_variants import compared_variants
from ships_cli.workflows.steps.sharing import whole_matrix

ROUTES = ("auto", "exact", "landmarks")
EXACT_UP_TO = 20_000  # samples. Fixed, so that the machine never changes the result.
LANDMARKS = 2000
_LEAST_LANDMARKS = 20
_MOST_SEARCHED_ALONE = 6000  # samples. Up to here the search is mostly Python.
_OTHER_WORK_BYTES = 512 << 20
_USE_LANDMARKS = "Raise --memory. In ships cluster, --route landmarks needs no full matrix."


@dataclass(frozen=True)
class Route:
    name: str = "auto"
    landmarks: int | None = None

    def __post_init__(self) -> None:
        if self.name not in ROUTES:
            raise InputError(f"--route {self.name} is unknown. Use one of {', '.join(ROUTES)}.")
        if self.landmarks is not None and self.landmarks < _LEAST_LANDMARKS:
            raise InputError(f"--landmarks must be at least {_LEAST_LANDMARKS}.")

    def uses_landmarks(self, n_samples: int, method: str) -> bool:
        if self.name == "landmarks" and method == "paper":
            raise InputError("--method paper needs the full matrix. Leave out --route landmarks.")
        large = n_samples > EXACT_UP_TO and method != "paper"
        return large if self.name == "auto" else self.name == "landmarks"


class RouteRecord(TypedDict):
    route: str
    landmarks: NotRequired[int]
    variants_compared: NotRequired[int]
    matrix_kind: NotRequired[str]


@dataclass(frozen=True)
class PopulationFit:
    """Per-sample arrays cover the samples that are `placed`; the others have too few calls."""

    record: RouteRecord
    placed: np.ndarray
    clustering: Clustering
    reference: np.ndarray  # the placed samples that `similarity` covers
    similarity: np.ndarray
    variants: np.ndarray  # rows of the cohort that it rests on, as the artefacts count them
    pairs: ClosePairs | None = None  # the relatives among the placed samples, given genotypes


def close_pairs(relatives: Relatives, degree: int = 2) -> ClosePairs:
    """Also where nearly everyone is related: large families are then clusters of their own."""
    relatives = relatives.whole or relatives
    close = relatives.within(degree)
    return ClosePairs(relatives.first[close], relatives.second[close])


def alike_pairs(relatives: Relatives) -> ClosePairs:
    """Close relatives and lookalikes: either kind would make small clusters of its own."""
    return ClosePairs(
        *np.hstack([close_pairs(relatives), (relatives.whole or relatives).lookalikes.T])
    )


def matrix_bytes(n_samples: int) -> int:
    """The matrix, and the copies of its largest nodes."""
    return 9 * n_samples**2


def check_route(run: Run, cohort: Cohort, settings: ClusterSettings, route: Route) -> int:
    """Refuse what cannot be done, before any work. Returns the bytes that it will need."""
    n = len(cohort.samples)
    settings.check(n, len(cohort.variants))
    need, remedy = matrix_bytes(n) + genome_wide_bytes(n), _USE_LANDMARKS
    if route.uses_landmarks(n, settings.method):
        need = landmark_bytes(n, route.landmarks or LANDMARKS, run.threads.count)
        remedy = "Lower --landmarks or --threads."
    run.require_memory(need, remedy)
    return need


def fit_genotypes(
    run: Run,
    cohort: Cohort,
    relatives: Relatives,
    settings: ClusterSettings,
    route: Route,
    other_work: Callable[[Run], object] | None = None,
) -> PopulationFit:
    """`other_work` is done first, or `beside` a search that would leave the threads idle."""
    if other_work and not _leaves_threads_idle(run, len(cohort.samples), settings, route):
        other_work(run)
        other_work = None
    with run.stage("filters"):
        placed = comparable_samples(cohort.genotypes, run.threads)
    cohort = cohort if placed.all() else cohort.take(samples=placed)
    check_route(run, cohort, settings, route)
    thin_below = 0 if settings.method == "paper" else settings.tuning.thin_below
    rows, chromosomes = compared_variants(run, cohort, thin_below)
    genotypes, n = cohort.genotypes.take(rows), len(cohort.samples)
    with run.stage("relatives"):
        pairs = without_isolates(alike_pairs(relatives).among(placed), genotypes, run.threads)
    record = RouteRecord(route="exact", variants_compared=len(rows))
    if route.uses_landmarks(n, settings.method):
        count = route.landmarks or LANDMARKS
        log.info("Route: landmarks, %d drawn afresh in each node of the %d samples.", count, n)
        with run.stage("clusters"):
            keys = _sample_keys(cohort.samples)
            core = without_small_families(pairs, np.argsort(keys))
            search = LandmarkSearch(
                *(genotypes, chromosomes, keys, core, count, run.seed, run.threads, run.workers),
                progress=partial(run.progress, "Placing samples"),
                require=_room(run, partial(landmark_bytes, n, count, run.threads.count)),
            )
            found, drawn, similarity = cluster_by_landmarks(search, settings)
        record |= {"route": "landmarks", "landmarks": count}
        return PopulationFit(record, placed, found, drawn, similarity, rows, pairs)
    log.info("Route: exact, on all pairs of %d samples at %d variants.", n, len(rows))
    similarity = whole_matrix(run, genotypes, _USE_LANDMARKS)
    with run.stage("clusters"), beside(run, other_work) as threads:
        fill_unknown(similarity)
        found = find_clusters(
            similarity,
            settings,
            threads,
            genotypes,
            chromosomes,
            None,
            run.workers,
            pairs,
            _matrix_room(run, n),
        )
    return PopulationFit(record, placed, found, np.arange(n), similarity, rows, pairs)


def _leaves_threads_idle(run: Run, n: int, settings: ClusterSettings, route: Route) -> bool:
    exact = settings.method != "paper" and not route.uses_landmarks(n, settings.method)
    room = run.spare_memory > matrix_bytes(n) + genome_wide_bytes(n) + _OTHER_WORK_BYTES
    return exact and room and run.threads.count > 1 and n <= _MOST_SEARCHED_ALONE


def fit_matrix(run: Run, matrix: SampleMatrix, settings: ClusterSettings) -> PopulationFit:
    n = len(matrix.samples)
    settings.check(n, matrix.n_snps)
    run.require_memory(matrix_bytes(n), "Give the genotypes instead, or raise --memory.")
    record = RouteRecord(route="matrix", matrix_kind=as_similarity(matrix.values))
    log.info("Read a %s matrix of %d samples.", record["matrix_kind"], n)
    placed, similarity = _comparable(run, matrix.values)
    with run.stage("clusters"):
        found = find_clusters(
            similarity,
            settings,
            run.threads,
            n_snps=matrix.n_snps,
            workers=run.workers,
            require=_matrix_room(run, n),
        )
    return PopulationFit(
        record, placed, found, np.arange(len(similarity)), similarity, np.arange(0)
    )


@dataclass(frozen=True)
class DefaultClusters:
    labels: np.ndarray  # for each sample, from 0; -1 for one with too few calls
    tree_order: np.ndarray  # the labels, from left to right in the tree

    @property
    def names(self) -> np.ndarray:
        """For each sample: C1, C2, ..., or None."""
        return cluster_names(self.labels)


def default_clusters(
    run: Run,
    cohort: Cohort,
    relatives: Relatives,
    other_work: Callable[[Run], object] | None = None,
) -> DefaultClusters:
    """The CLUSTER column that `ships cluster` gives this cohort."""
    cohort, _ = without_sex_chromosomes(cohort)
    fit = fit_genotypes(run, cohort, relatives, ClusterSettings(seed=run.seed), Route(), other_work)
    found, labels = fit.clustering.labels, np.full(len(fit.placed), -1)
    labels[fit.placed] = found
    return DefaultClusters(labels, pd.unique(found[fit.clustering.tree.leaf_order()]))


def _room(run: Run, need: Callable[[int], int]) -> Require:
    def require(n_groups: int) -> None:
        remedy = f"That is because the samples fall into {n_groups:,} groups. Raise --memory."
        run.require_memory(need(n_groups), remedy)

    return require


def _matrix_room(run: Run, n: int) -> Require:
    return _room(run, lambda n_groups: 4 * n * n + tables_bytes(n_groups, n))


def _comparable(run: Run, similarity: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    placed = fill_unknown(similarity) | (len(similarity) == 1)
    if not placed.any():
        raise InputError("The matrix has no value for any pair of samples. Check it.")
    if placed.all():
        return placed, similarity
    return placed, block(similarity, np.flatnonzero(placed), run.threads)


def _sample_keys(samples: pd.DataFrame) -> np.ndarray:
    """Draws follow the IDs, so the order of the samples does not matter."""
    if samples["IID"].is_unique:  # as in a VCF, which has no FIDs
        samples = samples.assign(FID=samples["IID"])
    digests = [blake2s(b"(%a, %a)" % pair).digest() for pair in sample_ids(samples)]
    return np.frombuffer(b"".join(digests), "<u8")[::4]
