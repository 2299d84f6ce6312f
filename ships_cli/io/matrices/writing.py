"""Symmetric float32 matrices, written from panels as these are computed."""

from collections.abc import Callable, Iterable, Iterator
from pathlib import Path

import numpy as np

from ships_cli.io.tables.writing import CELLS_PER_PIECE, format_line, format_matrix
from ships_cli.runtime.parallel import Threads, spans

Panel = tuple[slice, slice, np.ndarray]  # its rows, its columns and their values
Finished = Callable[[int], object]  # is told how many of the file's first bytes are final

_BAND = 256  # rows


def write_panels(
    path: Path, n: int, panels: Iterable[Panel], npy: bool, threads: Threads, finished: Finished
) -> None:
    """Write the squares on and above the diagonal, which come row by row, and their mirrors."""
    with path.open("wb") as file:
        if npy:
            header = {"descr": "<f4", "fortran_order": False, "shape": (n, n)}
            np.lib.format.write_array_header_1_0(file, header)
        start = file.tell()

        def put(first_row: int, first_column: int, band: np.ndarray) -> None:
            for row, values in enumerate(band, first_row):
                file.seek(start + 4 * (row * n + first_column))
                file.write(values)

        def write(rows: slice, columns: slice, values: np.ndarray) -> Iterator[int]:
            for band in spans(len(values), _BAND):
                put(rows.start + band.start, columns.start, values[band])
                if columns.stop == n:
                    file.flush()
                    yield start + 4 * (rows.start + band.stop) * n
            if rows != columns:
                for band in spans(values.shape[1], _BAND):
                    put(columns.start + band.start, rows.start, _transposed(values[:, band]))

        threads.follow(lambda panel: threads.follow(finished, write(*panel)), panels)


def _transposed(values: np.ndarray) -> np.ndarray:
    """In squares that fit the cache, which halves the time."""
    result = np.empty(values.shape[::-1], values.dtype)
    for rows in spans(len(values), _BAND):
        result[:, rows] = values[rows].T
    return result


def write_as_text(
    path: Path, raw: Path, names: list[str], threads: Threads, finished: Finished
) -> None:
    """A square of raw float32 as TSV, under a header of names."""
    n = len(names)
    with path.open("wb") as file, raw.open("rb") as source:
        bands = (
            np.fromfile(source, np.float32, (rows.stop - rows.start) * n).reshape(-1, n)
            for rows in spans(n, max(CELLS_PER_PIECE // n, 1))
        )

        def append(text: bytes) -> int:
            file.write(text)
            file.flush()
            return file.tell()

        append(format_line(names))
        threads.follow(finished, map(append, threads.map(format_matrix, bands)))
