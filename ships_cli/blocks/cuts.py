"""From a tree to blocks. A partition is the array of its blocks' first items, from 0."""

from dataclasses import dataclass, replace
from typing import Literal, get_args

import numpy as np

from ships_cli.blocks.model_selection import broken_stick_k, slope_heuristic_k
from ships_cli.blocks.tree import MergeTree, merge_parts
from ships_cli.errors import InputError
from ships_cli.genotypes.runs import ranks

Select = Literal["local", "gap", "slope", "broken-stick", "independent"]
MEAN_DECIMALS = 6  # as saved, so that a later cut decides as the first one would have
COUNTING_RULES = {"slope": slope_heuristic_k, "broken-stick": broken_stick_k}


def default_rule(statistic: str) -> Select:
    return "local" if statistic == "composite-dprime" else "gap"


@dataclass(frozen=True)
class Cut:
    """How many blocks (`select`, `k` or `fraction`), and limits that split some of them further.

    `min_ld` is the least mean similarity, whatever the items are.
    """

    select: Select | None = None
    k: int | None = None
    fraction: float | None = None
    min_ld: float | None = None
    max_size: int | None = None
    max_kb: float | None = None

    def __post_init__(self) -> None:
        if self.select not in (None, *get_args(Select)):
            choices = ", ".join(get_args(Select))
            raise InputError(f"--select {self.select} is unknown. Choose from {choices}.")
        counts = {"--select": self.select, "--k": self.k, "--fraction": self.fraction}
        given = [option for option, value in counts.items() if value is not None]
        if len(given) > 1:
            raise InputError(f"{' and '.join(given)} each set the number of blocks. Give one.")
        for option, size in ("--k", self.k), ("--max-size", self.max_size):
            if size is not None and size < 1:
                raise InputError(f"{option} must be at least 1, not {size}.")
        if self.max_kb is not None and not self.max_kb > 0:
            raise InputError(f"--max-kb must be above 0, not {self.max_kb}.")
        if self.fraction is not None and not 0 < self.fraction <= 1:
            raise InputError(f"--fraction must be above 0 and at most 1, not {self.fraction}.")

    def of_snps(self, statistic: str) -> "Cut":
        """The cut of a tree of `statistic`, with its default rule unless another is set."""
        if self.min_ld is not None and not 0 <= self.min_ld <= 1:
            raise InputError(f"--min-ld must be between 0 and 1, not {self.min_ld}.")
        if self.select == "local" != default_rule(statistic):
            raise InputError(
                f"--select local needs a tree of --ld composite-dprime, not of {statistic}. "
                "Leave one of the two out."
            )
        return self if self.rule else replace(self, select=default_rule(statistic))

    @property
    def rule(self) -> str | None:
        """What sets the number of blocks."""
        direct = {"k": self.k, "fraction": self.fraction, "min-ld": self.min_ld}
        return self.select or next((name for name, v in direct.items() if v is not None), None)

    def check_sizes(self, sizes: dict[str, int]) -> int:
        """How many chromosomes are too short for `k` blocks. Refuses it if all are."""
        short = sum(size < (self.k or 0) for size in sizes.values())
        if short == len(sizes):
            raise InputError(
                f"--k {self.k} is more blocks than the longest chromosome can hold "
                f"({max(sizes.values())}). Lower it, or use --fraction."
            )
        return short


@dataclass(frozen=True)
class Linkage:
    """What the genotypes say about the merges of a tree, beyond their heights.

    `in_ld` marks those whose cluster holds LD beyond chance, and `linked` those that the
    statistic's default `rule` accepts. `gap_k` is the gap rule's count for each chromosome.
    """

    rule: Select
    in_ld: np.ndarray
    linked: np.ndarray
    gap_k: np.ndarray


def cut_tree(
    tree: MergeTree,
    cut: Cut,
    extents: tuple[np.ndarray, np.ndarray] | None = None,
    linkage: Linkage | None = None,
) -> np.ndarray:
    """The largest clusters of the tree that the cut allows.

    `extents`, the first and last base pair of each item, are needed for `max_kb`. With `linkage`,
    a rule's clusters are split until they hold LD; the local and the gap rule need it.
    """
    if linkage is not None and cut.select == linkage.rule:
        allowed = linkage.linked.copy()
    elif linkage is not None and cut.select is not None:
        counts = linkage.gap_k if cut.select == "gap" else plain_counts(tree, cut)
        allowed = first_merges(tree, counts) & linkage.in_ld
    else:
        allowed = first_merges(tree, plain_counts(tree, cut))
    if cut.min_ld is not None:
        allowed &= tree.mean >= cut.min_ld
    if cut.max_size is not None:
        allowed &= tree.stop - tree.start <= cut.max_size
    if cut.max_kb is not None:
        assert extents is not None
        allowed &= (extents[1][tree.stop - 1] - extents[0][tree.start] + 1) / 1000 <= cut.max_kb
    return largest_clusters(tree, allowed)


def plain_counts(tree: MergeTree, cut: Cut) -> np.ndarray:
    """Each chromosome's number of clusters, before any of them is split."""
    if cut.select is not None:
        rule = COUNTING_RULES[cut.select]
        return np.array([rule(tree.height[merges]) for merges in merge_parts(tree.edges)])
    if cut.fraction is not None:
        return np.maximum(1, np.rint(cut.fraction * tree.sizes)).astype(np.int64)
    return np.minimum(tree.sizes, cut.k or 1)


def first_merges(tree: MergeTree, counts: np.ndarray) -> np.ndarray:
    """The merges that leave each chromosome with its count of clusters."""
    return ranks(tree.sizes - 1) < tree.for_each_merge(tree.sizes - counts)


def largest_clusters(tree: MergeTree, allowed: np.ndarray) -> np.ndarray:
    """The partition whose boundaries lie inside none of the clusters made by `allowed` merges."""
    opened = np.bincount(tree.start[allowed] + 1, minlength=tree.n_items + 1)
    closed = np.bincount(tree.stop[allowed], minlength=tree.n_items + 1)
    return ((opened - closed).cumsum()[:-1] == 0).nonzero()[0]


def linked_share(tree: MergeTree, linked: np.ndarray) -> np.ndarray:
    """For each merge, the lower of its two parts' shares of items in `linked` clusters."""
    sizes = np.diff(largest_clusters(tree, linked), append=tree.n_items)
    below = np.append(0, np.repeat(sizes > 1, sizes).cumsum())
    halves = (tree.start, tree.boundary), (tree.boundary, tree.stop)
    return np.minimum(*((below[stop] - below[start]) / (stop - start) for start, stop in halves))


def block_means(tree: MergeTree, starts: np.ndarray) -> np.ndarray:
    """The mean similarity in each block of a partition into clusters; NaN for a single item."""
    step_of = np.empty(tree.n_items, np.int64)
    step_of[tree.boundary] = np.arange(len(tree.boundary))
    step_of[starts] = -1
    return np.append(tree.mean, np.nan)[np.maximum.reduceat(step_of, starts)]
