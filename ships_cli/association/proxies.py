"""Blocks that the data cannot tell from a selected one.

Of two blocks that hold the same signal the lasso keeps the one with the lower penalty, usually the
smaller. That says nothing about which of them holds the cause.
"""

import numpy as np

from ships_cli.association.panel import Batch, Panel, unit_rows

MIN_R2 = 0.95
_REACH = 2000  # variants


def find_proxies(panel: Panel, effects: np.ndarray, candidates: np.ndarray) -> np.ndarray:
    """For each block, the selected block whose whole fitted effect one of its SNPs repeats, or -1.

    `effects` are per allele. Only near pairs among the blocks that `candidates` marks are compared.
    """
    starts, scale = panel.starts, panel.genotypes.scale[: len(effects)]
    selected = np.logical_or.reduceat(effects != 0, starts)
    leaders, result = np.flatnonzero(selected & candidates), np.full(len(starts), -1)
    if not len(leaders):
        return result
    weights = effects / np.where(scale > 0, scale, 1) / np.abs(effects).max()

    def fitted(batch: Batch, rows: np.ndarray) -> np.ndarray:
        rows *= weights[batch.variants, None].astype(np.float32)
        return unit_rows(np.array([part.sum(axis=0) for part in np.split(rows, batch.starts[1:])]))

    signals = np.concatenate(list(panel.map(fitted, selected & candidates)))

    def near(first: np.ndarray, last: np.ndarray) -> np.ndarray:
        """The range of leaders within reach of these variants."""
        return starts[leaders].searchsorted([first - _REACH, last + _REACH])

    def compare(batch: Batch, rows: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        close = slice(*near(batch.variants[0], batch.variants[-1]))
        r2 = np.maximum.reduceat(np.square(unit_rows(rows) @ signals[close].T), batch.starts)
        r2 *= np.abs(starts[batch.blocks, None] - starts[leaders[close]]) <= _REACH
        best = leaders[close][r2.argmax(axis=1)]
        return batch.blocks, np.where(r2.max(axis=1) >= MIN_R2, best, -1)

    in_reach = np.ptp(near(starts, starts), axis=0) > 0
    for blocks, found in panel.map(compare, candidates & ~selected & in_reach):
        result[blocks] = found
    return result
