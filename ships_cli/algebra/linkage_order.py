"""An order that stands in for a map: each variant lies beside those that it is in LD with."""

import numpy as np

from ships_cli.algebra.eigen import leading_eigenpairs
from ships_cli.algebra.products import StandardisedCalls, standardise
from ships_cli.algebra.store import PackedStore
from ships_cli.algebra.thinning import informative_variants, some_samples, unit_residuals
from ships_cli.genotypes.runs import evenly
from ships_cli.genotypes.view import Genotypes, Index
from ships_cli.runtime.parallel import spans

_FEWEST_SAMPLES = 100  # with fewer, chance and structure give as large an r² as LD
_PROBES, _PROBED, _PROBE_MAF = 128, 4096, 0.1
_PARTNER_R2, _NEARBY = 0.5, 128  # thinning finds the partners that lie nearby
_SCATTERED_SHARE = 0.25  # of the probes, that have a partner elsewhere
_COMPONENTS, _STEPS = 16, 4
_ANCHORS, _RUN = 2048, 2048


def linkage_order(x: StandardisedCalls) -> np.ndarray | None:
    """The informative rows of `x` in a new order; None if few have partners far from them."""
    rows = informative_variants(x)
    common = rows[abs(x.mean[rows] - 1) < 1 - 2 * _PROBE_MAF]
    if x.shape[1] < _FEWEST_SAMPLES or len(common) < 2 * _NEARBY:
        return None
    probed = common[evenly(len(common), _PROBED)]
    samples = some_samples(x.take(probed))

    def on_samples(variants: np.ndarray) -> StandardisedCalls:
        packed = PackedStore.fill(x.genotypes.take(variants, samples), x.threads)
        return standardise(Genotypes.of(packed), x.threads)

    values = on_samples(probed).rows()
    if not _are_scattered(values / np.float32(np.sqrt(len(samples))), probed):
        return None
    # Variants that tell the same populations apart are correlated too, but are not linked.
    start = np.random.default_rng(0).standard_normal((len(samples), _COMPONENTS), np.float32)
    axes = leading_eigenpairs(lambda v: values.T @ (values @ v), start, _COMPONENTS, 0, _STEPS)[1]
    if not _are_scattered(unit_residuals(values, axes), probed):
        return None
    return rows[_by_anchors(on_samples(rows), axes)]


def _are_scattered(unit_rows: np.ndarray, places: np.ndarray) -> bool:
    probes = evenly(len(unit_rows), _PROBES)
    partners = np.square(unit_rows[probes] @ unit_rows.T) > _PARTNER_R2
    partners &= abs(places[probes, None] - places) > _NEARBY
    return bool(partners.any(axis=1).mean() > _SCATTERED_SHARE)


def _by_anchors(x: StandardisedCalls, axes: np.ndarray) -> np.ndarray:
    """Some variants are ordered by a tree of their r², and each other follows its best partner."""
    from scipy.cluster.hierarchy import leaves_list, linkage

    def unit_rows(variants: Index) -> np.ndarray:
        return unit_residuals(x.rows(variants), axes)

    anchors = unit_rows(evenly(x.shape[0], _ANCHORS))
    r2 = np.square(anchors @ anchors.T)[np.triu_indices(len(anchors), 1)]
    anchors = anchors[leaves_list(linkage((1 - r2).clip(0), "average"))]
    best = x.threads.map(
        lambda run: abs(unit_rows(run) @ anchors.T).argmax(axis=1), spans(x.shape[0], _RUN)
    )
    return np.concatenate(list(best)).argsort(kind="stable")
