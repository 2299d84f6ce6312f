"""Why a sample has too few heterozygous calls, and so what that means for its kinship.

The `excess` of homozygotes is on the scale of an inbreeding coefficient. It has three causes:

- *Drift* of a small population that the ancestry axes miss. Its members share as much as they are
  homozygous, which is no kinship and is taken off.
- Inbreeding, which leaves runs of homozygosity, and sets the scale of kinship.
- Low coverage, which loses heterozygous calls anywhere, and only adds noise.

The last two are the sample's own. *Mates* are pairs of samples with an excess that share no more
than it could explain: members of one small population, or else relatives.
"""

import numpy as np

from ships_cli.algebra.kinship.relatives import least_kinship
from ships_cli.genotypes.runs import ranks

NOTABLE = 0.03  # a smaller excess moves few pairs to another degree, and is taken for drift
LARGEST_FAMILY = 10  # more homozygous samples that are all alike are a population

_LIKE_EXCESS = 1.5  # the greatest ratio between the excesses of samples that vouch for each other
_FEWEST_VOUCHING, _COMMON = (
    5,
    0.1,
)  # samples, and the share of the cohort that makes it no coincidence
_MATCHED = 0.7  # of their excess: the members of a population share about all of it
_LEAST_THIN = 0.1  # a smaller excess comes with too few missing calls to tell by them
_BY_DEPTH = (-0.12, 0.06)  # how far an excess may lie from what they imply; uneven depth lowers it
_IN_RUNS = 0.4  # of the excess. Inbreeding gives nearly 1, less where variants are sparse.
_BY_LD = 0.04  # LD alone can look like runs over this share of the genome
_COHORT_WEIGHT = 48  # the cohort's share in runs counts as one of a sample's with this precision


def drift_of(
    excess: np.ndarray, mates: np.ndarray, kinship: np.ndarray, inbred: np.ndarray, thin: np.ndarray
) -> np.ndarray:
    """The part of each sample's `excess` (0 unless notable) that is its population's.

    It is the `kinship` to its closest mate, unless its mates must be relatives: because its
    coverage is `thin`, most samples with such an excess have none, or the excess lies in runs.
    Mates that share all of their excess are a population, unless that excess is thin or common.
    """
    matched = np.zeros(len(excess), bool)
    least = excess[mates].min(axis=1)
    matched[mates[(kinship >= _MATCHED * least) & (least > 0)]] = True
    samples, others, kinship = mates.T.ravel(), mates.T[::-1].ravel(), np.tile(kinship, 2)
    order = np.lexsort((others, -kinship, samples))
    samples, others, kinship = samples[order], others[order], kinship[order]
    places = ranks(np.bincount(samples))

    def of_mate(values: np.ndarray, place: int) -> np.ndarray:
        found = np.zeros(len(excess), values.dtype)
        found[samples[places == place]] = values[places == place]
        return found

    # Where its mates mostly have an excess without thin coverage, its own match is by chance.
    thin = thin & (
        np.bincount(samples, (excess > 0)[others] * (thin[others] - 0.5), len(thin)) >= 0
    )
    closest = of_mate(kinship, 0)
    own = (closest == 0) | thin
    # In a population all are each other's mates. A child's two parents are not.
    children = np.flatnonzero(of_mate(kinship, 1) > least_kinship(1))
    father, mother = (of_mate(others, place)[children] for place in (0, 1))
    strangers = ~np.isin(father * len(excess) + mother, samples * len(excess) + others)
    own[np.r_[children, father, mother][np.tile(strangers, 3)]] = True
    alike, as_large = _vouching(excess, own)
    vouched = alike >= _FEWEST_VOUCHING
    family = np.where(matched, vouched & (as_large >= _COMMON * len(excess)), vouched | inbred)
    drift = np.where(family | thin, of_mate(kinship, LARGEST_FAMILY - 1), closest)
    return np.minimum(drift, excess + NOTABLE * (1 - excess))  # an excess is measured less well


def _vouching(excess: np.ndarray, own: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The number of samples with about each one's excess whose `own` it is, or 0 if they are a
    minority; and that number with all larger excesses counted in."""
    voters = np.flatnonzero(excess > least_kinship(2))  # lesser drift could go unseen
    voters = voters[np.argsort(excess[voters])]
    first, last = np.searchsorted(excess[voters], [excess / _LIKE_EXCESS, excess * _LIKE_EXCESS])
    votes = np.r_[0, own[voters].cumsum()]
    found = votes[last] - votes[first]
    return found * (2 * found >= last - first), votes[-1] - votes[first]


def thinly_covered(excess: np.ndarray, called: np.ndarray) -> np.ndarray:
    """Whether each sample's `excess` is what its share of variants `called` implies. If reads
    fall at random and miss a share m of them, a share 2√m / (1 + √m) of the heterozygous calls
    is lost. What samples without an excess miss has other reasons."""
    plain = called[(excess == 0) & (called > 0)]
    if len(plain) < LARGEST_FAMILY:
        return np.zeros(len(excess), bool)
    root = np.sqrt(np.maximum(1 - called / np.median(plain), 0))
    beyond = excess - 2 * root / (1 + root)
    return (excess > _LEAST_THIN) & (beyond > _BY_DEPTH[0]) & (beyond < _BY_DEPTH[1])


def lies_in_runs(excess: np.ndarray, neighbours: np.ndarray, by_chance: np.ndarray) -> np.ndarray:
    """Whether each sample's `excess` is inbreeding, by its pairs of heterozygous calls that are
    `neighbours` on the map: runs that cover a share F make them 1 / (1 - F) times as many."""
    in_runs = np.maximum(1 - by_chance / np.maximum(neighbours, 1), -1)
    weights = by_chance / (1 + by_chance * _BY_LD**2)
    found, precision = weights * excess * in_runs, weights * excess**2
    usual = found.sum() / (precision.sum() or 1)
    share = (found + _COHORT_WEIGHT * usual) / (precision + _COHORT_WEIGHT)
    return (excess > 0) & (share > _IN_RUNS)
