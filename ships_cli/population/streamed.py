"""Distances from every sample to a few groups, in one pass over the genotypes and with no matrix.

A sample's mean distance to a group follows from the group's genotype counts at each variant.
"""

from dataclasses import dataclass
from queue import SimpleQueue
from typing import Self

import numpy as np

from ships_cli.algebra.sharing import Progress
from ships_cli.genotypes.tallies import tally_runs
from ships_cli.genotypes.view import CHUNK_CALLS, Genotypes
from ships_cli.kernels.sharing.placement import RUN, TABLES, add_costs
from ships_cli.kernels.simd import LANES, aligned_vectors
from ships_cli.population.groups import Centres, Groups, between_centres, spread_of
from ships_cli.population.matrices import indicators
from ships_cli.runtime.parallel import SERIAL, Threads, spans

_ROUND = 4 * TABLES
_LEAST_STEP, _MOST_STEP = 4 * _ROUND, 128 * _ROUND  # variants read at once
_PART = 2 * LANES  # costs in a vector
_SHARES = np.arange(3) / 2
# Distances between the genotypes 0, 1 and 2: 1 - allele sharing, and the chance that an allele
# drawn from each differs. The second is on average the same for a pseudo-haploid call.
UNSHARED = abs(_SHARES[:, None] - _SHARES)
MISMATCH = np.outer(_SHARES, 1 - _SHARES) + np.outer(1 - _SHARES, _SHARES)


@dataclass(frozen=True)
class GroupDistances:
    mean: np.ndarray  # (groups, samples): the distance to the members other than itself
    called: np.ndarray  # each sample's number of calls


def streaming_bytes(n_samples: int, n_groups: int, threads: int) -> int:
    totals = 4 * n_samples * (n_groups + 2 * LANES)
    return 2 * totals + threads * (totals + max(n_samples * _LEAST_STEP, 2 * CHUNK_CALLS))


def stream_distances(
    genotypes: Genotypes,
    labels: np.ndarray,
    threads: Threads = SERIAL,
    progress: Progress | None = None,
    distance: np.ndarray = UNSHARED,
) -> GroupDistances:
    """Groups are 0, 1, ...; a sample labelled -1 is measured but is in none."""
    n, k = len(labels), labels.max() + 1
    order = np.argsort(labels, kind="stable")
    edges = np.searchsorted(labels[order], np.arange(-1, k + 1))
    ordered = genotypes.take(samples=order)
    # Fixed point makes the sums exact, whatever the order of variants, alleles or threads.
    scale = (2**31 - 1) // genotypes.n_variants
    n_parts = -(-(k + 2) // _PART)
    sums = [aligned_vectors(n_parts, n) for _ in range(threads.count)]
    idle: SimpleQueue[np.ndarray] = SimpleQueue()
    for words in sums:
        idle.put(words)
    tasks = [
        (group, edges[group + 1] + span.start, edges[group + 1] + span.stop)
        for group in range(-1, k)
        for span in spans(edges[group + 2] - edges[group + 1], RUN)
    ]

    def add_step(step: slice) -> int:
        calls = ordered.read(step)
        counts = tally_runs(calls, edges[1:])[..., :3]
        costs, own_costs = _costs(counts, distance, scale, n_parts * _PART)
        words = idle.get()
        try:
            _add(calls, costs, own_costs, words, tasks)
        finally:
            idle.put(words)
        return int(costs[:, 0, k + 1].sum())

    size = min(CHUNK_CALLS // n, genotypes.share(threads.count))
    steps = spans(genotypes.n_variants, np.clip(size, _LEAST_STEP, _MOST_STEP))
    baseline = 0
    for done, typical in enumerate(threads.map(add_step, steps), 1):
        baseline += typical
        if progress:
            progress(done, len(steps))
    mean, called, places = np.empty((k, n)), np.empty(n, np.int32), np.empty(n, np.intp)
    places[order] = np.arange(n)

    def finish(some: slice) -> None:
        words = sum(words.take(places[some], axis=1) for words in sums)
        totals = np.asarray(words).view(np.int32).transpose(0, 2, 1).reshape(n_parts * _PART, -1)
        # Rescale each sample by how variable its called variants are, not merely by their number.
        factor = baseline / genotypes.n_variants / scale / np.maximum(totals[k + 1], 1)
        mean[:, some], called[some] = totals[:k] * factor, totals[k]

    threads.run(finish, spans(n, RUN // 8))
    return GroupDistances(mean, called)


def _costs(
    counts: np.ndarray, distance: np.ndarray, scale: int, width: int
) -> tuple[np.ndarray, np.ndarray]:
    """[variant, call, column]: the distance to each group, 1, and the variant's mean distance.

    The second array has the distances to each group for its own members.
    """
    n_variants, k, _ = counts.shape
    summed, called = distance @ counts.transpose(0, 2, 1), counts.sum(axis=2)[:, None]
    everyone = np.maximum(called.sum(axis=2), 1)
    pooled = summed.sum(axis=2) / everyone
    costs = np.zeros((-(-n_variants // _ROUND) * _ROUND, 4, width), np.int32)
    own_costs = np.zeros((len(costs), 4, k), np.int32)
    own = summed - distance.diagonal()[:, None]
    for table, total, others in (costs, summed, called), (own_costs, own, called - 1):
        mean = np.where(others > 0, total / np.maximum(others, 1), pooled[..., None])
        table[:n_variants, :3, :k] = np.rint(mean.clip(0, 1) * scale)
    typical = (summed.sum(axis=2) * counts.sum(axis=1)).sum(axis=1, keepdims=True) / everyone**2
    costs[:n_variants, :3, k], costs[:n_variants, :3, k + 1] = 1, np.rint(typical * scale)
    return costs, own_costs


def _add(
    calls: np.ndarray,
    costs: np.ndarray,
    own_costs: np.ndarray,
    words: np.ndarray,
    tasks: list[tuple[int, int, int]],
) -> None:
    """Each task is a group and a run of its members."""
    tables, codes = aligned_vectors(TABLES * 256), np.empty(TABLES * RUN, np.uint8)
    parts = costs.reshape(len(costs), 4, -1, _PART).transpose(2, 0, 1, 3).copy()
    for group, start, stop in tasks:
        part, column = divmod(group, _PART)
        if group >= 0:
            parts[part, ..., column] = own_costs[..., group]
        add_costs(calls, start, stop, parts.view(np.int64), tables, codes, words)
        parts[part, ..., column] = costs[..., group]


class StreamedGroups(Groups):
    """`Groups` of a cohort too large for a matrix. Only their noise needs one, of a few samples."""

    def __init__(
        self, mean_distances: np.ndarray, labels: np.ndarray, threads: Threads = SERIAL
    ) -> None:
        self.labels, self.sums, self._threads = labels, mean_distances, threads
        for group, size in enumerate(self.size):
            self.sums[group] *= size - (labels == group)
        self.squares = np.zeros((self.count, 0))

    def draw_sample(self, drawn: np.ndarray, similarity: np.ndarray) -> None:
        """`drawn` has members of every group."""
        self.drawn, self.similarity = drawn, similarity
        self.sample = Groups(similarity, self.labels[drawn])

    def noise(self) -> np.ndarray:
        return self.sample.noise()

    def merge(self, pairs: list[tuple[int, int]]) -> None:
        super().merge(pairs)
        self.sample.merge(pairs)

    def dissolve(self, gone: np.ndarray) -> None:
        super().dissolve(gone)
        self.sample.dissolve(gone)

    def joined(self, target: np.ndarray) -> Self:
        other = super().joined(target)
        other.sample = self.sample.joined(target)
        return other

    def joined_centres(self, target: np.ndarray) -> Centres:
        """With no pass over the cohort."""
        member = indicators(target, target.max() + 1)
        size, sums = self.size @ member, member.T @ self.moments.sums @ member
        spread, noise = spread_of(size, sums.diagonal()), self.sample.joined(target).noise()
        return Centres(size, spread, between_centres(size, spread, sums), noise)
