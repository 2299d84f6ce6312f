"""Matrices written in panels, with a checksum that follows the writing."""

import hashlib

import numpy as np
from hypothesis import given
from hypothesis import strategies as st

from ships_cli.io.matrices.writing import write_as_text, write_panels
from ships_cli.io.results.files import Checksum
from ships_cli.runtime.parallel import Threads, spans


@given(st.integers(1, 600), st.integers(100, 700), st.integers(1, 3))
def test_panels_give_the_matrix_and_its_checksum(tmp_path_factory, n, side, threads):
    folder, threads = tmp_path_factory.mktemp("matrix"), Threads(threads)
    matrix = np.random.default_rng(n).random((n, n), np.float32)
    matrix += matrix.T
    runs = spans(n, side)
    panels = [(a, b, matrix[a, b]) for i, a in enumerate(runs) for b in runs[i:]]
    npy, raw, text = (folder / name for name in ("m.npy", "raw", "m.tsv"))
    checksums = {path: Checksum(path) for path in (npy, raw, text)}
    write_panels(npy, n, panels, True, threads, checksums[npy].advance)
    write_panels(raw, n, panels, False, threads, checksums[raw].advance)
    write_as_text(text, raw, [f"s{i}" for i in range(n)], threads, checksums[text].advance)
    assert np.array_equal(np.load(npy), matrix)
    assert np.allclose(np.loadtxt(text, skiprows=1), matrix, rtol=1e-7)
    for path, checksum in checksums.items():
        assert checksum.finish() == hashlib.sha256(path.read_bytes()).hexdigest()
