"""Tables written as TSV."""

from collections.abc import Iterator
from itertools import chain
from pathlib import Path
from typing import TextIO

import numpy as np
import pandas as pd

from ships_cli.io.tables.reading import ODD_BYTES
from ships_cli.runtime.parallel import spans

_CELLS_PER_WRITE = 1 << 18
_COMPILED_FLOATS = 1 << 18  # in a table; fewer do not repay loading the compiled formatter


def open_text(path: Path) -> TextIO:
    return path.open("w", encoding="utf-8", errors=ODD_BYTES, newline="\n")


def write_table(path: Path, frame: pd.DataFrame, header: bool = True) -> None:
    with open_text(path) as file:
        file.writelines(format_table(frame, header))


def format_table(frame: pd.DataFrame, header: bool = True) -> Iterator[str]:
    """TSV in pieces, with NA for missing; several times faster than `DataFrame.to_csv`."""
    if header:
        yield "\t".join(map(str, frame.columns)) + "\n"
    pieces = spans(len(frame), max(1, _CELLS_PER_WRITE // max(len(frame.columns), 1)))
    if len(frame) * sum(dtype.kind == "f" for dtype in frame.dtypes) >= _COMPILED_FLOATS:
        from ships_cli.io.tables.compiled_rows import compiled_rows

        arrays = [
            column.to_numpy() if isinstance(column.dtype, np.dtype) else _printed(column)
            for _, column in frame.items()
        ]
        for span in pieces:
            yield compiled_rows([values[span] for values in arrays], _cells)
        return
    columns = [_printable(column) for _, column in frame.items()]
    line = "\t".join(pattern for pattern, _ in columns) + "\n"
    for span in pieces:
        rows = zip(*(values[span].tolist() for _, values in columns), strict=True)
        yield line * (span.stop - span.start) % tuple(chain.from_iterable(rows))


def _printable(column: pd.Series) -> tuple[str, np.ndarray]:
    pattern = {"f": "%.8g", "i": "%d", "u": "%d", "b": "%d"}.get(column.dtype.kind, "%s")
    values = column.to_numpy()
    missing = pd.isna(values)
    if not missing.any():
        return pattern, values
    cells = np.full(len(column), "NA", object)
    present = column[~missing].to_numpy()
    cells[~missing] = present if pattern == "%s" else [pattern % x for x in present.tolist()]
    return "%s", cells


def _printed(column: pd.Series) -> np.ndarray:
    pattern, values = _printable(column)
    return np.array([pattern % (value,) for value in values.tolist()], object)


def _cells(values: np.ndarray) -> list[str]:
    if pd.api.types.infer_dtype(values, skipna=False) != "string":
        values = _printed(pd.Series(values, dtype=values.dtype))
    return values.tolist()
