"""examples/sparse_attention.py gives the one-rank answer, and NumPy's."""

import sys
from pathlib import Path

import numpy as np

import libruntime as rt

# The example's own inputs, by a script, since importing it starts MPI.
SAVE_PROBLEM = (
    "import sparse_attention, numpy; numpy.savez('problem', *sparse_attention.make_problem())"
)


def dense_attention(mask, queries, keys, values):
    scores = np.where(mask != 0, mask * (queries.astype(np.float64) @ keys.T), -np.inf)
    powers = np.exp(scores - scores.max(1, keepdims=True, initial=-1e300))
    totals = powers.sum(1, keepdims=True)
    return powers @ values / np.where(totals == 0, 1, totals)


def test_on_two_and_four_ranks(mpi, root):
    examples = root / "examples"
    mpi(
        1,
        sys.executable,
        "-B",
        "-c",
        f"import sys; sys.path.append({str(examples)!r}); {SAVE_PROBLEM}",
    )
    for ranks in (1, 2, 4):
        output = mpi(
            ranks,
            sys.executable,
            "-m",
            "mpi4py",
            examples / "sparse_attention.py",
            f"on{ranks}.npy",
        )
        assert f"301 tokens on {ranks} ranks" in output
    alone = np.load("on1.npy")
    np.testing.assert_allclose(alone, dense_attention(*np.load("problem.npz").values()), atol=1e-5)
    np.testing.assert_array_equal(np.load("on2.npy"), alone)
    np.testing.assert_array_equal(np.load("on4.npy"), alone)


def test_rt_run_cuts_a_whole_mask_and_keeps_its_stored_zeros(mpi, root):
    Path("mask.mtx").write_text(
        "%%MatrixMarket matrix coordinate real general\n5 5 6\n1 1 1\n1 4 2\n3 2 0\n3 3 1\n5 1 1\n5 5 3\n"
    )
    mask = np.zeros((5, 5))
    mask[[0, 0, 2, 2, 4, 4], [0, 3, 1, 2, 0, 4]] = 1, 2, 1e-30, 1, 1, 3
    x = np.random.default_rng(0).standard_normal((5, 3), np.float32)
    np.save("x", x)
    rt.compile(root / "examples/sparse_attention.mlir", load=False).save("attention.rtm")
    mpi(4, "rt", "run", "attention.rtm", "mask.mtx", "x.npy", "x.npy", "x.npy", "-o", "y.npy")
    np.testing.assert_allclose(np.load("y.npy"), dense_attention(mask, x, x, x), atol=1e-5)
