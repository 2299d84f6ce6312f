"""The group lasso against skglm, and against its own optimality conditions."""

from dataclasses import replace

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from ships_cli.algebra.products import standardise
from ships_cli.association.chance import ChanceScores
from ships_cli.association.lasso import Step, draw_folds, one_se_step
from ships_cli.association.model import Model, orthonormal_basis
from ships_cli.association.panel import Panel
from ships_cli.association.residuals import least_squares
from ships_cli.association.whitened import Whitened
from ships_cli.genotypes.view import MISSING, Genotypes
from ships_cli.runtime.parallel import Threads
from tests.association.problems import (
    MeanImputed,
    lasso_path,
    linked_calls,
    make_model,
    standardised,
)
from tests.association.reference import PROBLEMS, problem, stored_effects


@pytest.mark.parametrize("name", PROBLEMS)
def test_coefficients_match_skglm(name):
    calls, sizes, model = problem(name)
    path = lasso_path(calls, sizes, model)
    penalty, expected = stored_effects(name)
    assert path.steps[path.chosen].penalty == pytest.approx(penalty, rel=1e-5)
    assert np.count_nonzero(expected) >= 5
    np.testing.assert_allclose(path.effects * standardised(calls)[1], expected, atol=1e-5)


def gradient_at(calls, model, effects):
    """Minus the gradient in the standardised effects, with the covariates fitted afresh."""
    rows, sd = standardised(calls)
    predictor = (effects * sd) @ rows
    for _ in range(50):
        step = np.linalg.lstsq(
            (model.basis.T * model.variance(predictor)) @ model.basis,
            model.basis.T @ (model.trait - model.mean(predictor)),
        )[0]
        predictor += model.basis @ step
    return rows @ (model.trait - model.mean(predictor)) / len(predictor)


@settings(max_examples=12)
@given(seed=st.integers(0, 10**6), binary=st.booleans(), widest=st.sampled_from([1, 8, 300]))
def test_chosen_effects_meet_the_kkt_conditions_on_every_block(seed, binary, widest):
    rng = np.random.default_rng(seed)
    sizes = np.append(rng.integers(1, 6, 60), widest)
    calls = linked_calls(rng, sizes, 201, missing=0.05)
    calls[1], calls[3] = calls[0], 2  # a duplicate and a constant
    model = make_model(rng, calls, [0, 7, *range(len(calls) - widest, len(calls))], binary)
    path = lasso_path(calls, sizes, model)
    penalty, cuts = path.steps[path.chosen].penalty, np.cumsum(sizes)[:-1]
    gradients = np.split(gradient_at(calls, model, path.effects), cuts)
    effects = np.split(path.effects * standardised(calls)[1], cuts)
    for gradient, effect in zip(gradients, effects, strict=True):
        bound = penalty * np.sqrt(len(effect))
        if effect.any():
            target = bound * effect / np.linalg.norm(effect)
            np.testing.assert_allclose(gradient, target, atol=2e-3 * bound)
        else:
            assert np.linalg.norm(gradient) <= bound * 1.002


def test_screening_finds_a_block_that_matters_only_beside_another():
    rng = np.random.default_rng(0)
    sizes = np.ones(400, int)
    calls = linked_calls(rng, sizes, 600)
    calls[1] = np.where(rng.random(600) < 0.8, calls[0], calls[1])
    rows = standardised(calls)[0]
    trait = rows[0] - (rows[0] @ rows[1] / 600) * rows[1] + 0.1 * rng.normal(size=600)
    model = replace(make_model(rng, calls, [0], False), trait=trait)
    assert lasso_path(calls, sizes, model).entered[:2].tolist() == [0, 1]


def test_held_out_error_is_that_of_a_fit_without_the_fold():
    calls, sizes, model = problem("linear")
    path = lasso_path(calls, sizes, model)
    step, train, rows = path.steps[path.chosen], path.folds != 2, standardised(calls)[0]
    design = np.vstack([rows, model.basis.T * 20])
    x, y, block = design[:, train], model.trait[train], np.repeat(np.arange(len(sizes)), sizes)
    rate, effects = len(y) / np.linalg.norm(x, 2) ** 2, np.zeros(len(design))
    for _ in range(3000):  # plain proximal gradient descent
        effects += rate * x @ (y - effects @ x) / len(y)
        norms = np.sqrt(np.bincount(block, effects[: len(rows)] ** 2))
        effects[: len(rows)] *= (1 - rate * step.penalty * np.sqrt(sizes) / norms).clip(0)[block]
    error = np.mean((model.trait - effects @ design)[~train] ** 2)
    assert step.fold_errors[2] == pytest.approx(error, rel=1e-3)


@pytest.mark.parametrize("name", ["linear", "logistic"])
def test_threads_change_no_bit(name):
    one, three = (lasso_path(*problem(name), Threads(count)).effects for count in (1, 3))
    assert one.tobytes() == three.tobytes()


@pytest.mark.parametrize("unit", [1e-30, 1e30])
def test_the_trait_unit_only_scales_the_effects(unit):
    calls, sizes, model = problem("linear")
    scaled = lasso_path(calls, sizes, replace(model, trait=(model.trait + 1000) * unit))
    expected = lasso_path(calls, sizes, model).effects
    np.testing.assert_allclose(scaled.effects / unit, expected, atol=1e-5)


def test_the_path_ends_before_it_holds_too_many_snps():
    calls, sizes, model = problem("linear")
    needs = []
    path = lasso_path(calls, sizes, model, reserve=needs.append, max_snps=20)
    assert path.reached_max_snps
    assert max(needs) <= 20 * 4 * calls.shape[1]


def test_one_se_rule_takes_the_sparsest_step_near_the_minimum():
    steps = [Step(1, [], [], error + np.array([-1.0, 1.0])) for error in (9, 6.1, 5.9, 5, 7)]
    assert one_se_step(steps) == 2


def test_folds_share_the_cases_evenly():
    model = problem("unbalanced")[2]
    folds = draw_folds(np.arange(len(model.trait)), model.trait, 5, seed=3)
    assert np.ptp(np.bincount(folds)) <= 1
    assert np.ptp(np.bincount(folds, model.trait)) <= 1


@given(seed=st.integers(0, 999), count=st.integers(2, 7))
def test_folds_split_no_family(seed, count):
    rng = np.random.default_rng(seed)
    families = rng.integers(0, 150, 400)
    folds = draw_folds(families, rng.random(400) < 0.1, count, seed)
    assert len(set(zip(families, folds, strict=True))) == len(set(families))
    assert np.ptp(np.bincount(folds, minlength=count)) <= np.bincount(families).max()


def test_the_highest_chance_scores_of_incomplete_blocks_are_exact():
    rng, sizes, groups = np.random.default_rng(0), np.full(12, 2), np.arange(200) % 2
    calls = linked_calls(rng, sizes, 200) // 2 + groups.astype(np.int8)
    calls[rng.random(calls.shape) < 0.3] = MISSING
    null = least_squares(
        Model(rng.normal(size=200), False, orthonormal_basis(1.0 * groups[:, None])[0])
    )
    whitened = Whitened.plain(standardise(Genotypes.from_calls(calls)), null)
    panel = Panel(whitened, sizes, 200, incomplete=np.ones(12, bool))
    columns = rng.standard_normal((200, 8), np.float32)
    exact = (
        np.linalg.norm((whitened.rows(np.arange(24)) @ columns).reshape(12, 2, 8), axis=1) / 2**0.5
    )
    scores = panel.block_scores(columns)
    assert scores.mean() > 1.1 * exact.mean()
    panel.correct_highest(scores, columns)
    np.testing.assert_allclose(scores, exact, rtol=1e-4)


def test_the_path_ends_before_chance_explains_the_selection():
    rng = np.random.default_rng(0)
    sizes = np.ones(1500, int)
    calls = linked_calls(rng, sizes, 700)
    model = make_model(rng, calls, np.arange(25), False)
    free, held = (lasso_path(calls, sizes, model, false_share=share) for share in (None, 0.05))
    assert np.mean(free.steps[free.chosen].blocks >= 25) > 0.25
    assert len(held.steps[held.chosen].blocks) >= 10
    assert np.mean(held.steps[held.chosen].blocks >= 25) <= 0.1

    ranks = np.where(np.arange(1500) == held.entered[5], 100, 0)
    checked = lasso_path(calls, sizes, model, false_share=0.05, discovery_ranks=ranks)
    assert checked.chosen == held.entry_steps[5] - 1 > 0


def test_permutations_are_scored_only_when_the_path_comes_near_them():
    rng, sizes = np.random.default_rng(0), np.ones(200, int)
    rows, residual = (
        MeanImputed(linked_calls(rng, sizes, 300), np.empty((300, 0))),
        rng.normal(size=300),
    )
    passes, times = [], rows.times
    rows.times = lambda *factors: passes.append(1) or times(*factors)
    chance = ChanceScores(Panel(rows, sizes, 300), residual, seed=1)
    assert (chance.expected(8), len(passes)) == (1 / 97, 1)
    assert chance.expected(1.96) == pytest.approx(0.05 * len(sizes), rel=0.15)
    assert len(passes) == 6
