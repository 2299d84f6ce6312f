import tracemalloc

import numpy as np
import pandas as pd
import pytest

from ships_cli import InputError
from ships_cli.io.tables.phenotypes import column_names, read_covariates, read_trait, read_traits
from ships_cli.io.tables.side_tables import read_sample_table

N = 120
SAMPLES = pd.DataFrame({"FID": "0", "IID": [f"s{i}" for i in range(N)]}, dtype=object)
RNG = np.random.default_rng(0)
NORMAL = RNG.normal(size=N)


def table(**columns):
    cells = {name: np.resize(np.array(values, object), N) for name, values in columns.items()}
    return read_sample_table(pd.DataFrame(cells), SAMPLES, "t")


def with_codes(values, *codes):
    return [*values[: N - len(codes)], *codes]


@pytest.mark.parametrize(
    ("values", "code"),
    [
        ([1, 2, 1, -1], "-1"),
        ([0, 1, 1, -1], "-1"),
        ([1, 2, -99], "-99"),
        (with_codes(NORMAL, -999), "-999"),
        (with_codes(NORMAL, -99, -999, -99), "-999"),
        (with_codes(NORMAL, -999.9), "-999.9"),
        (with_codes(170 + 10 * NORMAL, 999), "999"),
        (with_codes(170 + 10 * NORMAL, -1), "-1"),
        (with_codes(np.exp(NORMAL), -1, -1), "-1"),
        ([1, 2, 3, 4, 5, 99], "99"),
    ],
)
def test_a_stray_code_in_a_trait_is_named(values, code):
    with pytest.raises(InputError, match=f"line \\d+.*: {code} .*may mean missing"):
        read_trait(table(y=values), None, False)


@pytest.mark.parametrize(
    "values",
    [
        [-2, -1, 0, 1, 2],
        [-1, 1],
        [-1, 0, 1, 2, 3, 4],
        with_codes(np.round(60 + 15 * NORMAL), 99, 99),
        with_codes(np.round(100 * NORMAL) + 0.0, -99, 999.5),
        with_codes(np.exp(NORMAL), 412.3),
    ],
)
def test_measurements_that_look_like_codes_are_kept(values):
    trait = read_trait(table(y=values), None, False)
    assert not trait.binary
    np.testing.assert_array_equal(trait.values, np.resize(values, N))


def test_several_traits(caplog):
    found = table(SID=1, PAT=0, MAT=0, SEX=[1, 2], site=["a", "b"], y=NORMAL, ill=["yes", "no"])

    def names(wanted, all_columns):
        return [trait.name for trait in read_traits(found, wanted, all_columns, False)]

    assert names([], True) == ["y", "ill"]
    assert "no numbers: site" in caplog.text
    assert names(column_names("ILL, sex,ill"), False) == ["ill", "SEX"]
    assert list(read_covariates(found)) == ["SEX", "site", "y", "ill"]
    assert table(SID=1, SEX=[1, 2], MAT=NORMAL).column() == "MAT"  # maturity, with no PAT


@pytest.mark.parametrize(
    ("values", "words"),
    [
        (["45 y", "50 y", "61 y"], "'45 y' looks like a number with a unit"),
        (["70kg", "81,5kg", "150 lb", "66kg"], "unit"),
        (["24 kg/m2", "25 kg/m2", "31 kg/m2"], "unit"),
        (["5%", "10%", "20%"], "unit"),
        (["$5", "$10", "$20"], "unit"),
        (["1", "2", "3", "4 cm"], "'4 cm' is not a number"),
        (["1", "2", "3", "1_2"], "'1_2' is not a number"),
        (["male", "female", "Male"], "line 3, column c: 'Male' differs from 'male'"),
        (["New York", "Paris", "NewYork"], "only in letter case or spaces"),
        (with_codes(50 + NORMAL, -999), "-999"),
        ([1, 2, -1], "may mean missing"),
    ],
)
def test_ambiguous_covariates_are_refused(values, words):
    with pytest.raises(InputError, match=words):
        read_covariates(table(c=values))


@pytest.mark.parametrize(
    "levels",
    [
        ["1A", "1B", "2A", "2B"],
        ["1st", "2nd", "3rd", "4th", "5th"],
        ["b1", "b2", "b3"],
        ["none", "x"],
    ],
)
def test_categories_stay_categories(levels):
    assert read_covariates(table(c=levels))["c"].tolist() == np.resize(levels, N).tolist()


def test_named_categories_and_plink_2s_missing_one():
    found = table(age=NORMAL, batch=[1, 2, -1], chip=["5K", "50K", "770K", "NONE"])
    covariates = read_covariates(found, ["age"], ["batch", "chip"])
    assert covariates.iloc[3].tolist() == [NORMAL[3], "1", None]
    assert covariates["batch"].nunique() == 3


def test_a_wide_table_takes_about_the_room_of_its_file(tmp_path):
    values = RNG.integers(0, 10**7, (1000, 500))
    samples = pd.DataFrame({"FID": "0", "IID": [f"s{i}" for i in range(len(values))]})
    path = tmp_path / "wide.tsv"
    pd.DataFrame(values).add_prefix("c").assign(IID=samples.IID)[::-1].to_csv(path, index=False)
    tracemalloc.start()
    found = read_sample_table(path, samples)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 4 * path.stat().st_size
    np.testing.assert_array_equal(found.numbers("c499"), values[:, 499])


def test_ranges_of_columns_and_ancestry_shares():
    found = table(Q1=[0.2, 0.5], Q2=[0.1, 0.3], Q3=[0.7, 0.2], **{"Q1-Q2": NORMAL})
    assert list(read_covariates(found)) == ["Q1", "Q2", "Q1-Q2"]
    assert list(read_covariates(found, ["q1-q3", "Q1-Q2"])) == ["Q1", "Q2", "Q3", "Q1-Q2"]
    assert list(read_covariates(table(Q1=[1, 2], Q2=[3, 1], Q3=["a", "b"]))) == ["Q1", "Q2", "Q3"]


def test_a_header_in_another_encoding_is_named_as_the_cause():
    with pytest.raises(InputError, match="not UTF-8"):
        table(**{"D\udcedas": 1}).column("Días")
