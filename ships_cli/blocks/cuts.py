"""From a tree to blocks. A partition is the array of its blocks' first items, from 0."""

from dataclasses import dataclass
from typing import Literal, get_args

import numpy as np

from ships_cli.blocks.model_selection import broken_stick_k, slope_heuristic_k
from ships_cli.blocks.tree import MergeTree, merge_parts
from ships_cli.errors import InputError
from ships_cli.genotypes.runs import ranks

Select = Literal["gap", "slope", "broken-stick", "independent"]
MEAN_DECIMALS = 6  # as saved, so that a later cut decides as the first one would have


@dataclass(frozen=True)
class Cut:
    """How many blocks (`select`, `k` or `fraction`), and limits that split some of them further."""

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
        if self.min_ld is not None and not 0 <= self.min_ld <= 1:
            raise InputError(f"--min-ld must be between 0 and 1, not {self.min_ld}.")

    @property
    def rule(self) -> str:
        """What sets the number of blocks."""
        direct = {"k": self.k, "fraction": self.fraction, "min-ld": self.min_ld}
        return self.select or next((name for name, v in direct.items() if v is not None), "gap")

    def check_sizes(self, sizes: dict[str, int]) -> None:
        """Refuse more blocks than some chromosome has items."""
        name = min(sizes, key=sizes.__getitem__)
        if self.k is not None and self.k > sizes[name]:
            raise InputError(
                f"--k {self.k} is more blocks than chromosome {name} can hold ({sizes[name]}). "
                "Lower it, choose the long chromosomes with --chr, or use --fraction."
            )


def cut_tree(
    tree: MergeTree, cut: Cut, positions: np.ndarray | None = None, linked: np.ndarray | None = None
) -> np.ndarray:
    """The largest clusters of the tree that the cut allows.

    `positions` are needed for `max_kb`, and `linked`, the merges that the gap rule accepts, for
    that rule.
    """
    if cut.rule == "gap":
        assert linked is not None
        allowed = linked.copy()
    else:
        allowed = first_merges(tree, _block_counts(tree, cut))
    if cut.min_ld is not None:
        allowed &= tree.mean.round(MEAN_DECIMALS) >= cut.min_ld
    if cut.max_size is not None:
        allowed &= tree.stop - tree.start <= cut.max_size
    if cut.max_kb is not None:
        assert positions is not None
        allowed &= (positions[tree.stop - 1] - positions[tree.start] + 1) / 1000 <= cut.max_kb
    return largest_clusters(tree, allowed)


def _block_counts(tree: MergeTree, cut: Cut) -> np.ndarray:
    if cut.select is not None:
        rule = {"slope": slope_heuristic_k, "broken-stick": broken_stick_k}[cut.select]
        return np.array([rule(tree.height[merges]) for merges in merge_parts(tree.edges)])
    if cut.fraction is not None:
        return np.maximum(1, np.rint(cut.fraction * tree.sizes)).astype(np.int64)
    return np.full_like(tree.sizes, cut.k or 1)


def first_merges(tree: MergeTree, counts: np.ndarray) -> np.ndarray:
    """The merges that leave each chromosome with its count of clusters."""
    return ranks(tree.sizes - 1) < tree.for_each_merge(tree.sizes - counts)


def largest_clusters(tree: MergeTree, allowed: np.ndarray) -> np.ndarray:
    """The partition whose boundaries lie inside none of the clusters made by `allowed` merges."""
    opened = np.bincount(tree.start[allowed] + 1, minlength=tree.n_items + 1)
    closed = np.bincount(tree.stop[allowed], minlength=tree.n_items + 1)
    return ((opened - closed).cumsum()[:-1] == 0).nonzero()[0]


def block_means(tree: MergeTree, starts: np.ndarray) -> np.ndarray:
    """The mean similarity in each block of a partition into clusters; NaN for a single item."""
    step_of = np.empty(tree.n_items, np.int64)
    step_of[tree.boundary] = np.arange(len(tree.boundary))
    step_of[starts] = -1
    return np.append(tree.mean, np.nan)[np.maximum.reduceat(step_of, starts)]
