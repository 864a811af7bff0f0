"""Sparse arguments and results of `rt`, with SciPy as the other reader and writer."""

import gzip
from pathlib import Path

import numpy as np
import pytest
import scipy.io
import scipy.sparse

from sparse_forms import CSC, CSR, FORMS, VECTOR, sample

rng = np.random.default_rng(0)
MATRIX = sample(rng, (6, 8), 0.4) / np.float32(3)
BANNER = "%%MatrixMarket matrix coordinate real general\n"


def through(rt, program, file):
    rt("run", program, file, "-o", "out.npy")
    return np.load("out.npy")


@pytest.mark.parametrize("layout", ["csr", "csc", "coo", "bsr", "dia"])
@pytest.mark.parametrize("compressed", [True, False])
def test_reading_npz(rt, identity, layout, compressed):
    scipy.sparse.save_npz("a.npz", scipy.sparse.coo_array(MATRIX).asformat(layout), compressed)
    np.testing.assert_array_equal(through(rt, identity(CSC.of()), "a.npz"), MATRIX)


@pytest.mark.parametrize("symmetry", ["general", "symmetric", "skew-symmetric", "hermitian"])
@pytest.mark.parametrize("make", [np.asarray, scipy.sparse.coo_array])
def test_reading_matrix_market(rt, identity, symmetry, make):
    lower = np.tril(MATRIX[:, :6] * (1 + 2j), -1).astype(complex)
    upper = {
        "general": 2 * lower,
        "symmetric": lower,
        "skew-symmetric": -lower,
        "hermitian": lower.conj(),
    }
    matrix = lower + upper[symmetry].T + np.eye(6) * (symmetry != "skew-symmetric")
    scipy.io.mmwrite("a.mtx", make(matrix), symmetry=symmetry)
    np.testing.assert_array_equal(
        through(rt, identity(CSR.of(element="complex<f64>")), "a.mtx"), matrix
    )


@pytest.mark.parametrize(
    ("name", "text"),
    [
        ("a.mtx", BANNER + "% unsorted, and one twice\n\n2 3 3\n2 1 -3\n1 3 +1.0D0\n2 1 .5e1"),
        (
            "a.txt",
            "\ufeff%%MatrixMarket MATRIX coordinate integer general\r\n2\t3 2\r\n 1 3 1 \r\n2 1 2\r\n",
        ),
        ("a.mtx.gz", "%%MatrixMarket matrix coordinate pattern general\n2 3 3\n1 3\n2 1\n2 1\n"),
        ("a.tns", "# no sizes\n2 1 2.0\n1 3 1\n"),
        ("a.tns.gz", "# extended FROSTT format\n2 2\n2 3\n1 3 1\n2 1 2\n"),
    ],
)
def test_the_ways_to_write_one_matrix(rt, identity, name, text):
    Path(name).write_bytes(gzip.compress(text.encode()) if name.endswith(".gz") else text.encode())
    assert (
        rt("run", identity(CSR.of()), name)
        == "sparse 2x3xf32 with 2 entries\n [0, 2] 1.0\n [1, 0] 2.0\n"
    )
    assert through(rt, identity("tensor<?x?xi32>"), name).tolist() == [[0, 0, 1], [2, 0, 0]]


def test_writing(rt, identity):
    np.save("a.npy", MATRIX)
    for type in (FORMS["bsr"].of(), "tensor<?x?xf32>"):
        rt("run", identity(type), "a.npy", "-o", "out.mtx.gz")
        written = scipy.sparse.coo_array(scipy.io.mmread("out.mtx.gz"))
        np.testing.assert_array_equal(written.toarray().astype(np.float32), MATRIX)
    for form, shape in ((CSC, (6, 8)), (FORMS["csf"], (2, 3, 8)), (VECTOR, (48,))):
        np.save("a.npy", MATRIX.reshape(shape))
        program = identity(form.of())
        rt("run", program, "a.npy", "-o", "out.tns")
        rt("run", program, "out.tns", "-o", "out.npz")
        np.testing.assert_array_equal(
            scipy.sparse.load_npz("out.npz").toarray(), MATRIX.reshape(shape)
        )
        np.testing.assert_array_equal(through(rt, program, "out.npz"), MATRIX.reshape(shape))


def test_frostt_takes_its_sizes_from_the_signature(rt, identity, write):
    assert through(rt, identity(FORMS["csf"].of("4x?x5")), write("1 2 3 7\n", "a.tns")).shape == (
        4,
        2,
        5,
    )


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("2 2 1\n1 1 1\n", "line 1: the first line must be like '%%MatrixMarket"),
        (BANNER.replace("general", "symetric"), "did you mean 'symmetric'"),
        (BANNER + "2 2 2\n1 1 1\n", "the file has 1 entries, but its header says 2"),
        (BANNER + "2 2 1\n1 1 1\n2 2 1\n", "line 4: the file has more entries"),
        (BANNER + "2 2 1\n0 1 1\n", "line 3: coordinates are counted from 1"),
        (BANNER + "2 2 1\n1 3 1\n", "the coordinate 3 is past the size 2"),
        (BANNER + "2 2 1\n1 1 1,5\n", "'1,5' is not a number"),
        (BANNER + "2 2 1\n1,1,1\n", "expected 3 numbers with spaces between them, got 1"),
        (BANNER.replace("real", "complex") + "2 2 1\n1 1 1 1\n", "the values are complex, not f32"),
        ("PK\x03\x04 and no more", "truncated or damaged"),
    ],
)
def test_a_damaged_file_is_named(rt, identity, write, text, message):
    error = rt.fails(5, "run", identity(CSR.of()), write(text, "a.mtx"))
    assert "a.mtx: " in error and message in error


def test_check_makes_random_sparse_inputs(rt, root, write):
    assert "OK" in rt("check", root / "tests/workloads/sparse_softmax.mlir")
    assert "OK" in rt(
        "check", root / "tests/workloads/sparse_spmm_csr.mlir", "--pipeline", "sparsifier"
    )
    huge = FORMS["coo"].of("5000000000x5000000000")
    program = write(f"func.func @f(%x: {huge}) -> {huge} {{ return %x : {huge} }}")
    assert rt("run", program, "zeros") == "sparse 5000000000x5000000000xf32 with 0 entries\n"
