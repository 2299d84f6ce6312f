"""The matrix that `segment` reads, in whichever format, with the position of each row."""

import os
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import pandas as pd

from ships_cli.errors import InputError
from ships_cli.io.matrices import text as matrix_text
from ships_cli.io.matrices.coolers import read_cooler
from ships_cli.io.matrices.square import Reserve, checked_square, load_array, read_square
from ships_cli.io.matrices.stores import DenseStore, PairStore, Store
from ships_cli.io.paths import PathLike

UNNAMED = "matrix"  # the chromosome of a matrix without bins

# Triplets whose indices share a factor this large give base pairs, as Juicer's do.
_LEAST_BIN_SIZE = 100
# Indices far beyond the number of triplets are positions or a slip, not bin numbers.
_SPARE_BINS = 1_000_000
_TRIPLET_COLUMNS = ("bin1_id bin1 row", "bin2_id bin2 col column", "count counts value")


@dataclass(frozen=True)
class Matrix:
    store: Store
    bins: pd.DataFrame  # CHR START END, 0-based and half-open; a chromosome is one run of rows
    contacts: bool = False  # known to be Hi-C
    first_bin: int | None = None  # how triplets were read

    def chromosomes(self) -> dict[str, slice]:
        starts = np.flatnonzero(~self.bins.CHR.duplicated()).tolist()
        spans = map(slice, starts, [*starts[1:], len(self.bins)])
        return dict(zip(self.bins.CHR.iloc[starts], spans, strict=True))


def file_of(matrix: PathLike) -> Path:
    """Without the group of a Hi-C address, `path::group`."""
    return Path(os.fspath(matrix).partition("::")[0])


def read_matrix(
    matrix: PathLike | np.ndarray,
    bins: PathLike | None = None,
    first_bin: int | None = None,
    resolution: int | None = None,
    balance: bool = False,
    reserve: Reserve = lambda n_rows: None,
) -> Matrix:
    in_memory = isinstance(matrix, np.ndarray)
    name = "The matrix" if in_memory else str(matrix)
    for path in (None if in_memory else file_of(name), bins):
        if path is not None and not Path(path).is_file():
            raise InputError(f"{path} does not exist. Check the name.")
    suffix = "" if in_memory else file_of(name).suffix.lower()
    if suffix in (".cool", ".mcool", ".scool"):
        if bins is not None:
            raise InputError(f"{name} has its own bins. Leave out --bins.")
        return Matrix(*read_cooler(name, resolution, balance), contacts=True)
    if suffix == ".hic":
        raise InputError(f"{name} is a Juicer file. Convert it to .mcool, or dump it as triplets.")
    if resolution is not None or balance:
        raise InputError(f"{name} is not a .cool or .mcool. Leave out --resolution and --balance.")

    table, counted_from = (None, None) if bins is None else matrix_text.read_bins(os.fspath(bins))
    if isinstance(matrix, np.ndarray):
        return _dense(name, checked_square(name, matrix), table)
    if suffix == ".npy":
        return _dense(name, load_array(name), table)
    text = matrix_text.open_table(name)
    places = matrix_text.named_columns(text.header[: text.width], _TRIPLET_COLUMNS)
    if places or _holds_triplets(text):
        return _triplets(text, places, table, counted_from if first_bin is None else first_bin)
    return _dense_text(text, table, reserve)


def _numbered_bins(count: int, size: int = 1) -> pd.DataFrame:
    starts = np.arange(count) * size
    names = pd.Series(UNNAMED, range(count), dtype=object)
    return pd.DataFrame({"CHR": names, "START": starts, "END": starts + size})


def _dense(name: str, cells: np.ndarray, bins: pd.DataFrame | None) -> Matrix:
    if bins is not None and len(bins) != len(cells):
        raise InputError(
            f"{name} has {len(cells)} rows, but --bins lists {len(bins)}. Give one bin per row."
        )
    return Matrix(DenseStore(name, cells), _numbered_bins(len(cells)) if bins is None else bins)


def _dense_text(text: matrix_text.Table, bins: pd.DataFrame | None, reserve: Reserve) -> Matrix:
    """Rows may start with a name, or with chromosome, start and end."""
    square = read_square(text, float, reserve)
    if bins is None and len(square.labels[0].fields) == 3:
        bins = matrix_text.bins_of(text.path, square.labels)
    return _dense(text.path, square.values, bins)


def _holds_triplets(text: matrix_text.Table) -> bool:
    """Three columns, unless they make a symmetric square or a named one of two items."""
    cells = [row.fields[:3] for row in text.head]
    square = len(cells) == 3 and all(
        row[j : j + 1] == cells[j][i : i + 1] for i, row in enumerate(cells) for j in range(3)
    )
    two_named = len(cells) == 2 and not matrix_text.is_cell(cells[0][0])
    return text.width == 3 and (text.matrix_market or not (square or two_named))


def _triplets(
    text: matrix_text.Table, places: list[int] | None, bins: pd.DataFrame | None, first: int | None
) -> Matrix:
    rows = text.rows() if places is None else matrix_text.pick(text.rows(), places)
    numbers, lines = matrix_text.read_numbers(text.path, rows, slice(0, 3))
    indices = matrix_text.whole_numbers(text.path, numbers[:, :2], lines, "a bin number")
    size = int(np.gcd.reduce(indices.ravel()))
    size = size if bins is None and size >= _LEAST_BIN_SIZE else 1
    if first is None:
        first = 0 if size > 1 else _first_bin(text, indices, bins)
    indices = indices // size - first
    count = indices.size + _SPARE_BINS if bins is None else len(bins)
    outside = ((indices < 0) | (indices >= count)).any(axis=1)
    if outside.any():
        raise InputError(
            f"{text.path}, line {lines[outside.argmax()]}: a bin number is outside {first} to "
            f"{first + count - 1}. Number the bins consecutively, and check --bins and --first-bin."
        )
    pairs = indices[:, 0], indices[:, 1], numbers[:, 2]
    store = PairStore(text.path, lambda items, width: [pairs], first, size)
    if bins is None:
        bins = _numbered_bins(int(indices.max()) + 1, size)
    return Matrix(store, bins, "bin1_id" in text.header, first)


def _first_bin(text: matrix_text.Table, indices: np.ndarray, bins: pd.DataFrame | None) -> int:
    if indices.min() == 0 or "bin1_id" in text.header:
        return 0
    if text.matrix_market or bins is None or indices.max() >= len(bins):
        return 1
    raise InputError(
        f"{text.path} uses neither its first bin nor its last, so they may be numbered from 0 or "
        "from 1. Say which with --first-bin."
    )
