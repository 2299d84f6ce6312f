"""Two steps of a run at once, where one is mostly Python and would leave the threads idle."""

import copy
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from dataclasses import dataclass, field
from threading import Event

from ships_cli.runtime.parallel import Item, Result, Threads
from ships_cli.workflows.run import Run


@dataclass(frozen=True)
class _Share(Threads):
    """A step's threads: `at_first` of them, and all once it is `alone`."""

    at_first: int = 1
    alone: Event = field(default_factory=Event)

    def map(self, task: Callable[[Item], Result], items: Iterable[Item]) -> Iterator[Result]:
        return Threads(self.count if self.alone.is_set() else self.at_first).map(task, items)


@contextmanager
def beside(run: Run, work: Callable[[Run], object] | None) -> Iterator[Threads]:
    """Do any `work` on all threads but one, and yield the caller's threads.

    It must be short, since Ctrl-C waits for it, and log nothing. Its time is the caller's stage's.
    """
    if work is None:
        yield run.threads
        return
    side, count, alone = copy.copy(run), run.threads.count, Event()
    side.threads, side.stage_seconds = _Share(count, count - 1, alone), {}
    with ThreadPoolExecutor(1) as pool:
        started = pool.submit(work, side)
        started.add_done_callback(lambda _: alone.set())
        yield _Share(count, 1, alone)
        alone.set()
        started.result()
