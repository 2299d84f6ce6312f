"""Find the populations of a large cohort without its full matrix.

Each node is searched, as on the exact route, among landmarks drawn afresh from it, and its other
samples go to the nearest centre. The clusters are then reassigned and rejoined on everyone.
"""

from dataclasses import dataclass, field
from functools import partial
from typing import NamedTuple

import numpy as np

from ships_cli.algebra.sharing import Progress, allele_sharing
from ships_cli.genotypes.view import Genotypes
from ships_cli.population.calibrated.evidence import Pairs
from ships_cli.population.calibrated.populations import find_checked_populations
from ships_cli.population.calibrated.search import SMALLEST
from ships_cli.population.completion import fill_unknown
from ships_cli.population.groups import UNPLACED, disjoint_pairs
from ships_cli.population.outliers import find_outliers
from ships_cli.population.streamed import StreamedGroups, stream_distances
from ships_cli.runtime.parallel import SERIAL, Threads, Workers

_ROUNDS = 3
_DEPTH = 12
_PASSES = 6
# A small population is too rare to be drawn by chance, but lies far from its node's centre.
_FAR_SHARE = 1 / 8
_UNCHANGED = 0.95  # a cluster that keeps this share of its samples is neither searched nor moved
_LEAST_DRAWN = 30  # of each cluster, to measure its noise


class _Finding(NamedTuple):
    labels: np.ndarray
    related: np.ndarray
    used: np.ndarray
    discounted: tuple[slice, ...]
    uneven_variants: int


def _search_landmarks(genotypes: Genotypes, chromosomes: np.ndarray, threads: Threads) -> _Finding:
    similarity = allele_sharing(genotypes, threads)
    fill_unknown(similarity)
    found = find_checked_populations(similarity, threads, genotypes, chromosomes)
    assert found.used is not None
    return _Finding(
        found.groups.labels, found.related, found.used, found.discounted, found.uneven_variants
    )


@dataclass
class LandmarkSearch:
    """Draws depend on the samples' `keys` and the seed, and never on their order."""

    everything: Genotypes
    chromosomes: np.ndarray
    keys: np.ndarray
    n_landmarks: int
    seed: int
    threads: Threads
    workers: Workers
    progress: Progress | None = None
    discounted: list[slice] = field(default_factory=list)
    uneven_variants: int = 0

    def __post_init__(self) -> None:
        n = self.everything.n_samples
        self.used = np.arange(self.everything.n_variants)
        self.related, self._held_out = np.zeros((2, n), bool)
        self._farness = np.full(n, np.nan)  # from the centre of the sample's node
        self._searched_with = np.full(n, UNPLACED)  # a number for each node that did not split
        self._rng = np.random.default_rng(self.seed)

    @property
    def genotypes(self) -> Genotypes:
        return self.everything.take(self.used)

    def find(self, least_drawn: int) -> StreamedGroups:
        """The populations. Their `sample` holds at least `least_drawn`, if there are as many."""
        labels, groups = np.zeros(len(self.keys), np.intp), None
        for _ in range(_ROUNDS):
            before, n_used = labels.max() + 1, len(self.used)
            divided = self._divide(labels)
            if groups and divided.max() + 1 == before and len(self.used) == n_used:
                break
            groups = self._reassign(divided)
            groups.draw_sample(*self._sample(groups, max(least_drawn, self.n_landmarks)))
            self._rejoin(groups)
            labels = groups.nearest()
            self._farness = groups.distances()[labels, np.arange(len(labels))]
        assert groups is not None
        return groups

    def measure(self, labels: np.ndarray, members: np.ndarray | None = None) -> StreamedGroups:
        genotypes = self.genotypes if members is None else self.genotypes.take(samples=members)
        found = stream_distances(genotypes, labels, self.threads, self.progress)
        return StreamedGroups(found.mean, labels)

    def _shuffled(self, members: np.ndarray) -> np.ndarray:
        salt = self._rng.integers(2**63, size=2, dtype=np.uint64) | np.uint64(1)
        mixed = self.keys[members].astype(np.uint64) * salt[0]
        return members[np.argsort((mixed ^ mixed >> np.uint64(32)) * salt[1], kind="stable")]

    def _draw(self, members: np.ndarray) -> np.ndarray:
        members = self._shuffled(members)
        far = np.argsort(-self._farness[members], kind="stable")
        far = far[: int(_FAR_SHARE * self.n_landmarks)]
        return np.append(members[far], np.delete(members, far))[: self.n_landmarks]

    def _divide(self, labels: np.ndarray) -> np.ndarray:
        """Split the nodes that have not been searched, and their parts, until none splits."""
        labels = labels.copy()
        waiting = [np.flatnonzero(labels == label) for label in range(labels.max() + 1)]
        waiting = [members for members in waiting if not self._was_searched(members)]
        for _ in range(_DEPTH):
            drawn = [self._draw(members) for members in waiting]
            parts: list[np.ndarray] = []
            for members, landmarks, found in zip(waiting, drawn, self._search(drawn), strict=True):
                whole = len(landmarks) == len(members)
                pieces = self._place(members, landmarks, found) if found.max() else [members]
                for piece in pieces[1:]:
                    labels[piece] = labels.max() + 1
                if len(pieces) > 1 and not whole:
                    parts += pieces
                elif whole or not np.isnan(self._farness[members]).any():
                    for piece in pieces:
                        self._searched_with[piece] = self._searched_with.max() + 1
            if not (waiting := parts):
                break
        return labels

    def _was_searched(self, members: np.ndarray) -> bool:
        counts = np.bincount(self._searched_with[members] + 1, minlength=2)[1:]
        then = int(np.count_nonzero(self._searched_with == counts.argmax()))
        return counts.max() >= _UNCHANGED * max(len(members), then)

    def _findings(self, drawn: list[np.ndarray]) -> list[_Finding]:
        alone = len(drawn) == 1 and self.workers is self.threads
        task = partial(
            _search_landmarks,
            chromosomes=self.chromosomes[self.used],
            threads=self.threads if alone else SERIAL,
        )
        return list(self.workers.map(task, (self.genotypes.take(samples=some) for some in drawn)))

    def _search(self, drawn: list[np.ndarray]) -> list[np.ndarray]:
        """The labels of each node's landmarks. Notes the relatives and artefacts that were met."""
        findings = self._findings(drawn)
        kept = np.ones(len(self.used), bool)
        for landmarks, found in zip(drawn, findings, strict=True):
            self.related[landmarks] |= found.related
            self._held_out[landmarks] = found.labels == UNPLACED
            kept &= np.isin(np.arange(len(kept)), found.used)
            self.uneven_variants += found.uneven_variants
            self.discounted += [
                slice(int(self.used[run.start]), int(self.used[run.stop - 1]) + 1)
                for run in found.discounted
            ]
        self.used = self.used[kept] if kept.any() else self.used
        return [found.labels for found in findings]

    def _place(
        self, members: np.ndarray, landmarks: np.ndarray, found: np.ndarray
    ) -> list[np.ndarray]:
        shaping = np.full(len(members), UNPLACED)
        shaping[np.searchsorted(members, landmarks)] = found
        groups = self.measure(shaping, members)
        labels = groups.placed()
        self._farness[members] = groups.distances()[labels, np.arange(len(members))]
        return [members[labels == label] for label in range(groups.count)]

    def _reassign(self, labels: np.ndarray) -> StreamedGroups:
        """Move everyone to the nearest centre, until the centres hardly change."""
        excluded = self._held_out
        for _ in range(_PASSES):
            groups = self.measure(self._shaping(labels, excluded))
            labels, excluded = groups.nearest(), self._held_out | find_outliers(groups)
            shaping = np.where(excluded, UNPLACED, labels)
            moved = shaping != groups.labels
            touched = np.bincount(np.append(shaping[moved], groups.labels[moved]) + 1)[1:]
            if (touched <= (1 - _UNCHANGED) * groups.size[: len(touched)]).all():
                break
        return groups

    def _rejoin(self, groups: StreamedGroups) -> None:
        """Merge two groups that are not distinct, if a search of both finds one population.

        The search keeps merges from chaining along a cline.
        """
        refused: set[frozenset[int]] = set()
        while True:
            tables, size = Pairs.of(groups, len(self.used)), groups.size
            members = [np.flatnonzero(groups.labels == group) for group in range(groups.count)]
            names = [int(some[0] + len(self.keys) * len(some)) for some in members]
            doubtful = np.triu(~tables.distinct, 1)
            for a, b in np.argwhere(doubtful).tolist():
                doubtful[a, b] = frozenset((names[a], names[b])) not in refused
            pairs = disjoint_pairs(np.argwhere(doubtful), tables.distance, lambda a, b: True)
            if not pairs:
                return
            drawn = []
            for a, b in pairs:
                share = np.clip(size[a] / (size[a] + size[b]), _FAR_SHARE, 1 - _FAR_SHARE)
                first = self._shuffled(members[a])[: round(share * self.n_landmarks)]
                second = self._shuffled(members[b])[: self.n_landmarks - len(first)]
                drawn.append(np.append(first, second))
            findings = self._findings(drawn)
            refused |= {frozenset((names[a], names[b])) for a, b in pairs}
            groups.merge([p for p, f in zip(pairs, findings, strict=True) if not f.labels.max()])

    def _shaping(self, labels: np.ndarray, excluded: np.ndarray) -> np.ndarray:
        """Labels from 0 without the excluded samples, or any group too small to have a spread."""
        labels = np.where(excluded, UNPLACED, labels)
        large = np.bincount(labels + 1, minlength=2)[1:] >= SMALLEST
        if not large.any():
            return np.zeros_like(labels)
        return np.append(np.where(large, large.cumsum() - 1, UNPLACED), UNPLACED)[labels]

    def _sample(self, groups: StreamedGroups, n_drawn: int) -> tuple[np.ndarray, np.ndarray]:
        """Equally many of each group, as far as its size allows, and their similarities."""
        order = self._shuffled(np.arange(len(self.keys)))
        order = order[np.argsort(groups.labels[order] == UNPLACED, kind="stable")]
        labels, turn = groups.placed()[order], np.empty(len(order), np.intp)
        for label in range(groups.count):
            turn[labels == label] = np.arange(np.count_nonzero(labels == label))
        count = max(n_drawn, np.count_nonzero(turn < _LEAST_DRAWN))
        drawn = np.sort(order[np.argsort(turn, kind="stable")[:count]])
        similarity = allele_sharing(self.genotypes.take(samples=drawn), self.threads)
        fill_unknown(similarity)
        return drawn, similarity
