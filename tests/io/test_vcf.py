"""VCF and BCF records as callers and imputation servers write them."""

import gzip
import os
import threading

import numpy as np
import pytest

from ships_cli import InputError
from ships_cli.io.genotypes import batches
from ships_cli.io.genotypes.filesets import open_cohort
from tests.helpers import needs, random_calls, run_tool
from tests.io.writers import COLUMNS, HEADER, convert, dosages_of, vcf_text, write_as

NA = np.nan
CALLS = random_calls(40, 9, 0.1)

RECORDS = {  # ALT, FORMAT and three samples; their dosages
    "phase": ("A GT 0|1 1|0 1|1", [1, 1, 2]),
    "half-calls": ("A GT ./1 0/. .|.", [NA, NA, NA]),
    "haploid": ("A GT 0 1 .", [0, 2, NA]),
    "mixed ploidy": ("A GT 1 0/1 0", [2, 1, 0]),
    "multiallelic": ("A,C,* GT 0/2 1/2 3", [1, 2, 2]),
    "invariant": (". GT 0/0 ./. 0/0", [0, NA, 0]),
    "DS": ("A GT:DS 0|0:0.8 ./.:1.25 1/1:2.001", [0.8, 1.25, 2]),
    "DS for some": ("A GT:DS 0/1 1/1:. ./.:.", [1, 2, NA]),
    "DS alone": ("A DS 0.25 . 2", [0.25, NA, 2]),
    "DS beside a lone dot": ("A GT:DS .:0.25 .:0.5 .:0", [0.25, 0.5, 0]),
    "DS of haploids": ("A GT:DS 1:0.9 0/1:0.9 0:0.1", [1.8, 0.9, 0.2]),
    "DS of haploids, doubled": ("A GT:DS 1:1.8 0/1:0.9 0:0.2", [1.8, 0.9, 0.2]),
    "DS of two alleles": ("A,C GT:DS 1/2:0.9,0.7 0/0:0.1,0 ./.:.", [1.6, 0.1, NA]),
    "DS before GP": ("A GT:GP:DS 0/0:1,0,0:0.1 0/0:1,0,0:0.2 0/0:1,0,0:0", [0.1, 0.2, 0]),
    "HDS": ("A HDS 0.1,0.8 0.4 .", [0.9, 0.8, NA]),
    "HDS before DS without GT": ("A DS:HDS 0.9:0.1,0.8 0.4:0.4 .", [0.9, 0.8, NA]),
    "GP": ("A GT:GP ./.:0.1,0.6,0.3 1:0.2,0.8 ./.:0,0,0", [1.2, 1.6, NA]),
    "GP of two alleles": ("A,C GP 0.1,0.2,0.1,0.3,0.1,0.2 0.5,0.2,0.3 .", [1.3, 1, NA]),
    "GP without reads": ("A GT:GP ./.:0.33,0.33,0.33 0/0:1,0,0 0/1:.", [NA, 0, 1]),
    "Phred-scaled GP": ("A GT:GP 0/0:0,30,99 0/1:40,0,50 ./.:0,0,0", [0, 1, NA]),
}


def write_records(path, *records, header=HEADER):
    lines = [f"{COLUMNS}\ta\tb\tc"]
    for position, record in enumerate(records, 1):
        alternate, *rest = record.split(" ")
        lines.append("\t".join([f"1\t{position}\t.\tG", alternate, ".\t.\t.", *rest]))
    path.write_text(header + "\n".join(lines) + "\n")
    return path


@pytest.mark.parametrize("form", ["vcf", "bcf", "no header lines"])
@pytest.mark.parametrize("kind", [*RECORDS, "all together"])
def test_records(tmp_path, monkeypatch, form, kind):
    monkeypatch.setattr(batches, "BATCH_CALLS", 12)
    records, expected = zip(
        *([RECORDS[kind]] if kind in RECORDS else RECORDS.values()), strict=True
    )
    header = "" if form == "no header lines" else HEADER + "##contig=<ID=1>\n"
    path = write_records(tmp_path / "x.vcf", *records, header=header)
    cohort = open_cohort(
        convert(path, tmp_path / "x.bcf", "wb") if form == "bcf" else path, dosages=True
    )
    np.testing.assert_allclose(dosages_of(cohort), expected, atol=1e-4)
    nearest = np.nan_to_num(np.rint(expected), nan=-127)
    np.testing.assert_array_equal(cohort.genotypes.read(), nearest)
    assert cohort.variants["A1"].tolist() == [record.split()[0] for record in records]


def write_dosages(path, chromosomes, positions, dosages):
    lines = ["\t".join([COLUMNS, *(f"s{i}" for i in range(dosages.shape[1]))])]
    for name, position, row in zip(chromosomes, positions, dosages, strict=True):
        cells = "\t".join(f"{value:.3f}" for value in row).replace("nan", ".")
        lines.append(f"{name}\t{position}\t.\tG\tA\t.\t.\t.\tDS\t{cells}")
    contigs = "".join(f"##contig=<ID={name}>\n" for name in dict.fromkeys(chromosomes))
    path.write_text(HEADER + contigs + "\n".join(lines) + "\n")
    return path


@pytest.mark.parametrize("form", ["vcf", "bcf", "already doubled"])
def test_males_count_twice_with_ds_alone(tmp_path, monkeypatch, caplog, form):
    monkeypatch.setattr(batches, "BATCH_CALLS", 1000)
    rng = np.random.default_rng(0)
    chromosomes = ["1"] * 20 + ["chrX"] * 500 + ["MT"] * 5
    haploid = np.zeros((525, 40), bool)
    haploid[40:510, ::2] = haploid[520:] = True  # both ends of X are pseudoautosomal
    alleles = abs(rng.integers(2, size=(2, 525, 40)) - rng.uniform(0, 0.45, (2, 525, 40))).round(3)
    expected = np.where(haploid, 2 * alleles[0], alleles.sum(axis=0))
    expected[rng.random(expected.shape) < 0.02] = NA
    written = expected if form == "already doubled" else expected / (1 + haploid)
    path = write_dosages(tmp_path / "x.vcf", chromosomes, 300_000 * np.arange(1, 526), written)
    path = convert(path, tmp_path / "x.bcf", "wb") if form == "bcf" else path
    cohort = open_cohort(path, dosages=True)
    np.testing.assert_allclose(dosages_of(cohort), expected, atol=2e-4)
    clear = abs(expected % 1 - 0.5) > 0.001
    for calls in cohort.genotypes.read(), open_cohort(path).genotypes.read():
        np.testing.assert_array_equal(calls[clear], np.rint(expected[clear]))
    assert "who is male" not in caplog.text


@pytest.mark.parametrize(
    ("row", "is_clear"), [([0, 1, 1, 2], False), ([0, 1, 1, 0], True), ([2, 2, NA, 2], True)]
)
def test_a_short_stretch_of_x_is_used_only_if_all_are_on_one_scale(tmp_path, caplog, row, is_clear):
    written, chromosomes = np.tile(row, (400, 1)).astype(float), ["1", "X"] * 200  # one haplotype
    path = write_dosages(tmp_path / "x.vcf", chromosomes, np.arange(1, 401) * 100, written)
    if not is_clear:
        written[1::2] = NA
    for dosages in False, True:
        np.testing.assert_array_equal(dosages_of(open_cohort(path, dosages=dosages)), written)
    assert ("do not show who is male" in caplog.text) != is_clear


def test_fields_of_stacks_ipyrad_and_gatk_are_passed_over(tmp_path):
    path = write_records(
        tmp_path / "x.vcf",
        "A GT:DP:AD:GQ:GL 0/1:9:4,5:40:-9,0,-8 ./. ./.:.:.:.:.",
        "A GT:DP:CATG 1/1:7:0,7,0,0 ./.:0:0,0,0,0 0/0:8:0,0,0,8",
        "A,<NON_REF> GT:AD:PGT:PID 0|1:3,4,0:0|1:5_G_A 0/0:9,0,0 0/0:.:.:.",
        "A DP 1 2 3",
    )
    expected = [[1, NA, NA], [2, NA, 0], [1, 0, 0], [NA, NA, NA]]
    np.testing.assert_array_equal(dosages_of(open_cohort(path, dosages=True)), expected)


@pytest.mark.parametrize("form", ["vcf", "bcf"])
@pytest.mark.parametrize(("caller", "no_reads"), [("GenotypeGVCFs", NA), ("other", 0)])
def test_gatks_reference_calls_without_reads(tmp_path, form, caller, no_reads):
    lines = f"##source={caller}\n##contig=<ID=1>\n"
    lines += '##FORMAT=<ID=DP,Number=1,Type=Integer,Description="">\n'
    records = "A GT:DP 0/0:0 0/0:5 0/0:.", "A GT:DP 0/1:0 0/0 ./.:0"
    path = write_records(tmp_path / "x.vcf", *records, header=HEADER + lines)
    cohort = open_cohort(convert(path, tmp_path / "x.bcf", "wb") if form == "bcf" else path)
    np.testing.assert_array_equal(dosages_of(cohort), [[no_reads, 0, 0], [1, 0, NA]])


FORMS = {
    "CRLF": lambda data: data.replace(b"\n", b"\r\n"),
    "BOM": lambda data: b"\xef\xbb\xbf" + data,
    "blank lines": lambda data: data.replace(b"\n", b"\n\n") + b" \t\n",
    "no final newline": bytes.rstrip,
    "trailing tabs": lambda data: data.replace(b"\n", b"\t\n"),
    "R positions": lambda data: data.replace(b"\t10000\t", b"\t1e+04\t"),
    "gzip under a plain name": gzip.compress,
    "joined with cat": lambda data: data.replace(
        b"\n1\t9000", b"\n" + data.partition(b"\n1\t")[0] + b"\n1\t9000"
    ),
}


@pytest.mark.parametrize("form", FORMS)
def test_a_form_reads_as_the_clean_file(tmp_path, form):
    _, path = write_as("vcf", tmp_path / "x", CALLS)
    clean = open_cohort(path)
    path.write_bytes(FORMS[form](path.read_bytes()))
    cohort = open_cohort(path)
    assert cohort.samples.equals(clean.samples) and cohort.variants.equals(clean.variants)
    np.testing.assert_array_equal(cohort.genotypes.read(), CALLS)


def test_names_and_large_positions_are_kept(tmp_path):
    text = vcf_text(CALLS).encode().replace(b"\ts1\t", b"\ts \xe9\t")
    (path := tmp_path / "x.vcf").write_bytes(text.replace(b"\t2000\trs1", b"\t5000000000\t\xe9"))
    cohort = open_cohort(path)
    assert cohort.samples.iloc[1].tolist() == ["0", "s \udce9", 0, "NA"]
    assert cohort.variants.iloc[1].tolist() == ["1", "\udce9", 5_000_000_000, "A", "G"]


def test_each_locus_its_own_chromosome(tmp_path):
    calls, loci = np.tile(CALLS[:, :2], (1500, 1)), [f"RAD_{i}" for i in range(60_000)]
    cohort = open_cohort(write_as("vcf", tmp_path / "x", calls, loci)[1])
    assert cohort.variants["CHR"].tolist() == loci
    np.testing.assert_array_equal(cohort.genotypes.read(), calls)


@pytest.mark.parametrize(
    ("record", "words"),
    [
        ("A GT 0/0/1/1 0/1 ./.", "line 8 has genotypes of ploidy 4"),
        ("A GT 0/1 0/0", "line 8: 11 fields where the #CHROM line has 12"),
        ("A GT 0/1 0/0 0/0 1/1", "line 8: 13 fields"),
        ("A GT 0/1 A/G 0/0", "line 8: the genotypes cannot be read"),
        ("A GT 0/1  0/0", "line 8: the genotypes cannot be read"),
        ("A DP:GT 3 . 0", "line 8: no sample has a GT"),
        ("A GT 0/1 0/2 0/0", "line 8: a genotype has allele 2"),
        ("A DS 0.1 3.2 0", "line 8: DS gives a dosage outside 0 to 2"),
        ("A DS 0,1 1,2 0", "line 8: DS has 2 values"),
    ],
)
def test_faulty_records(tmp_path, record, words):
    with pytest.raises(InputError, match=words):
        open_cohort(write_records(tmp_path / "x.vcf", "A GT 0/1 0/0 1/1", record))


@pytest.mark.parametrize(
    ("change", "words"),
    [
        (lambda text: text.replace("\ts3", "\ts1"), "2 samples named 's1'"),
        (lambda text: text.replace("\t", " "), "with tabs"),
        (lambda text: text.replace("\t3000", "\tthree"), "line 9: '1' and 'three'"),
        (lambda text: text.partition("\tFORMAT")[0], "sites only"),
        (lambda text: text.partition("1\t1000")[0], "lists no variants"),
        (lambda text: text + text.replace("s1\ts2", "s2\ts1"), "second header"),
        (lambda text: text.replace("\t3000", "\t3.000"), "line 9: '1' and '3.000'"),
        (lambda text: text.replace("1\t3000", "#N/A\t3000"), "line 9: a record starts with #"),
        (lambda text: text.replace("\tID", ""), "line 6: the columns must start"),
        (lambda text: "", "not a VCF"),
    ],
)
def test_faulty_files(tmp_path, change, words):
    (path := tmp_path / "x.vcf").write_text(change(vcf_text(CALLS)))
    with pytest.raises(InputError, match=words):
        open_cohort(path)


def test_records_that_failed_a_filter_are_counted(tmp_path, caplog):
    text = vcf_text(CALLS).replace("PASS", "LowQual;QD2", 3).replace("PASS", "PASS;GENOTYPED", 2)
    (path := tmp_path / "x.vcf").write_text(text)
    assert len(open_cohort(path).variants) == len(CALLS)
    assert "3 variants did not pass their FILTER" in caplog.text


@pytest.mark.parametrize("packing", [bytes, gzip.compress])
def test_a_pipe_is_read_once(tmp_path, packing):
    os.mkfifo(pipe := tmp_path / "pipe")
    data = packing(vcf_text(CALLS).encode())
    threading.Thread(target=pipe.write_bytes, args=[data], daemon=True).start()
    np.testing.assert_array_equal(open_cohort(pipe, threads=2).genotypes.read(), CALLS)


@needs("plink2")
def test_calls_equal_plink2s(tmp_path):
    records = [record for record, _ in RECORDS.values() if " GT " in record]
    path = write_records(tmp_path / "x.vcf", *records)
    options = "--vcf-half-call", "missing", "--make-pgen", "--out", tmp_path / "p"
    run_tool("plink2", "--vcf", path, *options)
    ours, theirs = open_cohort(path), open_cohort(tmp_path / "p.pgen")
    assert ours.samples.equals(theirs.samples) and ours.variants.equals(theirs.variants)
    np.testing.assert_array_equal(ours.genotypes.read(), theirs.genotypes.read())
