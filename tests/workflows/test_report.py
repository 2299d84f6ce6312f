import base64
import io
import shutil
from html.parser import HTMLParser

import numpy as np
import pytest
from matplotlib.image import imread

from ships_cli.genotypes.view import MISSING
from ships_cli.io.results.files import load_results
from ships_cli.simulation.scenarios import simulate_cohort
from ships_cli.workflows.report.region import read_region
from ships_cli.workflows.report.request import Request
from ships_cli.workflows.run import start_run
from tests.helpers import TEST_DATA, figures, random_calls, write_fileset

HAPMAP = TEST_DATA / "hapmap_chr22"
CLUSTER_FIGURES = {"tree", "pcs", "gap", "heatmap", "membership"}
BLOCK_FIGURES = {"ld-region", "block-sizes", "block-gap"}


class Page(HTMLParser):
    def __init__(self, prefix):
        super().__init__()
        self.tags, self.links, self.text = set(), [], ""
        self.feed(prefix.with_name(f"{prefix.name}.report.html").read_text(encoding="utf-8"))

    def handle_starttag(self, tag, attributes):
        self.tags.add(tag)
        self.links += [value for name, value in attributes if name in ("src", "href")]

    def handle_data(self, data):
        self.text += data


def region_of(prefix, text):
    saved = load_results(prefix, "blocks")
    with start_run("report", None, {}) as run:
        return read_region(run, saved, saved.table(".tsv"), Request(region=text))


def test_one_offline_page_holds_every_analysis(ships, tmp_path):
    out = tmp_path / "x"
    sizes = ("--samples", 200, "--snps", 3000, "--populations", 3, "--chromosomes", 4)
    ships("simulate", "blocks", *sizes, "--fst", 0.2, "--trait", "quantitative", "--out", out)
    ships("cluster", "--bfile", out, "--labels", f"{out}.labels.tsv", "--out", out)
    ships("ld-blocks", "--bfile", out, "--out", out)
    ships("assoc", "--bfile", out, "--out", out, "--report")
    expected = CLUSTER_FIGURES | BLOCK_FIGURES | {"manhattan", "manhattan-variants", "qq"}
    loci = load_results(out, "assoc").table(".loci.tsv")["LOCUS"]
    expected |= {f"locus-{name}" for name in loci}
    if len(load_results(out, "assoc").table(".norms.tsv")):
        expected.add("lasso-path")
    assert figures(out) == figures(out, "pdf") == expected
    page = Page(out)
    assert "200 samples form 3 clusters" in page.text
    assert "P1 (67)" in page.text
    pictures = [link for link in page.links if not link.startswith("#")]
    assert len(pictures) == len(expected)
    for link in pictures:
        data = base64.b64decode(link.removeprefix("data:image/png;base64,"), validate=True)
        assert imread(io.BytesIO(data)).std() > 0.02
    assert all(b"/Type3" not in path.read_bytes() for path in tmp_path.glob("*.pdf"))


def test_users_text_stays_text_and_a_sample_may_lack_a_cluster(ships, tmp_path):
    calls = simulate_cohort("M3", 1, samples=60, fst=0.1, snps=1000).genotypes.read()
    calls[:, 7] = MISSING
    out = write_fileset(tmp_path / "<i>&x", calls)
    names = [b"<script>alert(1)</script>", rb"$\frac{$", b"_hidden", b"Bogot\xe1", "北京".encode()]
    rows = [b"f%d\ts%d\t%s\n" % (i, i, names[i // 12]) for i in range(58)]
    (tmp_path / "labels").write_bytes(b"FID\tIID\tgroup\n" + b"".join(rows))
    ships("cluster", "--bfile", out, "--out", out)
    ships("report", f"{out}.clusters.tsv", "--labels", tmp_path / "labels")
    page = Page(out)
    assert not page.tags & {"script", "i"}
    for words in ("<i>&x", "<script>alert(1)</script>", r"$\frac{$", "Bogot\ufffd", "北京"):
        assert words in page.text
    assert "No cluster could be given to 1 other sample" in page.text


@pytest.mark.parametrize("samples", [2, 30])
def test_one_population_without_ld_still_has_a_report(ships, tmp_path, samples):
    out = write_fileset(tmp_path / "x", random_calls(40, samples))
    ships("cluster", "--bfile", out, "--out", out)
    ships("ld-blocks", "--bfile", out, "--k", 40, "--out", out, "--report")
    assert f"{samples} samples form 1 cluster." in Page(out).text
    assert "40 blocks, 40 of them with a single SNP" in Page(out).text


def test_the_triangle_is_the_ld_of_the_runs_own_samples_in_map_order(ships, tmp_path):
    calls = simulate_cohort("blocks", 1, samples=80, snps=120).genotypes.read()
    shuffle = np.random.default_rng(0).permutation(120)
    out = write_fileset(tmp_path / "x", calls[shuffle], ["chr3"] * 120, 1000 * (shuffle + 1))
    (tmp_path / "keep").write_text("".join(f"f{i} s{i}\n" for i in range(50)))
    ships("ld-blocks", "--ld", "r2", "--bfile", out, "--keep", tmp_path / "keep", "--out", out)
    region = region_of(out, "3:21-70kb")
    upper = np.triu_indices(50, 1)
    assert region.ld[upper] == pytest.approx((np.corrcoef(calls[20:70, :50]) ** 2)[upper], abs=1e-6)
    assert sorted(region.merges["BOUNDARY"]) == list(range(1, 50))
    starts = load_results(out, "blocks").table(".tsv")["BP1"]
    drawn = region.positions[1:][np.diff(region.blocks) != 0]
    assert list(drawn) == list(starts[starts.between(22_000, 70_000)])


def test_without_the_genotypes_only_the_triangle_is_lost(ships, tmp_path):
    out = tmp_path / "x"
    for end in ("bed", "bim", "fam"):
        shutil.copy(f"{HAPMAP}.{end}", f"{out}.{end}")
    ships("ld-blocks", "--bfile", out, "--select", "independent", "--k", 3, "--out", out)
    (tmp_path / "x.bed").unlink()
    assert "no LD triangle" in ships("report", out).stderr
    assert figures(out) == {"block-sizes", "region-costs"}
    assert "--bfile" in ships.fails("report", out, "--region", 22)
    assert "differ" in ships.fails("report", out, "--bfile", TEST_DATA / "kg")
    ships("report", out, "--bfile", HAPMAP)
    assert "ld-region" in figures(out)


def test_refusals(ships, tmp_path):
    out = tmp_path / "x"
    assert "no results under" in ships.fails("report", out)
    ships("ld-blocks", "--bfile", HAPMAP, "--out", out)
    assert "Write it as 22:" in ships.fails("report", out, "--region", "7:1-2")
    assert "holds 0 analysed SNPs" in ships.fails("report", out, "--region", "22:9-1")
    assert "--labels needs" in ships.fails("report", out, "--labels", TEST_DATA / "kg.labels.tsv")
    (tmp_path / "x.blocks.tsv").write_text("edited")
    assert "does not match" in ships.fails("report", out)
    assert not list(tmp_path.glob("*report*"))
