"""`ships ld-blocks --bootstrap`: the replicates of all chromosomes, shared among the workers."""

from collections.abc import Sequence
from itertools import chain, islice

import numpy as np

from ships_cli.blocks.band import Statistic
from ships_cli.blocks.bootstrap import block_support, bootstrap_jobs
from ships_cli.blocks.fit import Fit
from ships_cli.blocks.jobs import run_jobs
from ships_cli.blocks.layout import Chromosome
from ships_cli.support import SCALES
from ships_cli.workflows.run import Run, log

_WELL_SUPPORTED = 0.95


def bootstrap_blocks(
    run: Run,
    chromosomes: Sequence[Chromosome],
    reaches: Sequence[np.ndarray],
    fits: Sequence[Fit],
    statistic: Statistic,
    replicates: int,
) -> dict[str, list[np.ndarray]]:
    """The support columns of the block table, each as one array per chromosome."""
    own_jobs = [
        bootstrap_jobs(chromosome, reach, statistic, fit, replicates, run.seed)
        for chromosome, reach, fit in zip(chromosomes, reaches, fits, strict=True)
    ]
    jobs = list(chain.from_iterable(own_jobs))
    run.require_memory(max((job.memory for job in jobs), default=0), "Give a narrower --band.")
    log.info("Resampling individuals %d times at each of %d scales.", replicates, len(SCALES))
    n_samples = chromosomes[0].genotypes.n_samples
    with run.stage("bootstrap"):
        results = run.track(run_jobs(jobs, run.workers, run.spare_memory), len(jobs), "bootstrap")
        tables = [
            block_support(fit, n_samples, replicates, islice(results, len(own)))
            for fit, own in zip(fits, own_jobs, strict=True)
        ]
    columns = {name: [table[name] for table in tables] for name in tables[0]}

    au = np.concatenate(columns["AU"])
    run.record["bootstrap"] = {"replicates": replicates, "scales": SCALES}
    log.info(
        "%d of the %d blocks of several SNPs have an AU p-value of %g or more.",
        *((au >= _WELL_SUPPORTED).sum(), np.isfinite(au).sum(), _WELL_SUPPORTED),
    )
    return columns
