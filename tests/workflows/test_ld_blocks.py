import pickle
from pathlib import Path

import numpy as np
import pytest

from ships_cli.blocks import gap_table
from ships_cli.workflows.cut.blocks import cut_blocks
from ships_cli.workflows.ld_blocks.function import find_blocks, ld_blocks
from ships_cli.workflows.run import start_run
from ships_cli.workflows.steps import chromosomes as block_chromosomes
from ships_cli.workflows.steps.cohort import read_cohort
from tests.blocks.reference import linked_calls
from tests.helpers import TEST_DATA, read_record, read_tsv, write_fileset

TABLES = ("tsv", "snps.tsv", "merges.tsv", "gap.tsv")
SIZES = {"2": 700, "10": 90, "X": 60, "s9": 1, "s10": 2, "s11": 25}
NAMES = np.repeat(list(SIZES), list(SIZES.values()))


@pytest.fixture(scope="module")
def calls():
    return linked_calls([5, 1, 12, 2, 20] * 22, 150, missing=0.01)[: len(NAMES)]


@pytest.fixture(scope="module")
def genome(tmp_path_factory, calls):
    return write_fileset(tmp_path_factory.mktemp("genome") / "g", calls, NAMES, sex=[1, 2] * 75)


def tables(out):
    return {name: Path(f"{out}.blocks.{name}").read_text() for name in TABLES}


def test_tables_describe_one_partition(ships, tmp_path):
    ships("ld-blocks", "--bfile", TEST_DATA / "hapmap_chr22", "--out", tmp_path / "o")
    blocks, snps, merges, gap = (read_tsv(tmp_path / f"o.blocks.{name}") for name in TABLES)
    assert " ".join(blocks) == "BLOCK CHR BP1 BP2 NSNPS FIRST LAST MEAN_LD"
    assert " ".join(snps) == "CHR ID BP BLOCK"
    assert " ".join(merges).startswith("CHR STEP BOUNDARY HEIGHT")
    assert " ".join(gap).startswith("CHR K W W_NULL GAP SE SELECTED")
    members = snps.groupby("BLOCK", sort=False)
    assert blocks.NSNPS.tolist() == members.size().tolist()
    assert blocks.FIRST.tolist() == members.ID.first().tolist()
    assert blocks.BP2.tolist() == members.BP.max().tolist()
    assert sorted(merges.BOUNDARY) == list(range(1, len(snps)))
    assert gap.K[gap.SELECTED == 1].tolist() == [len(blocks)]
    assert blocks.MEAN_LD.min() > 0.05
    assert blocks.MEAN_LD.isna().tolist() == (blocks.NSNPS == 1).tolist()


@pytest.mark.parametrize("options", [[], ["--ld", "r2"], ["--ld", "dprime", "--band-kb", 30]])
def test_chromosomes_run_alone_concatenate(ships, genome, tmp_path, options):
    ships("ld-blocks", "--bfile", genome, "--out", tmp_path / "all", "--threads", 3, *options)
    whole, parts = tables(tmp_path / "all"), []
    for name in SIZES:
        alone = ["--chr", name, "--threads", 1, "--out", tmp_path / name]
        ships("ld-blocks", "--bfile", genome, *alone, *options)
        parts.append(tables(tmp_path / name))
    for table in ("tsv", "merges.tsv", "gap.tsv"):
        rows = [row for part in parts for row in part[table].splitlines()[1:]]
        assert rows == whole[table].splitlines()[1:]


def test_tasks_survive_pickling_and_any_grouping(genome, monkeypatch):
    class Elsewhere:
        count = 1

        def map(self, task, items):
            task, items = pickle.loads(pickle.dumps((task, items)))
            return map(task, items)

    expected = ld_blocks(genome)
    monkeypatch.setattr(block_chromosomes, "_JOINED_SNPS", 0)
    with start_run("blocks", None, {}) as run:
        run.workers = Elsewhere()
        found, _ = find_blocks(run, read_cohort(run, genome, {})[0])
    assert found.blocks.equals(expected.blocks)
    assert found.gap.equals(expected.gap)


def test_file_order_and_variants_without_a_place_change_nothing(ships, genome, calls, tmp_path):
    order = np.random.default_rng(0).permutation(len(calls) + 5)
    names = np.append(NAMES, ["0", "2", "2", "Y", "MT"])[order]
    positions = np.append(1000 * np.arange(1, len(calls) + 1), [5, 0, -1, 5, 5])[order]
    mixed = np.vstack([calls, calls[:5]])[order]
    messy = write_fileset(tmp_path / "messy", mixed, names, positions, sex=[1, 2] * 75)
    log = ships("ld-blocks", "--bfile", messy, "--out", tmp_path / "m").stderr
    ships("ld-blocks", "--bfile", genome, "--out", tmp_path / "c")
    assert "3 with no position" in log and "2 on Y or MT" in log
    for table in ("merges.tsv", "gap.tsv"):
        assert tables(tmp_path / "m")[table] == tables(tmp_path / "c")[table]
    clean = read_tsv(tmp_path / "c.blocks.snps.tsv").BLOCK.reindex(order).fillna("")
    assert read_tsv(tmp_path / "m.blocks.snps.tsv").BLOCK.fillna("").tolist() == clean.tolist()
    cut_blocks(tmp_path / "m", tmp_path / "again")
    assert tables(tmp_path / "again") == tables(tmp_path / "m")


@pytest.mark.parametrize(
    "cut",
    [
        {},
        {"select": "gap"},
        {"select": "slope"},
        {"select": "broken-stick", "max_size": 6},
        {"k": 3},
        {"fraction": 0.3},
        {"min_ld": 0.6},
        {"max_kb": 4},
    ],
)
@pytest.mark.parametrize("ld", [None, "r2"])
def test_a_saved_tree_is_cut_as_a_new_run_would(genome, tmp_path, monkeypatch, cut, ld):
    monkeypatch.setattr(gap_table, "_EVERY_K", 20)
    monkeypatch.setattr(gap_table, "_GROWTH", 1.3)
    ld_blocks(genome, tmp_path / "first", ld=ld, fraction=0.9)
    cut_blocks(tmp_path / "first.blocks", tmp_path / "cut", **cut)
    ld_blocks(genome, tmp_path / "direct", ld=ld, **cut)
    assert tables(tmp_path / "cut") == tables(tmp_path / "direct")


@pytest.mark.parametrize(
    "options", [{"band_kb": 7, "k": 9}, {"band": 7, "select": "independent", "k": 9}]
)
def test_mean_ld_is_over_pairs_inside_the_band(tmp_path, options):
    calls = linked_calls([10] * 12, 80)
    blocks = ld_blocks(write_fileset(tmp_path / "g", calls), ld="r2", **options).blocks
    r2 = np.corrcoef(calls) ** 2
    for block in blocks[blocks.NSNPS > 1].itertuples():
        own = slice(block.BP1 // 1000 - 1, block.BP2 // 1000)
        pairs = np.concatenate([r2[own, own].diagonal(lag) for lag in range(1, 8)])
        assert pairs.mean() == pytest.approx(block.MEAN_LD, abs=1e-6)


def test_snps_out_of_each_others_reach_are_single(genome):
    assert (ld_blocks(genome, band_kb=0.5).blocks.NSNPS == 1).all()


def test_the_log_says_where_ld_reaches_past_the_band(ships, tmp_path):
    calls = linked_calls([5] * 20 + [60] + [5] * 20, 200, flip=0.02)
    bfile = write_fileset(tmp_path / "g", calls, [6] * 260)
    arguments = ("ld-blocks", "--bfile", bfile, "--ld", "r2", "--out", tmp_path / "o", "--band")
    assert "past the band" not in ships(*arguments, 100).stderr
    assert "past the band at 6:101000-16" in ships(*arguments, 20).stderr
    record = read_record(tmp_path / "o.blocks")
    assert record["band"] == {"6": 20} and len(record["ld_past_band"]) == 1


@pytest.mark.parametrize("ld", ["composite-dprime", "r2"])
def test_a_wider_band_is_advised_only_where_it_changes_blocks(tmp_path, caplog, ld):
    # Two groups of proxies interleave far apart, as on real haplotypes.
    calls = linked_calls([5] * 60, 200, flip=0.02)
    calls[120:140] = calls[100:120]
    narrow = ld_blocks(write_fileset(tmp_path / "g", calls), tmp_path / "o", ld=ld, band=20)
    assert read_record(tmp_path / "o.blocks")["ld_past_band"]
    assert "--band" not in caplog.text
    assert narrow.snps.equals(ld_blocks(tmp_path / "g", ld=ld, band=200).snps)


def test_a_band_shorter_than_most_haplotype_blocks_is_reported(caplog):
    narrow = ld_blocks(TEST_DATA / "hapmap_chr22", band=8)
    assert "A wider --band" in caplog.text
    assert not narrow.snps.equals(ld_blocks(TEST_DATA / "hapmap_chr22").snps)


@pytest.mark.parametrize("select", [None, "independent"])
def test_contigs_too_short_for_k_get_what_they_can_hold(genome, select):
    counts = ld_blocks(genome, k=3, select=select).blocks.CHR.value_counts()
    assert counts.to_dict() == {name: min(size, 3) for name, size in SIZES.items()}


@pytest.mark.parametrize("select", [None, "broken-stick"])
def test_results_of_the_first_release_can_be_cut(tmp_path, select):
    old = Path(__file__).parents[1] / "saved/format1/old"
    found, saved = cut_blocks(old, tmp_path / "new", select=select), read_tsv(f"{old}.blocks.tsv")
    assert found.blocks.NSNPS.sum() == saved.NSNPS.sum()
    if select is None:
        assert tables(tmp_path / "new") == tables(old)
    else:
        assert 1 < len(found.blocks) <= len(saved)


def test_scaffolds_get_the_same_regions_together_as_alone(genome, monkeypatch):
    together = ld_blocks(genome, select="independent", min_size=13, r2_floor=0.05)
    monkeypatch.setattr(block_chromosomes, "_JOINED_SNPS", 0)
    alone = ld_blocks(genome, select="independent", min_size=13, r2_floor=0.05)
    assert together.blocks.equals(alone.blocks) and together.costs.equals(alone.costs)


def test_a_long_chromosome_lists_a_sample_of_its_counts():
    calls = linked_calls([4, 1] * 2000, 60).T
    result = ld_blocks(calls, band=10, k=4321)
    gap, heights = result.gap.set_index("K"), result.merges.HEIGHT.to_numpy()
    assert len(gap) < 1500 and gap.index.is_monotonic_increasing and gap.index[-1] == 10_000
    assert gap.SELECTED.sum() == gap.SELECTED[4321] == gap.GAP_RULE.sum() == 1
    np.testing.assert_allclose(gap.W, [heights[: 10_000 - k].sum() for k in gap.index], atol=1e-3)
    assert gap.W_NULL.is_monotonic_decreasing


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        (["--k", 701], "longest chromosome can hold (700)"),
        (["--select", "local", "--ld", "r2"], "needs a tree of --ld composite-dprime"),
        (["--min-ld", 1.5], "--min-ld"),
        (["--band", 0], "--band"),
        (["--band-kb", "nan"], "--band-kb"),
        (["--min-size", 5], "needs --select independent"),
        (["--select", "independent", "--ld", "dprime"], "--ld dprime"),
        (["--format", "bed,gff"], "gff"),
        (["--memory", 201], "narrower --band"),
    ],
)
def test_refusals_leave_no_files(ships, genome, tmp_path, options, cause):
    assert cause in ships.fails("ld-blocks", "--bfile", genome, "--out", tmp_path / "o", *options)
    assert not list(tmp_path.iterdir())


def test_a_fileset_without_a_map_is_refused(ships, calls, tmp_path):
    bfile = write_fileset(tmp_path / "g", calls[:9], [0] * 9)
    assert "9 with no position" in ships.fails("ld-blocks", "--bfile", bfile, "--out", bfile)
