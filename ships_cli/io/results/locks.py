"""Locks between runs that share an output prefix, perhaps from different nodes.

They are on files of our own. Users lock folders themselves, and NFS shares no lock on a folder.
"""

import fcntl
import os
import shutil
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

_OWNER = "owner"
_FORGOTTEN_SECONDS = 30 * 24 * 3600


@contextmanager
def exclusively(lock: Path) -> Iterator[None]:
    """Wait for others who hold this lock file. It exists only while it is held."""
    while True:
        with lock.open("ab") as file:
            with suppress(OSError):  # some cluster file systems have no locks
                fcntl.flock(file, fcntl.LOCK_EX)
            if _is_at(file.fileno(), lock):  # or else its last holder has removed it
                try:
                    yield
                finally:
                    lock.unlink(missing_ok=True)
                return


def _is_at(descriptor: int, path: Path) -> bool:
    try:
        return os.path.samestat(os.fstat(descriptor), path.stat())
    except OSError:
        return False


@contextmanager
def claimed(folder: Path) -> Iterator[None]:
    """Mark a staging folder as belonging to a live run on this node."""
    with (folder / _OWNER).open("wb", buffering=0) as file:
        with suppress(OSError):
            fcntl.flock(file, fcntl.LOCK_EX)
        file.write(_node())
        yield


def remove_if_abandoned(folder: Path) -> None:
    """A free lock proves that a run is dead only on its own node: locks may be local to each."""
    with suppress(OSError):
        with (folder / _OWNER).open("r+b") as file:
            fcntl.flock(file, fcntl.LOCK_EX | fcntl.LOCK_NB)
            ran_here = file.read() == _node()
        idle = time.time() - max(path.stat().st_mtime for path in folder.iterdir())
        if ran_here or idle > _FORGOTTEN_SECONDS:
            shutil.rmtree(folder)


def _node() -> bytes:
    return os.fsencode(os.uname().nodename)
