import math
import resource

import pytest

from ships_cli import InputError
from ships_cli.runtime import machine
from ships_cli.runtime.machine import MIB, allowance


@pytest.fixture
def node(monkeypatch, tmp_path):
    """64 CPUs and 100,000 MiB, with the given variables, resource limits and cgroup files."""

    def set_up(variables="", limits=None, cgroup="", files=None):
        monkeypatch.setattr(machine.os, "environ", dict(v.split("=") for v in variables.split()))
        monkeypatch.setattr(machine, "_rlimit", lambda k: (limits or {}).get(k, math.inf) * MIB)
        (tmp_path / "cgroup").write_text(cgroup)
        for name, text in (files or {}).items():
            (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
            (tmp_path / name).write_text(text)

    monkeypatch.setattr(machine, "_PROC", tmp_path)
    monkeypatch.setattr(machine, "_CGROUPS", tmp_path)
    monkeypatch.setattr(machine, "_cpu_count", lambda: 64)
    monkeypatch.setattr(machine, "most_threads", machine._cpu_count)
    monkeypatch.setattr(machine.os, "sysconf", {"SC_PAGE_SIZE": MIB, "SC_PHYS_PAGES": 100_000}.get)
    return set_up


@pytest.mark.parametrize(
    ("variables", "threads", "mebibytes"),
    [
        ("", 64, 100_000),
        ("SLURM_CPUS_PER_TASK=4 SLURM_CPUS_ON_NODE=8 SLURM_MEM_PER_CPU=1000", 4, 4000),
        ("SLURM_CPUS_ON_NODE=8 SLURM_MEM_PER_CPU=1000", 8, 8000),
        ("SLURM_CPUS_ON_NODE=8 SLURM_MEM_PER_NODE=3000", 8, 3000),
        ("SLURM_MEM_PER_NODE=0 NSLOTS=many", 64, 100_000),
        ("NSLOTS=6 SGE_HGR_m_mem_free=1.500G", 6, 1536),
        ("LSB_DJOB_NUMPROC=12", 12, 100_000),
        ("PBS_JOBID=1.a PBS_NUM_PPN=3", 3, 100_000),
        ("PBS_JOBID=1.a NCPUS=5", 5, 100_000),
        ("NCPUS=5", 64, 100_000),
    ],
)
def test_schedulers(node, variables, threads, mebibytes):
    node(variables)
    assert allowance() == (threads, mebibytes * MIB)


@pytest.mark.parametrize(
    ("cgroup", "files"),
    [
        (
            "0::/job/step\n",
            {
                "job/cpu.max": "250000 100000\n",
                "job/step/cpu.max": "max 100000\n",
                "job/memory.max": "max\n",
                "job/step/memory.max": f"{900 * MIB}\n",
            },
        ),
        (
            "4:memory:/docker/a\n2:cpu,cpuacct:/docker/a\n",  # a container sees its own as the root
            {
                "cpu/cpu.cfs_quota_us": "250000\n",
                "cpu/cpu.cfs_period_us": "100000\n",
                "cpu/docker/cpu.cfs_quota_us": "-1\n",
                "cpu/docker/cpu.cfs_period_us": "100000\n",
                "memory/memory.limit_in_bytes": f"{900 * MIB}\n",
            },
        ),
    ],
)
def test_cgroups(node, cgroup, files):
    node(cgroup=cgroup, files=files)
    assert allowance() == (3, 900 * MIB)


def test_the_resident_limit_that_lsf_and_pbs_set(node):
    node(limits={resource.RLIMIT_RSS: 8000})
    assert allowance(mebibytes=9000).memory == 8000 * MIB


@pytest.mark.parametrize("kind", [resource.RLIMIT_AS, resource.RLIMIT_DATA])
def test_address_space_also_pays_for_libraries_and_threads(node, kind):
    node(limits={kind: 4000})
    assert allowance(threads=1) == (1, 3600 * MIB)
    assert allowance() == (6, (3600 - 5 * 176) * MIB)


def test_threads_are_capped_by_cpus_and_by_memory(node):
    node("NSLOTS=2")
    assert allowance(threads=8).threads == 8
    assert allowance(threads=5000).threads == 64
    assert allowance(threads=64, mebibytes=300) == (3, 300 * MIB)
    with pytest.raises(InputError, match="at least 200 MiB"):
        allowance(mebibytes=16)
