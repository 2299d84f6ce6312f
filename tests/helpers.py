import json
import shutil
import subprocess
import sys
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

from ships_cli.genotypes.view import MISSING

ROOT = Path(__file__).parents[1]
TEST_DATA = ROOT / "test_data"
SHIPS = [sys.executable, "-m", "ships_cli"]


def needs(program):
    return pytest.mark.skipif(shutil.which(program) is None, reason=f"{program} is not installed")


def run_tool(*arguments):
    done = subprocess.run(list(map(str, arguments)), capture_output=True, text=True, check=False)
    assert done.returncode == 0, done.stdout + done.stderr
    return done.stdout


def random_calls(n_variants, n_samples, missing=0.0, seed=0):
    """Unlinked genotypes of one population, as int8 of shape (variants, samples)."""
    rng = np.random.default_rng(seed)
    frequency = rng.uniform(0.05, 0.95, (n_variants, 1))
    calls = rng.binomial(2, frequency, (n_variants, n_samples)).astype(np.int8)
    calls[rng.random(calls.shape) < missing] = MISSING
    return calls


def reference_sharing(calls):
    called = (calls >= 0).astype(float)
    one_way = sum((calls >= bit).T @ (called - (calls >= bit)) for bit in (1, 2))
    with np.errstate(invalid="ignore"):
        sharing = 1 - (one_way + one_way.T) / (2 * called.T @ called)
    np.fill_diagonal(sharing, 1)
    return sharing


def write_fileset(prefix, calls, chromosomes=None, positions=None, sex=None, alleles=None):
    """Write samples f0 s0, f1 s1, ... and variants rs0, rs1, ..., without the product's code."""
    n_variants, n_samples = calls.shape
    codes = np.zeros((n_variants, -(-n_samples // 4) * 4), np.uint8)
    codes[:, :n_samples] = np.select([calls == 2, calls == 1, calls == 0], [0, 2, 3], 1)
    packed = sum(codes[:, i::4] << 2 * i for i in range(4))
    Path(f"{prefix}.bed").write_bytes(b"\x6c\x1b\x01" + packed.astype(np.uint8).tobytes())
    chromosomes = [1] * n_variants if chromosomes is None else chromosomes
    positions = 1000 * np.arange(1, n_variants + 1) if positions is None else positions
    alleles = ["AG"] * n_variants if alleles is None else alleles
    rows = enumerate(zip(chromosomes, positions, alleles, strict=True))
    Path(f"{prefix}.bim").write_text(
        "".join(f"{c}\trs{i}\t0\t{bp}\t{a[0]}\t{a[1]}\n" for i, (c, bp, a) in rows)
    )
    sex = [0] * n_samples if sex is None else sex
    Path(f"{prefix}.fam").write_text("".join(f"f{i} s{i} 0 0 {s} -9\n" for i, s in enumerate(sex)))
    return prefix


def sample_ids(n):
    """Those of `write_fileset`."""
    return pd.DataFrame({"FID": [f"f{i}" for i in range(n)], "IID": [f"s{i}" for i in range(n)]})


def read_tsv(path):
    return pd.read_csv(path, sep="\t")


def read_record(result):
    """The JSON of OUT.<analysis>."""
    return json.loads(Path(f"{result}.json").read_text())


def figures(prefix, kind="png"):
    """The names of the report's figures that lie beside `prefix`."""
    return {path.stem.partition(".report.")[2] for path in prefix.parent.glob(f"*.report.*.{kind}")}
