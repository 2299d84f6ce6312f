import numpy as np
import pytest
from sklearn.metrics import adjusted_rand_score

import ships_cli
from ships_cli.genotypes.view import MISSING
from ships_cli.io.genotypes.filesets import open_cohort
from ships_cli.simulation.scenarios import simulate_cohort
from tests.helpers import (
    TEST_DATA,
    needs,
    random_calls,
    read_record,
    read_tsv,
    run_tool,
    write_fileset,
)

KG, KG_LABELS = TEST_DATA / "kg", TEST_DATA / "kg.labels.tsv"


@pytest.fixture(scope="module")
def out(ships, tmp_path_factory):
    prefix = tmp_path_factory.mktemp("kg") / "o"
    ships("cluster", "--bfile", KG, "--threads", 1, "--out", prefix)
    return prefix


def table(out, name=""):
    return read_tsv(f"{out}.clusters{name}.tsv")


def test_the_files_tell_one_story(out):
    clusters, summary, gap = table(out), table(out, ".summary"), table(out, ".gap")
    k = len(summary)
    assert list(clusters) == [
        "FID",
        "IID",
        "CLUSTER",
        "RUNNER_UP",
        "MARGIN",
        "FLAG",
        "BROAD",
        "FINE",
    ]
    assert clusters["IID"].tolist() == open_cohort(KG).samples["IID"].tolist()
    assert summary["CLUSTER"].tolist() == [f"C{i + 1}" for i in range(k)]
    assert summary["N"].tolist() == clusters["CLUSTER"].value_counts().tolist()
    assert gap["K"][gap["SELECTED"] == 1].tolist() == [k]
    pruning = table(out, ".pruning")
    assert pruning[f"K{k}"].equals(clusters["CLUSTER"])
    for size in range(2, len(gap) + 1):
        assert pruning[f"K{size}"].nunique() == size
        assert (pruning.groupby(f"K{size}")[f"K{size - 1}"].nunique() == 1).all()
    indicators = table(out, ".covar").iloc[:, 2:]
    assert indicators.sum().tolist() == summary["N"][1:].tolist()
    assert out.with_suffix(".clusters.nwk").read_text().count("C") == k
    purity = clusters.assign(KNOWN=read_tsv(KG_LABELS).iloc[:, 2]).value_counts(
        ["CLUSTER", "KNOWN"]
    )
    assert purity.groupby("CLUSTER").max().sum() > 0.95 * len(clusters)


def test_labels_and_threads_change_nothing(ships, out, tmp_path):
    done = ships(
        "cluster", "--bfile", KG, "--threads", 3, "--labels", KG_LABELS, "--out", tmp_path / "o"
    )
    files = [read_record(f"{p}.clusters")["files"] for p in (out, tmp_path / "o")]
    assert files[0].items() < files[1].items()
    assert done.stdout == ships("compare", KG_LABELS, f"{out}.clusters.tsv").stdout
    expected = adjusted_rand_score(read_tsv(KG_LABELS).iloc[:, 2], table(out)["CLUSTER"])
    assert done.stdout.startswith(f"ARI\t{expected:.4f}\nLABEL\t")


def test_gap_prints_the_saved_table(ships, out):
    assert ships("gap", "--bfile", KG).stdout == out.with_suffix(".clusters.gap.tsv").read_text()
    assert "--of snps" in ships.fails("gap", "--bfile", KG, "--band", 5)


def test_cut(ships, out, tmp_path):
    k = len(table(out, ".summary"))
    ships("cut", f"{out}.clusters", "--k", 3, "--out", tmp_path / "three")
    assert table(tmp_path / "three")["CLUSTER"].equals(table(out, ".pruning")["K3"])
    ships("cut", tmp_path / "three", "--k", k, "--out", tmp_path / "back")
    for name in (".gap.tsv", ".pruning.tsv", ".tree.tsv", ".covar.tsv", ".heatmap.tsv", ".nwk"):
        assert (tmp_path / f"back.clusters{name}").read_text() == out.with_suffix(
            f".clusters{name}"
        ).read_text()
    assert "outside the saved tree" in ships.fails("cut", out, "--k", 999, "--out", tmp_path / "n")
    assert "--k" in ships.fails("cut", out, "--min-ld", 0.5, "--out", tmp_path / "n")


@needs("plink1.9")
@needs("plink2")
def test_plink_reads_our_files(out, tmp_path):
    clusters, k, to = f"{out}.clusters.tsv", len(table(out, ".summary")), tmp_path / "p"
    common = (
        "--bfile",
        KG,
        "--pheno",
        TEST_DATA / "kg.pheno.tsv",
        "--pheno-name",
        "trait",
        "--out",
        to,
    )
    log = run_tool("plink1.9", *common, "--within", clusters, "--fst", "--allow-no-sex")
    assert f"{k} clusters loaded, covering a total of 835 people" in log
    run_tool(
        "plink1.9",
        *common,
        "--chr",
        22,
        "--covar",
        f"{out}.clusters.covar.tsv",
        "--linear",
        "--allow-no-sex",
    )
    assert f" C{k} " in to.with_suffix(".assoc.linear").read_text()
    run_tool(
        "plink2", *common, "--chr", 22, "--covar", clusters, "--covar-name", "CLUSTER", "--glm"
    )
    fitted = read_tsv(f"{to}.trait.glm.linear")
    assert (fitted["TEST"].nunique(), set(fitted["OBS_CT"])) == (k, {835})

    run_tool("plink2", "--bfile", KG, "--pheno", clusters, "--fst", "CLUSTER", "--out", to)
    fst = {frozenset(row[:2]): row[2] for row in read_tsv(f"{to}.fst.summary").to_numpy().tolist()}
    for row in table(out, ".summary").itertuples():
        assert fst[frozenset((row.CLUSTER, row.NEAREST))] == pytest.approx(row.FST, rel=1e-3)


@pytest.mark.parametrize("route", ["exact", "landmarks"])
def test_a_sample_without_calls_gets_na(ships, tmp_path, route):
    calls = simulate_cohort("M3", 1).genotypes.read()
    calls[:, 7] = calls[:2500, 8] = calls[2500:, 9] = MISSING
    bfile = write_fileset(tmp_path / "x", calls)
    ships("cluster", "--bfile", bfile, "--route", route, "--out", tmp_path / "o")
    ships("cut", tmp_path / "o", "--k", 2, "--out", tmp_path / "c")
    for name, k in ("o", 3), ("c", 2):
        labels = table(tmp_path / name)["CLUSTER"]
        assert (np.flatnonzero(labels.isna()).tolist(), labels.nunique()) == ([7], k)


@pytest.mark.parametrize(
    "options", [{}, {"method": "paper"}, {"route": "landmarks"}, {"bootstrap": 1}]
)
@pytest.mark.parametrize("shape", [(1, 1), (50, 1), (50, 2), (50, 3), (1, 9)])
def test_tiny_and_constant_inputs(shape, options):
    for calls in (random_calls(*shape), np.zeros(shape)):
        result = ships_cli.cluster(calls.T, **options)
        assert result.summary["N"].sum() == shape[1]


def test_sex_chromosomes_are_left_out_and_named(ships, tmp_path):
    ships("simulate", "sexes", "--out", tmp_path / "x")
    done = ships("cluster", "--bfile", tmp_path / "x", "--out", tmp_path / "o")
    assert " on X" in done.stderr
    assert "one population" in done.stderr


def test_bootstrap_supports_populations_and_not_arbitrary_cuts():
    def clustered(scenario, **options):
        calls = simulate_cohort(scenario, 2, samples=90, snps=3000).genotypes.read()
        return ships_cli.cluster(calls.T, bootstrap=4, **options)

    real, arbitrary = clustered("M3"), clustered("M1", k=3)
    assert real.summary[["BP", "AU"]].min().min() > 0.95
    assert real.clusters["SUPPORT"].mean() > 0.99
    assert arbitrary.summary[["BP", "AU"]].max().max() < 0.5
