"""How much nearer each sample is to its own centre than to the next."""

import numpy as np

from ships_cli.population.matrices import indicators


def runners_up(distances: np.ndarray, labels: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The nearest other cluster (-1 if none), and the margin to it.

    The margin is 1 for a typical member of a cluster, and 0 midway between the two centres.
    """
    n, k = distances.shape
    if k == 1:
        return np.full(n, -1), np.full(n, np.nan)
    everyone = np.arange(n)
    lead = distances - distances[everyone, labels, None]
    member = indicators(labels, k)
    typical = member.T @ lead / member.sum(axis=0)[:, None]
    typical = np.maximum((typical + typical.T) / 2, np.finfo(np.float32).tiny)
    lead[everyone, labels] = np.inf
    second = lead.argmin(axis=1)
    return second, lead[everyone, second] / typical[labels, second]
