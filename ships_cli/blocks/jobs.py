"""Work on whole chromosomes, in batches that can be pickled and sent to any worker."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from typing import Generic, TypeVar

import numpy as np

from ships_cli.blocks.layout import Chromosome
from ships_cli.genotypes import CHUNK_CALLS, Genotypes
from ships_cli.parallel import Threads, Workers

Result = TypeVar("Result")

_BATCH_JOBS = 500
# Past this, more memory buys little: threads share one chromosome nearly as well.
_SIDE_BY_SIDE_BYTES = 320 << 20


@dataclass(frozen=True)
class Job(Generic[Result]):
    chromosome: Chromosome
    work: Callable[[Chromosome, Threads], Result]
    memory: int


@dataclass(frozen=True)
class _Batch(Generic[Result]):
    """One large chromosome, which is streamed, or small ones, which are read together."""

    jobs: list[Job[Result]]
    threads: Threads

    def run(self) -> list[Result]:
        if len(self.jobs) == 1:
            return [self.jobs[0].work(self.jobs[0].chromosome, self.threads)]
        variants = np.concatenate([job.chromosome.genotypes.variants for job in self.jobs])
        calls = replace(self.jobs[0].chromosome.genotypes, variants=variants).read()
        held, results, start = Genotypes.from_calls(calls), [], 0
        for job in self.jobs:
            stop = start + job.chromosome.genotypes.n_variants
            chromosome = replace(job.chromosome, genotypes=held.take(slice(start, stop)))
            results.append(job.work(chromosome, self.threads))
            start = stop
        return results


def _grouped(jobs: Sequence[Job[Result]]) -> list[list[Job[Result]]]:
    groups: list[list[Job[Result]]] = []
    calls = 0
    for job in jobs:
        size = job.chromosome.genotypes.n_variants * job.chromosome.genotypes.n_samples
        if not groups or calls + size > CHUNK_CALLS // 4 or len(groups[-1]) == _BATCH_JOBS:
            groups.append([])
            calls = 0
        groups[-1].append(job)
        calls += size
    return groups


def run_jobs(jobs: Sequence[Job[Result]], workers: Workers, memory: int) -> Iterator[Result]:
    """Results in order. All chromosomes come from one cohort.

    Local threads take several chromosomes at once as far as `memory` and their sizes allow, and
    otherwise share the work within each.
    """
    groups, within = _grouped(jobs), Threads(1)
    if isinstance(workers, Threads) and groups:
        needs = [max(1, *(job.memory for job in group)) for group in groups]
        room = min(memory, _SIDE_BY_SIDE_BYTES, sum(needs)) // max(needs)
        at_once = max(1, min(workers.count, room))
        workers, within = Threads(at_once), Threads(workers.count // at_once)
    for results in workers.map(_Batch.run, [_Batch(group, within) for group in groups]):
        yield from results
