"""Find close relatives, and choose samples among which there are none."""

from dataclasses import dataclass

import numpy as np

from ships_cli.genotypes.tallies import allele_frequencies, tally_calls, tally_columns
from ships_cli.genotypes.view import Genotypes
from ships_cli.population.matrices import row_bands
from ships_cli.population.outliers import RARE_DEVIATION, SD_PER_MAD
from ships_cli.runtime.parallel import SERIAL, Threads

# Second-degree relatives are about 19% closer than unrelated samples, and third-degree ones 9%.
_CLOSER = 0.13
_NEIGHBOUR = 12  # the rank of the neighbour that is taken to be outside a sample's family
_DUPLICATE = 0.1  # share of the distance to that neighbour
_PROBES = 64


@dataclass(frozen=True)
class Relatives:
    related: np.ndarray  # has a close relative
    core: np.ndarray  # holds no close pair


@dataclass(frozen=True)
class Baseline:
    """What each sample's own genotypes say."""

    distance: np.ndarray  # expected to an unrelated sample of its population
    called: np.ndarray
    error: np.ndarray  # of that distance, as a share of it


def measure_baseline(genotypes: Genotypes, threads: Threads) -> Baseline:
    """Unrelated genotypes differ by 4pq(1 - pq) alleles, and 2pq of genotypes are heterozygous."""

    def count(span: slice) -> tuple[np.ndarray, np.ndarray]:
        calls = genotypes.read(span)
        return tally_columns(calls), allele_frequencies(tally_calls(calls))

    by_sample, frequencies = zip(*threads.map(count, genotypes.spans()), strict=True)
    heterozygous, missing = np.sum(by_sample, axis=0)
    pq = np.concatenate(frequencies) * (1 - np.concatenate(frequencies))
    factor = 1 - pq @ pq / pq.sum() if pq.any() else 1
    called = np.maximum(genotypes.n_variants - missing, 1)
    return Baseline(factor * heterozygous / called, called, np.maximum(heterozygous, 1) ** -0.5)


def find_relatives(
    similarity: np.ndarray, order: np.ndarray, baseline: Baseline | None, threads: Threads = SERIAL
) -> Relatives:
    """Without a baseline, each sample's neighbours set the scale."""
    n = len(similarity)
    floor = (1 - _close_distances(similarity, order, baseline, threads)).astype(np.float32)
    degree = np.empty(n, int)

    def count_partners(band: slice) -> None:
        close = similarity[band] >= np.maximum(floor, floor[band, None])
        np.fill_diagonal(close[:, band], False)
        degree[band] = [np.count_nonzero(row) for row in close] if close.any() else 0

    threads.run(count_partners, row_bands(n, n))
    related = degree > 0
    core = np.ones(n, bool)
    waiting = order[related[order]]
    for sample in waiting[np.argsort(degree[waiting], kind="stable")]:
        if core[sample]:
            core &= similarity[sample] < np.maximum(floor, floor[sample])
            core[sample] = True
    return Relatives(related, core)


def _close_distances(
    similarity: np.ndarray, order: np.ndarray, baseline: Baseline | None, threads: Threads
) -> np.ndarray:
    """A pair is close when its distance is within this for both samples."""
    n = len(similarity)
    place = n - 1 - min(_NEIGHBOUR, n // 2)
    shared = np.empty(n, np.float32)

    def find_neighbours(band: slice) -> None:
        shared[band] = np.partition(similarity[band], place, axis=1)[:, place]

    threads.run(find_neighbours, row_bands(n, n))
    nearby = 1 - shared.astype(np.float64)

    # Neighbours share their ancestry, so what differs between their rows is noise.
    probes = order[:: max(1, n // _PROBES)]
    rows = similarity[probes]
    difference = rows - similarity[order[(rows[:, order] == shared[probes, None]).argmax(axis=1)]]
    deviation = np.median(abs(difference - np.median(difference, axis=1)[:, None]), axis=1)
    noise = np.median(deviation / np.maximum(nearby[probes], 1e-9)) * SD_PER_MAD / np.sqrt(2)

    typical = nearby
    if baseline:
        typical = baseline.distance
        # Two poorly typed samples share few variants: the noise grows with the root of each.
        noise = noise * np.median(baseline.called) / baseline.called
        # Both samples' baselines would have to be too high, so each needs half the margin.
        noise = np.maximum(noise, baseline.error / 2)
    closer = np.maximum(_CLOSER, RARE_DEVIATION * noise)
    return np.maximum((1 - closer) * typical, _DUPLICATE * nearby)
