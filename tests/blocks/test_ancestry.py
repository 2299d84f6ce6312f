"""Mixed ancestry puts LD between unlinked SNPs, which must make no block."""

import numpy as np
import pytest
from sklearn.metrics import adjusted_rand_score

from ships_cli import ld_blocks
from ships_cli.algebra.ld_band import COMPOSITE, ld_band
from ships_cli.blocks.ancestry import AncestrySource, KnownLoadings
from ships_cli.genotypes.map_order import Chromosome
from ships_cli.genotypes.view import Genotypes
from ships_cli.io.genotypes.filesets import open_cohort
from ships_cli.kernels.ld.evidence import SIGNIFICANT
from ships_cli.simulation.scenarios import simulate_cohort
from tests.blocks.reference import linked_calls
from tests.helpers import TEST_DATA, read_tsv, write_fileset


def mixed_calls(sizes, n_snps, fst, seed=0):
    rng = np.random.default_rng(seed)
    root, k = rng.uniform(0.03, 0.97, (n_snps, 1)), (1 - fst) / fst
    parts = [rng.binomial(2, rng.beta(root * k, (1 - root) * k), (n_snps, n)) for n in sizes]
    return np.hstack(parts).astype(np.int8)


def axes_of(calls, step_bp):
    edges, samples = np.array([0, len(calls)]), np.arange(calls.shape[1])
    chromosome = Chromosome(Genotypes.from_calls(calls), step_bp * np.arange(len(calls)), edges)
    return AncestrySource.of(chromosome, samples).axes_of(chromosome)


@pytest.mark.parametrize("sizes", [[150, 150], [280, 20], [20, 20], [30] * 10, [700, 700]])
@pytest.mark.parametrize("chromosomes", [1, 100])
def test_unlinked_snps_of_mixed_populations_stay_single(tmp_path, sizes, chromosomes):
    names = [f"c{i * chromosomes // 2000}" for i in range(2000)]
    bfile = write_fileset(tmp_path / "x", mixed_calls(sizes, 2000, 0.3), names)
    assert ld_blocks(bfile).blocks.NSNPS.max() == 1


def test_real_continents_without_linkage_have_no_blocks(tmp_path):
    cohort = open_cohort(TEST_DATA / "kg")
    calls, rng = cohort.genotypes.read(), np.random.default_rng(0)
    for rows in read_tsv(TEST_DATA / "kg.labels.tsv").groupby("superpopulation").indices.values():
        calls[:, rows] = rng.permuted(calls[:, rows], axis=1)
    bfile = write_fileset(tmp_path / "x", calls, cohort.variants["CHR"], cohort.variants["BP"])
    assert ld_blocks(bfile).blocks.NSNPS.max() == 1
    assert (ld_blocks(TEST_DATA / "kg").blocks.NSNPS > 1).sum() > 500
    # With r2, a permutation null alone would leave 0.03.
    assert (ld_blocks(bfile, ld="r2").blocks.NSNPS > 1).sum() < 0.006 * len(calls)


def test_ancestry_does_not_join_true_blocks():
    cohort = simulate_cohort("blocks", 3, populations=3, fst=0.6)
    found = ld_blocks(cohort.genotypes.read().T).snps.BLOCK
    assert adjusted_rand_score(cohort.variants.BLOCK, found) > 0.97


def test_the_axis_of_two_populations_is_their_label():
    calls = mixed_calls([60, 140], 900, 0.2)
    found = axes_of(calls, 20_000)
    assert found.n_axes == 1
    axis = found.axes[0].scores[:, 0]
    assert abs(np.corrcoef(axis, np.arange(200) < 60)[0, 1]) > 0.98
    varying = calls.std(axis=1) > 0
    expected = np.corrcoef(calls[varying], axis)[-1, :-1]
    np.testing.assert_allclose(
        found.loadings(slice(0, 900), calls)[varying, 0], expected, atol=1e-4
    )


def test_linkage_is_not_taken_for_ancestry():
    assert axes_of(linked_calls([400] + [5] * 100, 200), 20_000).n_axes == 0
    assert axes_of(linked_calls([300], 200), 1000).n_axes == 0
    assert axes_of(linked_calls([300], 200), 10_000).n_axes == 0


@pytest.mark.parametrize(("lines", "copies"), [(6, 20), (20, 5), (50, 4)])
def test_clones_make_no_block(lines, copies):
    calls = mixed_calls([lines], 2000, 0.01).repeat(copies, axis=1)
    assert ld_blocks(calls.T).blocks.NSNPS.max() == 1


def test_adjusted_ld_is_that_of_the_residuals():
    calls = mixed_calls([100, 100], 40, 0.1)
    calls[1::2] = np.where(np.arange(200) % 10, calls[::2], calls[1::2])
    calls = calls[calls.std(axis=1) > 0.5]
    r = np.corrcoef(calls, np.arange(200) < 100)
    loadings = r[:-1, -1:]
    band = ld_band(
        Genotypes.from_calls(calls),
        1,
        COMPOSITE,
        ancestry=KnownLoadings(loadings, np.ones(len(calls))),
    )
    rows = np.arange(len(calls) - 1)
    found = band.adjusted[rows, rows % 8 + 1]

    by_ancestry = loadings[:-1, 0] * loadings[1:, 0]
    excess = r.diagonal(1)[:-1] - by_ancestry
    odds = calls.mean(axis=1) / (2 - calls.mean(axis=1))
    ratio = np.where(excess > 0, odds[:-1] / odds[1:], odds[:-1] * odds[1:])
    room = np.sqrt(np.minimum(ratio, 1 / ratio)) - np.sign(excess) * by_ancestry
    expected = np.abs(excess) / np.maximum(room, np.abs(excess))
    np.testing.assert_allclose(found % SIGNIFICANT / 127, expected, atol=0.005)
    assert (found >= SIGNIFICANT).tolist() == (np.abs(excess) > 0.4).tolist()


def test_the_order_of_samples_and_the_seed_change_no_block(tmp_path):
    calls = simulate_cohort("blocks", 1, samples=1300, snps=900, populations=3).genotypes.read()
    bfile = write_fileset(tmp_path / "x", calls)
    order = np.random.default_rng(0).permutation(1300)
    shuffled = write_fileset(tmp_path / "y", calls[:, order])
    lines = np.array((tmp_path / "x.fam").read_text().splitlines(keepends=True))
    (tmp_path / "y.fam").write_text("".join(lines[order]))
    assert ld_blocks(bfile).blocks.equals(ld_blocks(shuffled, seed=5).blocks)
