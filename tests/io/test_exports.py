import numpy as np
import pandas as pd
import pytest

from ships_cli.io.results.exports import export_files
from tests.helpers import TEST_DATA, needs, read_tsv, run_tool

PANEL = TEST_DATA / "hapmap_chr22"

BLOCKS = pd.DataFrame(
    [
        ("1_B1", "1", 1, 300, 2),
        ("1_B2", "1", 301, 301, 1),
        ("1_B3", "1", 1000, 3_000_000_000, 3),
        ("X_B1", "X", 50, 60, 2),
    ],
    columns=["BLOCK", "CHR", "BP1", "BP2", "NSNPS"],
)
# In file order: unsorted, with a variant that was left out.
SNPS = pd.DataFrame(
    [
        ("x2", 60, "X_B1"),
        ("b", 300, "1_B1"),
        ("a", 1, "1_B1"),
        ("gone", 200, None),
        ("c", 301, "1_B2"),
        ("NA", 1000, "1_B3"),
        (".", 1000, "1_B3"),
        ("caf\udce9", 3_000_000_000, "1_B3"),
        ("x1", 50, "X_B1"),
    ],
    columns=["ID", "BP", "BLOCK"],
    dtype=object,
).astype({"BP": np.int64})


def exported(folder, name, blocks=BLOCKS, snps=SNPS):
    for suffix, writer in export_files([name], blocks, snps):
        writer(folder / f"out{suffix}")
    return {path.name[3:]: path.read_bytes() for path in folder.glob(f"out.{name}.*")}


@pytest.mark.parametrize(
    ("name", "suffix", "rows"),
    [
        ("set", ".txt", "1 1 300 1_B1;1 301 301 1_B2;1 1000 3000000000 1_B3;X 50 60 X_B1;"),
        ("bed", ".bed", "1 0 300 1_B1;1 300 301 1_B2;1 999 3000000000 1_B3;X 49 60 X_B1;"),
        (
            "lava",
            ".txt",
            "LOC CHR START STOP;1_B1 1 1 300;1_B2 1 301 301;1_B3 1 1000 3000000000;X_B1 X 50 60;",
        ),
        ("ldetect", ".bed", "chr start stop;1 0 301;1 301 651;1 651 3000000001;X 49 61;"),
    ],
)
def test_interval_formats(tmp_path, name, suffix, rows):
    expected = rows.replace(" ", "\t").replace(";", "\n").encode()
    assert exported(tmp_path, name) == {f".{name}{suffix}": expected}


def test_plink_lists_members_in_map_order_and_keeps_their_bytes(tmp_path):
    files = exported(tmp_path, "plink")
    assert files[".plink.blocks"] == b"* a b\n* NA . caf\xe9\n* x1 x2\n"
    assert files[".plink.blocks.det"].splitlines()[:2] == [
        b" CHR          BP1          BP2           KB  NSNPS SNPS",
        b"   1            1          300          0.3      2 a|b",
    ]


def test_plink_files_are_empty_when_every_block_is_one_snp(tmp_path):
    files = exported(tmp_path, "plink", BLOCKS[1:2], SNPS[4:5])
    assert [len(text.splitlines()) for _, text in sorted(files.items())] == [0, 1]


@needs("plink1.9")
def test_plinks_own_blocks_are_written_byte_for_byte(tmp_path):
    own = tmp_path / "own"
    run_tool(
        "plink1.9", "--bfile", PANEL, "--blocks", "no-pheno-req", "--memory", 256, "--out", own
    )
    blocks = pd.read_csv(f"{own}.blocks.det", sep=r"\s+").rename_axis("BLOCK").reset_index()
    snps = blocks.assign(ID=blocks.SNPS.str.split("|"), BP=0).explode("ID")

    files = exported(tmp_path, "plink", blocks, snps)

    assert files[".plink.blocks"] == own.with_suffix(".blocks").read_bytes()
    assert files[".plink.blocks.det"] == own.with_suffix(".blocks.det").read_bytes()


@needs("plink1.9")
def test_plink_make_set_gives_back_the_blocks(ships, tmp_path):
    out = tmp_path / "o"
    ships("ld-blocks", "--bfile", PANEL, "--format", "set", "--out", out)
    ranges = "--make-set", f"{out}.blocks.set.txt", "--write-set"
    run_tool("plink1.9", "--bfile", PANEL, *ranges, "--memory", 256, "--out", out)

    sets = [text.split() for text in out.with_suffix(".set").read_text().split("END")[:-1]]
    members = read_tsv(f"{out}.blocks.snps.tsv").groupby("BLOCK").ID.agg(list).to_dict()
    assert {name: ids for name, *ids in sets} == members
