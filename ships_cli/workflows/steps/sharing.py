"""Allele sharing within a run's memory: the whole matrix, or its panels."""

import math
from collections.abc import Iterator
from functools import partial

import numpy as np

from ships_cli.algebra.sharing import TILE, allele_sharing, sharing_bytes, sharing_panels
from ships_cli.genotypes.view import Genotypes
from ships_cli.io.matrices.writing import Panel
from ships_cli.workflows.run import Run

_WHOLE_UP_TO = 20_000  # samples; above it, panels keep the memory level
_REMOTE_SIDE = 8 * TILE


def whole_matrix(run: Run, genotypes: Genotypes, remedy: str) -> np.ndarray:
    n = genotypes.n_samples
    run.require_memory(4 * n * n + sharing_bytes(min(n, 2 * TILE), run.threads.count), remedy)
    side = panel_side(run, n, held=4 * n * n)
    if side >= n:
        return next(tracked_panels(run, genotypes, side))[2]
    matrix = np.empty((n, n), np.float32)
    for rows, columns, panel in tracked_panels(run, genotypes, side):
        matrix[rows, columns], matrix[columns, rows] = panel, panel.T
    return matrix


def panel_side(run: Run, n: int, held: int = 0) -> int:
    """The side of the largest panels that fit beside `held` bytes."""
    if run.workers is not run.threads:
        share = n / math.sqrt(4 * run.workers.count)
        return min(math.ceil(share / TILE) * TILE, _REMOTE_SIDE)
    if n <= _WHOLE_UP_TO and sharing_bytes(n, run.threads.count) <= run.spare_memory:
        return math.ceil(n / TILE) * TILE

    def need(side: int) -> int:
        """One panel is written while the next is counted."""
        return held + sharing_bytes(min(2 * side, n), run.threads.count) + 4 * side * side

    side = _WHOLE_UP_TO // 2 // TILE * TILE
    while side > TILE and need(side) > run.spare_memory:
        side -= TILE
    run.require_memory(need(side), "Raise --memory, or lower --threads.")
    return side


def tracked_panels(run: Run, genotypes: Genotypes, side: int) -> Iterator[Panel]:
    across = math.ceil(genotypes.n_samples / side)
    if across == 1 and run.workers is run.threads:
        with run.stage("similarity"):
            matrix = allele_sharing(genotypes, run.threads, partial(run.progress, "Allele sharing"))
        yield slice(0, len(matrix)), slice(0, len(matrix)), matrix
        return
    panels = sharing_panels(genotypes, side, *run.outer_and_inner())
    for _ in run.track(range(total := across * (across + 1) // 2), total, "Allele sharing"):
        with run.stage("similarity"):
            panel = next(panels)
        yield panel
        del panel
