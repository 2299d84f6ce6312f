"""Groups of variants in LD, which stand in for chromosomes where there is no map."""

import numpy as np

from ships_cli.algebra.products import Standardised
from ships_cli.algebra.thinning import unit_residuals
from ships_cli.association.mixed.kinship import MOST_GROUPS, chromosome_groups
from ships_cli.genotypes.runs import evenly
from ships_cli.runtime.parallel import Threads, spans

MOST_SAMPLES = 500  # that LD is measured on
_MOST_ANCHORS = 2000  # variants that every other is compared with
_PARTNERS = 10
_CHANCE_LD = 25  # n r² of unlinked variants exceeds it about once in a million pairs
_BATCH = 2048


def linkage_groups(genotypes: Standardised, ancestry: np.ndarray, threads: Threads) -> np.ndarray:
    """Each variant's group. `ancestry` is an orthonormal (samples, rank) basis, whose LD is none.

    Variants are joined to their best partners, the strongest first, up to twice a group's share.
    What is left apart goes with its neighbours in the file, which may be on the same tag.
    """
    (p, n), basis = genotypes.shape, ancestry.astype(np.float32)

    def adjusted(variants: np.ndarray) -> np.ndarray:
        return unit_residuals(genotypes.rows(variants), basis)

    anchors = evenly(p, _MOST_ANCHORS)
    anchor_rows, count = adjusted(anchors), min(_PARTNERS + 1, len(anchors))

    def links(span: slice) -> np.ndarray:
        """Rows of r², variant and partner."""
        variants = np.arange(p)[span]
        r2 = np.square(adjusted(variants) @ anchor_rows.T)
        best = np.argpartition(r2, -count, axis=1)[:, -count:]
        found = np.take_along_axis(r2, best, 1), variants.repeat(count), anchors[best]
        return np.column_stack([column.ravel() for column in found])

    pairs = np.concatenate(list(threads.map(links, spans(p, _BATCH))))
    pairs = pairs[pairs[:, 0] * (n - basis.shape[1]) > _CHANCE_LD]
    pairs = pairs[np.argsort(-pairs[:, 0], kind="stable"), 1:].astype(int)
    heads = _joined(pairs, p, 2 * p / MOST_GROUPS)
    _, chains, sizes = np.unique(heads, return_inverse=True, return_counts=True)
    return chromosome_groups(sizes)[chains]


def _joined(pairs: np.ndarray, count: int, largest: float) -> np.ndarray:
    """For each item, the first of its chain. No pair makes one larger than `largest`."""
    heads, sizes = list(range(count)), [1] * count

    def head(item: int) -> int:
        while heads[item] != item:
            heads[item] = heads[heads[item]]
            item = heads[item]
        return item

    for pair in pairs.tolist():
        first, second = sorted(map(head, pair))
        if first != second and sizes[first] + sizes[second] <= largest:
            heads[second], sizes[first] = first, sizes[first] + sizes[second]
    return np.array([head(item) for item in range(count)])
