"""Tables written as TSV: numbers to eight significant digits, and NA for missing."""

from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import TextIO

import numpy as np
import pandas as pd

from ships_cli.io.tables.reading import ODD_BYTES
from ships_cli.runtime.parallel import SERIAL, Threads, spans

CELLS_PER_PIECE = 1 << 16


def open_text(path: Path) -> TextIO:
    return path.open("w", encoding="utf-8", errors=ODD_BYTES, newline="\n")


def write_table(
    path: Path, frame: pd.DataFrame, header: bool = True, threads: Threads = SERIAL
) -> None:
    with path.open("wb") as file:
        file.writelines(format_table(frame, header, threads))


def format_table(
    frame: pd.DataFrame, header: bool = True, threads: Threads = SERIAL
) -> Iterator[bytes]:
    """TSV in pieces; some twenty times faster than `DataFrame.to_csv`."""
    from ships_cli.kernels.text import INTEGER, NO_INTEGER, REAL, TEXT  # loads numba

    def plain(column: pd.Series) -> tuple[int, np.ndarray]:
        if column.dtype.kind == "f":
            return REAL, column.to_numpy(na_value=np.nan)
        if column.dtype.kind not in "iub":
            return TEXT, np.asarray(column, object)
        if isinstance(column.dtype, np.dtype):
            return INTEGER, column.to_numpy()
        return INTEGER, column.to_numpy(np.int64, na_value=NO_INTEGER)

    columns = [plain(column) for _, column in frame.items()]
    kinds = np.array([kind for kind, _ in columns])

    def piece(rows: slice) -> bytes:
        cells = np.empty((rows.stop - rows.start, len(columns)))
        text, cursors = bytearray(), np.zeros(len(columns), np.int64)
        for place, (kind, values) in enumerate(columns):
            if kind == TEXT:
                cursors[place] = len(text)
                text += _joined(values[rows]).encode(errors=ODD_BYTES) + b"\0"
            else:
                (cells if kind == REAL else cells.view(np.int64))[:, place] = values[rows]
        return _format_rows(kinds, cells, text, cursors)

    if header:
        yield format_line(frame.columns)
    if columns:
        yield from threads.map(piece, spans(len(frame), max(CELLS_PER_PIECE // len(columns), 256)))


def format_line(cells: Iterable[object]) -> bytes:
    return "\t".join(map(str, cells)).encode(errors=ODD_BYTES) + b"\n"


def format_matrix(values: np.ndarray) -> bytes:
    """Rows of floats."""
    from ships_cli.kernels.text import REAL

    kinds = np.full(values.shape[1], REAL)
    return _format_rows(kinds, np.array(values, float, order="C"), bytearray(), kinds)


def _format_rows(
    kinds: np.ndarray, cells: np.ndarray, text: bytearray, cursors: np.ndarray
) -> bytes:
    from ships_cli.kernels.text import CELL_BYTES, format_rows

    out = np.empty(len(text) + cells.size * CELL_BYTES, np.uint8)
    letters = np.frombuffer(text, np.uint8)
    return out[: format_rows(kinds, cells.view(np.int64), cells, letters, cursors, out)].tobytes()


def _joined(values: np.ndarray) -> str:
    try:
        return "\0".join(values.tolist())
    except TypeError:  # not all are text
        return "\0".join(map(str, np.where(pd.isna(values), "NA", values).tolist()))
