"""Common, well-called variants in low LD: what genome-wide structure is estimated from."""

import numpy as np

from ships_cli.algebra.pca import fit_axes, local_regions, raw_scores
from ships_cli.algebra.products import StandardisedCalls, standardise
from ships_cli.algebra.store import PackedStore
from ships_cli.genotypes.runs import edges_of, evenly
from ships_cli.genotypes.tallies import minor_copies
from ships_cli.genotypes.view import Genotypes, Index
from ships_cli.runtime.parallel import spans

MAX_R2 = 0.2
# Too few variants blur more than a little LD distorts. Partners are limited, or else a block whose
# r² lies between the two limits would stay whole, and outweigh the others.
_ENOUGH_VARIANTS, SPARSE_MAX_R2, _SPARSE_PARTNERS = 1000, 0.5, 2
MIN_MAF = 0.01
MOST_VARIANTS = 50_000
_LEAST_COPIES = 3  # so that an allele has two carriers, among inbred lines too
_LEAST_CALLS = 0.8  # of the median variant's
_FEWEST_VARIANTS = 20  # if fewer are common, rare ones have to do
_SAMPLES = 512  # measure r² well enough
_COARSE_VARIANTS, _COARSE_STEPS = 4000, 5
_WINDOW, _CACHED_ROWS, _RUN = 128, 256, 4096
_CHANCE_VARIANTS, _CHANCE_LEVEL = 256, 1 - 0.1 / _WINDOW  # chance costs a tenth of the variants
_HIGHEST_R2 = 0.8


def thin_by_ld(x: StandardisedCalls, chromosomes: np.ndarray) -> np.ndarray:
    """Indices of the rows of `x` to keep. Rows are in map order, and `chromosomes` rises with them.

    LD is judged after removing coarse structure. Otherwise the variants that tell populations
    apart would look linked, and the very ones that are needed would go.
    """
    candidates = informative_variants(x)
    if len(candidates) <= _FEWEST_VARIANTS:
        return candidates
    sparse = evenly(len(candidates), _COARSE_VARIANTS)
    samples = some_samples(x.take(candidates[sparse]))
    few = Genotypes.of(PackedStore.fill(x.genotypes.take(candidates, samples), x.threads))
    x = standardise(few, x.threads)
    basis = _coarse_structure(x.take(sparse), chromosomes[candidates[sparse]])

    def unit_rows(variants: Index) -> np.ndarray:
        return unit_residuals(x.rows(variants), basis)

    # Few samples, rare alleles and families give a large r² between unlinked variants too.
    quarter = len(candidates) // 4
    near = evenly(quarter, _CHANCE_VARIANTS)
    chance = np.quantile((unit_rows(near) @ unit_rows(near + 2 * quarter).T) ** 2, _CHANCE_LEVEL)

    def thin(partners: int) -> np.ndarray:
        limits = np.sqrt(np.clip(chance, [MAX_R2, SPARSE_MAX_R2], _HIGHEST_R2))

        def thin_run(run: slice) -> np.ndarray:
            rows = np.empty((run.stop - run.start, x.shape[1]), np.float32)
            for part in spans(len(rows), _CACHED_ROWS):
                rows[part] = unit_rows(slice(run.start + part.start, run.start + part.stop))
            return candidates[run][_apart(rows, limits.astype(np.float32), partners)]

        return np.concatenate(list(x.threads.map(thin_run, spans(len(candidates), _RUN))))

    kept = thin(0)
    return kept if len(kept) >= _ENOUGH_VARIANTS else thin(_SPARSE_PARTNERS)


def unit_residuals(rows: np.ndarray, basis: np.ndarray) -> np.ndarray:
    """Standardised rows without the orthonormal (samples, k) `basis`, scaled to length 1."""
    rows = rows - (rows @ basis) @ basis.T
    # A variant that is nearly all structure has too little left to show LD.
    return rows / np.sqrt(np.einsum("vs,vs->v", rows, rows).clip(len(basis) / 100))[:, None]


def _apart(rows: np.ndarray, limits: np.ndarray, partners: int) -> np.ndarray:
    """Which unit rows to keep. Among those kept shortly before it, each has at most `partners`
    whose |r| exceeds the first limit, and none above the second."""

    def links(first: np.ndarray, second: np.ndarray) -> np.ndarray:
        r = np.abs(first @ second.T)
        linked = (r > limits[0]).view(np.uint8)
        return linked + partners * (r > limits[1]).view(np.uint8) if partners else linked

    kept, upper = np.empty(0, int), ~np.tri(_WINDOW, dtype=bool)
    for window in spans(len(rows), _WINDOW):
        load = links(rows[window], rows[kept[-_WINDOW:]]).sum(axis=1)
        later = links(rows[window], rows[window]) * upper[: len(load), : len(load)]
        for i in np.flatnonzero((load <= partners) & later.any(axis=1)):
            if load[i] <= partners:
                load += later[i]
        kept = np.append(kept, window.start + np.flatnonzero(load <= partners))
    return kept


def informative_variants(x: StandardisedCalls) -> np.ndarray:
    varying = x.scale > 0
    if not varying.any():
        return np.empty(0, int)
    called = x.shape[1] - x.counts[:, 3]
    copies = minor_copies(x.counts)
    common = varying & (copies >= np.maximum(2 * MIN_MAF * called, _LEAST_COPIES))
    common &= called >= _LEAST_CALLS * np.median(called[varying])
    found = np.flatnonzero(common if common.sum() >= _FEWEST_VARIANTS else varying)
    return found[evenly(len(found), MOST_VARIANTS)]


def some_samples(x: StandardisedCalls) -> np.ndarray:
    """Chosen and ordered by their genotypes, so that the order of the file does not matter."""
    order = np.argsort(x.transposed_times(np.random.default_rng(0).standard_normal(x.shape[0])))
    return order[evenly(len(order), _SAMPLES)]


def _coarse_structure(x: StandardisedCalls, chromosomes: np.ndarray) -> np.ndarray:
    """Orthonormal float32 (samples, k): the clear components, less those of single regions."""
    if not x.scale.any():
        return np.empty((x.shape[1], 0), np.float32)
    axes = fit_axes(x, steps=_COARSE_STEPS)
    edges = edges_of(np.unique(chromosomes, return_counts=True)[1])
    wide = [region is None for region in local_regions(axes.loadings, edges)]
    scores = raw_scores(x, axes.loadings[:, axes.above_noise & wide], x.shape[0])
    return np.linalg.qr(scores)[0].astype(np.float32)
