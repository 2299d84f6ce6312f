import numpy as np
import pytest

from ships_cli.errors import InputError
from ships_cli.population import paper
from ships_cli.population.clustering import ClusterSettings, find_clusters
from ships_cli.population.dispersion import within_dispersion
from ships_cli.population.mixture import mixture_split
from ships_cli.simulation.scenarios import simulate_cohort
from tests.population.cohorts import ari, cluster, populations, sharing


def angles_by_full_decomposition(similarity):
    weights = similarity.astype(float) * (1 - np.eye(len(similarity)))
    degree = weights.sum(axis=1)
    vectors = np.linalg.eigh(np.eye(len(weights)) - weights / np.sqrt(np.outer(degree, degree)))[1]
    return np.arctan2(vectors[:, 1], abs(vectors[:, 0]))


@pytest.mark.parametrize("name", ["M1", "M3", "M5", "M10", "M20"])
def test_recovers_the_scenarios_of_the_paper(name):
    cohort = simulate_cohort(name, 1)
    found = cluster(cohort.genotypes.read(), method="paper", null_sets=5)
    assert found.k == int(name[1:])
    assert ari(found.labels, cohort.labels) >= 0.99


def test_angles_are_those_of_the_normalised_laplacian():
    similarity = sharing(populations([30, 20, 10])[0])
    found = paper.laplacian_angles(similarity * (1 - np.eye(60, dtype=np.float32)))
    expected = angles_by_full_decomposition(similarity)
    np.testing.assert_allclose(found * np.sign(found @ expected), expected, atol=5e-3)


def test_partial_growth_equals_pruning_the_whole_tree_as_published():
    similarity = sharing(populations([14, 11, 8, 5, 3], fst=0.1)[0])
    squares = similarity.astype(float) ** 2

    def grow(members):
        if len(members) < 3:
            return [members, [[members[[i]], []] for i in range(2 * (len(members) == 2))]]
        side = mixture_split(angles_by_full_decomposition(similarity[np.ix_(members, members)]))
        return [members, [grow(members[side]), grow(members[~side])]]

    def nodes(node):
        return [node, *(below for child in node[1] for below in nodes(child))]

    def leaves(node):
        return [members for members, children in nodes(node) if not children]

    def quality(node):
        inside = [squares[np.ix_(members, members)].sum() for members in [node[0], *leaves(node)]]
        return inside[0] - sum(inside[1:])

    root, tree = grow(np.arange(41)), paper.paper_tree(similarity, np.arange(41), 6)
    while root[1]:
        if (k := len(leaves(root))) <= 6:
            found = {frozenset(np.flatnonzero(tree.labels(k) == label)) for label in range(k)}
            assert found == set(map(frozenset, leaves(root)))
        min((node for node in nodes(root) if node[1]), key=quality)[1] = []


def test_drawn_null_has_the_moments_of_uniform_genotypes():
    rng = np.random.default_rng(0)
    real = sharing(rng.integers(0, 3, (2000, 400), np.int8))
    drawn = paper.null_similarity(400, 2000, rng)
    pairs = np.triu_indices(400, 1)
    assert drawn[pairs].mean() == pytest.approx(real[pairs].mean(), abs=1e-3)
    assert drawn[pairs].std() == pytest.approx(real[pairs].std(), rel=0.02)
    assert drawn.mean(axis=1).std() == pytest.approx(real.mean(axis=1).std(), rel=0.15)


def test_rescaled_null_falls_like_a_clustering_of_uniform_genotypes(monkeypatch):
    monkeypatch.setattr(paper, "_LEAST_NULL_SAMPLES", 100)
    calls = np.random.default_rng(0).integers(0, 3, (8000, 400), np.int8)
    found = cluster(calls, method="paper", max_k=5)
    observed = within_dispersion(sharing(calls), found.tree, squared=True)
    np.testing.assert_allclose(np.diff(found.gap.null), np.diff(observed), rtol=0.05)
    assert found.gap.null[0] == pytest.approx(observed[0], rel=2e-3)


def test_other_matrices_need_k():
    calls, truth, _ = populations([20, 20])
    with pytest.raises(InputError, match="Add --k"):
        find_clusters(sharing(calls), ClusterSettings("paper"))
    assert ari(cluster(calls, True, method="paper", k=2).labels, truth) == 1
