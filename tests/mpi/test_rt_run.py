"""`mpirun rt run`: how arguments and results are spread, and how a failure ends the job."""

import re
from pathlib import Path

import numpy as np
import pytest

import libruntime as rt


@pytest.fixture
def operands():
    """Saves a.npy, b.npy and c.npy for the matmul, and gives its result."""
    rng = np.random.default_rng(0)
    a, b, c = (
        rng.integers(-9, 9, size).astype(np.float32) for size in [(37, 5), (5, 19), (37, 19)]
    )
    for name, array in {"a": a, "b": b, "c": c}.items():
        np.save(name, array)
    for rank, part in enumerate([slice(0, 2), slice(2, 5)]):
        np.save(f"a{rank}", a[:, part])
        np.save(f"b{rank}", b[part])
    return c + a @ b


def test_ranks_compile_side_by_side_and_one_prints(mpi):
    Path("double.mlir").write_text("""
      shard.grid @ranks(shape = 4)
      func.func @double(%x: tensor<5xi32>) -> tensor<5xi32> {
        %shares = shard.sharding @ranks split_axes = [[0]] : !shard.sharding
        %part = shard.shard %x to %shares : tensor<5xi32>
        %y = arith.addi %part, %part : tensor<5xi32>
        return %y : tensor<5xi32>
      }""")
    output = mpi(4, "rt", "run", "double.mlir", "[1,2,3,4,5]", "--cache-dir", "cache")
    assert re.findall(r"\[.*\]", output) == ["[ 2  4  6  8 10]"]
    assert len(list(Path("cache").rglob("*.rtm"))) == 1


def test_one_output_from_whole_files(mpi, operands, compiled):
    assert mpi(4, "rt", "run", compiled("matmul"), "a.npy", "b.npy", "c.npy", "-o", "y.npy") == ""
    np.testing.assert_array_equal(np.load("y.npy"), operands)


def test_a_file_for_each_rank(mpi, operands, compiled):
    mpi(
        2,
        "rt",
        "run",
        compiled("matmul"),
        "a{rank}.npy",
        "b{rank}.npy",
        "c.npy",
        "-o",
        "y{rank}.npy",
    )
    np.testing.assert_array_equal(np.load("y0.npy"), operands[:18])
    np.testing.assert_array_equal(np.load("y1.npy"), operands[18:])


def test_each_rank_prints_its_own_results(mpi, compiled):
    lines = mpi(2, "rt", "run", compiled("dialect"), "-f", "place").splitlines()
    assert sorted(lines) == ["rank 0: 0", "rank 0: 2", "rank 1: 1", "rank 1: 2"]


def test_a_bad_file_on_one_rank_before_mpi_is_up(mpi, operands, compiled):
    Path("b1.npy").write_text("not an array")
    done = mpi.run(2, "rt", "run", compiled("matmul"), "a{rank}.npy", "b{rank}.npy", "c.npy")
    assert done.returncode == 5
    assert re.search(r"rt: error on rank 1: @matmul argument 1 .*b1.npy", done.stderr)


def test_a_failure_while_others_wait_in_mpi(mpi, compiled):
    for rank in range(4):
        np.save(f"to{rank}", np.int32((rank + 1) % 4))
        np.save(f"succeeds{rank}", np.bool_(rank != 2))
    arguments = ["random:100000xf64", "to{rank}.npy", "-2", "succeeds{rank}.npy"]
    done = mpi.run(4, "rt", "run", compiled("dialect"), "-f", "ring", *arguments)
    assert done.returncode == 4
    assert re.search(r"rt: error on rank 2: .*dialect.mlir:\d+:\d+: gave up", done.stderr)


def test_the_other_mpis_launcher_is_noticed(mpi, compiled):
    if mpi.name == "mpich":
        pytest.skip("Open MPI would start a daemon for each rank")
    done = mpi.run(2, "rt", "run", compiled("dialect"), "-f", "place", "--mpi-library", "mpich")
    assert done.returncode == 4
    assert "the launcher started 2 ranks, but the MPI in" in done.stderr


def test_a_pipeline_that_was_written_for_mlir_opt(mpi, operands, root):
    pipeline = (
        "func.func(sharding-propagation,shard-partition),canonicalize,convert-shard-to-mpi,"
        "one-shot-bufferize{bufferize-function-boundaries},convert-linalg-to-loops,"
        "convert-scf-to-cf,convert-to-llvm"
    )
    rt.compile(root / "tests/mpi/programs/matmul.mlir", pipeline=pipeline).save("stock.rtm")
    mpi(2, "rt", "run", "stock.rtm", "a.npy", "b.npy", "c.npy", "-o", "y.npy")
    np.testing.assert_array_equal(np.load("y.npy"), operands)
