"""What this job was given: processors and memory."""

import math
import os
import re
import resource
import sys
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

from ships_cli.errors import InputError

MIB = 1 << 20
INTERPRETER_BYTES = 200 * MIB  # Python with numpy, pandas and numba loaded

_THREAD_BYTES = 32 * MIB  # the working room that makes another thread safe to start
# Address space that is reserved but hardly used: libraries' code and buffers; and for a thread
# its stack, a BLAS buffer, and the heaps that the C library gives it and its decoder.
_LIBRARY_ADDRESSES = 400 * MIB
_THREAD_ADDRESSES = 176 * MIB
_PROC, _CGROUPS = Path("/proc/self"), Path("/sys/fs/cgroup")


class Allowance(NamedTuple):
    threads: int
    memory: int  # bytes


def allowance(threads: int | None = None, mebibytes: int | None = None) -> Allowance:
    """What was asked for, or else what the job was given; never more than it can use."""
    memory = min(mebibytes * MIB if mebibytes else math.inf, _job_memory())
    if memory < INTERPRETER_BYTES:
        raise InputError(
            f"ships needs at least {INTERPRETER_BYTES // MIB} MiB of memory, and has "
            f"{memory // MIB:.0f} MiB (--memory, which counts MiB, or the job's limit)."
        )
    threads = min(threads, most_threads()) if threads else _job_threads()
    addresses = usable_addresses()
    if addresses < math.inf:
        threads = min(threads, 1 + int(addresses / 4 // _THREAD_ADDRESSES))
        memory = min(memory, addresses - (threads - 1) * _THREAD_ADDRESSES)
    threads = min(threads, max(int(memory - INTERPRETER_BYTES) // _THREAD_BYTES, 1))
    return Allowance(threads, int(memory))


def usable_addresses() -> float:
    """The bytes that `ulimit -v` and `-d` leave for data. BLAS aborts if they run out."""
    limit = min(_rlimit(resource.RLIMIT_AS), _rlimit(resource.RLIMIT_DATA))
    if limit < _LIBRARY_ADDRESSES + INTERPRETER_BYTES:
        raise InputError(
            f"ships needs at least {(_LIBRARY_ADDRESSES + INTERPRETER_BYTES) // MIB} MiB of "
            f"address space, and has {limit // MIB:.0f} MiB. Raise ulimit -v and ulimit -d, or "
            "the job's limit on virtual memory."
        )
    return limit - _LIBRARY_ADDRESSES


def most_threads() -> int:
    """More than the CPUs that this process may run on would only take memory."""
    return _cpu_count()


def _cpu_count() -> int:
    return len(os.sched_getaffinity(0)) if sys.platform == "linux" else os.cpu_count() or 1


def _job_threads() -> int:
    limits = [_cpu_count(), *_slurm_cpus()]
    limits += _numbers("NSLOTS", "LSB_DJOB_NUMPROC", "PBS_NUM_PPN")  # SGE, LSF, Torque
    if "PBS_JOBID" in os.environ:
        limits += _numbers("NCPUS")
    for folder in _cgroup_folders():
        quota = _read_numbers(folder / "cpu.max") or [
            *_read_numbers(folder / "cpu.cfs_quota_us"),  # cgroup v1
            *_read_numbers(folder / "cpu.cfs_period_us"),
        ]
        if len(quota) == 2 and min(quota) > 0:
            limits.append(math.ceil(quota[0] / quota[1]))
    return min(limits)


def _job_memory() -> float:
    limits: list[float] = [os.sysconf("SC_PAGE_SIZE") * os.sysconf("SC_PHYS_PAGES")]
    limits += [size * MIB for size in _numbers("SLURM_MEM_PER_NODE")]
    limits += [size * MIB * n for size in _numbers("SLURM_MEM_PER_CPU") for n in _slurm_cpus()]
    limits += _numbers("SGE_HGR_m_mem_free")
    # LSF, PBS and SGE state their limit here. The kernel ignores it, so an absurd one is a slip.
    if (resident := _rlimit(resource.RLIMIT_RSS)) >= INTERPRETER_BYTES:
        limits.append(resident)
    for folder in _cgroup_folders():
        for name in ("memory.max", "memory.limit_in_bytes"):
            limits += _read_numbers(folder / name)
    return min(limits)


def peak_memory() -> int:
    """The largest resident size of this process so far, in bytes."""
    if sys.platform != "linux":
        return resource.getrusage(resource.RUSAGE_SELF).ru_maxrss
    # getrusage would report the peak of a larger parent process.
    status = (_PROC / "status").read_text()
    return int(status.partition("VmHWM:")[2].split()[0]) * 1024


def _rlimit(kind: int) -> float:
    limit = resource.getrlimit(kind)[0]
    return math.inf if limit == resource.RLIM_INFINITY else limit


def _slurm_cpus() -> list[int]:
    return _numbers("SLURM_CPUS_PER_TASK", "SLURM_CPUS_ON_NODE")[:1]


def _numbers(*variables: str) -> list[int]:
    """The values of those that are set and positive, such as 8 or 9.200G."""
    found = (re.fullmatch(r"(\d+\.?\d*)([KMGT]?)", os.environ.get(v, "")) for v in variables)
    values = (float(m[1]) * 1024 ** " KMGT".index(m[2] or " ") for m in found if m)
    return [int(value) for value in values if value >= 1]


def _cgroup_folders() -> Iterator[Path]:
    """Those of this process's cgroups, and of their parents: any of them may set the limit."""
    membership = _PROC / "cgroup"
    for line in membership.read_text().splitlines() if membership.exists() else []:
        _, controllers, group = line.split(":", 2)
        folder = Path(group.lstrip("/"))
        for controller in controllers.split(","):
            yield from (_CGROUPS / controller / level for level in (folder, *folder.parents))


def _read_numbers(file: Path) -> list[int]:
    with suppress(OSError, ValueError):  # no such controller, or `max` for no limit
        return [int(word) for word in file.read_text().split()]
    return []
