from itertools import pairwise

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

import ships_cli
from ships_cli.errors import InputError
from ships_cli.genotypes.view import MISSING, Genotypes
from ships_cli.population.clustering import METHODS, ClusterSettings, find_clusters
from ships_cli.runtime.parallel import Threads
from ships_cli.simulation.scenarios import simulate_cohort
from tests.helpers import random_calls
from tests.population.cohorts import ari, cluster, draw, drifted, populations, sharing, sibship

either_input = pytest.mark.parametrize("matrix_only", [False, True])


@pytest.mark.parametrize(
    "name",
    "M1 M3 M5 M10 M20 Madx unequal subtle rare sibships relatives batch inversion".split(),  # noqa: SIM905
)
def test_recovers_each_scenario(name):
    cohort = simulate_cohort(name, 1)
    found = cluster(cohort.genotypes.read(), chromosomes=pd.factorize(cohort.variants["CHR"])[0])
    assert found.k == len(set(cohort.labels))
    assert ari(found.labels, cohort.labels) >= 0.98


@pytest.mark.parametrize("seed", [1, 4])
def test_unpruned_ld_makes_no_cluster_at_any_level(seed):
    pytest.importorskip("msprime")
    calls = simulate_cohort("coalescent", seed, snps=3000).genotypes.read()
    assert ships_cli.cluster(calls.T).clusters["FINE"].nunique() == 1


@either_input
@pytest.mark.parametrize(
    ("sizes", "fst", "snps"),
    [([3, 3], 0.1, 3000), ([10] * 100, 0.05, 3000), ([100, 4], 0.2, 3000), ([200] * 3, 0.1, 100)],
)
def test_unusual_shapes(sizes, fst, snps, matrix_only):
    calls, truth, _ = populations(sizes, fst, snps)
    found = cluster(calls, matrix_only)
    assert found.k == len(sizes)
    assert ari(found.labels, truth) > 0.95


def test_many_small_groups_that_no_eigenvector_shows_are_found():
    calls, truth, _ = populations([8] * 150, fst=0.07, snps=1200)
    assert ari(cluster(calls).labels, truth) > 0.95


def test_groups_too_small_to_be_clusters_are_not_called_one_population():
    found = cluster(populations([4] * 100, fst=0.06)[0])
    assert (found.k, found.small_groups) == (1, True)
    assert not cluster(populations([180])[0]).small_groups


def test_more_samples_than_snps_make_no_cluster():
    assert cluster(random_calls(20, 200)).k == 1


@either_input
def test_sibships_and_duplicates_are_flagged_and_assigned(matrix_only):
    calls, truth, frequencies = populations([50, 50])
    rng = np.random.default_rng(1)
    families = [sibship(frequencies[i % 2], 8, rng) for i in range(6)]
    found = cluster(np.hstack([calls, *families, calls[:, :1]]), matrix_only)
    assert ari(found.labels, np.r_[truth, np.repeat(np.arange(6) % 2, 8), 0]) == 1
    assert np.unique(found.pairs).tolist() == [0, *range(100, 149)]


def test_small_isolated_populations_are_clusters():
    calls, truth, _ = populations([8] * 6, fst=0.3)
    assert ari(ships_cli.cluster(calls.T).clusters["CLUSTER"], truth) == 1


def test_inbred_lines_are_not_relatives_unless_nearly_identical():
    _, truth, frequencies = populations([40] * 3, fst=0.1)
    calls = 2 * (np.random.default_rng(1).random((3000, 120)) < frequencies[truth].T)
    calls[30:, 1] = calls[30:, 0]
    found = cluster(calls.astype(np.int8))
    assert ari(found.labels, truth) == 1
    assert np.unique(found.pairs).tolist() == [0, 1]


def test_poorly_typed_samples_are_nobody_s_relatives():
    calls, truth, _ = populations([60, 60], snps=5000)
    calls[:, :4][np.random.default_rng(1).random((5000, 4)) < 0.95] = MISSING
    found = ships_cli.cluster(calls.T).clusters
    assert ari(found["CLUSTER"][4:], truth[4:]) == 1
    assert "relative" not in set(found["FLAG"])


@either_input
@pytest.mark.parametrize("kind", ["distant", "along the split", "random"])
def test_lone_outlier_neither_takes_a_cluster_nor_hides_structure(kind, matrix_only):
    calls, truth, (first, second) = populations([60, 60], fst=0.01, snps=5000)
    rng = np.random.default_rng(1)
    stranger = {
        "distant": drifted(first.clip(0.01, 0.99), 0.4, 1, rng)[0],
        "along the split": first + 8 * (first - second),
        "random": np.full(5000, 0.5),
    }[kind]
    found = cluster(np.hstack([calls, draw(stranger[None], rng)]), matrix_only)
    assert found.k == 2
    assert ari(found.labels[:-1], truth) == 1
    assert np.flatnonzero(found.flag == "outlier").tolist() == [120]


def test_hybrid_is_intermediate():
    calls, _, frequencies = populations([50, 50], fst=0.1)
    found = cluster(np.hstack([calls, draw(frequencies.mean(0)[None], np.random.default_rng(1))]))
    assert np.flatnonzero(found.flag == "intermediate").tolist() == [100]
    assert found.margin[:100].mean() == pytest.approx(1, abs=0.05)
    np.testing.assert_array_equal(found.runner_up, 1 - found.labels)
    assert not found.clines


def test_a_cut_through_a_cline_is_reported():
    found = cluster(simulate_cohort("cline", 1).genotypes.read())
    assert found.k > 1
    assert len(found.clines) == found.k - 1


@pytest.mark.parametrize("seed", range(5))
def test_admixed_population_is_not_cut_along_its_ancestry(seed):
    rng = np.random.default_rng(seed)
    first, second = drifted(rng.uniform(0.05, 0.95, 5000), 0.11, 2, rng)
    share = np.r_[np.zeros(100), np.ones(100), rng.normal(0.5, 0.11, 100)][:, None]
    assert cluster(draw(share * first + (1 - share) * second, rng)).k == 3


@pytest.mark.parametrize("length", [100, 1500])
def test_inversion_is_discounted_and_the_populations_beneath_it_are_found(length):
    calls, truth, _ = populations([70] * 3, fst=0.015, snps=6000)
    rng = np.random.default_rng(1)
    arrangements = drifted(rng.uniform(0.1, 0.9, length), 0.6, 2, rng)
    carried = arrangements[(rng.random((2, 210)) < 0.4).astype(int)]
    calls[3000 : 3000 + length] = (rng.random(carried.shape) < carried).sum(axis=0).T
    found = cluster(calls)
    assert ari(found.labels, truth) == 1
    left_out = np.concatenate([artefact.variants for artefact in found.artefacts])
    assert {artefact.cause for artefact in found.artefacts} == {"region"}
    assert left_out.min() == pytest.approx(3000, abs=20)
    assert left_out.max() == pytest.approx(3000 + length, abs=20)


def test_batch_that_lacks_the_rarer_snps_makes_no_cluster():
    calls, _, (frequencies,) = populations([300])
    lacking = abs(frequencies - 0.5) > 0.36
    calls[lacking, :100] = MISSING
    assert cluster(calls, matrix_only=True).k == 2
    found = cluster(calls)
    ((cause, variants),) = found.artefacts
    assert (found.k, cause, variants.tolist()) == (1, "missing", np.flatnonzero(lacking).tolist())


def test_populations_that_differ_in_missing_calls_keep_their_snps():
    calls, truth, _ = populations([50, 50], fst=0.1)
    calls[::5, :50] = MISSING
    found = cluster(calls)
    assert (ari(found.labels, truth), found.artefacts) == (1, ())


@pytest.mark.parametrize("method", METHODS)
@given(seed=st.integers(0, 10**6))
def test_sample_order_and_allele_coding_change_no_column(method, seed):
    calls, _, _ = populations([25, 15, 10], fst=0.02, snps=600, seed=seed)
    rng = np.random.default_rng(seed)
    shuffle, swapped = rng.permutation(50), rng.random((600, 1)) < 0.5
    settings = {"method": method, "max_k": 6, "null_sets": 2}
    found = cluster(calls, **settings)
    again = cluster(np.where(swapped, 2 - calls, calls)[:, shuffle], **settings)
    assert found.k == again.k
    for first, second in zip(found.tree.partitions().T, again.tree.partitions().T, strict=True):
        assert ari(first[shuffle], second) == 1


@pytest.mark.parametrize("method", METHODS)
def test_threads_change_nothing(method):
    calls = populations([300, 200, 100], snps=1000)[0]
    settings, genotypes = ClusterSettings(method, null_sets=3), Genotypes.from_calls(calls)
    one, three = (find_clusters(sharing(calls), settings, Threads(n), genotypes) for n in (1, 3))
    np.testing.assert_array_equal(one.margin, three.margin)
    np.testing.assert_array_equal(one.gap.gap, three.gap.gap)


@pytest.mark.parametrize("scale", [0.01, 100])
def test_scale_of_the_distances_does_not_matter(scale):
    calls, truth, _ = populations([40, 30, 20])
    assert ari(find_clusters(1 - scale * (1 - sharing(calls))).labels, truth) == 1


def test_sequence_is_nested_and_its_evidence_explains_the_choice():
    found = cluster(populations([40, 30, 20, 10])[0])
    columns = found.tree.partitions().T
    assert (found.k, len(columns)) == (4, 20)
    for k, (coarse, fine) in enumerate(pairwise(columns), 1):
        assert len(set(zip(coarse, fine, strict=True))) == len(set(fine)) == k + 1
    assert np.bincount(found.labels).tolist() == [40, 30, 20, 10]
    assert (found.evidence["EVIDENCE"][1:4] > 1).all()
    assert found.evidence["EVIDENCE"][4] < 1
    assert found.gap.gap[:8].argmax() == 3


def test_k_and_max_k_cut_the_same_tree():
    calls = populations([40, 30, 20, 10])[0]
    tree = cluster(calls).tree
    for k in 2, 7:
        np.testing.assert_array_equal(cluster(calls, k=k).labels, tree.labels(k))
    capped = cluster(calls, max_k=3)
    assert (capped.k, capped.reached_max_k) == (3, True)


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize("method", METHODS)
@given(n=st.integers(1, 12), snps=st.integers(1, 40), copies=st.integers(1, 3), data=st.data())
def test_any_small_input_can_be_cut_anywhere(method, n, snps, copies, data):
    calls = np.repeat(random_calls(snps, n, seed=snps), copies, axis=1)
    assert np.isfinite(cluster(calls, method=method, null_sets=2).gap.gap).all()
    k = data.draw(st.integers(1, n * copies))
    assert len(set(cluster(calls, method=method, k=k, null_sets=2).labels)) == k


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"k": 0}, "--k is 0"),
        ({"k": 11}, "above the 10 samples"),
        ({"k": 4, "max_k": 3}, "above --max-k"),
        ({"null_sets": 1}, "--null-sets"),
        ({"method": "pca"}, "--method pca"),
    ],
)
def test_impossible_settings_are_refused(settings, message):
    with pytest.raises(InputError, match=message):
        cluster(random_calls(50, 10), **settings)


def test_crosses_on_a_few_chromosomes_are_not_taken_for_their_ld():
    rng = np.random.default_rng(1)
    parents = 2 * (rng.random((31, 150)) < 0.5)
    truth, chromosomes = np.repeat(np.arange(30), 25), np.arange(150) // 50
    switch = np.where(np.arange(150) % 50, 0.03, 0.5)
    from_common = np.cumsum(rng.random((750, 150)) < switch, axis=1) % 2
    calls = np.where(from_common, parents[30], parents[truth]).T.astype(np.int8)
    found = cluster(calls, chromosomes=chromosomes)
    assert 20 < found.k < 45
    assert ari(found.labels, truth) > 0.3  # three chromosomes leave many lines in doubt
