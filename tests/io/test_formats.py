"""Every format gives the same cohort, dosages included."""

import logging
import pickle
import tempfile
from pathlib import Path

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from xopen import xopen

from ships_cli import InputError
from ships_cli.algebra.store import PackedStore
from ships_cli.genotypes.view import Genotypes
from ships_cli.io.genotypes import batches, streams
from ships_cli.io.genotypes.chromosomes import classify_chromosomes
from ships_cli.io.genotypes.filesets import open_cohort
from tests.helpers import needs, random_calls, run_tool
from tests.io.writers import (
    FORMATS,
    dosages_of,
    random_dosages,
    vcf_text,
    write_as,
    write_bgen,
    write_pgen,
)

CALLS = random_calls(60, 13, 0.05)
DOSAGES = random_dosages(60, 13)


def with_nan(values):
    return np.where(values < 0, np.nan, values)


@settings(max_examples=25)
@given(st.sampled_from(FORMATS), st.integers(2, 40), st.integers(1, 70), st.booleans())
def test_any_shape_reads_as_written(form, p, n, dosages):
    values = random_dosages(p, n, seed=p) if dosages else random_calls(p, n, 0.1, seed=p)
    rng = np.random.default_rng(n)
    with tempfile.TemporaryDirectory() as folder, pytest.MonkeyPatch.context() as patch:
        patch.setattr(batches, "BATCH_CALLS", 100)
        patch.setattr(streams, "_HELD_BYTES", 50)
        path = write_as(form, Path(folder, "x"), values)[1]
        bed = open_cohort(write_as("bed", Path(folder, "y"), np.rint(values))[1])
        cohort = open_cohort(path, dosages=True)
        assert cohort.samples.iloc[:, :3].equals(bed.samples.iloc[:, :3])
        assert cohort.variants.equals(bed.variants)
        assert dosages or cohort.measured is cohort.genotypes
        assert open_cohort(path).dosages is None
        rows, columns = rng.integers(0, p, 30), rng.integers(0, n, 9)
        some = cohort.take(rows, columns)
        np.testing.assert_array_equal(
            some.genotypes.read(), bed.take(rows, columns).genotypes.read()
        )
        np.testing.assert_array_equal(dosages_of(some), with_nan(values)[rows][:, columns])


def test_files_of_several_formats_are_joined_by_sample_id(tmp_path):
    paths = [write_as(form, tmp_path / form[:3], DOSAGES)[1] for form in ("bgen", "pgen", "bcf")]
    paths.append(write_as("bed", tmp_path / "x", CALLS)[1])
    lines = [line.split("\t") for line in vcf_text(CALLS).splitlines()]
    paths.append(tmp_path / "reversed.vcf")
    paths[-1].write_text("".join("\t".join(f[:9] + f[:8:-1]) + "\n" for f in lines))
    expected = with_nan(np.vstack([DOSAGES] * 3 + [CALLS] * 2))
    np.testing.assert_array_equal(dosages_of(open_cohort(paths, 3, dosages=True)), expected)
    paths[-1].write_text(vcf_text(CALLS[:, 1:]))
    with pytest.raises(InputError, match="different samples"):
        open_cohort(paths)


@pytest.mark.parametrize("form", ["vcf.gz", "bcf", "bgen"])
def test_worker_processes_change_nothing(tmp_path, monkeypatch, form):
    values = np.tile(random_dosages(50, 4), (170, 1))  # three batches
    if form == "vcf.gz":
        (path := tmp_path / "x.vcf").write_text(vcf_text(values).replace("PASS", "PASS;" * 120))
    else:
        path = write_as(form, tmp_path / "x", values)[1]
    monkeypatch.setattr(streams, "_FILE_BYTES_PER_WORKER", 1)
    alone, shared = (open_cohort(path, threads, dosages=True) for threads in (1, 2))
    assert shared.variants.equals(alone.variants)
    np.testing.assert_array_equal(dosages_of(shared), with_nan(values))


def test_a_workers_refusal_reaches_the_user(tmp_path, monkeypatch):
    paths = [write_as("vcf", tmp_path / name, CALLS)[1] for name in "ab"]
    paths[1].write_text(paths[1].read_text().replace("1/1", "1/1/1"))
    monkeypatch.setattr(streams, "_FILE_BYTES_PER_WORKER", 1)
    with pytest.raises(InputError, match=r"b\.vcf, line \d+ has genotypes of ploidy 3"):
        open_cohort(paths, 2)


@pytest.mark.parametrize("form", FORMATS)
@pytest.mark.parametrize("lost", [28, 40, 0.5, 0.99])
def test_a_file_cut_short_is_refused(tmp_path, form, lost):
    path = write_as(form, tmp_path / "x", DOSAGES)[1]
    data = path.read_bytes()
    path.write_bytes(data[: -lost if lost > 1 else int(len(data) * (1 - lost))])
    with pytest.raises(InputError, match=r"cut short|copied whole|not a VCF"):
        open_cohort(path)


def test_a_pgen_cut_during_the_run(tmp_path):
    genotypes = open_cohort(path := write_pgen(tmp_path / "x", CALLS)).genotypes
    path.write_bytes(path.read_bytes()[:200])
    with pytest.raises(InputError, match="cut short or removed during the run"):
        genotypes.read()


def test_a_compressed_pvar_that_names_the_species(tmp_path):
    preamble = "##chrSet=<autosomePairCt=29,X,Y,M>\n"
    path = write_pgen(tmp_path / "x", CALLS, np.repeat([25, 30], 30), preamble)
    with xopen(tmp_path / "x.pvar.zst", "wb", threads=0) as file:
        file.write((tmp_path / "x.pvar").read_bytes())
    (tmp_path / "x.pvar").unlink()
    for name in (path, tmp_path / "x", tmp_path / "x.pvar.zst"):
        kinds = classify_chromosomes(open_cohort(name), None).variants["KIND"]
        assert kinds.tolist()[::30] == ["autosome", "X"]
    assert set(classify_chromosomes(open_cohort(path), 38).variants["KIND"]) == {"autosome"}


def test_spaces_and_quotes_in_plink2s_tables(tmp_path):
    path = write_pgen(tmp_path / "x", CALLS[:, :2])
    pvar = path.with_suffix(".pvar")
    pvar.write_text(pvar.read_text().replace("rs1\t", "rs 1\t").replace("rs2\t", "\t"))
    path.with_suffix(".psam").write_text('"#IID" "SEX" "Y"\n"a" "1" "0.5"\n"b" "F" "2"\n')
    cohort = open_cohort(path)
    assert cohort.variants.iloc[1:3][["ID", "A2"]].to_numpy().tolist() == [
        ["rs 1", "G"],
        [".", "G"],
    ]
    assert cohort.samples[["SEX", "PHENO"]].to_numpy().tolist() == [[1, "0.5"], [2, "2"]]


def test_a_dask_task_carries_only_its_own_genotypes(tmp_path):
    calls = np.tile(random_calls(500, 200), (2, 1))
    paths = [write_as("vcf", tmp_path / name, calls[:500])[1] for name in "ab"]
    genotypes = open_cohort(paths).genotypes
    for whole in genotypes, Genotypes.of(PackedStore.fill(genotypes)):
        sent = pickle.dumps(whole.take([700, 3, 501], [9, 2, 9]))
        assert len(sent) < 3000
        np.testing.assert_array_equal(pickle.loads(sent).read(), calls[[700, 3, 501]][:, [9, 2, 9]])


def test_bgen_leaves_logging_as_it_was(tmp_path, monkeypatch):
    path = write_bgen(tmp_path / "x.bgen", CALLS)
    monkeypatch.setattr(logging.root, "handlers", [])
    open_cohort(path)
    assert logging.root.handlers == []


def test_sample_files(tmp_path):
    named = write_bgen(tmp_path / "a.bgen", CALLS[:, :3])
    bare = write_bgen(tmp_path / "b.bgen", CALLS[:, :3], named=False)
    with pytest.raises(InputError, match="with --sample"):
        open_cohort(bare)
    (ids := tmp_path / "b.sample").write_text(
        "ID_1 ID_2 missing age sex ill\n0 0 0 C D B\nf s2 0 9 2 1\nf s0 0 9 1 0\ng s1 0 9 NA NA\n"
    )
    rows = [["f", "s2", 2, "2"], ["f", "s0", 1, "1"], ["g", "s1", 0, "NA"]]
    assert open_cohort(bare).samples.to_numpy().tolist() == rows
    assert open_cohort([named, ids]).samples.to_numpy().tolist() == [*rows[1:], rows[0]]
    ids.write_text("ID\n0\nx\ny\nz\n")
    assert open_cohort([named, bare, ids]).samples["IID"].tolist() == ["x", "y", "z"]
    ids.write_text("ID 1 ID 2 missing\n0 0 0\nf x 0\nf y 0\nf z 0\n")
    with pytest.raises(InputError, match="fewer types than columns"):
        open_cohort(bare)
    ids.write_text("ID\n0\nx\ny\n")
    with pytest.raises(InputError, match=r"lists 2 samples, but .* holds 3"):
        open_cohort(bare)


@pytest.mark.parametrize(
    ("alleles", "phased", "ploidy", "chances", "expected"),
    [
        ("GA", False, [2, 1], [[0.2, 0.5, 0.3], [0.2, 0.8, np.nan]], [1.1, 1.6]),
        ("GA", False, [1, 1], [[0.9, 0.1], [np.nan] * 2], [0.2, np.nan]),
        ("GA", True, [2, 2], [[0.2, 0.8, 0.9, 0.1], [np.nan] * 4], [0.9, np.nan]),
        ("GA", True, [2, 1], [[0.2, 0.8, 0.9, 0.1], [0.3, 0.7, np.nan, np.nan]], [0.9, 1.4]),
        ("GAC", False, [2, 2], [[0.1, 0.2, 0.1, 0.3, 0.1, 0.2], [0, 0, 0, 0, 1, 0]], [1.3, 2]),
        ("GAC", True, [2, 2], [[0.5, 0.2, 0.3, 0, 0, 1], [1, 0, 0, 1, 0, 0]], [1.5, 0]),
        ("GA", False, [3, 3], [[1, 0, 0, 0]] * 2, None),
    ],
)
def test_bgen_records(tmp_path, alleles, phased, ploidy, chances, expected):
    from bgen import BgenWriter

    with BgenWriter(path := str(tmp_path / "x.bgen"), 2, samples=["a", "b"]) as writer:
        data = np.array(chances, float), np.array(ploidy, np.uint8), phased, 16
        writer.add_variant("v1", ".", "NA", 5, list(alleles), *data)
    if expected is None:
        with pytest.raises(InputError, match="ploidy 3"):
            open_cohort(path)
        return
    cohort = open_cohort(path, dosages=True)
    np.testing.assert_allclose(dosages_of(cohort)[0], expected, atol=1e-4)
    assert cohort.variants.iloc[0].tolist() == ["0", "v1", 5, ",".join(alleles[1:]), "G"]


@needs("plink2")
def test_plink2s_exports_read_as_its_pgen(tmp_path):
    path, out = write_as("vcf", tmp_path / "x", DOSAGES)[1], tmp_path / "p"
    run_tool("plink2", "--vcf", path, "dosage=DS", "--cow", "--make-pgen", "vzs", "--out", out)
    for export in ("bgen-1.2 ref-first", "vcf vcf-dosage=DS", "bcf vcf-dosage=GP"):
        run_tool("plink2", "--pfile", out, "vzs", "--export", *export.split(), "--out", out)
    for ending in ("pgen", "bgen", "vcf", "bcf"):
        cohort = open_cohort(f"{out}.{ending}", dosages=True)
        np.testing.assert_allclose(dosages_of(cohort), with_nan(DOSAGES), atol=1e-4)
        assert cohort.samples["IID"][3] == "s3"
        assert cohort.autosomes == (None if ending == "bgen" else 29)


def test_an_array_may_hold_dosages():
    cohort = open_cohort(DOSAGES.T, dosages=True)
    np.testing.assert_array_equal(dosages_of(cohort), with_nan(DOSAGES))
    for wrong in (DOSAGES.T - 1, DOSAGES.T + 1, [[0, 1], [1, 2]]):
        with pytest.raises(InputError, match="array"):
            open_cohort(wrong)
