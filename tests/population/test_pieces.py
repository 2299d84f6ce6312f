"""The numerical pieces against plain references."""

from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

from ships_cli.algebra.eigen import leading_eigenpair
from ships_cli.population.calibrated.evidence import largest_noise, separation
from ships_cli.population.calibrated.splitting import Splitter
from ships_cli.population.dispersion import within_dispersion
from ships_cli.population.groups import UNPLACED, Groups
from ships_cli.population.matrices import block, canonical_order
from ships_cli.population.mixture import fit_mixture, mixture_split, two_means
from ships_cli.population.tree import prune
from tests.population.cohorts import populations, sharing

MCLUST = pd.read_csv(Path(__file__).with_name("mclust_reference.tsv"), sep="\t")
seeds = st.integers(0, 10**6)


def points_and_similarity(n, rng, dimensions=30):
    points = rng.normal(0, 0.05, (n, dimensions))
    return points, (1 - ((points[:, None] - points) ** 2).sum(axis=2)).astype(np.float32)


@pytest.mark.parametrize("name", MCLUST["set"].unique())
def test_mixture_agrees_with_mclust(name):
    expected = MCLUST[MCLUST["set"] == name]
    values = expected["x"].to_numpy()
    for model in "equal", "unequal":
        upper, likelihood = fit_mixture(values, model == "equal")
        assert likelihood == pytest.approx(expected[f"{model}_likelihood"].iloc[0], abs=2e-3)
        np.testing.assert_allclose(upper, expected[model], atol=0.02)
    np.testing.assert_array_equal(mixture_split(values), expected["chosen"])


@given(seeds, st.integers(2, 30))
def test_two_means_is_the_best_threshold(seed, n):
    values = np.random.default_rng(seed).exponential(size=n)

    def squares(side):
        return values[side].var() * side.sum() + values[~side].var() * (~side).sum()

    best = min(squares(values > cut) for cut in np.sort(values)[:-1])
    assert squares(two_means(values)) == pytest.approx(best)


@given(seeds, st.integers(1, 60))
def test_lanczos_finds_the_largest_eigenvalue(seed, n):
    matrix = np.random.default_rng(seed).normal(size=(n, n))
    matrix += matrix.T
    value, vector = leading_eigenpair(matrix.__matmul__, n, tolerance=1e-9)
    assert value == pytest.approx(np.linalg.eigvalsh(matrix)[-1])
    np.testing.assert_allclose(matrix @ vector, value * vector, atol=1e-5)


@given(seeds, st.integers(1, 40))
def test_canonical_order_forgets_the_file_order(seed, n):
    rng = np.random.default_rng(seed)
    similarity, shuffle = points_and_similarity(n, rng)[1], rng.permutation(n)
    shuffled = block(similarity, shuffle)
    np.testing.assert_array_equal(shuffled, similarity[np.ix_(shuffle, shuffle)])
    np.testing.assert_array_equal(
        block(shuffled, canonical_order(shuffled)), block(similarity, canonical_order(similarity))
    )


@given(seeds)
def test_moving_and_merging_equal_summing_afresh(seed):
    rng = np.random.default_rng(seed)
    similarity = points_and_similarity(40, rng)[1]
    groups = Groups(similarity, rng.permutation(40) % 5 - 1)
    groups.move_to(rng.permutation(40) % 5 - 1)
    groups.merge([(0, 2)])
    distance = (1 - similarity.astype(float)) * (1 - np.eye(40))
    member = groups.labels == np.arange(3)[:, None]
    np.testing.assert_allclose(groups.sums, member @ distance)
    np.testing.assert_allclose(groups.squares, member @ distance**2)


def test_distances_to_centres_leave_the_sample_out_and_remove_the_bias():
    points, similarity = points_and_similarity(20, np.random.default_rng(0))
    labels = np.array([0] * 9 + [1] * 8 + [UNPLACED] * 3)
    distances = Groups(similarity, labels).distances()
    for group, sample in np.ndindex(distances.shape):
        others = points[(labels == group) & (np.arange(20) != sample)]
        to_mean = ((points[sample] - others.mean(axis=0)) ** 2).sum()
        bias = others.var(axis=0, ddof=1).sum() / len(others)
        assert distances[group, sample] == pytest.approx(to_mean - bias, abs=1e-6)


@given(seeds)
def test_nearest_centres_and_separation_follow_from_the_distances_after_any_change(seed):
    rng = np.random.default_rng(seed)
    groups = Groups(points_and_similarity(40, rng)[1], rng.permutation(40) % 6 - 1)
    changes = (
        lambda: groups.move_to(rng.permutation(40) % 6 - 1),
        lambda: groups.merge([(0, 2)]),
        lambda: groups.dissolve(np.arange(4) == 1),
    )
    for change in changes:
        change()
        distances = groups.distances()
        np.testing.assert_array_equal(groups.closest[0], distances.argmin(axis=0))
        np.testing.assert_allclose(groups.closest[1], distances.min(axis=0))
        lead = distances[1] - distances[0]
        first, second = lead[groups.labels == 0], lead[groups.labels == 1]
        pooled = np.r_[first - first.mean(), second - second.mean()].std(ddof=2)
        assert separation(groups)[0, 1] == pytest.approx((first.mean() - second.mean()) / pooled)


def test_noise_is_the_scatter_of_inner_products_and_predicts_the_edge():
    points, similarity = points_and_similarity(400, np.random.default_rng(0), 300)
    groups = Groups(similarity, np.arange(400) % 2)
    inner = points @ points.T * (1 - np.eye(400))
    noise = groups.noise()[0, 1]
    assert noise == pytest.approx(inner.std(), rel=0.02)
    edge = largest_noise(400, noise, groups.spread.mean())
    assert edge == pytest.approx(np.linalg.eigvalsh(inner)[-1], rel=0.05)


def test_only_structure_clears_the_noise():
    similarity = sharing(populations([60, 60])[0])
    split = Splitter(similarity)
    assert split(np.arange(120)).over_noise > 3
    assert [half.tolist() for half in split(np.arange(120)).halves] == [
        list(range(60)),
        list(range(60, 120)),
    ]
    assert split(np.arange(60)).over_noise == pytest.approx(1, abs=0.1)


def test_pruning_waits_for_splits_below_and_spares_kept_ones():
    parent = np.array([-1, 0, 0, 1, 1, 2, 2, 3, 3])
    quality = np.array([9, 1, 3, 5, *[np.nan] * 5])
    leaves = np.array([4, 5, 6, 7, 8])
    assert prune(parent, leaves, quality, 5)[1].tolist() == [0, 1, 3, 2]
    tree, splits = prune(parent, leaves, quality, 3, np.isin(np.arange(9), [0, 2]))
    assert splits.tolist() == [0, 2]
    assert tree.labels(3).tolist() == [0, 1, 2, 0, 0]
    assert tree.table()["N"].tolist() == [5, 3, 2, 1, 1]


@given(seeds, st.booleans())
def test_dispersion_follows_its_definition(seed, squared):
    rng = np.random.default_rng(seed)
    similarity = points_and_similarity(25, rng)[1]
    leaf_of = np.array([4, 5, 6, 7, 8])[rng.permutation(25) % 5]
    tree, _ = prune(np.array([-1, 0, 0, 1, 1, 2, 2, 3, 3]), leaf_of, rng.random(9), 5)
    distance = (1 - similarity.astype(float)) ** (1 + squared)
    expected = [
        sum(distance[labels == r][:, labels == r].sum() / (2 * sum(labels == r)) for r in {*labels})
        for labels in tree.partitions().T
    ]
    np.testing.assert_allclose(within_dispersion(similarity, tree, squared), expected)
