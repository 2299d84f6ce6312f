"""The share of the genome over which two homozygous samples are identical in long stretches.

Related lines are, in proportion to their kinship. Lines of one population are alike here and
there, and pseudo-haploid samples differ everywhere, by at least half as much as unrelated ones.
"""

import numpy as np

from ships_cli.algebra.kinship.planes import room_for, sample_planes
from ships_cli.genotypes.runs import evenly
from ships_cli.genotypes.view import Genotypes
from ships_cli.runtime.parallel import Threads, spans

_MOST_VARIANTS = 1 << 15
_STRETCH, _ERRORS = 25, 2  # differences in a stretch: between unrelated samples, and identical ones
_PAIRS_IN_TASK = 256


def identical_shares(
    genotypes: Genotypes, pairs: np.ndarray, correlation: np.ndarray, threads: Threads
) -> np.ndarray:
    """`genotypes` are packed and in map order. A pair's `correlation` tells how many more
    differences it would have if it were unrelated."""
    samples, ends = np.unique(pairs, return_inverse=True)
    variants = evenly(genotypes.n_variants, _MOST_VARIANTS)
    room = room_for(len(samples), len(variants))
    planes = sample_planes(genotypes.take(samples=samples), variants, threads, room)

    def shares(span: slice) -> np.ndarray:
        first, second = planes[ends[span, 0]], planes[ends[span, 1]]
        opposite = (first[:, :, 1] ^ second[:, :, 1]) & ~(first[:, :, 0] | second[:, :, 0])
        counts = np.bitwise_count(opposite.view(np.uint16)).reshape(len(first), -1)
        return _covered(counts[:, : -(-len(variants) // 16)], correlation[span])

    return np.concatenate([[], *threads.map(shares, spans(len(pairs), _PAIRS_IN_TASK))])


def _covered(differences: np.ndarray, correlation: np.ndarray) -> np.ndarray:
    """For each row: the share of its columns that lie in some stretch with hardly any."""
    width = differences.shape[1]
    usual = differences.mean(axis=1) / (1 - correlation).clip(0.05, 1)
    lengths = np.ceil(_STRETCH / usual.clip(_STRETCH / width)).astype(int).clip(1, width)[:, None]
    places = np.arange(width + 1)
    totals = np.pad(differences.cumsum(axis=1, dtype=np.int32), ((0, 0), (1, 0)))
    ahead = np.take_along_axis(totals, np.minimum(places + lengths, width), 1) - totals
    starts = (ahead <= _ERRORS) & (places + lengths <= width)
    return np.mean((np.maximum.accumulate(starts * (places + lengths), axis=1) > places)[:, :-1], 1)
