"""From a trait's residuals and a kinship to each group's whitened trait, by either route."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import partial

import numpy as np

from ships_cli.algebra.products import WIDTH, Standardised
from ships_cli.association.mixed.exact import ExactCovariance
from ships_cli.association.mixed.families import Families
from ships_cli.association.mixed.kinship import Kinship
from ships_cli.association.mixed.matrix_free import (
    MOST_AXES,
    Axes,
    Solved,
    near_whitening,
    of_groups,
    solve_groups,
)
from ships_cli.association.mixed.predictor import forward_selection, most_candidates, sparse_effects
from ships_cli.association.mixed.reml import MAX_PRODUCTS, Reml, Variances
from ships_cli.association.model import remainder
from ships_cli.association.residuals import Residuals
from ships_cli.association.whitened import WHOLE_GENOME, TraitModel, Whitened
from ships_cli.association.whitening import Whitening, squared_lengths

ALWAYS_EXACT = 3000  # samples
EXACT_IF_NEEDED = 10_000
TOLERATED_SPREAD = 0.05  # of x'Px about its approximation, relative
_CLEARLY_HERITABLE = 2  # standard errors
ANCESTRY_CHI_SQUARE = 6.63  # P < 0.01: the trait follows it more than the kinship allows for


def _noise_sd(squares: np.ndarray | float, freedom: int) -> float:
    """From y'Py. A chromosome that is left out adds its effects to the noise. A lower value only
    means that a variance is at its bound, as where duplicates have the very same trait."""
    return max(float(squares / freedom), 1) ** 0.5


@dataclass(frozen=True)
class Problem:
    """One trait. `ancestry` has candidate covariates as columns, which `null.basis` spans."""

    null: Residuals
    ancestry: np.ndarray
    families: Families
    # For cases and controls `null` has ancestry's effect on the risk shrunk, and this has not.
    unshrunk: Residuals | None = None

    def with_fixed_ancestry(self) -> "Problem":
        return replace(self, null=self.unshrunk or self.null, unshrunk=None)

    @property
    def covariates(self) -> np.ndarray:
        return self.null.basis[:, : self.null.basis.shape[1] - self.null.ancestry]

    @property
    def response(self) -> np.ndarray:
        return remainder(self.null.response, self.covariates)

    def fixed(self, ancestry: np.ndarray) -> np.ndarray:
        return np.hstack([self.covariates, self.ancestry[:, ancestry] * self.null.scale[:, None]])

    def least_noise(self, trait: np.ndarray) -> float:
        """Status is binomial, although a population or family without cases shows no noise. Only
        what the predictor has taken out of `trait` may be missing from that variance."""
        if self.null.risk is None:
            return 0
        left = remainder(trait, self.null.basis)
        return min(float(left @ left / (self.null.values @ self.null.values)), 1)

    def whitened(
        self, genotypes: Standardised, whitening: Whitening, trait: np.ndarray
    ) -> Whitened:
        values = whitening.apply(trait[None])[0]
        sd = _noise_sd(squared_lengths(values), whitening.freedom)
        return Whitened(genotypes, self.null, whitening, values / sd, self.null.unit * sd)


@dataclass(frozen=True)
class Estimates:
    total: Variances  # of the whole trait
    variances: Variances  # of what the predictor leaves
    ancestry: np.ndarray  # the candidates that are fixed
    predictors: int  # variants in the sparse predictor
    is_heritable: bool  # clearly; if not, the fit is of `Problem.with_fixed_ancestry`


@dataclass(frozen=True)
class ExactFit:
    estimates: Estimates
    traits: np.ndarray  # less the predictor: without each group, and last with all
    covariance: ExactCovariance
    refit: Callable[[int], Variances] | None = None  # without a group, if they are fitted anew

    def models(
        self, problem: Problem, genotypes: Standardised, groups: np.ndarray
    ) -> tuple[TraitModel, Callable[[], Whitened]]:
        """For the tests; and, made when asked for, the whole genome's model for the lasso."""
        fixed = problem.fixed(self.estimates.ancestry)
        whitening = partial(self.covariance.whitening, self.estimates.variances, fixed)

        def whiten(group: int) -> Whitened:
            own = self.refit and partial(self.covariance.whitening, self.refit(group), fixed)
            return problem.whitened(genotypes, (own or whitening)(group), self.traits[group])

        return (
            TraitModel(genotypes, problem.null, groups, whiten, 4 * genotypes.shape[1] ** 2),
            lambda: problem.whitened(genotypes, whitening(WHOLE_GENOME), problem.response),
        )


@dataclass(frozen=True)
class MatrixFreeFit:
    """It holds no genotypes, so it can be saved."""

    estimates: Estimates
    axes: Axes
    solved: Solved

    def models(
        self, problem: Problem, genotypes: Standardised, groups: np.ndarray
    ) -> tuple[TraitModel, Callable[[], Whitened]]:
        null, solved, fixed = problem.null, self.solved, problem.fixed(self.estimates.ancestry)
        shape = self.estimates.variances, problem.families, null.scale, self.axes
        near = near_whitening(*shape, fixed, solved.ratio)

        def whiten(group: int) -> Whitened:
            sd = _noise_sd(solved.squares[group], near.freedom)
            trait = solved.traits[group] / (sd * solved.ratio**0.5)
            return Whitened(genotypes, null, of_groups(near, group), trait, null.unit * sd)

        return (
            TraitModel(genotypes, problem.null, groups, whiten),
            lambda: problem.whitened(genotypes, of_groups(near, WHOLE_GENOME), problem.response),
        )


@dataclass(frozen=True)
class MixedSettings:
    seed: int = 0
    textbook: bool = False  # no predictor, and on the exact route a fit for each group left out
    fixed_ancestry: bool = False  # whatever the heritability
    always_exact: int = ALWAYS_EXACT
    exact_if_needed: int = EXACT_IF_NEEDED


def fit_mixed(
    problem: Problem,
    kinship: Kinship,
    settings: MixedSettings,
    shared: tuple[Kinship, np.ndarray] | None = None,
    reserve: Callable[[int], None] = lambda _bytes: None,
) -> ExactFit | MatrixFreeFit:
    """`shared` is a whole cohort's kinship and the trait's samples in it, for the exact route.

    `reserve` hears of the bytes that a route is about to take, and may raise.
    """
    scale, families = problem.null.scale, problem.families
    n, groupings = len(scale), families.groupings(scale)
    whole, samples = shared or (kinship, np.arange(n))
    covariance = ExactCovariance(whole, samples, scale, groupings)
    is_exact, single = n <= settings.always_exact, scale.astype(np.float32)
    probes = 2 * WIDTH - 1 if is_exact else WIDTH - 1
    rows = 2 * min(n, MAX_PRODUCTS * (probes + 1)) + most_candidates(n) + 8 * MOST_AXES
    exact_bytes = 4 * (3 * whole.genotypes.shape[1] ** 2 + 2 * n * n)
    reserve(4 * n * rows + 8 * most_candidates(n) ** 2 * 3 + is_exact * exact_bytes)

    def streamed_times(rows: np.ndarray) -> np.ndarray:
        return single * kinship.times(rows * single)

    components = {"genetic": covariance.kinship_times if is_exact else streamed_times}
    components |= {name: grouping.times for name, grouping in groupings.items()}
    ancestry = problem.null.basis[:, problem.covariates.shape[1] :]
    rng = np.random.default_rng(settings.seed)
    space = Reml(components, problem.covariates, ancestry, probes, rng)

    def whiten(variances: Variances, fixed: np.ndarray, trait: np.ndarray) -> Whitened:
        if is_exact:
            whitening = covariance.whitening(variances, fixed, WHOLE_GENOME)
        else:
            axes = Axes.of(space, kinship, scale, variances)
            near = near_whitening(variances, families, scale, axes, fixed)
            whitening = of_groups(near, WHOLE_GENOME)
        return problem.whitened(kinship.genotypes, whitening, trait)

    first = _first_estimates(problem, space, settings)
    if problem.unshrunk and not first.is_heritable:
        settings = replace(settings, fixed_ancestry=True)
        return fit_mixed(problem.with_fixed_ancestry(), kinship, settings, shared, reserve)
    estimates, traits = _refined(problem, kinship, space, whiten, first, not settings.textbook)

    def refit(group: int) -> Variances:
        without = components | {"genetic": covariance.times_without(group)}
        rng = np.random.default_rng(settings.seed)
        own = Reml(without, problem.covariates, ancestry, probes, rng)
        return own.fit(traits[group], problem.fixed(estimates.ancestry), None)

    exact = ExactFit(estimates, traits, covariance, refit if settings.textbook else None)
    if is_exact:
        return exact
    variances = estimates.variances
    leading = Axes.of(space, kinship, scale, variances)
    near = near_whitening(variances, families, scale, leading, problem.fixed(estimates.ancestry))
    solved = solve_groups(kinship, families, scale, variances, near, traits)
    if solved.spread > TOLERATED_SPREAD and n <= settings.exact_if_needed:
        reserve(exact_bytes)
        _ = whole.matrices.whole  # now on all threads, and not later on each
        return exact
    return MatrixFreeFit(estimates, leading, solved)


def _first_estimates(problem: Problem, space: Reml, settings: MixedSettings) -> Estimates:
    """Ancestry is all fixed at first, so that stratification does not pass for heritability."""
    response, everything = problem.response, problem.null.basis
    total = variances = space.fit(response, everything, None)
    if noise := problem.least_noise(response):
        variances = space.fit(response, everything, total, noise)
    is_heritable = variances["genetic"] > _CLEARLY_HERITABLE * space.genetic_error
    columns = np.arange(problem.ancestry.shape[1])
    return Estimates(total, variances, columns, 0, is_heritable and not settings.fixed_ancestry)


def _refined(
    problem: Problem,
    kinship: Kinship,
    space: Reml,
    whiten: Callable[[Variances, np.ndarray, np.ndarray], Whitened],
    first: Estimates,
    predict: bool,
) -> tuple[Estimates, np.ndarray]:
    """Subtract the predictor. If the trait is heritable, the kinship can stand in for ancestry."""
    response, everything, variances = problem.response, problem.null.basis, first.variances
    traits, predictors = np.tile(response, (kinship.n_groups + 1, 1)), np.empty(0, int)

    def refit(fixed: np.ndarray, start: Variances) -> Variances:
        return space.fit(traits[-1], fixed, start, problem.least_noise(traits[-1]))

    if predict:
        whitened = whiten(variances, everything, response)
        effects = sparse_effects(whitened, kinship.threads) * whitened.unit / problem.null.unit
        predictors = np.flatnonzero(effects)
    if len(predictors):
        used = kinship.groups[predictors, None] != [*range(kinship.n_groups), WHOLE_GENOME]
        chosen = kinship.genotypes.take(predictors)
        traits -= chosen.transposed_times(effects[predictors, None] * used).T * problem.null.scale
        variances = refit(everything, variances)

    kept = first.ancestry
    if problem.null.ancestry and first.is_heritable:
        whitened = whiten(variances, problem.covariates, traits[-1])
        candidates = whitened.whitening.apply(problem.ancestry.T * problem.null.scale)
        data = candidates, whitened.trait, whitened.freedom
        kept = np.sort(forward_selection(*data, lambda _rank: ANCESTRY_CHI_SQUARE)[0])
        variances = refit(problem.fixed(kept), variances)
    return replace(first, variances=variances, ancestry=kept, predictors=len(predictors)), traits
