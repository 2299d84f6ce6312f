"""Block p-values against exact laws, far into the tails, and under null traits."""

import math
from dataclasses import replace
from functools import reduce
from itertools import product

import numpy as np
import pytest
from scipy import stats

from ships_cli.association.residuals import Law
from ships_cli.association.tails import deflation, holm, inflation
from ships_cli.genotypes.view import MISSING
from ships_cli.kernels.regression.saddlepoint import quadratic_deviates
from tests.association.problems import linked_calls, plain_scan, standardised


def p_values(calls, sizes, trait, covariates=None):
    return np.exp(plain_scan(calls, sizes, trait, covariates).block_log_p)


@pytest.mark.parametrize("p", [0.9, 0.5, 0.05, 1e-4, 1e-9, 1e-50])
@pytest.mark.parametrize(("axes", "freedom"), [(1, 100), (1, 5000), (7, 300), (1000, 5000)])
def test_equal_weights_follow_the_beta_law(axes, freedom, p):
    statistic = freedom * stats.beta.isf(p, axes / 2, (freedom - axes) / 2)
    deviate = np.empty(1)
    quadratic_deviates(np.ones((1, axes)), np.array([statistic]), freedom, deviate)
    assert stats.norm.sf(deviate[0]) == pytest.approx(p, rel=0.04 if p >= 0.05 else 0.2, abs=0)


@pytest.mark.parametrize("statistic", [5, 30, 100, 300])
def test_unequal_weights_follow_a_sum_of_exponentials(statistic):
    weights = np.array([3.0, 1.5, 0.4])
    exact = sum(
        np.prod([w / (w - other) for other in weights if other != w]) * np.exp(-statistic / 2 / w)
        for w in weights
    )
    deviate = np.empty(1)
    quadratic_deviates(weights.repeat(2)[None], np.array([statistic], float), 10**8, deviate)
    assert stats.norm.sf(deviate[0]) == pytest.approx(exact, rel=0.15, abs=0)


def test_one_snp_and_its_copies_give_the_t_test():
    rng = np.random.default_rng(1)
    calls, covariates = linked_calls(rng, [1], 2000), rng.normal(size=(2000, 3))
    snp = standardised(calls)[0][0]
    trait = 0.1 * snp + covariates[:, 0] + rng.uniform(-2, 2, 2000)
    design = np.column_stack([snp, covariates, np.ones(2000)])
    effects, (squares,) = np.linalg.lstsq(design, trait)[:2]
    t = effects[0] / np.sqrt(squares / 1995 * np.linalg.inv(design.T @ design)[0, 0])
    flipped = np.where(calls == MISSING, MISSING, 2 - calls)
    copies = np.vstack([calls, *[calls, flipped] * 500])
    alone, repeated = p_values(copies, [1, 1000], trait, covariates)
    assert alone == pytest.approx(2 * stats.t.sf(abs(t), 1995), rel=0.01)
    assert repeated == pytest.approx(alone, rel=0.1)


def test_constant_snps_and_snps_among_the_covariates_are_not_tested():
    rng = np.random.default_rng(2)
    calls = linked_calls(rng, [1] * 5, 100)
    calls[0], calls[1], calls[3] = 0, MISSING, 2
    p = p_values(calls, [1, 1, 1, 2], rng.normal(size=100), calls[2:3].T.astype(float))
    assert np.isnan(p).tolist() == [True, True, True, False]
    assert holm(p)[3] == p[3]


# Samples of each genotype pattern, and its calls; everyone else has no rare allele.
RARE_BLOCKS = {
    "one rare SNP": {20: [1]},
    "three rare SNPs": {6: [1, 0, 0], 9: [0, 1, 0], 12: [0, 0, 1]},
    "shared carriers": {2: [1] * 6, 5: [1, 1, 1, 0, 0, 0], 7: [0, 0, 0, 1, 1, 0]},
    "rare beside common": {8: [1, 0], 300: [0, 1]},
}


@pytest.mark.parametrize("name", RARE_BLOCKS)
def test_rare_variants_with_one_case_in_a_hundred_hold_their_level_down_to_1e_8(name):
    """Every way to spread 20 cases over the patterns, with its exact probability."""
    n, cases, patterns = 2000, 20, RARE_BLOCKS[name]
    groups = [*patterns, n - sum(patterns)]
    columns = [*patterns.values(), [0] * len(next(iter(patterns.values())))]
    calls = np.repeat(np.array(columns, np.int8).T, groups, axis=1)
    chances, p = [], []
    for counts in product(*(range(min(size, cases) + 1) for size in patterns)):
        spread = [*counts, cases - sum(counts)]
        chance = stats.multivariate_hypergeom.pmf(spread, groups, cases) if spread[-1] >= 0 else 0
        if chance > 1e-13:
            trait = np.concatenate([np.arange(g) < c for g, c in zip(groups, spread, strict=True)])
            chances.append(chance)
            p.append(p_values(calls, [len(calls)], trait)[0])
    levels = 10.0 ** -np.arange(2, 8.1, 0.25)
    ratios = np.array([np.sum(chances, where=np.array(p) < level) / level for level in levels])
    # The law is discrete, so the ratio rises and falls. The normal law would give thousands.
    assert 0.05 < ratios.mean() < 1.2, ratios
    assert ratios.max() < 4, ratios


NULL_TRAITS = {
    "normal": lambda noise, group: noise + 2 * group,
    "log-normal": lambda noise, group: np.exp(1.5 * noise),
    "miscoded outlier": lambda noise, group: np.where(noise == noise.max(), 1e6, noise),
    "mostly zero": lambda noise, group: np.maximum(noise - 1.6, 0),
    "unequal spread": lambda noise, group: noise * (1 + 2 * group),
    "unbalanced": lambda noise, group: (noise + group > 2.2).astype(int),
}


@pytest.mark.parametrize("kind", NULL_TRAITS)
def test_null_traits_give_uniform_p_values(kind):
    rng = np.random.default_rng(3)
    sizes = np.append(rng.integers(1, 5, 700), 60)
    parts = [linked_calls(rng, sizes, n, 0.03, frequency=(0.003, 0.3)) for n in (450, 150)]
    group = np.repeat([0.0, 1.0], [450, 150])
    traits = (NULL_TRAITS[kind](rng.normal(size=600), group) for _ in range(20))
    p = np.concatenate([p_values(np.hstack(parts), sizes, t, group[:, None]) for t in traits])
    assert 0.04 < np.mean(p < 0.05) < 0.06
    assert np.mean(p < 1e-3) < 2e-3
    assert p.min() > 1e-6
    assert 0.85 < inflation(np.log(p)) < 1.15


def test_a_block_wider_than_the_sample_holds_its_level():
    rng = np.random.default_rng(4)
    calls = linked_calls(rng, [10] * 1000, 40)
    p = np.concatenate([p_values(calls, [100] * 100, rng.normal(size=40)) for _ in range(15)])
    assert 0.035 < np.mean(p < 0.05) < 0.065
    assert 0.45 < np.median(p) < 0.55


def test_holm_steps_down():
    p = np.array([0.03, np.nan, 0.01, 0.012, 0.9])
    np.testing.assert_allclose(holm(p), [0.06, np.nan, 0.04, 0.04, 0.9])


@pytest.mark.parametrize("carriers", [(2, 2, 2), (4, 3, 1)])
def test_few_cases_in_many_strata_give_the_exact_conditional_tail(carriers):
    """Six strata of 10 with 3 cases each: given that, cases among carriers are hypergeometric."""
    carriers, place, stratum = np.tile(carriers, 2), np.arange(60) % 10, np.arange(60) // 10
    calls = (place < carriers[stratum]).astype(np.int8)[None]
    covariates = np.eye(6)[stratum, 1:]
    law = reduce(np.convolve, [stats.hypergeom.pmf(range(4), 10, 3, count) for count in carriers])
    for shifted in range(3):  # strata whose cases start at the second sample
        cases = (place - (stratum < shifted)) % 10 < 3
        count = calls[0] @ cases
        (found,) = p_values(calls, [1], cases.astype(int), covariates)
        assert law[count + 1 :].sum() < found < 2 * law[count:].sum()


@pytest.mark.parametrize("copies", [1, 3])
def test_complete_separation_gives_no_smaller_p_than_the_outcomes_allow(copies):
    cases = (np.arange(100) < 8).astype(np.int8)
    (found,) = p_values(np.tile(cases, (copies, 1)), [copies], cases)
    assert 1 / 10 < found * math.comb(100, 8) < 10


@pytest.mark.parametrize("spread", [0.05, 0.15])
def test_an_uncertain_variance_lengthens_the_tail(spread):
    rng, z = np.random.default_rng(0), 5.5
    law = replace(Law.of(stats.norm.ppf(np.linspace(0, 1, 9999)[1:-1])), spread=spread)
    direction = rng.choice(np.float32([-0.01, 0.01]), (1, 10_000))
    (factor,) = deflation(direction, np.array([z]), law)
    true = stats.norm.expect(lambda u: stats.chi2.sf(z**2 * np.exp(spread * u), 1), lb=-8, ub=8)
    assert stats.chi2.sf(factor * z**2, 1) == pytest.approx(true, rel=0.4, abs=0)
    assert true > 1.3 * stats.chi2.sf(z**2, 1)
