"""The variants on which samples are compared to find populations."""

import numpy as np

from ships_cli.algebra.linkage_order import linkage_order
from ships_cli.algebra.products import standardise
from ships_cli.algebra.thinning import MOST_VARIANTS, informative_variants, thin_by_ld
from ships_cli.genotypes.map_order import Layout
from ships_cli.genotypes.runs import evenly
from ships_cli.io.genotypes.filesets import Cohort
from ships_cli.workflows.run import Run, log

_PROBES, _PROBE_LENGTH = 4, 256  # runs of variants, that show how much thinning would leave


def compared_variants(run: Run, cohort: Cohort, thin_below: float) -> tuple[np.ndarray, np.ndarray]:
    """Rows of the cohort in map order, and a code for the chromosome of each.

    Where many variants repeat their neighbours, the longest haplotypes would outweigh ancestry,
    so only variants in low LD are used. Elsewhere all are, the rare ones too.
    """
    layout = Layout.of(cohort.variants, np.arange(len(cohort.variants)))
    rows, chromosomes = layout.rows, layout.codes

    def thinned(some: np.ndarray) -> tuple[np.ndarray, int]:
        x = standardise(cohort.genotypes.take(rows[some]), run.threads)
        return some[thin_by_ld(x, chromosomes[some])], len(informative_variants(x))

    if not thin_below:
        return rows, chromosomes
    with run.stage("thinning"):
        spread = evenly(len(rows), MOST_VARIANTS)
        if not layout.is_map:
            order = linkage_order(standardise(cohort.genotypes.take(rows[spread]), run.threads))
            if order is not None:
                chromosomes = np.zeros_like(chromosomes)
                kept = thinned(spread[order])[0]
                log.info("Many unmapped variants are in LD: using %d that are not.", len(kept))
                return rows[kept], np.arange(len(kept))  # no run of them is a region
        probes = [part[:_PROBE_LENGTH] for part in np.array_split(spread, _PROBES)]
        kept, informative = thinned(np.concatenate(probes))
        if len(kept) >= thin_below * informative:
            return rows, chromosomes
        kept = thinned(spread)[0]
    log.info("Many variants repeat their neighbours: using %d that are in low LD.", len(kept))
    return rows[kept], chromosomes[kept]
