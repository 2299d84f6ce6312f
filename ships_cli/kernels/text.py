"""Rows of TSV, byte for byte as Python's %d and %.8g give them."""

import math

import numpy as np

from ships_cli.kernels.jit import helper, inlined, kernel

INTEGER, REAL, TEXT = 0, 1, 2
NO_INTEGER = -(2**63)  # written as NA
CELL_BYTES = 21  # the longest number, and its tab

_DIGITS = 8
_TOO_MANY = 10**_DIGITS  # here, since a power in a kernel is slow to compile
_LOWEST_SHIFT, _HIGHEST_SHIFT = -302, 332  # of the decimal point, over all doubles
_ZERO, _MINUS, _PLUS, _POINT, _SPACE, _TAB, _NEWLINE, _RETURN = b"0-+. \t\n\r"
_ZEROS, _ZERO_POINT = (int.from_bytes(word, "little") for word in (b"00000000", b"0.000000"))
_N, _A, _E, _SMALL_I, _SMALL_N, _SMALL_F = b"NAeinf"


def _power_of_ten(shift: int) -> tuple[float, float, float]:
    """10**shift as 2**shift * (high + low): exact to 32 digits, and no factor overflows."""
    top, bottom = (5**shift, 1) if shift >= 0 else (1, 5**-shift)
    high = top / bottom
    high_top, high_bottom = high.as_integer_ratio()
    return 2.0**shift, high, (top * high_bottom - high_top * bottom) / (bottom * high_bottom)


_TENS = np.array([_power_of_ten(shift) for shift in range(_LOWEST_SHIFT, _HIGHEST_SHIFT + 1)])


@inlined
def _times_ten_to(value: float, shift: int) -> float:
    row = np.uint64(shift - _LOWEST_SHIFT)
    return value * _TENS[row, 0] * _TENS[row, 1]


@helper
def _round_near_tie(value: float, shift: int) -> float:
    """Dekker's exact product says on which side of the half value * 10**shift really lies."""
    row = shift - _LOWEST_SHIFT
    a, b = value * _TENS[row, 0], _TENS[row, 1]
    a_high, b_high = a * 134217729.0, b * 134217729.0
    a_high, b_high = a_high - (a_high - a), b_high - (b_high - b)
    a_low, b_low = a - a_high, b - b_high
    product = a * b
    error = a_high * b_high - product + a_high * b_low + a_low * b_high + a_low * b_low
    half = np.floor(product) + 0.5
    beyond = product - half + (error + a * _TENS[row, 2])
    return np.rint(half) if abs(beyond) < 1e-21 else half + math.copysign(0.5, beyond)


@inlined
def _put_digits(out: np.ndarray, at: int, value: int, count: int) -> int:
    rest = np.uint64(value)
    for place in range(count):
        out[np.uint64(at + count - 1 - place)] = np.uint64(_ZERO) + rest % np.uint64(10)
        rest //= np.uint64(10)
    return at + count


@inlined
def _put_integer(out: np.ndarray, at: int, value: int) -> int:
    out[at] = _MINUS
    count, rest = 1, np.uint64(abs(value))
    while rest >= np.uint64(10):
        count, rest = count + 1, rest // np.uint64(10)
    return _put_digits(out, at + (value < 0), abs(value), count)


@inlined
def _spread_digits(value: int) -> int:
    """Eight decimal digits, one a byte, the first lowest. Each step halves all groups at once."""
    high = value * 109951163 >> 40  # // 10,000
    word = high | (value - high * 10_000) << 32
    high = word * 10486 >> 20 & 0x7F0000007F  # // 100
    word = high | (word - high * 100) << 16
    high = word * 103 >> 10 & 0xF000F000F000F  # // 10
    return high | (word - high * 10) << 8


@inlined
def _put_word(out: np.ndarray, at: int, word: int) -> None:
    for place in range(8):
        out[np.uint64(at + place)] = word >> 8 * place


@inlined
def _put_positive(out: np.ndarray, at: int, value: float, binary_exponent: int) -> int:
    shift = _DIGITS - 1 - (binary_exponent * 78913 >> 18)  # 78913 / 2**18 is log10(2)
    shift -= _times_ten_to(value, shift) >= _TOO_MANY
    while binary_exponent == -1023 and _times_ten_to(value, shift) < _TOO_MANY // 10:
        shift += 1  # a subnormal number is smaller than its exponent says
    scaled = _times_ten_to(value, shift)
    digits = int(scaled + 0.5)
    if abs(scaled - digits) > 0.499999:
        digits = int(_round_near_tie(value, shift))
    if digits == _TOO_MANY:
        digits, shift = digits // 10, shift - 1
    exponent = _DIGITS - 1 - shift
    fixed = -4 <= exponent < _DIGITS
    word, count = _spread_digits(digits), _DIGITS
    while word >> 8 * (count - 1) == 0:  # trailing zeros
        count -= 1
    word |= _ZEROS
    if fixed and exponent < 0:
        _put_word(out, at, _ZERO_POINT)
        _put_word(out, at + 1 - exponent, word)
        return at + 1 - exponent + count
    whole = exponent + 1 if fixed else 1
    _put_word(out, at, word)
    _put_word(out, at + whole, word >> 8 * (whole - 1) & -256 | _POINT)
    end = at + (count + 1 if count > whole else whole)
    if fixed:
        return end
    out[end], out[end + 1] = _E, _MINUS if exponent < 0 else _PLUS
    return _put_digits(out, end + 2, abs(exponent), 2 + (abs(exponent) >= 100))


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

    `integers` and `reals` are one array (rows, columns), seen as either type. The cells of a TEXT
    column follow each other in `text` from the column's cursor, each ended by a zero byte.
    """
    at = 0
    for row in range(len(reals)):
        for column in range(len(kinds)):
            kind, bits, value = kinds[column], integers[row, column], reals[row, column]
            if kind == TEXT:
                cursor = cursors[column]
                while text[np.uint64(cursor)] != 0:
                    byte = text[np.uint64(cursor)]
                    out[np.uint64(at)] = _SPACE if _TAB <= byte <= _RETURN else byte
                    at, cursor = at + 1, cursor + 1
                cursors[column] = cursor + 1
            elif math.isnan(value) if kind == REAL else bits == NO_INTEGER:
                out[at], out[at + 1] = _N, _A
                at += 2
            elif kind == INTEGER:
                at = _put_integer(out, at, bits)
            else:
                out[at] = _MINUS
                at += bits < 0
                if value == 0:
                    out[at] = _ZERO
                    at += 1
                elif math.isinf(value):
                    out[at], out[at + 1], out[at + 2] = _SMALL_I, _SMALL_N, _SMALL_F
                    at += 3
                else:
                    at = _put_positive(out, at, abs(value), (bits >> 52 & 2047) - 1023)
            out[at] = _TAB
            at += 1
        out[at - 1] = _NEWLINE
    return at
