import pytest

from ships_cli import InputError
from ships_cli.workflows.run import start_run
from ships_cli.workflows.steps.cohort import read_cohort
from ships_cli.workflows.steps.store import packed_cohort
from tests.helpers import TEST_DATA


def test_a_packed_store_counts_against_the_memory():
    with start_run("test", None, {"memory": 500}) as run:
        cohort, _ = read_cohort(run, TEST_DATA / "kg", {})
        before = run.spare_memory
        packed_cohort(run, packed_cohort(run, cohort))
        calls = len(cohort.samples) * len(cohort.variants)
        assert calls / 4 <= before - run.spare_memory < calls / 3.5
        with pytest.raises(InputError, match="needs about 700 MiB"):
            run.require_memory(before, "")


def test_the_tests_get_more_threads_than_there_are_cpus():
    with start_run("test", None, {"threads": 33, "memory": 2000}) as run:
        assert run.threads.count == 33
