"""Which samples share enough called variants with the others to be compared with them."""

import numpy as np

from ships_cli.errors import InputError
from ships_cli.genotypes.view import Genotypes
from ships_cli.runtime.parallel import SERIAL, Threads, spans

LEAST_VARIANTS = 200  # about what tells continents apart, if they are not chosen for it
_LEAST_SHARE = 0.1  # of a typical sample's calls, where that is fewer
_PROBES, _SCREEN_VARIANTS, _SCREEN_SAMPLES = 64, 128, 4096
_MOST_STRANGERS = 1 / 3  # of the others, that a sample may be unable to meet
_MOST_LEFT_OUT = 0.1


def comparable_samples(genotypes: Genotypes, threads: Threads) -> np.ndarray:
    """Leaves out failed samples, and a few typed on other variants. Refuses a cohort of many."""
    n = genotypes.n_samples
    probes = np.arange(0, n, -(-n // _PROBES))
    screen = genotypes.thinned(_SCREEN_VARIANTS)

    def doubted(span: slice) -> np.ndarray:
        joint = _joint_calls(screen, np.r_[span], probes, SERIAL)[:, :-1]
        return (joint < screen.n_variants / 4).mean(axis=1) > _MOST_STRANGERS

    # A few variants clear nearly everyone; only the rest are read in full.
    doubtful = np.flatnonzero(np.concatenate(list(threads.map(doubted, spans(n, _SCREEN_SAMPLES)))))
    usable = np.ones(n, bool)
    if not len(doubtful):
        return usable
    joint = _joint_calls(genotypes, np.append(probes, doubtful), probes, threads)
    of_probes, called = joint[: len(probes), -1], joint[len(probes) :, -1]
    if not of_probes.any():
        raise InputError("Hardly any sample has a called genotype. Check the fileset and filters.")
    least = min(LEAST_VARIANTS, _LEAST_SHARE * np.median(of_probes[of_probes > 0]))
    met = joint[len(probes) :, :-1][:, of_probes >= least] >= least
    apart = (called >= least) & (1 - met.mean(axis=1) > _MOST_STRANGERS)
    if apart.sum() > _MOST_LEFT_OUT * n:
        raise InputError(
            f"{apart.sum()} of the {n} samples share fewer than {least:.0f} called variants with "
            "much of the cohort, as batches typed on different variants do. Cluster each batch "
            "alone (--keep), or keep the variants that they share (--geno)."
        )
    usable[doubtful] = (called >= least) & ~apart
    return usable


def _joint_calls(
    genotypes: Genotypes, samples: np.ndarray, probes: np.ndarray, threads: Threads
) -> np.ndarray:
    """Samples by probes: the variants called in both. A last column has the sample's own."""
    both = genotypes.take(samples=np.append(probes, samples))

    def count(span: slice) -> np.ndarray:
        called = (both.read(span) >= 0).astype(np.float32)
        partners = np.column_stack([called[:, : len(probes)], np.ones(len(called), np.float32)])
        return called[:, len(probes) :].T @ partners

    total = np.zeros((len(samples), len(probes) + 1), np.float32)
    for part in threads.map(count, both.spans()):
        total += part
    return total
