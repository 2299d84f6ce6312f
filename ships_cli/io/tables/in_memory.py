"""Frames, series, arrays, mappings and lists from the Python API, as rows of text."""

from collections.abc import Iterable, Iterator, Mapping, Set
from typing import Any

import numpy as np
import pandas as pd

from ships_cli.errors import InputError
from ships_cli.io.tables.id_matching import Layout, Roster, id_columns
from ships_cli.io.tables.reading import Row, compact
from ships_cli.runtime.parallel import spans

_CELLS_PER_PIECE = 1 << 16
_ARRAYS = (np.ndarray, pd.Series, pd.DataFrame)


def as_frame(source: Iterable[Any], role: str, roster: Roster | None = None) -> pd.DataFrame:
    """An index that has a name, or holds text, becomes ID columns."""
    by_key = isinstance(source, Mapping) and not any(map(np.ndim, source.values()))
    try:
        frame = pd.DataFrame(pd.Series(source) if by_key else source)
    except (ValueError, TypeError) as error:
        raise InputError(f"{role} is neither a file name nor a table ({error}).") from error
    index = frame.index
    frame = frame.set_axis(list(map(str, frame.columns)), axis=1)
    if has_ids(frame):
        return frame
    if id_columns([str(name) for name in index.names])[1] is not None:
        return frame.reset_index()
    if index.nlevels <= 2 and (by_key or _holds_ids(index.get_level_values(-1), role, roster)):
        return frame.rename_axis(["FID", "IID"][-index.nlevels :]).reset_index()
    return frame


def _holds_ids(index: pd.Index, role: str, roster: Roster | None) -> bool:
    meant = index.name is not None or index.inferred_type == "string"
    if roster is None or (not meant and index.equals(pd.RangeIndex(len(index)))):
        return meant
    names, samples = list(map(_text, index.tolist())), [name for _, name in roster.ids]
    known = sum(name in roster.by_name for name in names)
    if meant:  # the samples of an array have made-up names, which no index can match
        return known > 0 or samples != [f"s{i + 1}" for i in range(len(samples))]
    if 2 * known > len(names) and names != samples:
        raise InputError(
            f"The index of {role} may hold sample IDs or row numbers. For IDs, name it with "
            ".rename_axis('IID'); for rows in the samples' order, pass .to_numpy()."
        )
    return False


def has_ids(frame: pd.DataFrame) -> bool:
    return id_columns(list(frame.columns))[1] is not None


def frame_layout(frame: pd.DataFrame) -> Layout:
    """Without ID columns, `sample` is -1."""
    header = list(frame.columns)
    family, sample = id_columns(header)
    rows = [compact(Row(line, fields)) for line, fields in enumerate(_text_rows(frame), 1)]
    return (
        Layout(None, -1, header, rows) if sample is None else Layout(family, sample, header, rows)
    )


def _text_rows(frame: pd.DataFrame) -> Iterator[list[str]]:
    for piece in spans(len(frame), max(_CELLS_PER_PIECE // max(frame.shape[1], 1), 1)):
        cells = frame.iloc[piece].to_numpy(object, copy=True)
        cells[pd.isna(cells)] = "NA"
        yield from ([_text(cell) for cell in row] for row in cells.tolist())


def _text(cell: object) -> str:
    """pandas makes floats of whole numbers when one is missing; as labels they stay whole."""
    return str(cell).removesuffix(".0") if isinstance(cell, float) else str(cell).strip()


def listed(source: Iterable[Any], role: str) -> list[Any]:
    """A list of samples or variants as JSON holds it: IDs, [FID, IID] pairs, or a mask."""
    ordered = sorted(source, key=str) if isinstance(source, Set) else source
    frame = as_frame(ordered if isinstance(ordered, _ARRAYS) else list(ordered), role)
    if frame.shape[1] == 1 and frame.dtypes.iloc[0].kind == "b":
        return frame.iloc[:, 0].tolist()
    if isinstance(source, pd.Series):  # a mask whose index has the IDs, or else the IDs themselves
        frame = frame[source.to_numpy()] if source.dtype.kind == "b" else source.to_frame("IID")
    places = [place for place in id_columns(list(frame.columns)) if place is not None]
    rows = _text_rows(frame.iloc[:, places if has_ids(frame) else slice(2)])
    return [row if len(row) > 1 else row[0] for row in rows]
