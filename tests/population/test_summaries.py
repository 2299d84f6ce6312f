"""What is measured on groups of samples: distances, coordinates and diversity."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from ships_cli.algebra.sharing import allele_sharing
from ships_cli.genotypes.view import Genotypes
from ships_cli.io.genotypes.filesets import open_cohort
from ships_cli.population.streamed import stream_distances
from ships_cli.population.summary import measure_diversity, principal_coordinates
from ships_cli.runtime.parallel import Threads
from tests.helpers import TEST_DATA, random_calls, reference_sharing


@given(st.integers(30, 200), st.integers(1, 20), st.integers(0, 99))
def test_streamed_distances_equal_means_over_the_matrix(n_variants, k, seed):
    labels = np.random.default_rng(seed).permutation(np.arange(3 * k + 3) % (k + 1) - 1)
    labels = np.concatenate([labels, labels])
    calls = random_calls(n_variants, len(labels), seed=seed)
    member = labels == np.arange(k)[:, None]
    expected = member @ (1 - reference_sharing(calls)) / (member.sum(axis=1)[:, None] - member)
    found = stream_distances(Genotypes.from_calls(calls), labels, Threads(2))
    np.testing.assert_allclose(found.mean, expected, atol=1e-6)
    assert (found.called == n_variants).all()


def test_missing_calls_do_not_draw_members_to_their_own_group():
    labels = np.arange(40) % 2
    found = stream_distances(Genotypes.from_calls(random_calls(20_000, 40, 0.3)), labels).mean
    lead = found[labels, np.arange(40)] - found[1 - labels, np.arange(40)]
    assert abs(lead.mean()) < 5e-4  # counting a sample among its own would give 4e-3


def test_coordinates_follow_the_leading_eigenvectors():
    similarity = allele_sharing(open_cohort(TEST_DATA / "kg").genotypes)
    axes = principal_coordinates(similarity, np.zeros(len(similarity), int))
    centring = np.eye(len(similarity)) - 1 / len(similarity)
    exact = np.linalg.eigh(centring @ similarity @ centring)[1][:, ::-1]
    assert min(abs(np.corrcoef(axes[:, i], exact[:, i])[0, 1]) for i in range(4)) > 0.99


def test_diversity_equals_its_definition():
    calls = np.hstack([random_calls(500, 30, 0.1, seed) for seed in (1, 2)])
    found = measure_diversity(Genotypes.from_calls(calls), np.repeat([0, 1], 30))
    sides = [np.ma.masked_less(side, 0) for side in np.hsplit(calls, 2)]
    (p, q), (m, n) = [s.mean(axis=1) / 2 for s in sides], [2 * s.count(axis=1) for s in sides]
    excess = (p - q) ** 2 - p * (1 - p) / (m - 1) - q * (1 - q) / (n - 1)
    assert found.fst[0, 1] == pytest.approx(excess.sum() / (p * (1 - q) + q * (1 - p)).sum())
    assert found.missing[0] == pytest.approx(sides[0].mask.mean())
    assert found.heterozygosity[1] == pytest.approx((sides[1] == 1).mean())
