"""The group lasso at one penalty, on the working set: proximal Newton over block descent."""

from dataclasses import dataclass, replace

import numpy as np

from ships_cli.association.model import Model
from ships_cli.association.working_set import WorkingSet
from ships_cli.kernels.regression.group_descent import sweep_blocks

_MAX_NEWTON_STEPS = 100
_MAX_SWEEPS = 200
_SWEEPS_PER_JUMP = 5
# In standard deviations of the trait. The float32 residual does not register a smaller step, so
# sweeps would repeat it for ever; and with more samples the penalties are lower.
_SMALLEST_STEP = 2e-7


@dataclass(frozen=True)
class PenalisedFit:
    """A solution. Samples with no share in the loss are held out, and still predicted."""

    shares: np.ndarray
    predictor: np.ndarray
    effects: np.ndarray
    covariate_solver: np.ndarray | None  # of a linear model, whose weights never change

    @classmethod
    def empty(cls, model: Model, training: np.ndarray) -> "PenalisedFit":
        shares = training / training.sum()
        solver = None if model.binary else model.covariate_solver(shares)
        return cls(shares, model.fit_covariates(shares), np.empty(0), solver)

    def continued(self, earlier: "PenalisedFit", share: float) -> "PenalisedFit":
        """On along the line from an `earlier` fit, by that share of the way: a warmer start."""
        effects = np.zeros(max(len(self.effects), len(earlier.effects)))
        effects[: len(self.effects)] = (1 + share) * self.effects
        effects[: len(earlier.effects)] -= share * earlier.effects
        predictor = (1 + share) * self.predictor - share * earlier.predictor
        return replace(self, predictor=predictor, effects=effects)

    def residual(self, model: Model) -> np.ndarray:
        """Minus the gradient of the mean loss in the linear predictor."""
        return self.shares * (model.trait - model.mean(self.predictor))


def solve(
    held: WorkingSet, model: Model, start: PenalisedFit, penalty: float, tolerance: float
) -> PenalisedFit:
    """Go on from `start` until every held block meets its KKT condition to `tolerance`."""
    penalties = penalty * held.penalty_weights
    tolerance = max(tolerance, _SMALLEST_STEP / penalty)

    def objective(fit: PenalisedFit) -> float:
        return fit.shares @ model.loss(fit.predictor) + penalties @ held.norms(fit.effects)

    fit = replace(start, effects=held.padded(start.effects))
    for _ in range(_MAX_NEWTON_STEPS):
        quadratic = _Quadratic(held, model, fit, penalties, tolerance)
        violation = quadratic.sweep(np.arange(len(penalties)))
        if violation <= tolerance:
            return quadratic.solution()
        # The logistic loss is only near its quadratic, so that is not worth solving exactly.
        quadratic.converge(max(tolerance / 2, violation / 20 if model.binary else 0))
        proposal, ceiling = quadratic.solution(), objective(fit) * (1 + 1e-6)
        for _ in range(20):
            if objective(proposal) <= ceiling:
                break
            halfway = (fit.predictor + proposal.predictor) / 2, (fit.effects + proposal.effects) / 2
            proposal = replace(fit, predictor=halfway[0], effects=halfway[1])
        fit = proposal
    return fit


class _Quadratic:
    """The weighted least-squares problem that matches the loss around one fit."""

    def __init__(
        self,
        held: WorkingSet,
        model: Model,
        fit: PenalisedFit,
        penalties: np.ndarray,
        tolerance: float,
    ) -> None:
        self.held, self.basis, self.origin = held, model.basis, fit
        self.penalties, self.tolerance = penalties, tolerance
        weights = fit.shares * model.variance(fit.predictor)
        known = fit.covariate_solver
        self.covariate_solver = model.covariate_solver(weights) if known is None else known
        self.weights = weights.astype(np.float32)
        self.first_residual = fit.residual(model)
        self.residual = self.first_residual.astype(np.float32)
        self.effects, self.shift = fit.effects.copy(), np.zeros_like(self.weights)
        self.curvatures = np.full(len(penalties), weights.mean())
        self.scratch = np.empty((4, np.diff(held.starts).max(initial=0))), np.empty_like(self.shift)

    def solution(self) -> PenalisedFit:
        return replace(
            self.origin, predictor=self.origin.predictor + self.shift, effects=self.effects
        )

    def sweep(self, visit: np.ndarray) -> float:
        held = self.held
        layout = held.first_rows, held.starts, held.squares, self.penalties
        state = self.effects, self.curvatures, self.residual, self.shift, *self.scratch
        violation, negligible = 0.0, self.tolerance / 4
        for blocks, rows in held.parts:
            some = visit[slice(*visit.searchsorted([blocks.start, blocks.stop]))]
            worst = sweep_blocks(rows, *layout, some, self.weights, negligible, *state)
            violation = max(violation, worst)
        move = self.basis @ (self.covariate_solver @ (self.residual @ self.basis))
        self.shift += move
        self.residual -= self.weights * move
        return violation

    def converge(self, tolerance: float) -> None:
        """Sweep the non-zero blocks alone."""
        active = np.flatnonzero(self.held.norms(self.effects))
        history = []
        for _ in range(_MAX_SWEEPS):
            if self.sweep(active) <= tolerance:
                return
            history.append((self.effects.copy(), self.shift.astype(float)))
            if len(history) == _SWEEPS_PER_JUMP:
                self._jump(*map(np.array, zip(*history, strict=True)))
                history = []

    def _jump(self, effects: np.ndarray, shifts: np.ndarray) -> None:
        """Anderson's extrapolation: blocks in LD otherwise trade an effect in many small steps."""
        steps = np.diff(effects, axis=0)
        products = steps @ steps.T
        mix = np.linalg.pinv(products, rcond=1e-10, hermitian=True).sum(axis=1)
        if not mix.sum() > 0:
            return
        mix /= mix.sum()
        proposal = mix @ effects[1:], mix @ shifts[1:]
        if self._objective(*proposal) < self._objective(effects[-1], shifts[-1]):
            self.effects[:], self.shift[:] = proposal
            self.residual[:] = self.first_residual - self.weights * proposal[1]

    def _objective(self, effects: np.ndarray, shift: np.ndarray) -> float:
        loss = (self.weights * shift / 2 - self.first_residual) @ shift
        return loss + self.penalties @ self.held.norms(effects)
