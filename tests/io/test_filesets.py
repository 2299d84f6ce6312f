"""Filesets as people bring them give the clean file's result, or a refusal that names the cause."""

import os
from pathlib import Path

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from ships_cli import InputError
from ships_cli.genotypes.view import Genotypes
from ships_cli.io.genotypes.call_checks import check_calls
from ships_cli.io.genotypes.fileset_writer import bed_rows
from ships_cli.io.genotypes.filesets import open_cohort
from ships_cli.io.genotypes.plink_tables import read_samples
from ships_cli.io.tables import reading
from tests.helpers import needs, random_calls, run_tool, write_fileset

CALLS = random_calls(60, 13, 0.05)
CHROMOSOMES = np.repeat([1, 2], 30)


@pytest.fixture
def bfile(tmp_path):
    return write_fileset(tmp_path / "x", CALLS, CHROMOSOMES)


def edit(path, change):
    path = Path(path)
    path.write_bytes(change(path.read_bytes()))


def each_line(change):
    return lambda data: b"".join(change(line.split()) + b"\n" for line in data.splitlines())


FORMS = {
    "no final newline": bytes.rstrip,
    "blank lines": lambda data: b"\n" + data.replace(b"\n", b"\n\n", 3) + b" \t\n\n",
    "CRLF": lambda data: data.replace(b"\n", b"\r\n"),
    "CR": lambda data: data.replace(b"\n", b"\r"),
    "BOM": lambda data: b"\xef\xbb\xbf" + data,
    "spaces": each_line(b" ".join),
    "tabs": each_line(b"\t".join),
    "commas": each_line(b",".join),
    "semicolons": each_line(b";".join),
    "padding": each_line(lambda fields: b"  " + b" \t  ".join(fields) + b" \t"),
    "extra columns": each_line(lambda fields: b" ".join([*fields, b"x", b"7"])),
    "one long line": lambda data: data.replace(b"\n", b" extra more\n", 1),
    "mixed delimiters": lambda data: (
        data[:99].replace(b" ", b"\t") + data[99:].replace(b"\t", b" ")
    ),
}
ONLY = {
    ".fam": {
        "header": lambda data: b"#FID IID PAT MAT SEX PHENO1\n" + data,
        "text": each_line(lambda f: b" ".join([*f[:4], b"NA", b"case,severe"])),
        "two columns": each_line(lambda f: b" ".join(f[:2])),
    },
    ".bim": {
        "header": lambda data: b"CHR SNP CM BP A1 A2\n" + data,
        "no cM": each_line(lambda f: b"\t".join(f[:2] + f[3:])),
        "text cM": each_line(lambda f: b"\t".join([*f[:2], b"NA", *f[3:]])),
        "R positions": each_line(lambda f: b" ".join([*f[:3], b"%.3e" % int(f[3]), *f[4:]])),
    },
}


@pytest.mark.parametrize(
    ("table", "form"), [(table, form) for table in ONLY for form in [*FORMS, *ONLY[table]]]
)
def test_a_form_reads_as_the_clean_file(bfile, table, form):
    clean = open_cohort(bfile)
    edit(f"{bfile}{table}", (FORMS | ONLY[table])[form])
    cohort = open_cohort(bfile)
    assert cohort.samples[["FID", "IID"]].equals(clean.samples[["FID", "IID"]])
    assert cohort.variants.equals(clean.variants)
    np.testing.assert_array_equal(cohort.genotypes.read(), CALLS)


def test_a_table_is_read_in_pieces(bfile, monkeypatch):
    clean = open_cohort(bfile)
    monkeypatch.setattr(reading, "_CHARACTERS_PER_READ", 100)
    edit(f"{bfile}.bim", lambda data: b"##a comment\n" * 30 + data + b"\n" * 300)
    assert open_cohort(bfile, threads=2).variants.equals(clean.variants)
    edit(f"{bfile}.bim", lambda data: data.replace(b"\t50000", b"\tfifty"))
    with pytest.raises(InputError, match="line 80, position"):
        open_cohort(bfile, threads=2)


CELLS = st.sampled_from(["FID", "IID", "SEX", "1", "2", "F", "a", "b-1", "-9", "é", '"c"', "d,e"])


@given(
    st.integers(1, 7).flatmap(lambda n: st.lists(st.lists(CELLS, min_size=n, max_size=n))),
    st.sampled_from(" \t"),
    st.sampled_from(["", "#"]),
)
def test_a_plain_fam_reads_as_it_would_line_by_line(tmp_path_factory, rows, delimiter, mark):
    path = tmp_path_factory.mktemp("plain") / "x.fam"

    def outcome(ending):
        path.write_text(mark + "".join(delimiter.join(row) + "\n" for row in rows) + ending)
        try:
            return read_samples(path).to_dict()
        except InputError as error:
            return str(error)

    assert not rows or outcome("") == outcome("\n")


def test_sex_may_be_a_letter(tmp_path):
    bfile = write_fileset(tmp_path / "x", CALLS[:, :5], sex=["M", "f", "NA", 1, 2])
    assert open_cohort(bfile).samples["SEX"].tolist() == [1, 2, 0, 1, 2]


ODD_IDS = [
    b"NA",
    b"007",
    b"0",
    b"a#1",
    b'"q"',
    b'o"k',
    "é".encode(),
    b"\xe9",
    b"1e5",
    b"%s",
    b"nan",
]


def test_ids_come_out_byte_for_byte(ships, tmp_path):
    calls = random_calls(len(ODD_IDS), len(ODD_IDS))
    bfile, out = write_fileset(tmp_path / "x", calls), tmp_path / "o"
    Path(f"{bfile}.fam").write_bytes(b"".join(b"%s %s 0 0 0 1\n" % (i, i) for i in ODD_IDS))
    bim = (b"1 %s 0 %d A G\n" % (name, i + 1) for i, name in enumerate(ODD_IDS))
    Path(f"{bfile}.bim").write_bytes(b"".join(bim))
    for command in ("cluster", "ld-blocks", "similarity"):
        ships(command, "--bfile", bfile, "--out", out)
    ships("cut", f"{out}.clusters", "--k", 2, "--out", tmp_path / "c")
    ships("cut", f"{out}.blocks", "--k", 2, "--out", tmp_path / "c")
    for name in ("o.clusters.tsv", "c.clusters.tsv", "o.similarity.id", "c.blocks.snps.tsv"):
        lines = (tmp_path / name).read_bytes().splitlines()[1:]
        assert [line.split(b"\t")[1] for line in lines] == ODD_IDS
    assert "11 of 11" in ships("compare", f"{out}.clusters.tsv", tmp_path / "c.clusters.tsv").stderr


def test_an_id_with_a_space_between_tabs(bfile):
    edit(f"{bfile}.bim", lambda data: data.replace(b"rs3\t", b"rs 3\t"))
    assert open_cohort(bfile).variants.iloc[3].tolist() == ["1", "rs 3", 4000, "A", "G"]


def test_an_empty_id_between_tabs(bfile):
    edit(f"{bfile}.bim", lambda data: data.replace(b"rs3\t", b"\t"))
    assert open_cohort(bfile).variants.iloc[3].tolist() == ["1", ".", 4000, "A", "G"]


def test_a_fam_that_lost_a_line_but_still_fits_the_size(ships, tmp_path):
    bfile = write_fileset(tmp_path / "x", CALLS[:, :12])
    edit(f"{bfile}.fam", lambda data: data.partition(b"\n")[2])
    assert "more than the 11 samples" in ships.fails("cluster", "--bfile", bfile, "--out", bfile)


def test_large_positions_are_exact(tmp_path):
    positions = ["1e+08", 100_000_001, 2**31 + 1, 2**40 + 3]
    bfile = write_fileset(tmp_path / "x", CALLS[:4], positions=positions)
    assert open_cohort(bfile).variants["BP"].tolist() == [10**8, *positions[1:]]


def test_sample_major_bed(bfile):
    Path(f"{bfile}.bed").write_bytes(b"\x6c\x1b\x00" + bed_rows(CALLS.T.copy()).tobytes())
    genotypes = open_cohort(bfile).genotypes.take([5, 2], [7, 1, 1])
    np.testing.assert_array_equal(genotypes.read(), CALLS[[5, 2]][:, [7, 1, 1]])


@pytest.mark.parametrize("suffix", ["", ".bed", ".fam", "."])
def test_a_prefix_with_dots(tmp_path, suffix):
    bfile = write_fileset(tmp_path / "qc.v1.2", CALLS)
    assert open_cohort(f"{bfile}{suffix}").genotypes.n_variants == 60


def test_per_chromosome_filesets_are_joined_by_sample_id(ships, tmp_path):
    first = write_fileset(tmp_path / "a", CALLS[:30])
    second = write_fileset(tmp_path / "b", CALLS[30:, ::-1], CHROMOSOMES[30:])
    edit(f"{second}.fam", lambda data: b"".join(data.splitlines(True)[::-1]))
    np.testing.assert_array_equal(open_cohort([first, second]).genotypes.read(), CALLS)
    edit(f"{second}.fam", lambda data: data.replace(b"s3", b"t3"))
    arguments = "--bfile", first, "--bfile", second, "--out", tmp_path / "o"
    assert "different samples" in ships.fails("cluster", *arguments)


@needs("plink2")
def test_pfile_reads_as_the_bed(ships, bfile, tmp_path):
    pytest.importorskip("pgenlib")
    run_tool("plink2", "--bfile", bfile, "--make-pgen", "--out", tmp_path / "p")
    bed, pgen = open_cohort(bfile), open_cohort(tmp_path / "p.pgen")
    assert pgen.variants.equals(bed.variants)
    np.testing.assert_array_equal(pgen.genotypes.read(), CALLS)
    some = pgen.genotypes.take([9, 3], [4, 0, 4])
    np.testing.assert_array_equal(some.read(), CALLS[[9, 3]][:, [4, 0, 4]])
    ships("cluster", "--pfile", tmp_path / "p", "--out", tmp_path / "o")
    edit(tmp_path / "p.psam", lambda data: data + b"f s NA\n")
    assert "p.pgen" in ships.fails("cluster", "--pfile", tmp_path / "p", "--out", tmp_path / "o")


@pytest.mark.parametrize("command", ["cluster", "ld-blocks"])
def test_genotypes_that_a_conversion_emptied(ships, tmp_path, command):
    calls = random_calls(300, 60)
    for emptied, words in (
        (np.full_like(calls, -127), "Every genotype is missing"),
        (np.where(calls == 0, -127, calls), "no homozygous reference"),
        (np.where(calls == 2, -127, calls), "no homozygous reference"),
        (np.where(calls == 2, 2, -127), "no homozygous reference"),
    ):
        bfile = write_fileset(tmp_path / "x", emptied)
        assert words in ships.fails(command, "--bfile", bfile, "--out", tmp_path / "o")


@pytest.mark.parametrize("carriers", [0.5, 0.02])
@pytest.mark.parametrize("counted", [0, 2])
def test_backcrosses_and_rare_variants_are_not_taken_for_emptied(carriers, counted):
    rng = np.random.default_rng(0)
    calls = np.abs(counted - (rng.random((300, 100)) < carriers))
    calls[rng.random(calls.shape) < rng.uniform(0, 0.6, (300, 1))] = -127
    assert check_calls(Genotypes.from_calls(calls)) is None


@pytest.mark.parametrize("change", ["replace", "cut", "remove"])
def test_a_bed_that_changes_during_the_run(bfile, change):
    genotypes, bed = open_cohort(bfile).genotypes, Path(f"{bfile}.bed")
    genotypes.read()
    if change == "remove":
        bed.unlink()
    else:
        edit(bed, lambda data: data[:50] if change == "cut" else data[:3] + data[:2:-1])
        os.utime(bed, (1, 1))
    with pytest.raises(InputError, match=r"x\.bed was changed, cut short or removed"):
        genotypes.read()


def drop_fields(line, count):
    def change(data):
        lines = data.splitlines()
        lines[line - 1] = b" ".join(lines[line - 1].split()[:-count])
        return b"\n".join(lines)

    return change


REFUSALS = {
    "magic number": (".bed", lambda data: b"abc" + data[3:], "magic number"),
    "empty bed": (".bed", lambda data: b"", "magic number"),
    "cut bed": (".bed", lambda data: data[:-1], "has 242 bytes, but the 13 samples"),
    "lost variant": (".bim", lambda data: data.partition(b"\n")[2], "need 239"),
    "duplicate": (".fam", lambda data: data.replace(b"f4 s4", b"f1 s1"), "lines 2 and 5"),
    "short fam line": (".fam", drop_fields(3, 2), "x.fam, line 3"),
    "short bim line": (".bim", drop_fields(7, 1), "x.bim, line 7"),
    "short first line": (".bim", drop_fields(1, 3), "x.bim, line 1"),
    "no chromosome": (".bim", lambda data: data.replace(b"1\trs3\t", b"\trs3\t"), "line 4"),
    "position": (".bim", lambda data: data.replace(b"\t4000", b"\tfour"), "x.bim, line 4"),
    "fraction": (".bim", lambda data: data.replace(b"\t4000", b"\t4.5"), "x.bim, line 4"),
    "thousands": (".bim", lambda data: data.replace(b"000\t", b".000\t"), "may mark thousands"),
    "UTF-16": (".fam", lambda data: data.decode().encode("utf-16"), "UTF-8"),
    "empty bim": (".bim", lambda data: b"", "no variants"),
}


@pytest.mark.parametrize("command", ["cluster", "ld-blocks", "similarity", "assoc", "assign"])
@pytest.mark.parametrize("fault", REFUSALS)
def test_refusals(ships, bfile, tmp_path, command, fault):
    suffix, change, words = REFUSALS[fault]
    edit(f"{bfile}{suffix}", change)
    extra = ["--ref-bfile", bfile, "--ref-labels", f"{bfile}.fam"] if command == "assign" else []
    assert words in ships.fails(command, "--bfile", bfile, *extra, "--out", tmp_path / "o")
    assert sorted(path.name for path in tmp_path.iterdir()) == ["x.bed", "x.bim", "x.fam"]


def test_other_formats_get_the_right_option_or_a_conversion(ships, bfile, tmp_path):
    def refusal(name):
        return ships.fails("cluster", "--bfile", tmp_path / name, "--out", tmp_path / "o")

    for name in ("my data.vcf.gz", "old.ped"):
        (tmp_path / name).touch()
    for name in ("my data.vcf.gz", "my data"):
        assert f"Give it as --vcf '{tmp_path}/my data.vcf.gz'" in refusal(name)
    assert f"plink --file {tmp_path}/old --allow-extra-chr --make-bed" in refusal("old")
    assert "Give it as --bfile" in ships.fails("cluster", "--vcf", f"{bfile}.bed", "--out", bfile)
    assert "nothing.bed does not exist" in refusal("nothing.bed")
    (tmp_path / "x.bim").unlink()
    assert "x.bim does not exist" in refusal("x")
