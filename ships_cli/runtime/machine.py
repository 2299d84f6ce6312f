"""What this job was given: processors and memory."""

import math
import os
import resource
import sys
from collections.abc import Iterator
from pathlib import Path

MIB = 1 << 20


def available_threads() -> int:
    """The smallest of the CPU affinity, SLURM's allocation and the container's quota."""
    limits = [len(os.sched_getaffinity(0)) if sys.platform == "linux" else os.cpu_count() or 1]
    limits += _slurm("SLURM_CPUS_PER_TASK")
    for quota, period in _cgroup_values("cpu.max"):
        limits.append(math.ceil(quota / period))
    return min(limits)


def available_memory() -> int:
    """Bytes: the smallest of the machine's memory and the limits of cgroup, SLURM and ulimit."""
    limits = [os.sysconf("SC_PAGE_SIZE") * os.sysconf("SC_PHYS_PAGES")]
    limits += [mebibytes * MIB for mebibytes in _slurm("SLURM_MEM_PER_NODE")]
    for name in ("memory.max", "memory.limit_in_bytes"):
        limits += [values[0] for values in _cgroup_values(name)]
    address_space = resource.getrlimit(resource.RLIMIT_AS)[0]
    if address_space != resource.RLIM_INFINITY:
        limits.append(address_space)
    return min(limits)


def peak_memory() -> int:
    """The largest resident size of this process so far, in bytes."""
    if sys.platform != "linux":
        return resource.getrusage(resource.RUSAGE_SELF).ru_maxrss
    # getrusage would report the peak of a larger parent process.
    status = Path("/proc/self/status").read_text()
    return int(status.partition("VmHWM:")[2].split()[0]) * 1024


def _slurm(variable: str) -> list[int]:
    value = os.environ.get(variable, "")
    return [int(value)] if value.isdecimal() and int(value) > 0 else []


def _cgroup_values(name: str) -> Iterator[list[int]]:
    """The numbers in each file of that name, from this process's cgroups up to their roots."""
    membership = Path("/proc/self/cgroup")
    for line in membership.read_text().splitlines() if membership.exists() else []:
        _, controller, group = line.split(":", 2)
        folder = Path(group.lstrip("/"))
        for level in (folder, *folder.parents):
            file = Path("/sys/fs/cgroup", controller, level, name)
            if os.access(file, os.R_OK) and not (text := file.read_text()).startswith("max"):
                yield [int(word) for word in text.split()]
