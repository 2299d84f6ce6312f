"""The executor interface on a Dask cluster. Workers read genotypes from the shared file system."""

import logging
import math
import os
import time
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import CancelledError
from contextlib import contextmanager, suppress
from functools import partial
from pathlib import Path
from typing import Any

from threadpoolctl import threadpool_limits

from ships_cli import __version__
from ships_cli.errors import InputError
from ships_cli.runtime.parallel import Item, Result, in_order

log = logging.getLogger("ships_cli")

_CONNECT_SECONDS = 15
_POLL_SECONDS = 0.5


class DaskWorkers:
    """Workers may join and leave at any time, as a batch system starts and ends their jobs."""

    def __init__(self, client: Any) -> None:
        self._client = client
        self._address = client.scheduler.address
        self._count, self._counted_at = 0, -math.inf

    @property
    def count(self) -> int:
        """The workers' threads. While there are none, this waits."""
        if time.monotonic() - self._counted_at > _POLL_SECONDS:
            if not self._recount():
                log.info("Waiting for workers to join the Dask scheduler at %s.", self._address)
                while not self._recount():
                    time.sleep(_POLL_SECONDS)
            self._counted_at = time.monotonic()
        return self._count

    def _recount(self) -> int:
        with self._explained():
            count = sum(self._client.nthreads().values())
        if count and count != self._count:
            log.info("Dask has %d worker threads.", count)
        self._count = count
        return count

    def map(self, task: Callable[[Item], Result], items: Iterable[Item]) -> Iterator[Result]:
        def submit(item: Item) -> Any:
            # Closed over, so that Dask does not search the item for keys of its own.
            return self._client.submit(partial(_run, __version__, task, item), pure=False)

        with self._explained():
            yield from in_order(submit, items, lambda: 2 * self.count, _finished)

    @contextmanager
    def _explained(self) -> Iterator[None]:
        from distributed import KilledWorker
        from distributed.comm import CommClosedError

        try:
            yield
        except KilledWorker as error:
            raise InputError(
                "Dask workers died repeatedly on one task. Give each worker more memory."
            ) from error
        except Exception as error:
            lost = isinstance(error, CancelledError | CommClosedError)
            if not lost and self._client.status == "running":
                raise
            raise InputError(
                f"Lost the Dask scheduler at {self._address}. Check that its job has not ended, "
                "and run again. Earlier results are untouched."
            ) from error


def _finished(future: Any) -> bool:
    with suppress(TimeoutError):
        future.exception(_POLL_SECONDS)
    return future.done()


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
    # Dask logs a traceback for each failed try to reach a lost scheduler. We say it in a line.
    dask_log = logging.getLogger("distributed.client")
    dask_log.addFilter(_has_no_traceback)
    try:
        with client:
            yield DaskWorkers(client)
    finally:
        dask_log.removeFilter(_has_no_traceback)


def _has_no_traceback(record: logging.LogRecord) -> bool:
    return not record.exc_info
