from contextlib import suppress

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from ships_cli.errors import InputError
from ships_cli.io.genotypes.plink_tables import read_samples, read_variants
from ships_cli.io.matrices.samples import read_sample_matrix
from ships_cli.io.tables.side_tables import (
    read_sample_list,
    read_sample_table,
    read_table_samples,
    read_variant_list,
)

SAMPLES = pd.DataFrame({"FID": ["f", "f", "g", "h"], "IID": ["a", "007", "NA", "d"]}, dtype=object)


@pytest.fixture(scope="module")
def saved(tmp_path_factory):
    path = tmp_path_factory.mktemp("tables") / "table.txt"

    def save(text):
        path.write_bytes(text if isinstance(text, bytes) else text.encode())
        return path

    return save


@pytest.mark.parametrize(
    "text",
    [
        "FID\tIID\tY\nf\ta\t1.5\nf\t007\t-2\ng\tNA\tNA\n",
        "fid iid y\ng NA -9\nf 007 -2\nx y 5\nf a 1.5",
        "\ufeffFid,Iid,Y\r\nf,a,1.5\r\nf,007,-2\r\ng,NA,\r\n,,\r\n",
        "FID;IID;Y\nf;a;1,5\nf;007;−2\n",
        "FID IID Y\nf a 1,5\nf 007 -2,0\ng NA -9,0\n",
        "#IID\tY\na\t1.5\n007\t-2\n",
        "IID Y\na 1.5\n007 -2\nNA\n",
        "f a 1.5\nf 007 -2\n",
        "a\t1.5\n007\t-2\n",
        "Heights of the cohort, 2020\n\nFID,IID,Y\nf,a,1.5\nf,007,-2\nTotal,2\n",
        "Sample heights\nf a 1.5\nf 007 -2\n",
        "sep=;\nFID;IID;Y;;\nf;a;1.5;;\nf;007;-2;;\n",
        '"FID" "IID" "Y"\n"1" "f" "a" 1.5\n"2" "f" "007" -2\n',
        '"","FID","IID","Y"\n"1","f","a",1.5\n"2","f","007",-2\n',
        ",FID,IID,Y\n0,f,a,1.5\n1,f,007,-2\n",
        "IID,FID,Y\na,f,1.5\n007,f,-2\n",
        "FID   IID\t\tY\n f     a\t\t1.5 \n f   007\t\t-2\n",
        "FID, IID, Y\nf, a, 1.5\nf, 007, -2\nf, a, 1.5\n",
        "Sample ID,Y\na,1.5\n007,-2\n",
        "subject,Y\na,1.5\n007,-2\n",
        "FID IID Y\n0 a 1.5\n0 007 -2\n",
        "FID IID Y\na a 1.5\n007 007 -2\n",
    ],
)
def test_a_form_gives_the_clean_values(saved, text):
    table = read_sample_table(saved(text), SAMPLES)
    assert len(table.cells) == 1
    np.testing.assert_array_equal(table.numbers(table.column()), [1.5, -2, np.nan, np.nan])


@pytest.mark.parametrize(
    "text",
    [
        'IID,pop\na,"Han, Beijing"\n007,North Europe\n',
        "a\tHan, Beijing\n007\tNorth Europe\n",
        'IID pop\na "Han, Beijing"\n007 "North Europe"\n',
    ],
)
def test_labels_may_hold_delimiters(saved, text):
    table = read_sample_table(saved(text), SAMPLES)
    assert table.text(table.column()) == ["Han, Beijing", "North Europe", None, None]
    assert table.matched == 2


@pytest.mark.parametrize(
    ("text", "words"),
    [
        ("FID IID Y\nx y 1\n", "no sample ID in common"),
        ("FID IID Y\nother a 1\n", "no sample ID in common"),
        ("", "is empty"),
        ("FID IID Y Z\nf a 1 2\nf 007 3\nh d 1 2\n", "line 3"),
        ("FID IID Y\nf a 1\nf 007 3 4\nh d 1\n", "line 3"),
        ("FID IID Y\nf a 1\nf\nh d 1\n", "line 3"),
        ("FID IID Y\nf a 1\nf a 2\n", "lines 2 and 3"),
        ("FID IID Y Y\nf a 1 2\n", "two columns"),
        ("FID IID Y\nf a 1\nh d tall\n", "line 3, column Y: 'tall'"),
        ("FID IID Y\nf a inf\n", "not a number"),
        ("FID;IID;Y\nf;a;1,234\nh;d;999\n", "decimals or thousands"),
        ("FID IID\nf a\n", "IDs only"),
    ],
)
def test_refusals(saved, text, words):
    with pytest.raises(InputError, match=words):
        table = read_sample_table(saved(text), SAMPLES)
        table.numbers(table.column())


def test_an_iid_alone_must_be_unique(saved):
    twins = pd.DataFrame({"FID": ["f", "g"], "IID": ["1", "1"]}, dtype=object)
    with pytest.raises(InputError, match="several families"):
        read_sample_table(saved("IID Y\n1 5\n"), twins)


def test_a_numeric_trait_is_not_taken_for_an_id(saved):
    names = list("123456")
    samples = pd.DataFrame({"FID": names, "IID": names}, dtype=object)
    table = read_sample_table(saved("1 1\n2 1\n3 2\n4 2\n5 1\n6 2\n"), samples)
    assert table.numbers("V1").tolist() == [1, 1, 2, 2, 1, 2]


@pytest.mark.parametrize(
    "text",
    ["f a\nh d\n", "a\nd", "#FID\tIID\nh\td\nf\ta\nx\ty\n", "f a 0 0 1 -9\nh d\n", "iid\na\nd"],
)
def test_keep_lists(saved, text):
    assert read_sample_list(saved(text), SAMPLES).tolist() == [True, False, False, True]


def test_variant_lists(saved):
    ids = pd.Series(["rs1", "rs2;rs9", ".", "rs4", "rs9"], dtype=object)
    named = read_variant_list(saved('SNP\r\n"rs1",rs4\nrs2;rs9 .\n'), ids)
    assert named.tolist() == [True, True, False, True, False]


PIECES = [
    *(b"FID", b"IID", b"#IID", b"#CHROM", b"POS", b"f", b"a", b"007", b"NA", b"1", b"0", b"0.5"),
    *(b"1e400", b"-9", b"\t", b" ", b" ", b",", b";", b"\n", b"\n", b"\r\n", b'"', b"#", b"##"),
    *(b"\xe9", b"\xc2\xa0", b"\x0c", b"\x1a", b"1 rs1 0 5 A G\n", b"f a 1\n", b"FID IID Y\n"),
]


@settings(max_examples=300)
@given(st.lists(st.sampled_from(PIECES), max_size=25).map(b"".join) | st.binary(max_size=40))
def test_no_reader_ends_in_a_traceback(saved, data):
    def numbers(path):
        table = read_sample_table(path, SAMPLES)
        return [table.numbers(name) for name in table.cells]

    def sample_list(path):
        return read_sample_list(path, SAMPLES)

    def own_samples(path):
        return read_table_samples(path, "labels")

    readers = read_samples, read_variants, read_sample_matrix
    for reader in (*readers, numbers, sample_list, own_samples):
        with suppress(InputError):
            assert reader(saved(data)) is not None
