"""`ships kinship`: close pairs, families, an unrelated set, and each sample's own statistics."""

from dataclasses import dataclass
from typing import Unpack

import pandas as pd

from ships_cli.algebra.kinship.relatives import Request
from ships_cli.errors import InputError
from ships_cli.io.genotypes.filesets import GenotypeInput
from ships_cli.io.paths import PathLike
from ships_cli.workflows.kinship.tables import pair_table, sample_table
from ships_cli.workflows.kinship.words import explain_limits, summary_lines
from ships_cli.workflows.options import Shared, split_options
from ships_cli.workflows.run import log, start_run
from ships_cli.workflows.steps.cohort import read_cohort, without_sex_chromosomes
from ships_cli.workflows.steps.relatives import search_relatives, summarise

_CHOICES = {
    "degree": (0, 1, 2, 3),
    "estimator": ("adjusted", "king"),
    "homozygous": ("auto", "lines", "pseudo-haploid"),
}


@dataclass(frozen=True)
class KinshipResult:
    pairs: pd.DataFrame
    samples: pd.DataFrame

    @property
    def keep(self) -> pd.DataFrame:
        """FID and IID of the unrelated set."""
        return self.samples.loc[self.samples["UNRELATED"], ["FID", "IID"]]


def kinship(
    genotypes: GenotypeInput,
    out: PathLike | None = None,
    *,
    degree: int = 3,
    estimator: str = "adjusted",
    homozygous: str = "auto",
    **shared: Unpack[Shared],
) -> KinshipResult:
    """List the pairs of samples that are related up to `degree`; see docs/kinship.md."""
    options = {"degree": degree, "estimator": estimator, "homozygous": homozygous}
    for name, choices in _CHOICES.items():
        if options[name] not in choices:
            allowed = ", ".join(map(str, choices))
            raise InputError(f"--{name} is {options[name]!r}; give one of {allowed}.")
    lines = None if homozygous == "auto" else homozygous == "lines"
    request = Request(int(degree), estimator == "king", lines)
    filters, resources = split_options(shared)
    with start_run("kinship", out, resources) as run:
        cohort, source = read_cohort(run, genotypes, filters)
        cohort, autosomes = without_sex_chromosomes(cohort)
        if len(cohort.samples) < 2:
            raise InputError("Kinship needs at least 2 samples. Check the input and the filters.")
        found = search_relatives(run, cohort, request)
        if not found.measured.sums.weight:
            raise InputError("No variant varies among these samples, so kinship cannot be told.")
        result = KinshipResult(
            pair_table(cohort.samples, found), sample_table(cohort.samples, found)
        )
        run.write_table(".tsv", result.pairs)
        run.write_table(".samples.tsv", result.samples)
        run.write_table(".keep", result.keep, header=False)
        summary = summarise(found.relatives)
        method = {
            **found.limits,
            "pairs_ranked": found.measured.ranked,
            "ancestry_axes": found.measured.sums.panel.axes.shape[1],
        }
        run.describe(source, autosomes, options, summary, method)
        explain_limits(found, request)
        for line in summary_lines(summary, len(cohort.samples)):
            log.info("%s", line)
    return result
