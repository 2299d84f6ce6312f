"""Leading eigenvectors of the samples that describe the whole genome, and no single locus."""

import numpy as np

from ships_cli.association.panel import Panel, Tile, unit_rows
from ships_cli.association.residuals import remainder
from ships_cli.genotypes.view import Genotypes
from ships_cli.runtime.parallel import SERIAL, Threads, spans

VECTORS_PER_ROUND = 20
MAX_ROUNDS = 3
MAX_R2 = 0.2
MIN_MAF = 0.01
MAX_SNPS = 50_000
_COARSE_SNPS = 4000
_COARSE_VECTORS = 10
_THINNING_SAMPLES = 512
_THINNING_WINDOW = 128
_THINNING_RUN = 4096
# Eigenvalues, in units of the largest that unlinked SNPs give by chance. Leftover LD raises that.
_ABOVE_NOISE, _CLEAR_OF_NOISE = 1.1, 1.5
_TOLERATED_LEAK = 0.05
_SNPS_PER_VECTOR = 50  # with fewer, the vectors take in the SNPs that they are made of
_KRYLOV_STEPS = 5


def thin_by_ld(
    genotypes: Genotypes, chromosomes: np.ndarray, seed: int, threads: Threads
) -> np.ndarray:
    """Indices of common SNPs in low LD with the ones kept before them. Rows are in map order.

    LD is judged after removing coarse structure. Otherwise the SNPs that tell populations apart
    would look linked, and the very ones that are needed would go.
    """
    candidates = _evenly(genotypes.n_variants, MAX_SNPS)
    few = genotypes.take(candidates, _evenly(genotypes.n_samples, _THINNING_SAMPLES))
    chromosomes, n = chromosomes[candidates], few.n_samples
    sparse = _evenly(len(candidates), _COARSE_SNPS)
    intercept = np.full((n, 1), n**-0.5)
    panel = singles(few.take(sparse), threads)
    coarse = eigenvectors(panel, chromosomes[sparse], intercept, seed, rounds=1)
    basis = (coarse[:, :_COARSE_VECTORS] / np.sqrt(n)).astype(np.float32)
    limit = np.sqrt(max(MAX_R2, 10 / n))  # few samples give a large r² by chance alone

    def thin(run: slice) -> np.ndarray:
        part, chromosome = singles(few.take(run)), chromosomes[run]
        mean, inverse_sd = part.per_block(lambda tile: tile.moments[:, 0]).T
        common = np.flatnonzero((np.minimum(mean, 2 - mean) >= 2 * MIN_MAF) & (inverse_sd > 0))
        rows = part.per_block(lambda tile: unit_rows(tile.adjusted(basis)[:, 0]))

        def apart(left: np.ndarray, right: np.ndarray) -> np.ndarray:
            unlinked = np.abs(rows[left] @ rows[right].T) <= limit
            return unlinked | (chromosome[left, None] != chromosome[right])

        kept: list[int] = []
        for span in spans(len(common), _THINNING_WINDOW):
            window = common[span]
            free = np.all(apart(window, np.array(kept[-_THINNING_WINDOW:], int)), axis=1)
            for i, others in enumerate(apart(window, window)):
                if free[i]:
                    kept.append(window[i])
                    free &= others
        return candidates[run][kept]

    return np.concatenate(list(threads.map(thin, spans(len(candidates), _THINNING_RUN))))


def singles(genotypes: Genotypes, threads: Threads = SERIAL, cache_bytes: float = np.inf) -> Panel:
    """A panel in which each SNP is a block."""
    return Panel(genotypes, np.ones(genotypes.n_variants, int), threads, cache_bytes)


def _evenly(total: int, limit: int) -> np.ndarray:
    count = min(total, limit)
    return np.arange(count) * total // count


def eigenvectors(
    panel: Panel, chromosomes: np.ndarray, known: np.ndarray, seed: int, rounds: int = MAX_ROUNDS
) -> np.ndarray:
    """Columns of variance 1 for the structure that the orthonormal `known` does not describe.

    The panel has one SNP in each block, and `chromosomes` numbers them from 0. Another round of
    vectors follows while the last one still stands clear of the noise, as among inbred lines.
    """
    n, p = panel.n_samples, panel.n_blocks
    found, rng = np.empty((n, 0)), np.random.default_rng(seed)
    for _ in range(rounds):
        width = min(VECTORS_PER_ROUND, min(n - known.shape[1], p) // 10)
        if width < 1:
            break
        vectors, loadings, average = _block_lanczos(panel, known, rng.standard_normal((n, width)))
        if not average > 0:  # no SNP varies
            break
        strengths = np.square(loadings).sum(axis=0) / (average * (1 + np.sqrt(n / p)) ** 2)
        # A vector of noise mixes the SNPs, causal ones too, and so passes their effects on to all
        # others: each adds up to n / p² to every chi-square. That matters when SNPs are few.
        harmless = np.arange(1, width + 1) * n / p**2 < _TOLERATED_LEAK
        wanted = (harmless | (strengths > _ABOVE_NOISE)) & ~_is_locus(loadings, chromosomes)
        found, known = np.hstack([found, vectors[:, wanted]]), np.hstack([known, vectors])
        crowded = (found.shape[1] + width) * _SNPS_PER_VECTOR > p
        if crowded or strengths[-1] < _CLEAR_OF_NOISE:
            break
    signs = np.sign(found[np.abs(found).argmax(axis=0), np.arange(found.shape[1])])
    return found * signs * np.sqrt(n)


def _is_locus(loadings: np.ndarray, chromosomes: np.ndarray) -> np.ndarray:
    """Which vectors rest mostly on one chromosome, as that of an inversion does."""
    by_chromosome = np.array([np.bincount(chromosomes, column**2) for column in loadings.T])
    shares = by_chromosome / by_chromosome.sum(axis=1, keepdims=True).clip(1e-30)
    expected = np.bincount(chromosomes) / len(chromosomes)
    return (shares - expected > (1 - expected) / 2).any(axis=1)


def _block_lanczos(
    panel: Panel, known: np.ndarray, start: np.ndarray
) -> tuple[np.ndarray, np.ndarray, float]:
    """Eigenvectors, their SNP loadings and the mean eigenvalue, without an n x n matrix."""
    basis, loadings, image, width = known, [], start, start.shape[1]
    for step in range(_KRYLOV_STEPS + 1):
        for _ in range(2):
            image = np.linalg.qr(remainder(image, basis))[0]
        basis = np.hstack([basis, image])
        projected, image = _multiply(panel, image.astype(np.float32), step < _KRYLOV_STEPS)
        loadings.append(projected)
    stacked = np.hstack(loadings)
    leading = np.linalg.eigh((stacked.T @ stacked).astype(float))[1][:, : -width - 1 : -1]
    average = float(np.square(loadings[0]).sum() / width)  # the first directions are random
    return basis[:, known.shape[1] :] @ leading, stacked @ leading.astype(np.float32), average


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
