"""Batch jobs get killed, fill disks and start side by side. These run the real command."""

import fcntl
import json
import os
import resource
import shutil
import signal
import subprocess
import sys
import time
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest

from ships_cli.errors import InputError
from ships_cli.io.results.files import Outputs, load_results
from tests.helpers import ROOT, SHIPS, TEST_DATA, needs, random_calls, write_fileset

SMALL = TEST_DATA / "hapmap_chr22"


def start(*arguments, command=SHIPS, env=None, **options):
    pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE} | options
    line = [*command, *map(str, arguments)]
    return subprocess.Popen(line, cwd=ROOT, env=os.environ | (env or {}), text=True, **pipes)


def finish(process):
    errors = process.communicate(timeout=600)[1]
    assert "Traceback" not in errors
    return process.returncode, errors


def similarity(out, *options, **settings):
    return start("similarity", "--bfile", SMALL, "--out", out, *options, **settings)


def contents(folder):
    return {path.name: path.is_file() and path.read_bytes() for path in folder.iterdir()}


def limited(kind, size):
    return lambda: resource.setrlimit(kind, (size, size))


@pytest.fixture
def earlier(ships, tmp_path):
    """A finished run under tmp_path / "o" that differs from the next one."""
    ships("similarity", "--bfile", SMALL, "--maf", 0.3, "--out", tmp_path / "o")
    return contents(tmp_path)


@pytest.mark.parametrize("number", [signal.SIGTERM, signal.SIGINT, signal.SIGKILL])
def test_a_signal_during_the_work_leaves_earlier_results(ships, tmp_path, earlier, number):
    pipe = tmp_path / "keep"
    os.mkfifo(pipe)
    process = similarity(tmp_path / "o", "--keep", pipe)
    with pipe.open("w"):  # returns once the run is reading its keep list
        process.send_signal(number)
        assert finish(process)[0] != 0
    pipe.unlink()
    assert contents(tmp_path).items() >= earlier.items()
    assert len(contents(tmp_path)) == len(earlier) + (number == signal.SIGKILL)
    ships("similarity", "--bfile", SMALL, "--out", tmp_path / "o")
    assert contents(tmp_path).keys() == earlier.keys()  # what the killed run left is gone


# Sends the process a signal just before its n-th rename of a result.
SIGNALLER = """
import os, sys
from ships_cli.cli.main import main
number, left = int(sys.argv.pop(1)), [int(sys.argv.pop(1))]
def hook(event, arguments):
    if event == "os.rename" and ".partial-" in str(arguments[0]):
        left[0] -= 1
        if not left[0]:
            os.kill(os.getpid(), number)
sys.addaudithook(hook)
main()
"""


@pytest.mark.parametrize("rename", [1, 2, 3])
def test_a_kill_between_renames_never_passes_for_a_finished_run(ships, tmp_path, earlier, rename):
    command = [sys.executable, "-c", SIGNALLER, str(int(signal.SIGKILL)), str(rename)]
    assert finish(similarity(tmp_path / "o", command=command))[0] == -signal.SIGKILL
    with pytest.raises(InputError, match="no finished run"):
        load_results(tmp_path / "o", "similarity")


def test_sigterm_between_renames_waits_for_them(tmp_path, earlier):
    command = [sys.executable, "-c", SIGNALLER, str(int(signal.SIGTERM)), "2"]
    assert finish(similarity(tmp_path / "o", command=command))[0] == 128 + signal.SIGTERM
    assert load_results(tmp_path / "o", "similarity").record["variants_used"] == 603


SIGNAL_IN_A_FINALISER = """
import signal, sys, time
from ships_cli.cli.process import run_as_process
class Doomed:
    def __del__(self):
        signal.raise_signal(int(sys.argv[1]))
def program():
    Doomed()
    try:
        time.sleep(100)
    except KeyboardInterrupt:
        sys.exit(130)
signal.signal(signal.SIGINT, signal.default_int_handler)
run_as_process(program)
"""


@pytest.mark.parametrize("number", [signal.SIGTERM, signal.SIGINT])
def test_a_signal_is_not_lost_where_python_drops_exceptions(number):
    command = [sys.executable, "-c", SIGNAL_IN_A_FINALISER]
    assert finish(start(int(number), command=command))[0] == 128 + number


def test_a_disk_that_fills_leaves_earlier_results(tmp_path, earlier):
    code, errors = finish(
        similarity(tmp_path / "o", preexec_fn=limited(resource.RLIMIT_FSIZE, 9000))
    )
    assert code == 1
    assert errors.count("Error:") == 1
    assert "o.similarity.tsv" in errors
    assert contents(tmp_path) == earlier


@pytest.mark.skipif(sys.platform != "linux", reason="needs /dev/full and RLIMIT_AS")
def test_full_standard_output_and_memory_caps(tmp_path):
    with open("/dev/full", "w") as full:  # noqa: PTH123
        code, errors = finish(start("gap", "--bfile", SMALL, stdout=full))
    assert (code != 0, errors.count("Error: No space left")) == (True, 1)
    bfile = write_fileset(tmp_path / "x", random_calls(20, 19_000))
    cap = limited(resource.RLIMIT_AS, 2 << 30)
    code, errors = finish(
        start("cluster", "--bfile", bfile, "--out", tmp_path / "o", preexec_fn=cap)
    )
    assert code == 1
    assert "MiB" in errors
    assert "--route landmarks" in errors


def test_a_closed_pipe_is_quiet():
    process = start("gap", "--bfile", SMALL, "--of", "snps", "--quiet")
    process.stdout.close()
    assert "rror" not in process.stderr.read()
    process.wait()


def test_cold_jobs_at_once_and_then_a_corrupt_cache(tmp_path):
    def segment(name):  # of the commands with several kernels, it compiles the least
        arguments = "--matrix", tmp_path / "m.npy", "--out", tmp_path / name
        return start("segment", *arguments, env={"NUMBA_CACHE_DIR": str(tmp_path / "cache")})

    def checksums(name):
        return load_results(tmp_path / name, "segments").record["files"]

    np.save(tmp_path / "m.npy", np.corrcoef(random_calls(30, 50)))
    jobs = [segment(f"o{job % 8}") for job in range(16)]
    assert [finish(job)[0] for job in jobs] == [0] * 16
    assert all(checksums(f"o{job}") == checksums("o0") for job in range(8))

    compiled = {path: path.read_bytes() for path in (tmp_path / "cache").glob("*/*/*")}
    (first, one), (second, other), *_ = compiled.items()
    for damaged in {first: one[:-99], second: other[:999] + bytes(99) + other[1098:]}, {first: b""}:
        for path, data in damaged.items():
            path.write_bytes(data)
        assert finish(segment("again"))[0] == 0
        assert checksums("again") == checksums("o0")
        assert all(path.read_bytes() != data for path, data in damaged.items())


@needs("setpriv")
def test_a_read_only_install_and_home(tmp_path):
    shutil.copytree(ROOT / "ships_cli", tmp_path / "ro" / "ships_cli")
    for folder in [tmp_path / "ro", *(tmp_path / "ro").rglob("*/")]:
        folder.chmod(0o555)
    before = sorted((tmp_path / "ro").rglob("*"))
    # Root ignores permissions, unless it gives up the capability to.
    plain = ["setpriv", "--bounding-set=-dac_override"] if os.geteuid() == 0 else []
    command = [*plain, sys.executable, "-P", "-m", "ships_cli"]
    place = str(tmp_path / "ro")
    env = {"HOME": place, "PYTHONPATH": place, "NUMBA_CACHE_DIR": "", "XDG_CACHE_HOME": ""}
    assert finish(similarity(tmp_path / "o", command=command, env=env))[0] == 0
    code, errors = finish(similarity(tmp_path / "ro" / "o", command=command, env=env))
    assert (code, "Cannot write" in errors, "Read 90" in errors) == (1, True, False)
    assert sorted((tmp_path / "ro").rglob("*")) == before


@pytest.mark.skipif(sys.platform != "linux", reason="needs RLIMIT_AS")
@pytest.mark.parametrize(("mebibytes", "code"), [(250, 1), (750, 0)])
def test_little_address_space_runs_or_is_refused(tmp_path, mebibytes, code):
    cap = limited(resource.RLIMIT_AS, mebibytes << 20)
    done = finish(start("cluster", "--bfile", SMALL, "--out", tmp_path / "o", preexec_fn=cap))
    assert (done[0], "Raise ulimit -v" in done[1]) == (code, bool(code))


def test_a_lock_on_the_output_folder_does_not_stop_a_run(ships, tmp_path):
    folder = os.open(tmp_path, os.O_RDONLY)
    fcntl.flock(folder, fcntl.LOCK_EX)  # as `flock FOLDER ships ...` does
    with ThreadPoolExecutor(1) as pool:
        try:
            pool.submit(ships, "similarity", "--bfile", SMALL, "--out", tmp_path / "o").result(300)
        finally:
            os.close(folder)
    assert all(name.startswith("o.similarity.") for name in contents(tmp_path))


def test_only_folders_of_dead_runs_are_removed(tmp_path):
    def staging(name, node, days):
        owner = tmp_path / f".o.test.partial-{name}" / "owner"
        owner.parent.mkdir()
        owner.write_text(node)
        os.utime(owner, (time.time() - days * 86400,) * 2)
        return owner

    # Where locks are local to a node, those of another node's live run look free.
    owners = [staging("a", "other", 2), staging("b", "other", 40), staging("c", os.uname()[1], 0)]
    with Outputs(tmp_path / "o", "test") as live:
        live.stage(".test.tsv").touch()
        with Outputs(tmp_path / "o", "test"):
            assert [owner.exists() for owner in owners] == [True, False, False]
        assert len(live.commit({})) == 2


def test_readers_refuse_a_set_that_does_not_match_its_record(ships, tmp_path):
    for name, maf in ("a", 0.1), ("b", 0.3):
        ships("cluster", "--bfile", SMALL, "--maf", maf, "--out", tmp_path / name)
    readers = [("cut", tmp_path / "a.clusters", "--k", 2), ("report", tmp_path / "a")]
    shutil.copy(tmp_path / "b.clusters.gap.tsv", tmp_path / "a.clusters.gap.tsv")
    for reader in readers:
        assert "a.clusters.gap.tsv does not match" in ships.fails(*reader, "--out", tmp_path / "n")
    for record, words in (
        ("[1", "damaged"),
        (json.dumps({"format_version": 9, "files": {}}), "newer"),
    ):
        (tmp_path / "a.clusters.json").write_text(record)
        assert words in ships.fails(*readers[0], "--out", tmp_path / "n")


def test_inputs_are_never_replaced(ships, tmp_path):
    out = tmp_path / "o"
    ships("cluster", "--bfile", SMALL, "--out", out)
    before = contents(tmp_path)
    for arguments in (
        ("cluster", "--bfile", SMALL, "--labels", f"{out}.clusters.tsv"),
        ("cluster", "--bfile", SMALL, "--keep", f"{out}.clusters.covar.tsv"),
        ("cut", f"{out}.clusters", "--k", 2),
    ):
        assert "is an input" in ships.fails(*arguments, "--out", out)
    assert "needs a file prefix" in ships.fails(
        "cluster", "--bfile", SMALL, "--out", f"{tmp_path}/"
    )
    assert contents(tmp_path) == before
