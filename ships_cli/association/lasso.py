"""The cross-validated group-lasso path.

It minimises mean(loss) + penalty x sum(block's weight x |block's effects|) over standardised
SNPs. The whole data and every fold go down the path together: they share one working set, and one
pass over the genotypes checks the KKT conditions of all of them at several penalties.
"""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import partial
from itertools import takewhile

import numpy as np

from ships_cli.association.chance import ChanceScores
from ships_cli.association.model import Model
from ships_cli.association.panel import Panel
from ships_cli.association.solver import PenalisedFit, solve
from ships_cli.association.working_set import WorkingSet

PENALTY_RATIO = 0.9
MAX_STEPS = 66  # down to a thousandth of the first penalty
PATH_TOLERANCE = 1e-3
FINAL_TOLERANCE = 1e-6
_STEPS_PER_PASS = 8
_SHOWN_FALSE = 3  # the path goes on until so many blocks are chance, to rank the next few
_MAX_HELD_OUT_LOSS = -np.log(1e-5)  # a case in a stratum whose training samples had none


@dataclass(frozen=True)
class LassoSettings:
    seed: int = 0
    max_snps: float = np.inf  # the path ends before it holds more as floats
    patience: int = 3  # and after so many steps without a lower cross-validation error
    # In place of the one-SE rule: the lowest error before chance would account for more than this
    # share of the blocks. That needs a linear model whose samples are exchangeable.
    false_share: float | None = None
    # Where they are not quite: each block's lowest rank at which Benjamini and Hochberg's rule
    # would pass its own test. In a model of fewer blocks it is taken for chance.
    discovery_ranks: np.ndarray | None = None


@dataclass(frozen=True)
class Step:
    """The whole data's solution at one penalty."""

    penalty: float
    blocks: np.ndarray  # those with an effect
    norms: np.ndarray
    fold_errors: np.ndarray  # mean held-out deviance: for a linear model, the squared error
    false_blocks: float = 0  # expected by chance, if that is counted

    @property
    def error(self) -> float:
        return self.fold_errors.mean()

    @property
    def standard_error(self) -> float:
        return self.fold_errors.std(ddof=1) / np.sqrt(len(self.fold_errors))

    def in_units(self, unit: float) -> "Step":
        errors = self.fold_errors * unit**2
        return replace(
            self, penalty=self.penalty * unit, norms=self.norms * unit, fold_errors=errors
        )


@dataclass(frozen=True)
class LassoPath:
    steps: list[Step]
    chosen: int
    effects: np.ndarray  # per copy of A1 at the chosen step, for each SNP
    entered: np.ndarray  # blocks in order of entry
    entry_steps: np.ndarray
    folds: np.ndarray
    reached_max_snps: bool


def draw_folds(families: np.ndarray, cases: np.ndarray, count: int, seed: int) -> np.ndarray:
    """Random folds of nearly equal size, which share the cases evenly and split no family."""
    families = np.unique(families, return_inverse=True)[1]
    sizes, ill = np.bincount(families), np.bincount(families, cases)
    order = np.random.default_rng(seed).permutation(len(sizes))
    order = order[np.lexsort((-sizes[order], -ill[order]))]
    folds, loads = np.empty(len(sizes), int), [[0.0, 0.0] for _ in range(count)]
    for family, size, affected in np.column_stack([order, sizes[order], ill[order]]).tolist():
        fold = loads.index(min(loads) if affected else min(loads, key=lambda load: load[1]))
        folds[int(family)], loads[fold] = fold, [loads[fold][0] + affected, loads[fold][1] + size]
    return folds[families]


def one_se_step(steps: list[Step]) -> int:
    """The first step whose error is within one standard error of the lowest."""
    errors = np.array([step.error for step in steps])
    best = errors.argmin()
    return int(np.argmax(errors <= errors[best] + steps[best].standard_error))


def _since_best(steps: list[Step]) -> int:
    return len(steps) - 1 - int(np.argmin([step.error for step in steps])) if steps else 0


def fit_path(
    panel: Panel,
    model: Model,
    folds: np.ndarray,
    settings: LassoSettings,
    reserve: Callable[[int], None] = lambda _bytes: None,
) -> LassoPath:
    """`reserve` hears of the bytes that the working set is about to take, and may raise."""
    # The solver works in float32, so the trait's unit is taken out and put back.
    unit = 1.0 if model.binary else float(model.trait.std())
    model = replace(model, trait=model.trait / unit)
    search = _Search(panel, model, folds, settings)
    reached_max_snps = False
    while not search.is_finished(search.steps):
        wanted, count = search.screen()
        n_snps = int(panel.sizes[wanted].sum())
        if reached_max_snps := bool(search.steps) and n_snps > settings.max_snps:
            break
        reserve(4 * n_snps * panel.n_samples)
        search.held.add(wanted)
        search.advance(count)

    steps, held = search.steps, search.held
    chosen = one_se_step(steps)
    if settings.false_share:
        trusted = [steps[0], *takewhile(search.is_trusted, steps[1:])]
        chosen = int(np.argmin([step.error for step in trusted]))
    final = search.solutions[chosen]
    if chosen:
        final = solve(held, model, final, steps[chosen].penalty, FINAL_TOLERANCE)
        steps[chosen] = search.describe(final, steps[chosen].penalty, steps[chosen].fold_errors)
        search.note_entries(steps[chosen].blocks, chosen)
    entered = sorted(search.entries, key=search.entries.__getitem__)
    return LassoPath(
        [step.in_units(unit) for step in steps],
        chosen,
        held.per_allele(held.padded(final.effects)) * unit,
        np.array(entered, int),
        np.array([search.entries[block][0] for block in entered], int),
        folds,
        reached_max_snps,
    )


class _Search:
    """The verified start of the path. In each list of fits the whole data's comes first."""

    def __init__(
        self, panel: Panel, model: Model, folds: np.ndarray, settings: LassoSettings
    ) -> None:
        self.panel, self.model, self.settings = panel, model, settings
        training = [folds != fold for fold in range(-1, folds.max() + 1)]
        self.empty = list(panel.threads.map(partial(PenalisedFit.empty, model), training))
        self.held = WorkingSet(panel)
        self.steps: list[Step] = []
        self.solutions: list[PenalisedFit] = []
        self.tried: dict[int, list[PenalisedFit]] = {}  # by step, whether verified or not
        self.entries: dict[int, tuple[int, float]] = {}
        self.scores = self.score_blocks([self.empty])[:, 0]
        self.closeness = self.scores[:, 0]
        # The margin keeps rounding from letting the best block in at the first step.
        first = float(self.closeness.max()) * (1 + PATH_TOLERANCE)
        self.penalties = first * PENALTY_RATIO ** np.arange(MAX_STEPS)
        self.chance = None
        if settings.false_share is not None:
            self.chance = ChanceScores(panel, self.empty[0].residual(model), settings.seed)

    def false_blocks(self, fit: PenalisedFit, penalty: float) -> float:
        """How many blocks without an effect would pass this penalty: the numerator of the
        marginal false discovery rate (Breheny 2019)."""
        limit = penalty / float(np.linalg.norm(fit.residual(self.model)))
        return self.chance.expected(limit) if self.chance else 0

    def is_trusted(self, step: Step) -> bool:
        false, count, ranks = step.false_blocks, len(step.blocks), self.settings.discovery_ranks
        if ranks is not None:
            false = max(false, np.sum(ranks[step.blocks] > count, dtype=float))
        return false <= (self.settings.false_share or 0) * max(count, 1)

    def score_blocks(self, batch: list[list[PenalisedFit]]) -> np.ndarray:
        """(blocks, steps, fits): the penalty under which each block would leave zero."""
        fits = [fit for fits in batch for fit in fits]
        residuals = np.empty((len(fits), self.panel.n_samples), np.float32)
        for row, fit in zip(residuals, fits, strict=True):
            row[:] = fit.residual(self.model)
        return self.panel.block_scores(residuals.T).reshape(len(self.panel.sizes), len(batch), -1)

    def is_finished(self, steps: list[Step]) -> bool:
        if steps and steps[-1].false_blocks > _SHOWN_FALSE and not self.is_trusted(steps[-1]):
            return True
        return len(steps) == MAX_STEPS or _since_best(steps) >= self.settings.patience

    def screen(self) -> tuple[np.ndarray, int]:
        """Blocks that the strong rule keeps, for as many steps as they stay few."""
        sizes, scores = self.panel.sizes, self.scores.max(axis=1)
        stale = _since_best(self.steps)  # once the error rises, the path will probably end
        reach = self.settings.patience - stale if stale else _STEPS_PER_PASS
        ahead = self.penalties[len(self.steps) :][:reach]
        kept = self.held.held | (scores >= (2 - 1 / PENALTY_RATIO) * ahead[:, None])
        few = min(max(2.5 * sizes[self.held.held].sum(), sizes.sum() / 10), self.settings.max_snps)
        count = max(1, int(np.count_nonzero(kept @ sizes <= few)))
        if kept[0] @ sizes > self.settings.max_snps:  # no room for the rule's margin
            return self.held.held | (scores >= ahead[0]), 1
        return kept[count - 1], count

    def advance(self, count: int) -> None:
        """Solve `count` steps on the held blocks, and keep those before the first KKT violation."""
        batch, steps = [], list(self.steps)
        if not steps:
            # Screening takes a missing call as the mean, so a held block can score higher.
            highest = self.held.scores(self.empty[0].residual(self.model)).max()
            self.penalties *= max(highest * (1 + PATH_TOLERANCE) / self.penalties[0], 1)
        for penalty in self.penalties[len(steps) :][:count]:
            task = partial(solve, self.held, self.model, penalty=penalty, tolerance=PATH_TOLERANCE)
            fits = list(self.panel.threads.map(task, self.starts(len(steps))))
            self.tried[len(steps)] = fits
            batch.append(fits)
            steps.append(self.describe(fits[0], penalty, self.fold_errors(fits[1:])))
            if self.is_finished(steps):
                break
        scores = self.score_blocks(batch)
        for index, step in enumerate(steps[len(self.steps) :]):
            self.scores = scores[:, index]
            if (self.scores[~self.held.held] > step.penalty).any():
                return  # the next screening takes the violators in
            self.note_entries(step.blocks, len(self.steps))
            self.closeness = self.scores[:, 0]
            self.steps.append(step)
            self.solutions.append(batch[index][0])
            self.tried.pop(len(self.steps) - 3, None)

    def starts(self, step: int) -> list[PenalisedFit]:
        """The step's fits on fewer blocks, if any; or else the last two steps' fits, continued."""
        if step in self.tried or step < 2:
            return self.tried.get(step, self.empty)
        pairs = zip(self.tried[step - 1], self.tried[step - 2], strict=True)
        return [last.continued(earlier, PENALTY_RATIO) for last, earlier in pairs]

    def fold_errors(self, fits: list[PenalisedFit]) -> np.ndarray:
        limit = _MAX_HELD_OUT_LOSS if self.model.binary else np.inf
        losses = (self.model.loss(fit.predictor)[fit.shares == 0] for fit in fits)
        return np.array([2 * np.minimum(loss, limit).mean() for loss in losses])

    def describe(self, fit: PenalisedFit, penalty: float, fold_errors: np.ndarray) -> Step:
        norms = self.held.norms(fit.effects)
        active = np.flatnonzero(norms)
        active = active[np.argsort(self.held.blocks[active])]
        false = self.false_blocks(fit, penalty)
        return Step(penalty, self.held.blocks[active], norms[active], fold_errors, false)

    def note_entries(self, blocks: np.ndarray, step: int) -> None:
        """Blocks that enter at one step are ordered by how close they were at the step before."""
        for block in blocks.tolist():
            entry = (step, -self.closeness[block])
            if step < self.entries.get(block, (MAX_STEPS,))[0]:
                self.entries[block] = entry
