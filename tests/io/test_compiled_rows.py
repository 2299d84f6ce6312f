import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

from ships_cli.io.tables import writing as tables


def assert_same_text(frame):
    plain = "".join(tables.format_table(frame))
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(tables, "_COMPILED_FLOATS", 0)
        assert "".join(tables.format_table(frame)).split("\n") == plain.split("\n")


def test_floats_are_rounded_as_python_rounds_them():
    rng = np.random.default_rng(0)
    powers = 10.0 ** rng.integers(-12, 7, 10_000)
    ties = (rng.integers(10**7, 10**8, 10_000) + 0.5) / 10**7
    columns = {
        "any": rng.uniform(-9.9, 9.9, 10_000).round(3) * powers,
        "near ties": ties * powers,
        "exact ties": rng.integers(1, 2**20, 10_000) / 2.0 ** rng.integers(0, 14, 10_000),
        "near powers": powers * (1 + rng.choice([-1e-8, -5e-9, -1e-16, 0, 3e-16], 10_000)),
        "single": rng.random(10_000, np.float32),
    }
    frame = pd.DataFrame(columns)
    assert_same_text(frame.where(frame.abs() > 1e-12, -0.0))


@given(st.lists(st.tuples(st.floats(), st.integers(-(2**63), 2**63 - 1)), min_size=1))
def test_numbers_of_any_size(rows):
    assert_same_text(pd.DataFrame(rows))


def test_text_and_missing_cells():
    columns = {
        "text": pd.Series(["é", "\udce9", ""], dtype=object),
        "holes": pd.Series(["a", None, 7], dtype=object),
        "nullable": pd.array([1, None, 3], "Int64"),
        "flags": [True, False, True],
        "floats": [np.nan, 0.5, 100.0],
    }
    assert_same_text(pd.DataFrame(columns))
