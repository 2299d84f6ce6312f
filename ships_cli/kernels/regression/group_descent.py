"""Block coordinate descent for a weighted least-squares group lasso, and its blocks' scores."""

import numpy as np

from ships_cli.kernels.jit import helper, kernel
from ships_cli.kernels.regression.long_rows import TILE, add_product

# A step lowers the objective while the true curvature is under twice the assumed one.
_CURVATURE_SLACK = 1.5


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
    first_rows: np.ndarray,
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

    Block g has the effects starts[g]:starts[g + 1], and as many `rows` from first_rows[g] on. Those
    are orthogonal, with sums of squares `squares`. Under sample `weights` its Hessian is taken as
    curvatures[g] x squares; each step measures that factor, and is redone if it was too low.
    `residual` is the weighted residual; `shift` gathers the change in the linear predictor.
    `scratch` (4 x widest block) and `move` (n) are work space.
    """
    n = rows.shape[1]
    gradient, hessian, pull, updated = scratch[0], scratch[1], scratch[2], scratch[3]
    worst = 0.0
    for block in visit:
        first, size, penalty = starts[block], starts[block + 1] - starts[block], penalties[block]
        own, norm = rows[first_rows[block] :], 0.0
        for j in range(size):
            gradient[j] = 0
            norm += effects[first + j] * effects[first + j]
        for start in range(0, n, TILE):
            part = residual[start : start + TILE]
            for j in range(size):
                row, dot = own[j, start:], np.float32(0)
                for i in range(len(part)):
                    dot = add_product(dot, row[i], part[i])
                gradient[j] += dot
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
            assumed = measured = 0.0
            for j in range(size):
                updated[j] = pull[j] * norm / (hessian[j] * norm + penalty)
                change = updated[j] - effects[first + j]
                assumed += change * change * hessian[j]
            for start in range(0, n, TILE):
                part, weight, square = move[start : start + TILE], weights[start:], np.float32(0)
                for i in range(len(part)):
                    part[i] = 0
                for j in range(size):
                    row, step = own[j, start:], np.float32(updated[j] - effects[first + j])
                    for i in range(len(part)):
                        part[i] = add_product(part[i], step, row[i])
                for i in range(len(part)):
                    square = add_product(square, part[i] * weight[i], part[i])
                measured += float(square)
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


@kernel
def add_block_squares(values: np.ndarray, sizes: np.ndarray, out: np.ndarray) -> None:
    """To `out`, (blocks, columns): the sums of squares within consecutive blocks of rows."""
    row = 0
    for block in range(len(sizes)):
        for _ in range(sizes[block]):
            for column in range(out.shape[1]):
                out[block, column] += values[row, column] * values[row, column]
            row += 1
