"""Kinship from the counts of a pair, and from what each of its samples is like."""

from dataclasses import dataclass
from functools import cached_property
from statistics import NormalDist

import numpy as np

from ships_cli.algebra.kinship.ancestry import FEWEST_TO_JUDGE, MANY_AXES, homozygous_samples
from ships_cli.algebra.kinship.homozygosity import (
    LARGEST_FAMILY,
    NOTABLE,
    drift_of,
    lies_in_runs,
    thinly_covered,
)
from ships_cli.algebra.kinship.planes import both, either
from ships_cli.algebra.kinship.relatives import least_kinship
from ships_cli.algebra.kinship.sums import SampleSums, Shared
from ships_cli.kernels.kinship.pairs import (
    DRIFT,
    HETS,
    LEVERAGE,
    PER_HET,
    SCALE,
    SCORES,
    SLACK,
    TRUST,
    VARIANCE,
    WEIGHT,
    WEIGHT_UNIT,
    estimate_pairs,
)
from ships_cli.kernels.simd import FLOAT_LANES, aligned_zeros

_FEWEST_CONTROLS = 100
_TAIL, _TAIL_DEVIATIONS = 0.05, 1.645
_FEWEST_HETS = 50  # that a sample must be expected to have, for their lack to mean anything
_LINES_WITH_HETS = 0.25  # of the homozygous samples. Then those without any are lines too.
# Low coverage loses this share of the heterozygous calls only if it leaves no more calls than that.
_NEARLY_ALL, _SPARSE = 0.9, 0.35
_SAME_GAPS = 0.3  # a correlation between two samples' missing calls that depth does not explain
_LINE = 0.6  # the least inbreeding of one, beside its ancestry or beside the whole cohort
_RELATED = 4.5  # standard errors
_CHANCE_MATES = 0.1  # of each sample


@dataclass(frozen=True)
class Noise:
    """The first two are factors that turn an `Estimator`'s errors into standard deviations."""

    sampling: float  # of an estimate
    background: float  # among unrelated pairs, whose distant kinship varies, above all in a breed
    typical: float  # the error of a typical pair


@dataclass(frozen=True)
class Estimator:
    terms: np.ndarray  # as in kernels/kinship/pairs.py

    @classmethod
    def king(cls, n_samples: int) -> "Estimator":
        return cls(np.zeros((n_samples, SCORES), np.float32))

    def estimate(self, pairs: np.ndarray, counts: np.ndarray) -> np.ndarray:
        """(2, pairs): the kinship, and its standard error but for a factor of `Noise`."""
        out = np.empty((2, len(pairs)))
        estimate_pairs(pairs, counts, self.terms, out)
        return out

    def for_relatives(self, panel: np.ndarray, pairs: np.ndarray, counts: np.ndarray) -> np.ndarray:
        """Their kinship, with what a family's scores absorbed given back as far as heterozygosity
        shows it. For unrelated pairs that would only add noise."""
        samples, ends = np.unique(pairs, return_inverse=True)
        terms, lengths = self.terms[samples], np.nansum(self.terms[panel, SCORES:] ** 2, axis=0)
        terms[:, LEVERAGE] += terms[:, SCORES:] ** 2 @ (1 / (lengths + 1e-9))
        return Estimator(terms).estimate(ends.astype(np.int32), counts)[0]

    def with_ancestry(self, pairs: np.ndarray, kinship: np.ndarray) -> np.ndarray:
        """Those pairs' `kinship`, had nothing been taken off for the scores."""
        variances, scores = self.terms[pairs, VARIANCE], self.terms[pairs, SCORES:]
        unit = 2 * np.sqrt(self.terms[pairs, SCALE].prod(axis=1))
        shared = kinship * np.sqrt(variances.prod(axis=1))
        shared += np.einsum("pk,pk->p", scores[:, 0], scores[:, 1]) / unit
        return shared / np.sqrt((variances + np.square(scores).sum(axis=2)).prod(axis=1))

    def noise(self, sums: SampleSums) -> Noise:
        """Measured on the controls, and never below what theory gives for unlinked variants."""
        unlinked = unlinked_noise(sums)
        kinship, error = self.estimate(sums.panel.controls, sums.control_counts)
        usable = np.isfinite(kinship) & np.isfinite(error) & (error > 0)
        typical = float(np.median(error[usable])) if usable.any() else (sums.weight or 1) ** -0.5
        if usable.sum() < _FEWEST_CONTROLS:
            return Noise(unlinked, unlinked, typical)
        middle, high = np.quantile(kinship[usable] / error[usable], [0.5, 1 - _TAIL]).tolist()
        sampling = max(high / _TAIL_DEVIATIONS, unlinked)
        background = max((high - middle) / _TAIL_DEVIATIONS, sampling)
        # Dozens of axes also fit the controls' own noise, and leave other samples more of it.
        n, axes = sums.panel.axes.shape
        left = 1 - axes / n * (axes >= MANY_AXES)
        return Noise(sampling, background / left, typical)


def unlinked_noise(sums: SampleSums) -> float:
    return float(sums.squared_weight / (sums.weight or 1)) ** 0.5 / 2


@dataclass(frozen=True)
class Causes:
    """Each sample's excess of homozygotes, divided as in homozygosity.py."""

    drift: np.ndarray
    inbreeding: np.ndarray
    lost: np.ndarray  # the share of heterozygous calls that look homozygous; 1 if pseudo-haploid
    usual_inbreeding: np.ndarray  # among samples of its ancestry, and so among its ancestors
    unit: np.ndarray  # a pair's coefficient of kinship is divided by the geometric mean of these
    lines: np.ndarray  # a mask: homozygous, and taken to be inbred lines
    pseudo_haploid: np.ndarray  # likewise

    @classmethod
    def none(cls, n_samples: int) -> "Causes":
        zeros, nobody = np.zeros(n_samples), np.zeros(n_samples, bool)
        return cls(zeros, zeros, zeros, zeros, zeros + 1, nobody, nobody)


class Profiles:
    """The samples, as far as `sums` show them, and the estimators that follow."""

    def __init__(self, sums: SampleSums, lines: bool | None, shared: Shared | None = None) -> None:
        """Samples with no heterozygous call are inbred `lines`, or else pseudo-haploid. Where that
        is not known, they are lines if other homozygous samples have a few such calls."""
        self.sums, self.residuals, panel = sums, sums.residuals(shared), sums.panel
        variance, hets = self.residuals.variance, self.residuals.hets
        judged = panel.selfing | (sums.weights >= _FEWEST_HETS)
        self.homozygous = homozygous_samples(hets, variance, panel.selfing) & judged
        excess = np.nan_to_num(self.residuals.excess)
        self._pure = self.homozygous & ((excess >= _NEARLY_ALL) | (hets == 0))
        telling = (hets > 0) & (sums.seen >= _SPARSE)
        if lines is None:
            lines = np.sum(self._pure & telling) > _LINES_WITH_HETS * self._pure.sum()
        self.pseudo_haploid = self._pure & ~telling & (not lines)
        error = 2 * unlinked_noise(sums) / np.sqrt(np.maximum(sums.weights, 1e-9))
        notable = (excess > np.maximum(NOTABLE, 2 * error)) & (len(panel.samples) >= LARGEST_FAMILY)
        self.excess = np.where(self._pure, 1, np.where(notable | self.homozygous, excess, 0))
        self.undecided = notable & ~self.homozygous  # its excess may be drift

    def causes(self, drift: np.ndarray | float = 0, inbred: np.ndarray | bool = False) -> Causes:
        """Given the `drift` of undecided samples, and who is known to be `inbred`."""
        drift = drift * self.undecided
        own = np.maximum(self.excess - drift, 0) / (1 - drift + 1e-9)
        inbred = np.where(self._pure, ~self.pseudo_haploid, inbred)
        usual = self._usual(own * inbred)
        # Related parents raise all of a sample's kinship by about 1 + F, and so do an inbred
        # cohort's ancestors. The relatives of a line are usually lines, and share that rise.
        unit = 1 + np.maximum(own * inbred, usual)
        unit = np.where(self.homozygous, unit, unit**2 / (1 + usual))
        lines = self.homozygous & inbred & (np.maximum(own, 1 - self.residuals.hets) > _LINE)
        return Causes(drift, own * inbred, own * ~inbred, usual, unit, lines, self.pseudo_haploid)

    @cached_property
    def in_runs(self) -> np.ndarray:
        return lies_in_runs(self.excess * ~self._pure, *self.sums.het_neighbours)

    def mates(self, pairs: np.ndarray, counts: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Those of the pairs that are related unless their excess is drift, and their kinship."""
        excess = self.residuals.excess
        some = both(excess > 0, pairs) & either(self.undecided, pairs)
        pairs, counts = pairs.compress(some, axis=0), counts.compress(some, axis=0)
        if not len(pairs):
            return pairs, np.empty(0)
        as_own = self.estimator(self.causes())
        (kinship, error), third = as_own.estimate(pairs, counts), least_kinship(3)
        error *= as_own.noise(self.sums).sampling
        least = np.minimum(*excess[pairs.T])
        chance = -NormalDist().inv_cdf(_CHANCE_MATES / len(self.excess))
        # Beside low coverage, the excess does not show drift that is just short of a degree.
        mates = kinship > np.maximum(np.where(least > 2 * NOTABLE, NOTABLE, third), chance * error)
        mates &= kinship - least < np.maximum(third, np.where(least > NOTABLE, _RELATED * error, 0))
        return pairs[mates], kinship[mates]

    def drift(self, pairs: np.ndarray, counts: np.ndarray) -> np.ndarray:
        """`pairs` must include all mates."""
        mates, kinship = self.mates(pairs, counts)
        thin = thinly_covered(self.excess, self.sums.seen)
        # Samples of a distant population lack calls too, but the same ones.
        some = np.flatnonzero(both(thin, pairs))
        seen = self.sums.seen[pairs[some]]
        overlap = counts[some, WEIGHT] / (WEIGHT_UNIT * self.sums.weight) - seen.prod(axis=1)
        thin[pairs[some[overlap > _SAME_GAPS * np.sqrt((seen * (1 - seen)).prod(axis=1))]]] = False
        return drift_of(self.excess, mates.astype(int), kinship, self.in_runs, thin)

    def shared(self, pairs: np.ndarray, counts: np.ndarray) -> Shared | None:
        """What close relatives share with samples of the panel; None if there are none."""
        sums, in_panel = self.sums, np.zeros(len(self.excess), bool)
        in_panel[sums.panel.samples] = sums.panel.axes.size > 0
        some = either(in_panel, pairs)
        pairs, counts = pairs.compress(some, axis=0), counts.compress(some, axis=0)
        if not len(pairs):
            return None
        estimator = self.estimator(self.causes(self.drift(pairs, counts)))
        kinship, error = estimator.estimate(pairs, counts)
        error *= estimator.noise(sums).sampling
        close = kinship > np.maximum(least_kinship(2), _RELATED * error)
        spread = np.sqrt(estimator.terms[:, VARIANCE] * estimator.terms[:, SCALE])[pairs[close]]
        return Shared(pairs[close], 2 * np.minimum(kinship[close], 0.5) * spread.prod(axis=1))

    def estimator(self, causes: Causes) -> Estimator:
        variance, hets = self.residuals.variance, self.residuals.hets
        terms = aligned_zeros(self._terms.shape, np.float32)
        terms[:] = self._terms
        own = causes.inbreeding + causes.lost
        terms[:, HETS] = np.where(self.excess > 0, hets, 0)
        terms[:, DRIFT] = causes.drift * (variance + hets)
        terms[:, SCALE] = causes.unit / (1 + own)
        return Estimator(terms)

    @cached_property
    def _terms(self) -> np.ndarray:
        """Those that hold whatever the causes."""
        scores, hets, panel = self.residuals.scores, self.residuals.hets, self.sums.panel
        per_het, outbred = 1.0, panel.samples[(~self.homozygous & (hets > 0))[panel.samples]]
        if len(outbred) >= FEWEST_TO_JUDGE:
            ratios = self.residuals.uncentred[outbred] / hets[outbred]
            per_het = np.clip(np.nanmedian(ratios), 1e-3, panel.most_per_het)
        vectors = max(-(-scores.shape[1] // FLOAT_LANES), 1)
        terms = np.zeros((len(scores), SCORES + vectors * FLOAT_LANES), np.float32)
        terms[:, VARIANCE], terms[:, PER_HET] = self.residuals.variance, per_het * ~self.homozygous
        terms[:, TRUST] = trust = self._trust()
        terms[:, LEVERAGE] = 1 / len(panel.samples)
        slack = (1 - trust) * np.einsum("ik,ik->i", scores, scores)
        terms[:, SLACK] = slack + hets / len(panel.samples)  # a small panel is a poor centre
        terms[:, SCORES : SCORES + scores.shape[1]] = scores
        return terms

    def _usual(self, inbreeding: np.ndarray) -> np.ndarray:
        """As ancestry predicts it. Lines are left out: they may be bred from the other samples."""
        panel = self.sums.panel.samples
        panel = panel[(~self._pure & (self.sums.weights > 0))[panel]]
        if len(panel) < FEWEST_TO_JUDGE or not inbreeding[panel].any():
            return np.zeros(len(inbreeding))
        scores, known = np.nan_to_num(self.residuals.scores), inbreeding[panel]
        centre = scores[panel].mean(axis=0)
        slopes = np.linalg.lstsq(scores[panel] - centre, known - known.mean())[0]
        predicted = known.mean() + (scores @ slopes - centre @ slopes)
        return predicted.clip(0, known.max()) * ~self._pure

    def _trust(self) -> np.ndarray:
        """1 if calls are missing at random. Where like samples miss the same variants, their
        squared scores come out too large, by as much as their overlap exceeds chance. A sample
        with fewer calls than most may lack them for a reason."""
        seen, overlap = self.sums.seen, self.sums.control_counts[:, WEIGHT]
        chance = WEIGHT_UNIT * self.sums.weight * seen[self.sums.panel.controls].prod(axis=1)
        ratios = chance[overlap > 0] / overlap[overlap > 0]
        usual = np.quantile(ratios, _TAIL) if len(ratios) else 0
        return np.maximum(seen, min(usual, 1) * np.minimum(seen / (np.median(seen) or 1), 1))
