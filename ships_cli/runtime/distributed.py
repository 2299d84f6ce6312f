"""The executor interface on a Dask cluster. Workers read genotypes from the shared file system."""

import os
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Any

from threadpoolctl import threadpool_limits

from ships_cli import __version__
from ships_cli.errors import InputError
from ships_cli.runtime.parallel import Item, Result, in_order

_CONNECT_SECONDS = 15


@dataclass(frozen=True)
class DaskWorkers:
    client: Any

    @property
    def count(self) -> int:
        return max(sum(self.client.nthreads().values()), 1)

    def map(self, task: Callable[[Item], Result], items: Iterable[Item]) -> Iterator[Result]:
        from distributed import KilledWorker

        def submit(item: Item) -> Any:
            # Closed over, so that Dask does not search the item for keys of its own.
            return self.client.submit(partial(_run, __version__, task, item), pure=False)

        try:
            yield from in_order(submit, items, 2 * self.count)
        except KilledWorker as error:
            raise InputError(
                "Dask workers died repeatedly on one task. Give each worker more memory."
            ) from error


def _run(version: str, task: Callable[[Item], Result], item: Item) -> Result:
    if version != __version__:
        raise InputError(f"A Dask worker has ships {__version__}, not {version}. Install the same.")
    threadpool_limits(1, user_api="blas")  # as in a local run, so that sums are the same
    return task(item)


@contextmanager
def connect(scheduler: str) -> Iterator[DaskWorkers]:
    """Join the cluster at an address, or the one that a scheduler file describes."""
    try:
        from distributed import Client
    except ImportError as error:
        raise InputError("--scheduler needs Dask: install ships-cli[dask].") from error
    is_file = Path(scheduler).is_file()
    if not is_file and ":" not in scheduler:
        raise InputError(f"--scheduler {scheduler} is neither a file nor an address (host:port).")
    place = {"scheduler_file" if is_file else "address": os.fspath(scheduler)}
    try:
        client = Client(**place, timeout=_CONNECT_SECONDS, set_as_default=False)
    except (OSError, ValueError) as error:
        raise InputError(
            f"No Dask scheduler answers at {scheduler} ({error}). "
            "Start one, or leave the option out."
        ) from error
    with client:
        yield DaskWorkers(client)
