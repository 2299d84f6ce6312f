import numpy as np
import pandas as pd
from hypothesis import given
from hypothesis import strategies as st

from ships_cli.io.tables.writing import format_matrix, format_table
from ships_cli.runtime.parallel import Threads


def lines(frame, threads=1):
    return b"".join(format_table(frame, False, Threads(threads))).decode().splitlines()


def printed(value):
    return "NA" if np.isnan(value) else f"{value:.8g}"


def test_floats_are_rounded_as_python_rounds_them():
    rng, n = np.random.default_rng(0), 20_000
    powers = np.array([float(f"1e{power}") for power in rng.integers(-323, 308, n)])
    usual = 10.0 ** rng.integers(-6, 10, n)
    ties = rng.integers(10**7, 10**8, n) + 0.5
    nudges = 1 + rng.choice([-1e-8, -5e-9, -1e-16, 0, 3e-16], n)
    columns = [
        rng.integers(0, 0x7FF << 52, n).view(float),
        rng.uniform(-9.9, 9.9, n).round(3) * usual,
        ties / 10**7 * powers,
        ties / 10**7 * usual,
        ties * 10.0 ** rng.integers(0, 8, n),
        rng.integers(1, 2**20, n) / 2.0 ** rng.integers(0, 14, n),
        powers * nudges,
        usual * nudges,
        np.resize([0.0, -0.0, np.nan, np.inf, -np.inf, 5e-324, 1.7976931348623157e308], n),
    ]
    values = np.column_stack(columns)
    expected = ["\t".join(map(printed, row)) for row in values.tolist()]
    assert lines(pd.DataFrame(values), threads=3) == expected
    assert format_matrix(values).decode().splitlines() == expected


@given(st.lists(st.tuples(st.floats(), st.integers(1 - 2**63, 2**63 - 1)), min_size=1))
def test_numbers_of_any_size(rows):
    assert lines(pd.DataFrame(rows)) == [f"{printed(real)}\t{whole}" for real, whole in rows]


def test_text_and_missing_cells():
    columns = {
        "text": pd.Series(["é", "\udce9", ""], dtype=object),
        "holes": pd.Series(["a\tb\n", None, 7], dtype=object),
        "levels": pd.Categorical(["x", None, "x"]),
        "nullable": pd.array([1, None, 3], "Int64"),
        "flags": [True, False, True],
        "single": np.array([np.nan, 0.1, 100], np.float32),
    }
    assert b"".join(format_table(pd.DataFrame(columns))).splitlines() == [
        b"text\tholes\tlevels\tnullable\tflags\tsingle",
        b"\xc3\xa9\ta b \tx\t1\t1\tNA",
        b"\xe9\tNA\tNA\tNA\t0\t0.1",
        b"\t7\tx\t3\t1\t100",
    ]
