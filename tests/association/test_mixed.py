"""The mixed model's algebra, against dense NumPy."""

from functools import partial

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.optimize import minimize
from scipy.special import expit
from scipy.stats import cauchy

from ships_cli.algebra.products import standardise
from ships_cli.association.blas import Cholesky
from ships_cli.association.log_odds import _firth
from ships_cli.association.mixed import matrix_free, reml
from ships_cli.association.mixed.families import Families, Grouping, NestedFactor
from ships_cli.association.mixed.fit import (
    ExactFit,
    MatrixFreeFit,
    MixedSettings,
    Problem,
    fit_mixed,
)
from ships_cli.association.mixed.kinship import Kinship
from ships_cli.association.mixed.linkage_groups import linkage_groups
from ships_cli.association.model import Model, orthonormal_basis
from ships_cli.association.residuals import least_squares
from ships_cli.association.tails import cauchy_combination
from ships_cli.association.whitened import Whitened
from ships_cli.association.whitening import Whitening
from ships_cli.genotypes.view import MISSING, Genotypes
from ships_cli.runtime.parallel import SERIAL
from tests.association.problems import standardised
from tests.helpers import random_calls


def projection(covariance, fixed):
    inverse = np.linalg.inv(covariance)
    across = inverse @ fixed
    return inverse - across @ np.linalg.solve(fixed.T @ across, across.T)


def assert_whitens(factor, covariance, rng):
    n = len(covariance)
    fixed = np.column_stack([np.ones(n), rng.standard_normal(n)])
    whitening, expected = Whitening.of(factor, fixed), projection(covariance, fixed)
    rows = whitening.apply(np.eye(n))
    np.testing.assert_allclose(rows @ rows.T, expected, atol=1e-4)
    np.testing.assert_allclose(whitening.transposed(rows), expected, atol=1e-4)
    assert whitening.freedom == n - 2


@given(st.integers(4, 250))
def test_a_cholesky_factor_whitens(n):
    rng = np.random.default_rng(n)
    roots = rng.standard_normal((n, 30))
    covariance = roots @ roots.T / 30 + np.eye(n)
    assert_whitens(Cholesky(covariance.astype(np.float32)), covariance, rng)


@given(st.integers(0, 999), st.floats(0, 2), st.floats(0, 2))
def test_a_factor_of_nested_families_whitens(seed, inner, outer):
    rng, n = np.random.default_rng(seed), 40
    sibships, scale, own = rng.integers(30, size=n), rng.uniform(0.5, 2, n), rng.uniform(0.5, 2, n)
    levels = {
        "sibship": (Grouping(sibships, scale), inner),
        "family": (Grouping(sibships // 3, scale), outer),
    }
    shared = sum(size * (g.labels[:, None] == g.labels) for g, size in levels.values())
    assert_whitens(NestedFactor(own, levels), np.diag(own) + shared * np.outer(scale, scale), rng)


@pytest.mark.parametrize(("whole_space", "tolerance"), [(600, 0.02), (0, 0.08)])
def test_variances_maximise_the_restricted_likelihood(monkeypatch, whole_space, tolerance):
    """With few samples traces are exact; with many they come from random probes."""
    monkeypatch.setattr(reml, "WHOLE_SPACE", whole_space)
    rng, n = np.random.default_rng(0), 200
    rows, families = standardised(random_calls(150, n))[0], Grouping(np.arange(n) // 4, np.ones(n))
    parts = [rows.T @ rows / len(rows), families.labels[:, None] == families.labels, np.eye(n)]
    fixed = orthonormal_basis(rng.standard_normal((n, 1)))[0]
    covariance = partial(np.tensordot, b=np.array(parts), axes=1)
    trait = np.linalg.cholesky(covariance([0.4, 0.3, 0.3])) @ rng.standard_normal(n)

    def deviance(logs):
        matrix = covariance(np.exp(logs))
        sizes = matrix, fixed.T @ np.linalg.solve(matrix, fixed)
        return (
            sum(np.linalg.slogdet(x)[1] for x in sizes) + trait @ projection(matrix, fixed) @ trait
        )

    expected = np.exp(minimize(deviance, np.full(3, -1.0), tol=1e-3).x)
    operators = {"genetic": lambda x: x @ parts[0].astype(np.float32), "family": families.times}
    found = reml.Reml(operators, fixed, np.empty((n, 0)), 31, rng).fit(trait, fixed, None)
    assert list(found.values()) == pytest.approx(expected, abs=tolerance)


@pytest.mark.parametrize(
    ("exact_up_to", "route", "tolerance"), [(1000, ExactFit, 1e-3), (0, MatrixFreeFit, 0.15)]
)
def test_either_route_gives_the_z_scores_of_the_dense_model(exact_up_to, route, tolerance):
    rng, n, groups = np.random.default_rng(1), 400, np.arange(1200) // 300
    calls = random_calls(len(groups), n)
    rows, genotypes = standardised(calls)[0], standardise(Genotypes.from_calls(calls))
    trait = rng.standard_normal(len(groups)) @ rows / len(groups) ** 0.5 + rng.standard_normal(n)
    # A covariate, a population, and eight components that the trait follows a little.
    basis = orthonormal_basis(rng.standard_normal((n, 10)))[0]
    trait += basis[:, 3:] @ rng.choice([-4, 4], 8)
    null = least_squares(Model(trait, False, basis, 9))
    problem = Problem(null, basis[:, 2:], Families.none(n), None, list(range(1, 9)))
    settings = MixedSettings(always_exact=exact_up_to, exact_if_needed=0)
    fit = fit_mixed(problem, Kinship(genotypes, groups), settings)
    variances = fit.estimates.variances
    assert isinstance(fit, route)
    assert variances["genetic"] > 0.2
    assert fit.estimates.predictors == 0
    assert fit.estimates.ancestry.tolist() == [0]
    assert 4 < fit.estimates.component_variance < 16

    others, tested = rows[groups != 0], np.flatnonzero(groups == 0)
    kinship = others.T @ others / len(others)
    covariance = variances["genetic"] * kinship + variances["residual"] * np.eye(n)
    covariance += fit.estimates.component_variance * basis[:, 3:] @ basis[:, 3:].T
    precision = projection(covariance, basis[:, :3])
    precision *= min((n - 3) / (null.response @ precision @ null.response), 1)
    across = rows[tested] @ precision
    expected = across @ null.response / np.vecdot(across, rows[tested]) ** 0.5
    whitened = fit.models(problem, genotypes, groups)[0].chromosome(0)
    found = whitened.rows(tested)
    z = found @ whitened.trait / np.linalg.norm(found, axis=1)
    assert z == pytest.approx(expected, abs=tolerance)


def test_variants_in_ld_share_a_group_wherever_they_are_in_the_file():
    rng, tags = np.random.default_rng(0), np.arange(660) % 110
    calls = np.hstack([random_calls(110, 150, seed=seed) for seed in (1, 2)])[tags]
    calls = np.where(rng.random(calls.shape) < 0.1, rng.integers(3, size=calls.shape), calls)
    ancestry = orthonormal_basis(np.repeat([[0.0], [1]], 150, axis=0))[0]
    groups = linkage_groups(
        standardise(Genotypes.from_calls(calls.astype(np.int8))), ancestry, SERIAL
    )
    assert np.mean(groups == groups[tags]) > 0.95
    assert 20 <= np.bincount(groups).min() <= np.bincount(groups).max() <= 40


def test_a_wide_spread_is_measured_on_more_variants(monkeypatch):
    rng, n, groups = np.random.default_rng(2), 200, np.arange(300) // 100
    calls = random_calls(len(groups), n)
    rows, genotypes = standardised(calls)[0], standardise(Genotypes.from_calls(calls))
    fixed, none = np.full((n, 1), n**-0.5), np.empty((n, 0))
    model = {"genetic": 0.9, "residual": 0.1}, Families.none(n), np.ones(n)
    near = matrix_free.near_whitening(
        *model, matrix_free.Axes(none, np.empty((4, 0, 0))), fixed, none
    )
    ratios = []
    for group in range(3):
        own, others = rows[groups == group], rows[groups != group]
        precision = projection(0.9 * others.T @ others / 200 + 0.1 * np.eye(n), fixed)
        ratios.append(np.vecdot(own @ precision, own) / np.vecdot(own, own))
    data = Kinship(genotypes, groups), *model[1:], model[0], none, near, rng.normal(size=(4, n))
    many = matrix_free.solve_groups(*data)
    monkeypatch.setattr(matrix_free, "_NOTABLE_SPREAD", np.inf)
    few, ratios = matrix_free.solve_groups(*data), np.concatenate(ratios)
    first, more = np.arange(12) * 25, np.arange(1, 32, 2) * 300 // 32
    assert few.ratio == pytest.approx(ratios[first].mean(), rel=2e-3)
    assert many.ratio == pytest.approx(ratios[np.union1d(first, more)].mean(), rel=5e-3)


@given(st.integers(0, 999), st.floats(0.01, 0.4))
def test_a_missing_call_leaves_its_sample_out_of_the_regression(seed, missing):
    rng, n = np.random.default_rng(seed), 150
    calls, trait = random_calls(4, n, missing, seed), rng.standard_normal(n)
    basis = orthonormal_basis(rng.standard_normal((n, 2)) + (calls[:2] == MISSING).T)[0]
    null = least_squares(Model(trait, False, basis))
    whitened = Whitened.plain(standardise(Genotypes.from_calls(calls)), null)
    rows = whitened.rows(np.arange(4))
    effects = rows @ whitened.trait / np.vecdot(rows, rows) * whitened.scale * whitened.unit
    for alleles, effect in zip(calls, effects, strict=True):
        called = alleles != MISSING
        fit = np.linalg.lstsq(np.column_stack([alleles, basis])[called], trait[called])[0]
        assert effect == pytest.approx(fit[0], abs=1e-3)


@pytest.mark.parametrize("carrier_cases", [6, 12, 20])
def test_large_log_odds_maximise_firths_penalised_likelihood(carrier_cases):
    alleles, status = np.zeros((2, 300))
    alleles[:20], status[:carrier_cases], status[-30:] = 1, 1, 1
    design, risk = np.column_stack([np.ones(300), alleles]), np.full(300, status.mean())

    def loss(fit):
        p = expit(design @ fit)
        information = np.linalg.slogdet((design.T * p * (1 - p)) @ design)[1]
        return -np.log(np.where(status, p, 1 - p)).sum() - information / 2

    centred = alleles - alleles.mean()
    one_step = centred @ (status - risk) / (centred**2 @ (risk * (1 - risk)))
    found = _firth(alleles[None], risk, np.array([one_step]))
    assert found[0] == pytest.approx(minimize(loss, np.zeros(2)).x[1], rel=0.01)


@given(st.lists(st.floats(1e-12, 0.9), min_size=2, max_size=8))
def test_p_values_combine_by_the_mean_of_their_cauchy_quantiles(p):
    (found,) = cauchy_combination(np.log([*p, np.nan]), np.array([0]))
    assert found == pytest.approx(np.log(cauchy.sf(cauchy.isf(p).mean())), abs=1e-3)


def test_p_values_below_the_smallest_float_combine_as_their_harmonic_mean():
    found = cauchy_combination(np.array([-2000, -1, -3000, -3000, -5.0]), np.array([0, 2, 4]))
    assert found == pytest.approx([-2000 + np.log(2), -3000, -5])
