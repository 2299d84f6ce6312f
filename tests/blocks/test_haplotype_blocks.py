"""The default blocks, on real data and on simulated genealogies."""

from itertools import pairwise

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from ships_cli import ld_blocks
from ships_cli.algebra.ld_band import COMPOSITE, WEIGHT_STEP, ld_band
from ships_cli.blocks.ward import ward
from ships_cli.genotypes.view import Genotypes
from ships_cli.io.genotypes.filesets import open_cohort
from ships_cli.kernels.ld.evidence import SIGNIFICANT, adjusted_across
from tests.blocks.reference import linked_calls, square
from tests.helpers import TEST_DATA, needs, run_tool

HAPMAP = TEST_DATA / "hapmap_chr22"


def genealogy(n_snps, n_haplotypes, rng):
    """Mutations on one coalescent tree, so most are rare, and no pair shows recombination."""
    lineages, branches, lengths = list(np.eye(n_haplotypes, dtype=np.int8)), [], []
    born, now = [0.0] * n_haplotypes, 0.0
    while (k := len(lineages)) > 1:
        now += rng.exponential(2 / (k * (k - 1)))
        for place in sorted(rng.choice(k, 2, replace=False), reverse=True):
            branches.append(lineages.pop(place))
            lengths.append(now - born.pop(place))
        lineages.append(branches[-1] + branches[-2])
        born.append(now)
    return np.array(branches)[rng.choice(len(branches), n_snps, p=np.divide(lengths, sum(lengths)))]


@pytest.mark.parametrize(("samples", "inbred"), [(150, False), (150, True), (40, False)])
def test_stretches_without_recombination_are_blocks(samples, inbred):
    rng = np.random.default_rng(0)
    haplotypes = np.vstack([genealogy(80, 2 * samples, rng) for _ in range(12)])
    calls = haplotypes[:, ::2] + haplotypes[:, 0 if inbred else 1 :: 2]
    members = ld_blocks(calls.T).snps.BLOCK.to_numpy()
    common = np.abs(calls.mean(axis=1) - 1) < 0.8
    together = [
        (names[:, None] == names) for names in (members[common], np.flatnonzero(common) // 80)
    ]
    assert (together[0] & together[1]).sum() > 0.9 * (together[0] | together[1]).sum()


@pytest.mark.parametrize("gametes", [1, 2])
def test_a_cross_has_a_few_long_blocks(gametes):
    rng = np.random.default_rng(0)
    crossovers = (rng.random((gametes, 200, 1000)) < 1 / 1000).cumsum(axis=2)
    calls = ((rng.integers(2, size=(gametes, 200, 1)) + crossovers) % 2).sum(axis=0) * (3 - gametes)
    assert 2 <= len(ld_blocks(calls).blocks) <= 8


def test_proxies_share_a_block_far_more_often_than_under_r2():
    r2 = ld_band(open_cohort(HAPMAP).genotypes, 200).values
    first, lag = np.nonzero(r2 >= 0.8)
    default, by_r2 = (ld_blocks(HAPMAP, ld=ld).snps.BLOCK.to_numpy() for ld in (None, "r2"))
    assert (default[first] != default[first + lag + 1]).mean() < 0.1
    assert (by_r2[first] != by_r2[first + lag + 1]).mean() > 0.4


def test_a_stretch_alone_has_the_same_blocks():
    calls = open_cohort(HAPMAP).genotypes.read().T
    whole, alone = (
        set(pairwise(np.flatnonzero(names[1:] != names[:-1])))
        for names in (
            ld_blocks(calls).snps.BLOCK.to_numpy()[150:500],
            ld_blocks(calls[:, 150:500]).snps.BLOCK.to_numpy(),
        )
    )
    assert len(whole) > 15 and len(whole - alone) < 0.1 * len(whole)


@needs("plink1.9")
def test_gabriels_blocks_lie_inside_ours(tmp_path):
    run_tool("plink1.9", "--bfile", HAPMAP, "--blocks", "no-pheno-req", "--out", tmp_path / "p")
    ours = ld_blocks(HAPMAP).snps.set_index("ID").BLOCK
    theirs = [ours[line.split()[1:]] for line in (tmp_path / "p.blocks").read_text().splitlines()]
    assert sum(block.value_counts().max() for block in theirs) > 0.9 * sum(map(len, theirs))


def test_on_inbred_lines_the_composite_is_d_prime_itself():
    calls = Genotypes.from_calls(linked_calls([6] * 8, 90, 0.1, 0.05).clip(None, 1) * 2)
    composite, classical = (ld_band(calls, 9, statistic) for statistic in (COMPOSITE, "dprime"))
    np.testing.assert_allclose(composite.values, classical.values, atol=1e-6)
    p = np.ma.masked_less(calls.read(), 0).mean(axis=1) / 2
    np.testing.assert_allclose(composite.weights, np.sqrt(4 * p * (1 - p)), atol=WEIGHT_STEP)


@given(st.integers(0, 2**32 - 1), st.integers(2, 14))
def test_an_item_of_weight_w_counts_as_w_items(seed, n_items):
    rng = np.random.default_rng(seed)
    values, weights = (
        rng.random((n_items, n_items - 1)).astype(np.float32),
        rng.integers(1, 4, n_items),
    )
    copies = np.repeat(np.arange(n_items), weights)
    matrix, lags = square(values)[np.ix_(copies, copies)], range(1, len(copies))
    repeated = np.column_stack([np.pad(matrix.diagonal(lag), (0, lag)) for lag in lags])
    weighted, plain = ward(values, weights=weights * 1.0), ward(repeated.astype(np.float32))
    # Heights can be negative on such a matrix, and the copies are then not the first to merge.
    if (weighted.height > 1e-6).all():
        np.testing.assert_allclose(weighted.height, plain.height[1 - n_items :], atol=1e-6)
    assert weighted.height.sum() == pytest.approx(plain.height.sum(), abs=1e-5)


@given(st.integers(0, 2**32 - 1), st.booleans())
def test_the_sums_across_a_boundary_equal_numpy(seed, averaged):
    rng = np.random.default_rng(seed)
    adjusted = rng.integers(0, SIGNIFICANT + 2, (40, 32), dtype=np.uint8)
    reach, weights = (
        rng.integers(1, 24, 40, dtype=np.int32),
        rng.integers(1, 999, 40, dtype=np.int32),
    )
    ranges = np.sort([rng.choice(41, 3, replace=False) for _ in range(5)])
    found, mean = np.empty(5, bool), np.empty(5)
    adjusted_across(adjusted, reach, weights, ranges, averaged, found, mean)
    for merge, (start, boundary, stop) in enumerate(ranges):
        i, j = np.mgrid[start:boundary, boundary:stop]
        i, j = i[j - i <= reach[i]], j[j - i <= reach[i]]
        pairs = adjusted[i, j - i + i % 8]
        assert found[merge] == (pairs >= SIGNIFICANT).any()
        expected = np.average(pairs % SIGNIFICANT / 127, weights=weights[i] * weights[j])
        assert not averaged or mean[merge] == pytest.approx(expected)
