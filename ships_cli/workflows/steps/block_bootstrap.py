"""`ships ld-blocks --bootstrap`: the replicates of all chromosomes, shared among the workers."""

from collections.abc import Sequence
from itertools import chain, islice

import numpy as np

from ships_cli.algebra.bootstrap import SCALES
from ships_cli.blocks.bootstrap import block_support, replicate_tasks
from ships_cli.blocks.schedule import run_tasks
from ships_cli.blocks.tasks import ChromosomeFit, TreeTask
from ships_cli.workflows.run import Run, log

_WELL_SUPPORTED = 0.95


def bootstrap_blocks(
    run: Run, originals: Sequence[TreeTask], fits: Sequence[ChromosomeFit], replicates: int
) -> dict[str, np.ndarray]:
    """The support columns of the block table. Results are summed as they come, never all held."""
    pairs = list(zip(originals, fits, strict=True))
    own_tasks = [replicate_tasks(task, fit, replicates) for task, fit in pairs]
    tasks = list(chain.from_iterable(own_tasks))
    run.require_memory(max((task.memory for task in tasks), default=0), "Give a narrower --band.")
    log.info("Resampling individuals %d times at each of %d scales.", replicates, len(SCALES))
    with run.stage("bootstrap"):
        results = run_tasks(tasks, run.workers, run.spare_memory)
        tracked = run.track(results, len(tasks), "bootstrap")
        tables = [
            block_support(task, fit, replicates, islice(tracked, len(own)))
            for (task, fit), own in zip(pairs, own_tasks, strict=True)
        ]
        next(tracked, None)  # ends the progress bar and the pool
    columns = {name: np.concatenate([table[name] for table in tables]) for name in tables[0]}

    au = columns["AU"]
    log.info(
        "%d of the %d blocks of several SNPs have an AU p-value of %g or more.",
        *((au >= _WELL_SUPPORTED).sum(), np.isfinite(au).sum(), _WELL_SUPPORTED),
    )
    return columns
