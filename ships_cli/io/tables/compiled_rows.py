"""Rows of TSV through compiled code, for tables with so many numbers that loading it pays."""

from collections.abc import Callable, Sequence

import numpy as np

from ships_cli.kernels import text as kernel


def _kind(values: np.ndarray) -> int:
    if values.dtype.kind in "iub" and values.dtype != np.uint64:
        return kernel.INTEGER
    if values.dtype.kind != "f":
        return kernel.TEXT
    size = np.abs(values)
    extreme = (size >= kernel.LARGEST_REAL) | ((size < kernel.SMALLEST_REAL) & (size > 0))
    return kernel.TEXT if extreme.any() else kernel.REAL


def compiled_rows(columns: Sequence[np.ndarray], as_text: Callable[[np.ndarray], list[str]]) -> str:
    """`as_text` gives the cells of a column that the kernel does not format."""
    kinds = np.array([_kind(values) for values in columns])
    reals = np.empty((len(columns), len(columns[0])))
    integers, text = reals.view(np.int64), bytearray()
    cursors = np.zeros(len(columns), np.int64)
    for index, values in enumerate(columns):
        if kinds[index] == kernel.TEXT:
            cursors[index] = len(text)
            text += "\0".join(as_text(values)).encode(errors="surrogatepass") + b"\0"
        else:
            (reals if kinds[index] == kernel.REAL else integers)[index] = values
    out = np.empty(len(text) + reals.size * kernel.CELL_BYTES, np.uint8)
    length = kernel.format_rows(kinds, integers, reals, np.frombuffer(text, np.uint8), cursors, out)
    return str(out[:length].data, "utf-8", "surrogatepass")
