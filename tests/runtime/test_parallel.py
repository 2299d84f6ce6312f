import multiprocessing
import threading
import time

import pytest

from ships_cli.runtime.parallel import Threads


def nested_sums(count):
    threads = Threads(count)
    return list(threads.map(lambda n: sum(threads.map(abs, range(n))), range(6)))


def test_tasks_may_start_tasks_with_a_pool_that_was_kept():
    assert nested_sums(2) == nested_sums(2) == nested_sums(3) == [0, 0, 1, 3, 6, 10]


@pytest.mark.filterwarnings("ignore:.*fork:DeprecationWarning")
def test_a_forked_process_does_not_wait_for_its_parents_threads():
    expected = nested_sums(2)
    with multiprocessing.get_context("fork").Pool(1) as pool:
        assert pool.apply_async(nested_sums, [2]).get(timeout=60) == expected


def test_no_task_is_still_running_after_a_failure():
    started, ended = threading.Event(), []

    def task(item):
        if item == 0:
            started.wait()
            raise ValueError("first")
        started.set()
        time.sleep(0.02)
        ended.append(item)

    with pytest.raises(ValueError, match="first"):
        Threads(2).run(task, range(2))
    assert ended == [1]


@pytest.mark.parametrize("failing", [0, 2])
def test_a_failure_behind_the_caller_reaches_it(failing):
    done = []

    def write(item):
        if item == failing:
            raise OSError("disk full")
        done.append(item)

    with pytest.raises(OSError, match="disk full"):
        Threads(2).follow(write, range(3))
    assert done == list(range(failing))
