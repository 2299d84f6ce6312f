import os

os.environ["OPENBLAS_NUM_THREADS"] = "1"

import pytest
from click.testing import CliRunner
from hypothesis import HealthCheck, settings

from ships_cli.cli.main import ships as ships_group
from ships_cli.runtime import machine

# Tests that results do not depend on threads must get all that they ask for, on any machine.
machine.most_threads = lambda: 64

settings.register_profile(
    "quick",
    max_examples=30,
    derandomize=True,
    deadline=None,
    database=None,
    suppress_health_check=list(HealthCheck),
)
settings.load_profile("quick")


class Ships:
    """Runs the command line in this process."""

    def run(self, *arguments):
        return CliRunner().invoke(ships_group, list(map(str, arguments)), catch_exceptions=False)

    def __call__(self, *arguments):
        result = self.run(*arguments)
        assert result.exit_code == 0, result.stderr
        return result

    def fails(self, *arguments):
        result = self.run(*arguments)
        assert result.exit_code != 0, result.stderr
        assert result.stderr.count("Error:") == 1, result.stderr
        return result.stderr.partition("Error:")[2].strip()


@pytest.fixture(scope="session")
def ships():
    return Ships()
