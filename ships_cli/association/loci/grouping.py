"""Group the significant blocks of one chromosome into loci.

Each block is represented by its best variant. From the strongest down, a block is either explained
by stronger signals, or is a signal itself. Signals in LD or close together share a locus.
"""

from collections.abc import Callable
from dataclasses import dataclass, field

import numpy as np

from ships_cli.association.loci.evidence import Evidence
from ships_cli.runtime.parallel import spans

SAME_LOCUS_R2 = 0.1
SAME_LOCUS_BP = 250_000
MOST_CONDITIONS = 20
_KEPT_SHARE = 0.8  # a block that keeps this much of its chi-square owes nothing to other signals
_CHANCE_LD = 10.83  # n r² of unlinked variants exceeds it once in a thousand times
_BATCH = 500  # blocks whose correlation is held at once
_MOST_SIGNALS = 500  # of a chromosome: weaker ones explain no other block


@dataclass(frozen=True)
class Peaks:
    """The best variant of each significant block, the strongest first."""

    variants: np.ndarray
    positions: np.ndarray
    chi_squares: np.ndarray  # of the reported P-values, so after any saddlepoint correction

    def with_second(self, variant: int, chi_square: float) -> "Peaks":
        """Add one after the strongest, at the same position."""
        return Peaks(
            np.insert(self.variants, 1, variant),
            np.insert(self.positions, 1, self.positions[0]),
            np.insert(self.chi_squares, 1, chi_square),
        )


@dataclass
class Group:
    """Variants of `Peaks`. The first signal is the lead."""

    signals: list[int] = field(default_factory=list)
    members: list[int] = field(default_factory=list)


def group_peaks(
    evidence_of: Callable[[np.ndarray], Evidence], peaks: Peaks, samples: int, threshold: float
) -> list[Group]:
    """`threshold` is the chi-square that a second signal must keep."""
    chance = _CHANCE_LD / samples
    groups: list[Group] = []
    group_of: dict[int, Group] = {}  # of each signal
    for batch in spans(len(peaks.variants), _BATCH):
        earlier = list(group_of)[:_MOST_SIGNALS]
        held = np.array([*earlier, *range(batch.start, batch.stop)])
        evidence = evidence_of(peaks.variants[held])
        is_signal = np.arange(len(held)) < len(earlier)
        for row in range(len(earlier), len(held)):
            peak, signals = int(held[row]), np.flatnonzero(is_signal)
            variant = int(peaks.variants[peak])
            r2 = evidence.correlation[row, signals] ** 2
            linked = signals[r2 > min(chance, SAME_LOCUS_R2)]
            owner = _explained_by(evidence, row, linked, peaks.chi_squares[peak], threshold)
            if owner is not None:
                group_of[held[owner]].members.append(variant)
                continue
            distances = np.abs(peaks.positions[held[signals]] - peaks.positions[peak])
            neighbours = signals[(r2 >= max(SAME_LOCUS_R2, chance)) | (distances <= SAME_LOCUS_BP)]
            if len(neighbours):
                group_of[peak] = group_of[held[neighbours[0]]]
            else:
                group_of[peak] = Group()
                groups.append(group_of[peak])
            group_of[peak].signals.append(variant)
            group_of[peak].members.append(variant)
            is_signal[row] = True
    return groups


def _explained_by(
    evidence: Evidence, row: int, linked: np.ndarray, chi_square: float, threshold: float
) -> int | None:
    """The signal that adds most to this variant's z-score, if the linked ones account for it."""
    if not len(linked):
        return None
    z = evidence.z[row]
    echoes = evidence.correlation[row, linked] * evidence.z[linked] * np.sign(z)
    left = evidence.given(np.array([row]), linked[np.argsort(-np.abs(echoes))[:MOST_CONDITIONS]])
    kept_share = left.z[0] ** 2 / left.residual_variance / max(z**2, 1e-12)
    if kept_share >= _KEPT_SHARE or kept_share * chi_square >= threshold:
        return None
    return int(linked[echoes.argmax()])
