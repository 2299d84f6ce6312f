"""The figures of docs/admix.md: the choice of K, and the error of the proportions.

`k` (the default) counts the seeds in which K is right. `error` fits the `mixtures` scenario.
`projection` fits half of a smaller one, and projects the other half.
`panels PREFIX...` runs real filesets that have a PREFIX.labels.tsv.
"""

import argparse
from collections import Counter
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
from scipy.optimize import linear_sum_assignment

import ships_cli
from ships_cli.simulation.scenarios import simulate_cohort

TRUE_K = {"M1": 1, "M3": 3, "M5": 5, "M10": 10, "Madx": 2, "sibships": 3}
HARDER = {"M20": 20, "subtle": 4, "rare": 5, "cline": 2}
HARDER |= dict.fromkeys(("relatives", "batch", "sexes", "inversion"), 1)


def fitted(scenario: str, seed: int, threads: int | None):
    with TemporaryDirectory() as folder:
        ships_cli.simulate(scenario, Path(folder, "sim"), seed=seed, threads=threads)
        return ships_cli.admix(Path(folder, "sim"), threads=threads)


def rmse(found: np.ndarray, truth: np.ndarray) -> float:
    """Under the best matching of the sources."""
    squares = np.square(found[:, :, None] - truth[:, None, :]).mean(axis=0)
    return float(np.sqrt(squares[linear_sum_assignment(squares)].mean()))


def half_projected(fst: float, seed: int) -> tuple[float, float]:
    cohort = simulate_cohort("mixtures", seed, samples=600, snps=10_000, populations=3, fst=fst)
    calls, truth = cohort.genotypes.read().T, cohort.samples.filter(regex=r"^Q\d").to_numpy()
    with TemporaryDirectory() as folder:
        fit = ships_cli.admix(calls[::2], Path(folder, "half"), k=3)
        new = ships_cli.admix(calls[1::2], project=Path(folder, "half"))
    return rmse(fit.q[3], truth[::2]), rmse(new.q[3], truth[1::2])


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument(
        "table", nargs="?", default="k", choices=["k", "error", "projection", "panels"]
    )
    parser.add_argument("names", nargs="*", help="scenarios for `k`; prefixes for `panels`")
    parser.add_argument("--seeds", type=int, default=20)
    parser.add_argument("--first-seed", type=int, default=101)
    parser.add_argument("--threads", type=int)
    options = parser.parse_args()
    seeds = range(options.first_seed, options.first_seed + options.seeds)
    if options.table == "k":
        print("SCENARIO\tTRUE_K\tRIGHT\tFOUND")
        for name in options.names or TRUE_K:
            k = (TRUE_K | HARDER)[name]
            found = Counter(fitted(name, seed, options.threads).k for seed in seeds)
            print(f"{name}\t{k}\t{found[k]}/{len(seeds)}\t{dict(found)}", flush=True)
    elif options.table == "error":
        print("SEED\tK\tRMSE")
        for seed in seeds[:3]:
            result = fitted("mixtures", seed, options.threads)
            truth = simulate_cohort("mixtures", seed).samples.filter(regex=r"^Q\d").to_numpy()
            print(f"{seed}\t{result.k}\t{rmse(result.q[result.k], truth):.4f}", flush=True)
    elif options.table == "projection":
        print("FST\tRMSE_FITTED\tRMSE_PROJECTED")
        for fst in (0.1, 0.02, 0.008):
            errors = np.mean([half_projected(fst, seed) for seed in seeds[:3]], axis=0)
            print(fst, *errors.round(3), sep="\t", flush=True)
    else:
        print("PANEL\tLABELS\tK\tBADLY_FITTED\tHIGHEST_IN")
        for prefix in options.names:
            result = ships_cli.admix(prefix, labels=f"{prefix}.labels.tsv", threads=options.threads)
            poor = result.misfit.query("KIND == 'label'")["POOR"].sum()
            cells = Path(prefix).name, result.labels["LABEL"].nunique(), result.k, poor
            print(*cells, " ".join(result.sources["HIGHEST_IN"]), sep="\t", flush=True)


if __name__ == "__main__":
    main()
