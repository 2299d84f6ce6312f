"""Print the clusters found (K) and the adjusted Rand index (ARI) of each method.

    python -m scripts.accuracy.populations  # every scenario, and the bundled panel
    python -m scripts.accuracy.populations --panels FOLDER  # each NAME.bed with NAME.labels.tsv
    python -m scripts.accuracy.populations --seeds 20 --methods calibrated
    python -m scripts.accuracy.populations --panels FOLDER --only panels --halves 5
    python -m scripts.accuracy.populations --only histories  # msprime histories
    python -m scripts.accuracy.populations --only paper --snps 200000

A row with several runs shows the range of K, the mean ARI, and how many runs were exact: the true
K with an ARI of at least 0.98.
"""

import argparse
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path

import numpy as np
import pandas as pd
from threadpoolctl import threadpool_limits

from scripts.accuracy.histories import HISTORIES, simulate_history
from ships_cli.algebra.sharing import allele_sharing
from ships_cli.genotypes.view import Genotypes
from ships_cli.population.clustering import ClusterSettings, find_clusters
from ships_cli.population.compare import compare_labels
from ships_cli.simulation.scenarios import SCENARIOS, simulate_cohort
from ships_cli.workflows.run import start_run

PAPER = ("M1", "M3", "M5", "M10", "M20", "Madx")
HARD = ("unequal", "subtle", "rare", "sibships")
ONE_POPULATION = ("coalescent", "relatives", "batch", "sexes", "inversion")
SECTIONS = ("panels", "paper", "hard", "histories")
EXACT_ARI = 0.98
COMPONENTS = 10
MOST_MIXTURES = 30
RIDGE = 0.01  # of the last component's variance: no Gaussian collapses onto a few samples


@dataclass(frozen=True)
class Case:
    genotypes: Genotypes
    chromosomes: np.ndarray
    truth: np.ndarray

    @classmethod
    def of(cls, genotypes: Genotypes, chromosomes: pd.Series, truth: np.ndarray) -> "Case":
        return cls(Genotypes.from_calls(genotypes.read()), pd.factorize(chromosomes)[0], truth)

    @cached_property
    def similarity(self) -> np.ndarray:
        return allele_sharing(self.genotypes)

    def half(self, of_samples: bool, seed: int) -> "Case":
        count = self.genotypes.n_samples if of_samples else self.genotypes.n_variants
        kept = np.sort(np.random.default_rng(seed).permutation(count)[: count // 2])
        if of_samples:
            return replace(
                self, genotypes=self.genotypes.take(samples=kept), truth=self.truth[kept]
            )
        return Case(self.genotypes.take(kept), self.chromosomes[kept], self.truth)


def calibrated(case: Case) -> np.ndarray:
    return find_clusters(
        case.similarity, genotypes=case.genotypes, chromosomes=case.chromosomes
    ).labels


def matrix_only(case: Case) -> np.ndarray:
    return find_clusters(case.similarity).labels


def paper(case: Case) -> np.ndarray:
    settings = ClusterSettings("paper")
    return find_clusters(case.similarity, settings, n_snps=case.genotypes.n_variants).labels


def pca_gmm(case: Case) -> np.ndarray:
    """A Gaussian mixture on PCs of standardised genotypes, with BIC for K and shape."""
    from scipy.linalg import eigh
    from sklearn.mixture import GaussianMixture

    n = case.genotypes.n_samples
    inner = np.zeros((n, n), np.float32)
    for _, calls in case.genotypes.chunks():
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
    return min(fits, key=lambda fit: fit.bic(scores)).predict(scores)


METHODS: dict[str, Callable[[Case], np.ndarray]] = {
    "calibrated": calibrated,
    "matrix-only": matrix_only,
    "paper": paper,
    "pca+gmm": pca_gmm,
}


def read_panel(labels_file: Path) -> Case:
    with start_run("clusters", None, {}) as run:
        cohort = run.read_cohort(str(labels_file).removesuffix(".labels.tsv"))
    cohort = cohort.take(cohort.variants["KIND"].isin(["autosome", "unplaced"]).to_numpy())
    table = pd.read_csv(labels_file, sep="\t", dtype=str, keep_default_na=False)
    column = "population" if "population" in table else table.columns[2]
    truth = cohort.samples.merge(table, "left", ["FID", "IID"])[column].to_numpy()
    return Case.of(cohort.genotypes, cohort.variants["CHR"], truth)


def scenario_cases(name: str, seeds: range, snps: int | None) -> Iterator[Case]:
    for seed in seeds:
        cohort = simulate_cohort(name, seed, snps=snps)
        used = (cohort.variants["CHR"] != "X").to_numpy()
        yield Case.of(cohort.genotypes.take(used), cohort.variants["CHR"][used], cohort.labels)


def history_cases(name: str, seeds: range) -> Iterator[Case]:
    for seed in seeds:
        calls, chromosomes, truth = simulate_history(name, seed)
        yield Case(Genotypes.from_calls(calls), chromosomes, truth)


def print_row(name: str, cases: Iterable[Case], methods: list[str]) -> list[float]:
    """Returns each method's mean ARI."""
    runs = []
    for case in cases:
        found = [METHODS[method](case) for method in methods]
        true_k = len(set(case.truth))
        runs.append([(len(set(x)), compare_labels(case.truth, x).ari, true_k) for x in found])
    size = f"{case.genotypes.n_samples} x {case.genotypes.n_variants}"
    cells = []
    for k, ari, true_k in np.transpose(runs, (1, 2, 0)):
        span = f"{k.min():.0f}" + (f"-{k.max():.0f}" if np.ptp(k) else "")
        exact = f" ({np.sum((k == true_k) & (ari >= EXACT_ARI))}/{len(k)})" if len(k) > 1 else ""
        cells.append(f"{span} / {ari.mean():.2f}{exact}")
    print_cells(name, size, f"{true_k.max():.0f}", cells)
    return np.mean(runs, axis=0)[:, 1].tolist()


def print_cells(name: str, size: str, true_k: str, cells: list[str]) -> None:
    line = f"{name:<36}{size:<16}{true_k:<8}" + "".join(f"{cell:<22}" for cell in cells)
    print(line.rstrip(), flush=True)


def print_panels(folder: Path, halves: int, methods: list[str]) -> None:
    means: dict[str, list[list[float]]] = {}
    for labels_file in sorted(folder.glob("*.labels.tsv")):
        whole = read_panel(labels_file)
        parts = {"": [whole]}
        if halves:
            parts[", half the samples"] = [whole.half(True, seed) for seed in range(halves)]
            parts[", half the SNPs"] = [whole.half(False, seed) for seed in range(halves)]
        for part, cases in parts.items():
            name = labels_file.name.removesuffix(".labels.tsv") + part
            means.setdefault(part, []).append(print_row(name, cases, methods))
    for part, rows in means.items():
        if len(rows) > 1:
            print_cells(f"Mean{part}", "", "", [f"{mean:.3f}" for mean in np.mean(rows, axis=0)])


def main() -> None:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("--panels", type=Path, default=Path(__file__).parents[2] / "test_data")
    parser.add_argument("--only", nargs="+", choices=SECTIONS, default=SECTIONS[:3])
    parser.add_argument("--methods", nargs="+", choices=METHODS, default=list(METHODS))
    parser.add_argument("--seeds", type=int, default=1, help="runs of each simulation")
    parser.add_argument("--halves", type=int, default=0, help="random halves of each panel")
    parser.add_argument("--snps", type=int, help="in place of each scenario's own count")
    options = parser.parse_args()
    seeds = range(1, options.seeds + 1)

    print_cells("Data", "Samples x SNPs", "True K", options.methods)
    if "panels" in options.only:
        print_panels(options.panels, options.halves, options.methods)
    for section, names in ("paper", PAPER), ("hard", HARD + ONE_POPULATION):
        for name in names if section in options.only else ():
            title = f"{name} (Fst {SCENARIOS[name].design.fst})" if name in HARD else name
            print_row(title, scenario_cases(name, seeds, options.snps), options.methods)
    for name in HISTORIES if "histories" in options.only else ():
        print_row(name, history_cases(name, seeds), options.methods)


if __name__ == "__main__":
    with threadpool_limits(1):
        main()
