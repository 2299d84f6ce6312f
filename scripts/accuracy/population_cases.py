"""Cohorts with known populations, and the methods that scripts/accuracy/populations.py scores."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from functools import cache, cached_property, partial
from pathlib import Path

import numpy as np
import pandas as pd

from ships_cli.algebra.kinship.relatives import Relatives
from ships_cli.algebra.sharing import allele_sharing
from ships_cli.io.genotypes.filesets import Cohort
from ships_cli.population.calibrated.relatives import without_isolates
from ships_cli.population.calibrated.splitting import Splitter
from ships_cli.population.calibrated.thresholds import Tuning
from ships_cli.population.clustering import (
    Clustering,
    ClusterSettings,
    find_clusters,
    search_matrix,
)
from ships_cli.population.compare import compare_labels
from ships_cli.population.completion import fill_unknown
from ships_cli.population.coverage import comparable_samples
from ships_cli.simulation.scenarios import simulate_cohort
from ships_cli.workflows.run import Run
from ships_cli.workflows.steps.cohort import read_cohort, without_sex_chromosomes
from ships_cli.workflows.steps.compared_variants import compared_variants
from ships_cli.workflows.steps.populations import Route, alike_pairs, fit_genotypes
from ships_cli.workflows.steps.relatives import find_relatives
from ships_cli.workflows.steps.store import packed_cohort

LANDMARKS = 500  # fewer than by default, because most cohorts here are small
COMPONENTS = 10
MOST_MIXTURES = 30
RIDGE = 0.01  # of the last component's variance: no Gaussian collapses onto a few samples


def new_run() -> Run:
    return Run({"threads": 1}, None)


@dataclass(frozen=True)
class Case:
    cohort: Cohort
    truth: np.ndarray

    @classmethod
    def of(cls, cohort: Cohort, truth: np.ndarray) -> "Case":
        """Samples with too few calls, which `ships cluster` leaves unplaced, are not scored."""
        run = new_run()
        cohort = packed_cohort(run, without_sex_chromosomes(cohort)[0])
        placed = comparable_samples(cohort.genotypes, run.threads)
        return cls(cohort.take(samples=placed), truth[placed])

    @cached_property
    def relatives(self) -> Relatives:
        return find_relatives(new_run(), self.cohort)[0]

    @cached_property
    def similarity(self) -> np.ndarray:
        similarity = allele_sharing(self.cohort.genotypes)
        fill_unknown(similarity)
        return similarity

    def fit(self, route: Route | None = None) -> Clustering:
        run = new_run()
        settings = ClusterSettings(seed=run.seed)
        return fit_genotypes(
            run, self.cohort, self.relatives, settings, route or Route()
        ).clustering

    def without_some_snps(self, share: float, seed: int) -> "Case":
        kept = np.random.default_rng(seed).random(len(self.cohort.variants)) >= share
        return replace(self, cohort=self.cohort.take(kept))

    def ari(self, labels: np.ndarray) -> float:
        return compare_labels(self.truth, labels).ari

    def level_scores(self, tunings: list[Tuning]) -> list[list[float]]:
        """The ARI of BROAD, CLUSTER and FINE for each tuning. A search serves several."""
        run, scores, searches = new_run(), [], {}
        variants = cache(partial(compared_variants, run, self.cohort))
        for tuning in tunings:
            rows, chromosomes = variants(tuning.thin_below)
            if len(rows) not in searches:
                genotypes = self.cohort.genotypes.take(rows)
                pairs = without_isolates(alike_pairs(self.relatives), genotypes, run.threads)
                fill_unknown(similarity := allele_sharing(genotypes))
                found = search_matrix(
                    Splitter(similarity, n_snps=len(rows)), genotypes, chromosomes, pairs
                )
                searches[len(rows)] = found[0]
            levels = searches[len(rows)].levels(tuning)
            clusters = levels.cluster_of[levels.fine_of]
            scores.append(
                list(map(self.ari, (levels.broad_of[clusters], clusters, levels.fine_of)))
            )
        return scores


def read_panel(labels_file: Path) -> Case:
    cohort = read_cohort(new_run(), str(labels_file).removesuffix(".labels.tsv"), {})[0]
    table = pd.read_csv(labels_file, sep="\t", dtype=str, keep_default_na=False)
    column = "population" if "population" in table else table.columns[2]
    return Case.of(cohort, cohort.samples.merge(table, "left", ["FID", "IID"])[column].to_numpy())


def _mapped_case(calls: np.ndarray, chromosomes: np.ndarray, truth: np.ndarray) -> Case:
    cohort = read_cohort(new_run(), calls.T, {})[0]
    variants = cohort.variants.assign(CHR=chromosomes.astype(str), BP=np.arange(len(calls)) + 1)
    return Case.of(replace(cohort, variants=variants), truth)


def scenario_cases(name: str, seeds: range, snps: int | None) -> Iterator[Case]:
    for seed in seeds:
        cohort = simulate_cohort(name, seed, snps=snps)
        chromosomes = cohort.variants["CHR"].to_numpy()
        used = chromosomes != "X"
        yield _mapped_case(cohort.genotypes.read(used), chromosomes[used], cohort.labels)


def history_cases(name: str, seeds: range) -> Iterator[Case]:
    from scripts.accuracy.histories import HISTORIES, simulate_history

    return (_mapped_case(*simulate_history(HISTORIES[name](), seed)) for seed in seeds)


def short_genome_cases(seeds: range) -> Iterator[tuple[str, Iterator[Case]]]:
    from scripts.accuracy.short_genomes import SHORT_GENOMES

    for name, simulate in SHORT_GENOMES.items():
        yield name, (_mapped_case(*simulate(seed)) for seed in seeds)


def _levels(found: Clustering) -> list[np.ndarray]:
    return [found.labels, found.tree.labels(found.counts.fine)]


def paper(case: Case) -> list[np.ndarray]:
    n_snps = len(case.cohort.variants)
    return [find_clusters(case.similarity, ClusterSettings("paper"), n_snps=n_snps).labels]


def pca_gmm(case: Case) -> list[np.ndarray]:
    """A Gaussian mixture on PCs of standardised genotypes, with BIC for K and shape."""
    from scipy.linalg import eigh
    from sklearn.mixture import GaussianMixture

    n = case.cohort.genotypes.n_samples
    inner = np.zeros((n, n), np.float32)
    for _, calls in case.cohort.genotypes.chunks():
        called = calls >= 0
        mean = (calls * called).sum(axis=1) / np.maximum(called.sum(axis=1), 1)
        scale = np.sqrt(np.maximum(mean * (1 - mean / 2), 1e-9))
        standard = ((calls - mean[:, None]) / scale[:, None] * called).astype(np.float32)
        inner += standard.T @ standard
    values, vectors = eigh(inner, subset_by_index=(n - COMPONENTS, n - 1))
    scores = (vectors * np.sqrt(values / values[0] * n)).astype(np.float64)
    counts = range(1, min(MOST_MIXTURES, n // 4) + 1)
    fits = [
        GaussianMixture(count, covariance_type=shape, reg_covar=RIDGE, random_state=0).fit(scores)
        for count in counts
        for shape in ("diag", "tied", "full")
    ]
    return [min(fits, key=lambda fit: fit.bic(scores)).predict(scores)]


# Each gives the clusters, and then the finest level if it has one.
METHODS: dict[str, Callable[[Case], list[np.ndarray]]] = {
    "calibrated": lambda case: _levels(case.fit()),
    "landmarks": lambda case: _levels(case.fit(Route("landmarks", LANDMARKS))),
    "matrix-only": lambda case: _levels(find_clusters(case.similarity)),
    "paper": paper,
    "pca+gmm": pca_gmm,
}
