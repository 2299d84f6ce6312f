"""The path and folds of a finished `ships assoc` run, fitted again by skglm on the dense matrix.

    python scripts/bench/peer_skglm.py BFILE OUT.assoc OUT.blocks [--limit SECONDS] [--entered-only]

It prints one line of JSON. With "finished": false it stopped at the limit, and "seconds" is a lower
bound. skglm is given the blocks, the structure covariates and the penalties, and tests nothing.
"""

import argparse
import json
import time

import numpy as np
import pandas as pd
from bed_reader import open_bed

from ships_cli.association.design import as_numbers
from ships_cli.association.lasso import PATH_TOLERANCE
from ships_cli.association.model import orthonormal_basis
from ships_cli.io.results.files import load_results
from ships_cli.runtime.parallel import spans


def dense_problem(options, run):
    """The design with a last group of covariates, the group sizes, the trait and the folds."""
    samples = run.table(".samples.tsv")
    covariates = samples[[]]
    if run.record["structure"]:
        structure = samples.merge(run.table(".structure.tsv"), on=["FID", "IID"])
        eigenvectors = [f"PC{i + 1}" for i in range(run.record["structure"]["eigenvectors"])]
        covariates = structure[["CLUSTER", *eigenvectors]]
    basis = orthonormal_basis(as_numbers(covariates)[1])[0]
    blocks = load_results(options.blocks, "blocks").table(".snps.tsv")["BLOCK"].dropna()
    if options.entered_only:
        blocks = blocks[blocks.isin(run.table(".norms.tsv")["BLOCK"])]
    codes = pd.factorize(blocks)[0]
    variants = blocks.index.to_numpy()[np.argsort(codes, kind="stable")]

    bed = open_bed(f"{options.bfile}.bed")
    rows = pd.MultiIndex.from_arrays([bed.fid, bed.iid]).get_indexer(
        pd.MultiIndex.from_frame(samples[["FID", "IID"]])
    )
    design = np.empty((len(rows), len(variants) + basis.shape[1]), order="F")
    for span in spans(len(variants), 1000):
        calls = bed.read(np.s_[rows, variants[span]], dtype="float64")
        calls = np.nan_to_num(calls - np.nanmean(calls, axis=0), copy=False)
        design[:, span] = calls / np.maximum(calls.std(axis=0), 1e-12)
    design[:, len(variants) :] = basis * np.sqrt(len(rows))
    return design, np.bincount(codes), samples["TRAIT"].to_numpy(float), samples["FOLD"].to_numpy()


def fits(design, sizes, trait, folds, lambdas, logistic):
    """Yield the step and held-out deviance of each warm-started fit. Fold 0 is the whole data."""
    from skglm import datafits, penalties, solvers

    pointers = np.array([0, *np.cumsum(sizes), design.shape[1]], np.int32)
    groups = pointers, np.arange(design.shape[1], dtype=np.int32)
    datafit = (datafits.LogisticGroup if logistic else datafits.QuadraticGroup)(*groups)
    solver = (solvers.GroupProxNewton if logistic else solvers.GroupBCD)(fit_intercept=False)
    trait = 2 * trait - 1 if logistic else trait
    for fold in range(folds.max() + 1):
        train = folds != fold
        x = np.compress(train, design.T, axis=1).T if fold else design
        effects, predictor = np.zeros(x.shape[1]), np.zeros(len(x))
        for step, strength in enumerate(lambdas):
            penalty = penalties.WeightedGroupL2(strength, np.append(np.sqrt(sizes), 0), *groups)
            # As loose as the loosest that `ships assoc` allows any block.
            solver.tol = PATH_TOLERANCE * strength * np.sqrt(sizes.max())
            effects = solver.solve(x, trait[train], datafit, penalty, effects, predictor)[0]
            active = np.flatnonzero(effects)
            whole = design[:, active] @ effects[active]
            predictor = whole[train]
            loss = 2 * np.logaddexp(0, -trait * whole) if logistic else (trait - whole) ** 2
            yield step, loss[~train].mean() if fold else 0.0
        del x


def main():
    start = time.perf_counter()
    parser = argparse.ArgumentParser(description=__doc__)
    for name in ("bfile", "assoc", "blocks"):
        parser.add_argument(name)
    parser.add_argument("--limit", type=float, default=np.inf, metavar="SECONDS")
    parser.add_argument(
        "--entered-only",
        action="store_true",
        help="keep only the blocks that enter the path: skglm with perfect screening, for free",
    )
    options = parser.parse_args()
    run = load_results(options.assoc, "assoc")
    if run.record["covariates"]:
        parser.error("the run must have no --covar")
    path, folds = run.table(".path.tsv"), run.record["folds"]
    problem = dense_problem(options, run)
    errors, done, total = np.zeros(len(path)), 0, len(path) * (folds + 1)
    for step, error in fits(*problem, path["LAMBDA"], run.record["model"] == "logistic"):
        errors[step] += error / folds
        done += 1
        if time.perf_counter() - start > options.limit:
            break
    difference = np.abs(errors / path["CV_ERROR"] - 1).max() if done == total else None
    result = {
        "seconds": round(time.perf_counter() - start, 2),
        "finished": done == total,
        "fits_done": done,
        "fits": total,
        "cv_error_difference": difference,
    }
    print(json.dumps(result))


if __name__ == "__main__":
    main()
