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
from ships_cli.population.calibrated.artefacts import SCREENED_VARIANTS, Artefact
from ships_cli.population.calibrated.evidence import Pairs, separation
from ships_cli.population.calibrated.kinship import (
    HALVED_SAMPLES,
    GenomeKinship,
    unrelated_distances,
)
from ships_cli.population.calibrated.populations import find_checked_populations, outside
from ships_cli.population.calibrated.splitting import Require, Splitter, unlimited
from ships_cli.population.calibrated.thresholds import NO_GAP, SMALLEST
from ships_cli.population.completion import fill_unknown
from ships_cli.population.groups import UNPLACED, connected, mutually_nearest
from ships_cli.population.matrices import canonical_order
from ships_cli.population.outliers import find_outliers
from ships_cli.population.streamed import StreamedGroups, stream_distances
from ships_cli.runtime.parallel import Threads, Workers

_ROUNDS = 3
_DEPTH = 12
_PASSES = 6
# A small population is too rare to be drawn by chance, but lies far from its node's centre.
_FAR_SHARE = 1 / 8
_UNCHANGED = 0.95  # a cluster that keeps this share of its samples is neither searched nor moved
_LEAST_DRAWN, _FEWEST_DRAWN, _MOST_DRAWN = 30, 5, 6000


def least_of_each(n_groups: int) -> int:
    """The samples that are drawn from each group to measure its noise; fewer if groups are many."""
    return min(max(_MOST_DRAWN // n_groups, _FEWEST_DRAWN), _LEAST_DRAWN)


class _Finding(NamedTuple):
    labels: np.ndarray
    gapless: np.ndarray  # (groups, groups)
    artefacts: tuple[Artefact, ...]


def _search_landmarks(
    task: tuple[Genotypes, np.ndarray], chromosomes: np.ndarray, threads: Threads
) -> _Finding:
    genotypes, core = task
    similarity = allele_sharing(genotypes, threads)
    fill_unknown(similarity)
    split, order = Splitter(similarity, threads, genotypes.n_variants), canonical_order(similarity)
    found = find_checked_populations(split, order, core | ~core.any(), genotypes, chromosomes)
    gapless = (separation(found.groups) < NO_GAP) & ~np.eye(found.groups.count, dtype=bool)
    return _Finding(found.groups.labels, gapless, found.artefacts)


@dataclass
class LandmarkSearch:
    """Draws depend on the samples' `keys` and the seed, and never on their order."""

    everything: Genotypes
    chromosomes: np.ndarray
    keys: np.ndarray
    core: np.ndarray  # a mask of the samples that are not held out as relatives
    n_landmarks: int
    seed: int
    threads: Threads
    workers: Workers
    progress: Progress | None = None
    require: Require = unlimited
    artefacts: list[Artefact] = field(default_factory=list)

    def __post_init__(self) -> None:
        n = self.everything.n_samples
        self.used = np.arange(self.everything.n_variants)
        self._held_out = ~self.core
        self._farness = np.full(n, np.nan)  # from the centre of the sample's node
        self._searched_with = np.full(n, UNPLACED)  # a number for each node that did not split
        self._in_cline = np.zeros(n, bool)
        self._rng = np.random.default_rng(self.seed)

    @property
    def genotypes(self) -> Genotypes:
        return self.everything.take(self.used)

    def find(self, least_drawn: int) -> StreamedGroups:
        """The finest groups. Their `sample` holds at least `least_drawn`, if there are as many."""
        labels, groups = np.zeros(len(self.keys), np.intp), None
        for done in range(_ROUNDS + 1):
            before, n_used = labels.max() + 1, len(self.used)
            divided = self._divide(labels)
            if groups and divided.max() + 1 == before and len(self.used) == n_used:
                break
            groups = self._reassign(divided)
            groups.draw_sample(*self._sample(groups, max(least_drawn, self.n_landmarks)))
            count = groups.count
            if done < _ROUNDS:
                self._rejoin(groups)
            # Rejoining can chain, so a last round only parts again what it has merged.
            if done >= _ROUNDS - 1 and groups.count == count:
                break
            labels = groups.nearest()
            self._farness = groups.distances()[labels, np.arange(len(labels))]
        assert groups is not None
        return groups

    def kinship(self, groups: StreamedGroups) -> GenomeKinship:
        """Measured on the groups' `sample`."""
        some = self.genotypes.thinned(SCREENED_VARIANTS)
        expected = np.full(len(self.keys), np.nan)
        expected[groups.drawn] = unrelated_distances(some.take(samples=groups.drawn), self.threads)
        drawn = groups.draw(self._shuffled(groups.drawn), HALVED_SAMPLES)
        return GenomeKinship(len(self.used), some, drawn, expected, self.threads)

    def measure(self, labels: np.ndarray, members: np.ndarray | None = None) -> StreamedGroups:
        genotypes = self.genotypes if members is None else self.genotypes.take(samples=members)
        self.require(labels.max() + 1)
        found = stream_distances(genotypes, labels, self.threads, self.progress)
        return StreamedGroups(found.mean, labels, self.threads)

    def _shuffled(self, members: np.ndarray) -> np.ndarray:
        salt = self._rng.integers(2**63, size=2, dtype=np.uint64) | np.uint64(1)
        mixed = self.keys[members].astype(np.uint64) * salt[0]
        return members[np.argsort((mixed ^ mixed >> np.uint64(32)) * salt[1])]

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
            for members, landmarks, finding in zip(
                waiting, drawn, self._search(drawn), strict=True
            ):
                found, sliced = self._accepted(finding, members)
                whole = len(landmarks) == len(members)
                pieces = self._place(members, landmarks, found) if found.max() else [members]
                for piece, is_slice in zip(pieces, sliced, strict=True):
                    self._in_cline[piece] = is_slice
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

    def _accepted(self, finding: _Finding, members: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """The landmarks' labels, and for each label whether it is a slice of a cline.

        Fresh landmarks would cut a slice into ever thinner ones, so it is parted only at gaps.
        """
        if self._in_cline[members].mean() <= 0.5:
            return finding.labels, finding.gapless.sum(axis=1) > 0
        part = connected(finding.gapless)
        return np.append(part, UNPLACED)[finding.labels], np.ones(part.max() + 1, bool)

    def _was_searched(self, members: np.ndarray) -> bool:
        counts = np.bincount(self._searched_with[members] + 1, minlength=2)[1:]
        then = int(np.count_nonzero(self._searched_with == counts.argmax()))
        return counts.max() >= _UNCHANGED * max(len(members), then)

    def _findings(self, drawn: list[np.ndarray]) -> list[_Finding]:
        spare = self.threads.count // max(len(drawn), 1) if self.workers is self.threads else 0
        task = partial(
            _search_landmarks,
            chromosomes=self.chromosomes[self.used],
            threads=Threads(max(spare, 1)),
        )
        tasks = ((self.genotypes.take(samples=some), self.core[some]) for some in drawn)
        return list(self.workers.map(task, tasks))

    def _search(self, drawn: list[np.ndarray]) -> list[_Finding]:
        """Search each node's landmarks, and note the outliers and artefacts that were met."""
        findings = self._findings(drawn)
        kept = np.ones(len(self.used), bool)
        for landmarks, found in zip(drawn, findings, strict=True):
            self._held_out[landmarks] = found.labels == UNPLACED
            kept &= outside(found.artefacts, len(kept))
        if kept.any():
            met = (artefact for found in findings for artefact in found.artefacts)
            self.artefacts += [Artefact(cause, self.used[some]) for cause, some in met]
            self.used = self.used[kept]
        return findings

    def _place(
        self, members: np.ndarray, landmarks: np.ndarray, found: np.ndarray
    ) -> list[np.ndarray]:
        counted = np.full(len(members), UNPLACED)
        counted[np.searchsorted(members, landmarks)] = found
        groups = self.measure(counted, members)
        labels = groups.placed()
        self._farness[members] = groups.distances()[labels, np.arange(len(members))]
        return [members[labels == label] for label in range(groups.count)]

    def moved_once(self, groups: StreamedGroups) -> StreamedGroups:
        """With everyone at the nearest of these centres."""
        moved = self.measure(self._counted(groups.nearest(), groups.labels == UNPLACED))
        if np.isin(np.arange(moved.count), moved.labels[groups.drawn]).all():
            moved.draw_sample(groups.drawn, groups.similarity)
        else:
            moved.draw_sample(*self._sample(moved, self.n_landmarks))
        return moved

    def _reassign(self, labels: np.ndarray) -> StreamedGroups:
        """Move everyone to the nearest centre, until the centres hardly change.

        Borders creep along a cline without end, so it also stops when the moves no longer dwindle.
        """
        excluded, before = self._held_out, np.inf
        for _ in range(_PASSES):
            groups = self.measure(self._counted(labels, excluded))
            labels, excluded = groups.nearest(), self._held_out | find_outliers(groups)
            counted = np.where(excluded, UNPLACED, labels)
            moved = counted != groups.labels
            touched = np.bincount(np.append(counted[moved], groups.labels[moved]) + 1)[1:]
            settled = (touched <= (1 - _UNCHANGED) * groups.size[: len(touched)]).all()
            if settled or before / 2 < (before := moved.sum()):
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
            doubtful = ~tables.distinct()
            for a, b in np.argwhere(doubtful).tolist():
                doubtful[a, b] = frozenset((names[a], names[b])) not in refused
            pairs = mutually_nearest(np.where(doubtful, tables.evidence.distance, np.inf))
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

    def _counted(self, labels: np.ndarray, excluded: np.ndarray) -> np.ndarray:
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
        drawn = np.sort(groups.draw(order, n_drawn, least_of_each(groups.count)))
        similarity = allele_sharing(self.genotypes.take(samples=drawn), self.threads)
        fill_unknown(similarity)
        return drawn, similarity
