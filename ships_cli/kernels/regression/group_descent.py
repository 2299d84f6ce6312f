"""One sweep of block coordinate descent for a weighted least-squares group lasso."""

from typing import Any

import numpy as np
from numba.extending import intrinsic

from ships_cli.kernels.jit import helper, kernel

# A step lowers the objective while the true curvature is under twice the assumed one.
_CURVATURE_SLACK = 1.5


@intrinsic
def _add_product(_context: Any, total: Any, left: Any, right: Any) -> Any:
    """total + left * right, which LLVM may reorder, so that sums vectorise."""

    def generate(_context: Any, builder: Any, _signature: Any, values: Any) -> Any:
        flags = ("reassoc", "contract")
        return builder.fadd(values[0], builder.fmul(values[1], values[2], flags=flags), flags=flags)

    return total(total, left, right), generate


@helper
def _norm_at_minimum(pull: np.ndarray, hessian: np.ndarray, size: int, penalty: float) -> float:
    """|b| for the b that minimises b'Hb / 2 - pull'b + penalty |b|, given a diagonal H."""
    norm = 0.0
    for _ in range(100):  # Newton's method on a concave function: it rises to the root
        total = slope = 0.0
        for j in range(size):
            inverse = 1 / (hessian[j] * norm + penalty)
            term = pull[j] * pull[j] * inverse * inverse
            total += term
            slope += term * hessian[j] * inverse
        if total <= 1 + 1e-12:
            break
        norm += total * (np.sqrt(total) - 1) / slope
    return norm


@kernel
def sweep_blocks(
    rows: np.ndarray,
    starts: np.ndarray,
    squares: np.ndarray,
    penalties: np.ndarray,
    visit: np.ndarray,
    weights: np.ndarray,
    negligible: float,
    effects: np.ndarray,
    curvatures: np.ndarray,
    residual: np.ndarray,
    shift: np.ndarray,
    scratch: np.ndarray,
    move: np.ndarray,
) -> float:
    """Update the blocks in `visit`. Return the worst KKT violation met, relative to its penalty.

    Block g owns rows[starts[g]:starts[g + 1]], which are orthogonal with sums of squares `squares`.
    Under sample `weights` its Hessian is taken as curvatures[g] x squares; each step measures that
    factor, and is redone if it was too low. `residual` is the weighted residual; `shift` gathers
    the change in the linear predictor. `scratch` (4 x widest block) and `move` (n) are work space.
    """
    n = rows.shape[1]
    gradient, hessian, pull, updated = scratch[0], scratch[1], scratch[2], scratch[3]
    worst = 0.0
    for block in visit:
        first, size, penalty = starts[block], starts[block + 1] - starts[block], penalties[block]
        norm = 0.0
        for j in range(size):
            row, dot = rows[first + j], np.float32(0)
            for i in range(n):
                dot = _add_product(dot, row[i], residual[i])
            gradient[j] = dot
            norm += effects[first + j] * effects[first + j]
        balance = penalty / np.sqrt(norm) if norm > 0 else 0.0
        excess = 0.0
        for j in range(size):
            difference = gradient[j] - balance * effects[first + j]
            excess += difference * difference
        violation = np.sqrt(excess) / penalty - (norm == 0)
        worst = max(worst, violation)
        if violation <= negligible:
            continue

        while True:
            for j in range(size):
                hessian[j] = curvatures[block] * squares[first + j]
                pull[j] = gradient[j] + hessian[j] * effects[first + j]
            norm = _norm_at_minimum(pull, hessian, size, penalty)
            for i in range(n):
                move[i] = 0
            assumed = 0.0
            for j in range(size):
                updated[j] = pull[j] * norm / (hessian[j] * norm + penalty)
                change = updated[j] - effects[first + j]
                assumed += change * change * hessian[j]
                row, step = rows[first + j], np.float32(change)
                for i in range(n):
                    move[i] = _add_product(move[i], step, row[i])
            measured = np.float32(0)
            for i in range(n):
                measured = _add_product(measured, move[i] * weights[i], move[i])
            ratio = measured / assumed if assumed > 0 else 1.0
            curvatures[block] *= max(ratio, 0.7)
            if not ratio > _CURVATURE_SLACK:
                break
        for j in range(size):
            effects[first + j] = updated[j]
        for i in range(n):
            residual[i] -= weights[i] * move[i]
            shift[i] += move[i]
    return worst
