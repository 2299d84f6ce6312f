import numpy as np

import ships_cli
from ships_cli.io.genotypes.filesets import open_cohort
from tests.helpers import TEST_DATA, read_tsv, write_fileset


def test_mixed_populations_without_linkage_have_next_to_no_blocks(tmp_path):
    cohort = open_cohort(TEST_DATA / "kg")
    calls, rng = cohort.genotypes.read(), np.random.default_rng(0)
    for members in (
        read_tsv(TEST_DATA / "kg.labels.tsv").groupby("superpopulation").indices.values()
    ):
        calls[:, members] = rng.permuted(calls[:, members], axis=1)
    bfile = write_fileset(tmp_path / "x", calls, cohort.variants["CHR"], cohort.variants["BP"])
    unlinked, real = (ships_cli.ld_blocks(x).blocks["NSNPS"] > 1 for x in (bfile, TEST_DATA / "kg"))
    assert unlinked.sum() < 0.006 * len(calls)  # a permutation null alone leaves 0.03
    assert real.sum() > 1000
