"""Small regression problems, and plain NumPy versions of what the kernels compute."""

import numpy as np

from ships_cli.algebra.products import standardise
from ships_cli.association.lasso import LassoSettings, fit_path
from ships_cli.association.model import Model, orthonormal_basis, remainder
from ships_cli.association.panel import Panel
from ships_cli.association.residuals import null_residuals
from ships_cli.association.score_test import scan
from ships_cli.association.whitened import TraitModel
from ships_cli.genotypes.view import MISSING, Genotypes
from ships_cli.runtime.parallel import SERIAL


def linked_calls(rng, sizes, n, missing=0.0, frequency=(0.1, 0.5)):
    """Blocks in which each SNP copies one haplotype with errors."""
    block = np.repeat(np.arange(len(sizes)), sizes)
    frequencies = rng.uniform(*frequency, len(sizes))[block, None]
    shape = (2, len(block), n)
    draws = np.where(
        rng.random(shape) < 0.8, rng.random((2, len(sizes), n))[:, block], rng.random(shape)
    )
    calls = (draws < frequencies).sum(axis=0).astype(np.int8)
    calls[rng.random(calls.shape) < missing] = MISSING
    return calls


def standardised(calls):
    """Mean-imputed rows of variance 1, and their standard deviations."""
    masked = np.ma.masked_equal(calls, MISSING)
    centred = (masked - masked.mean(axis=1, keepdims=True)).filled(0)
    sd = centred.std(axis=1)
    return centred / np.where(sd > 0, sd, 1)[:, None], sd


def make_model(rng, calls, causal, binary, prevalence=0.5):
    n = calls.shape[1]
    covariates = rng.normal(size=(n, 2))
    genetic = standardised(calls)[0][causal].sum(axis=0)
    trait = 1.3 * genetic / genetic.std() + 0.5 * covariates[:, 0] + rng.normal(size=n)
    if binary:
        trait = (trait > np.quantile(trait, 1 - prevalence)).astype(float)
    return Model(trait, binary, orthonormal_basis(covariates)[0])


class MeanImputed:
    """`Rows` for the lasso, as the reference solvers see the genotypes."""

    def __init__(self, calls, basis):
        rows, sd = standardised(calls)
        self._rows = remainder(rows.T, basis).T.astype(np.float32, order="C")
        self.scale = np.divide(1, sd, out=np.zeros(len(sd)), where=sd > 0)

    def rows(self, variants):
        return self._rows[variants]

    def times(self, columns, variants):
        return self._rows[variants] @ columns


def lasso_path(calls, sizes, model, threads=SERIAL, reserve=lambda size: None, **settings):
    n = len(model.trait)
    order = np.random.default_rng(0).permutation(n)
    if model.binary:
        order = order[np.argsort(model.trait[order], kind="stable")]
    panel = Panel(MeanImputed(calls, model.basis), sizes, n, threads)
    return fit_path(panel, model, np.argsort(order) % 5, LassoSettings(**settings), reserve)


def plain_scan(calls, sizes, trait, covariates=None):
    covariates = np.empty((len(trait), 0)) if covariates is None else covariates
    model = Model(trait.astype(float), set(trait) == {0, 1}, orthonormal_basis(covariates)[0])
    genotypes = standardise(Genotypes.from_calls(calls))
    return scan(TraitModel.plain(genotypes, null_residuals(model)), np.array(sizes))
