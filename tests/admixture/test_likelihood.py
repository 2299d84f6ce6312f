import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from ships_cli.admixture.likelihood import padded, sample_side, variant_side
from ships_cli.genotypes.view import Genotypes
from ships_cli.runtime.parallel import SERIAL, Threads
from tests.admixture.model import alleles, drawn, log_likelihoods


def columns(rows):
    extended = np.pad(rows, ((0, padded(len(rows)) - len(rows)), (0, 0)), "edge")
    return np.ascontiguousarray(extended.T, np.float32)


@given(st.integers(2, 150), st.integers(1, 200), st.integers(1, 9), st.sampled_from([0, 0.3, 1]))
def test_both_sides_give_the_likelihood_and_stay_in_bounds(n, p, k, missing):
    calls, q, frequencies = drawn(n, p, k, missing=missing)
    genotypes, expected = Genotypes.from_calls(calls), log_likelihoods(calls, q, frequencies)
    new_q, by_sample = sample_side(genotypes, SERIAL).step(columns(q), columns(frequencies))
    side = variant_side(genotypes, np.ones(n), Threads(3))
    new_p, by_variant = side.step(columns(frequencies), columns(q))
    assert by_sample[:n] == pytest.approx(expected.sum(axis=0), rel=1e-5, abs=1e-3)
    assert by_variant[:p] == pytest.approx(expected.sum(axis=1), rel=1e-5, abs=1e-3)
    assert new_q.min() >= -1e-7
    assert new_q.sum(axis=0) == pytest.approx(1, abs=1e-5)
    assert 0 < new_p.min() <= new_p.max() < 1


def test_the_least_likely_calls_do_not_underflow():
    calls, q, p = np.full((300, 5), 2, np.int8), np.ones((5, 1)), np.full((300, 1), 1e-5)
    found = sample_side(Genotypes.from_calls(calls), SERIAL).step(columns(q), columns(p))[1]
    assert found[:5] == pytest.approx(600 * np.log(1e-5))


def test_steps_are_newtons_where_no_bound_is_met():
    rng = np.random.default_rng(1)
    q, p = rng.dirichlet([30] * 3, 40), rng.uniform(0.1, 0.9, (3000, 3))
    calls = rng.binomial(2, p @ q.T).astype(np.int8)
    (first, second), chance = alleles(calls), p @ q.T
    slope, curvature = (first / chance**e + (-1) ** e * second / (1 - chance) ** e for e in (1, 2))
    free = p[:, :2] - p[:, 2:]
    hessians = np.einsum("ji,ja,jb->iab", curvature, free, free)
    step = np.linalg.solve(hessians, (slope.T @ free)[..., None])[..., 0]
    found = sample_side(Genotypes.from_calls(calls), SERIAL).step(columns(q), columns(p))[0]
    assert pytest.approx(q[:, :2] + step, abs=1e-4) == found[:2, :40].T


def test_weighted_frequencies_of_unmixed_samples_are_their_means():
    calls, q, _ = drawn(60, 100, 2, missing=0.1)
    calls, q, weights = calls[:, :30], q[:30], np.tile([1, 1, 0.5], 10)
    side, p = variant_side(Genotypes.from_calls(calls), weights, SERIAL), np.full((100, 2), 0.5)
    found = columns(p)
    for _ in range(12):
        found = side.step(found, columns(q))[0]
    first, second = (counts * weights @ q for counts in alleles(calls))
    assert pytest.approx(first / (first + second), abs=2e-5) == found[:, :100].T
