"""What the user asked of a report, for each section to take its part from."""

from dataclasses import dataclass, field

import pandas as pd

from ships_cli.io.genotypes.filesets import Cohort, GenotypeInput
from ships_cli.io.paths import TableInput
from ships_cli.io.results.files import Saved
from ships_cli.io.tables.side_tables import read_sample_table
from ships_cli.workflows.run import log


@dataclass(frozen=True)
class Request:
    labels: TableInput | None = None
    label_name: str | None = None
    region: str | None = None
    genotypes: GenotypeInput | None = None
    analyses: tuple[str, ...] = ()  # that of each section of the report
    cohorts: dict[str, Cohort] = field(default_factory=dict)  # those that sections have read
    _matches: set[tuple[int, int]] = field(default_factory=set)  # of labels, already logged

    def known_labels(self, saved: Saved, samples: pd.DataFrame) -> pd.Series | None:
        """The labels asked for, or else those saved with the run."""
        labels = self.labels
        if labels is None and saved.has(".labels.tsv"):
            labels = saved.path(".labels.tsv")
        if labels is None:
            return None
        table = read_sample_table(labels, samples, "labels")
        if (match := (table.matched, len(samples))) not in self._matches:
            self._matches.add(match)
            log.info("%s: %d of %d samples matched.", table.path, *match)
        return pd.Series(table.text(table.column(self.label_name)), dtype=object)
