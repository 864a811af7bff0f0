"""A sharded function that an earlier compiler wrote still runs: see tests/compat."""

import platform

import numpy as np
import pytest


@pytest.mark.skipif(platform.machine() != "x86_64", reason="the files are for x86-64")
def test_it_runs_on_two_ranks(mpi, root):
    a, b = (np.arange(m * n, dtype=np.int32).reshape(m, n) - 6 for m, n in [(7, 5), (5, 3)])
    np.save("a", a)
    np.save("b", b)
    files = sorted(root.glob("tests/compat/stored/format_*/sharded.rtm"))
    assert files
    for file in files:
        mpi(2, "rt", "run", file, "a.npy", "b.npy", "-o", "product.npy", "-o", "total.npy")
        np.testing.assert_array_equal(np.load("product.npy"), a @ b)
        assert np.load("total.npy") == (a @ b).sum()
