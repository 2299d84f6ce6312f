"""Decode a cohort's genotypes once, for every later step of the run."""

from dataclasses import replace

from ships_cli.algebra.store import PackedStore
from ships_cli.genotypes.view import Genotypes
from ships_cli.io.genotypes.filesets import Cohort
from ships_cli.workflows.run import Run

_MEMORY_SHARE = 0.4  # the analysis needs the rest


def packed_cohort(run: Run, cohort: Cohort, reserved: float = 0) -> Cohort:
    """The same cohort on a packed store. `reserved` bytes are needed for other things."""
    if isinstance(cohort.genotypes.source, PackedStore):
        return cohort
    memory = _MEMORY_SHARE * (run.spare_memory - reserved)
    with run.stage("decode"):
        store = PackedStore.fill(cohort.genotypes, run.threads, memory)
    run.hold(store.held_bytes)
    return replace(cohort, genotypes=Genotypes.of(store))
