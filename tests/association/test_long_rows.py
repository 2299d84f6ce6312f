"""The algebra of rows with many samples, against NumPy."""

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from ships_cli.association import panel, solver, whitening
from ships_cli.association.blas import subtract_product
from ships_cli.association.long_rows import LONG, combinations, dots, inner_products
from ships_cli.kernels.regression.long_rows import add_power_sums
from ships_cli.runtime.parallel import Threads
from tests.association.problems import lasso_path, linked_calls, make_model, plain_scan

SIZES = np.array([1, 3, 2, 40, 7, 1, 5])


@settings(max_examples=15)
@given(st.integers(1, 3 * LONG), st.integers(0, 5))
def test_products_and_moments_are_numpys(n, count):
    rng = np.random.default_rng(n)
    rows, others = (rng.standard_normal((k, n), np.float32) for k in (count, 2))
    weights, expected = rng.standard_normal((count, 2)), rows.astype(float) @ others.T
    close = {"rtol": 1e-4, "atol": 1e-2}
    pairs = np.indices(expected.shape).reshape(2, -1)
    np.testing.assert_allclose(dots(rows, others, *pairs), expected.ravel(), **close)
    np.testing.assert_allclose(inner_products(rows, others), expected, **close)
    assert np.array_equal(inner_products(rows, others), inner_products(rows, others, Threads(3)))
    np.testing.assert_allclose(combinations(weights, others, Threads(2)), weights @ others, **close)
    add_power_sums(rows, others, moments := np.zeros((3, count)))
    expected = [(rows**2).sum(axis=1), rows**3 @ others[0], rows**4 @ others[1]]
    np.testing.assert_allclose(moments, expected, **close)
    expected = rows - weights @ others
    subtract_product(rows, weights, others)
    np.testing.assert_allclose(rows, expected, atol=1e-5)


@pytest.fixture(scope="module")
def tall():
    rng = np.random.default_rng(0)
    calls = linked_calls(rng, SIZES, LONG + 5, missing=0.02)
    calls[2] = calls[1]
    return calls, make_model(rng, calls, [1, 47], False)


def test_long_rows_give_the_tests_and_effects_of_the_usual_algebra(tall, monkeypatch):
    calls, model = tall

    def results():
        found = plain_scan(calls, SIZES, model.trait, model.basis[:, 1:])
        return np.r_[found.block_log_p, found.log_p], lasso_path(calls, SIZES, model).effects

    log_p, effects = results()
    for module in (panel, whitening):
        monkeypatch.setattr(module, "LONG", np.inf)
    monkeypatch.setattr(panel, "_SCORED_AT_ONCE", 10)
    expected = results()
    np.testing.assert_allclose(log_p, expected[0], rtol=1e-3, atol=1e-3)
    np.testing.assert_allclose(effects, expected[1], atol=1e-5)


def test_the_solver_does_not_chase_steps_that_singles_cannot_hold(tall, monkeypatch):
    calls, model = tall
    sweeps, sweep = [], solver._Quadratic.sweep
    monkeypatch.setattr("ships_cli.association.lasso.FINAL_TOLERANCE", 1e-12)
    monkeypatch.setattr(
        solver._Quadratic,
        "sweep",
        lambda own, visit: sweeps.append(own.tolerance) or sweep(own, visit),
    )
    lasso_path(calls, SIZES, model)
    assert 0 < sweeps.count(sweeps[-1]) < 50
