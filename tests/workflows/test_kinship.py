"""`ships kinship` finds planted relatives in data of many kinds, and says what it cannot tell."""

import json
from functools import partial

import numpy as np
import pandas as pd
import pytest

import ships_cli
from scripts.accuracy import kinship as known
from ships_cli.algebra.kinship import search
from ships_cli.genotypes.view import MISSING
from ships_cli.workflows.run import start_run
from ships_cli.workflows.steps.cohort import read_cohort
from ships_cli.workflows.steps.relatives import find_relatives
from tests.helpers import TEST_DATA, needs, random_calls, read_tsv, run_tool, write_fileset

SMALL = {"samples": 330, "snps": 30_000}


def degrees(calls, **options):
    pairs = ships_cli.kinship(calls, **options).pairs
    rows = (pairs[end].str[1:].astype(int) - 1 for end in ("IID1", "IID2"))
    return dict(zip(zip(*rows, strict=True), pairs["DEGREE"], strict=True))


def right(found, truth, *names):
    return np.mean([found.get(pair) == name for pair, name in truth.items() if name in names])


def family(rng, snps=8000):
    frequency = rng.uniform(0.1, 0.9, snps)
    founders = [(rng.random((2, snps)) < frequency).astype(np.int8) for _ in range(4)]
    return frequency, founders


@pytest.fixture(scope="module")
def saved(ships, tmp_path_factory):
    out = tmp_path_factory.mktemp("kinship") / "g"
    sizes = "--samples", 200, "--snps", 14_000, "--missing", 0.03
    ships("simulate", "pedigrees", *sizes, "--out", out)
    ships("kinship", "--bfile", out, "--out", out)
    return out


@pytest.mark.parametrize(
    "make",
    [
        partial(known.pedigrees, missing=0.1, fst=0.2, **SMALL),
        partial(known.crosses, inbred=False, snps=8000),
        partial(known.crosses, inbred=True, snps=8000),
    ],
    ids=["missing calls", "admixed", "inbred lines"],
)
def test_degrees_are_right(make):
    calls, truth = make(np.random.default_rng(5))
    found = degrees(calls)
    assert right(found, truth, "duplicate", "parent-child", "sibling") > 0.97
    assert right(found, truth, "second") > 0.8
    assert len(found.keys() - truth.keys()) < 0.01 * len(found)


INBRED = partial(known.inbred, size=12, snps=12_000)


@pytest.mark.parametrize(
    ("make", "said"),
    [
        (lambda rng: INBRED(rng, generations=1), "cohort's inbreeding"),
        (lambda rng: known.unmapped(INBRED(rng, generations=1), rng), "cohort's inbreeding"),
        (lambda rng: INBRED(rng, selfing=0.4), "cohort's inbreeding"),
        (lambda rng: INBRED(rng, known.consanguineous), ""),
        (lambda rng: known.low_coverage(INBRED(rng), rng, (4, 4)), "low coverage"),
        (lambda rng: known.low_coverage(INBRED(rng), rng, (1.5, 15)), "low coverage"),
    ],
    ids=["inbred founders", "no map", "selfers", "children of siblings", "depth 4", "any depth"],
)
def test_a_lack_of_heterozygous_calls_hides_no_relatives(make, said, caplog):
    calls, truth = make(np.random.default_rng(5))
    with caplog.at_level("INFO"):
        found = degrees(calls)
    assert right(found, truth, "duplicate", "parent-child", "sibling") > 0.93
    assert right(found, truth, "second") > 0.75  # among selfers it has twice the usual range
    assert found.keys() <= truth.keys() and said in caplog.text


@pytest.mark.parametrize("rows", [[123, 128], [120, 121, 124], range(120, 228)])
def test_only_relatives_have_low_coverage(rows):
    rng, rows = np.random.default_rng(0), list(rows)
    calls, truth = INBRED(rng)
    calls[rows] = known.low_coverage((calls[rows], {}), rng, (2, 2))[0]
    found = degrees(calls)
    assert right(found, truth, "duplicate") == 1 and found.keys() <= truth.keys()
    first = [pair for pair in truth if truth[pair] in ("parent-child", "sibling")]
    assert {found.get(pair) for pair in first} == {"parent-child", "sibling"}


def test_tiny_populations_at_low_coverage_are_no_families(caplog):
    cohort = ships_cli.simulate("subtle", samples=240, snps=8000, fst=0.15, populations=80)
    calls = known.low_coverage(
        (cohort.genotypes.read().T.copy(), {}), np.random.default_rng(0), (3, 9)
    )
    assert degrees(calls[0]) == {} and "from members of a small population" in caplog.text


def test_drift_just_below_the_third_degree_at_low_coverage():
    cohort = ships_cli.simulate("subtle", samples=240, snps=10_000, fst=0.04, populations=60)
    calls = cohort.genotypes.read().T.copy()
    assert degrees(known.low_coverage((calls, {}), np.random.default_rng(0), (6, 6))[0]) == {}


def test_lines_of_a_small_population_are_no_sisters():
    rng = np.random.default_rng(0)
    calls, truth = known.inbred(rng, known.sister_lines, generations=12, size=9, snps=16_000)
    frequency = rng.beta(0.5, 0.5, 16_000)
    found = degrees(np.vstack([calls, 2 * (rng.random((5, 16_000)) < frequency)]))
    assert found.keys() <= truth.keys() and right(found, truth, "sibling") > 0.95


def test_names_and_allele_coding_change_no_pair():
    calls = known.crosses(np.random.default_rng(0), inbred=True, snps=1500)[0]
    order = np.random.default_rng(0).permutation(len(calls))
    found = (
        ships_cli.kinship(calls).pairs["KINSHIP"],
        ships_cli.kinship(2 - calls[order]).pairs["KINSHIP"],
    )
    assert np.allclose(*map(np.sort, found), atol=2e-3)


@pytest.mark.parametrize("share", [0.4, 1])
def test_pseudo_haploid_samples(share, caplog):
    calls, truth = known.pedigrees(np.random.default_rng(5), haploid=share, **SMALL)
    found, haploid = degrees(calls), ~(calls == 1).any(axis=1)
    for pair, name in truth.items():
        if name == "parent-child" and haploid[list(pair)].any():
            truth[pair] = "sibling"
    assert right(found, truth, "duplicate", "parent-child", "sibling") > 0.97
    assert right(found, truth, "second") > 0.8
    assert found.keys() <= truth.keys()
    assert "cannot be told from their siblings" in caplog.text
    halved = degrees(calls, homozygous="lines")
    twice = [pair for pair in truth if truth[pair] == "duplicate" and haploid[list(pair)].all()]
    assert {halved[pair] for pair in twice} <= {"sibling"}


def test_few_variants_list_no_noise_and_say_so(caplog):
    calls = random_calls(300, 200).T
    assert degrees(np.vstack([calls, calls[:2]])) == {(0, 200): "duplicate", (1, 201): "duplicate"}
    assert degrees(calls[:30, :5]) == degrees(2 * (calls[:30, :8] > 0)) == {}  # equal by chance
    assert "cannot tell a kinship below" in caplog.text
    assert len(degrees(calls, estimator="king")) > 500


def test_a_cohort_that_is_one_family():
    rng = np.random.default_rng(0)
    calls, truth = known.three_generations(family(rng, 20_000)[1], rng)
    assert degrees(np.array(calls)) == truth
    assert degrees(np.array(calls)[[0, 1, 4]]) == {(0, 2): "parent-child", (1, 2): "parent-child"}
    assert degrees(np.array(calls)[[4, 5]]) == {(0, 1): "sibling"}
    assert degrees(np.array(calls)[:2]) == {}


def test_a_large_sibship_is_no_population():
    rng = np.random.default_rng(0)
    frequency, (father, mother, *_) = family(rng)
    children = [known.gamete(father, rng) + known.gamete(mother, rng) for _ in range(60)]
    found = degrees(np.vstack([children, rng.binomial(2, frequency, (80, len(frequency)))]))
    assert len(found) == 60 * 59 // 2 and max(map(max, found)) == 59
    assert np.mean([name == "sibling" for name in found.values()]) > 0.98


def test_other_commands_do_not_hold_out_a_whole_herd():
    rng = np.random.default_rng(0)
    frequency, sires = family(rng)
    calves = [known.gamete(sires[k % 4], rng) + (rng.random(8000) < frequency) for k in range(120)]
    assert ships_cli.kinship(np.array(calves)).samples["UNRELATED"].sum() <= 5
    with start_run("x", None, {}) as run:
        relatives, record = find_relatives(run, read_cohort(run, np.array(calves), {})[0])
    assert relatives.unrelated.sum() > 110 and record["relatives"]["degree"] == 1


def test_populations_with_few_samples_in_the_panel_are_no_families():
    cohort = ships_cli.simulate("biobank", samples=4000, snps=8000, fst=0.1, populations=60)
    assert ships_cli.kinship(cohort).pairs.empty


def test_dozens_of_populations_on_few_linked_variants_give_no_false_pairs():
    sizes = {"samples": 2400, "snps": 6000, "populations": 40}
    calls, truth = known.pedigrees(np.random.default_rng(0), fst=0.1, **sizes)
    found = degrees(calls)
    assert len(found.keys() - truth.keys()) < 0.004 * len(found)
    assert right(found, truth, "duplicate", "parent-child", "sibling") > 0.99


def test_axes_that_are_blocks_of_ld_give_no_false_pairs():
    calls, truth = known.pedigrees(np.random.default_rng(3), snps=1000)
    found = degrees(calls)
    assert len(found.keys() - truth.keys()) < 0.01 * len(found)
    assert right(found, truth, "duplicate", "parent-child") > 0.97


def test_a_cohort_of_many_tiny_populations_holds_no_families():
    cohort = ships_cli.simulate("subtle", samples=300, snps=8000, fst=0.15, populations=100)
    assert ships_cli.kinship(cohort).pairs.empty


def test_small_distant_populations_and_their_hybrids_are_no_families():
    rng = np.random.default_rng(0)
    ancestral = rng.uniform(0.1, 0.9, 6000)
    table = rng.beta(2 * ancestral, 2 * (1 - ancestral), (5, 6000))  # Fst 1/3
    parents = [(0, 0)] * 60 + [(1, 1)] * 40 + [(0, 1)] * 20 + [(2, 2)] * 6 + [(3, 3)] * 2 + [(4, 4)]
    result = ships_cli.kinship(rng.binomial(1, table[np.array(parents)]).sum(axis=1))
    assert result.pairs.empty
    assert result.samples["F"][:100].abs().max() < 0.07 < result.samples["F_POOLED"][:100].min()


def test_variants_that_are_heterozygous_in_all_make_no_relatives():
    """As where the reads of duplicated genes are merged."""
    calls = random_calls(4000, 100)
    calls[::6] = 1
    assert degrees(calls.T) == {} and len(degrees(calls.T, estimator="king")) > 4000


def test_the_screen_loses_no_close_pair(monkeypatch):
    calls, truth = known.pedigrees(np.random.default_rng(1), samples=1200, snps=15_000)
    poor = np.arange(0, 1200, 9)
    calls[poor] = np.where(
        np.random.default_rng(2).random(calls[poor].shape) < 0.5, MISSING, calls[poor]
    )
    whole = degrees(calls)
    for name, value in {"_UNSCREENED": 0, "_PATIENCE": 0}.items():
        monkeypatch.setattr(search, name, value)
    screened = degrees(calls, threads=3)
    assert screened.items() <= whole.items()
    lost = [whole[pair] for pair in whole.keys() - screened.keys()]
    assert len(lost) < 10 and sum(name != "third" for name in lost) <= 1
    assert right(screened, truth, "duplicate", "parent-child") == 1
    monkeypatch.setattr(search, "LARGE_COHORT", 0)
    monkeypatch.setattr(search, "_AMPLE_WEIGHT", 0)
    close = {pair for pair in whole if whole[pair] != "third"}
    assert len(close ^ degrees(calls, degree=2).keys()) <= 3


@needs("plink2")
@pytest.mark.parametrize("screened", [False, True])
def test_king_equals_plink(ships, saved, tmp_path, monkeypatch, screened):
    monkeypatch.setattr(search, "_UNSCREENED_KING", 0 if screened else 1000)
    for fileset in saved, TEST_DATA / "kg":
        out = tmp_path / fileset.name
        ships("kinship", "--bfile", fileset, "--estimator", "king", "--out", out)
        limit = "--king-table-filter", 2**-4.5
        run_tool("plink2", "--bfile", fileset, "--make-king-table", *limit, "--out", out)
        theirs = read_tsv(f"{out}.kin0").set_index(["IID2", "IID1"]).sort_index()
        ours = read_tsv(f"{out}.kinship.tsv").set_index(["IID1", "IID2"]).sort_index()
        assert ours.index.tolist() == theirs.index.tolist() and len(ours)
        found = ours[["KINSHIP", "IBS0", "NSNPS"]]
        assert np.allclose(found, theirs[["KINSHIP", "IBS0", "NSNP"]], rtol=0, atol=1e-6)


def test_the_files(ships, saved, tmp_path):
    pairs, samples = read_tsv(f"{saved}.kinship.tsv"), read_tsv(f"{saved}.kinship.samples.tsv")
    assert " ".join(pairs.columns).startswith("FID1 IID1 FID2 IID2 KINSHIP IBS0 NSNPS DEGREE")
    assert " ".join(samples.columns).startswith("FID IID MISSING HET F FAMILY UNRELATED")
    calls = ships_cli.simulate("pedigrees", samples=200, snps=14_000, missing=0.03).genotypes.read()
    assert np.allclose(samples["MISSING"], (calls < 0).mean(axis=0), atol=1e-7)
    assert np.allclose(samples["HET"], (calls == 1).sum(axis=0) / (calls >= 0).sum(axis=0))
    truth = read_tsv(f"{saved}.labels.tsv")["FAMILY"]
    assert ships_cli.compare(truth, samples["FAMILY"]).ari > 0.95
    kept = ships_cli.kinship(saved, keep=f"{saved}.kinship.keep", degree=2)
    assert kept.pairs.empty and len(kept.samples) == samples["UNRELATED"].sum() > 150
    ships("report", saved, "--out", tmp_path / "o")
    assert f"{len(pairs)} related pairs" in (tmp_path / "o.report.html").read_text()


def test_threads_memory_and_sample_order_change_nothing(ships, saved, tmp_path):
    ships("kinship", "--bfile", saved, "--threads", 3, "--memory", 300, "--out", tmp_path / "o")
    records = (
        json.loads(out.with_suffix(".kinship.json").read_text()) for out in (saved, tmp_path / "o")
    )
    assert len({json.dumps(record["files"]) for record in records}) == 1
    cohort = ships_cli.simulate("pedigrees", samples=200, snps=14_000, missing=0.03)
    write_fileset(tmp_path / "g", cohort.genotypes.read()[:, ::-1])
    (tmp_path / "g.fam").write_text("".join(f"S{i} S{i} 0 0 0 -9\n" for i in range(200, 0, -1)))
    turned = ships_cli.kinship(tmp_path / "g").samples[::-1].reset_index(drop=True)
    columns = ["FAMILY", "UNRELATED", "RELATIVES"]
    pd.testing.assert_frame_equal(turned[columns], ships_cli.kinship(saved).samples[columns])


def test_a_saved_run_gives_the_same_relatives(saved):
    with start_run("x", None, {}) as run:
        cohort = read_cohort(run, saved, {})[0]
        fresh, again = (find_relatives(run, cohort, name)[0] for name in (None, f"{saved}.kinship"))
        cohort.samples["FID"] = "0"  # as in a VCF of the same samples
        part = find_relatives(run, cohort.take(samples=np.arange(1, 100)), saved, degree=1)[0]
    assert (fresh.family == again.family).all() and (fresh.unrelated == again.unrelated).all()
    fresh, again = (sorted(zip(r.first, r.second, r.kinship, strict=True)) for r in (fresh, again))
    assert fresh == again
    assert part.unrelated[0] and not part.related[0]  # its duplicate is not in this cohort
    assert set(part.degree) == {"duplicate", "parent-child", "sibling"}


def test_what_is_refused(ships, saved, tmp_path):
    out = "--out", tmp_path / "o"
    assert "one of 0, 1, 2, 3" in ships.fails("kinship", "--bfile", saved, "--degree", 4, *out)
    message = ships.fails("pca", "--bfile", TEST_DATA / "kg", "--kinship", saved, *out)
    assert "no sample ID in common" in message
    ships_cli.kinship(saved, tmp_path / "part", remove=["S5"])
    message = ships.fails("pca", "--bfile", saved, "--kinship", tmp_path / "part.kinship", *out)
    assert "lacks 1 of the 200 samples, such as S5 S5" in message
    with pytest.raises(ships_cli.InputError, match="at least 2 samples"):
        ships_cli.kinship(random_calls(100, 1).T)
    with pytest.raises(ships_cli.InputError, match="pairs of samples may be related"):
        ships_cli.kinship(random_calls(500, 2).T.repeat(800, axis=0), memory=400)


def test_a_sample_without_calls_has_no_relatives_and_no_statistics():
    calls = random_calls(3000, 40).T.copy()
    calls[3] = MISSING
    result = ships_cli.kinship(calls)
    assert result.pairs.empty and result.samples["MISSING"][3] == 1
    assert result.samples.loc[3, ["HET", "F", "F_POOLED", "TYPE"]].isna().all()
