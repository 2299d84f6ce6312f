"""How many blocks would pass a penalty of the lasso by chance, from permutations of the trait."""

import numpy as np

from ships_cli.algebra.products import WIDTH
from ships_cli.association.panel import Panel

PERMUTATIONS = 96
_MOST_FALSE = 1000  # blocks by chance that are counted
_OUT_OF_REACH = 1.5  # times the highest score so far: further permutations would not pass it either


class ChanceScores:
    """Each pass over the genotypes scores some permutations. A large cohort's path may end far
    above their scores, so later passes are made only when it comes near."""

    def __init__(self, panel: Panel, residual: np.ndarray, seed: int) -> None:
        self._panel, self._rng = panel, np.random.default_rng(seed)
        self._residual = residual / np.linalg.norm(residual)
        self._highest, self._done = np.empty(0), 0  # rising
        self._permute()

    def expected(self, limit: float) -> float:
        """The blocks whose score would pass `limit` times the length of the residual."""
        while self._done < PERMUTATIONS and limit < _OUT_OF_REACH * self._highest[-1]:
            self._permute()
        passing = len(self._highest) - self._highest.searchsorted(limit)
        return (passing + 1) / (PERMUTATIONS + 1)  # the trait itself may be one more

    def _permute(self) -> None:
        rows = np.array([self._rng.permutation(self._residual) for _ in range(WIDTH)], np.float32)
        new = self._panel.block_scores(rows.T)
        self._panel.correct_highest(new, rows.T)
        scores = np.append(self._highest, new)
        if len(scores) > (most := PERMUTATIONS * _MOST_FALSE):
            scores = np.partition(scores, -most)[-most:]
        self._highest, self._done = np.sort(scores), self._done + WIDTH
