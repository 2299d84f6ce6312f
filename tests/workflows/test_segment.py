import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.spatial.distance import cdist

from ships_cli.workflows.segment.function import segment
from tests.helpers import read_record, read_tsv

SIZES = [9, 14, 6, 11]


def planted(noise=0.05, sizes=SIZES):
    group = np.repeat(np.arange(len(sizes)), sizes)
    errors = np.triu(np.random.default_rng(0).normal(0, noise, (len(group),) * 2), 1)
    matrix = 0.2 + 0.6 * (group[:, None] == group) + errors + errors.T
    np.fill_diagonal(matrix, 1)
    return matrix


def ward_on_points(points):
    """Adjacent Ward by its definition: the rise in squared distance to the cluster means."""

    def scatter(start, stop):
        return ((points[start:stop] - points[start:stop].mean(axis=0)) ** 2).sum()

    edges, merges = list(range(len(points) + 1)), []
    while len(edges) > 2:
        trios = zip(edges, edges[1:], edges[2:], strict=False)
        rise, edge = min((scatter(a, c) - scatter(a, b) - scatter(b, c), b) for a, b, c in trios)
        edges.remove(edge)
        merges.append((edge, rise))
    return np.array(merges)


@given(st.integers(0, 2**32 - 1), st.integers(2, 25))
def test_inner_products_and_distances_give_wards_tree_of_the_points(seed, count):
    rng = np.random.default_rng(seed)
    points = rng.normal(size=(count, 4)) * rng.uniform(0.2, 5, (count, 1))
    for matrix, distances in (points @ points.T, False), (cdist(points, points), True):
        merges = segment(matrix, dissimilarity=distances).merges
        np.testing.assert_allclose(merges[["BOUNDARY", "HEIGHT"]], ward_on_points(points), 1e-7)


@pytest.mark.parametrize("select", [None, "broken-stick", "slope", "gap"])
def test_every_rule_finds_planted_segments(select):
    sizes = [45, 70, 30, 55]
    assert segment(planted(sizes=sizes), select=select).segments.NBINS.tolist() == sizes


@pytest.mark.parametrize("select", ["broken-stick", "slope", "gap"])
def test_noise_is_one_segment(select):
    noise = np.random.default_rng(1).normal(0, 0.1, (150, 150))
    assert len(segment(np.eye(150) + (noise + noise.T) / 2, select=select).segments) == 1


def test_the_default_finds_contact_domains_despite_the_decay_inside_them():
    rng = np.random.default_rng(0)
    domain = np.repeat(np.arange(20), rng.integers(20, 60, 20))
    distance = np.abs(np.subtract.outer(range(len(domain)), range(len(domain))))
    contacts = np.triu(rng.poisson(100 / (1 + distance) * (1 + 2 * (domain[:, None] == domain))))
    found = segment(contacts).segments
    assert found.equals(segment(contacts, log=True).segments)
    assert len(segment(contacts, log=False).segments) < 18
    assert 18 <= len(found) <= 20
    assert set(found.START[1:]) <= set(np.flatnonzero(np.diff(domain)) + 1)


def test_distances_are_recognised_but_a_blanked_diagonal_is_not():
    assert segment(1 - planted()).segments.NBINS.tolist() == SIZES
    assert segment(1 - planted(), band=15).segments.NBINS.tolist() == SIZES
    assert segment(planted() - np.eye(40)).segments.NBINS.tolist() == SIZES
    assert segment(1 - planted(0)).segments.MEAN.tolist() == pytest.approx([0.2] * 4)


def test_a_low_diagonal_is_raised_without_changing_the_merges():
    plain, low = segment(planted()).merges, segment(planted() - 3 * np.eye(40)).merges
    assert plain.BOUNDARY.equals(low.BOUNDARY)
    assert np.ptp(plain.HEIGHT - low.HEIGHT) < 1e-9
    assert low.HEIGHT.min() > -1e-9


def test_the_band_is_the_matrix_with_far_entries_zeroed():
    near = np.abs(np.subtract.outer(range(40), range(40))) <= 5
    banded, zeroed = segment(planted(), band=5).merges, segment(planted() * near).merges
    pd.testing.assert_frame_equal(banded, zeroed)


def test_direct_cuts():
    matrix = 50 * planted()
    assert len(segment(matrix, k=7).segments) == 7
    assert len(segment(matrix, fraction=0.25).segments) == 10
    assert segment(matrix, min_similarity=37).segments.NBINS.tolist() == SIZES
    assert segment(matrix, k=1, max_size=14).segments.NBINS.tolist() == SIZES
    assert segment(matrix, k=1, max_kb=0.014).segments.NBINS.tolist() == SIZES
    assert segment(matrix, k=1, max_kb=0.013).segments.NBINS.max() < 14


@pytest.mark.parametrize("select", ["broken-stick", "slope", "gap"])
@pytest.mark.parametrize("matrix", [np.ones((1, 1)), np.zeros((6, 6)), np.full((6, 6), np.nan)])
def test_degenerate_matrices_are_one_segment(matrix, select):
    assert segment(matrix, select=select).segments.NBINS.tolist() == [len(matrix)]


def test_the_command_writes_bed_merges_and_record(ships, tmp_path):
    np.save(tmp_path / "m.npy", np.expm1(planted()))
    bins = [("chr1", i) for i in range(23)] + [("chr2", i) for i in range(17)]
    (tmp_path / "bins").write_text("".join(f"{c}\t{i * 100}\t{i * 100 + 100}\n" for c, i in bins))
    arguments = "segment", "--matrix", tmp_path / "m.npy", "--bins", tmp_path / "bins", "--log"

    ships(*arguments, "--out", tmp_path / "all")
    ships(*arguments, "--chr", "2", "--out", tmp_path / "two")

    bed = (tmp_path / "all.segments.bed").read_text().splitlines()
    assert bed == [
        "chr1\t0\t900\tchr1_S1",
        "chr1\t900\t2300\tchr1_S2",
        "chr2\t0\t600\tchr2_S1",
        "chr2\t600\t1700\tchr2_S2",
    ]
    assert (tmp_path / "two.segments.bed").read_text().splitlines() == bed[2:]
    merges = read_tsv(tmp_path / "two.segments.merges.tsv")
    assert merges.columns.tolist() == ["CHR", "STEP", "BOUNDARY", "HEIGHT"]
    np.testing.assert_allclose(merges.HEIGHT, segment(planted()[23:, 23:]).merges.HEIGHT, 1e-6)
    record = read_record(tmp_path / "all.segments")
    assert record["chromosomes"]["chr2"]["band"] == 16


@pytest.mark.parametrize(
    ("options", "message"),
    [
        (["--k", 41], "--k 41 is more"),
        (["--band", 0], "--band must be at least 1"),
        (["--log"], "--log needs values from 0 up"),
        (["--dissimilarity"], "--dissimilarity needs values from 0 up"),
        (["--balance"], "is not a .cool"),
        (["--memory", 200], "Lower --band"),
    ],
)
def test_refusals_leave_no_output(ships, tmp_path, options, message):
    np.save(tmp_path / "m.npy", planted() - 0.5)
    arguments = "segment", "--matrix", tmp_path / "m.npy", "--out", tmp_path / "o"
    assert message in ships.fails(*arguments, *options)
    assert [path.name for path in tmp_path.iterdir()] == ["m.npy"]
