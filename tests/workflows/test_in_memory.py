"""The Python API takes tables and lists in memory as it takes their files."""

import numpy as np
import pandas as pd
import pytest

import ships_cli
from ships_cli.io.tables.side_tables import read_sample_table
from tests.helpers import TEST_DATA, random_calls, read_record, write_fileset

SAMPLES = pd.DataFrame({"FID": ["f0", "f1", "f2"], "IID": ["s0", "s1", "s2"]}, dtype=object)
FRAME = SAMPLES.assign(pop=["a", "7", None])


@pytest.mark.parametrize(
    "labels",
    [
        FRAME[::-1],
        FRAME[::-1].rename(columns={"FID": "#FID"}),
        FRAME[["pop", "IID"]][:2],
        FRAME[::-1].set_index(["FID", "IID"]),
        FRAME[::-1].set_index("IID")["pop"],
        pd.Series({"s1": 7, "s0": "a", "other": "x"}),
        {"s1": 7, "s0": "a"},
        {"IID": ["s1", "s0"], "pop": [7, "a"]},
        ["a", 7.0, np.nan],
        np.array(["a", "7", "NA"]),
        pd.Series(["a", "7", None], [5, 3, 9], dtype="category"),
    ],
)
def test_a_table_in_any_form(labels):
    table = read_sample_table(labels, SAMPLES)
    assert table.text(table.column()) == ["a", "7", None]


@pytest.mark.parametrize(
    ("labels", "words"),
    [
        (["a", "b"], "labels has 2 rows for 3 samples"),
        ({"x": "a", "y": "b", "z": "c"}, "no sample ID in common"),
        (5, "neither a file name nor a table"),
        (np.zeros((3, 2, 2)), "neither a file name nor a table"),
    ],
)
def test_a_table_that_fits_no_samples(labels, words):
    with pytest.raises(ships_cli.InputError, match=words):
        read_sample_table(labels, SAMPLES, "labels")


@pytest.fixture(scope="module")
def bfile(tmp_path_factory):
    return write_fileset(tmp_path_factory.mktemp("lists") / "g", random_calls(6, 4), [1, 2] * 3)


@pytest.mark.parametrize(
    "keep",
    [
        ["s2", "s0"],
        {"s2", "s0", "other"},
        [("f2", "s2"), ("f0", "s0")],
        FRAME[::2],
        FRAME.IID[::2],
        np.array([True, False, True, False]),
        pd.Series({"s2": True, "s1": False, "s0": True}),
    ],
)
def test_a_list_of_samples_in_any_form(bfile, keep):
    assert ships_cli.similarity(bfile, keep=keep).samples.IID.tolist() == ["s0", "s2"]
    assert ships_cli.similarity(bfile, remove=keep).samples.IID.tolist() == ["s1", "s3"]


def test_the_record_holds_lists_so_that_a_run_can_be_repeated(bfile, tmp_path):
    options = {"chr": 1, "extract": np.arange(6) < 5, "exclude": (f"rs{i}" for i in (0, 1))}
    ships_cli.similarity(bfile, tmp_path / "o", **options)
    record = read_record(tmp_path / "o.similarity")
    again = ships_cli.similarity(bfile, **record["filters"]).matrix
    np.testing.assert_array_equal(again, ships_cli.similarity(bfile, extract=["rs2", "rs4"]).matrix)


def test_labels_in_memory_compare_as_their_file_does():
    path = TEST_DATA / "kg.labels.tsv"
    frame = pd.read_csv(path, sep="\t")
    labels = frame[frame.columns[2]]
    initials = labels.str[0]
    expected = ships_cli.compare(labels, initials).ari
    by_id = initials.set_axis(frame.IID)[::-1]
    for first, second in ((path, initials), (frame[::-1], by_id), (initials.tolist(), path)):
        assert ships_cli.compare(first, second).ari == expected < 1


def test_labels_that_differ_in_case_are_pointed_out(caplog):
    assert ships_cli.compare(["Han", "han", "Yi"], [1, 2, 3]).table.shape == (3, 3)
    assert "'Han' and 'han' count as two groups" in caplog.text


def test_a_simulation_serves_as_genotypes_labels_and_reference():
    cohort = ships_cli.simulate("M3", snps=3000)
    assert ships_cli.cluster(cohort, labels=cohort.labels).comparison.ari == 1
    assigned = ships_cli.assign(cohort, reference=cohort, ref_labels=cohort.labels).assigned
    assert ships_cli.compare(assigned, cohort.labels).ari == 1


def test_an_index_of_numbers_is_never_silently_taken_for_row_numbers():
    samples = pd.DataFrame({"FID": "0", "IID": ["1", "2", "3"]}, dtype=object)
    trait = pd.Series([30, 10, 20], [3, 1, 2])
    for given in (trait.rename_axis("line"), trait.sort_index(), trait.sort_index().to_numpy()):
        table = read_sample_table(given, samples)
        assert table.numbers(table.column()).tolist() == [10, 20, 30]
    with pytest.raises(ships_cli.InputError, match="IDs or row numbers"):
        read_sample_table(trait, samples)
    with pytest.raises(ships_cli.InputError, match="no sample ID in common"):
        read_sample_table(trait.set_axis(["L3", "L1", "L2"]), samples)


def test_ids_that_half_match_are_pointed_out(caplog):
    read_sample_table({"s0": 1, "s1": 2}, SAMPLES)
    read_sample_table({"s0": 1, "s1": 2, "s2": 3, "s3": 4}, SAMPLES)
    assert not caplog.text
    read_sample_table({"s0": 1, "s1": 2, "s02": 3}, SAMPLES)
    assert "(such as 'f2 s2'), and 1 rows name no sample (such as 's02')" in caplog.text
