import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from ships_cli.association.loci import fine_mapping, grouping
from ships_cli.association.loci.genes import GeneMap
from tests.association.loci.cohorts import PlainModel, hapmap_sums, loci_of, standardised
from tests.helpers import random_calls

POSITIONS = 1000 * np.arange(1, 604)
GENES = pd.DataFrame(
    [
        ("1", 100, 200, "left", 1),
        ("1", 400, 900, "antisense", 0),
        ("1", 450, 600, "host", 1),
        ("1", 5000, 6000, "right", 1),
        ("2", 1, 9000, "other", 1),
    ],
    columns=["CHR", "BP1", "BP2", "GENE", "CODING"],
)


def sets_of(found):
    groups = found.tables["credible"].groupby(["LOCUS", "SET"])
    return {key: set(rows["ID"]) for key, rows in groups}


def test_the_many_blocks_of_one_peak_are_one_locus():
    found, blocks = loci_of(PlainModel.of(hapmap_sums(), {300: 1}), POSITIONS, 3)
    (locus,) = found.tables["loci"].itertuples()
    hits = blocks[blocks["P_ADJ"] < 0.05]
    assert locus.NBLOCKS == len(hits) > 30
    assert (hits["BP1"].min(), hits["BP2"].max()) == (locus.BP1, locus.BP2)
    assert list(np.flatnonzero(found.of_blocks == "L1")) == list(hits.index)
    assert sets_of(found).keys() == {("L1", 1)}
    assert {"v300", locus.LEAD} <= sets_of(found)["L1", 1]


@pytest.mark.parametrize(
    ("spacing", "expected"),
    [(1000, [("L1", 1), ("L1", 2)]), (100_000, [("L1", 1), ("L2", 1)])],
)
def test_unlinked_signals_share_a_locus_only_if_they_are_close(spacing, expected):
    model = PlainModel.of(random_calls(100, 1000), {40: 0.3, 50: 0.6})
    found, _ = loci_of(model, spacing * np.arange(100))
    assert sets_of(found) == dict(zip(expected, [{"v50"}, {"v40"}], strict=True))


def test_a_far_echo_joins_its_signal_across_another_locus():
    calls = random_calls(100, 2000).astype(float)
    calls[90] += 0.3 * calls[10] * calls[90].std() / calls[10].std()  # r² is 0.08
    found, _ = loci_of(PlainModel.of(calls, {10: 1, 50: 0.3}, 1), 1_000_000 * np.arange(100))
    assert list(found.of_blocks[[10, 50, 90]]) == ["L1", "L2", "L1"]
    assert sets_of(found) == {("L1", 1): {"v10"}, ("L2", 1): {"v50"}}


def test_a_far_proxy_just_short_of_significance_is_in_the_set():
    calls = random_calls(100, 1000)
    calls[90] = calls[10]
    log10_p = np.select([np.arange(100) == 10, np.arange(100) == 90], [3.4, 3.2], 0.5)
    model = PlainModel.of(calls, {10: 0.17})
    found, _ = loci_of(model, 1_000_000 * np.arange(100), log10_p=log10_p)
    assert found.tables["loci"]["NBLOCKS"].tolist() == [1]
    assert sets_of(found) == {("L1", 1): {"v10", "v90"}}


def test_the_summary_says_when_the_lead_is_in_no_set():
    model = PlainModel.of(random_calls(100, 1000), {40: 0.3, 50: 0.6})
    found, _ = loci_of(model, POSITIONS[:100])
    assert found.tables["loci"]["LEAD_SET"].tolist() == [1]
    assert found.summary[1].endswith("2 credible sets")
    found.tables["loci"]["LEAD_SET"] = pd.NA
    assert found.summary[1].endswith("2 credible sets, without the lead")


def test_a_recessive_trait_has_one_signal():
    calls = random_calls(100, 2000).astype(float)
    calls[10] = np.random.default_rng(1).binomial(2, 0.3, 2000)
    # As in a pedigree, homozygotes share more of the chromosome than heterozygotes do.
    calls[[12, 60]] += calls[10] == 2
    model = PlainModel(standardised(calls), standardised(1.0 * (calls[10] == 2)))
    found, _ = loci_of(model, 1_000_000 * np.arange(100))
    assert list(found.of_blocks[[10, 12, 60]]) == ["L1"] * 3
    assert sets_of(found) == {("L1", 1): {"v10"}}


def test_a_z_score_that_the_test_does_not_bear_out_makes_no_set():
    model = PlainModel.of(random_calls(50, 1000), {10: 0.5, 20: 0.25})
    log10_p = np.where(np.arange(50) == 10, 45.0, 2.0)
    assert sets_of(loci_of(model, POSITIONS[:50], log10_p=log10_p)[0]) == {("L1", 1): {"v10"}}


def test_no_significant_block_gives_empty_tables():
    found, _ = loci_of(PlainModel.of(hapmap_sums(), {}), POSITIONS, 10)
    assert found.tables["loci"].empty
    assert " ".join(found.tables["loci"].columns[:8]) == "LOCUS CHR BP1 BP2 LEAD P NBLOCKS GENES"
    assert " ".join(found.tables["credible"].columns[:4]) == "LOCUS SET ID PIP"
    assert found.summary == ["No locus: no block has P_ADJ < 0.05."]


def test_limits_on_what_is_held_at_once_keep_the_loci(monkeypatch):
    model = PlainModel.of(hapmap_sums(), {100: 0.8, 500: 0.5})
    whole, _ = loci_of(model, 20 * POSITIONS)
    monkeypatch.setattr(grouping, "_BATCH", 7)
    monkeypatch.setattr(fine_mapping, "MOST_VARIANTS", 60)
    parted, _ = loci_of(model, 20 * POSITIONS)
    assert list(parted.of_blocks) == list(whole.of_blocks)
    assert sets_of(parted) == sets_of(whole)


@settings(max_examples=10)
@given(st.dictionaries(st.integers(0, 200), st.floats(-0.8, 0.8), max_size=4), st.integers(1, 5))
def test_each_significant_block_has_one_locus_whatever_the_threads(effects, size):
    model = PlainModel.of(hapmap_sums()[::3], effects)
    chromosomes = np.where(np.arange(201) < 120, "1", "2")
    (found, blocks), (threaded, _) = (
        loci_of(model, 50 * POSITIONS[:201], size, chromosomes, threads=count) for count in (1, 2)
    )
    assert list(pd.notna(found.of_blocks)) == list(blocks["P_ADJ"] < 0.05)
    assert found.tables["loci"]["P"].round(12).is_monotonic_increasing
    credible = found.tables["credible"]
    assert (credible.groupby("ID")["LOCUS"].nunique() == 1).all()
    assert credible.groupby(["LOCUS", "SET"])["SET_PIP"].sum().between(0.95, 1 + 1e-9).all()
    assert (credible["SET_PIP"] <= credible["PIP"] + 1e-9).all()
    pd.testing.assert_frame_equal(credible, threaded.tables["credible"])


def test_genes_come_nearest_first_and_coding_before_others():
    genes = GeneMap(GENES)
    assert genes.around("1", 500, 150, 700) == [("host", 0), ("antisense", 0), ("left", 300)]
    assert genes.around("1", 4000, 3900, 4100) == [("right", 1000)]
    assert genes.around("3", 500, 150, 700) == []


def test_the_summary_names_the_lead_and_its_gene():
    model = PlainModel.of(random_calls(10, 500), {3: 1})
    found, _ = loci_of(model, POSITIONS[:10], genes=GENES)
    assert found.summary[0] == "1 locus:"
    assert found.summary[1].split()[:3] == ["L1", "1:4000", "v3"]
    assert found.summary[1].endswith("1 block  credible set of 1  1.0 kb from right")
    assert found.tables["credible"][["GENE", "GENE_DISTANCE"]].to_numpy().tolist() == [
        ["right", 1000]
    ]
