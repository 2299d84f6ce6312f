import numpy as np
import pandas as pd
import pytest

import ships_cli
from ships_cli.genotypes.view import MISSING
from ships_cli.io.genotypes.filesets import open_cohort
from ships_cli.io.genotypes.variant_matching import match_variants
from tests.helpers import TEST_DATA, read_tsv, write_fileset

KG = TEST_DATA / "kg"
KNOWN = read_tsv(TEST_DATA / "kg.labels.tsv")
TRUTH = KNOWN.iloc[1::2, 2].to_numpy()
FLIP = str.maketrans("ACGT", "TGCA")


@pytest.fixture(scope="module")
def half(tmp_path_factory):
    """Labels for the even samples, and the odd ones as a cohort."""
    labels = tmp_path_factory.mktemp("assign") / "labels.tsv"
    KNOWN[::2].to_csv(labels, sep="\t", index=False)
    return labels, open_cohort(KG).take(samples=slice(1, None, 2))


def assign(tmp_path, labels, cohort, calls=None, alleles=None):
    """The new fileset has IDs of its own, and chr before each chromosome."""
    variants = cohort.variants
    calls = cohort.genotypes.read() if calls is None else calls
    alleles = variants[["A1", "A2"]].to_numpy() if alleles is None else alleles
    bfile = write_fileset(
        tmp_path / "x", calls, "chr" + variants["CHR"], variants["BP"], None, alleles
    )
    return ships_cli.assign(bfile, reference=KG, ref_labels=labels)


def test_swaps_flips_and_order_change_nothing(half, tmp_path):
    labels, cohort = half
    clean = assign(tmp_path, labels, cohort)
    assert (clean.assigned["CLUSTER"] == TRUTH).mean() > 0.98

    rng = np.random.default_rng(0)
    cohort = cohort.take(rng.permutation(len(cohort.variants)))
    calls, alleles = cohort.genotypes.read(), cohort.variants[["A1", "A2"]].to_numpy(copy=True)
    swapped, flipped = rng.random((2, len(calls))) < 0.4
    calls[swapped], alleles[swapped] = 2 - calls[swapped], alleles[swapped, ::-1]
    alleles[flipped] = [[allele.translate(FLIP) for allele in pair] for pair in alleles[flipped]]
    mangled = assign(tmp_path, labels, cohort, calls, alleles)
    assert mangled.assigned.equals(clean.assigned)
    assert min(mangled.overlap[name] for name in ("swapped", "strand_flipped")) > 3000


def test_missing_calls_make_no_strangers(half, tmp_path):
    labels, cohort = half
    calls = cohort.genotypes.read()
    calls[np.random.default_rng(0).random(calls.shape) < 0.3] = MISSING
    calls[calls.clip(0).mean(axis=1) > 0.5, ::2] = MISSING  # a batch without the common variants
    calls[:, 0] = MISSING
    found = assign(tmp_path, labels, cohort, calls).assigned["CLUSTER"]
    assert found[0] is None
    assert (found == TRUTH).mean() > 0.95


def test_an_absent_population_gets_na(half, tmp_path):
    KNOWN[::2].query("superpopulation != 'AFR'").to_csv(tmp_path / "labels.csv", index=False)
    found = assign(tmp_path, tmp_path / "labels.csv", half[1]).assigned["CLUSTER"]
    assert found[TRUTH == "AFR"].isna().mean() > 0.9
    assert found[TRUTH != "AFR"].isna().mean() < 0.02


def test_a_reference_population_that_lacks_half_the_variants(half, tmp_path):
    whole = open_cohort(KG)
    calls, variants = whole.genotypes.read(), whole.variants
    calls[::2, KNOWN["superpopulation"] == "EUR"] = MISSING
    alleles = variants[["A1", "A2"]].to_numpy()
    merged = write_fileset(tmp_path / "m", calls, variants["CHR"], variants["BP"], None, alleles)
    merged.with_suffix(".fam").write_text(KG.with_suffix(".fam").read_text())
    found = ships_cli.assign(KG, reference=merged, ref_labels=half[0]).assigned["CLUSTER"][1::2]
    assert (found == TRUTH)[TRUTH == "EUR"].mean() > 0.95


def test_a_tiny_overlap_is_refused(half, tmp_path):
    with pytest.raises(ships_cli.InputError, match=r"share only \d+ usable variants"):
        assign(tmp_path, half[0], half[1].take(slice(150)))


def test_a_cohort_goes_back_to_its_own_clusters(ships, tmp_path):
    x = tmp_path / "x"
    ships("simulate", "M5", "--out", x)
    ships("cluster", "--bfile", x, "--out", x)
    ships("assign", "--ref-bfile", x, "--ref-labels", f"{x}.clusters.tsv", "--bfile", x, "--out", x)
    assert read_tsv(f"{x}.assigned.tsv")["CLUSTER"].equals(read_tsv(f"{x}.clusters.tsv")["CLUSTER"])


def variants(text):
    rows = [line.split() for line in text.split(",")]
    table = pd.DataFrame(rows, columns=["ID", "BP", "A1", "A2"], dtype=object)
    return table.assign(CHR="1", BP=table["BP"].astype(int))


def test_matching():
    reference = variants("a 1 A G, b 2 A T, c 3 C T, . 4 A C, . 4 A G, e 5 A G, f 6 A G, g 7 A G")
    new = variants("a 1 g a, b 2 A T, c 3 0 G, . 4 G A, e 5 A C, f 6 A G, f 6 A G, h 7 T C")
    found = match_variants(reference, new)
    assert (found.reference.tolist(), found.new.tolist()) == ([0, 2, 4, 7], [0, 2, 3, 7])
    assert found.swapped.tolist() == [True, True, True, False]
    assert (found.counts["ambiguous"], found.counts["duplicated"]) == (1, 1)


def test_positions_of_another_build_are_not_matched():
    reference = variants("a 1 A G, b 2 A G, c 3 A G, d 14 A G")
    found = match_variants(reference, variants("a 11 A G, b 12 A G, c 13 A G, z 14 A G"))
    assert found.reference.tolist() == [0, 1, 2]


@pytest.mark.parametrize(("called", "right"), [(1, 0.97), (0.2, 0.9)])
def test_pseudo_haploid_calls_are_placed(half, tmp_path, called, right):
    labels, cohort = half
    rng, calls = np.random.default_rng(0), cohort.genotypes.read()
    drawn = 2 * (rng.random(calls.shape) < calls / 2).astype(np.int8)
    drawn[rng.random(calls.shape) > called] = MISSING
    assert (assign(tmp_path, labels, cohort, drawn).assigned["CLUSTER"] == TRUTH).mean() > right


def test_labels_in_memory_are_those_on_disk(half):
    on_disk = ships_cli.assign(KG, reference=KG, ref_labels=half[0]).assigned
    assert ships_cli.assign(KG, reference=KG, ref_labels=KNOWN[::2][::-1]).assigned.equals(on_disk)
