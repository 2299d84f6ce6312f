import re

import numpy as np
import pandas as pd
import pytest

import ships_cli
from ships_cli.admixture.evidence import Evidence, weigh_components
from ships_cli.algebra.products import standardise
from ships_cli.genotypes.view import MISSING
from ships_cli.io.results.files import load_results
from ships_cli.report.admix_bars import COLUMNS, BarLayout, bar_figure
from tests.admixture.model import drawn, log_likelihoods, matched, rmse
from tests.helpers import TEST_DATA, needs, read_record, read_tsv, run_tool, write_fileset

CALLS, Q, P = drawn(150, 3000, 3, fst=0.1)
IDS = [f"s{i}" for i in range(150)]


@pytest.fixture(scope="module")
def cohort(tmp_path_factory, ships):
    prefix = write_fileset(tmp_path_factory.mktemp("admix") / "x", CALLS)
    labels = np.where(
        np.arange(150) < 75, np.array(["<b>", "$2", "007"])[Q.argmax(axis=1)], "mixed"
    )
    pd.DataFrame({"IID": IDS, "POP": labels}).to_csv(f"{prefix}.csv", index=False)
    ships("admix", "--bfile", prefix, "--labels", f"{prefix}.csv", "--threads", 1, "--out", prefix)
    return prefix


def test_the_default_run_and_its_files(cohort):
    table = read_tsv(f"{cohort}.admix.tsv")
    assert table.columns.tolist() == ["FID", "IID", "Q1", "Q2", "Q3"]
    assert rmse(table.iloc[:, 2:].to_numpy(), Q) < 0.03
    lines = cohort.with_suffix(".admix.Q").read_text().splitlines()
    assert all(re.fullmatch(r"[01]\.\d{6}( [01]\.\d{6}){2}", line) for line in lines)
    assert np.loadtxt(lines) == pytest.approx(table.iloc[:, 2:].to_numpy(), abs=2e-6)
    rows = read_tsv(f"{cohort}.admix.variants.tsv")["ID"].str[2:].astype(int)
    assert rmse(np.loadtxt(f"{cohort}.admix.P"), P[rows]) < 0.06
    evidence = read_tsv(f"{cohort}.admix.evidence.tsv")
    assert evidence["SUPPORTED"].tolist()[:5] == [1, 1, 1, 0, 0]
    assert not read_tsv(f"{cohort}.admix.misfit.tsv")["POOR"].any()


def test_threads_change_nothing(cohort, ships, tmp_path):
    ships("admix", "--bfile", cohort, "--threads", 3, "--out", tmp_path / "x")
    for suffix in ".admix.Q", ".admix.P":
        assert (tmp_path / f"x{suffix}").read_bytes() == cohort.with_suffix(suffix).read_bytes()


def test_plain_keeps_every_sample_and_variant(tmp_path):
    calls = CALLS[:600, :60].copy()
    calls[0], calls[1], calls[2], calls[:, 7] = 0, 2, MISSING, MISSING
    found = ships_cli.admix(calls.T, tmp_path / "x", k=3, plain=True)
    q, p = (np.loadtxt(tmp_path / f"x.admix.{letter}") for letter in "QP")
    record = read_record(tmp_path / "x.admix")
    assert log_likelihoods(calls, q, p).sum() == pytest.approx(record["log_likelihood"], rel=1e-5)
    assert p[:2].tolist() == [[1e-5] * 3, [0.99999] * 3]
    assert np.flatnonzero(found.proportions["Q1"].isna()).tolist() == [7]
    assert "1 samples have no call" in record["warnings"][0]


def test_relatives_and_pseudo_haploid_samples_need_no_preparation():
    rng = np.random.default_rng(3)
    calls = np.hstack([CALLS, *[CALLS[:, :1]] * 6])
    calls[:, 60:100] = 2 * rng.binomial(1, calls[:, 60:100] / 2)
    calls[:, 60:100][rng.random((3000, 40)) < 0.3] = MISSING
    found = ships_cli.admix(calls.T)
    assert found.k == 3
    assert found.samples["FITTED"].iloc[[0, *range(150, 156)]].sum() == 1
    assert rmse(found.q[3][:150], Q) < 0.04
    assert np.ptp(found.q[3][[0, *range(150, 156)]], axis=0).max() < 1e-3


def test_a_range_keeps_the_order_of_sources_and_is_drawn(cohort, ships, tmp_path):
    out = tmp_path / "x"
    labels = "--labels", f"{cohort}.csv"
    ships("admix", "--bfile", cohort, "--k", "1-4", *labels, "--report", "--out", out)
    q = {k: np.loadtxt(f"{out}.admix.{k}.Q", ndmin=2) for k in range(1, 5)}
    assert (np.loadtxt(f"{out}.admix.Q") == q[3]).all()
    assert (matched(q[3], q[2]) == q[3][:, :2]).all()
    assert (np.diff(read_tsv(f"{out}.admix.evidence.tsv")["LOG_LIKELIHOOD"][:4]) > 0).all()
    page = (tmp_path / "x.report.html").read_text()
    assert "The data support 3 sources. Beyond K = 3, sources fit mostly noise." in page
    assert "<td>&lt;b&gt;</td>" in page
    assert page.count("<img") == 3


def test_labels_that_are_numbers_are_read_back_as_text(tmp_path):
    labels = np.array(["007", "1.50", "2"])[Q.argmax(axis=1)]
    ships_cli.admix(CALLS.T, tmp_path / "x", k=2, plain=True, labels=labels)
    assert set(load_results(tmp_path / "x", "admix").table(".misfit.tsv")["GROUP"]) == set(labels)


def test_supervised_sources_are_the_labels():
    labels = [*np.array(["b", "a", "c"])[Q[:60].argmax(axis=1)], *["-"] * 45, *[None] * 45]
    found = ships_cli.admix(CALLS.T, labels=labels, supervised=True)
    assert found.sources["HIGHEST_IN"].tolist() == ["a", "b", "c"]
    assert (found.q[3][:60] == Q[:60, [1, 0, 2]]).all()
    assert np.abs(found.q[3] - Q[:, [1, 0, 2]]).mean() < 0.025


def test_a_small_population_among_many_more_samples_than_variants_is_a_source():
    cohort = ships_cli.simulate("biobank", samples=2500, snps=600, populations=3, fst=0.04)
    x = standardise(cohort.genotypes, scaling="binomial")
    evidence = weigh_components(x, cohort.variants["CHR"].to_numpy())
    assert evidence.replication[1] < 0.5
    assert evidence.k == 3


def test_families_that_ld_outweighs_leave_k_untold():
    signal = np.linspace(8, 3, 28)
    evidence = Evidence(10 * signal, signal, signal / 6, unlinked=True)
    assert (evidence.k, evidence.tells_k) == (1, False)


@pytest.mark.parametrize("populations", [1, 2])
def test_haplotypes_of_one_region_are_no_sources(tmp_path, populations):
    rng = np.random.default_rng(5)
    calls = drawn(200, 1500, 2, fst=0.1)[0]
    if populations == 1:  # mosaics of twelve haplotypes, which seldom recombine
        founders = rng.integers(2, size=(300, 12))
        stretches = (rng.random((300, 400)) < 0.002).cumsum(axis=0)
        copied = np.take_along_axis(rng.integers(12, size=(20, 400)), stretches, 0)
        calls = np.take_along_axis(founders, copied, 1).reshape(300, 200, 2).sum(axis=2)
    prefix = write_fileset(tmp_path / "x", calls.astype(np.int8))
    rows = (f"1 v{row} 0 {1000 * (row + 1)} A C\n" for row in range(len(calls)))
    (tmp_path / "x.bim").write_text("".join(rows))
    assert ships_cli.admix(prefix, prefix).k == populations
    record = read_record(tmp_path / "x.admix")
    assert record["supported_k"] == (None if populations == 1 else 2)
    assert "one short region" in record["warnings"][-1]


def test_strangers_look_no_more_mixed_than_fitted_samples(tmp_path):
    calls, q, _ = drawn(240, 4000, 3, fst=0.03)
    fitted = ships_cli.admix(calls[:, ::2].T, tmp_path / "x", k=3).q[3]
    # The new samples are named s1, s2, ... too.
    new = ships_cli.admix(calls[:, 1::2].T, project=tmp_path / "x").q[3]
    assert new[:60].max(axis=1).mean() == pytest.approx(fitted[:60].max(axis=1).mean(), abs=0.03)
    assert rmse(new, q[1::2]) < 1.3 * rmse(fitted, q[::2])


def test_projection_matches_variants_across_order_alleles_and_strands(cohort, ships, tmp_path):
    swapped = np.arange(3000) % 2 == 1
    alleles = np.where(swapped, "GA", np.where(np.arange(3000) % 4, "TC", "AG"))
    calls = np.where(swapped[:, None], 2 - CALLS, CALLS)[:, ::-7]
    new = write_fileset(tmp_path / "new", calls, alleles=alleles)
    (tmp_path / "new.fam").write_text("".join(f"0 {name} 0 0 0 -9\n" for name in IDS[::-7]))
    ships("admix", "--bfile", new, "--project", f"{cohort}.admix", "--report", "--out", new)
    expected = np.loadtxt(f"{cohort}.admix.Q")[::-7]
    assert np.loadtxt(f"{new}.admix.Q") == pytest.approx(expected, abs=1e-3)
    again = "admix", "--bfile", new, "--project"
    assert "itself a projection" in ships.fails(*again, new, "--out", tmp_path / "y")
    assert "is an input" in ships.fails(*again, cohort, "--out", cohort)


@pytest.mark.parametrize(
    ("options", "words"),
    [
        ("--k 0", "give a number from 1 to 60"),
        ("--k 8-2", "rising range"),
        ("--k three", "rising range"),
        ("--k 2-999999999", "from 1 to 60"),
        ("--supervised", "needs --labels"),
        ("--supervised --labels {0}.csv --k 2", "K is the number of labels, 4"),
        ("--project {0} --k 2", "do not go together"),
        ("--plain --kinship {0}", "do not go together"),
        ("--project {0}.none", "does not exist"),
    ],
)
def test_bad_options(cohort, ships, tmp_path, options, words):
    line = "admix", "--bfile", cohort, "--out", tmp_path / "x", *options.format(cohort).split()
    assert words in ships.fails(*line)
    assert not list(tmp_path.iterdir())


def test_too_little_data():
    with pytest.raises(ships_cli.InputError, match="4 samples cannot show 5 sources"):
        ships_cli.admix(CALLS[:, :4].T, k=5)
    with pytest.raises(ships_cli.InputError, match="2 variants that vary"):
        ships_cli.admix(np.zeros((9, 50)), k=2, plain=True)
    assert ships_cli.admix(CALLS[:5, :4].T, k=4, plain=True).q[4].sum(axis=1) == pytest.approx(1)


def test_a_small_cluster_stays_in_sight_among_100000_samples():
    cluster = np.repeat([1, 0], [99_950, 50])
    q, ids = np.eye(2)[cluster], pd.Series(np.arange(100_000).astype(str))
    layout = BarLayout.of(q, pd.Categorical.from_codes(cluster, ["C2", "C1"]), None, ids)
    pixels = bar_figure(layout, {2: q}, {}, ["Q1", "Q2"]).axes[0].images[0].get_array()[0]
    assert len(pixels) == COLUMNS
    assert 15 < np.isclose(pixels, pixels[0]).all(axis=1).sum() < 25


@needs("fastmixture2")
def test_the_likelihood_reaches_fastmixture2s(tmp_path):
    kg = TEST_DATA / "kg"
    peer = run_tool("fastmixture2", "--bfile", kg, "--K", 4, "--out", tmp_path / "peer")
    ours = ships_cli.admix(kg, k=4, plain=True).evidence["LOG_LIKELIHOOD"].iloc[0]
    assert ours >= float(re.findall(r"Final log-likelihood: (\S+)", peer)[0]) * (1 + 1e-6)
