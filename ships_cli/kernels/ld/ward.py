"""Adjacency-constrained Ward clustering of a band, with a tournament among the candidate merges.

Boundary b lies between items b - 1 and b; `edges` are those that end chromosomes. For one that
still stands, `links` holds its two neighbours, and `sums` the similarity within the cluster on its
right and between the clusters on its two sides. A pair of items is added to the latter once, when
their clusters become adjacent, so the band is read once in all.

The tournament is a binary heap whose leaves are the boundaries in order: node i holds the lowest
height among nodes 2i and 2i + 1 in `keys`, and its boundary in `winners`.

Each item has a weight, and a pair counts by the product of its two. `below` (items + 1) holds the
summed weight of the items before each, so a cluster's weight is one difference.
"""

import numpy as np

from ships_cli.kernels.jit import inlined, kernel
from ships_cli.kernels.simd import LANES, load, prefetch, splat, total

BEFORE, AFTER = 0, 1
SELF, WITHIN, WITHIN_PAIRS, ACROSS, ACROSS_PAIRS = 0, 1, 2, 3, 4
_ROWS_AHEAD = 6  # each row of a rectangle starts on another page, which no CPU foresees


@inlined
def _add_rectangle(
    band: np.ndarray,
    reach: np.ndarray,
    weights: np.ndarray,
    below: np.ndarray,
    top: int,
    bottom: int,
    left: int,
    right: int,
    sums: np.ndarray,
    boundary: int,
) -> None:
    """Add the pairs of items top..bottom and left..right to the sum across `boundary`."""
    width = band.shape[1]
    vectors, rest, pairs = splat(0.0), 0.0, 0.0
    for row in range(max(top, left - width), bottom):
        column, stop = left, min(right, row + 1 + reach[row])
        if stop <= column:
            continue
        pairs += weights[row] * (below[stop] - below[column])
        origin, whole, tail = row * width - row - 1, splat(0.0), 0.0
        ahead = origin + _ROWS_AHEAD * (width - 1)
        prefetch(band, ahead + stop - 1)
        while column + LANES <= stop:
            prefetch(band, ahead + column)
            whole += load(band, origin + column) * load(weights, column)
            column += LANES
        while column < stop:
            tail += band[row, column - row - 1] * weights[column]
            column += 1
        vectors += whole * weights[row]
        rest += tail * weights[row]
    sums[boundary, ACROSS] += total(vectors) + rest
    sums[boundary, ACROSS_PAIRS] += pairs


@inlined
def _height(links: np.ndarray, sums: np.ndarray, below: np.ndarray, boundary: int) -> float:
    start, stop = links[boundary, BEFORE], links[boundary, AFTER]
    left = sums[start, SELF] + 2 * sums[start, WITHIN]
    right = sums[boundary, SELF] + 2 * sums[boundary, WITHIN]
    a, b = below[boundary] - below[start], below[stop] - below[boundary]
    # One division, so that merges of equal height tie exactly.
    return (b * b * left + a * a * right - 2 * a * b * sums[boundary, ACROSS]) / (a * b * (a + b))


@inlined
def _enter(keys: np.ndarray, winners: np.ndarray, leaf: int, boundary: int, key: float) -> None:
    """Give `boundary` a new height, and replay its matches. Ties go to the leftmost."""
    node, one = np.uint64(leaf), np.uint64(1)
    while keys[node] != key or winners[node] != boundary:
        keys[node], winners[node] = key, boundary
        if node == one:
            break
        rival, other = keys[node ^ one], winners[node ^ one]
        beaten = (rival < key) | ((rival == key) & (other < boundary))
        key, boundary = min(rival, key), boundary + (other - boundary) * beaten
        node >>= one


@inlined
def _prefetch_merge(band: np.ndarray, links: np.ndarray, sums: np.ndarray, boundary: int) -> None:
    for item in range(boundary - 2, boundary + 2):
        prefetch(links, item * links.shape[1])
        prefetch(sums, item * sums.shape[1])
        prefetch(band, item * band.shape[1])


@kernel
def merge_steps(
    band: np.ndarray,
    reach: np.ndarray,
    weights: np.ndarray,
    below: np.ndarray,
    edges: np.ndarray,
    links: np.ndarray,
    sums: np.ndarray,
    keys: np.ndarray,
    winners: np.ndarray,
    first_step: int,
    stop_step: int,
    ranges: np.ndarray,
    values: np.ndarray,
) -> None:
    """Do some merges; `sums` starts as zeros but for the weighted diagonal in SELF.

    `keys` starts as infinities. It and `winners` hold the tournament of the longest chromosome.
    The rows of `ranges` get each step's start, boundary and stop; those of `values` its height,
    the mean similarity of the new cluster, and the mean between its two parts.
    """
    chromosome, leaves = -1, 0
    for step in range(first_step, stop_step):
        while step >= edges[chromosome + 1] - chromosome - 1:
            chromosome, leaves = chromosome + 1, 1
            while leaves < edges[chromosome + 1] - edges[chromosome]:
                leaves *= 2
        first, end = edges[chromosome], edges[chromosome + 1]
        shift = leaves - first
        if step == first - chromosome:
            for boundary in range(first + 1, end):
                links[boundary, BEFORE], links[boundary, AFTER] = boundary - 1, boundary + 1
                if reach[boundary - 1] > 0:
                    pair = weights[boundary - 1] * weights[boundary]
                    sums[boundary, ACROSS] = pair * band[boundary - 1, 0]
                    sums[boundary, ACROSS_PAIRS] = pair
                key = _height(links, sums, below, boundary)
                _enter(keys, winners, boundary + shift, boundary, key)
        boundary, values[0, step] = winners[1], keys[1]
        _enter(keys, winners, boundary + shift, boundary, np.inf)
        _prefetch_merge(band, links, sums, winners[1])  # likely to be the next
        start, stop = links[boundary, BEFORE], links[boundary, AFTER]
        sums[start, SELF] += sums[boundary, SELF]
        sums[start, WITHIN] += sums[boundary, WITHIN] + sums[boundary, ACROSS]
        sums[start, WITHIN_PAIRS] += sums[boundary, WITHIN_PAIRS] + sums[boundary, ACROSS_PAIRS]
        ranges[0, step], ranges[1, step], ranges[2, step] = start, boundary, stop
        values[1, step] = sums[start, WITHIN] / sums[start, WITHIN_PAIRS]
        values[2, step] = sums[boundary, ACROSS] / sums[boundary, ACROSS_PAIRS]
        links[start, AFTER], links[stop, BEFORE] = stop, start
        if start > first:
            top = links[start, BEFORE]
            _add_rectangle(band, reach, weights, below, top, start, boundary, stop, sums, start)
            key = _height(links, sums, below, start)
            _enter(keys, winners, start + shift, start, key)
        if stop < end:
            right = links[stop, AFTER]
            _add_rectangle(band, reach, weights, below, start, boundary, stop, right, sums, stop)
            key = _height(links, sums, below, stop)
            _enter(keys, winners, stop + shift, stop, key)
