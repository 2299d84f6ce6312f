import numpy as np
import pytest

from ships_cli.admixture.anchoring import anchored_frequencies
from ships_cli.admixture.diagnostics import gradients, group_misfits, source_fst
from ships_cli.admixture.evidence import Evidence, weigh_components
from ships_cli.admixture.search import Search, matching_order
from ships_cli.admixture.solver import AdmixtureFit, Solver, project_samples
from ships_cli.admixture.start import leading_scores, start_from_proportions
from ships_cli.algebra.products import standardise
from ships_cli.genotypes.view import Genotypes
from ships_cli.runtime.parallel import SERIAL
from tests.admixture.model import drawn, em_step, log_likelihoods, matched, rmse
from tests.helpers import random_calls


def search_of(calls):
    x, n = standardise(Genotypes.from_calls(calls), scaling="binomial"), calls.shape[1]
    solver = Solver(x.genotypes, np.ones(n), SERIAL)
    return Search(solver, x, leading_scores(x, 10), np.zeros(n, int))


def supported_k(calls):
    x = standardise(Genotypes.from_calls(calls), scaling="binomial")
    return weigh_components(x, np.zeros(len(calls))).k


def test_the_fit_is_a_peak_that_plain_em_cannot_pass():
    calls, q, p = drawn(60, 500, missing=0.1)
    fit = search_of(calls).fit(3)
    assert fit.converged
    found = fit.proportions, fit.frequencies
    assert log_likelihoods(calls, *found).sum() == pytest.approx(fit.log_likelihood, rel=1e-7)
    for point in found, (0.9 * q + 0.1 / 3, p):
        for _ in range(150):
            point = em_step(calls, *point)
        assert log_likelihoods(calls, *point).sum() < fit.log_likelihood * (1 - 1e-6)


def test_exchanges_leave_a_false_peak():
    rng = np.random.default_rng(4)
    p = drawn(k=3, fst=0.3)[2]
    p = np.column_stack([p, rng.binomial(10, p[:, 0]) / 10])
    q = np.eye(4)[np.arange(100) % 4]
    search = search_of(rng.binomial(2, p @ q.T).astype(np.int8))
    wrong, right = q @ np.eye(3)[[0, 1, 1, 2]], q @ np.eye(3)[[0, 1, 2, 0]]
    stuck = search.solver.climb(start_from_proportions(search.x, wrong))
    assert rmse(stuck.proportions, right) > 0.2
    assert rmse(search._exchanged(stuck).proportions, right) < 0.05


def test_sources_keep_their_places():
    last = np.eye(2)[[0, 0, 1, 1, 1]]
    assert matching_order(last, np.eye(3)[[2, 2, 0, 1, 1]]).tolist() == [2, 1, 0]


def test_projection_finds_each_samples_best_proportions_alone():
    calls, q, p = drawn(70, missing=0.2)
    genotypes = Genotypes.from_calls(calls)
    found = project_samples(genotypes, [p], SERIAL)[0]
    assert rmse(found, q) < 0.04
    assert em_step(calls, found, p)[0] == pytest.approx(found, abs=1e-5)
    assert (project_samples(genotypes.take(samples=[5]), [p], SERIAL)[0] == found[5]).all()


def test_anchoring_cleans_unmixed_samples_and_leaves_a_cline():
    calls, q, _ = drawn(300, 3000, 4, fst=0.06)
    search = search_of(calls)
    peak = search.fit(4)
    fit = search.solver.with_frequencies(peak, anchored_frequencies(peak, np.ones(300)))
    assert rmse(fit.proportions, q) < 0.75 * rmse(peak.proportions, q)
    assert matched(fit.proportions, q)[:150][q[:150] == 1].mean() > 0.95

    even = np.linspace(0, 1, 300)[:, None] * [1, -1] + [0, 1]
    cline = AdmixtureFit(even, peak.frequencies[:, :2])
    assert anchored_frequencies(cline, np.ones(300)) == pytest.approx(cline.frequencies, abs=0.01)


@pytest.mark.parametrize("k", [1, 2, 5, 14])
def test_k_is_the_number_of_sources(k):
    assert supported_k(drawn(40 * k + 40, 3000, k, missing=0.05)[0]) == k


@pytest.mark.parametrize(
    ("signals", "k"),
    [
        ([0.5, 0.45, 0.4, 0.02], 4),  # weak, but apart from the rest
        ([9, 3, 1.2, 0.8, 0.6, 0.4, 0.3, 0.2], 4),  # fading
        ([90, 50, 20, *np.linspace(6, 2, 25)], 4),  # families without end
        (np.linspace(6, 2, 28), 25),
        ([], 1),
    ],
)
def test_where_k_is_cut(signals, k):
    signals = np.array(signals, float)
    assert Evidence(signals + 0.1, signals, 0 * signals + 0.01).k == k


def test_haploid_samples_and_local_ld_are_no_sources():
    calls = random_calls(4000, 150)
    calls[:, :8] = 2 * np.random.default_rng(1).binomial(1, calls[:, :8] / 2)
    calls[100:400] = calls[100]
    assert supported_k(calls) == 1


def test_a_drifted_group_fits_badly_until_it_has_a_source():
    _, _, p = drawn(p=3000, k=2)
    rng = np.random.default_rng(2)
    drifted = rng.binomial(25, p[:, 0]) / 25
    group = np.repeat([0, 1, 2], [80, 80, 15])
    calls = rng.binomial(2, np.column_stack([p, drifted])[:, group]).astype(np.int8)
    search = search_of(calls)
    fits = [search.fit(2), search.fit(3)]
    found = [group_misfits(search.x.genotypes, group == g, fits) for g in (1, 2)]
    assert [[misfit.poor for misfit in row] for row in found] == [[False, False], [True, False]]
    assert found[1][0].drift == pytest.approx(0.025, abs=0.01)


def test_a_gradient_has_no_gap():
    even = np.linspace(0, 1, 100)[:, None] * [1, 0, -1] + [0, 0, 1]
    assert gradients(even) == [(0, 2)]
    assert gradients((2 * even).round() / 2) == []


def test_fst_between_sources():
    assert source_fst(drawn(p=20_000, fst=0.1)[2])[0, 1:] == pytest.approx(0.1, abs=0.005)
