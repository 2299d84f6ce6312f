"""Share tasks on chromosomes among threads, or among the workers of a cluster."""

from collections.abc import Iterator, Sequence
from functools import partial
from typing import Protocol, TypeVar

from ships_cli.runtime.parallel import SERIAL, Threads, Workers

Result = TypeVar("Result", covariant=True)

# For each thread. Past this, more memory buys little: a few threads share one chromosome nearly
# as well. Many do not, as only one of them builds its tree.
_SIDE_BY_SIDE_BYTES = 160 << 20


class Task(Protocol[Result]):
    """It can be pickled, and needs nothing else to run."""

    @property
    def memory(self) -> int: ...

    def run(self, threads: Threads) -> Result: ...


def _run(task: Task[Result], threads: Threads) -> Result:
    return task.run(threads)


def run_tasks(tasks: Sequence[Task[Result]], workers: Workers, memory: int) -> Iterator[Result]:
    """Results in order.

    Local threads take several tasks at once as far as `memory` and the tasks' sizes allow, and
    otherwise share the work within each.
    """
    within = SERIAL
    if isinstance(workers, Threads) and tasks:
        needs = [task.memory for task in tasks]
        room = min(memory, _SIDE_BY_SIDE_BYTES * workers.count, sum(needs)) // max(needs)
        at_once = max(1, min(workers.count, room))
        workers, within = Threads(at_once), Threads(workers.count // at_once)
    return workers.map(partial(_run, threads=within), tasks)
