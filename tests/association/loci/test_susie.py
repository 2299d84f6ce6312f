import subprocess

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.special import logsumexp, softmax
from scipy.stats import multivariate_normal

from ships_cli.association.loci.credible import credible_sets, effect_sets
from ships_cli.association.loci.evidence import Evidence, chi_square
from ships_cli.association.loci.pairs import _posterior
from ships_cli.association.loci.susie import fit_single_effects
from tests.association.loci.cohorts import PlainModel, hapmap_sums, standardised
from tests.helpers import needs, random_calls, run_tool

SUSIE_R = """
rows <- matrix(readBin("{0}/x", "double", 1e7), ncol = 200)
traits <- matrix(readBin("{0}/y", "double", 1e7), nrow(rows))
for (y in asplit(traits, 2)) {{
  fit <- susieR::susie(rows, as.vector(y))
  cat(fit$pip, "|", sapply(fit$sets$cs, paste, collapse = ","), "\\n")
}}
"""


def evidence_of(model, binary=False):
    return Evidence.of(model, model.rows(slice(None)), binary)


@needs("Rscript")
def test_inclusion_and_sets_are_those_of_susier(tmp_path):
    if subprocess.run(["Rscript", "-e", "find.package('susieR')"], capture_output=True).returncode:
        pytest.skip("susieR is not installed")
    effects = [{20: 0.25}, {60: 0.3, 150: -0.2}, {10: 0.2, 100: 0.6, 180: 0.25}]
    models = [PlainModel.of(hapmap_sums()[:200], each, seed) for seed, each in enumerate(effects)]
    models[0].values.tofile(tmp_path / "x")
    np.array([model.trait for model in models]).tofile(tmp_path / "y")
    lines = run_tool("Rscript", "-e", SUSIE_R.format(tmp_path)).splitlines()
    for model, causal, line in zip(models, effects, lines, strict=True):
        inclusion, sets = (part.split() for part in line.split("|"))
        evidence = evidence_of(model)
        fit = fit_single_effects(evidence)
        assert fit.inclusion == pytest.approx(np.array(inclusion, float), abs=0.01)
        ours = [set(found + 1) for found in effect_sets(fit, evidence.correlation)]
        assert len(ours) == len(sets) == len(causal)
        for theirs in sets:  # susieR parts variants in complete LD, which we keep together
            assert any(set(map(int, theirs.split(","))) <= found for found in ours)


@given(st.integers(0, 602), st.floats(0.2, 1), st.integers(0, 99))
def test_one_effect_is_bayes_rule_at_the_most_likely_prior_variance(causal, size, seed):
    evidence = evidence_of(PlainModel.of(hapmap_sums(), {causal: size}, seed), binary=True)
    priors = np.geomspace(0.1, 3000, 2000)[:, None]
    log_factors = (evidence.z**2 * priors / (1 + priors) - np.log1p(priors)) / 2
    expected = softmax(log_factors[logsumexp(log_factors, axis=1).argmax()])
    assert fit_single_effects(evidence, 1).inclusion == pytest.approx(expected, abs=2e-3)


def test_conditioning_is_regression_with_those_variants_as_covariates():
    model = PlainModel.of(hapmap_sums()[::30], {3: 0.5, 4: 0.2})
    others, kept = np.array([3, 9]), np.array([0, 4, 5, 10])
    basis = np.linalg.qr(model.values[others].T)[0]
    rows, trait = (x - x @ basis @ basis.T for x in (model.values[kept], model.trait))
    left = evidence_of(model).given(kept, others)
    assert left.z == pytest.approx(rows @ trait / np.linalg.norm(rows, axis=1), abs=1e-3)
    assert left.correlation == pytest.approx(np.corrcoef(rows), abs=1e-4)
    assert left.residual_variance == pytest.approx(trait @ trait / (len(trait) - 3), abs=1e-4)


def test_copies_of_the_causal_variant_share_its_set_equally():
    calls = hapmap_sums()[::30]
    evidence = evidence_of(PlainModel.of(np.vstack([calls, *[4 - calls[5]] * 29]), {5: 1}))
    fit = fit_single_effects(evidence)
    (found,) = credible_sets(evidence, fit)
    assert set(found.variants) == {5, *range(21, 50)}
    assert fit.inclusion[found.variants] == pytest.approx(1 / 30, abs=0.01)


def test_a_set_of_a_variant_that_tags_two_causal_ones_gains_them():
    calls = random_calls(50, 1000).astype(float)
    calls[2] = standardised(calls[:3]).T @ [1, 1, 0.6]
    evidence = evidence_of(PlainModel.of(calls, {0: 0.3, 1: 0.3}))
    fit = fit_single_effects(evidence)
    assert [found.tolist() for found in effect_sets(fit, evidence.correlation)] == [[2]]
    (found,) = credible_sets(evidence, fit)
    assert set(found.variants) == {0, 1, 2}
    assert found.rival_inclusion == pytest.approx([0, 1, 1], abs=0.01)


def test_the_posterior_of_one_cause_or_two_is_that_of_normal_z_scores():
    evidence = evidence_of(PlainModel.of(hapmap_sums()[:60:12], {1: 0.15}), binary=True)
    r, prior = evidence.correlation, (evidence.z**2).max() - 1
    weights = np.zeros((5, 5))  # single causes on the diagonal
    for i, j in np.ndindex(5, 5):
        covariance = r + prior / 2 * r[:, [i, j]] @ r[[i, j]]
        weights[i, j] = multivariate_normal.pdf(evidence.z, cov=covariance) / (1 if i == j else 5)
    singles, pairs = _posterior(evidence, 5)
    assert np.diag(singles) + pairs == pytest.approx(weights / weights.sum(), abs=1e-5)


def test_sets_hold_a_causal_variant_on_real_ld():
    rng, held = np.random.default_rng(0), []
    for seed in range(100):
        causal = rng.choice(100, 1 + seed % 3, replace=False)
        effects = dict(zip(causal, rng.choice([-0.22, 0.22], 3), strict=False))
        evidence = evidence_of(PlainModel.of(hapmap_sums()[:500:5], effects, seed))
        sets = credible_sets(evidence, fit_single_effects(evidence))
        held += [np.isin(causal, found.variants).any() for found in sets]
    assert len(held) > 140
    assert np.mean(held) >= 0.92


def test_a_trait_that_is_a_genotype_has_one_set():
    rows = standardised(hapmap_sums()[::10])
    evidence = evidence_of(PlainModel(rows, rows[7]))
    sets = credible_sets(evidence, fit_single_effects(evidence))
    assert [found.variants.tolist() for found in sets] == [[7]]


def test_no_effect_has_no_set():
    for seed in range(5):
        evidence = evidence_of(PlainModel.of(hapmap_sums()[:200], {}, seed))
        assert not credible_sets(evidence, fit_single_effects(evidence))


def test_chi_square_reaches_beyond_the_smallest_float():
    assert chi_square(-np.log10(0.05)) == pytest.approx(3.8415, abs=1e-4)
    assert chi_square(1000.0) == pytest.approx(4596.29, abs=0.01)
