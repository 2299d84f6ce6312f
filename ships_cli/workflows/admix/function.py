"""`ships admix`: the share of each sample's ancestry that comes from each of K sources."""

import re
from typing import Any, Unpack

from ships_cli.errors import InputError
from ships_cli.io.genotypes.filesets import GenotypeInput
from ships_cli.io.paths import PathLike, TableInput
from ships_cli.workflows.admix.fitting import MOST_SOURCES, fit_supervised, fit_unsupervised
from ships_cli.workflows.admix.tables import AdmixResult, admix_tables, outcome_record, write_tables
from ships_cli.workflows.admix.words import say_result
from ships_cli.workflows.options import Shared, split_options
from ships_cli.workflows.run import start_run
from ships_cli.workflows.steps.cohort import read_cohort
from ships_cli.workflows.steps.labels import read_labels

_CONFLICTS = (
    *(("--project", other) for other in ("--k", "--plain", "--supervised", "--kinship")),
    ("--plain", "--kinship"),
)


def admix(
    genotypes: GenotypeInput,
    out: PathLike | None = None,
    *,
    k: int | str | range | None = None,
    plain: bool = False,
    labels: TableInput | None = None,
    label_name: str | None = None,
    supervised: bool = False,
    project: PathLike | None = None,
    kinship: PathLike | None = None,
    **shared: Unpack[Shared],
) -> AdmixResult:
    """Ancestry proportions, fitted on unrelated samples and LD-thinned variants.

    `k` is a number of sources or a range of them, such as "2-8"; by default it is chosen. `plain`
    fits all samples and variants. With `supervised`, each of the `labels` is a source. `project`
    names a saved run whose sources are used as they are.
    """
    ks = _parse_k(k)
    _check_together(
        {"--k": ks, "--plain": plain, "--supervised": supervised},
        {"--project": project, "--kinship": kinship, "--labels": labels},
    )
    filters, resources = split_options(shared)
    with start_run("admix", out, resources) as run:
        run.protect(labels)
        if project is not None:
            from ships_cli.workflows.admix.projection import load_reference, project_cohort

            reference = load_reference(run, project)
        cohort, source = read_cohort(run, genotypes, filters)
        known = None if labels is None else read_labels(labels, cohort.samples, label_name)
        if project is not None:
            found = project_cohort(run, cohort, reference)
        elif supervised and known is not None:
            found = fit_supervised(run, cohort, known, ks, plain, kinship)
        else:
            found = fit_unsupervised(run, cohort, known, ks, plain, kinship)
        result = admix_tables(cohort, found, known)
        write_tables(run, result)
        record = outcome_record(result, found)
        say_result(result, found, record["gradients"])
        run.describe(source, found.record, record)
    return result


def _parse_k(k: int | str | range | None) -> range | None:
    if k is None:
        return None
    ks = k if isinstance(k, range) else range(0)
    if ends := re.fullmatch(r"\s*(\d{1,9})\s*(?:(?:-|–|:|\.\.)\s*(\d{1,9})\s*)?", str(k)):
        ks = range(int(ends[1]), int(ends[2] or ends[1]) + 1)
    if not ks or ks.step != 1 or ks[0] < 1 or ks[-1] > MOST_SOURCES:
        raise InputError(
            f"--k is {k}; give a number from 1 to {MOST_SOURCES}, or a rising range such as 2-8."
        )
    return ks


def _check_together(switches: dict[str, Any], files: dict[str, Any]) -> None:
    given = {name for name, value in switches.items() if value}
    given |= {name for name, value in files.items() if value is not None}
    for pair in _CONFLICTS:
        if given.issuperset(pair):
            raise InputError(f"{pair[0]} and {pair[1]} do not go together. Leave one out.")
    if "--supervised" in given and "--labels" not in given:
        raise InputError("--supervised needs --labels: a table of the samples of known origin.")
