"""Pairs of relatives, the families that they form, and a large set with no such pair."""

import heapq
from collections import Counter, defaultdict
from dataclasses import dataclass

import numpy as np

DEGREES = ("duplicate", "parent-child", "sibling", "second", "third")
STEPS = dict(zip(DEGREES, (0, 1, 1, 2, 3), strict=True))
DEGREE_WORDS = ("duplicate", "first-degree", "second-degree", "third-degree")  # by step

_FAMILY_SIZES = (20, 100)  # between these, a tenth of the cohort can be chained into one family
_CLOSE_KNIT = 0.5  # the share of the pairs between two groups that joins them at any size


def least_kinship(degree: int) -> float:
    """Midway, by ratio, between that degree's kinship and the next one's. Duplicates are 0."""
    return 2 ** -(degree + 1.5)


@dataclass(frozen=True)
class Request:
    degree: int = 3  # the most distant one to list
    king: bool = False  # plain KING-robust estimates, with no test against noise
    lines: bool | None = None  # samples without heterozygous calls are inbred lines; None: judge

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

    @classmethod
    def of(
        cls, pairs: np.ndarray, kinship: np.ndarray, degree: np.ndarray, ranks: np.ndarray
    ) -> "Relatives":
        """Where it makes no other difference, samples of lower `ranks` are kept as unrelated."""
        first, second = pairs.min(axis=1).astype(int), pairs.max(axis=1).astype(int)
        ranked = np.sort(ranks[pairs], axis=1)
        closest = ranked[np.lexsort((*ranked.T, -kinship))].tolist()
        partners: dict[int, list[int]] = defaultdict(list)
        for a, b in closest:
            partners[a].append(b)
            partners[b].append(a)
        family, unrelated = (
            _families(closest, partners, len(ranks)),
            _unrelated(partners, len(ranks)),
        )
        return cls(first, second, kinship, degree, family[ranks], unrelated[ranks])

    @property
    def partners(self) -> np.ndarray:
        """The number of pairs that each sample is in."""
        return np.bincount(np.r_[self.first, self.second], minlength=len(self.family))

    @property
    def related(self) -> np.ndarray:
        return self.partners > 0


def _families(closest: list[list[int]], partners: dict[int, list[int]], n: int) -> np.ndarray:
    """Join pairs, the closest first. In a breed or a colony, chains of relatives would join
    everyone, so large groups join only if they are related throughout."""
    largest = np.clip(n // 10, *_FAMILY_SIZES)
    heads, members = list(range(n)), {sample: [sample] for sample in partners}
    refused = set()
    for pair in closest:
        small, large = heads[pair[0]], heads[pair[1]]
        if small == large:
            continue
        if len(members[small]) > len(members[large]):
            small, large = large, small
        sizes = len(members[small]), len(members[large])
        if sum(sizes) > largest:
            if (small, large, sizes) in refused:
                continue
            links = Counter(heads[other] for one in members[small] for other in partners[one])
            if links[large] < _CLOSE_KNIT * sizes[0] * sizes[1]:
                refused.add((small, large, sizes))
                continue
        for sample in members[small]:
            heads[sample] = large
        members[large] += members.pop(small)
    _, firsts, groups, totals = np.unique(heads, True, True, True)
    return np.argsort(np.lexsort((firsts, -totals)))[groups]


def _unrelated(partners: dict[int, list[int]], n: int) -> np.ndarray:
    """Keep the sample with the fewest relatives left, drop those, and repeat."""
    left = {sample: len(others) for sample, others in partners.items()}
    waiting = sorted((count, sample) for sample, count in left.items())
    kept = np.ones(n, bool)
    while left:
        sample = heapq.heappop(waiting)[1]
        if left.pop(sample, None) is None:
            continue
        dropped = [other for other in partners[sample] if left.pop(other, None) is not None]
        kept[dropped] = False
        for other in (other for one in dropped for other in partners[one] if other in left):
            left[other] -= 1
            heapq.heappush(waiting, (left[other], other))
    return kept
