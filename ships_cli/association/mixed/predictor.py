"""Forward selection: of the few variants with clear effects, and of principal components.

The kinship matrix shrinks all effects alike, so it takes out little of a large one. Subtracting
those of the other chromosomes leaves less noise in each test.
"""

from collections.abc import Callable

import numpy as np
from scipy.special import ndtri

from ships_cli.association.long_rows import inner_products
from ships_cli.association.panel import batch_snps
from ships_cli.association.tails import deflation
from ships_cli.association.whitened import Whitened
from ships_cli.runtime.parallel import SERIAL, Threads, spans

FALSE_DISCOVERIES = 0.05
MOST_CANDIDATES = 2048
_SAMPLES_PER_CANDIDATE = 8
_ROUNDS = 3
_NEIGHBOURS = 4  # a candidate has the highest score within so many variants on each side
_LEAST_SCORE = 7  # as a chi-square, on a rough scale
_LEAST_NEW = 0.02  # of a row's variance, that the rows chosen before it must leave


def most_candidates(n_samples: int) -> int:
    return min(MOST_CANDIDATES, max(n_samples // _SAMPLES_PER_CANDIDATE, 1))


def forward_selection(
    rows: np.ndarray,
    trait: np.ndarray,
    freedom: int,
    threshold: Callable[[int], float],
    discounts: np.ndarray | float = 1,
    threads: Threads = SERIAL,
) -> tuple[np.ndarray, np.ndarray]:
    """Rows in their order of entry, and their joint effects. The trait has variance 1.

    The best row enters while its chi-square, given those before it and times its discount, is
    above threshold(its rank).
    """
    products = inner_products(rows, rows, threads).astype(float)
    scores = (rows @ trait).astype(float)
    left, total = np.diag(products).copy(), float(freedom)
    least, factor = np.maximum(_LEAST_NEW * left, 1e-6 * len(trait)), np.empty_like(products)
    chosen: list[int] = []
    gains = scores.copy()
    while len(chosen) < min(len(rows), freedom // 2):
        explained = np.where(left > least, gains**2 / np.maximum(left, least), 0)
        best, rank = int((merits := explained * discounts).argmax()), len(chosen)
        if not merits[best] * (freedom - rank) > threshold(rank + 1) * total > 0:
            break
        factor[rank] = (products[best] - factor[:rank, best] @ factor[:rank]) / np.sqrt(left[best])
        gains -= factor[rank] * (gains[best] / np.sqrt(left[best]))
        left -= factor[rank] ** 2
        total -= explained[best]
        chosen.append(best)
    return np.array(chosen, int), np.linalg.solve(products[np.ix_(chosen, chosen)], scores[chosen])


def sparse_effects(whitened: Whitened, threads: Threads) -> np.ndarray:
    """An effect for each variant, 0 for most. Entry is by Benjamini and Hochberg's thresholds."""
    p, n = whitened.genotypes.shape

    def threshold(rank: int) -> float:
        return ndtri(FALSE_DISCOVERIES * rank / p / 2) ** 2

    chosen, effects, discounts = np.empty(0, int), np.empty(0), np.ones(p)
    residual, rows = whitened.trait, np.empty((most_candidates(n), n), np.float32)
    for _ in range(_ROUNDS):
        peaks = _peaks(whitened.times(residual[:, None])[:, 0] ** 2)
        new = peaks[~np.isin(peaks, chosen)][: len(rows) - len(chosen)]
        candidates, before = np.r_[chosen, new], len(chosen)

        def read(span: slice, new: np.ndarray = new, first: int = before) -> None:
            rows[first:][span] = found = whitened.rows(new[span])
            varying = found.any(axis=1)
            tested = found[varying], found[varying] @ whitened.trait, whitened.law
            discounts[new[span][varying]] = deflation(*tested)

        threads.run(read, spans(len(new), batch_snps(n)))
        held = rows[: len(candidates)]
        data = held, whitened.trait, whitened.freedom
        entered, effects = forward_selection(*data, threshold, discounts[candidates], threads)
        for place, row in enumerate(np.sort(entered)):
            rows[place] = rows[row]
        chosen, effects = candidates[np.sort(entered)], effects[np.argsort(entered)]
        residual = whitened.trait - effects.astype(np.float32) @ rows[: len(chosen)]
        if len(chosen) <= 1.05 * before:
            break
    return np.bincount(chosen, effects, p)


def _peaks(squares: np.ndarray) -> np.ndarray:
    """Local maxima that stand out from the median, highest first."""
    windows = np.lib.stride_tricks.sliding_window_view(
        np.pad(squares, _NEIGHBOURS), 2 * _NEIGHBOURS + 1
    )
    high = squares > _LEAST_SCORE * np.median(squares) / ndtri(0.25) ** 2
    peaks = np.flatnonzero(high & (squares >= windows.max(axis=1)))
    return peaks[np.argsort(-squares[peaks], kind="stable")]
