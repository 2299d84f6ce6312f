from functools import partial

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from ships_cli.blocks.bootstrap import recovered
from ships_cli.blocks.ward import ward
from ships_cli.workflows.ld_blocks.function import ld_blocks
from tests.blocks.reference import linked_calls
from tests.helpers import TEST_DATA, random_calls, read_tsv, write_fileset

SIZES = [12, 7, 20, 5, 16, 10]
SUPPORT = ["BP", "AU", "BOUNDARY_SUPPORT"]
planted_calls = partial(linked_calls, n_samples=300, flip=0.06, frequencies=(0.4, 0.4))


@given(st.integers(0, 2**32 - 1), st.integers(2, 30))
def test_recovery_matches_the_trees_clusters_and_cut(seed, n_items):
    rng = np.random.default_rng(seed)
    tree = ward(rng.random((n_items, 4)).astype(np.float32))
    starts = np.union1d(0, np.flatnonzero(rng.random(n_items) < 0.4))
    stops = [*starts[1:], n_items]
    clusters = {*zip(tree.start, tree.stop, strict=True), *((i, i + 1) for i in range(n_items))}
    cut = {*tree.boundary[n_items - len(starts) :], n_items}

    blocks, boundaries = recovered(tree, starts)

    assert blocks.tolist() == [ends in clusters for ends in zip(starts, stops, strict=True)]
    assert boundaries.tolist() == [stop in cut for stop in stops]


@pytest.mark.parametrize("statistic", ["composite-dprime", "r2"])
def test_planted_blocks_are_supported(tmp_path, statistic):
    fileset = write_fileset(tmp_path / "x", planted_calls(SIZES))
    blocks = ld_blocks(fileset, ld=statistic, bootstrap=30).blocks
    assert blocks.NSNPS.tolist() == SIZES
    assert (blocks[SUPPORT].min() > 0.95).all()
    assert blocks.BOUNDARY_SUPPORT.isna().tolist() == [False] * 5 + [True]


@pytest.mark.parametrize("k", [5, 60, None])
def test_cuts_through_unlinked_snps_are_not(tmp_path, k):
    calls = np.concatenate([planted_calls([10]), random_calls(200, 300)])
    blocks = ld_blocks(write_fileset(tmp_path / "x", calls), k=k, bootstrap=30).blocks
    assert blocks.NSNPS[0] == 10
    assert blocks.loc[0, SUPPORT].min() > 0.95
    assert blocks[SUPPORT][1:].max(axis=None) == 0
    assert blocks.BP.isna().equals(blocks.NSNPS == 1)


def test_cuts_through_one_even_block_are_doubtful(tmp_path):
    fileset = write_fileset(tmp_path / "x", planted_calls([80]))
    blocks = ld_blocks(fileset, k=8, bootstrap=50).blocks
    assert blocks[["BP", "BOUNDARY_SUPPORT"]].max(axis=None) < 0.9


def test_support_is_the_same_with_any_threads_or_other_chromosomes(ships, tmp_path):
    arguments = "ld-blocks", "--bfile", TEST_DATA / "kg", "--bootstrap", 3, "--band", 10
    ships(*arguments, "--chr", "20-22", "--threads", 3, "--out", tmp_path / "three")
    ships(*arguments, "--chr", "21", "--threads", 1, "--out", tmp_path / "one")

    alone = (tmp_path / "one.blocks.tsv").read_text().partition("\n")[2]
    assert alone in (tmp_path / "three.blocks.tsv").read_text()
    assert read_tsv(tmp_path / "one.blocks.tsv").BP.nunique() > 1
