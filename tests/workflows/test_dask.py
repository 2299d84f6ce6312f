"""A real scheduler and two worker processes, on loopback."""

import json
import logging
import subprocess
import sys
import time
from concurrent.futures import ThreadPoolExecutor

import pytest

import ships_cli
from ships_cli.runtime.distributed import connect
from tests.helpers import ROOT, SHIPS, TEST_DATA
from tests.io.writers import write_as

distributed = pytest.importorskip("distributed")


@pytest.fixture(scope="module")
def cluster(tmp_path_factory):
    folder = tmp_path_factory.mktemp("dask")
    file = str(folder / "scheduler.json")

    def launch(role, *options):
        line = [sys.executable, "-m", f"distributed.cli.dask_{role}", "--host", "127.0.0.1"]
        line += ["--scheduler-file", file, "--no-dashboard", "--dashboard-address", "127.0.0.1:0"]
        return subprocess.Popen([*line, *options], cwd=ROOT, stderr=subprocess.DEVNULL)

    worker = "--nthreads", "1", "--no-nanny", "--local-directory", str(folder)
    processes = [launch("worker", *worker, "--name", str(name)) for name in range(2)]
    processes.append(launch("scheduler", "--port", "0"))
    try:
        with distributed.Client(scheduler_file=file, timeout=120, set_as_default=False) as client:
            client.wait_for_workers(2, timeout=120)
            yield file, client, processes
    finally:
        for process in processes:
            process.kill()
            process.wait()


def checksums(out):
    return json.loads(next(out.parent.glob(f"{out.name}.*.json")).read_text())["files"]


def assert_workers_change_nothing(ships, cluster, tmp_path, arguments):
    file, client, _ = cluster
    ships(*arguments, "--out", tmp_path / "local")
    before = client.run_on_scheduler(lambda dask_scheduler: dask_scheduler.n_tasks)
    ships(*arguments, "--scheduler", file, "--out", tmp_path / "dask")
    assert client.run_on_scheduler(lambda dask_scheduler: dask_scheduler.n_tasks) > before
    assert checksums(tmp_path / "dask") == checksums(tmp_path / "local")


@pytest.mark.parametrize(
    "command",
    [
        "similarity",
        "cluster --method paper --null-sets 4 --max-k 6",
        "cluster --route landmarks --landmarks 200",
        "cluster --k 2 --chr 1-3 --route landmarks --landmarks 100 --bootstrap 1",
        "ld-blocks --chr 19-22 --bootstrap 1",
        "ld-blocks --chr 1-3 --select independent",
    ],
)
def test_results_are_byte_identical(ships, cluster, tmp_path, command):
    arguments = *command.split(), "--bfile", TEST_DATA / "kg"
    assert_workers_change_nothing(ships, cluster, tmp_path, arguments)


def test_relatives_are_screened_on_the_workers(ships, cluster, tmp_path):
    ships("simulate", "pedigrees", "--samples", 3100, "--snps", 3000, "--out", tmp_path / "g")
    arguments = "kinship", "--bfile", tmp_path / "g"
    assert_workers_change_nothing(ships, cluster, tmp_path, arguments)


@pytest.mark.parametrize("command", ["similarity", "ld-blocks --bootstrap 1", "kinship"])
def test_workers_are_sent_the_calls_of_a_vcf(ships, cluster, tmp_path, command):
    calls = ships_cli.simulate("blocks", samples=60, snps=600, populations=2).genotypes.read()
    arguments = *command.split(), *write_as("vcf", tmp_path / "x", calls, [1, 2, 3] * 200)
    ships(*arguments, "--out", tmp_path / "local")
    ships(*arguments, "--scheduler", cluster[0], "--out", tmp_path / "dask")
    assert checksums(tmp_path / "dask") == checksums(tmp_path / "local")


def test_a_worker_killed_mid_run_changes_nothing(cluster, tmp_path):
    _, client, processes = cluster
    options = {"genotypes": TEST_DATA / "kg", "chr": "1-8", "bootstrap": 2}
    ships_cli.ld_blocks(out=tmp_path / "local", **options)
    victim = next(a for a, w in client.scheduler_info()["workers"].items() if str(w["name"]) == "0")
    with ThreadPoolExecutor(1) as pool:
        address = client.scheduler.address
        run = pool.submit(ships_cli.ld_blocks, out=tmp_path / "dask", scheduler=address, **options)
        while not client.processing()[victim]:
            assert not run.done(), run.result()
            time.sleep(0.002)
        processes[0].kill()
        run.result(timeout=300)
    assert checksums(tmp_path / "dask") == checksums(tmp_path / "local")


def test_workers_that_join_late_are_waited_for_and_used(caplog):
    def wait_until(condition):
        deadline = time.monotonic() + 120
        while not condition():
            assert time.monotonic() < deadline
            time.sleep(0.02)

    def task(item):
        distributed.Event("go").wait(120)
        return item

    caplog.set_level(logging.INFO, "ships_cli")
    place = {"host": "127.0.0.1", "protocol": "tcp", "dashboard_address": "127.0.0.1:0"}
    with (
        distributed.LocalCluster(
            n_workers=0, threads_per_worker=1, processes=False, **place
        ) as local,
        distributed.Client(local, set_as_default=False) as client,
        connect(local.scheduler_address) as workers,
        ThreadPoolExecutor(1) as pool,
    ):
        results = pool.submit(list, workers.map(task, range(20)))
        try:
            wait_until(lambda: "Waiting for workers" in caplog.text)
            for count in (1, 4):
                local.scale(count)
                wait_until(lambda count=count: len(local.scheduler.tasks) == 2 * count)
        finally:
            local.scale(4)
            distributed.Event("go", client).set()
        assert results.result(120) == list(range(20))


def test_a_lost_scheduler_gives_a_message(cluster, tmp_path):
    """The last test to use the cluster, which it ends."""
    file, client, processes = cluster
    arguments = ["ld-blocks", "--bfile", TEST_DATA / "kg", "--bootstrap", "1000", "--quiet"]
    run = subprocess.Popen(
        [*SHIPS, *arguments, "--scheduler", file, "--out", tmp_path / "o"],
        cwd=ROOT,
        stderr=subprocess.PIPE,
        text=True,
    )
    while not any(client.processing().values()):
        assert run.poll() is None, run.stderr.read()
        time.sleep(0.01)
    client.close()
    processes[-1].kill()
    errors = run.communicate(timeout=300)[1]
    assert "Error: Lost the Dask scheduler" in errors
    assert "Traceback" not in errors
    assert not list(tmp_path.iterdir())


def test_a_scheduler_that_is_neither_file_nor_address(ships, tmp_path):
    arguments = "--bfile", TEST_DATA / "kg", "--scheduler", "nowhere.json", "--out", tmp_path / "o"
    assert "neither a file nor an address" in ships.fails("similarity", *arguments)
