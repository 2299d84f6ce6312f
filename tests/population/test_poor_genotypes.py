import numpy as np
import pytest

import ships_cli
from ships_cli.genotypes.view import MISSING
from ships_cli.simulation.scenarios import simulate_cohort
from tests.population.cohorts import populations, sibship

ROUTES = [{}, {"route": "landmarks", "landmarks": 150}]


@pytest.fixture
def calls():
    """Samples by variants: three populations of 100."""
    return simulate_cohort("M3", 1, samples=300).genotypes.read().T.copy()


@pytest.mark.parametrize("route", ROUTES)
@pytest.mark.parametrize("lost", [0.3, 1])
def test_lost_heterozygotes_make_no_cluster(calls, lost, route):
    rng, some = np.random.default_rng(0), calls[::3]
    fixed = (some == 1) & (rng.random(some.shape) < lost)
    some[fixed] = 2 * rng.integers(0, 2, fixed.sum())
    assert ships_cli.cluster(calls, **route).summary["N"].tolist() == [100] * 3


@pytest.mark.parametrize("mean_depth", [1.5, 2, 3, 4, 6])
@pytest.mark.parametrize("batch", [np.r_[:10, 70:80, 140:170], np.r_[140:150]], ids=["all", "two"])
def test_families_in_a_low_coverage_batch_make_no_cluster(batch, mean_depth):
    rng = np.random.default_rng(1)  # not the stream that drew the frequencies
    calls, _, frequencies = populations([70, 70], fst=0.02, snps=8000)
    calls = np.hstack([calls, *(sibship(frequencies[i % 2], 5, rng) for i in range(6))]).T
    depth = rng.poisson(mean_depth, calls[batch].shape)
    reads = rng.binomial(depth, calls[batch] / 2)
    calls[batch] = np.select([depth == 0, reads == 0, reads == depth], [MISSING, 0, 2], 1)
    assert ships_cli.cluster(calls).summary["N"].tolist() == [85, 85]


def test_a_failed_sample_gets_na_and_makes_no_relatives(calls):
    calls[5, 3:] = MISSING
    found = ships_cli.cluster(calls).clusters
    assert np.flatnonzero(found["CLUSTER"].isna()).tolist() == [5]
    assert "relative" not in set(found["FLAG"])


@pytest.mark.parametrize("shared", [0, 60])
def test_batches_that_share_next_to_nothing_are_refused(calls, shared):
    first = np.random.default_rng(0).random(len(calls)) < 0.5
    calls[first, 2500 + shared :] = calls[~first, :2500] = MISSING
    with pytest.raises(ships_cli.InputError, match="batches typed on different variants"):
        ships_cli.cluster(calls)


def test_batches_that_share_enough_are_clustered(calls):
    first = np.random.default_rng(0).random(len(calls)) < 0.5
    calls[first, 3000:] = calls[~first, :2000] = MISSING
    assert ships_cli.cluster(calls).summary["N"].tolist() == [100] * 3
