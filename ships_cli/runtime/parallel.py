"""The executor interface, and its local implementation."""

import os
from collections import deque
from collections.abc import Callable, Iterable, Iterator, Sized
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import contextmanager
from dataclasses import dataclass
from itertools import islice
from typing import Protocol, TypeVar

import numpy as np

_TOUCHED_BYTES = 1 << 21

Item = TypeVar("Item")
Result = TypeVar("Result")


class Workers(Protocol):
    """Runs tasks. Results come back in order, so sums never depend on the worker count."""

    @property
    def count(self) -> int: ...

    def map(self, task: Callable[[Item], Result], items: Iterable[Item]) -> Iterator[Result]: ...


def in_order(
    submit: Callable[[Item], Future[Result]],
    items: Iterable[Item],
    ahead: Callable[[], int],
    finished: Callable[[Future[Result]], bool] = lambda _: True,
) -> Iterator[Result]:
    """Keep only `ahead()` tasks in flight, which bounds memory and lets Ctrl-C act quickly.

    `finished` may wait a while for a task; as long as it says no, `ahead` is asked again.
    """
    waiting = iter(items)
    running: deque[Future[Result]] = deque()

    def top_up() -> None:
        running.extend(map(submit, islice(waiting, max(ahead() - len(running), 0))))

    try:
        top_up()
        while running:
            while not finished(running[0]):
                top_up()
            result = running.popleft().result()
            top_up()
            yield result
    finally:
        for future in running:
            future.cancel()


# The pool used last, by its size. Starting 16 threads takes over a millisecond, and a run has
# hundreds of sets of tasks. More pools would hold address space that the job's limit needs.
_idle_pool: dict[int, ThreadPoolExecutor] = {}
os.register_at_fork(after_in_child=_idle_pool.clear)


@contextmanager
def _pool_of(count: int) -> Iterator[ThreadPoolExecutor]:
    """A pool that nobody else uses, so tasks may start tasks. One that is dropped ends itself."""
    pool = _idle_pool.pop(count, None) or ThreadPoolExecutor(count)
    _idle_pool.clear()
    try:
        yield pool
    except BaseException:
        pool.shutdown()  # no task outlives its failed caller
        raise
    _idle_pool.clear()
    _idle_pool[count] = pool


@dataclass(frozen=True)
class Threads:
    """Threads of this process. Tasks may share arrays; kernels release the GIL."""

    count: int = 1

    def map(self, task: Callable[[Item], Result], items: Iterable[Item]) -> Iterator[Result]:
        if self.count == 1 or (isinstance(items, Sized) and len(items) < 2):
            yield from map(task, items)
            return
        with _pool_of(self.count) as pool:
            yield from in_order(lambda item: pool.submit(task, item), items, lambda: 2 * self.count)

    def run(self, task: Callable[[Item], object], items: Iterable[Item]) -> None:
        """Run tasks that write their results in place."""
        deque(self.map(task, items), maxlen=0)

    def follow(self, task: Callable[[Item], object], items: Iterable[Item]) -> None:
        """Run tasks that must take turns, each while the caller's thread makes the next item."""
        if self.count == 1:
            return self.run(task, items)
        with ThreadPoolExecutor(1) as pool:
            last: Future[object] = pool.submit(lambda: None)
            for item in items:
                last.result()
                last = pool.submit(task, item)
                del item  # freed as soon as its task ends
            last.result()


SERIAL = Threads(1)


def spans(total: int, size: int) -> list[slice]:
    """Consecutive slices of at most `size` that cover range(total)."""
    return [slice(start, min(start + size, total)) for start in range(0, total, size)]


def touch(array: np.ndarray, threads: Threads) -> None:
    """Fill a fresh, contiguous array with zeros, so that the system hands it out a part at a time.
    Tasks that write all over it would wait for each other at every page."""
    flat = array.reshape(-1)
    threads.run(lambda span: flat[span].fill(0), spans(flat.size, _TOUCHED_BYTES // flat.itemsize))
