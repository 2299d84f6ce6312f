import numpy as np
import pandas as pd
import pytest

from ships_cli import InputError
from ships_cli.io.matrices.samples import read_sample_matrix
from tests.helpers import needs, read_tsv, run_tool


@pytest.fixture(scope="module")
def cohort(ships, tmp_path_factory):
    prefix = tmp_path_factory.mktemp("matrices") / "x"
    ships("simulate", "M3", "--out", prefix)
    for name in ("tsv", "npy", "plink"):
        ships("similarity", "--bfile", prefix, "--format", name, "--out", prefix)
    return prefix


def ari(ships, cohort, matrix, out, *options):
    labels = f"{cohort}.labels.tsv"
    done = ships("cluster", "--similarity", matrix, "--labels", labels, *options, "--out", out)
    return float(done.stdout.split()[1])


@pytest.mark.parametrize("ending", [".tsv", ".npy", ".mibs.bin"])
def test_our_own_matrix_serves_the_papers_null(ships, cohort, tmp_path, ending):
    assert (
        ari(ships, cohort, f"{cohort}.similarity{ending}", tmp_path / "m", "--method", "paper") == 1
    )
    ships("cluster", "--bfile", cohort, "--method", "paper", "--out", tmp_path / "g")
    assert (tmp_path / "m.clusters.gap.tsv").read_text() == (
        tmp_path / "g.clusters.gap.tsv"
    ).read_text()


@needs("plink1.9")
@pytest.mark.parametrize(
    ("options", "ending"),
    [
        ("--distance square ibs", ".mibs"),
        ("--distance triangle ibs", ".mibs"),
        ("--distance square0 ibs", ".mibs"),
        ("--distance bin ibs", ".mibs.bin"),
        ("--distance triangle bin4 ibs", ".mibs.bin"),
        ("--distance square0 bin4 ibs", ".mibs.bin"),
        ("--distance square gz ibs", ".mibs.gz"),
        ("--distance square bin4", ".dist.bin"),
        ("--distance triangle bin 1-ibs", ".mdist.bin"),
        ("--distance square 1-ibs", ".mdist"),
        ("--distance", ".dist"),
        ("--make-rel", ".rel"),
        ("--make-rel square bin4", ".rel.bin"),
        ("--make-grm-bin", ".grm.bin"),
    ],
)
def test_plinks_matrices(ships, cohort, tmp_path, options, ending):
    run_tool("plink1.9", "--bfile", cohort, *options.split(), "--out", tmp_path / "p")
    matrix, out = tmp_path / f"p{ending}", tmp_path / "o"
    assert ari(ships, cohort, matrix, out) == 1
    assert "--k" in ships.fails(
        "cluster", "--similarity", matrix, "--method", "paper", "--out", out
    )
    assert ari(ships, cohort, matrix, out, "--method", "paper", "--k", 3) == 1


@pytest.mark.parametrize(
    "options",
    [{}, {"sep": ";", "decimal": ","}, {"sep": "\t", "index": False}, {"sep": " ", "quoting": 2}],
)
@pytest.mark.parametrize("names", [["a", "b", "c", "d"], ["7", "8", "9", "10"]])
def test_a_matrix_saved_with_its_names(tmp_path, options, names):
    values = 1 - abs(np.subtract.outer(range(4), range(4))) / 8
    pd.DataFrame(values, names, names).to_csv(tmp_path / "m.csv", lineterminator="\r\n", **options)
    matrix = read_sample_matrix(tmp_path / "m.csv")
    assert matrix.samples["IID"].tolist() == names
    np.testing.assert_array_equal(matrix.values, values)


@pytest.mark.parametrize(
    ("text", "words"),
    [
        ("1 .5 .2\n.5 1 .3\n.2 .9 1\n", "not symmetric"),
        ("1 .5 .2\n.5 1\n.2 .3 1\n", "line 2"),
        ("1 .5 .2\n.5 1 x\n.2 .3 1\n", "line 2"),
        ("1 .5\n.5 1\n", "not a square matrix"),
        ("c b a\n1 .5 .2\n.5 1 .3\n.2 .3 1\n", "order the samples differently"),
        ("1 5 2\n5 1 3\n2 3 1\n", "closer to others"),
    ],
)
def test_refusals(ships, tmp_path, text, words):
    (tmp_path / "m").write_text(text)
    (tmp_path / "m.id").write_text("f a\nf b\nf c\n")
    assert words in ships.fails("cluster", "--similarity", tmp_path / "m", "--out", tmp_path / "o")


def test_the_counts_beside_a_relationship_matrix_are_refused(tmp_path):
    np.full(6, 500, np.float32).tofile(tmp_path / "m.grm.N.bin")
    with pytest.raises(InputError, match="counts the SNPs"):
        read_sample_matrix(tmp_path / "m.grm.N.bin")


@pytest.mark.parametrize("text", ["a 1\nb .5 1\nc .2 .3 1\n", "a,1,,\nb,.5,1,\nc,.2,.3,1\n"])
def test_a_triangle_with_row_names(tmp_path, text):
    (tmp_path / "m").write_text(text)
    matrix = read_sample_matrix(tmp_path / "m")
    assert matrix.samples["IID"].tolist() == ["a", "b", "c"]
    np.testing.assert_allclose(matrix.values, [[1, 0.5, 0.2], [0.5, 1, 0.3], [0.2, 0.3, 1]])


def test_a_matrix_too_large_is_refused_before_it_is_read(ships, tmp_path):
    (tmp_path / "m.mibs.id").write_text("".join(f"f s{i}\n" for i in range(9000)))
    (tmp_path / "m.mibs.bin").touch()
    arguments = "--similarity", tmp_path / "m.mibs.bin", "--memory", 500, "--out", tmp_path / "o"
    assert "needs about 1,100 MiB" in ships.fails("cluster", *arguments)


def test_sample_filters_apply_and_variant_filters_are_refused(ships, cohort, tmp_path):
    read_tsv(f"{cohort}.labels.tsv")[5:].to_csv(tmp_path / "keep", index=False)
    arguments = "cluster", "--similarity", f"{cohort}.similarity.npy", "--out", tmp_path / "o"
    ships(*arguments, "--keep", tmp_path / "keep")
    assert len(read_tsv(tmp_path / "o.clusters.tsv")) == 145
    assert "--maf needs genotypes" in ships.fails(*arguments, "--maf", 0.1)
