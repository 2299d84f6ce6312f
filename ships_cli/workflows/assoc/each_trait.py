"""Several traits in one run. Those of a small cohort are analysed side by side."""

import logging
import threading
from collections.abc import Callable, Generator, Mapping
from contextlib import closing
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any

from ships_cli.association.mixed.fit import ALWAYS_EXACT
from ships_cli.association.mixed.kinship import MOST_GROUPS
from ships_cli.errors import InputError
from ships_cli.io.tables.phenotypes import Trait
from ships_cli.runtime.parallel import Threads
from ships_cli.workflows.assoc.analysis import Study, analyse, held_snps
from ships_cli.workflows.assoc.structure import Genome
from ships_cli.workflows.assoc.tables import AssocResult, traits_table
from ships_cli.workflows.assoc.traits import Covariates, file_names, trait_design
from ships_cli.workflows.run import Run, log, start_run

Analysis = Callable[[Run], tuple[AssocResult, dict[str, Any]]]

_BYTES_PER_VARIANT = 600  # in one trait's tests and tables
_OTHER_MATRICES = 10  # of samples by samples, beside a factor for each group left out


def each_trait(
    run: Run,
    study: Study,
    traits: list[Trait],
    covariates: Covariates,
    source: Mapping[str, object],
) -> dict[str, AssocResult]:
    """Each is a run of its own, OUT.TRAIT; OUT.assoc lists them."""

    def analysis(trait: Trait, part: Run) -> tuple[AssocResult, dict[str, Any]]:
        return analyse(part, study, trait_design(trait, covariates, study.folds))

    if study.mixed and len(study.cohort.samples) <= ALWAYS_EXACT:
        _prepare(run, study.structure.genome)
    names, results, records = file_names(traits), {}, []
    shared = source, study.blocks.record, study.structure.record, {"traits": names}
    with closing(_started(run, study, [partial(analysis, trait) for trait in traits])) as started:
        for trait, name in zip(traits, names, strict=True):
            out = f"{run.outputs.prefix}.{name}" if run.outputs else None
            with start_run("assoc", out, {"seed": run.seed}, within=run) as part:
                result, record = next(started)(part)
                part.describe(*shared, {"trait_name": name}, record)
            results[trait.name] = replace(result, variants=None) if out else result
            records.append(record)
    run.write_table(".traits.tsv", traits_table(names, records))
    if study.structure_table is not None:
        run.write_table(".structure.tsv", study.structure_table)
    run.describe(*shared, {"trait_files": dict(zip(results, names, strict=True))})
    return results


def _prepare(run: Run, genome: Genome | None) -> None:
    """What the traits of a small cohort share, before their threads ask for it."""
    if genome:
        genome.families()
        if genome.genotypes.n_samples <= ALWAYS_EXACT:
            run.hold(genome.kinship.matrices.keep_groups(run.spare_memory / 4))


def _started(run: Run, study: Study, analyses: list[Analysis]) -> Generator[Analysis, None, None]:
    """The same analyses. With a large cohort, each fills the threads and the memory by itself."""
    n, p = len(study.cohort.samples), len(study.cohort.variants)
    if n > ALWAYS_EXACT:
        yield from analyses
        return
    widest = int(study.blocks.table["NSNPS"].max())
    floats = (MOST_GROUPS + _OTHER_MATRICES) * n + min(p, held_snps(study, n)) + 12 * widest
    affordable = run.spare_memory // 2 // (4 * n * floats + _BYTES_PER_VARIANT * p)
    count = max(min(run.threads.count, len(analyses), affordable), 1)
    if count == 1:
        yield from analyses
        return
    own_threads, held_back = Threads(run.threads.count // count), _HeldBack()
    log.addFilter(held_back)
    try:
        yield from Threads(count).map(partial(_Deferred, run, own_threads, held_back), analyses)
    finally:
        log.removeFilter(held_back)


class _HeldBack(threading.local):
    """A filter of the log. A thread that sets `records` finds its own there, and not in the log."""

    records: list[logging.LogRecord] | None = None

    def filter(self, record: logging.LogRecord) -> bool:
        if self.records is not None and record.levelno > logging.DEBUG:
            self.records.append(record)
        return self.records is None


class _Deferred(Run):
    """An analysis done in another thread. Its log and files wait for its turn, in its own run."""

    def __init__(
        self, run: Run, threads: Threads, held_back: _HeldBack, analysis: Analysis
    ) -> None:
        vars(self).update(vars(run), threads=threads, workers=threads, stage_seconds={})
        self._files: list[tuple[str, Callable[[Path], object], bool]] = []
        self._outcome: tuple[AssocResult, dict[str, Any]] | InputError
        self._records = held_back.records = list[logging.LogRecord]()
        try:
            self._outcome = analysis(self)
        except InputError as error:
            self._outcome = error

    def write(self, suffix: str, writer: Callable[[Path], object], bare: bool = False) -> None:
        self._files.append((suffix, writer, bare))

    def __call__(self, run: Run) -> tuple[AssocResult, dict[str, Any]]:
        for record in self._records:
            log.log(record.levelno, "%s", record.getMessage())
        if isinstance(self._outcome, InputError):
            raise self._outcome
        run.stage_seconds.update(self.stage_seconds)
        for file in self._files:
            run.write(*file)
        return self._outcome
