import os
import subprocess
import sys

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from ships_cli.algebra.sharing import allele_sharing, sharing_panels
from ships_cli.genotypes.tallies import tally_samples, tally_variants
from ships_cli.genotypes.view import MISSING, Genotypes
from ships_cli.runtime.parallel import SERIAL, Threads
from tests.helpers import (
    ROOT,
    random_calls,
    reference_sharing,
)

shapes = st.tuples(
    st.integers(1, 300), st.integers(1, 140), st.sampled_from([0, 0.02, 0.6]), st.integers(0, 99)
)


@given(shapes)
def test_sharing_equals_numpy(shape):
    calls = random_calls(*shape)
    found = allele_sharing(Genotypes.from_calls(calls))
    np.testing.assert_allclose(found, reference_sharing(calls), atol=1e-7)


@pytest.mark.parametrize("shape", [(2100, 1100, 0), (2100, 1100, 0.05), (100_000, 20, 0.7)])
def test_tiles_blocks_threads_and_panels_change_nothing(shape):
    calls = random_calls(*shape)
    genotypes = Genotypes.from_calls(calls)
    whole = allele_sharing(genotypes)
    np.testing.assert_allclose(whole, reference_sharing(calls), atol=1e-7)
    np.testing.assert_array_equal(allele_sharing(genotypes, Threads(5)), whole)
    for rows, columns, panel in sharing_panels(genotypes, 512, SERIAL):
        np.testing.assert_array_equal(panel, whole[rows, columns])


def test_counters_hold_a_pass_of_bits_that_are_all_set():
    calls = np.zeros((70_000, 5), np.int8)
    calls[:, :2], calls[-1, 4] = 2, MISSING
    found = allele_sharing(Genotypes.from_calls(calls))
    assert (found[0, 1], found[0, 2], found[2, 4], found[0, 4]) == (1, 0, 1, 0)


def test_code_for_a_cpu_without_vector_extensions_agrees():
    code = (
        "from tests.algebra.test_sharing import *; calls = random_calls(900, 70, 0.1);"
        "found = allele_sharing(Genotypes.from_calls(calls));"
        "assert abs(found - reference_sharing(calls)).max() < 1e-7"
    )
    generic = os.environ | {"NUMBA_CPU_NAME": "generic", "NUMBA_CPU_FEATURES": ""}
    assert subprocess.run([sys.executable, "-c", code], env=generic, cwd=ROOT).returncode == 0


@given(shapes)
def test_tallies_equal_numpy(shape):
    calls = random_calls(shape[0], 3 * shape[1], *shape[2:])
    genotypes = Genotypes.from_calls(calls)
    states = np.stack([calls == state for state in (0, 1, 2, MISSING)], axis=2)
    np.testing.assert_array_equal(tally_variants(genotypes), states.sum(axis=1))
    np.testing.assert_array_equal(tally_samples(genotypes), states.sum(axis=0).T[1::2])
