"""Adjacency-constrained Ward clustering of a band, with a binary heap of candidate merges.

Boundary b lies between items b - 1 and b; `edges` are those that end chromosomes. For one that
still stands, `links` holds its neighbours and its place in the heap, and `sums` the similarity
within the cluster on its right and between the clusters on its two sides. A pair of items is added
to the latter once, when their clusters become adjacent, so the band is read once in all.

Each item has a weight, and a pair counts by the product of its two. `below` (items + 1) holds the
summed weight of the items before each, so a cluster's weight is one difference.
"""

import numpy as np

from ships_cli.kernels.jit import helper, kernel
from ships_cli.kernels.simd import LANES, load, splat, total

BEFORE, AFTER, PLACE = 0, 1, 2
SELF, WITHIN, WITHIN_PAIRS, ACROSS, ACROSS_PAIRS = 0, 1, 2, 3, 4


@helper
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
        while column + LANES <= stop:
            whole += load(band, origin + column) * load(weights, column)
            column += LANES
        while column < stop:
            tail += band[row, column - row - 1] * weights[column]
            column += 1
        vectors += whole * weights[row]
        rest += tail * weights[row]
    sums[boundary, ACROSS] += total(vectors) + rest
    sums[boundary, ACROSS_PAIRS] += pairs


@helper
def _height(links: np.ndarray, sums: np.ndarray, below: np.ndarray, boundary: int) -> float:
    start, stop = links[boundary, BEFORE], links[boundary, AFTER]
    left = sums[start, SELF] + 2 * sums[start, WITHIN]
    right = sums[boundary, SELF] + 2 * sums[boundary, WITHIN]
    a, b = below[boundary] - below[start], below[stop] - below[boundary]
    # One division, so that merges of equal height tie exactly.
    return (b * b * left + a * a * right - 2 * a * b * sums[boundary, ACROSS]) / (a * b * (a + b))


@helper
def _settle(
    heap: np.ndarray,
    keys: np.ndarray,
    links: np.ndarray,
    size: int,
    place: int,
    boundary: int,
    key: float,
) -> None:
    """Put `boundary` in the heap, starting from a vacant `place`. Ties go to the leftmost."""
    while place > 0:
        parent = (place - 1) >> 1
        if keys[parent] < key or (keys[parent] == key and heap[parent] < boundary):
            break
        heap[place], keys[place] = heap[parent], keys[parent]
        links[heap[place], PLACE] = place
        place = parent
    while 2 * place + 1 < size:
        child = 2 * place + 1
        if child + 1 < size:
            tied = (keys[child + 1] == keys[child]) & (heap[child + 1] < heap[child])
            child += (keys[child + 1] < keys[child]) | tied
        if key < keys[child] or (key == keys[child] and boundary < heap[child]):
            break
        heap[place], keys[place] = heap[child], keys[child]
        links[heap[place], PLACE] = place
        place = child
    heap[place], keys[place] = boundary, key
    links[boundary, PLACE] = place


@kernel
def merge_steps(
    band: np.ndarray,
    reach: np.ndarray,
    weights: np.ndarray,
    below: np.ndarray,
    edges: np.ndarray,
    links: np.ndarray,
    sums: np.ndarray,
    heap: np.ndarray,
    keys: np.ndarray,
    first_step: int,
    stop_step: int,
    ranges: np.ndarray,
    values: np.ndarray,
) -> None:
    """Do some merges; `sums` starts as zeros but for the weighted diagonal in SELF.

    The rows of `ranges` get each step's start, boundary and stop; those of `values` its height,
    the mean similarity of the new cluster, and the mean between its two parts.
    """
    chromosome = 0
    for step in range(first_step, stop_step):
        while step >= edges[chromosome + 1] - chromosome - 1:
            chromosome += 1
        first, end = edges[chromosome], edges[chromosome + 1]
        if step == first - chromosome:
            for boundary in range(first + 1, end):
                links[boundary, BEFORE], links[boundary, AFTER] = boundary - 1, boundary + 1
                if reach[boundary - 1] > 0:
                    pair = weights[boundary - 1] * weights[boundary]
                    sums[boundary, ACROSS] = pair * band[boundary - 1, 0]
                    sums[boundary, ACROSS_PAIRS] = pair
                key = _height(links, sums, below, boundary)
                _settle(heap, keys, links, boundary - first, boundary - first - 1, boundary, key)
        boundary, size = heap[0], end - chromosome - 2 - step
        start, stop = links[boundary, BEFORE], links[boundary, AFTER]
        sums[start, SELF] += sums[boundary, SELF]
        sums[start, WITHIN] += sums[boundary, WITHIN] + sums[boundary, ACROSS]
        sums[start, WITHIN_PAIRS] += sums[boundary, WITHIN_PAIRS] + sums[boundary, ACROSS_PAIRS]
        ranges[0, step], ranges[1, step], ranges[2, step] = start, boundary, stop
        values[0, step] = keys[0]
        values[1, step] = sums[start, WITHIN] / sums[start, WITHIN_PAIRS]
        values[2, step] = sums[boundary, ACROSS] / sums[boundary, ACROSS_PAIRS]
        _settle(heap, keys, links, size, 0, heap[size], keys[size])
        links[start, AFTER], links[stop, BEFORE] = stop, start
        if start > first:
            top = links[start, BEFORE]
            _add_rectangle(band, reach, weights, below, top, start, boundary, stop, sums, start)
            key = _height(links, sums, below, start)
            _settle(heap, keys, links, size, links[start, PLACE], start, key)
        if stop < end:
            right = links[stop, AFTER]
            _add_rectangle(band, reach, weights, below, start, boundary, stop, right, sums, stop)
            key = _height(links, sums, below, stop)
            _settle(heap, keys, links, size, links[stop, PLACE], stop, key)
