"""Pairs of relatives, the families that they form, and a large set with no such pair."""

from collections import defaultdict
from collections.abc import Iterable
from dataclasses import dataclass, field, replace

import numpy as np

DEGREES = ("duplicate", "parent-child", "sibling", "second", "third")
STEPS = dict(zip(DEGREES, (0, 1, 1, 2, 3), strict=True))
DEGREE_WORDS = ("duplicate", "first-degree", "second-degree", "third-degree")  # by step

LARGE_COHORT = 20_000
NOTHING_DETECTABLE = 0.5  # with this limit, as within one gene, not even duplicates are listed

_FAMILY_SIZES = (20, 100)  # between these, a tenth of the cohort can be chained into one family
_CLOSE_KNIT = 0.5  # the share of the pairs between two groups that joins them at any size


def least_kinship(degree: int) -> float:
    """Midway, by ratio, between that degree's kinship and the next one's. Duplicates are 0."""
    return 2 ** -(degree + 1.5)


def degree_for_components(n_samples: int) -> int:
    """In a large cohort, cousins cannot make a component, and take twice as long to find."""
    return 3 if n_samples <= LARGE_COHORT else 2


@dataclass(frozen=True)
class Request:
    degree: int = 3  # the most distant one to list
    king: bool = False  # plain KING-robust estimates, with no test against noise
    lines: bool | None = None  # samples without heterozygous calls are inbred lines; None: judge
    pairs_only: bool = False  # the search may end once no pair is left, with samples half measured

    @property
    def least(self) -> float:
        return least_kinship(self.degree)


@dataclass(frozen=True)
class Relatives:
    """Samples are rows of a cohort. The first four have an entry for each pair."""

    first: np.ndarray
    second: np.ndarray  # the later row
    kinship: np.ndarray  # 0.5 for duplicates
    degree: np.ndarray  # text, from DEGREES
    family: np.ndarray  # for each sample, from 0 by falling size; loners have one each
    unrelated: np.ndarray  # a mask of samples that holds no pair
    ranks: np.ndarray  # of the samples: other things equal, the lower is kept as unrelated
    whole: "Relatives | None" = None  # with the pairs that `up_to` left out
    # (pairs, 2): strangers, as far as few stretches of genome can tell, who share them as close
    # relatives would.
    lookalikes: np.ndarray = field(default_factory=lambda: np.empty((0, 2), int))

    @classmethod
    def of(
        cls, pairs: np.ndarray, kinship: np.ndarray, degree: np.ndarray, ranks: np.ndarray
    ) -> "Relatives":
        first, second = pairs.min(axis=1).astype(int), pairs.max(axis=1).astype(int)
        ranked = np.sort(ranks[pairs], axis=1)
        family, unrelated = _families(ranked, kinship, len(ranks)), _unrelated(ranked, len(ranks))
        return cls(first, second, kinship, degree, family[ranks], unrelated[ranks], ranks)

    def within(self, degree: int) -> np.ndarray:
        """A mask of the pairs up to that degree."""
        return np.isin(self.degree, [name for name in DEGREES if STEPS[name] <= degree])

    def up_to(self, degree: int) -> "Relatives":
        """Without the pairs beyond that degree."""
        if (close := self.within(degree)).all():
            return self
        pairs = np.column_stack([self.first, self.second])[close]
        fewer = self.of(pairs, self.kinship[close], self.degree[close], self.ranks)
        return replace(fewer, whole=self.whole or self)

    @property
    def partners(self) -> np.ndarray:
        """The number of pairs that each sample is in."""
        return np.bincount(np.r_[self.first, self.second], minlength=len(self.family))

    @property
    def related(self) -> np.ndarray:
        return self.partners > 0


def _families(pairs: np.ndarray, kinship: np.ndarray, n: int) -> np.ndarray:
    """Chains of relatives. In a breed or a colony those would join everyone, so a large group
    stays whole only if it is related throughout."""
    largest, heads = int(np.clip(n // 10, *_FAMILY_SIZES)), chained(pairs, n)
    sizes, links = np.bincount(heads), np.bincount(heads[pairs[:, 0]], minlength=heads.max() + 1)
    loose = ((sizes > largest) & (2 * links < _CLOSE_KNIT * sizes * (sizes - 1)))[heads]
    pairs, kinship = pairs[loose[pairs[:, 0]]], kinship[loose[pairs[:, 0]]]
    for head, members in _regrouped(pairs[np.lexsort((*pairs.T, -kinship))].tolist()):
        heads[members] = head
    _, firsts, groups, totals = np.unique(heads, True, True, True)
    return np.argsort(np.lexsort((firsts, -totals)))[groups]


def chained(pairs: np.ndarray, n: int) -> np.ndarray:
    """For each sample, the first one that a chain of pairs leads to."""
    heads = np.arange(n)
    while len(pairs):
        np.minimum.at(heads, pairs.max(axis=1), pairs.min(axis=1))
        while np.any(heads != heads[heads]):
            heads = heads[heads]
        pairs = heads[pairs]
        pairs = pairs[pairs[:, 0] != pairs[:, 1]]
    return heads


def _regrouped(pairs: list[list[int]]) -> Iterable[tuple[int, list[int]]]:
    """Join the groups of each pair in turn, if they are close-knit."""
    partners = defaultdict(list)
    for first, second in pairs:
        partners[first].append(second)
        partners[second].append(first)
    heads, members = {one: one for one in partners}, {one: [one] for one in partners}
    refused = set()
    for first, second in pairs:
        small, large = heads[first], heads[second]
        if len(members[small]) > len(members[large]):
            small, large = large, small
        sizes = len(members[small]), len(members[large])
        if small == large or (small, large, sizes) in refused:
            continue
        links = sum(heads[other] == large for one in members[small] for other in partners[one])
        if links < _CLOSE_KNIT * sizes[0] * sizes[1]:
            refused.add((small, large, sizes))
            continue
        heads |= dict.fromkeys(members[small], large)
        members[large] += members.pop(small)
    return members.items()


def _unrelated(pairs: np.ndarray, n: int) -> np.ndarray:
    """Keep each sample that has fewer relatives left than any of those has, drop them, and repeat.

    Of two with as many, the earlier one is kept.
    """
    kept = np.ones(n, bool)
    while len(pairs):
        left = np.bincount(pairs.ravel(), minlength=n)
        first, second = pairs.T
        beaten = np.zeros(n, bool)
        beaten[np.where(left[first] <= left[second], second, first)] = True
        kept[first[~beaten[second]]] = kept[second[~beaten[first]]] = False
        pairs = pairs[kept[first] & kept[second]]
    return kept
