import json
import os
import subprocess
import sys
from unittest.mock import Mock

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from ships_cli.algebra.sharing import allele_sharing, sharing_panels
from ships_cli.genotypes.tallies import tally_samples, tally_variants
from ships_cli.genotypes.view import MISSING, Genotypes
from ships_cli.io.genotypes.filesets import open_cohort
from ships_cli.population.streamed import stream_distances
from ships_cli.population.summary import measure_diversity, principal_coordinates
from ships_cli.runtime.parallel import SERIAL, Threads
from ships_cli.workflows.steps import sharing as steps
from tests.helpers import ROOT, TEST_DATA, needs, random_calls, read_tsv, run_tool, write_fileset

shapes = st.tuples(
    st.integers(1, 300), st.integers(1, 140), st.sampled_from([0, 0.02, 0.6]), st.integers(0, 99)
)


def reference_sharing(calls):
    called = (calls >= 0).astype(float)
    one_way = sum((calls >= bit).T @ (called - (calls >= bit)) for bit in (1, 2))
    with np.errstate(invalid="ignore"):
        sharing = 1 - (one_way + one_way.T) / (2 * called.T @ called)
    np.fill_diagonal(sharing, 1)
    return sharing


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


@given(st.integers(30, 200), st.integers(1, 20), st.integers(0, 99))
def test_streamed_distances_equal_means_over_the_matrix(n_variants, k, seed):
    labels = np.random.default_rng(seed).permutation(np.arange(3 * k + 3) % (k + 1) - 1)
    labels = np.concatenate([labels, labels])
    calls = random_calls(n_variants, len(labels), seed=seed)
    member = labels == np.arange(k)[:, None]
    expected = member @ (1 - reference_sharing(calls)) / (member.sum(axis=1)[:, None] - member)
    found = stream_distances(Genotypes.from_calls(calls), labels, Threads(2))
    np.testing.assert_allclose(found.mean, expected, atol=1e-6)
    assert (found.called == n_variants).all()


def test_missing_calls_do_not_draw_members_to_their_own_group():
    labels = np.arange(40) % 2
    found = stream_distances(Genotypes.from_calls(random_calls(20_000, 40, 0.3)), labels).mean
    lead = found[labels, np.arange(40)] - found[1 - labels, np.arange(40)]
    assert abs(lead.mean()) < 5e-4  # counting a sample among its own would give 4e-3


def test_coordinates_follow_the_leading_eigenvectors():
    similarity = allele_sharing(open_cohort(TEST_DATA / "kg").genotypes)
    axes = principal_coordinates(similarity, np.zeros(len(similarity), int))
    centring = np.eye(len(similarity)) - 1 / len(similarity)
    exact = np.linalg.eigh(centring @ similarity @ centring)[1][:, ::-1]
    assert min(abs(np.corrcoef(axes[:, i], exact[:, i])[0, 1]) for i in range(4)) > 0.99


@needs("plink1.9")
@pytest.mark.parametrize("missing", [0, 0.1])
def test_every_format_equals_plink(ships, tmp_path, missing):
    bfile, out = write_fileset(tmp_path / "x", random_calls(3000, 61, missing)), tmp_path / "o"
    run_tool(
        "plink1.9",
        "--bfile",
        bfile,
        *["--distance", "square", "bin", "ibs", "flat-missing", "--out"],
        out,
    )
    expected = np.fromfile(f"{out}.mibs.bin").reshape(61, 61)
    for name in ("tsv", "npy", "plink"):
        ships("similarity", "--bfile", bfile, "--format", name, "--out", out)
    for found in (
        read_tsv(f"{out}.similarity.tsv"),
        np.load(f"{out}.similarity.npy"),
        np.fromfile(f"{out}.similarity.mibs.bin", np.float32).reshape(61, 61),
    ):
        np.testing.assert_allclose(found, expected, atol=1e-6, rtol=0)
    assert (tmp_path / "o.similarity.mibs.id").read_text() == (tmp_path / "o.mibs.id").read_text()


def test_a_small_memory_gives_the_same_file(ships, tmp_path, monkeypatch):
    bfile = write_fileset(tmp_path / "x", random_calls(60, 3000, 0.05))
    common, files = ("similarity", "--bfile", bfile, "--format", "npy", "--threads", 1), []
    monkeypatch.setattr(steps, "sharing_panels", in_panels := Mock(wraps=sharing_panels))
    for memory in (5000, 260):
        out = tmp_path / str(memory)
        ships(*common, "--memory", memory, "--out", out)
        files.append(json.loads(out.with_suffix(".similarity.json").read_text()))
    assert in_panels.call_count == 1
    assert files[0]["content"] == files[1]["content"]  # or other formats would count as stale
    assert files[0]["files"] == files[1]["files"]


def test_a_stale_matrix_in_another_format_is_removed(ships, tmp_path):
    common = "similarity", "--bfile", TEST_DATA / "hapmap_chr22", "--out", tmp_path / "o"
    ships(*common, "--format", "npy")
    ships(*common, "--maf", 0.2)
    assert not (tmp_path / "o.similarity.npy").exists()


def test_a_pair_without_a_common_call_is_na(ships, tmp_path):
    calls = np.array([[0, MISSING, 1], [MISSING, 2, 2]], np.int8)
    ships("similarity", "--bfile", write_fileset(tmp_path / "x", calls), "--out", tmp_path / "o")
    lines = (tmp_path / "o.similarity.tsv").read_text().splitlines()
    assert lines[:2] == ["s0\ts1\ts2", "1\tNA\t0.5"]


def test_diversity_equals_its_definition():
    calls = np.hstack([random_calls(500, 30, 0.1, seed) for seed in (1, 2)])
    found = measure_diversity(Genotypes.from_calls(calls), np.repeat([0, 1], 30))
    sides = [np.ma.masked_less(side, 0) for side in np.hsplit(calls, 2)]
    (p, q), (m, n) = [s.mean(axis=1) / 2 for s in sides], [2 * s.count(axis=1) for s in sides]
    excess = (p - q) ** 2 - p * (1 - p) / (m - 1) - q * (1 - q) / (n - 1)
    assert found.fst[0, 1] == pytest.approx(excess.sum() / (p * (1 - q) + q * (1 - p)).sum())
    assert found.missing[0] == pytest.approx(sides[0].mask.mean())
    assert found.heterozygosity[1] == pytest.approx((sides[1] == 1).mean())
