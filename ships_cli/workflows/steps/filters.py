"""The shared filters, applied in PLINK's order."""

import logging
import os
from collections.abc import Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import numpy as np

from ships_cli.errors import InputError
from ships_cli.genotypes.tallies import minor_copies
from ships_cli.io.genotypes.chromosomes import on_chromosomes
from ships_cli.io.genotypes.filesets import Cohort
from ships_cli.io.paths import is_path, name_of
from ships_cli.io.tables.side_tables import read_sample_list, read_variant_list
from ships_cli.runtime.parallel import Threads
from ships_cli.workflows.options import LISTS, Filters

log = logging.getLogger("ships_cli")


def recorded_filters(options: Filters) -> dict[str, Any]:
    """The filters in use, in a form that JSON holds and that works from any folder."""
    given: dict[str, Any] = {k: v for k, v in options.items() if v is not None and v != ()}
    files = {name for name in LISTS if is_path(given.get(name))}
    return {
        name: os.fspath(Path(value).absolute()) if name in files else value
        for name, value in given.items()
    }


@dataclass
class Filtering:
    """A cohort, and how many samples and variants each filter has taken from it."""

    cohort: Cohort
    dropped: dict[str, dict[str, int]] = field(
        default_factory=lambda: {"samples": {}, "variants": {}}
    )

    def keep(self, what: str, kept: np.ndarray, cause: str, remedy: str) -> None:
        if not kept.any():
            raise InputError(f"No {what} are left after {cause}. {remedy}")
        self.dropped[what][cause.split()[0]] = int((~kept).sum())
        log.info("%s: %d of %d %s kept.", cause, kept.sum(), len(kept), what)
        self.cohort = self.cohort.take(**{what: kept})

    def apply(self, options: Filters, threads: Threads) -> None:
        self._by_name(options)
        self._by_genotypes(options, threads)

    def _by_name(self, options: Filters) -> None:
        ids, everyone = self.cohort.variants["ID"], self.cohort.samples
        lists: Mapping[str, Any] = options
        remaining = np.ones(len(ids), bool)
        wanted = options.get("chr")
        if wanted is not None and wanted != ():
            variants = self.cohort.variants
            kept = on_chromosomes(variants, wanted, self.cohort.autosomes)
            present = ", ".join(variants["CHR"].unique()[:30])
            self.keep("variants", kept, "--chr", f"The chromosomes are: {present}.")
            remaining &= kept
        for name in "extract", "exclude":
            if (path := lists.get(name)) is not None:
                kept = read_variant_list(path, ids, name) == (name == "extract")
                remedy = f"It should list variant IDs such as {ids.iloc[0]!r}."
                self.keep("variants", kept[remaining], f"--{name} {name_of(path, 'list')}", remedy)
                remaining &= kept
        remaining = np.ones(len(everyone), bool)
        for name in "keep", "remove":
            if (path := lists.get(name)) is not None:
                kept = read_sample_list(path, everyone, name) == (name == "keep")
                cause = f"--{name} {name_of(path, 'list')}"
                self.keep("samples", kept[remaining], cause, "Check the list.")
                remaining &= kept

    def _by_genotypes(self, options: Filters, threads: Threads) -> None:
        from ships_cli.genotypes.tallies import (  # `cut` needs no numba
            tally_samples,
            tally_variants,
        )

        mind, geno, maf = options.get("mind"), options.get("geno"), options.get("maf")
        if mind is not None:
            # Females have no Y to be missing.
            shared = self.cohort.genotypes.take(self.cohort.variants["KIND"].to_numpy() != "Y")
            rate = tally_samples(shared, threads)[1] / max(shared.n_variants, 1)
            self.keep("samples", rate <= mind, f"--mind {mind:g}", "Raise the threshold.")
        if geno is None and maf is None:
            return
        counts = tally_variants(self.cohort.genotypes, threads)
        if geno is not None:
            kept = counts[:, 3] / counts.sum(axis=1) <= geno
            self.keep("variants", kept, f"--geno {geno:g}", "Raise the threshold.")
            counts = counts[kept]
        if maf is not None:
            minor = minor_copies(counts)
            frequency = minor / np.maximum(2 * counts[:, :3].sum(axis=1), 1)
            self.keep("variants", frequency >= maf, f"--maf {maf:g}", "Lower the threshold.")
