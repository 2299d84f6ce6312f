"""Loci from the command line to the report."""

import shutil

import numpy as np
import pytest

from ships_cli.io.results.files import load_results
from ships_cli.workflows.report import assoc as assoc_section
from ships_cli.workflows.report.request import Request
from ships_cli.workflows.run import start_run
from tests.helpers import ROOT, figures, random_calls, read_tsv, write_fileset

GENES = "chr2\t49000\t51500\t<b>near</b>\t0\t+\nchr2\t900000\t901000\tfar\t0\t-\n"


@pytest.fixture(scope="module")
def study(tmp_path_factory):
    """rs149, at 2:50,000, is causal for `height`; its neighbours are noisy copies."""
    rng, folder = np.random.default_rng(0), tmp_path_factory.mktemp("loci")
    calls = random_calls(400, 300)
    calls[149] = rng.binomial(2, 0.4, 300)
    for neighbour in (146, 147, 151, 153):
        calls[neighbour] = np.where(rng.random(300) < 0.8, calls[149], rng.permutation(calls[149]))
    places = np.arange(400)
    write_fileset(folder / "x", calls, 1 + places // 100, 1000 * (1 + places % 100))
    height, noise = 1.2 * calls[149] + rng.standard_normal(300), rng.standard_normal(300)
    rows = [f"f{i} s{i} {height[i] if i >= 50 else 'NA'} {noise[i]}\n" for i in range(300)]
    (folder / "traits").write_text("FID IID height noise\n" + "".join(rows))
    (folder / "genes").write_text(GENES)
    return folder, calls


def assoc(folder, out, *options):
    return "assoc", "--bfile", folder / "x", "--pheno", folder / "traits", "--out", out, *options


def test_a_locus_has_its_lead_set_genes_and_figure(ships, study, tmp_path):
    out = tmp_path / "out"
    log = ships(*assoc(study[0], out, "--genes", study[0] / "genes", "--report")).stderr
    assert log.index("1 locus:") < log.index("in <b>near</b>") < log.index("Genomic inflation")
    (locus,) = read_tsv(f"{out}.assoc.loci.tsv").itertuples()
    assert (locus.CHR, locus.LEAD, locus.GENES) == (2, "rs149", "<b>near</b>")
    blocks, variants = read_tsv(f"{out}.assoc.tsv"), read_tsv(f"{out}.assoc.variants.tsv")
    assert locus.NBLOCKS == (blocks["LOCUS"] == "L1").sum() == (blocks["P_ADJ"] < 0.05).sum()
    assert variants["p_value"].min() == pytest.approx(locus.P, rel=1e-6, abs=0)
    credible = read_tsv(f"{out}.assoc.credible.tsv")
    assert credible[["LOCUS", "SET", "ID"]].to_numpy().tolist() == [["L1", 1, "rs149"]]
    assert figures(out) >= {"manhattan", "locus-L1", "qq"}
    page = (tmp_path / "out.report.html").read_text()
    assert "One locus: rs149 at 2:50.0 kb, in &lt;b&gt;near&lt;/b&gt;" in page
    assert "Variance components" in page


def test_a_region_after_assoc_alone_has_the_ld_of_the_analysed_samples(ships, study, tmp_path):
    ships(*assoc(study[0], tmp_path / "out"))
    request = Request(region="chr2:41-60kb", analyses=("assoc",))
    with start_run("report", None, {}) as run:
        section = assoc_section.section(run, load_results(tmp_path / "out", "assoc"), request)
    (view,) = next(part for part in section.pictures if part.name == "region").draw.args
    assert view.variants["ID"].iloc[view.lead] == "rs149"
    assert view.credible[["ROW", "NAME"]].to_numpy().tolist() == [[9, "L1 set 1"]]
    upper, expected = np.triu_indices(20, 1), np.corrcoef(study[1][140:160, 50:]) ** 2
    assert view.ld[upper] == pytest.approx(expected[upper], abs=1e-6)
    assert "Write it as 1:" in ships.fails("report", tmp_path / "out", "--region", "9:1-2")


def test_a_variant_in_two_sets_does_not_stretch_the_figure(ships, study, tmp_path):
    ships(*assoc(study[0], tmp_path / "out"))
    saved = load_results(tmp_path / "out", "assoc")
    credible = saved.path(".credible.tsv")
    row = credible.read_text().splitlines()[1]
    credible.write_text(credible.read_text() + row.replace("L1\t1", "L1\t2") + "\n")
    with start_run("report", None, {}) as run:
        section = assoc_section.section(run, saved, Request())
    (view,) = next(part for part in section.pictures if part.name == "locus-L1").draw.args
    assert view.credible["NAME"].tolist() == ["set 1", "set 2"]
    assert view.variants["BP"].min() > 30_000


def test_without_the_genotypes_a_locus_loses_only_its_ld(ships, study, tmp_path):
    folder = shutil.copytree(study[0], tmp_path / "copy")
    ships(*assoc(folder, tmp_path / "out"))
    (folder / "x.bed").unlink()
    assert "have no LD" in ships("report", tmp_path / "out").stderr
    assert "locus-L1" in figures(tmp_path / "out")
    other = write_fileset(tmp_path / "other", random_calls(400, 300))
    assert "differ" in ships.fails("report", tmp_path / "out", "--bfile", other)


def test_one_page_has_every_trait_of_a_run_and_no_other_run(ships, study, tmp_path):
    ships(*assoc(study[0], tmp_path / "out.other"))
    ships(*assoc(study[0], tmp_path / "out", "--all-pheno", "--report"))
    drawn = {"height.manhattan", "height.locus-L1", "height.qq", "noise.manhattan", "noise.qq"}
    drawn |= {"height.manhattan-variants", "noise.manhattan-variants"}
    assert figures(tmp_path / "out") == drawn
    assert "No locus is significant" in (tmp_path / "out.report.html").read_text()
    assert read_tsv(tmp_path / "out.noise.assoc.loci.tsv").empty


def test_genes_of_other_chromosomes_are_refused_or_warned_of(ships, study, tmp_path):
    arguments = assoc(study[0], tmp_path / "out", "--genes", tmp_path / "genes")
    (tmp_path / "genes").write_text("NC_029256.1\t1\t9\tA\n")
    assert "NC_029256.1, and the genotypes are on 1, 2, 3, 4" in ships.fails(*arguments)
    lines = ["1 x chromosome 1 500 . . . Alias=chr1", "1 x gene 1 9 . + . ID=A"]
    (tmp_path / "genes").write_text("\n".join(lines).replace(" ", "\t"))
    log = ships(*arguments).stderr
    assert "no gene on chromosome 2" in log
    assert "another assembly" in log


def test_results_of_the_first_release_have_no_region(ships, tmp_path):
    for path in (ROOT / "tests/saved/format1").glob("old.assoc.*"):
        shutil.copy(path, tmp_path)
    assert "Run `ships assoc` again" in ships.fails("report", tmp_path / "old", "--region", 1)
