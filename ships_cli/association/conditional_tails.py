"""Tails of case/control scores given the covariates' own scores: Skovgaard's double saddlepoint.

Where covariates are many for the samples, another outcome would have changed the fitted risks. A
tail under risks that stay as fitted is then too heavy, by tens of times at P = 0.001.
"""

from dataclasses import dataclass

import numpy as np
from scipy.special import expit, log_ndtr, logit, rel_entr

from ships_cli.association.model import remainder

_SAMPLES_PER_COVARIATE = 20
# Multiplications in a step for one variant: if all small p-values need them, or only the extreme.
_MOST_WORK, _MOST_WORK_FOR_FEW = 1 << 19, 1 << 22
_DECIDED = 1e-5  # a risk so near to 0 or 1 means that the covariates alone give the outcome
_MAX_STEPS = 30
_LONGEST_STEP = 3  # in log odds, of a sample of typical weight
_MID_P = np.log([0.001, 0.01])  # above, half of an outcome's own chance counts; below, all of it
_RUNAWAY = 1e3  # a step of the slope, which shows that no fit gives the score
_SETTLED = 1e-3  # twice the gain in log-likelihood that a step promises


def unbiasing_factor(basis: np.ndarray, sd: np.ndarray) -> float:
    """What brings the scores' variance to 1. Fitted risks lean towards the outcomes, so they
    understate it by the leverage."""
    leverage = np.average(np.einsum("ij,ij->i", basis, basis), weights=sd**2)
    return float(np.sqrt(max(1 - leverage, 1e-6)))


@dataclass(frozen=True)
class Logistic:
    """The null model of the samples that could be either case or control."""

    undecided: np.ndarray  # a mask of all samples, to which the rest is cut
    risk: np.ndarray
    basis: np.ndarray  # (samples, rank): orthonormal, of the covariates times the outcomes' SDs
    is_crowded: bool  # with covariates, so that every small p-value needs this tail

    @classmethod
    def if_affordable(cls, risk: np.ndarray, basis: np.ndarray) -> "Logistic | None":
        n, rank = basis.shape
        if n * rank**2 > _MOST_WORK_FOR_FEW:
            return None
        is_crowded = n < _SAMPLES_PER_COVARIATE * rank and n * rank**2 <= _MOST_WORK
        undecided = np.minimum(risk, 1 - risk) > _DECIDED
        vectors, lengths, _ = np.linalg.svd(basis[undecided], full_matrices=False)
        return cls(undecided, risk[undecided], vectors[:, lengths > 0.1], is_crowded)

    def log_p(self, directions: np.ndarray, scores: np.ndarray) -> np.ndarray:
        """Two-sided. A score is a row of the (count, samples) `directions`, times the Pearson
        residuals and the `unbiasing_factor`."""
        sd, lengths = np.sqrt(self.risk * (1 - self.risk)), np.linalg.norm(directions, axis=1)
        units = directions[:, self.undecided].T * np.sign(scores) / lengths
        tested = remainder(units, self.basis).T / sd
        observed = np.abs(scores) / lengths / unbiasing_factor(self.basis, sd)
        # Relatives and missing calls can put a score beyond the largest that outcomes can give.
        own_side = self._log_tails(tested, observed)[0]
        other_side, is_possible = self._log_tails(-tested, observed)
        return np.logaddexp(own_side, np.where(is_possible, other_side, -np.inf)).clip(max=0)

    def _log_tails(self, tested: np.ndarray, observed: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """log P(tested @ (outcomes - risk) > observed), and whether that can happen at all. If
        not, the tail is that of the largest sum."""
        risk, (n, rank) = self.risk, self.basis.shape
        sd, offset = np.sqrt(risk * (1 - risk)), logit(risk)
        covariates = self.basis / sd[:, None]
        pairs = (covariates[:, :, None] * covariates[:, None]).reshape(n, -1)
        shifts, going = np.zeros_like(tested), np.arange(len(tested))
        slope, is_possible = np.zeros(len(tested)), np.ones(len(tested), bool)
        hessians = np.empty((len(tested), rank + 1, rank + 1))
        # Newton's fit of the model with the variant, to outcomes that would give this score.
        for _ in range(_MAX_STEPS):
            x, fitted = tested[going], expit(offset + shifts[going])
            weights, excess = fitted * (1 - fitted), risk - fitted
            hessian = np.empty((len(going), rank + 1, rank + 1))
            hessian[:, :-1, :-1] = (weights @ pairs).reshape(len(going), rank, rank)
            hessian[:, -1, :-1] = hessian[:, :-1, -1] = (weights * x) @ covariates
            hessian[:, -1, -1] = np.vecdot(weights * x, x)
            hessian += 1e-9 * np.eye(rank + 1)
            gradient = np.c_[excess @ covariates, np.vecdot(excess, x) + observed[going]]
            step = np.linalg.solve(hessian, gradient[:, :, None])[:, :, 0]
            change = step[:, :-1] @ covariates.T + step[:, -1:] * x
            share = 1 / np.maximum(np.abs(change * np.sqrt(2 * sd)).max(axis=1) / _LONGEST_STEP, 1)
            shifts[going] += share[:, None] * change
            slope[going] += share * step[:, -1]
            hessians[going], is_possible[going] = hessian, step[:, -1] < _RUNAWAY
            if not len(going := going[is_possible[going] & (np.vecdot(step, gradient) > _SETTLED)]):
                break
        fitted = expit(offset + shifts)
        rate = (rel_entr(fitted, risk) + rel_entr(1 - fitted, 1 - risk)).sum(axis=1).clip(1e-9)
        root, log_determinant = np.sqrt(2 * rate), np.linalg.slogdet(hessians)[1]
        deviate = root + (np.log(slope.clip(1e-9) / root) + log_determinant / 2) / root
        # That fails at the largest sum, whose chance is about Chernoff's bound.
        largest = np.log(np.interp(-rate, _MID_P, [1, 0.5])) - rate
        return np.minimum(log_ndtr(-deviate), largest), is_possible
