"""The filters and the other options that commands share."""

import numpy as np
import pytest

from ships_cli.io.genotypes.filesets import open_cohort
from tests.helpers import needs, random_calls, read_record, read_tsv, run_tool, write_fileset


@needs("plink1.9")
def test_filters_keep_what_plink_keeps(ships, tmp_path):
    bfile = write_fileset(tmp_path / "x", random_calls(400, 50, 0.1), np.repeat([1, 2, 3, 7], 100))
    lists = {
        "keep": [f"f{i} s{i}" for i in range(40)],
        "remove": ["f3 s3", "f45 s45"],
        "extract": [f"rs{i}" for i in range(20, 390)],
        "exclude": ["rs25", "rs350"],
    }
    options = ["--chr", "1-2,7", "--mind", "0.11", "--geno", "0.125", "--maf", "0.2"]
    for name, lines in lists.items():
        (tmp_path / name).write_text("\n".join(lines) + "\n")
        options += [f"--{name}", tmp_path / name]
    run_tool("plink1.9", "--bfile", bfile, *options, "--make-bed", "--out", tmp_path / "p")
    ships("ld-blocks", "--bfile", bfile, *options, "--out", tmp_path / "o")
    expected = open_cohort(tmp_path / "p")
    used = read_tsv(tmp_path / "o.blocks.snps.tsv").dropna()
    assert used["ID"].tolist() == expected.variants["ID"].tolist()
    counts = read_record(tmp_path / "o.blocks")["counts"]
    assert counts["samples_kept"] == len(expected.samples) < 39


@pytest.mark.parametrize(
    ("options", "words"),
    [
        ("--chr 9", "after --chr"),
        ("--chr 2-1", "backwards"),
        ("--maf 0.5 --chr 1 --geno 0", "after --maf"),
        ("--maf 0.7", "between 0 and 0.5"),
        ("--maf nan", "between 0 and 0.5"),
        ("--threads 0", "at least 1"),
        ("--keep a --keep=b", "--keep is given twice"),
        ("--k 14", "above the 13 samples"),
        ("--memory 50", "MiB"),
        ("--keep absent", "absent: No such file"),
    ],
)
def test_refused_options(ships, tmp_path, options, words):
    bfile = write_fileset(tmp_path / "x", np.abs(random_calls(60, 13, 0.05)) // 2 % 2)
    arguments = "--bfile", bfile, *options.split(), "--out", tmp_path / "o"
    assert words in ships.fails("cluster", *arguments)
