"""Where projected relatives land, beside the fitted members of their population.

python -m scripts.accuracy.pca [SEEDS]
"""

import logging
import sys
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np

import ships_cli
from scripts.accuracy.markdown import header, row

SETTINGS = [(0.05, 0), (0.005, 0), (0.005, 0.1), (0.002, 0)]  # Fst, missing calls


def distance_ratios(fst: float, missing: float, seed: int) -> list[float]:
    """The shrinkage that was corrected. Then the relatives' mean, along and over the fitted
    samples' mean of their population: in the fit, and as a new cohort under `--project`."""
    with TemporaryDirectory() as folder:
        out = Path(folder) / "cohort"
        labels = ships_cli.simulate("pedigrees", out, fst=fst, missing=missing, seed=seed).labels
        found = ships_cli.pca(out, out)
        fitted = found.samples["FITTED"].to_numpy(bool)
        apart = ships_cli.pca(out, project=out, keep=list(found.pcs["IID"][~fitted]))
    scores, placed = (run.pcs[["PC1", "PC2"]].to_numpy() for run in (found, apart))
    ratios = []
    for label in np.unique(labels):
        centre, own = scores[fitted & (labels == label)].mean(axis=0), labels[~fitted] == label
        means = np.array([some[own].mean(axis=0) for some in (scores[~fitted], placed)])
        ratios.append(means @ centre / (centre @ centre))
    return [found.eigenvalues["SHRINKAGE"][:2].mean(), *np.mean(ratios, axis=0)]


def main() -> None:
    logging.disable(logging.WARNING)
    seeds = range(21, 21 + int(sys.argv[1] if sys.argv[1:] else 10))
    header("Fst", "Missing calls", "`SHRINKAGE`", "In the same cohort", "With `--project`")
    for fst, missing in SETTINGS:
        found = np.array([distance_ratios(fst, missing, seed) for seed in seeds])
        means, errors = found.mean(axis=0), found.std(axis=0, ddof=1) / np.sqrt(len(seeds))
        cells = (f"{means[k]:.3f} ± {errors[k]:.3f}" for k in (1, 2))
        row(fst, f"{missing:.0%}", f"{means[0]:.2f}", *cells)


if __name__ == "__main__":
    main()
