"""Leading eigenvectors of the samples that describe the whole genome, and no single locus."""

import numpy as np

from ships_cli.association.panel import Panel, Tile
from ships_cli.association.residuals import remainder
from ships_cli.genotypes import Genotypes
from ships_cli.parallel import Threads, spans

MAX_EIGENVECTORS = 20
MAX_R2 = 0.2
MIN_MAF = 0.01
MAX_SNPS = 50_000
_THINNING_SAMPLES = 512
_THINNING_WINDOW = 128
_THINNING_RUN = 4096
_SPARE_VECTORS = 4
_KRYLOV_STEPS = 5


def thin_by_ld(genotypes: Genotypes, threads: Threads) -> np.ndarray:
    """Indices of common SNPs in low LD with the ones kept before them. Rows are in map order."""
    candidates = _evenly(genotypes.n_variants, MAX_SNPS)
    few = genotypes.take(candidates, _evenly(genotypes.n_samples, _THINNING_SAMPLES))
    n = few.n_samples

    def thin(run: slice) -> np.ndarray:
        part = few.take(run)
        tiles = list(Panel(part, np.ones(part.n_variants, int)).map(lambda tile: tile))
        mean, inverse_sd = np.concatenate([tile.moments[:, 0] for tile in tiles]).T
        common = np.flatnonzero((np.minimum(mean, 2 - mean) >= 2 * MIN_MAF) & (inverse_sd > 0))
        rows = np.concatenate([tile.rows() for tile in tiles])
        # Few samples give a large r² by chance alone.
        limit = n * np.sqrt(max(MAX_R2, 10 / n))
        kept: list[int] = []
        for span in spans(len(common), _THINNING_WINDOW):
            window = rows[common[span]]
            free = (np.abs(window @ rows[kept[-_THINNING_WINDOW:]].T) <= limit).all(axis=1)
            apart = np.abs(window @ window.T) <= limit
            for i, index in enumerate(common[span]):
                if free[i]:
                    kept.append(index)
                    free &= apart[i]
        return candidates[run][kept]

    return np.concatenate(list(threads.map(thin, spans(len(candidates), _THINNING_RUN))))


def _evenly(total: int, limit: int) -> np.ndarray:
    count = min(total, limit)
    return np.arange(count) * total // count


def eigenvectors(panel: Panel, chromosomes: np.ndarray, known: np.ndarray, seed: int) -> np.ndarray:
    """Columns of variance 1 for the structure that the orthonormal `known` does not describe.

    The panel has one SNP in each block, and `chromosomes` numbers them from 0. A vector that
    rests mostly on one chromosome is a locus, such as an inversion, and is left out.
    """
    n = panel.n_samples
    width = min(MAX_EIGENVECTORS + _SPARE_VECTORS, min(n - known.shape[1], panel.n_blocks) // 10)
    if width < 1:
        return np.empty((n, 0))
    vectors, loadings = _block_lanczos(panel, known, width, seed)
    by_chromosome = np.array([np.bincount(chromosomes, column**2) for column in loadings.T])
    shares = by_chromosome / by_chromosome.sum(axis=1, keepdims=True)
    expected = np.bincount(chromosomes) / len(chromosomes)
    local = (shares - expected > (1 - expected) / 2).any(axis=1)
    vectors = vectors[:, ~local][:, :MAX_EIGENVECTORS]
    signs = np.sign(vectors[np.abs(vectors).argmax(axis=0), np.arange(vectors.shape[1])])
    return vectors * signs * np.sqrt(n)


def _block_lanczos(
    panel: Panel, known: np.ndarray, width: int, seed: int
) -> tuple[np.ndarray, np.ndarray]:
    """Eigenvectors and their SNP loadings, from a few passes and without an n x n matrix."""
    basis, loadings = known, []
    image = np.random.default_rng(seed).standard_normal((panel.n_samples, width))
    for step in range(_KRYLOV_STEPS + 1):
        for _ in range(2):
            image = np.linalg.qr(remainder(image, basis))[0]
        basis = np.hstack([basis, image])
        projected, image = _multiply(panel, image.astype(np.float32), step < _KRYLOV_STEPS)
        loadings.append(projected)
    stacked = np.hstack(loadings)
    leading = np.linalg.eigh((stacked.T @ stacked).astype(float))[1][:, : -width - 1 : -1]
    return basis[:, known.shape[1] :] @ leading, stacked @ leading.astype(np.float32)


def _multiply(panel: Panel, vectors: np.ndarray, back: bool) -> tuple[np.ndarray, np.ndarray]:
    """X v, and X'X v if asked."""

    def product(tile: Tile) -> tuple[np.ndarray, np.ndarray | float]:
        rows = tile.rows()
        projected = rows @ vectors
        return projected, projected.T @ rows if back else 0.0

    parts, image = [], np.zeros(vectors.shape[::-1])
    for projected, term in panel.map(product):
        parts.append(projected)
        image += term
    return np.concatenate(parts), image.T
