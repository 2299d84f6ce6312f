"""Which chromosomes are autosomes, by their names, codes and genotypes."""

import numpy as np
import pandas as pd
import pytest

from ships_cli.io.genotypes.chromosomes import classify_chromosomes, on_chromosomes
from ships_cli.io.genotypes.filesets import open_cohort
from tests.helpers import random_calls, write_fileset


def kinds_of(tmp_path, names, calls=None, sex=None, chr_set=None):
    calls = random_calls(100 * len(names), 40) if calls is None else calls
    bfile = write_fileset(tmp_path / "x", calls, np.repeat(names, 100), sex=sex)
    return classify_chromosomes(open_cohort(bfile), chr_set).variants["KIND"].tolist()[::100]


def test_chromosome_names(tmp_path):
    names = ["chr1", "chrX", "y", "PAR1", "chrM", "0", "scaffold_9", "NC_000023.11"]
    expected = ["autosome", "X", "Y", "XY", "MT", "unplaced", "autosome", "X"]
    assert kinds_of(tmp_path, names) == expected
    assert kinds_of(tmp_path, ["IX", "X", "XI"]) == ["autosome"] * 3


@pytest.mark.parametrize("wanted", ["1-3,X", "1 - 3, X", "1–3,X", ["chr1-chr3", "23"], "1-3,X,Y,9"])
def test_a_list_of_chromosomes_as_people_type_it(wanted, caplog):
    variants = pd.DataFrame({"CHR": [*"1234X"], "KIND": [*["autosome"] * 4, "X"]})
    assert variants["CHR"][on_chromosomes(variants, wanted, None)].tolist() == [*"123X"]
    assert not caplog.text
    assert on_chromosomes(variants, "4,2to3", None).sum() == 1
    assert "--chr lists 2to3" in caplog.text


def test_codes_23_to_26(tmp_path):
    codes, sex = [22, 23, 24, 25, 26], [1, 2] * 20
    human = random_calls(500, 40)
    human[100:300, ::2] &= 2
    human[200:300, 1::2], human[400:] = -127, human[400:] & 2
    for known in (sex, None):
        assert kinds_of(tmp_path, codes, human, known) == ["autosome", "X", "Y", "XY", "MT"]
        assert set(kinds_of(tmp_path, codes, sex=known)) == {"autosome"}  # sheep
    assert set(kinds_of(tmp_path, [23, 38])) == {"autosome"}  # wolves
    assert kinds_of(tmp_path, [23, 38, 39], chr_set=38) == ["autosome", "autosome", "X"]


def test_eigensofts_codes(tmp_path):
    calls = random_calls(400, 40)
    assert kinds_of(tmp_path, [22, 23, 90, 91], calls) == ["autosome", "X", "MT", "XY"]
    assert set(kinds_of(tmp_path, [23, 89, 90, 91], calls)) == {"autosome"}  # numbered loci


def test_23_beside_x_is_an_autosome(tmp_path):
    assert kinds_of(tmp_path, [23, "X"]) == ["autosome", "X"]


@pytest.mark.parametrize(
    ("megabases", "kind"),
    [
        ({1: 247, 22: 51, 23: 154, 24: 28}, "Y"),  # ancient humans, one allele drawn at each site
        ({1: 247, 22: 51, 26: 49, 24: 28}, "autosome"),  # no mitochondrion is so long
        ({1: 200, 22: 160, 23: 120, 24: 50}, "autosome"),
        ({1: 40, 22: 30, 23: 30, 24: 28}, "autosome"),
    ],
)
def test_in_inbred_lines_the_map_decides(tmp_path, megabases, kind):
    positions = np.concatenate([np.arange(1, 101) * end * 10_000 for end in megabases.values()])
    chromosomes = np.repeat(list(megabases), 100)
    bfile = write_fileset(tmp_path / "x", random_calls(400, 40) & 2, chromosomes, positions)
    assert classify_chromosomes(open_cohort(bfile), None).variants["KIND"].iloc[-1] == kind
