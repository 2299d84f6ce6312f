"""From a trait's residuals and a kinship to each group's whitened trait, by either route."""

from collections.abc import Callable
from dataclasses import dataclass, field, replace
from functools import cache, partial

import numpy as np

from ships_cli.algebra.products import WIDTH, Standardised
from ships_cli.association.mixed.ancestry import likeliest_variance, with_random_effects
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
from ships_cli.association.model import orthonormalise, remainder
from ships_cli.association.residuals import Residuals
from ships_cli.association.whitened import WHOLE_GENOME, TraitModel, Whitened
from ships_cli.association.whitening import Whitening, squared_lengths

ALWAYS_EXACT = 3000  # samples
EXACT_IF_NEEDED = 10_000
TOLERATED_SPREAD = 0.05  # of x'Px about its approximation, relative
_CLEARLY_HERITABLE = 2  # standard errors
_OUTSTANDING = 6.63  # a chi-square of P < 0.01


def _noise_sd(squares: np.ndarray | float, freedom: int) -> float:
    """From y'Py. A chromosome that is left out adds its effects to the noise. A lower value only
    means that a variance is at its bound, as where duplicates have the very same trait."""
    return max(float(squares / freedom), 1) ** 0.5


@dataclass(frozen=True)
class Problem:
    """One trait. `ancestry` has its covariates as columns, which `null.basis` spans."""

    null: Residuals
    ancestry: np.ndarray
    families: Families
    # For cases and controls `null` has ancestry's effect on the risk shrunk, and this has not.
    unshrunk: Residuals | None = None
    components: list[int] = field(default_factory=list)  # the columns of `ancestry` that are PCs

    def with_fixed_ancestry(self) -> "Problem":
        return replace(self, null=self.unshrunk or self.null, unshrunk=None)

    def settled(self, estimates: "Estimates") -> "Problem":
        """The one that these estimates are of."""
        return self if estimates.is_heritable else self.with_fixed_ancestry()

    @property
    def covariates(self) -> np.ndarray:
        return self.null.basis[:, : self.null.basis.shape[1] - self.null.ancestry]

    @property
    def response(self) -> np.ndarray:
        return remainder(self.null.response, self.covariates)

    def fixed(self, ancestry: np.ndarray) -> np.ndarray:
        return np.hstack([self.covariates, self.ancestry[:, ancestry] * self.null.scale[:, None]])

    @property
    def populations(self) -> np.ndarray:
        """The columns of `ancestry` that are always fixed."""
        return np.delete(np.arange(self.ancestry.shape[1]), self.components)

    def random(self, variance: float) -> np.ndarray:
        """Columns R such that R R' has this variance along what the components add to the rest."""
        if not variance:
            return self.ancestry[:, :0]
        basis, kept = orthonormalise(self.fixed(np.r_[self.populations, self.components]))
        return variance**0.5 * basis[:, kept[: -len(self.components)].sum() :]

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
    ancestry: np.ndarray  # the columns that are fixed
    predictors: int  # variants in the sparse predictor
    is_heritable: bool  # clearly; if not, the fit is of `Problem.with_fixed_ancestry`
    component_variance: float = 0  # for `Problem.random`
    genetic_error: float = 0  # the standard error of that variance in `total`


@dataclass(frozen=True)
class ExactFit:
    estimates: Estimates
    traits: np.ndarray  # less the predictor: without each group, and last with all
    covariance: ExactCovariance

    def models(
        self, problem: Problem, genotypes: Standardised, groups: np.ndarray
    ) -> tuple[TraitModel, Callable[[], Whitened]]:
        """For the tests; and, made when asked for, the whole genome's model for the lasso."""
        fixed = problem.fixed(self.estimates.ancestry)
        random = problem.random(self.estimates.component_variance)

        def whiten(group: int, trait: np.ndarray | None = None) -> Whitened:
            whitening = self.covariance.whitening(self.estimates.variances, fixed, group)
            trait = self.traits[group] if trait is None else trait
            return problem.whitened(genotypes, with_random_effects(whitening, random), trait)

        return (
            TraitModel(genotypes, problem.null, groups, whiten, 4 * genotypes.shape[1] ** 2),
            lambda: whiten(WHOLE_GENOME, problem.response),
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
        random = problem.random(self.estimates.component_variance)
        near = near_whitening(*shape, fixed, random, solved.ratio)

        def whiten(group: int) -> Whitened:
            sd = _noise_sd(solved.squares[group], near.freedom)
            trait = solved.traits[group] / (sd * solved.ratio**0.5)
            whitening = of_groups(near, group)
            return Whitened(genotypes, null, whitening, trait, null.unit * sd, solved.spread)

        return (
            TraitModel(genotypes, problem.null, groups, whiten),
            lambda: problem.whitened(genotypes, of_groups(near, WHOLE_GENOME), problem.response),
        )


@dataclass(frozen=True)
class MixedSettings:
    seed: int = 0
    textbook: bool = False
    predictor: bool = True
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
    is_exact = n <= settings.always_exact
    probes = 2 * WIDTH - 1 if is_exact else WIDTH - 1
    rows = 2 * min(n, MAX_PRODUCTS * (probes + 1)) + most_candidates(n) + 8 * MOST_AXES
    working = 4 * n * rows + 8 * most_candidates(n) ** 2 * 3
    reserve(working)
    if is_exact:
        covariance.prepare(lambda size: reserve(working + size))

    components = {
        "genetic": covariance.kinship_times if is_exact else partial(kinship.times, scale)
    }
    components |= {name: grouping.times for name, grouping in groupings.items()}
    ancestry = problem.null.basis[:, problem.covariates.shape[1] :]
    rng = np.random.default_rng(settings.seed)
    space = Reml(components, problem.covariates, ancestry, probes, rng, kinship.threads)

    @cache
    def axes_at(genetic_share: float) -> Axes:
        return Axes.of(space, kinship, scale, genetic_share)

    def axes(variances: Variances) -> Axes:
        return axes_at(variances["genetic"] / sum(variances.values()))

    def whiten(estimates: Estimates, trait: np.ndarray) -> Whitened:
        variances, fixed = estimates.variances, problem.fixed(estimates.ancestry)
        random = problem.random(estimates.component_variance)
        if is_exact:
            whitening = covariance.whitening(variances, fixed, WHOLE_GENOME)
            whitening = with_random_effects(whitening, random)
        else:
            near = near_whitening(variances, families, scale, axes(variances), fixed, random)
            whitening = of_groups(near, WHOLE_GENOME)
        return problem.whitened(kinship.genotypes, whitening, trait)

    first = _first_estimates(problem, space, settings)
    if problem.unshrunk and not first.is_heritable:
        settings = replace(settings, fixed_ancestry=True)
        fit = fit_mixed(problem.with_fixed_ancestry(), kinship, settings, shared, reserve)
        # There a population without cases has no noise, which would make the rest look genetic.
        reported = replace(fit.estimates, total=first.total, genetic_error=first.genetic_error)
        return replace(fit, estimates=reported)
    estimates, traits = first, np.tile(problem.response, (kinship.n_groups + 1, 1))
    if settings.predictor:
        estimates = _subtract_predictor(traits, problem, kinship, space, whiten, estimates)
    if problem.components and estimates.is_heritable:
        estimates = _with_random_components(traits[-1], problem, whiten, estimates)

    exact = ExactFit(estimates, traits, covariance)
    if is_exact:
        return exact
    variances = estimates.variances
    leading = axes(variances)
    fixed, random = problem.fixed(estimates.ancestry), problem.random(estimates.component_variance)
    near = near_whitening(variances, families, scale, leading, fixed, random)
    solved = solve_groups(kinship, families, scale, variances, random, near, traits)
    if solved.spread > TOLERATED_SPREAD and n <= settings.exact_if_needed:
        covariance.prepare(reserve)
        return exact
    return MatrixFreeFit(estimates, leading, solved)


def _first_estimates(problem: Problem, space: Reml, settings: MixedSettings) -> Estimates:
    """Ancestry is all fixed here, so that stratification does not pass for heritability."""
    response, everything = problem.response, problem.null.basis
    total = variances = space.fit(response, everything, None)
    error = space.genetic_error
    if noise := problem.least_noise(response):
        variances = space.fit(response, everything, total, noise)
    is_heritable = variances["genetic"] > _CLEARLY_HERITABLE * space.genetic_error
    columns = np.arange(problem.ancestry.shape[1])
    is_heritable = is_heritable and not settings.fixed_ancestry
    return Estimates(total, variances, columns, 0, is_heritable, genetic_error=error)


def _subtract_predictor(
    traits: np.ndarray,
    problem: Problem,
    kinship: Kinship,
    space: Reml,
    whiten: Callable[[Estimates, np.ndarray], Whitened],
    first: Estimates,
) -> Estimates:
    """From each row of `traits`, without that group's variants. Returns the variances left."""
    whitened = whiten(first, problem.response)
    effects = sparse_effects(whitened, kinship.threads) * whitened.unit / problem.null.unit
    if not len(predictors := np.flatnonzero(effects)):
        return first
    used = kinship.groups[predictors, None] != [*range(kinship.n_groups), WHOLE_GENOME]
    chosen = kinship.genotypes.take(predictors)
    traits -= chosen.transposed_times(effects[predictors, None] * used).T * problem.null.scale
    noise = problem.least_noise(traits[-1])
    variances = space.fit(traits[-1], problem.null.basis, first.variances, noise)
    return replace(first, variances=variances, predictors=len(predictors))


def _with_random_components(
    trait: np.ndarray,
    problem: Problem,
    whiten: Callable[[Estimates, np.ndarray], Whitened],
    estimates: Estimates,
) -> Estimates:
    """The kinship of a heritable trait covers the components, up to a variance of their own. One
    whose effect is too large even for that stays fixed."""
    estimates = replace(estimates, ancestry=problem.populations)
    whitened = whiten(estimates, trait)
    variance = likeliest_variance(whitened.whitening, whitened.trait, problem.random(1))
    estimates = replace(estimates, component_variance=variance)
    whitened = whiten(estimates, trait) if variance else whitened
    rows = whitened.whiten(problem.ancestry.T[problem.components])
    chosen = forward_selection(rows, whitened.trait, whitened.freedom, lambda _: _OUTSTANDING)[0]
    fixed = np.union1d(estimates.ancestry, np.take(problem.components, chosen))
    return replace(estimates, ancestry=fixed)
