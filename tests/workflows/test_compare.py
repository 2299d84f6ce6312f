import tracemalloc

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from sklearn.metrics import adjusted_rand_score

import ships_cli
from ships_cli.population.compare import compare_labels
from ships_cli.workflows.compare.function import format_comparison


@given(st.lists(st.tuples(st.sampled_from("abcd"), st.sampled_from("wxyz")), min_size=1))
def test_the_table_counts_each_pair_of_labels(pairs):
    first, second = zip(*pairs, strict=True)
    found = ships_cli.compare(first, second)
    expected = pd.crosstab(np.array(first), np.array(second))
    assert (
        found.table.loc[expected.index, expected.columns].to_numpy().tolist()
        == expected.to_numpy().tolist()
    )
    assert found.table.sum(axis=1).is_monotonic_decreasing
    assert (np.diff(found.table.to_numpy().argmax(axis=0)) >= 0).all()
    printed = b"".join(format_comparison(found)).decode().partition("\n")[2]
    assert printed == found.table.to_csv(sep="\t", index_label="LABEL")


def test_memory_follows_the_samples_and_not_the_table():
    labels = np.arange(10_000)
    ships_cli.compare([1], [1])  # loads the libraries
    tracemalloc.start()
    found = ships_cli.compare(labels, labels[::-1])
    rows = format_comparison(found)
    lengths = [next(rows).count(b"\t") for _ in range(4)]
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert (found.ari, lengths) == (1, [1, 10_000, 10_000, 10_000])
    assert peak < 20e6


@given(
    st.lists(st.tuples(st.sampled_from("abc"), st.sampled_from("wxyz")), min_size=1, max_size=30)
)
def test_ari_equals_scikit_learn(pairs):
    first, second = np.array(pairs, object).T
    assert compare_labels(first, second).ari == pytest.approx(adjusted_rand_score(first, second))
