"""Each scenario has the properties that docs/simulate.md gives it."""

import pickle
import sys

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from ships_cli.errors import InputError
from ships_cli.genotypes.view import MISSING
from ships_cli.kernels.draws import add_successes, scramble
from ships_cli.simulation.scenarios import SCENARIOS, simulate_cohort


def hudson_fst(calls, first, second):
    a, b = calls[:, first].mean(axis=1) / 2, calls[:, second].mean(axis=1) / 2
    noise = a * (1 - a) / (2 * first.sum() - 1) + b * (1 - b) / (2 * second.sum() - 1)
    return ((a - b) ** 2 - noise).sum() / (a * (1 - b) + b * (1 - a)).sum()


def kinship(calls):
    centred = calls - calls.mean(axis=1, keepdims=True)
    products = centred.T @ centred
    return products / products.diagonal().mean() / 2


def test_the_kernel_equals_numpy():
    rng = np.random.default_rng(0)
    rows, columns = (rng.integers(0, 2**64, shape, dtype=np.uint64) for shape in (7, (2, 33)))
    chances = rng.integers(0, 2**32, (7, 3), dtype=np.uint64)
    layouts, groups = rng.integers(0, 2, 7), rng.integers(0, 3, (2, 33), dtype=np.uint32)
    counts = np.ones((7, 33), np.int8)
    add_successes(rows, chances, layouts, columns, groups, counts)
    draws = scramble(rows[:, None] + columns[layouts]) >> np.uint64(32)
    assert (counts == 1 + (draws < np.take_along_axis(chances, groups[layouts], 1))).all()


@pytest.mark.parametrize("name", SCENARIOS)
@settings(max_examples=3)
@given(seed=st.integers(0, 2**32), missing=st.sampled_from([0, 0.1]))
def test_any_slice_equals_that_part_of_the_whole(name, seed, missing):
    sizes = {"samples": 61, "snps": 150, "chromosomes": 3, "missing": missing}
    whole = simulate_cohort(name, seed, **sizes).genotypes.read()
    again = pickle.loads(pickle.dumps(simulate_cohort(name, seed, **sizes).genotypes))
    rng = np.random.default_rng(seed)
    variants, samples = rng.integers(0, 150, 40), rng.integers(0, 61, 25)
    assert whole.shape == (150, 61)
    assert set(np.unique(whole)) <= {0, 1, 2, MISSING}
    assert (again.take(variants, samples).read() == whole[variants][:, samples]).all()
    assert (simulate_cohort(name, seed + 1, **sizes).genotypes.read() != whole).any()


@pytest.mark.parametrize(
    ("name", "pair", "fst"),
    [
        ("M3", ("P1", "P2"), 0.02),
        ("M3", ("P1", "P3"), 0.03),
        ("Madx", ("P1", "P2"), 0.11),
        ("unequal", ("P2", "P3"), 0.01),
        ("subtle", ("P1", "P4"), 0.002),
        ("rare", ("P1", "P2"), 0.02),
    ],
)
def test_fst_is_as_documented(name, pair, fst):
    cohort = simulate_cohort(name, 1, snps=10_000)
    first, second = (cohort.labels == label for label in pair)
    assert hudson_fst(cohort.genotypes.read(), first, second) == pytest.approx(fst, rel=0.1)


@pytest.mark.parametrize("name", ["blocks", "coalescent"])
def test_populations_with_ld_have_about_the_fst_asked_for(name):
    cohort = simulate_cohort(name, 1, samples=200, snps=6000, populations=2, fst=0.03)
    first = cohort.labels == "P1"
    assert hudson_fst(cohort.genotypes.read(), first, ~first) == pytest.approx(0.03, rel=0.3)


def test_one_population_is_in_equilibrium_with_independent_samples_and_snps():
    calls = simulate_cohort("M1", 1, samples=500, snps=2000).genotypes.read()
    frequency = calls.mean(axis=1) / 2
    expected = (2 * frequency * (1 - frequency)).mean()
    assert (calls == 1).mean() == pytest.approx(expected, rel=0.005)
    standard = (calls - 2 * frequency[:, None]) / calls.std(axis=1, keepdims=True)
    top = np.linalg.eigvalsh(standard.T @ standard / 2000)[-1]
    assert top == pytest.approx((1 + np.sqrt(500 / 2000)) ** 2, rel=0.03)  # Marchenko-Pastur


def test_population_sizes():
    sizes = simulate_cohort("unequal", snps=10).samples.POPULATION.value_counts()
    assert list(sizes) == [800, 200, 40, 15, 10]
    sizes = simulate_cohort("biobank", snps=10).samples.POPULATION.value_counts()
    assert (len(sizes), sizes.sum(), sizes.min()) == (20, 100_000, 100)
    assert set(simulate_cohort("M20", populations=7).samples.POPULATION.value_counts()) == {50}


def test_most_variants_of_rare_are_rare():
    assert (simulate_cohort("rare", snps=3000).genotypes.read().mean(axis=1) < 0.1).mean() > 0.7


def test_the_admixed_population_lies_between_its_sources_and_varies():
    cohort = simulate_cohort("Madx", 1)
    calls = cohort.genotypes.read()
    first, second = (calls[:, cohort.labels == label].mean(axis=1) for label in ("P1", "P2"))
    axis = second - first
    shares = axis @ (calls[:, cohort.labels == "P3"] - first[:, None]) / (axis @ axis)
    assert shares.mean() == pytest.approx(0.5, abs=0.03)
    assert 0.05 < shares.std() < 0.09


def test_siblings_share_half_and_duplicates_all():
    cohort = simulate_cohort("relatives", 1, snps=5000)
    kin = kinship(cohort.genotypes.read())
    family, person = (
        np.equal.outer(*[cohort.samples[column].to_numpy()] * 2) for column in ("FAMILY", "PERSON")
    )
    assert np.triu(person, 1).sum() == 10
    assert (cohort.samples.drop_duplicates("PERSON").FAMILY.value_counts() > 1).sum() == 15
    assert kin[np.triu(person, 1)].mean() == pytest.approx(0.5, abs=0.02)
    assert kin[family & ~person].mean() == pytest.approx(0.25, abs=0.02)
    assert 0.015 < kin[family & ~person].std() < 0.03  # 0.02 in human siblings
    assert abs(kin[~family]).max() < 0.06


def test_only_one_batch_misses_calls():
    cohort = simulate_cohort("batch", 1, snps=5000)
    lost = cohort.genotypes.read() == MISSING
    assert not lost[:, cohort.samples.BATCH == 1].any()
    assert lost[:, cohort.samples.BATCH == 2].mean() == pytest.approx(0.2, abs=0.02)


def test_missing_calls_only_mask_the_same_genotypes():
    full, masked = (simulate_cohort("M3", 1, missing=rate).genotypes.read() for rate in (0, 0.3))
    assert (masked == MISSING).mean() == pytest.approx(0.3, abs=0.005)
    assert ((masked == full) | (masked == MISSING)).all()


def test_males_are_never_heterozygous_on_x():
    cohort = simulate_cohort("sexes", 1, snps=2000)
    heterozygous = cohort.genotypes.read()[cohort.variants.CHR == "X"] == 1
    assert len(heterozygous) == 100
    assert not heterozygous[:, cohort.samples.SEX == 1].any()
    assert heterozygous[:, cohort.samples.SEX == 2].mean() > 0.3


def test_the_inversion_is_the_first_principal_component():
    cohort = simulate_cohort("inversion", 1)
    first = np.linalg.eigh(kinship(cohort.genotypes.read()))[1][:, -1]
    assert abs(np.corrcoef(first, cohort.samples.INVERTED)[0, 1]) > 0.9


def test_coalescent_neighbours_are_linked():
    calls = simulate_cohort("coalescent", 1, samples=100, snps=400, chromosomes=1).genotypes.read()
    assert (np.corrcoef(calls) ** 2).diagonal(1).mean() > 20 / 100  # 1 / 100 if unlinked


def test_coalescent_without_msprime_names_the_extra(monkeypatch):
    monkeypatch.setitem(sys.modules, "msprime", None)
    with pytest.raises(InputError, match=r"ships-cli\[sim\]"):
        simulate_cohort("coalescent")


def test_planted_blocks_have_imperfect_ld_inside_and_none_between():
    cohort = simulate_cohort("blocks", 1)
    sizes = cohort.variants.BLOCK.value_counts()
    assert (len(sizes), sizes.min(), sizes.max()) == (300, 2, 32)
    r2 = np.corrcoef(cohort.genotypes.read(slice(1000))) ** 2
    together = np.equal.outer(*[cohort.variants.BLOCK.to_numpy()[:1000]] * 2)
    assert np.quantile(r2[np.triu(together, 1)], [0.05, 0.95]) == pytest.approx(
        [0.4, 0.73], abs=0.04
    )
    assert r2[~together].mean() == pytest.approx(1 / 500, rel=0.15)


def test_the_listed_effects_explain_the_trait():
    cohort = simulate_cohort("blocks", 1, samples=4000, snps=500, trait="quantitative")
    genetic = cohort.variants.EFFECT.to_numpy() @ cohort.genotypes.read()
    trait = cohort.samples.PHENO.astype(float)
    assert cohort.variants.BLOCK[cohort.variants.EFFECT != 0].nunique() == 5
    assert np.corrcoef(genetic, trait)[0, 1] ** 2 == pytest.approx(0.3, abs=0.04)
    cases = simulate_cohort("blocks", 1, samples=4000, snps=500, trait="case-control")
    assert ((cases.samples.PHENO == "2") == (trait > trait.quantile(0.7))).all()


@pytest.mark.parametrize(
    ("name", "options", "message"),
    [
        ("M4", {}, "choose from M1"),
        ("M5", {"samples": 3}, "raise --samples"),
        ("M5", {"populations": 0}, "--populations is 0"),
        ("M5", {"fst": 0}, "--fst"),
        ("M5", {"missing": 1}, "--missing"),
        ("M5", {"trait": "quantitative"}, "one of blocks"),
        ("Madx", {"populations": 4}, "fixed number"),
    ],
)
def test_impossible_requests_are_refused(name, options, message):
    with pytest.raises(InputError, match=message):
        simulate_cohort(name, **options)


def test_pedigrees_share_what_their_truth_says():
    cohort = simulate_cohort("pedigrees", 3, samples=330, snps=12_000, populations=1)
    calls = cohort.genotypes.read()
    row = {name: i for i, name in enumerate(cohort.samples.IID)}
    pairs = cohort.pairs.assign(i=cohort.pairs.IID1.map(row), j=cohort.pairs.IID2.map(row))
    found = kinship(calls)
    opposite = (abs(calls[:, pairs.i] - calls[:, pairs.j]) == 2).sum(axis=0)
    error = (found[pairs.i, pairs.j] - pairs.KINSHIP).groupby(pairs.DEGREE).mean()
    assert len(error) == 5 and error.abs().max() < 0.025
    assert ((opposite == 0) == pairs.DEGREE.isin(["duplicate", "parent-child"])).all()
    found[pairs.i, pairs.j] = 0
    assert np.triu(found, 1).max() < 0.06
    neighbours = np.diag(np.corrcoef(calls[:600]), 1) ** 2
    assert neighbours[np.diff(cohort.variants.BLOCK[:600]) == 0].mean() > 0.35


def test_the_polygenic_trait_has_its_shares_of_variance():
    cohort = simulate_cohort("families", samples=4000, snps=600, trait="quantitative")
    genetic = cohort.variants.EFFECT.to_numpy() @ cohort.genotypes.read()
    rest = cohort.samples.PHENO.astype(float) - genetic
    sibships = rest.groupby(cohort.samples.FAMILY).filter(lambda family: len(family) == 4)
    assert len(sibships) == pytest.approx(1600, abs=12)
    assert genetic.var() == pytest.approx(0.5) and rest.var() == pytest.approx(0.5, abs=0.04)
    assert np.cov(sibships.to_numpy().reshape(-1, 4).T)[0, 1:].mean() == pytest.approx(
        0.2, abs=0.06
    )
    assert (cohort.variants.query("EFFECT != 0").CHR.astype(int) % 2 == 1).all()
