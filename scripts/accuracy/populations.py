"""Print the clusters found (K) and the adjusted Rand index (ARI) of `ships cluster` and its peers.

    python -m scripts.accuracy.populations  # every scenario, and the bundled panel
    python -m scripts.accuracy.populations --seeds 20 --methods calibrated
    python -m scripts.accuracy.populations --only histories short-genomes  # simulated by msprime
    python -m scripts.accuracy.populations --panels FOLDER --only panels levels left-out
    python -m scripts.accuracy.populations --panels FOLDER --check  # fails below the floors

FOLDER holds each NAME.bed with a NAME.labels.tsv. A row with several runs shows the range of K, the
mean ARI, and how many runs were exact: the true K with an ARI of at least 0.98.
"""

import argparse
import sys
from collections.abc import Iterable
from itertools import product
from pathlib import Path

import numpy as np
import pandas as pd
from scipy.ndimage import uniform_filter
from threadpoolctl import threadpool_limits

from scripts.accuracy.population_cases import (
    LANDMARKS,
    METHODS,
    Case,
    history_cases,
    read_panel,
    scenario_cases,
    short_genome_cases,
)
from ships_cli.population.calibrated.thresholds import Tuning
from ships_cli.population.compare import compare_labels
from ships_cli.workflows.steps.populations import Route

SIMULATIONS = {
    "paper": ("M1", "M3", "M5", "M10", "M20", "Madx"),
    "hard": (
        *("unequal", "subtle", "rare", "sibships"),
        *("coalescent", "relatives", "batch", "sexes", "inversion"),
    ),
    "histories": ("islands", "stepping_stones", "serial_founders", "admixture", "growth", "breed"),
}
SECTIONS = ("panels", "levels", "left-out", "short-genomes", *SIMULATIONS)
EXACT_ARI = 0.98
DROPPED_SHARE = 0.1
FIRST_NINE = (
    *("hapmap3", "kg_phase3", "kg_eas", "hgdp", "rice44k", "sheep"),
    *("anolis_rad", "kingfisher_rad", "for_exercise"),
)
FLOORS = {
    "First nine": {"CLUSTER": 0.80, "BEST_LEVEL": 0.83},
    "Others": {"CLUSTER": 0.52, "BEST_LEVEL": 0.62, "BEST_CUT": 0.68},
    "All": {"STABILITY": 0.90},
}
MOST_LANDMARK_LOSS = 0.03
GRID = (1.0, 1.5, 2.0, 2.5, 3.0, 4.0), (0.005, 0.01, 0.02, 0.03, 0.05), (0.3, 0.6, 0.9)
TUNINGS = [Tuning(*values) for values in product(*GRID)]


def print_row(name: str, cases: Iterable[Case], methods: list[str]) -> list[float]:
    """Returns each method's mean ARI."""
    runs = []
    for case in cases:
        found, true_k = [METHODS[method](case) for method in methods], len(set(case.truth))
        runs.append([(len(set(x[0])), case.ari(x[0]), len(set(x[-1]))) for x in found])
    cells = []
    for k, ari, fine in np.transpose(runs, (1, 2, 0)):
        span = f"{k.min():.0f}" + (f"-{k.max():.0f}" if np.ptp(k) else "")
        exact = f" ({np.sum((k == true_k) & (ari >= EXACT_ARI))}/{len(k)})" if len(k) > 1 else ""
        finer = f", FINE differs in {np.sum(fine > k)}" if exact and (fine > k).any() else ""
        cells.append(f"{span} / {ari.mean():.2f}{exact}{finer}")
    size = f"{len(case.cohort.samples)} x {len(case.cohort.variants)}"
    print_cells(name, size, str(true_k), cells)
    return np.mean(runs, axis=0)[:, 1].tolist()


def print_cells(name: str, size: str, true_k: str, cells: list[str]) -> None:
    line = f"{name:<20}{size:<16}{true_k:<8}" + "".join(f"{cell:<22}" for cell in cells)
    print(line.rstrip(), flush=True)


def level_row(case: Case, seeds: range) -> dict[str, float]:
    found = case.fit()
    cuts = [case.ari(labels) for labels in found.tree.partitions().T]
    row: dict[str, float] = {}
    for level, k in found.counts._asdict().items():
        row |= {f"K_{level.upper()}": k, level.upper(): cuts[k - 1]}
    again = (case.without_some_snps(DROPPED_SHARE, seed).fit().labels for seed in seeds)
    return row | {
        "BEST_LEVEL": max(cuts[k - 1] for k in found.counts),
        "BEST_CUT": max(cuts),
        "STABILITY": np.mean([compare_labels(found.labels, labels).ari for labels in again]),
        "LANDMARKS": case.ari(case.fit(Route("landmarks", LANDMARKS)).labels),
    }


def best_tuning(scores: np.ndarray) -> int:
    """`scores` is (panels, tunings). One split that just passes can move a panel's score by a
    tenth, so each tuning is averaged with its neighbours in the two kinship constants."""
    mean = scores.mean(axis=0).reshape([len(values) for values in GRID])
    return int(uniform_filter(mean, (3, 3, 1), mode="nearest").argmax())


def left_out_table(panels: dict[str, Case]) -> pd.DataFrame:
    """Each panel's scores with the tuning that is best for CLUSTER on the other panels."""
    scores, rows = np.array([case.level_scores(TUNINGS) for case in panels.values()]), []
    for panel, own in enumerate(scores):
        best = best_tuning(np.delete(scores[..., 1], panel, axis=0))
        rows.append({"CLUSTER": own[best, 1], "BEST_LEVEL": own[best].max(), **vars(TUNINGS[best])})
    print(f"Best on all panels: {TUNINGS[best_tuning(scores[..., 1])]}")
    return pd.DataFrame(rows, list(panels))


def print_with_means(table: pd.DataFrame) -> pd.DataFrame:
    first = table.index.isin(FIRST_NINE)
    parts = {"First nine": table[first], "Others": table[~first], "All": table}
    means = pd.DataFrame({name: part.mean() for name, part in parts.items() if len(part)}).T
    print(pd.concat([table, means]).to_string(float_format="{:.3f}".format), flush=True)
    return means


def shortfalls(means: pd.DataFrame) -> list[str]:
    floors = {(name, score): floor for name in FLOORS for score, floor in FLOORS[name].items()}
    floors["All", "LANDMARKS"] = means.loc["All", "CLUSTER"] - MOST_LANDMARK_LOSS
    reached = means.reindex(FLOORS).stack()
    return [
        f"{name}: {score} is {reached.get((name, score), np.nan):.3f}, below {floor:.3f}"
        for (name, score), floor in floors.items()
        if not reached.get((name, score), np.nan) >= floor
    ]


def main() -> None:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("--panels", type=Path, default=Path(__file__).parents[2] / "test_data")
    parser.add_argument("--only", nargs="+", choices=SECTIONS, default=["panels", "paper", "hard"])
    parser.add_argument("--methods", nargs="+", choices=METHODS, default=list(METHODS))
    parser.add_argument("--seeds", type=int, default=1, help="runs of whatever is random")
    parser.add_argument("--snps", type=int, help="in place of each scenario's own count")
    parser.add_argument("--check", action="store_true", help="hold the panels' means to floors")
    options = parser.parse_args()
    seeds, only = range(1, options.seeds + 1), ["levels"] if options.check else options.only
    files = sorted(options.panels.glob("*.labels.tsv"))
    panels = {file.name.removesuffix(".labels.tsv"): read_panel(file) for file in files}

    if "levels" in only:
        rows = [level_row(case, seeds) for case in panels.values()]
        means = print_with_means(pd.DataFrame(rows, list(panels)))
        if options.check and (failed := shortfalls(means)):
            sys.exit("\n".join(failed))
    if "left-out" in only:
        print_with_means(left_out_table(panels))
    if {"panels", "short-genomes", *SIMULATIONS} & set(only):
        print_cells("Data", "Samples x SNPs", "True K", options.methods)
    if "panels" in only:
        scores = [print_row(name, [case], options.methods) for name, case in panels.items()]
        print_with_means(pd.DataFrame(scores, list(panels), options.methods))
    if "short-genomes" in only:
        for name, cases in short_genome_cases(seeds):
            print_row(name, cases, options.methods)
    for section in filter(only.__contains__, SIMULATIONS):
        for name in SIMULATIONS[section]:
            history = section == "histories"
            cases = (
                history_cases(name, seeds) if history else scenario_cases(name, seeds, options.snps)
            )
            print_row(name, cases, options.methods)


if __name__ == "__main__":
    with threadpool_limits(1):
        main()
