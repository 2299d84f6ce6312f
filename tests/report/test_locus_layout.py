import numpy as np
import pandas as pd
from hypothesis import given
from hypothesis import strategies as st

from ships_cli.report.gene_track import gene_rows
from ships_cli.report.loci_parts import p_words
from ships_cli.report.manhattan import Points, manhattan_figure, spread


@given(st.lists(st.floats(0, 1), min_size=1, max_size=30))
def test_names_of_peaks_keep_their_order_and_room(wanted):
    places = spread(np.sort(wanted), 1 / 30)
    assert (np.diff(places) >= 1 / 30 - 1e-9).all()
    assert 1 / 60 - 1e-9 <= places[0] <= places[-1] <= 1 - 1 / 60 + 1e-9


def test_a_name_with_room_stands_over_its_peak():
    assert np.allclose(spread(np.array([0.2, 0.6, 0.6]), 0.1), [0.2, 0.55, 0.65])


def test_thirty_loci_in_one_place_are_all_named():
    tests = pd.DataFrame({"CHR": ["1"] * 50 + ["2"] * 950, "BP1": np.arange(1000), "SELECTED": 0})
    tests = tests.assign(BP2=tests["BP1"], LOG10_P=np.r_[400 - np.arange(30), np.ones(970)])
    tests["P_ADJ"] = 1000 * 10 ** -tests["LOG10_P"]
    names = [f"L{row + 1}" for row in range(30)]
    figure = manhattan_figure(
        Points.of_blocks(tests), pd.DataFrame({"ROW": range(30), "NAME": names, "DETAIL": ""})
    )
    figure.draw_without_rendering()
    texts = figure.axes[0].texts
    assert [text.get_text() for text in texts] == names
    boxes = [text.get_window_extent() for text in texts]
    assert all(box.count_overlaps(boxes) == 1 for box in boxes)


@given(st.lists(st.tuples(st.integers(0, 990), st.integers(1, 300), st.booleans()), max_size=60))
def test_genes_of_a_row_do_not_overlap_and_the_nearest_is_named(listed):
    genes = pd.DataFrame(listed, columns=["BP1", "BP2", "CODING"], dtype=int)
    genes = genes.assign(BP2=genes["BP1"] + genes["BP2"], GENE="gene", STRAND="+")
    placed = gene_rows(genes, 0, 1000, np.array([500]))
    for _, row in placed[placed["ROW"] >= 0].sort_values("BP1").groupby("ROW"):
        assert (row["BP1"].to_numpy()[1:] >= row["BP2"].to_numpy()[:-1]).all()
    distances = np.maximum(genes["BP1"] - 500, 500 - genes["BP2"]).clip(lower=0)
    assert (placed["ROW"][distances == distances.min()] == 0).any() == bool(listed)


def test_p_values_below_the_smallest_float_are_written():
    assert [p_words(value) for value in (1.0, 7.5, 412.2)] == ["0.1", "3.2e-08", "1e-412"]


def test_many_variants_are_thinned_but_no_peak_is_lost():
    strengths = -np.log10(np.random.default_rng(0).random(300_000))
    strengths[[5, 200_000]] = 9, 12
    variants = pd.DataFrame({"CHR": "1", "BP": np.arange(300_000), "LOG10_P": strengths})
    peaks = pd.DataFrame({"ROW": [], "NAME": [], "DETAIL": []})
    faint, strong = manhattan_figure(Points.of_variants(variants), peaks).axes[0].collections
    assert len(faint.get_offsets()) < 100_000
    assert faint.get_offsets()[:, 1].max() == np.sort(strengths)[-3]
    assert strong.get_offsets()[:, 1].tolist() == [9, 12]


def test_variants_without_a_position_stand_in_the_order_of_the_file():
    positions = [100, 1100, 0, 0, 0]
    variants = pd.DataFrame(
        {"CHR": [*"11222"], "BP": positions, "LOG10_P": [0.1, 0.2, 1, 0.5, 0.3]}
    )
    peaks = pd.DataFrame({"ROW": [], "NAME": [], "DETAIL": []})
    faint, _ = manhattan_figure(Points.of_variants(variants), peaks).axes[0].collections
    assert np.allclose(np.diff(faint.get_offsets()[2:, 0]), 500e-6)
