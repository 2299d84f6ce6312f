"""expected/ holds adjclust 0.6.10's merges; the counts are those of its select()."""

from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from ships_cli.blocks.model_selection import broken_stick_k, slope_heuristic_k

EXPECTED = Path(__file__).parent / "expected"


@pytest.mark.parametrize(
    ("table", "by_stick", "by_slope"),
    [
        ("kg_eur_chr22.first3000.r2.h100", 85, 50),
        ("ld_ceph.r2.h100", 33, 12),
        ("ld_ceph.hap-r2.h100", 37, 12),
        ("ld_ceph.dprime.h100", 32, 35),
        ("imr90_chrX_40kb.log1p.h499", 16, 13),
    ],
)
def test_counts_equal_adjclust(table, by_stick, by_slope):
    heights = pd.read_csv(EXPECTED / f"{table}.tsv", sep="\t").HEIGHT.to_numpy()
    assert (broken_stick_k(heights), slope_heuristic_k(heights)) == (by_stick, by_slope)


@pytest.mark.parametrize("select", [broken_stick_k, slope_heuristic_k])
@pytest.mark.parametrize(("items", "blocks"), [(400, 9), (50_000, 700)])
def test_clear_blocks_are_counted(select, items, blocks):
    rng = np.random.default_rng(0)
    noise = np.sort(rng.uniform(0.2, 0.3, items - blocks))
    heights = np.concatenate([noise, np.sort(rng.uniform(20, 30, blocks - 1))])
    assert select(heights) == blocks


@settings(max_examples=60)
@given(st.lists(st.integers(-2, 50), max_size=60))
@pytest.mark.parametrize("select", [broken_stick_k, slope_heuristic_k])
@pytest.mark.filterwarnings("error")
def test_any_heights_give_a_possible_count_whatever_their_unit(select, values):
    heights = np.array(values, dtype=float)
    assert 1 <= select(heights) <= len(heights) + 1
    assert select(heights * 2.0**-60) == select(heights)
