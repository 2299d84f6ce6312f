"""Starting points that need no seed: from a tree of the samples, or from a fit at another K."""

import heapq
import itertools

import numpy as np

from ships_cli.admixture.solver import AdmixtureFit
from ships_cli.algebra.pca import fit_axes, raw_scores
from ships_cli.algebra.products import Standardised
from ships_cli.genotypes.runs import evenly

_EIGEN_STEPS = 5
_MERGE_VARIANTS = 4000
_GROUPS_PER_SOURCE = 3
_TWO_MEANS_ROUNDS = 5
_LEAST_RATIO = 0.1  # of a source's frequency to the cohort's, at the start


def leading_scores(x: Standardised, count: int) -> np.ndarray:
    """(samples, at most `count`) rough principal components, scaled by their eigenvalues' roots."""
    return raw_scores(x, fit_axes(x, count, _EIGEN_STEPS).loadings, x.shape[0])


def start_from_tree(
    x: Standardised, points: np.ndarray, clusters: np.ndarray, k: int
) -> AdmixtureFit:
    """On their principal components, `points`, samples lie in a simplex whose corners are the
    sources. The `clusters` are split further, and the outermost groups stand in for the corners."""
    groups = _leaves(points, clusters, _GROUPS_PER_SOURCE * k)
    centres = np.array([points[group].mean(axis=0) for group in groups])
    corners = centres[_outermost(centres, k)]
    shares = (points - corners[0]) @ np.linalg.pinv(corners[1:] - corners[0])
    proportions = np.column_stack([1 - shares.sum(axis=1), shares]).clip(0)
    return start_from_proportions(x, proportions / proportions.sum(axis=1, keepdims=True))


def start_from_proportions(x: Standardised, proportions: np.ndarray) -> AdmixtureFit:
    """With the frequencies that least squares gives."""
    spread = np.divide(0.5, x.scale, out=np.zeros(len(x.scale)), where=x.scale > 0)[:, None]
    overall = x.mean[:, None] / 2
    frequencies = overall + spread * x.times(np.linalg.pinv(proportions, 1e-4).T)
    limits = _LEAST_RATIO * overall, 1 - _LEAST_RATIO * (1 - overall)
    return AdmixtureFit(proportions, np.clip(frequencies, *limits))


def unexplained(scores: np.ndarray, proportions: np.ndarray) -> np.ndarray:
    """The principal components of what the proportions leave of `scores`, in the same units."""
    left = scores - proportions @ np.linalg.lstsq(proportions, scores, 1e-6)[0]
    left = left @ np.linalg.eigh(left.T @ left)[1][:, ::-1]
    return left * np.where((left**3).sum(axis=0) < 0, -1, 1)


def with_source_added(x: Standardised, fit: AdmixtureFit, direction: np.ndarray) -> AdmixtureFit:
    """The new source comes last, and lies at the high end of `direction`, a value per sample."""
    high = direction.clip(0)
    typical = np.sum(high**3) / max(np.sum(high**2), 1e-30)
    share = np.minimum(high / max(typical, 1e-30), 1)[:, None]
    return start_from_proportions(x, np.hstack([fit.proportions * (1 - share), share]))


def weakest_variance(x: Standardised, fit: AdmixtureFit) -> float:
    """The least that two sources explain by being apart, in the units of an eigenvalue."""
    scaled = 2 * (fit.frequencies - x.mean[:, None] / 2) * x.scale[:, None]
    products = scaled.T @ scaled / len(scaled)
    inverse = np.linalg.pinv(fit.proportions.T @ fit.proportions)
    return min(
        _contrast(products, *pair) / max(_contrast(inverse, *pair), 1e-30)
        for pair in itertools.combinations(range(fit.k), 2)
    )


def cheapest_merges(fit: AdmixtureFit) -> list[tuple[int, int]]:
    """Pairs of sources, by the likelihood that is lost if their carriers share frequencies."""
    p = fit.frequencies[evenly(len(fit.frequencies), _MERGE_VARIANTS)]
    inverse, sizes = (
        np.linalg.pinv(fit.proportions.T @ fit.proportions),
        fit.proportions.sum(0) + 1e-9,
    )

    def entropy(frequencies: np.ndarray) -> np.ndarray:
        terms = frequencies * np.log(frequencies) + (1 - frequencies) * np.log1p(-frequencies)
        return -terms.mean(axis=0)

    def loss(pair: tuple[int, int]) -> float:
        a, b = pair
        weights = sizes[[a, b]] / (sizes[a] + sizes[b])
        divergence = entropy(p[:, pair] @ weights) - own[[a, b]] @ weights
        # For unmixed samples the divisor is 1 / their number; mixed ones lose less.
        return divergence / max(weights.prod() * _contrast(inverse, a, b), 1e-30)

    own = entropy(p)
    return sorted(itertools.combinations(range(fit.k), 2), key=loss)


def _contrast(matrix: np.ndarray, a: int, b: int) -> float:
    return matrix[a, a] + matrix[b, b] - 2 * matrix[a, b]


def merged(proportions: np.ndarray, kept: int, dropped: int) -> np.ndarray:
    proportions = proportions.copy()
    proportions[:, kept] += proportions[:, dropped]
    return np.delete(proportions, dropped, axis=1)


def _leaves(points: np.ndarray, clusters: np.ndarray, count: int) -> list[np.ndarray]:
    """Rows of groups: the clusters, split until there are `count`, always where most is gained."""
    order = itertools.count()

    def entry(rows: np.ndarray) -> tuple[float, int, np.ndarray, np.ndarray]:
        gain, side = _two_means(points[rows])
        return -gain, next(order), rows, side

    heap = sorted(entry(np.flatnonzero(clusters == cluster)) for cluster in np.unique(clusters))
    while len(heap) < count and heap[0][0] < 0:
        rows, side = heapq.heappop(heap)[2:]
        heapq.heappush(heap, entry(rows[side]))
        heapq.heappush(heap, entry(rows[~side]))
    return [rows for _, _, rows, _ in heap]


def _two_means(points: np.ndarray) -> tuple[float, np.ndarray]:
    """The sum of squares between two sides, and a mask of one."""
    centred, gain = points - points.mean(axis=0), 0.0
    if not centred.any():
        return gain, np.zeros(len(points), bool)
    side = centred @ np.linalg.eigh(centred.T @ centred)[1][:, -1] > 0
    for _ in range(_TWO_MEANS_ROUNDS):
        if side.all() or not side.any():
            return 0.0, side
        one, two = centred[side].mean(axis=0), centred[~side].mean(axis=0)
        gain = side.sum() * (1 - side.mean()) * np.sum((one - two) ** 2)
        split, side = side, centred @ (one - two) > (one @ one - two @ two) / 2
    return gain, split


def _outermost(centres: np.ndarray, count: int) -> list[int]:
    """Each next centre is the farthest from the plane through those before it."""
    chosen = [int(np.square(centres).sum(axis=1).argmax())]
    left = centres - centres[chosen[0]]
    for _ in range(count - 1):
        squares = np.square(left).sum(axis=1)
        chosen.append(far := int(squares.argmax()))
        left = left - np.outer(left @ left[far], left[far]) / max(squares[far], 1e-30)
    return chosen
