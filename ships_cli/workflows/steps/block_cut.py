"""What a run says about its cut, whether the trees are new or saved."""

from collections.abc import Sequence
from dataclasses import asdict
from typing import Any, NotRequired, TypedDict

import numpy as np

from ships_cli.blocks.cuts import COUNTING_RULES, Cut, plain_counts
from ships_cli.blocks.tree import MergeTree
from ships_cli.genotypes.map_order import Layout
from ships_cli.workflows.run import log


class CutRecord(TypedDict):
    select: str | None
    cut: dict[str, Any]
    plain_counts: NotRequired[dict[str, int]]


def check_cut(cut: Cut, sizes: dict[str, int]) -> None:
    if short := cut.check_sizes(sizes):
        log.info(
            "%d of the %d chromosomes cannot hold --k %d, and get as many as they can.",
            *(short, len(sizes), cut.k),
        )


def cut_record(cut: Cut, layout: Layout, trees: Sequence[MergeTree]) -> CutRecord:
    """`trees` cover the layout's chromosomes in order."""
    record = CutRecord(select=cut.rule, cut=asdict(cut))
    if cut.select in COUNTING_RULES:
        counts = np.concatenate([plain_counts(tree, cut) for tree in trees])
        record["plain_counts"] = dict(zip(layout.names, counts.tolist(), strict=True))
        log.info(
            "The rule chose %d clusters (plain_counts in the JSON). Any without LD were split.",
            counts.sum(),
        )
    return record
