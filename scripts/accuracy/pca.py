"""Where projected relatives land, beside the fitted members of their population.

python -m scripts.accuracy.pca [SEEDS]
"""

import sys

import numpy as np

import ships_cli

SETTINGS = [(0.05, 0), (0.005, 0), (0.005, 0.1), (0.002, 0)]  # Fst, missing calls


def distance_ratios(fst: float, missing: float, seed: int) -> list[float]:
    """For each population: the projected samples' mean, along and over the fitted samples' mean.
    Last comes the shrinkage that was corrected."""
    cohort = ships_cli.simulate("pedigrees", fst=fst, missing=missing, seed=seed)
    found = ships_cli.pca(cohort)
    scores, fitted = found.pcs[["PC1", "PC2"]].to_numpy(), found.samples["FITTED"].to_numpy(bool)
    labels, ratios = cohort.labels, []
    for label in np.unique(labels):
        centre = scores[fitted & (labels == label)].mean(axis=0)
        ratios.append(scores[~fitted & (labels == label)].mean(axis=0) @ centre / (centre @ centre))
    return [*ratios, found.eigenvalues["SHRINKAGE"][:2].mean()]


def main() -> None:
    seeds = range(11, 11 + int(sys.argv[1] if sys.argv[1:] else 10))
    print("| Fst | Missing | `SHRINKAGE` | Projected over fitted | Standard error |")
    print("| --- " * 5 + "|")
    for fst, missing in SETTINGS:
        found = np.array([distance_ratios(fst, missing, seed) for seed in seeds])
        ratios, error = found[:, :-1], found[:, :-1].std(ddof=1) / np.sqrt(found[:, :-1].size)
        cells = f"{found[:, -1].mean():.2f} | {ratios.mean():.3f} | {error:.3f}"
        print(f"| {fst} | {missing:.0%} | {cells} |", flush=True)


if __name__ == "__main__":
    main()
