"""Lines of a tree whose leaves are already in order, for samples and SNPs alike."""

import numpy as np


def links(boundaries: np.ndarray, heights: np.ndarray | None = None) -> np.ndarray:
    """Four (position, height) corners for each merge; leaf i stands at position i.

    `boundaries` lists, in merge order, the first leaf to the right of each join. A join is never
    drawn below its children; without `heights` it is one above them.
    """
    leaves = len(boundaries) + 1
    other_end = list(range(leaves))
    top = [(float(leaf), 0.0) for leaf in range(leaves)]  # kept at both ends of each cluster
    corners = np.empty((len(boundaries), 4, 2))
    for step, boundary in enumerate(boundaries):
        left, right = top[boundary - 1], top[boundary]
        floor = max(left[1], right[1])
        height = floor + 1 if heights is None else max(heights[step], floor)
        corners[step] = left, (left[0], height), (right[0], height), right
        first, last = other_end[boundary - 1], other_end[boundary]
        other_end[first], other_end[last] = last, first
        top[first] = top[last] = ((left[0] + right[0]) / 2, height)
    return corners
