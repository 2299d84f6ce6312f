"""Blocks that the data cannot tell from a selected one.

Of two blocks that hold the same signal the lasso keeps the one with the lower penalty, usually the
smaller. That says nothing about which of them holds the cause.
"""

import numpy as np

from ships_cli.association.panel import Panel, Tile, unit_rows

MIN_R2 = 0.95


def find_proxies(
    panel: Panel, basis: np.ndarray, effects: np.ndarray, candidates: np.ndarray
) -> np.ndarray:
    """For each block, the selected block whose whole fitted effect one of its SNPs repeats, or -1.

    `effects` are per allele. Only pairs among the blocks that `candidates` marks are compared.
    """
    basis = basis.astype(np.float32)
    selected = np.logical_or.reduceat(effects != 0, panel.starts)
    result = np.full(panel.n_blocks, -1)
    if not (selected & candidates).any():
        return result

    def fitted(tile: Tile) -> tuple[np.ndarray, np.ndarray]:
        inverse_sd = tile.moments[:, :, 1]
        weights = effects[panel.variants_of(tile.blocks)] / np.where(inverse_sd > 0, inverse_sd, 1)
        return tile.blocks, unit_rows(
            np.einsum("bs,bsn->bn", unit_rows(weights), tile.adjusted(basis))
        )

    leaders, signals = map(
        np.concatenate, zip(*panel.map(fitted, selected & candidates), strict=True)
    )

    def compare(tile: Tile) -> tuple[np.ndarray, np.ndarray]:
        r2 = np.square(unit_rows(tile.adjusted(basis)) @ signals.T).max(axis=1)
        return tile.blocks, np.where(r2.max(axis=1) >= MIN_R2, leaders[r2.argmax(axis=1)], -1)

    for blocks, found in panel.map(compare, candidates & ~selected):
        result[blocks] = found
    return result
