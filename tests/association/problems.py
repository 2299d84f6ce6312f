"""Small regression problems, and plain NumPy versions of what the kernels compute."""

import numpy as np

from ships_cli.association.model import Model, orthonormal_basis
from ships_cli.genotypes.view import MISSING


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
