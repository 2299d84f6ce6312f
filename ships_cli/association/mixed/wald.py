"""The textbook's Wald test: the variances are estimated anew with each variant in the model."""

from collections.abc import Callable
from dataclasses import replace

import numpy as np
from scipy.linalg import eigh

from ships_cli.association.panel import batch_snps
from ships_cli.association.score_test import Scan
from ships_cli.association.tails import single_log_p
from ships_cli.association.whitened import TraitModel
from ships_cli.runtime.parallel import Threads, spans

_RATIOS = np.geomspace(1e-4, 1e4, 1000)  # of the genetic variance to the residual


def wald_tests(
    found: Scan, model: TraitModel, kinship_without: Callable[[int], np.ndarray], threads: Threads
) -> Scan:
    """With new tests of the variants. `kinship_without` a group gives an upper triangle."""
    null, basis = model.null, model.null.single_basis
    by_variant = np.full((3, len(model.groups)), np.nan)

    def test_group(group: int) -> None:
        upper = np.triu(kinship_without(group))
        kinship = upper + np.triu(upper, 1).T
        kinship -= (kinship @ basis) @ basis.T
        kinship -= basis @ (basis.T @ kinship + basis.T)  # the covariates get the eigenvalue -1
        values, vectors = eigh(kinship, overwrite_a=True, driver="evd")
        values, vectors = values[-null.freedom :].clip(0), vectors[:, -null.freedom :]
        weights, trait = 1 / (1 + values[:, None] * _RATIOS), null.values @ vectors
        variants = np.flatnonzero((model.groups == group) & ~np.isnan(found.log_p))
        for span in spans(len(variants), batch_snps(len(vectors))):
            rows = model.genotypes.rows(variants[span]) @ vectors
            by_variant[:, variants[span]] = _likeliest_tests(rows, trait, weights)

    threads.run(test_group, np.unique(model.groups))
    effects, errors = by_variant[1:] * null.unit * model.genotypes.scale
    return replace(found, log_p=by_variant[0], effects=effects, errors=errors)


def _likeliest_tests(rows: np.ndarray, trait: np.ndarray, weights: np.ndarray) -> np.ndarray:
    """Log p, effect and error of each row, at the ratio of the highest restricted likelihood.

    Rows and trait are on the kinship's eigenvectors; `weights` is (eigenvectors, ratios).
    """
    freedom, total = len(trait), trait**2 @ weights
    information, scores = rows**2 @ weights, (rows * trait) @ weights
    left = np.maximum(total - scores**2 / information, 1e-7 * total)
    deviances = (freedom - 1) * np.log(left) + np.log(information) - np.log(weights).sum(axis=0)
    best = np.arange(len(rows)), deviances.argmin(axis=1)
    log_p = single_log_p(freedom * (1 - left / total)[best], freedom)
    errors = np.sqrt(left[best] / (freedom - 1) / information[best])
    return np.array([log_p, scores[best] / information[best], errors])
