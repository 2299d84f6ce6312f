"""Consecutive runs of items, such as chromosomes laid end to end, and their edges."""

from itertools import pairwise

import numpy as np


def edges_of(sizes: np.ndarray) -> np.ndarray:
    return np.append(0, np.cumsum(sizes))


def ranks(sizes: np.ndarray) -> np.ndarray:
    """0, 1, ... below each size in turn."""
    edges = edges_of(sizes)
    return np.arange(edges[-1]) - np.repeat(edges[:-1], sizes)


def parts(edges: np.ndarray) -> list[slice]:
    return [slice(*ends) for ends in pairwise(edges.tolist())]


def full_reach(n_items: int, width: int) -> np.ndarray:
    """How many lags each row of a band holds when only its width and the last item limit them."""
    return np.minimum(np.arange(n_items - 1, -1, -1, dtype=np.int32), min(width, n_items))


def evenly(total: int, most: int) -> np.ndarray:
    """At most `most` evenly spaced indices below `total`."""
    count = min(total, most)
    return np.arange(count) * total // max(count, 1)
