"""Close relatives: which of them to hold out, and how to find them when there is only a matrix."""

from typing import NamedTuple

import numpy as np

from ships_cli.genotypes.runs import edges_of
from ships_cli.genotypes.view import Genotypes
from ships_cli.population.calibrated.kinship import low_coverage, unrelated_distances
from ships_cli.population.calibrated.thresholds import LARGE_FAMILY, SMALLEST
from ships_cli.population.matrices import row_bands
from ships_cli.population.outliers import RARE_DEVIATION, SD_PER_MAD
from ships_cli.runtime.parallel import SERIAL, Threads

# Second-degree relatives are about 19% closer than unrelated samples, and third-degree ones 9%.
_CLOSER = 0.13
_MOST_CLOSER = 0.9  # however noisy the matrix, such a pair is one sample twice
_PROBES = 64
_CHECKED_VARIANTS = 4096
_INBRED = 1.15  # a pair this many times as far apart as its heterozygosity foretells has lost some


class ClosePairs(NamedTuple):
    """Rows of the samples that are related to the second degree or closer; each pair once."""

    first: np.ndarray
    second: np.ndarray

    def partners(self, n_samples: int) -> np.ndarray:
        return np.bincount(np.append(self.first, self.second), minlength=n_samples)

    def among(self, kept: np.ndarray) -> "ClosePairs":
        """Renumbered for the samples of a mask."""
        both, row = kept[self.first] & kept[self.second], kept.cumsum() - 1
        return ClosePairs(row[self.first[both]], row[self.second[both]])


def without_isolates(pairs: ClosePairs, genotypes: Genotypes, threads: Threads) -> ClosePairs:
    """Less the pairs that are hardly more alike than the two genomes within each of them.

    Such samples are from one small population, which has drifted as far as a family. Where low
    coverage has taken the heterozygotes of both, that says nothing.
    """
    some, ends = np.unique(np.array(pairs), return_inverse=True)
    if not len(some):
        return pairs
    genotypes = genotypes.thinned(_CHECKED_VARIANTS)
    unrelated = pairs.partners(genotypes.n_samples) == 0
    shallow = low_coverage(genotypes, unrelated, threads)[np.array(pairs)].all(axis=0)
    genotypes = genotypes.take(samples=some)
    expected = unrelated_distances(genotypes, threads)[ends].mean(axis=0)

    def count(span: slice) -> np.ndarray:
        calls, counts = np.ascontiguousarray(genotypes.read(span).T), np.empty(ends.shape, int)
        for band in row_bands(len(expected), calls.shape[1]):
            first, second = calls[ends[:, band]]
            called = (first | second) >= 0
            counts[:, band] = (abs(first - second) * called).sum(axis=1), called.sum(axis=1)
        return counts

    differing, called = sum(threads.map(count, genotypes.spans()), np.zeros(ends.shape))
    distance = differing / np.maximum(2 * called, 1)
    kept = (distance <= (1 - _CLOSER / 2) * expected) | (distance > _INBRED * expected) | shallow
    return ClosePairs(pairs.first[kept], pairs.second[kept])


def without_small_families(pairs: ClosePairs, order: np.ndarray) -> np.ndarray:
    """A mask that keeps one sample of each close pair, and large families whole.

    Scattered relatives only hide weak structure, but a large family is structure itself.
    `order` lists the samples, and settles ties.
    """
    n = len(order)
    partners = pairs.partners(n)
    large = partners >= np.clip(n / 10, SMALLEST + 1, LARGE_FAMILY)
    others = np.append(pairs.second, pairs.first)[np.append(*pairs).argsort(kind="stable")]
    edges, kept = edges_of(partners), (partners == 0) | large
    waiting = order[~kept[order]]
    for sample in waiting[partners[waiting].argsort(kind="stable")].tolist():
        kept[sample] = not kept[others[edges[sample] : edges[sample + 1]]].any()
    return kept


def pairs_in_matrix(
    similarity: np.ndarray, order: np.ndarray, threads: Threads = SERIAL
) -> ClosePairs:
    """Pairs that are much closer than either sample is to its neighbours outside a family."""
    floor = (1 - _close_distances(similarity, order, threads)).astype(np.float32)

    def close(band: slice) -> np.ndarray:
        found = np.argwhere(similarity[band] > np.maximum(floor, floor[band, None]))
        found[:, 0] += band.start
        return found[found[:, 0] < found[:, 1]]

    return ClosePairs(*np.concatenate(list(threads.map(close, row_bands(*similarity.shape)))).T)


def _close_distances(similarity: np.ndarray, order: np.ndarray, threads: Threads) -> np.ndarray:
    """A pair is close when its distance is within this for both samples."""
    n = len(similarity)
    place = n - 1 - min(LARGE_FAMILY, n // 2)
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
    return (1 - np.clip(RARE_DEVIATION * noise, _CLOSER, _MOST_CLOSER)) * nearby
