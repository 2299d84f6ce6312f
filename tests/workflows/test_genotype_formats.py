"""The commands give the same tables whatever the format of their genotypes."""

import os
import signal
import subprocess
from dataclasses import replace

import numpy as np
import pandas as pd
import pytest

import ships_cli
from tests.helpers import SHIPS, needs, read_record, read_tsv, run_tool
from tests.io.writers import FORMATS, random_dosages, vcf_text, write_as, write_bgen

COMMANDS = ("cluster", "ld-blocks", "similarity", "pca", "kinship", "admix")


@pytest.fixture(scope="module")
def simulated():
    sizes = {"samples": 80, "snps": 600, "chromosomes": 3, "populations": 2}
    return ships_cli.simulate("blocks", **sizes, fst=0.2, missing=0.02, trait="quantitative")


@pytest.fixture(scope="module")
def written(simulated, tmp_path_factory):
    """The option and path of each format, and of dosages that are near the same calls."""
    folder, calls = tmp_path_factory.mktemp("formats"), simulated.genotypes.read()
    chromosomes = simulated.variants["CHR"]
    files = {
        form: write_as(form, folder / str(i), calls, chromosomes)
        for i, form in enumerate(("bed", *FORMATS))
    }
    blurred = np.abs(calls - np.random.default_rng(0).uniform(0, 0.45, calls.shape))
    files["dosages"] = write_as("pgen", folder / "d", np.where(calls < 0, -9, blurred), chromosomes)
    return files


def tables(ships, command, *arguments, out):
    ships(command, *arguments, "--out", out)
    found = {
        path.name.partition(".")[2]: path.read_bytes()
        for path in out.parent.glob(f"{out.name}.*.tsv")
    }
    assert found
    return found


@pytest.mark.parametrize("command", COMMANDS)
def test_the_same_tables(ships, written, tmp_path, command):
    expected = tables(ships, command, *written["bed"], "--maf", 0.1, out=tmp_path / "bed")
    for i, form in enumerate((*FORMATS, "dosages")):
        assert (
            tables(ships, command, *written[form], "--maf", 0.1, out=tmp_path / str(i)) == expected
        )


def test_family_ids_which_a_vcf_lacks_change_no_result():
    cohort = ships_cli.simulate("pedigrees", samples=150, snps=3000, trait="quantitative")
    found = []
    for families in ("0", [f"f{7 * i % 150}" for i in range(150)]):
        renamed = replace(cohort, samples=cohort.samples.assign(FID=families))
        unrelated = ships_cli.kinship(renamed).samples["UNRELATED"]
        found.append((unrelated.tolist(), ships_cli.assoc(renamed, chr="1-4").blocks.to_csv()))
    assert found[0] == found[1]


def test_taking_the_nearest_call_is_said(ships, written, tmp_path):
    for form in ("dosages", "bgen"):
        log = ships("similarity", *written[form], "--out", tmp_path / "o").stderr
        assert ("nearest call" in log) == (form == "dosages")


@pytest.fixture(scope="module")
def imputed(tmp_path_factory):
    """Dosages, of which the last variant's nearest calls are all 0; and a trait that it drives."""
    folder, values = tmp_path_factory.mktemp("imputed"), random_dosages(120, 150)
    rng = np.random.default_rng(1)
    values[-1] = rng.integers(0, 30, 150) / 64
    trait = 8 * values[-1] + rng.normal(size=150)
    table = pd.DataFrame({"#IID": [f"s{i}" for i in range(150)], "y": trait})
    table.to_csv(folder / "y", sep="\t", index=False)
    return folder, values, ("--pheno", folder / "y", "--model", "plain", "--no-structure")


def test_assoc_tests_dosages_in_every_format(ships, imputed, tmp_path):
    _, values, options = imputed
    found = [
        tables(
            ships,
            "assoc",
            *write_as(form, tmp_path / f"in{i}", values),
            *options,
            out=tmp_path / str(i),
        )
        for i, form in enumerate(FORMATS)
    ]
    assert all(each == found[0] for each in found)
    variants = read_tsv(tmp_path / "0.assoc.variants.tsv").set_index("ID")
    trait = read_tsv(options[1])["y"].to_numpy()
    slopes = [np.polyfit(row[row >= 0], trait[row >= 0], 1)[0] for row in values]
    assert variants["beta"].to_numpy() == pytest.approx(slopes, abs=1e-4)
    assert variants["p_value"].idxmin() == "rs119"
    assert read_tsv(tmp_path / "0.assoc.credible.tsv")["ID"].tolist() == ["rs119"]


@needs("plink2")
def test_effects_on_dosages_equal_plink2s(ships, imputed, tmp_path):
    _, values, options = imputed
    path, out = write_as("vcf", tmp_path / "x", values)[1], tmp_path / "o"
    glm = "--glm", "allow-no-covars", "omit-ref"
    run_tool("plink2", "--vcf", path, "dosage=DS", *options[:2], *glm, "--out", out)
    ships("assoc", "--vcf", path, *options, "--out", out)
    ours, theirs = read_tsv(f"{out}.assoc.variants.tsv"), read_tsv(f"{out}.y.glm.linear")
    assert ours["n"].tolist() == theirs["OBS_CT"].tolist()
    assert ours["beta"].to_numpy() == pytest.approx(theirs["BETA"], abs=1e-4)
    assert ours["standard_error"].to_numpy() == pytest.approx(theirs["SE"], rel=2e-3)


def test_a_reference_in_any_format(ships, simulated, written, tmp_path):
    labels = pd.DataFrame(
        {"IID": [f"s{i}" for i in range(80)], "P": simulated.samples["POPULATION"]}
    )
    labels.to_csv(tmp_path / "labels", index=False)
    found = []
    for known, new in ("bed", "bed"), ("bcf", "bgen"), ("bgen", "vcf.gz"):
        option, path = written[known]
        reference = option.replace("--", "--ref-"), path, "--ref-labels", tmp_path / "labels"
        found.append(tables(ships, "assign", *reference, *written[new], out=tmp_path / known))
    assert found[0] == found[1] == found[2]


def test_a_report_opens_the_genotypes_again(ships, simulated, tmp_path):
    bgen = write_bgen(tmp_path / "x.bgen", simulated.genotypes.read(), named=False)
    ids, out = tmp_path / "ids.txt", tmp_path / "o"
    ids.write_text("ID\n0\n" + "".join(f"p{i}\n" for i in range(80)))
    ships("ld-blocks", "--bgen", bgen, "--sample", ids, "--out", out)
    record = read_record(tmp_path / "o.blocks")
    assert record["counts"]["filesets"] == [str(bgen), str(ids)]
    ships("report", out, "--region", "1:1-20000")
    moved = bgen.rename(tmp_path / "moved.bgen")
    assert "are not at" in ships.fails("report", out, "--region", "1:1-20000")
    ships("report", out, "--region", "1:1-20000", "--bgen", moved, "--sample", ids)


def test_a_mistyped_name_is_told_before_a_stream_is_read(ships, tmp_path):
    (vcf := tmp_path / "x.vcf").touch()
    arguments = "--vcf", vcf, "--pheno", tmp_path / "absent", "--out", tmp_path / "o"
    assert "absent: No such file" in ships.fails("assoc", *arguments)


def test_the_api_takes_a_simulation(tmp_path):
    sizes = {"samples": 60, "snps": 400, "chromosomes": 2, "populations": 2, "fst": 0.2}
    cohort = ships_cli.simulate("blocks", tmp_path / "x", **sizes)
    for function, table in (ships_cli.cluster, "clusters"), (ships_cli.ld_blocks, "blocks"):
        in_memory, on_disk = (getattr(function(g), table) for g in (cohort, tmp_path / "x"))
        pd.testing.assert_frame_equal(in_memory, on_disk)
    expected = ships_cli.similarity(cohort).matrix
    assert np.array_equal(ships_cli.similarity(cohort.genotypes).matrix, expected)
    assert np.array_equal(ships_cli.similarity(tmp_path.glob("*.bed")).matrix, expected)


def test_a_killed_run_leaves_no_genotypes_behind(simulated, tmp_path):
    (scratch := tmp_path / "scratch").mkdir()
    arguments = "assoc", "--vcf", "-", "--out", tmp_path / "o"
    settings = {"stdin": subprocess.PIPE, "env": os.environ | {"TMPDIR": str(scratch)}}
    with subprocess.Popen([*SHIPS, *arguments], **settings) as run:
        # The write ends only when most of it has been read.
        run.stdin.write(vcf_text(np.full((8000, 80), 0.5)).encode())
        run.stdin.flush()
        run.kill()
    assert run.returncode == -signal.SIGKILL
    assert not list(scratch.iterdir())
