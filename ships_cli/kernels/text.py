"""Rows of TSV, byte for byte as Python's %d and %.8g give them."""

import math

import numpy as np

from ships_cli.kernels.jit import helper, kernel

INTEGER, REAL, TEXT = 0, 1, 2
CELL_BYTES = 21  # the longest number, and its tab
# Here the power of ten that leaves eight digits before the point is itself a double.
SMALLEST_REAL, LARGEST_REAL = 1e-13, 1e7

_DIGITS = 8
_TENS = 10.0 ** np.arange(23)
_ZERO, _MINUS, _POINT, _TAB, _NEWLINE, _N, _A, _E = b"0-.\t\nNAe"


@helper
def _put_digits(out: np.ndarray, at: int, value: int, count: int) -> int:
    rest = np.uint64(value)
    for place in range(at + count - 1, at - 1, -1):
        out[place] = np.uint64(_ZERO) + rest % np.uint64(10)
        rest //= np.uint64(10)
    return at + count


@helper
def _put_integer(out: np.ndarray, at: int, value: int) -> int:
    out[at] = _MINUS
    count, rest = 1, np.uint64(abs(value))
    while rest >= np.uint64(10):
        count, rest = count + 1, rest // np.uint64(10)
    return _put_digits(out, at + (value < 0), abs(value), count)


@helper
def _rounded_product(a: float, b: float) -> int:
    """Where the double product is a tie, Dekker's error term says on which side it really is."""
    product = a * b
    nearest = np.rint(product)
    if abs(product - nearest) == 0.5:
        a_high, b_high = a * 134217729.0, b * 134217729.0
        a_high, b_high = a_high - (a_high - a), b_high - (b_high - b)
        a_low, b_low = a - a_high, b - b_high
        error = a_high * b_high - product + a_high * b_low + a_low * b_high + a_low * b_low
        if error != 0:
            nearest = product + math.copysign(0.5, error)
    return int(nearest)


@helper
def _put_real(out: np.ndarray, at: int, value: float) -> int:
    if math.isnan(value):
        out[at], out[at + 1] = _N, _A
        return at + 2
    out[at] = _MINUS
    at, value = at + (math.copysign(1.0, value) < 0), abs(value)
    if value == 0:
        out[at] = _ZERO
        return at + 1
    shift = 0
    while value * _TENS[shift] < _TENS[_DIGITS - 1]:
        shift += 1
    digits, count = _rounded_product(value, _TENS[shift]), _DIGITS
    if digits == _TENS[_DIGITS]:
        digits, shift = digits // 10, shift - 1
    exponent = _DIGITS - 1 - shift
    whole = exponent + 1 if exponent >= 0 else 1
    if -4 <= exponent < 0:
        count -= exponent  # leading zeros
    end = _put_digits(out, at + 1, digits, count)
    for place in range(at, at + whole):
        out[place] = out[place + 1]
    out[at + whole] = _POINT
    while out[end - 1] == _ZERO:
        end -= 1
    end -= out[end - 1] == _POINT
    if exponent < -4:
        out[end], out[end + 1] = _E, _MINUS
        end = _put_digits(out, end + 2, -exponent, 2)
    return end


@kernel
def format_rows(
    kinds: np.ndarray,
    integers: np.ndarray,
    reals: np.ndarray,
    text: np.ndarray,
    cursors: np.ndarray,
    out: np.ndarray,
) -> int:
    """Write the rows to `out` and return their length.

    `integers` and `reals` are one array (columns, rows), seen as either type. The cells of a TEXT
    column follow each other in `text` from the column's cursor, each ended by a zero byte.
    """
    at = 0
    for row in range(reals.shape[1]):
        for column in range(len(kinds)):
            if kinds[column] == INTEGER:
                at = _put_integer(out, at, integers[column, row])
            elif kinds[column] == REAL:
                at = _put_real(out, at, reals[column, row])
            else:
                cursor = cursors[column]
                while text[cursor] != 0:
                    out[at] = text[cursor]
                    at, cursor = at + 1, cursor + 1
                cursors[column] = cursor + 1
            out[at] = _TAB
            at += 1
        out[at - 1] = _NEWLINE
    return at
