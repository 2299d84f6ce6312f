"""Square matrices over samples: ours, PLINK's and GCTA's, with their IDs."""

import os
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from itertools import chain, islice
from math import isqrt
from pathlib import Path

import numpy as np
import pandas as pd

from ships_cli.errors import InputError
from ships_cli.io.genotypes.plink_tables import read_samples
from ships_cli.io.matrices.stores import differ
from ships_cli.io.matrices.text import is_cell, read_numbers
from ships_cli.io.paths import PathLike
from ships_cli.io.results.files import has_results, load_results
from ships_cli.io.tables.reading import (
    Row,
    choose_delimiter,
    holds_data,
    read_text,
    short_line,
    split_lines,
    unquoted,
)
from ships_cli.io.tables.writing import CELLS_PER_PIECE, format_line, format_matrix
from ships_cli.runtime.parallel import Threads, spans

ENDINGS = {"tsv": ".tsv", "npy": ".npy", "plink": ".mibs.bin"}

_TOP_ROWS = 10


@dataclass(frozen=True)
class SampleMatrix:
    values: np.ndarray  # symmetric float32
    samples: pd.DataFrame
    n_snps: int | None  # known for our own allele sharing


def write_panels(
    path: Path, n: int, panels: Iterable[tuple[slice, slice, np.ndarray]], npy: bool
) -> None:
    """Write float32 squares from on and above the diagonal, and their mirror images."""
    with path.open("wb") as file:
        if npy:
            header = {"descr": "<f4", "fortran_order": False, "shape": (n, n)}
            np.lib.format.write_array_header_1_0(file, header)
        start = file.tell()

        def put(rows: slice, columns: slice, panel: np.ndarray) -> None:
            for band in spans(len(panel), 64):
                some = np.ascontiguousarray(panel[band])
                for row, values in enumerate(some, rows.start + band.start):
                    file.seek(start + 4 * (row * n + columns.start))
                    file.write(values)

        for rows, columns, panel in panels:
            put(rows, columns, panel)
            if rows != columns:
                put(columns, rows, panel.T)
            del panel  # before the next one is computed


def write_as_text(path: Path, raw: Path, names: list[str], threads: Threads) -> None:
    """A square of raw float32 as TSV, under a header of names."""
    n = len(names)
    with path.open("wb") as file, raw.open("rb") as source:
        bands = (
            np.fromfile(source, np.float32, (rows.stop - rows.start) * n).reshape(-1, n)
            for rows in spans(n, max(CELLS_PER_PIECE // n, 1))
        )
        file.write(format_line(names))
        file.writelines(threads.map(format_matrix, bands))


def id_file(path: PathLike) -> Path | None:
    """FILE.id, or the same with one or two suffixes taken off first."""
    once = Path(path).with_suffix("")
    names = (Path(f"{stem}.id") for stem in (path, once, once.with_suffix("")))
    return next((name for name in names if name.is_file()), None)


def read_sample_matrix(path: PathLike) -> SampleMatrix:
    name = os.fspath(path)
    if not Path(name).is_file():
        raise InputError(f"{name} does not exist. Name the matrix file itself.")
    if ".king" in Path(name).suffixes:
        raise InputError(
            f"{name} holds KING kinships, which are not distances. Give a .mibs or .rel."
        )
    n_snps = None
    if has_results(name, "similarity"):
        saved = load_results(name, "similarity")
        if any(saved.has(end) and saved.path(end).samefile(name) for end in ENDINGS.values()):
            n_snps = saved.record["variants_used"]
    ids = id_file(name)
    samples = read_samples(ids) if ids else None
    if name.endswith((".npy", ".bin")):
        if samples is None:
            raise _no_ids(name)
        values = _read_npy(name) if name.endswith(".npy") else _read_raw(name, len(samples))
    else:
        values, samples = _read_text(name, samples)
    if values.shape != (len(samples),) * 2:
        raise InputError(
            f"{name} holds {' x '.join(map(str, values.shape))} values, but there are "
            f"{len(samples)} IDs. Give a square matrix and the .id file written with it."
        )
    _make_symmetric(name, values)
    return SampleMatrix(values, samples, n_snps)


def _no_ids(name: str) -> InputError:
    return InputError(f"{name} has no IDs. List FID and IID of each row in {name}.id.")


def _read_npy(name: str) -> np.ndarray:
    try:
        return np.lib.format.open_memmap(name, "r").astype(np.float32, "C", "same_kind", False)
    except (ValueError, TypeError, EOFError) as error:
        raise InputError(f"{name} is not a NumPy array of numbers ({error}).") from error


def _read_raw(name: str, n: int) -> np.ndarray:
    """A square, or a lower triangle with or without its diagonal, in 4 or 8 bytes a value."""
    size = Path(name).stat().st_size
    for cells, lowest in ((n * n, None), (n * (n + 1) // 2, 0), (n * (n - 1) // 2, -1)):
        if cells and size in (4 * cells, 8 * cells):
            flat = np.fromfile(name, f"<f{size // cells}").astype(np.float32, copy=False)
            if lowest is None:
                return flat.reshape(n, n)
            square = np.zeros((n, n), np.float32)
            square[np.tri(n, k=lowest, dtype=bool)] = flat
            if lowest and ".mibs" in Path(name).suffixes:
                np.fill_diagonal(square, 1)
            return square
    raise InputError(
        f"{name} has {size} bytes, which fits {isqrt(size // 4)} samples but not the {n} of its "
        ".id file. Check that the two belong together."
    )


def _read_text(name: str, samples: pd.DataFrame | None) -> tuple[np.ndarray, pd.DataFrame]:
    """The last n rows end in the matrix; a header, titles and row names may come before."""
    lines = read_text(name).split("\n")
    filled = [line for line in lines if holds_data(line)]
    if not filled:
        raise InputError(f"{name} is empty. Give a square matrix.")
    delimiter = choose_delimiter(filled[-2:], lambda rows: sum(map(is_cell, rows[-1].fields[:99])))

    def trimmed(row: Row) -> Row:
        fields = list(row.fields)
        while len(fields) > 1 and not fields[-1]:
            fields.pop()
        return Row(row.line, fields)

    rows: Iterator[Row] = map(trimmed, split_lines(lines, delimiter))
    last = trimmed(next(split_lines(filled[-1:], delimiter))).fields
    top = list(islice(rows, _TOP_ROWS))
    n_rows = len(filled)
    if samples is not None and len(top[0].fields) == 1 and n_rows == len(last) == len(samples) - 1:
        # PLINK's triangle of distances has no diagonal.
        top.insert(0, Row(0, []))
        top = [Row(line, [*fields, "0"]) for line, fields in top]
        rows = (Row(line, [*fields, "0"]) for line, fields in rows)
        n_rows, last = n_rows + 1, [*last, "0"]
    numeric_tail = next((i for i, cell in enumerate(last[::-1]) if not is_cell(cell)), len(last))
    n = min(numeric_tail, n_rows - 1) if samples is None else len(samples)
    if n < 1 or not 0 <= n_rows - n < _TOP_ROWS or not 0 <= len(last) - n <= 2:
        over = "" if samples is None else f" over {n} samples"
        raise InputError(
            f"{name} has {n_rows} rows of {len(last)} fields, which is not a square matrix{over}. "
            "Give one, with the .id file written beside it."
        )
    above, body = top[: n_rows - n], top[n_rows - n :]
    first = len(last) - n
    triangle = len(body[0].fields) == first + 1
    labels, values = [], np.zeros((n, n), np.float32)
    for i, row in enumerate(chain(body, rows)):
        width = first + (i + 1 if triangle else n)
        if len(row.fields) != width:
            raise short_line(name, row.line, len(row.fields), width)
        labels.append(list(row.fields[:first]))
        values[i, : width - first] = read_numbers(name, [row], slice(first, width))[0]
    header = above[-1].fields[-n:] if above else []
    written = labels if first else [[cell] for cell in header] if len(header) == n else []
    return values, _reconcile(name, samples, written)


def _reconcile(name: str, samples: pd.DataFrame | None, written: list[list[str]]) -> pd.DataFrame:
    names = [label[-1] for label in written]
    if samples is not None:
        listed = [unquoted(iid) for iid in samples["IID"].tolist()]
        if names != listed and sorted(names) == sorted(listed):
            raise InputError(f"{name} and its .id file order the samples differently. Fix one.")
        return samples
    if not written or len(set(map(tuple, written))) < len(written):
        raise _no_ids(name)
    return pd.DataFrame({"FID": [label[0] for label in written], "IID": names}, dtype=object)


def _make_symmetric(name: str, values: np.ndarray) -> None:
    n = len(values)
    upper_empty = not any(values[i, i + 1 :].any() for i in range(n))
    lower_empty = not any(values[i, :i].any() for i in range(n))
    tiles = spans(n, 512)
    for rows, columns in ((a, b) for i, a in enumerate(tiles) for b in tiles[i:]):
        above, below = values[rows, columns], values[columns, rows].T.copy()
        if np.isinf(above).any() or np.isinf(below).any():
            raise InputError(f"{name} holds an infinite value. Write NA for an unknown one.")
        if upper_empty or lower_empty:
            merged = np.where(above == 0, below, above)
        elif np.array_equal(above, below):
            continue
        else:
            unequal = np.argwhere(differ(above, below))
            if len(unequal):
                i, j = unequal[0] + (rows.start, columns.start)
                raise InputError(
                    f"{name} is not symmetric: row {i + 1}, column {j + 1} is {values[i, j]:g}, "
                    f"and its mirror image {values[j, i]:g}. Check the order of its rows."
                )
            merged = (above + below) / 2
        values[rows, columns], values[columns, rows] = merged, merged.T
