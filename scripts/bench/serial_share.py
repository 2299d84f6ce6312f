"""The serial share of a ships command, from a run on one core. The arguments are the command's.

The run is planned for 16 threads, and its tasks are timed one by one. A set of tasks would take its
longest one's time, or a sixteenth of their sum. The share follows by Amdahl's law. It is a lower
bound: tasks that wait for Python's lock or for memory count as parallel.
"""

import sys
import time

from ships_cli.cli.main import ships
from ships_cli.cli.process import run_as_process
from ships_cli.runtime import machine
from ships_cli.runtime.parallel import Threads

THREADS = 16


class Clock:
    """CPU seconds, less those that the threads would have saved."""

    saved = 0.0

    def __call__(self) -> float:
        return time.process_time() - self.saved

    def wait_until(self, moment: float) -> None:
        self.saved -= max(moment - self(), 0)


clock = Clock()


def timed_map(threads, task, items):
    if threads.count == 1:
        yield from map(task, items)
        return
    work = charged = longest = 0.0
    for item in items:
        start, start_work = clock(), time.process_time()
        result = task(item)
        spent, work = clock() - start, work + time.process_time() - start_work
        longest = max(longest, spent)
        due = max(longest, work / THREADS)
        clock.saved += spent - (due - charged)
        charged = due
        yield result


def timed_follow(threads, task, items):
    """A task starts when its item is made and the last task has ended. It costs others a thread."""
    if threads.count == 1:
        return threads.run(task, items)
    ended = 0.0
    for item in items:
        clock.wait_until(ended)
        start = clock()
        task(item)
        ended = clock()
        clock.saved += (ended - start) * (1 - 1 / THREADS)
    clock.wait_until(ended)


def timed_read(read):
    """bed-reader has threads of its own."""

    def one_thread(*arguments, **options):
        start = time.process_time()
        calls = read(*arguments, **options | {"num_threads": 1})
        clock.saved += (time.process_time() - start) * (1 - 1 / THREADS)
        return calls

    return one_thread


def main():
    from bed_reader import open_bed

    machine.most_threads = lambda: THREADS
    Threads.map, Threads.follow, open_bed.read = timed_map, timed_follow, timed_read(open_bed.read)
    time.perf_counter = clock  # so that the JSON's stages are those of 16 threads
    ships([*sys.argv[1:], "--threads", str(THREADS), "--quiet"], standalone_mode=False)
    one, many = time.process_time(), clock()
    share = (many / one - 1 / THREADS) / (1 - 1 / THREADS)
    print(f"serial share {share:.1%}: {one:.1f} s on one thread, at best {many:.1f} s on {THREADS}")


if __name__ == "__main__":
    run_as_process(main)
