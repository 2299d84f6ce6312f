"""The kinship that samples have with everyone of like ancestry.

With many populations and few variants, the axes leave a little of some populations' drift, and
heterozygosity is measured too poorly to show it.
"""

import numpy as np

from ships_cli.algebra.kinship.ancestry import MANY_AXES
from ships_cli.algebra.kinship.estimator import Estimator
from ships_cli.algebra.kinship.planes import Chunk, room_for
from ships_cli.algebra.products import count_packed
from ships_cli.genotypes.tallies import allele_frequencies
from ships_cli.genotypes.view import Genotypes
from ships_cli.kernels.kinship.pairs import MOST_VARIANTS, N_COUNTS, SCORES
from ships_cli.runtime.parallel import Threads, spans

_FEW_VARIANTS = 2 * MOST_VARIANTS
_POOL, _NEIGHBOURS = 4096, 24  # the first samples, and the nearest of them that each is put beside
_SAMPLES_IN_TASK = 256


def background_kinship(
    estimator: Estimator, pairs: np.ndarray, genotypes: Genotypes, threads: Threads
) -> np.ndarray:
    """For each pair: its samples' median kinship with their neighbours in ancestry, if positive."""
    scores, n = np.nan_to_num(estimator.terms[:, SCORES:]), genotypes.n_samples
    many = np.count_nonzero(scores.any(axis=0)) >= MANY_AXES
    if not many or genotypes.n_variants > _FEW_VARIANTS or not len(pairs):
        return np.zeros(len(pairs))
    samples, ends = np.unique(pairs, return_inverse=True)
    pool, lengths = scores[:_POOL], np.square(scores[:_POOL]).sum(axis=1)

    def nearest(span: slice) -> np.ndarray:
        apart = lengths - 2 * scores[samples[span]] @ pool.T
        return np.argpartition(apart, _NEIGHBOURS, axis=1)[:, :_NEIGHBOURS]

    near = np.concatenate(list(threads.map(nearest, spans(len(samples), _SAMPLES_IN_TASK))))
    compared = np.column_stack([samples.repeat(_NEIGHBOURS), near.ravel()]).astype(np.int32)
    counts = np.zeros((len(compared), N_COUNTS), np.int32)
    room = room_for(n, min(genotypes.n_variants, MOST_VARIANTS))
    for span in spans(genotypes.n_variants, MOST_VARIANTS):
        some = genotypes.take(span)
        frequencies = allele_frequencies(count_packed(some, threads))
        Chunk.of(some, frequencies, threads, room).count_pairs(compared, counts)
    kinship = np.nan_to_num(estimator.estimate(compared, counts)[0]).reshape(near.shape)
    return np.median(kinship, axis=1)[ends].mean(axis=1).clip(0)
