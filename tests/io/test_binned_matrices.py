import numpy as np
import pandas as pd
import pytest
import scipy.io
import scipy.sparse

from ships_cli.errors import InputError
from ships_cli.io.matrices.binned import read_matrix

SIZE = 6
_HALF = np.random.default_rng(0).integers(1, 400, (SIZE, SIZE)) / 8
MATRIX = _HALF + _HALF.T
FRAME = pd.DataFrame(MATRIX)
NAMED = pd.DataFrame(MATRIX, list("abcdef"), list("abcdef"))
ROWS, COLUMNS = np.triu_indices(SIZE)
TRIPLETS = pd.DataFrame({"i": ROWS, "j": COLUMNS, "x": MATRIX[ROWS, COLUMNS]})
BINS = pd.DataFrame({"chrom": "chr7", "start": range(0, 3000, 500), "end": range(500, 3500, 500)})
BARE = {"header": False, "index": False}


def cells(matrix, items=None):
    """The square that a store's band stands for."""
    items = items or slice(0, len(matrix.bins))
    size = items.stop - items.start
    band = np.nan_to_num(matrix.store.band(items, size - 1))
    rows, columns = np.indices((size, size))
    return band[np.minimum(rows, columns), np.abs(rows - columns)]


def read(tmp_path, text, bins=None, **options):
    (tmp_path / "m.txt").write_text(text, newline="")
    if bins is not None:
        (tmp_path / "bins.txt").write_text(bins)
    return read_matrix(tmp_path / "m.txt", bins and tmp_path / "bins.txt", **options)


LAYOUTS = {
    "tabs": FRAME.to_csv(sep="\t", **BARE),
    "aligned": FRAME.to_string(**BARE),
    "names": NAMED.to_csv(),
    "names as R writes them": NAMED.to_csv(sep=" ", index_label=False, quoting=2),
    "named corner": NAMED.to_csv(index_label="bin"),
    "numbered by pandas": FRAME.to_csv(),
    "numbered under a named corner": FRAME.to_csv(index_label="bin"),
    "numbered as R writes them": FRAME.to_csv(sep="\t", index_label=False),
    "numbers as names": pd.DataFrame(MATRIX, *[[7, 3, 9, 1, 4, 2]] * 2).to_csv(),
    "positions as names": pd.DataFrame(MATRIX, *[np.arange(SIZE) / 4] * 2).to_csv(),
    "numbered columns": FRAME.to_csv(index=False),
    "numbered rows": FRAME.to_csv(header=False),
    "decimal commas": NAMED.to_csv(sep=";", decimal=","),
    "decimal commas and tabs": FRAME.to_csv(sep="\t", decimal=",", **BARE),
    "spreadsheet": "\ufeffContacts 2024,,,,,,\r\n"
    + NAMED.to_csv(lineterminator="\n").replace("\n", ",\r\n")
    + ",,\r\n",
    "upper": pd.DataFrame(np.triu(MATRIX)).to_csv(**BARE),
    "lower": FRAME.where(np.tri(SIZE, dtype=bool)).to_csv(**BARE),
    "triplets": TRIPLETS.to_csv(sep="\t", **BARE),
    "triplets, shuffled": TRIPLETS.sample(frac=1, random_state=0).to_csv(index=False),
    "triplets from 1": (TRIPLETS + np.array([1, 1, 0])).to_csv(sep=" ", **BARE),
    "triplets, lower": TRIPLETS[["j", "i", "x"]].to_csv(sep=";", decimal=",", **BARE),
    "triplets, both orders": FRAME.stack().to_csv(header=False),
    "triplets among other columns": TRIPLETS.set_axis(["Bin1", "Bin2", "Count"], axis=1)
    .iloc[:, ::-1]
    .assign(note="ok")
    .to_csv(),
    "triplets in base pairs": (TRIPLETS * [500, 500, 1]).to_csv(sep="\t", **BARE),
}


@pytest.mark.parametrize("layout", LAYOUTS)
def test_text_layouts_give_the_same_matrix(tmp_path, layout):
    np.testing.assert_array_equal(cells(read(tmp_path, LAYOUTS[layout])), MATRIX)


@pytest.mark.parametrize("size", [2, 3, 4])
@pytest.mark.parametrize("options", [BARE, {}])
def test_tiny_dense_matrices_are_not_taken_for_triplets(tmp_path, size, options):
    matrix = read(tmp_path, NAMED.iloc[:size, :size].to_csv(**options))
    np.testing.assert_array_equal(cells(matrix), MATRIX[:size, :size])


def test_an_empty_first_bin_stays_a_row(tmp_path):
    holed = FRAME.copy()
    holed.iloc[0] = holed[0] = np.nan
    matrix = read(tmp_path, holed.to_csv(na_rep="NA", **BARE))
    np.testing.assert_array_equal(cells(matrix), holed.fillna(0))


def test_an_empty_first_cell_is_no_corner(tmp_path):
    text = FRAME.to_csv(**BARE)
    found = cells(read(tmp_path, text[text.index(",") :]))
    np.testing.assert_array_equal(found.ravel(), [0, *MATRIX.ravel()[1:]])


def test_matrix_market(tmp_path):
    scipy.io.mmwrite(tmp_path / "m.mtx", scipy.sparse.coo_array(MATRIX), symmetry="symmetric")
    np.testing.assert_array_equal(cells(read_matrix(tmp_path / "m.mtx")), MATRIX)


@pytest.mark.parametrize(
    ("text", "bins"),
    [
        (LAYOUTS["tabs"], BINS.to_csv(sep="\t", **BARE)),
        (LAYOUTS["triplets from 1"], BINS[["end", "chrom", "start"]].to_csv()),
        (pd.concat([BINS, FRAME], axis=1).to_csv(sep="\t", **BARE), None),
    ],
)
def test_rows_get_their_positions(tmp_path, text, bins):
    matrix = read(tmp_path, text, bins)
    assert matrix.bins.to_numpy().tolist() == BINS.to_numpy().tolist()
    np.testing.assert_array_equal(cells(matrix), MATRIX)


def test_triplets_that_could_count_from_0_or_1_are_settled_by_the_bins_or_refused(tmp_path):
    text, plain = "1 1 5\n1 2 3\n", BINS.to_csv(**BARE)
    with pytest.raises(InputError, match="--first-bin"):
        read(tmp_path, text, plain)
    assert cells(read(tmp_path, text, plain, first_bin=0))[1, 2] == 3
    assert cells(read(tmp_path, text, BINS.assign(id=range(1, 7)).to_csv(**BARE)))[0, 1] == 3


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("", "no rows of numbers"),
        ("1 2 3 4\n2 1 5 6\n3 5 1\n4 6 7 1\n", "line 3: 3 fields where 4"),
        ("1 2 3 4\n2 1 x 6\n3 5 1 7\n4 6 7 1\n", "line 2, column 3: 'x' is not a number"),
        ("1 2 3 4\n2 1 5 6\n3 9 1 7\n4 6 7 1\n", "row 2, column 3 is 5 but row 3, column 2 is 9"),
        (FRAME[:-1].to_csv(**BARE), "5 x 6"),
        (FRAME[:3].to_csv(**BARE), "3 x 6"),
        ("x 3.5 3 4\n3.5 1 5 6\n3 5 1 7\n4 6 7 1\n", "line 1, column 1: 'x' is not a number"),
        ("0 1 5\n1 0 6\n", "the pair 0, 1 is given as 5 and as 6"),
        ("0 1 5\n1 2.5 6\n", "line 2: 2.5 is not a bin number"),
        ("0 1 5\n1 2 inf\n", "line 2, column 3"),
        ("0 1 5\n1 9000000001 6\n", "line 2: a bin number is outside"),
    ],
)
def test_bad_files_are_refused_with_the_place(tmp_path, text, message):
    with pytest.raises(InputError, match=message):
        cells(read(tmp_path, text))


@pytest.mark.parametrize("name", ["m.npy", "m.cool"])
def test_a_file_that_is_not_what_its_name_says(tmp_path, name):
    (tmp_path / name).write_text("1 2\n2 1\n")
    with pytest.raises(InputError, match=name):
        read_matrix(tmp_path / name)


def test_coolers(tmp_path):
    cooler = pytest.importorskip("cooler")
    bins = pd.concat([BINS[:2].assign(chrom="chr2"), BINS[:4]], ignore_index=True)
    bins["weight"] = weights = np.array([1, 1, 0.5, np.nan, 2, 1])
    pixels = TRIPLETS.set_axis(["bin1_id", "bin2_id", "count"], axis=1)
    path = tmp_path / "m.mcool"
    for size, table in (500, bins), (1000, bins.assign(start=2 * bins.start, end=2 * bins.end)):
        uri = f"{path}::/resolutions/{size}"
        cooler.create_cooler(uri, table, pixels, dtypes={"count": float}, mode="a")

    with pytest.raises(InputError, match=r"bins of 500, 1000 bp\. Choose one with --resolution"):
        read_matrix(path)
    matrix = read_matrix(path, resolution=1000)
    assert matrix.chromosomes() == {"chr2": slice(0, 2), "chr7": slice(2, 6)}
    assert matrix.bins.END.iloc[-1] == 4000
    np.testing.assert_array_equal(cells(matrix, slice(2, 6)), MATRIX[2:, 2:])
    balanced = read_matrix(f"{path}::/resolutions/500", balance=True)
    expected = np.nan_to_num(MATRIX * weights * weights[:, None])
    np.testing.assert_array_equal(cells(balanced, slice(2, 6)), expected[2:, 2:])


@pytest.mark.parametrize("cis_only", [False, True])
def test_balanced_contacts_keep_the_size_of_counts(tmp_path, cis_only):
    cooler = pytest.importorskip("cooler")
    path = str(tmp_path / "m.cool")
    bins = pd.concat([BINS.assign(chrom="chr2"), BINS], ignore_index=True)
    first = pd.DataFrame({"bin1_id": ROWS, "bin2_id": COLUMNS, "count": 40})
    cooler.create_cooler(path, bins, pd.concat([first, first + np.array([SIZE, SIZE, 0])]))
    options = {"ignore_diags": 1, "min_nnz": 0, "mad_max": 0, "cis_only": cis_only}
    cooler.balance_cooler(cooler.Cooler(path), store=True, **options)
    np.testing.assert_allclose(cells(read_matrix(path, balance=True), slice(SIZE, 2 * SIZE)), 40)
