"""The permutations behind Gap(k), and the bound on P within a cluster."""

import numpy as np
import pytest
from scipy import stats

from ships_cli.algebra.ld_band import ld_band
from ships_cli.blocks.null import NULL_SETS
from ships_cli.genotypes.runs import full_reach
from ships_cli.genotypes.view import Genotypes
from ships_cli.kernels.ld.evidence import log_p_within
from ships_cli.kernels.ld.null import permute_snps
from tests.blocks.reference import linked_calls


def null_sets(calls, first, stop):
    sets = np.full((NULL_SETS, *calls.shape), -1, np.int8)
    permute_snps(calls.copy(), np.arange(len(calls)), first, stop, np.uint64(1), sets)
    return sets


def test_each_call_goes_to_every_place_equally_often():
    sets = null_sets(np.tile(np.arange(9, dtype=np.int8), (3000, 1)), 2, 8)
    assert (np.sort(sets[..., 2:8]) == np.arange(2, 8)).all()
    assert (sets[..., [0, 1, 8]] == -1).all()
    for one in sets[[0, -1]]:
        pairs = np.unique(one[:, 2:4], axis=0, return_counts=True)[1]
        assert len(pairs) == 6 * 5 and stats.chisquare(pairs).pvalue > 1e-3


def test_null_r2_follows_that_of_numpys_permutations():
    calls = linked_calls([20] * 15, 120, missing=0.02)
    by_numpy = np.random.default_rng(0).permuted(np.tile(calls, (NULL_SETS, 1)), axis=1)
    ours, theirs = (
        ld_band(Genotypes.from_calls(sets.reshape(-1, 120)), 1).values.ravel()
        for sets in (null_sets(calls, 0, 120), by_numpy)
    )
    assert stats.ks_2samp(ours, theirs).pvalue > 1e-3


@pytest.mark.parametrize(("start", "stop"), [(3, 5), (0, 7), (5, 30)])
def test_the_bound_is_chernoffs_and_below_scipys_tail(start, stop):
    evidence = 4 * np.random.default_rng(0).chisquare(1, (30, 8)).astype(np.float32) + 1
    reach = full_reach(30, 8)
    evidence[np.arange(8) >= reach[:, None]] = 0
    found = np.empty(1)
    log_p_within(evidence, reach, np.array([start]), np.array([stop]), np.zeros((31, 2)), found)
    inside = np.concatenate([evidence[row, : stop - row - 1] for row in range(start, stop)])
    t = np.linspace(0, 0.5, 10_000, endpoint=False)
    bound = t * inside.sum() + len(inside) / 2 * np.log(1 - 2 * t)
    assert found[0] == pytest.approx(bound.max(), rel=1e-4)
    assert found[0] < -stats.chi2.logsf(inside.sum(), len(inside))
