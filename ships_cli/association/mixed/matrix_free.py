"""The matrix-free route: scores by conjugate gradients, and their variances from a near covariance.

That covariance has the families, the leading eigenvectors of the kinship matrix, and a diagonal for
the rest. It preconditions the solver, and x'Px is taken as a constant times what it gives. The
constant is measured on some variants, and their spread says how good that is.
"""

from dataclasses import dataclass, replace

import numpy as np

from ships_cli.algebra.products import WIDTH
from ships_cli.association.long_rows import combinations
from ships_cli.association.mixed.families import Families, NestedFactor
from ships_cli.association.mixed.kinship import Kinship
from ships_cli.association.mixed.reml import Reml, Variances
from ships_cli.association.model import orthonormalise
from ships_cli.association.whitened import WHOLE_GENOME
from ships_cli.association.whitening import Whitening, conjugate_gradients, squared_lengths
from ships_cli.genotypes.runs import evenly

MOST_AXES = 96
_CONVERGED = 0.2  # an eigenvector's residual, relative to its eigenvalue
_LEAST_EXCESS = 0.5  # of a sample's variance, that the genetic variance along an axis must add
# Of the genotypes' variance, along an axis. In a large cohort each stretch of LD adds a weaker one.
# Those are thousands, and the few that would fit only cost time and distort their variants' x'Px.
_LEAST_SHARE = 5e-4
_TOLERANCE = 5e-3  # about the error of a z-score
_RATIO_TOLERANCE = 0.04  # the error of x'Px alone is of its second order
_FEWEST_RATIOS = 8
_NOTABLE_SPREAD = 0.03  # beyond it, so few would leave their mean uncertain by over 1%


@dataclass(frozen=True)
class Axes:
    """Orthonormal (samples, q) `vectors`, and the kinship on them beyond a sample's with itself.

    `excess` is (groups + 1, q, q): without each group, and last for the whole genome. An axis that
    one chromosome makes, as an inversion does, thus has no weight in that chromosome's tests.
    """

    vectors: np.ndarray
    excess: np.ndarray

    @classmethod
    def of(cls, space: Reml, kinship: Kinship, scale: np.ndarray, genetic_share: float) -> "Axes":
        own = np.mean(scale**2)
        values, coordinates = np.linalg.eigh(space.kinship)
        values = values[: -MOST_AXES - 1 : -1]
        coordinates = coordinates[:, : -MOST_AXES - 1 : -1].T
        strong = genetic_share * (values - own) > _LEAST_EXCESS
        strong &= values > _LEAST_SHARE * own * len(scale)
        values, coordinates = values[strong], coordinates[strong]
        images = combinations(coordinates, space.images, kinship.threads)
        converged = squared_lengths(images) < (1 + _CONVERGED**2) * values**2
        vectors = combinations(coordinates[converged], space.vectors, kinship.threads).T
        loadings = kinship.genotypes.times(vectors * scale[:, None])
        groups = [*range(kinship.n_groups), WHOLE_GENOME]
        parts = np.array([(own_rows := loadings[kinship.groups == g]).T @ own_rows for g in groups])
        sizes = np.array([kinship.size_without(group) for group in groups])
        without = (parts.sum(axis=0) - parts) / sizes[:, None, None]
        values, turns = np.linalg.eigh(without)
        return cls(vectors, (turns * (values - own).clip(0)[:, None]) @ turns.mT)


def near_whitening(
    variances: Variances,
    families: Families,
    scale: np.ndarray,
    axes: Axes,
    fixed: np.ndarray,
    random: np.ndarray,
    gain: float = 1,
) -> Whitening:
    """Of the near covariance over `gain`, with a matrix in `shrink` for each of `axes.excess`.

    The columns of `random` add random @ random.T to it.
    """
    groupings, genetic = families.groupings(scale), variances["genetic"]
    shares = families.genetic_shares(list(groupings))
    own = variances["residual"] + genetic * (1 - sum(shares.values())) * scale**2
    levels = {
        name: (grouping, (variances[name] + genetic * shares[name]) / gain)
        for name, grouping in groupings.items()
    }
    factor = NestedFactor(own / gain, levels)
    columns = np.vstack([fixed.T, random.T, axes.vectors.T], dtype=np.float32)
    solved = factor.solve(columns.copy("C")).T
    basis, kept = orthonormalise(solved.astype(float))
    count = fixed.shape[1]
    along = basis[:, kept[:count].sum() :].T @ solved[:, count:]
    effects, along = np.hsplit(along, [random.shape[1]])
    added = effects @ effects.T + genetic * along @ axes.excess @ along.T
    values, turns = np.linalg.eigh(added / gain)
    shrink = (turns * (1 - (1 + values) ** -0.5)[:, None]) @ turns.mT
    return Whitening(factor, basis.astype(np.float32), shrink.astype(np.float32))


def of_groups(near: Whitening, groups: np.ndarray | int) -> Whitening:
    return replace(near, shrink=near.shrink[groups])


@dataclass(frozen=True)
class Solved:
    """For each group, t with W't = Py under the near whitening W; and y'Py."""

    traits: np.ndarray
    squares: np.ndarray
    ratio: float  # of x'Px to x'W'Wx
    spread: float  # the standard deviation of its logarithm over variants


def solve_groups(
    kinship: Kinship,
    families: Families,
    scale: np.ndarray,
    variances: Variances,
    random: np.ndarray,
    near: Whitening,
    traits: np.ndarray,
) -> Solved:
    """`traits` has a row for each group, and a last for the whole genome."""
    count, random, groupings = len(traits), random.astype(np.float32), families.groupings(scale)

    def solve(
        rows: np.ndarray, left_out: np.ndarray, tolerance: float = _TOLERANCE
    ) -> tuple[np.ndarray, np.ndarray]:
        """The solutions, and each row's x'Px and x'W'Wx."""
        whitening = of_groups(near, left_out)

        def covariance(whitened: np.ndarray) -> np.ndarray:
            rows = whitening.transposed(whitened)
            total = variances["residual"] * rows + (rows @ random) @ random.T
            if variances["genetic"]:
                total += variances["genetic"] * kinship.times(scale, rows, left_out)
            for name, grouping in groupings.items():
                total += variances[name] * grouping.times(rows)
            return whitening.apply(total, overwrite=True)

        targets = whitening.apply(rows)
        solved = conjugate_gradients(covariance, targets, tolerance)
        return solved, np.array([np.vecdot(solved, targets), squared_lengths(targets)])

    probes = evenly(len(kinship.groups), _FEWEST_RATIOS + -(count + _FEWEST_RATIOS) % WIDTH)
    rows = np.vstack([traits, kinship.genotypes.rows(probes) * scale])
    solved, squares = solve(rows, np.r_[np.arange(count - 1), WHOLE_GENOME, kinship.groups[probes]])
    ratios = _ratios(*squares[:, count:])
    if np.log(ratios).std() > _NOTABLE_SPREAD:
        more = np.setdiff1d(evenly(len(kinship.groups), 2 * WIDTH)[1::2], probes)
        if len(more):
            found = solve(
                kinship.genotypes.rows(more) * scale, kinship.groups[more], _RATIO_TOLERANCE
            )[1]
            ratios = _ratios(*np.hstack([squares[:, count:], found]))
    spread = float(np.log(ratios).std())
    return Solved(solved[:count], squares[0, :count], float(ratios.mean()), spread)


def _ratios(squares: np.ndarray, near_squares: np.ndarray) -> np.ndarray:
    varying = near_squares > 1e-3 * near_squares.max()
    return squares[varying] / near_squares[varying]
