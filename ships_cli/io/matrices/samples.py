"""Square matrices over samples: ours, PLINK's and GCTA's, with their IDs."""

import os
from dataclasses import dataclass
from itertools import product
from math import isqrt
from pathlib import Path

import numpy as np
import pandas as pd

from ships_cli.errors import InputError
from ships_cli.io.genotypes.plink_tables import read_samples
from ships_cli.io.matrices.square import Reserve, Square, load_array, read_square
from ships_cli.io.matrices.stores import differ, filled_above
from ships_cli.io.matrices.text import open_table
from ships_cli.io.paths import PathLike
from ships_cli.io.results.files import has_results, load_results
from ships_cli.io.tables.reading import unquoted
from ships_cli.runtime.parallel import spans

ENDINGS = {"tsv": ".tsv", "npy": ".npy", "plink": ".mibs.bin"}

# PLINK 1.9 leaves zeros or stale values on the diagonals of some of its binary squares.
_DIAGONALS = {".mibs.bin": 1, ".mdist.bin": 0, ".dist.bin": 0}


@dataclass(frozen=True)
class SampleMatrix:
    values: np.ndarray  # symmetric float32
    samples: pd.DataFrame
    n_snps: int | None  # known for our own allele sharing


def id_file(path: PathLike) -> Path | None:
    """FILE.id, or the same with one or two suffixes taken off first."""
    once = Path(path).with_suffix("")
    names = (Path(f"{stem}.id") for stem in (path, once, once.with_suffix("")))
    return next((name for name in names if name.is_file()), None)


def read_sample_matrix(path: PathLike, reserve: Reserve = lambda n_rows: None) -> SampleMatrix:
    name = os.fspath(path)
    if not Path(name).is_file():
        raise InputError(f"{name} does not exist. Name the matrix file itself.")
    if ".king" in Path(name).suffixes:
        raise InputError(
            f"{name} holds KING kinships, which are not distances. Give a .mibs or .rel."
        )
    if name.endswith(".grm.N.bin"):
        raise InputError(f"{name} counts the SNPs of each pair. Give the .grm.bin beside it.")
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
        reserve(len(samples))
        values = _read_npy(name) if name.endswith(".npy") else _read_raw(name, len(samples))
    else:
        size = None if samples is None else len(samples)
        square = read_square(open_table(name), np.float32, reserve, size, named=True)
        values, samples = square.values, _reconcile(name, samples, square)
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
    return np.array(load_array(name), np.float32, order="C")


def _read_raw(name: str, n: int) -> np.ndarray:
    """A square, or a lower triangle with or without its diagonal, in 4 or 8 bytes a value."""
    size = Path(name).stat().st_size
    # PLINK 1.9 may add a few zeros to the triangle of a .mdist.bin, which has no diagonal.
    padded = name.endswith(".mdist.bin")
    for lengths, width in product((np.full(n, n), np.arange(n), np.arange(1, n + 1)), (8, 4)):
        needed = width * int(lengths.sum())
        fits = 0 < needed <= size <= needed + padded * needed // 2
        if fits and not np.fromfile(name, np.uint8, offset=needed).any():
            square = np.zeros((n, n), np.float32)
            with Path(name).open("rb") as file:
                for row, length in zip(square, lengths, strict=True):
                    row[:length] = np.fromfile(file, f"<f{width}", length)
            for ending, diagonal in _DIAGONALS.items():
                if name.endswith(ending):
                    np.fill_diagonal(square, diagonal)
            return square
    raise InputError(
        f"{name} has {size} bytes, which fits {isqrt(size // 4)} samples but not the {n} of its "
        ".id file. Check that the two belong together."
    )


def _reconcile(name: str, samples: pd.DataFrame | None, square: Square) -> pd.DataFrame:
    written = [row.fields for row in square.labels if row.fields] or [[c] for c in square.header]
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
    upper, lower = filled_above(values), filled_above(values.T)
    tiles = spans(n, 512)
    for rows, columns in ((a, b) for i, a in enumerate(tiles) for b in tiles[i:]):
        above, below = values[rows, columns], values[columns, rows].T.copy()
        if np.isinf(above).any() or np.isinf(below).any():
            raise InputError(f"{name} holds an infinite value. Write NA for an unknown one.")
        if upper != lower:
            merged = above if upper else below
            if rows == columns:
                merged = np.where(np.tri(len(merged), dtype=bool), merged.T, merged)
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
