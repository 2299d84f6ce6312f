"""The geometry behind the figures."""

from itertools import pairwise

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.cluster import hierarchy

from ships_cli.report.cluster_layout import ClusterLayout, composition
from ships_cli.report.colouring import Colouring
from ships_cli.report.dendrogram import links
from ships_cli.report.style import DISTINCT, colour, readable, spaced
from ships_cli.workflows.report.region import parse_region


def nested_partitions(samples, max_k, seed):
    """Random splits, named by falling size as the saved tables are."""
    rng = np.random.default_rng(seed)
    groups, columns = np.zeros(samples, int), {}
    for k in range(1, max_k + 1):
        ranks = np.argsort(np.argsort(-np.bincount(groups), kind="stable"))
        columns[f"K{k}"] = [f"C{rank + 1}" for rank in ranks[groups]]
        members = np.flatnonzero(groups == rng.choice(np.flatnonzero(np.bincount(groups) > 1)))
        groups[rng.permutation(members)[: rng.integers(1, len(members))]] = k
    return pd.DataFrame(columns)


@given(max_k=st.integers(1, 14), seed=st.integers(0, 999), data=st.data())
def test_the_layout_keeps_every_partition_in_one_piece(max_k, seed, data):
    k = data.draw(st.integers(1, max_k))
    pruning = nested_partitions(40, max_k, seed)
    layout = ClusterLayout.of(pd.DataFrame({"CLUSTER": pruning[f"K{k}"]}), pruning)
    assert [layout.names[index] for index in layout.cluster_of] == list(pruning[f"K{k}"])
    assert list(np.diff(layout.edges(k))) == list(layout.sizes)
    for level in range(1, max_k + 1):
        assert sorted(np.diff(layout.edges(level))) == sorted(pruning[f"K{level}"].value_counts())
    assert len(set(layout.looks)) == k
    for level in range(1, k + 1):
        colours = [colour(layout.looks[leader]) for leader in layout.leaders(level)]
        assert all(left != right for left, right in pairwise(colours))
    assert sorted(layout.parted_at) == list(range(2, k + 1))
    for index, level in enumerate(layout.parted_at):
        pair = pruning[np.isin(layout.cluster_of, [index, index + 1])].nunique()
        assert (pair[f"K{level - 1}"], pair[f"K{level}"]) == (1, 2)


@given(seed=st.integers(0, 999))
def test_the_other_levels_line_up_with_the_clusters(seed):
    pruning = nested_partitions(40, 12, seed)
    table = pruning[["K3", "K6", "K10"]].set_axis(["BROAD", "CLUSTER", "FINE"], axis=1)
    layout, by_cluster = ClusterLayout.of(table, pruning), table.groupby("CLUSTER")
    broad = [name for name, first, last in layout.broad_groups() for _ in range(first, last + 1)]
    assert broad == by_cluster["BROAD"].first()[layout.names].str.replace("C", "B").tolist()
    assert layout.fine_counts().tolist() == by_cluster["FINE"].nunique()[layout.names].tolist()


@given(leaves=st.integers(2, 30), seed=st.integers(0, 999))
def test_the_dendrogram_equals_scipys(leaves, seed):
    gaps = np.random.default_rng(seed).uniform(1, 2, leaves - 1)
    merges = hierarchy.linkage(np.concatenate([[0], gaps.cumsum()])[:, None], "single")
    drawn = hierarchy.dendrogram(merges, no_plot=True)
    ours = links(np.argsort(gaps) + 1, np.sort(gaps))
    # scipy orders the leaves its own way, so compare the heights that each link joins.
    expected = sorted((top, *sorted([a, b])) for a, top, _, b in drawn["dcoord"])
    found = sorted((top, *sorted([a, b])) for a, top, _, b in ours[..., 1])
    assert np.array(found) == pytest.approx(np.array(expected))


def test_a_merge_stands_midway_and_never_below_its_parts():
    assert links(np.array([2, 1]), np.array([0.9, 0.4]))[1].tolist() == [
        *([0, 0], [0, 0.9], [1.5, 0.9], [1.5, 0.9])
    ]


def test_no_two_labels_look_alike_and_the_rarest_share_grey():
    labels = pd.Series([f"L{i}" for i in range(70) for _ in range(1 + (i < DISTINCT))] + [None])
    pruning = nested_partitions(len(labels), 3, 0)
    groups = Colouring.from_labels(
        labels, ClusterLayout.of(pd.DataFrame({"CLUSTER": pruning.K3}), pruning).cluster_of
    )
    assert len({style[2:] for style in groups.styles()}) == DISTINCT + 1
    assert (groups.group_of < 0).sum() == 70 - DISTINCT + 1
    assert composition(pd.Series([*"aaabbcd"]), 2) == "a (3), b (2), other (2)"


def test_crowded_names_give_way_to_weightier_ones():
    assert spaced(np.array([0, 0.5, 1.2, 3]), np.array([1, 9, 1, 1]), 1) == [1, 3]


def test_odd_bytes_become_visible_text():
    assert readable("Bogot\udce1\x07 é") == "Bogot\ufffd\ufffd é"


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("22", ("22", 0, np.inf)),
        ("chr2:1,000-2,500", ("chr2", 1000, 2500)),
        ("2:136.1-137Mb", ("2", 136_100_000, 137_000_000)),
        ("X:900kb–1.1 MB", ("X", 900_000, 1_100_000)),
        ("HLA-A*01:01:5-9", ("HLA-A*01:01", 5, 9)),
    ],
)
def test_regions_as_people_write_them(text, expected):
    assert parse_region(text) == expected
