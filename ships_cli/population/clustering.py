"""Find populations in a similarity matrix, by either method."""

from dataclasses import dataclass, field

import numpy as np

from ships_cli.algebra.gap import GapCurve
from ships_cli.errors import InputError
from ships_cli.genotypes.view import Genotypes
from ships_cli.population.calibrated.evidence import Pairs
from ships_cli.population.calibrated.hierarchy import (
    Hierarchy,
    SplitRecord,
    evidence_columns,
    evidence_gap,
)
from ships_cli.population.calibrated.populations import (
    Populations,
    find_checked_populations,
    find_populations,
)
from ships_cli.population.centroids import runners_up
from ships_cli.population.dispersion import within_dispersion
from ships_cli.population.groups import UNPLACED, Groups
from ships_cli.population.matrices import canonical_order
from ships_cli.population.outliers import find_outliers
from ships_cli.population.paper import paper_gap, paper_tree
from ships_cli.population.tree import Tree
from ships_cli.runtime.parallel import SERIAL, Threads, Workers

METHODS = ("calibrated", "paper")
PAPER_MAX_K = 50
INTERMEDIATE_MARGIN = 0.5  # nearer to the midpoint between two clusters than to its own centre
_FINER_COLUMNS = 10
_LEAST_COLUMNS = 20
_NO_GAP = 4.0  # d': an even cline cut in two gives 3.46


@dataclass(frozen=True)
class ClusterSettings:
    method: str = "calibrated"
    k: int | None = None
    max_k: int | None = None
    null_sets: int = 20
    seed: int = 0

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


@dataclass(frozen=True)
class Clustering:
    """Per-sample arrays follow the rows of the similarity matrix."""

    tree: Tree
    k: int
    gap: GapCurve
    runner_up: np.ndarray  # a label, or -1 when there is one cluster
    margin: np.ndarray
    flag: np.ndarray  # "relative", "outlier", "intermediate" or None
    reached_max_k: bool = False
    # Trailing columns of the Gap(k) table: row k - 1 describes the split that makes k clusters.
    evidence: dict[str, np.ndarray] = field(default_factory=dict)
    clines: tuple[tuple[int, int], ...] = ()  # pairs of labels with no gap between them
    discounted: tuple[slice, ...] = ()  # runs of variants whose split was not counted
    uneven_variants: int = 0  # left out because their missing calls alone made a split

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
) -> Clustering:
    """Cluster the samples of a symmetric, finite similarity matrix, which is left unchanged.

    `genotypes` are those behind the matrix and `chromosomes` has an integer code for each of
    their variants. `n_snps` says that a matrix without genotypes is allele sharing.
    `workers` draw the null sets of the paper's method.
    """
    similarity = np.ascontiguousarray(similarity, np.float32)
    n_snps = genotypes.n_variants if genotypes else n_snps
    settings.check(len(similarity), n_snps)
    if settings.method == "paper":
        return _paper(similarity, settings, threads, workers or threads, n_snps)
    if genotypes:
        found = find_checked_populations(similarity, threads, genotypes, chromosomes)
    else:
        found = find_populations(similarity, threads, n_snps)
    return describe(found, settings)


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
    if n_snps:
        gap = paper_gap(similarity, tree, n_snps, settings.null_sets, settings.seed, workers)
    else:
        unknown = np.full(tree.max_k, np.nan)
        gap = GapCurve(within_dispersion(similarity, tree, squared=True), unknown, unknown)
    k = settings.k or gap.best_k()
    if k > tree.max_k:
        raise InputError(f"--k {k} is above the {tree.max_k} clusters that exist. Ask for fewer.")
    labels = tree.labels(k)
    samples = _judge_samples(Groups(similarity, labels), labels, np.zeros(n, bool))
    return Clustering(tree, k, gap, *samples, reached_max_k=not settings.k and k == max_k > 1)


def describe(found: Populations, settings: ClusterSettings) -> Clustering:
    """Build the tree around the populations, cut it, and judge every sample."""
    similarity = found.split.similarity
    tree, records, k = grow_tree(found, settings)
    labels, shaping = tree.labels(k), found.groups.labels != UNPLACED
    shaping |= np.bincount(labels[shaping], minlength=k)[labels] == 0
    groups = Groups(similarity, np.where(shaping, labels, UNPLACED))
    return judge(found, settings, tree, records, groups, within_dispersion(similarity, tree))


def grow_tree(
    found: Populations, settings: ClusterSettings, judged_on: Groups | None = None
) -> tuple[Tree, list[SplitRecord], int]:
    """The pruning sequence, the record of each of its splits, and the chosen K."""
    count = found.groups.count
    usual = max(max(count, settings.k or 1) + _FINER_COLUMNS, _LEAST_COLUMNS)
    max_k = min(settings.max_k or usual, len(found.order))
    hierarchy = Hierarchy(found.groups, found.n_snps, judged_on)
    hierarchy.extend(found.split, found.order, max_k)
    return *hierarchy.pruned(max_k), settings.k or min(count, max_k)


def judge(
    found: Populations,
    settings: ClusterSettings,
    tree: Tree,
    records: list[SplitRecord],
    groups: Groups,
    within: np.ndarray,
) -> Clustering:
    """`groups` are the chosen clusters, numbered as in `tree.labels`; `within` is W_k."""
    k = groups.count
    joined = np.triu(Pairs.of(groups, found.n_snps).separation < _NO_GAP, 1)
    return Clustering(
        tree,
        k,
        evidence_gap(within, records),
        *_judge_samples(groups, tree.labels(k), found.related),
        reached_max_k=not settings.k and found.groups.count > k,
        evidence=evidence_columns(tree, records),
        clines=tuple((int(a), int(b)) for a, b in np.argwhere(joined)),
        discounted=found.discounted,
        uneven_variants=found.uneven_variants,
    )


def _judge_samples(
    groups: Groups, labels: np.ndarray, related: np.ndarray
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Each sample's runner-up, margin and flag."""
    second, margin = runners_up(groups.distances().T, labels)
    between = margin < INTERMEDIATE_MARGIN
    # A hybrid is far from its centre too, but only along the line to the runner-up.
    along = np.where(between, groups.between()[labels, second] * (1 - margin) ** 2 / 4, 0)
    flag = np.full(len(labels), None)
    flag[between] = "intermediate"
    flag[find_outliers(groups, along)] = "outlier"
    flag[related] = "relative"
    return second, margin, flag
