"""Groups of close relatives, whose traits may agree beyond what their genotypes predict."""

from collections.abc import Mapping
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from ships_cli.algebra.kinship.relatives import Relatives, chained
from ships_cli.genotypes.runs import edges_of
from ships_cli.kernels.regression.samples import add_group_terms

LEVELS = ("duplicate", "sibship", "family")  # each lies within the next
_FEWEST_JOINED = {"duplicate": 1, "sibship": 10, "family": 10}  # to estimate a level's variance


@dataclass(frozen=True)
class Grouping:
    """The covariance matrix that is 1 within each group, times the sample weights `scale`."""

    labels: np.ndarray
    scale: np.ndarray

    @cached_property
    def alone(self) -> np.ndarray:
        return np.bincount(self.labels)[self.labels] == 1

    @cached_property
    def members(self) -> np.ndarray:
        """The samples that are not alone, group after group."""
        together = np.flatnonzero(~self.alone)
        return together[np.argsort(self.labels[together], kind="stable")]

    @cached_property
    def starts(self) -> np.ndarray:
        return edges_of(np.unique(self.labels[self.members], return_counts=True)[1])

    def add_terms(
        self, rows: np.ndarray, direction: np.ndarray, amounts: np.ndarray, out: np.ndarray
    ) -> np.ndarray:
        members, starts = self.members.astype(np.uint32), self.starts.astype(np.uint32)
        add_group_terms(rows, members, starts, direction, amounts, out)
        return out

    def times(self, rows: np.ndarray) -> np.ndarray:
        scale, ones = self.scale.astype(np.float32), np.ones(len(self.starts) - 1, np.float32)
        rows = np.ascontiguousarray(rows, np.float32)
        return self.add_terms(rows, scale[self.members], ones, rows * (self.alone * scale**2))


@dataclass(frozen=True)
class Families:
    """Each sample's group at each of the LEVELS, and the mean coefficient of relationship of the
    pairs that a level is the first to join."""

    labels: np.ndarray  # (levels, samples)
    relationship: np.ndarray

    @classmethod
    def none(cls, n_samples: int) -> "Families":
        return cls(np.tile(np.arange(n_samples), (len(LEVELS), 1)), np.zeros(len(LEVELS)))

    @classmethod
    def of(cls, relatives: Relatives) -> "Families":
        """Pairs that are not listed, or that span two families, count as unrelated."""
        first, second, family = relatives.first, relatives.second, relatives.family
        within, levels = family[first] == family[second], []
        for degrees in (["duplicate"], ["duplicate", "sibling"]):
            joined = within & np.isin(relatives.degree, degrees)
            levels.append(chained(np.column_stack([first, second])[joined], len(family)))
        labels = np.array([*levels, family])
        sums = (labels[:, first] == labels[:, second]) @ np.clip(2 * relatives.kinship, 0, 1)
        pairs = [np.sum(sizes * (sizes - 1) // 2) for sizes in map(np.bincount, labels)]
        return cls(labels, np.diff(sums, prepend=0) / np.diff(pairs, prepend=0).clip(1))

    def take(self, samples: np.ndarray) -> "Families":
        labels = [np.unique(level[samples], return_inverse=True)[1] for level in self.labels]
        return Families(np.array(labels), self.relationship)

    def groupings(self, scale: np.ndarray) -> dict[str, Grouping]:
        """The levels whose variance can be told from the level within, and from the mean."""
        found, groups = {}, len(scale)
        for name, labels in zip(LEVELS, self.labels, strict=True):
            sizes = np.bincount(labels)
            if groups - len(sizes) >= _FEWEST_JOINED[name] and 2 * sizes.max() <= len(scale):
                found[name], groups = Grouping(labels, scale), len(sizes)
        return found

    def genetic_shares(self, names: list[str]) -> dict[str, float]:
        """The part of the genetic variance that each of these levels adds to those around it."""
        relationship = dict(zip(LEVELS, self.relationship, strict=True))
        shared = np.maximum.accumulate([0, *(relationship[name] for name in names[::-1])])
        return dict(zip(names[::-1], np.diff(shared), strict=True))

    def fold_groups(self, largest: float) -> np.ndarray:
        """Each sample's family; or sibship, and so on, where that has over `largest` samples."""
        groups = np.arange(self.labels.shape[1])
        for level, labels in enumerate(self.labels, 1):
            groups = np.where(
                np.bincount(labels)[labels] <= largest, labels + level * len(groups), groups
            )
        return groups


class NestedFactor:
    """A `Factor` of diag(own) + the sum of variance x grouping, for nested groupings.

    Once the levels within it are whitened, a level adds one direction for each of its groups, and
    shrinking along that whitens it too.
    """

    def __init__(self, own: np.ndarray, levels: Mapping[str, tuple[Grouping, float]]) -> None:
        for grouping, variance in levels.values():
            own = own + variance * grouping.alone * grouping.scale**2
        self._inverse_sd = (own**-0.5).astype(np.float32)
        self._steps: list[tuple[Grouping, np.ndarray, np.ndarray]] = []
        for grouping, variance in levels.values():
            if variance > 0:
                direction = self.solve(grouping.scale[None].astype(np.float32))[0, grouping.members]
                squares = np.add.reduceat(direction.astype(float) ** 2, grouping.starts[:-1])
                amounts = np.expm1(-0.5 * np.log1p(variance * squares)) / squares
                self._steps.append((grouping, direction, amounts.astype(np.float32)))

    def solve(self, rows: np.ndarray) -> np.ndarray:
        rows *= self._inverse_sd
        for grouping, direction, amounts in self._steps:
            grouping.add_terms(rows, direction, amounts, rows)
        return rows

    def solve_transposed(self, rows: np.ndarray) -> np.ndarray:
        for grouping, direction, amounts in self._steps[::-1]:
            grouping.add_terms(rows, direction, amounts, rows)
        rows *= self._inverse_sd
        return rows
