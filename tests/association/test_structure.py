"""Eigenvectors describe populations, and leave loci alone."""

import numpy as np

from ships_cli.association.structure import eigenvectors, singles, thin_by_ld
from ships_cli.genotypes.view import Genotypes
from ships_cli.runtime.parallel import SERIAL
from tests.association.problems import linked_calls, standardised

N = 400
INTERCEPT = np.full((N, 1), N**-0.5)


def cline(rng, n_snps):
    place = rng.uniform(-1, 1, N)
    frequencies = rng.uniform(0.3, 0.7, (n_snps, 1)) + rng.normal(0, 0.06, (n_snps, 1)) * place
    return rng.binomial(2, frequencies.clip(0, 1)).astype(np.int8)


def thinned(calls):
    return thin_by_ld(Genotypes.from_calls(calls), np.arange(len(calls)) // 300, 1, SERIAL)


def vectors_of(calls):
    panel = singles(Genotypes.from_calls(calls))
    return eigenvectors(panel, np.arange(len(calls)) // 300, INTERCEPT, seed=1)


def test_the_first_vector_is_that_of_a_full_decomposition():
    calls = cline(np.random.default_rng(0), 3000)
    exact = np.linalg.svd(standardised(calls)[0], full_matrices=False)[2][0]
    assert abs(vectors_of(calls)[:, 0] @ exact) / np.sqrt(N) > 0.9999


def test_an_inversion_that_survives_thinning_is_not_absorbed():
    rng = np.random.default_rng(1)
    calls, inversion = cline(rng, 3000), rng.binomial(2, 0.4, N)
    calls[:250] = np.where(rng.random((250, N)) < 0.55, inversion, calls[:250])
    kept = thinned(calls)
    assert np.count_nonzero(kept < 250) > 200
    absorbed = (standardised(inversion[None])[0] @ vectors_of(calls) / N) ** 2
    assert absorbed.sum() < 0.02


def test_thinning_keeps_about_one_snp_of_each_block():
    calls = linked_calls(np.random.default_rng(2), [20] * 100, N, frequency=(0.3, 0.5))
    calls[:20] = 0
    kept = thinned(calls)
    assert np.unique(kept // 20).tolist() == list(range(1, 100))
    assert len(kept) < 130


def test_thinning_keeps_unlinked_snps_however_far_populations_have_drifted():
    rng = np.random.default_rng(3)
    frequencies = rng.beta(0.3, 0.3, (1500, 4)).repeat(N // 4, axis=1)
    assert len(thinned(rng.binomial(2, frequencies).astype(np.int8))) > 1400


def test_few_snps_in_many_samples_give_only_the_vectors_that_clear_the_noise():
    rng, n = np.random.default_rng(4), 6000
    frequencies = 0.5 + rng.normal(0, 0.05, (200, 1)) * rng.uniform(-1, 1, n)
    panel = singles(Genotypes.from_calls(rng.binomial(2, frequencies)))
    assert eigenvectors(panel, np.arange(200) // 10, np.full((n, 1), n**-0.5), 1).shape == (n, 1)
