"""Log odds ratios of effects too large for a score test's single Newton step."""

from dataclasses import replace

import numpy as np
from scipy.special import expit, logit

from ships_cli.association.panel import batch_snps
from ships_cli.association.score_test import Scan
from ships_cli.association.tails import normal_deviate
from ships_cli.association.whitened import Whitened
from ships_cli.runtime.parallel import Threads, spans

_REFINED_BELOW = np.log(0.05)
_LINEAR_RANGE = 0.2  # log odds per allele, within which the one step is right to a few percent
_MAX_STEPS = 40


def refined_log_odds(found: Scan, plain: Whitened, threads: Threads) -> Scan:
    """Large effects become Firth's estimates; errors of small p-values follow the saddlepoint.

    `plain` has the genotypes adjusted for the covariates only.
    """
    effects, errors = found.effects.copy(), found.errors.copy()
    small = found.log_p < _REFINED_BELOW
    large = np.flatnonzero(small & (np.abs(effects) > _LINEAR_RANGE))
    risk, weights = plain.null.risk, plain.null.scale
    assert risk is not None

    def refine(span: slice) -> None:
        variants = large[span]
        alleles = plain.rows(variants) / weights / plain.scale[variants, None]
        effects[variants] = _firth(alleles.clip(-2, 2), risk, effects[variants])

    threads.run(refine, spans(len(large), batch_snps(len(risk)) // 4))
    errors[small] = np.abs(effects[small]) / normal_deviate(found.log_p[small])
    return replace(found, effects=effects, errors=errors)


def _firth(alleles: np.ndarray, risk: np.ndarray, one_step: np.ndarray) -> np.ndarray:
    """Fit an intercept and a slope on each row to the score that gave `one_step`.

    Other covariates keep their null fit. Firth's penalty keeps the slope finite where every carrier
    is a case.
    """
    offset, null_weights = logit(risk), risk * (1 - risk)
    centred = alleles - (alleles @ null_weights / null_weights.sum())[:, None]
    # The outcomes enter only through this sum; beyond its range no slope would fit.
    reach = [np.maximum(sign * centred, 0).sum(axis=1) for sign in (-1, 1)]
    observed = (centred @ risk + one_step * (centred**2 @ null_weights)).clip(-reach[0], reach[1])
    intercept, slope = np.zeros((2, len(alleles)))
    going = np.arange(len(alleles))
    for _ in range(_MAX_STEPS):
        x = centred[going]
        fitted = expit(offset + intercept[going, None] + slope[going, None] * x)
        weights = fitted * (1 - fitted) + 1e-12
        total = weights.sum(axis=1)
        mean = np.vecdot(weights, x) / total
        apart = x - mean[:, None]
        squares = weights * apart**2
        information = squares.sum(axis=1)
        leverage = weights / total[:, None] + squares / information[:, None]
        expected = fitted + leverage * (fitted - 0.5)
        level = risk.sum() - expected.sum(axis=1)
        step = (observed[going] - np.vecdot(expected, x) - mean * level) / information
        damping = 1 / np.maximum(np.maximum(np.abs(step), np.abs(level / total)), 1)
        slope[going] += damping * step
        intercept[going] += damping * (level / total - mean * step)
        if not len(going := going[np.abs(step) > 0.01 * np.abs(slope[going])]):
            break
    return slope
