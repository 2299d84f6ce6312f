"""Find populations in a similarity matrix, by either method."""

from dataclasses import dataclass, field, replace
from typing import NamedTuple

import numpy as np

from ships_cli.algebra.gap import GapCurve
from ships_cli.errors import InputError
from ships_cli.genotypes.view import Genotypes
from ships_cli.population.calibrated.artefacts import Artefact
from ships_cli.population.calibrated.evidence import separation
from ships_cli.population.calibrated.hierarchy import (
    Hierarchy,
    SplitRecord,
    evidence_columns,
    evidence_gap,
)
from ships_cli.population.calibrated.levels import Levels
from ships_cli.population.calibrated.populations import (
    Populations,
    find_checked_populations,
    find_populations,
)
from ships_cli.population.calibrated.relatives import (
    ClosePairs,
    pairs_in_matrix,
    without_small_families,
)
from ships_cli.population.calibrated.small_groups import has_small_groups
from ships_cli.population.calibrated.splitting import Require, Splitter, unlimited
from ships_cli.population.calibrated.thresholds import INTERMEDIATE_MARGIN, NO_GAP, Tuning
from ships_cli.population.centroids import runners_up
from ships_cli.population.dispersion import dispersion_of, leaf_groups, within_dispersion
from ships_cli.population.groups import UNPLACED, Groups
from ships_cli.population.matrices import canonical_order
from ships_cli.population.outliers import find_outliers
from ships_cli.population.paper import paper_gap, paper_tree
from ships_cli.population.tree import Tree
from ships_cli.runtime.parallel import SERIAL, Threads, Workers

METHODS = ("calibrated", "paper")
PAPER_MAX_K = 50
_FINER_COLUMNS = 10
_LEAST_COLUMNS = 20


@dataclass(frozen=True)
class ClusterSettings:
    method: str = "calibrated"
    k: int | None = None
    max_k: int | None = None
    null_sets: int = 20
    seed: int = 0
    tuning: Tuning = field(default_factory=Tuning)

    def __post_init__(self) -> None:
        if self.method not in METHODS:
            raise InputError(f"--method {self.method} is unknown. Use {' or '.join(METHODS)}.")
        for option, value in ("--k", self.k), ("--max-k", self.max_k):
            if value is not None and value < 1:
                raise InputError(f"{option} is {value}. Give 1 or more, or leave it out.")
        if self.k and self.max_k and self.k > self.max_k:
            raise InputError(f"--k {self.k} is above --max-k {self.max_k}. Leave --max-k out.")
        if self.null_sets < 2:
            raise InputError("--null-sets is below 2. A standard error needs at least 2.")

    def check(self, n_samples: int, n_snps: int | None) -> None:
        """Refuse what cannot be done, before the similarities are computed."""
        if self.k and self.k > n_samples:
            raise InputError(f"--k {self.k} is above the {n_samples} samples. Ask for fewer.")
        if self.method == "paper" and n_snps is None and self.k is None:
            raise InputError(
                "The null of --method paper needs allele sharing and its SNP count, which this "
                "matrix does not give. Add --k, or use --method calibrated."
            )


class Counts(NamedTuple):
    """The number of clusters at each level. Each is a column of the pruning sequence."""

    broad: int
    cluster: int
    fine: int

    def cut_at(self, k: int) -> "Counts":
        """With `k` in the middle, and the others moved as far as nesting needs."""
        return Counts(min(self.broad, k), k, max(self.fine, k))


@dataclass(frozen=True)
class Clustering:
    """Per-sample arrays follow the rows of the similarity matrix."""

    tree: Tree
    k: int
    estimated: Counts
    gap: GapCurve
    runner_up: np.ndarray  # a label, or -1 when there is one cluster
    margin: np.ndarray
    flag: np.ndarray  # "outlier", "intermediate" or None
    reached_max_k: bool = False
    # Trailing columns of the Gap(k) table: row k - 1 describes the split that makes k clusters.
    evidence: dict[str, np.ndarray] = field(default_factory=dict)
    clines: tuple[tuple[int, int], ...] = ()  # pairs of labels with no gap between them
    artefacts: tuple[Artefact, ...] = ()  # variants that made a false split, and were left out
    small_groups: bool = False  # there is one cluster, but most samples are in a small group
    pairs: ClosePairs | None = None  # the relatives that the search of a matrix knew of

    @property
    def counts(self) -> Counts:
        return self.estimated.cut_at(self.k)

    @property
    def labels(self) -> np.ndarray:
        return self.tree.labels(self.k)


def find_clusters(
    similarity: np.ndarray,
    settings: ClusterSettings = ClusterSettings(),
    threads: Threads = SERIAL,
    genotypes: Genotypes | None = None,
    chromosomes: np.ndarray | None = None,
    n_snps: int | None = None,
    workers: Workers | None = None,
    relatives: ClosePairs | None = None,
    require: Require = unlimited,
) -> Clustering:
    """Cluster the samples of a symmetric, finite similarity matrix, which is left unchanged.

    `genotypes` are those behind the matrix, in map order, and `chromosomes` has an integer code
    for each of their variants. `n_snps` says that a matrix without genotypes is allele sharing.
    `workers` draw the null sets of the paper's method. Without `relatives`, the matrix gives them.
    """
    similarity = np.ascontiguousarray(similarity, np.float32)
    n_snps = genotypes.n_variants if genotypes else n_snps
    settings.check(len(similarity), n_snps)
    if settings.method == "paper":
        require(settings.max_k or settings.k or 1)
        return _paper(similarity, settings, threads, workers or threads, n_snps)
    split = Splitter(similarity, threads, n_snps, require)
    found, pairs = search_matrix(split, genotypes, chromosomes, relatives)
    return replace(describe(found, settings), pairs=pairs)


def search_matrix(
    split: Splitter,
    genotypes: Genotypes | None,
    chromosomes: np.ndarray | None,
    relatives: ClosePairs | None,
) -> tuple[Populations, ClosePairs]:
    """The calibrated method's finest groups, and the close relatives, given or found."""
    order = canonical_order(split.similarity)
    if relatives is None:
        relatives = pairs_in_matrix(split.similarity, order, split.threads)
    core = without_small_families(relatives, order)
    if not genotypes:
        return find_populations(split, order, core), relatives
    chromosomes = np.zeros(genotypes.n_variants, int) if chromosomes is None else chromosomes
    return find_checked_populations(split, order, core, genotypes, chromosomes), relatives


def _paper(
    similarity: np.ndarray,
    settings: ClusterSettings,
    threads: Threads,
    workers: Workers,
    n_snps: int | None,
) -> Clustering:
    n = len(similarity)
    max_k = max(min(settings.max_k or PAPER_MAX_K, n - 1), settings.k or 1)
    tree = paper_tree(similarity, canonical_order(similarity), max_k, threads)
    tree = replace(tree, ties_by_file_order=True)
    if n_snps:
        gap = paper_gap(similarity, tree, n_snps, settings.null_sets, settings.seed, workers)
    else:
        unknown = np.full(tree.max_k, np.nan)
        gap = GapCurve(within_dispersion(similarity, tree, squared=True), unknown, unknown)
    k = settings.k or gap.best_k()
    if k > tree.max_k:
        raise InputError(f"--k {k} is above the {tree.max_k} clusters that exist. Ask for fewer.")
    labels = tree.labels(k)
    samples = _judge_samples(Groups(similarity, labels), labels)
    return Clustering(
        tree, k, Counts(k, k, k), gap, *samples, reached_max_k=not settings.k and k == max_k > 1
    )


@dataclass(frozen=True)
class Pruning:
    tree: Tree
    records: list[SplitRecord]  # of each of its splits
    k: int
    estimated: Counts
    reached_max_k: bool
    small_groups: bool

    @classmethod
    def of(
        cls,
        levels: Levels,
        hierarchy: Hierarchy,
        split: Splitter,
        order: np.ndarray,
        settings: ClusterSettings,
    ) -> "Pruning":
        """Extend the tree a little beyond the finest level, and prune it."""
        found = Counts(int(levels.broad_of.max()) + 1, levels.clusters.count, levels.fine.count)
        usual = max(max(found.fine, settings.k or 1) + _FINER_COLUMNS, _LEAST_COLUMNS)
        max_k = min(settings.max_k or usual, len(order))
        split.require(max_k)
        hierarchy.extend(split, order, max_k)
        counts = Counts(*(min(count, max_k) for count in found))
        capped = not settings.k and counts.cluster < found.cluster
        small = found.cluster == 1 and has_small_groups(split.similarity, order)
        return cls(*hierarchy.pruned(max_k), settings.k or counts.cluster, counts, capped, small)

    def judge(
        self, groups: Groups, within: np.ndarray, artefacts: tuple[Artefact, ...]
    ) -> Clustering:
        """`groups` are the chosen clusters, numbered as in `tree.labels`; `within` is W_k."""
        joined = np.triu(separation(groups) < NO_GAP, 1)
        return Clustering(
            self.tree,
            self.k,
            self.estimated,
            evidence_gap(within, self.records),
            *_judge_samples(groups, self.tree.labels(groups.count)),
            reached_max_k=self.reached_max_k,
            evidence=evidence_columns(self.tree, self.records),
            clines=tuple((int(a), int(b)) for a, b in np.argwhere(joined)),
            artefacts=artefacts,
            small_groups=self.small_groups,
        )


def grow_tree(found: Populations, settings: ClusterSettings) -> Pruning:
    levels = found.levels(settings.tuning)
    hierarchy = Hierarchy(levels, found.groups, levels.fine_of, found.split.n_snps)
    return Pruning.of(levels, hierarchy, found.split, found.order, settings)


def describe(found: Populations, settings: ClusterSettings) -> Clustering:
    """Build the tree through the levels, cut it, and judge every sample."""
    similarity, pruning = found.split.similarity, grow_tree(found, settings)
    k = pruning.k
    labels, counted = pruning.tree.labels(k), found.groups.labels != UNPLACED
    counted |= np.bincount(labels[counted], minlength=k)[labels] == 0
    leaves = leaf_groups(similarity, pruning.tree)
    within = dispersion_of(leaves, pruning.tree)
    groups = leaves.joined(labels[np.unique(leaves.labels, return_index=True)[1]])
    groups.move_to(np.where(counted, labels, UNPLACED))
    return pruning.judge(groups, within, found.artefacts)


def _judge_samples(groups: Groups, labels: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Each sample's runner-up, margin and flag."""
    second, margin = runners_up(groups.distances().T, labels)
    between = margin < INTERMEDIATE_MARGIN
    # A hybrid is far from its centre too, but only along the line to the runner-up.
    along = np.where(between, groups.between()[labels, second] * (1 - margin) ** 2 / 4, 0)
    flag = np.full(len(labels), None)
    flag[between] = "intermediate"
    flag[find_outliers(groups, along)] = "outlier"
    return second, margin, flag
