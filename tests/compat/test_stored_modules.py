"""Files that earlier compilers wrote still run, with NumPy's answers."""

import ctypes
import os
import platform

import ml_dtypes
import numpy as np
import pytest
import scipy.sparse

import libruntime as rt
import stored_files
from helpers import f32, i32, same
from stored_files import GPU_TARGETS, every

pytestmark = pytest.mark.skipif(platform.machine() != "x86_64", reason="the files are for x86-64")


def each(name):
    return pytest.mark.parametrize("path", every(name), ids=lambda path: path.parent.name)


DENSE = [(path, "cpu") for name in ["", "_variants", "_profiled"] for path in every(f"dense{name}")]
DENSE += [(path, f"{backend}:0") for backend in GPU_TARGETS for path in every(f"dense_{backend}")]


@pytest.fixture(scope="module", params=DENSE, ids=lambda p: f"{p[0].parent.name}/{p[0].stem}")
def dense(request):
    path, device = request.param
    if device.split(":")[0] not in ["cpu", *os.environ.get("RT_TEST_GPUS", "").split()]:
        pytest.skip("needs tests/with-test-gpus")
    return rt.load(path, device=device)


def test_this_version_of_the_format_has_every_file():
    assert stored_files.missing() == [], "run 'make record-interface'"


@pytest.mark.parametrize("threads", [1, 3])
def test_matmul(dense, threads):
    random = np.random.default_rng(0)
    a, b, c = (f32(random.integers(-4, 5, shape)) for shape in [(131, 67), (67, 203), (131, 203)])
    same(dense["matmul"](a, b, c, threads=threads), a @ b + c)


def test_constants(dense):
    x = f32(np.arange(10).reshape(5, 2) / 4 - 1)
    scores = np.exp(np.float64(x) @ [[1, -2, 0.5], [0.25, 3, -1]])
    np.testing.assert_allclose(dense["layer"](x), scores / scores.sum(1, keepdims=True), rtol=1e-5)


def test_a_reduction_to_a_scalar(dense):
    assert dense["total"](i32(range(1001))) == 500500


def test_a_check_of_shapes(dense):
    with pytest.raises(rt.Error, match=r"dense\.mlir:5:.*(3.*4|4.*3)"):
        dense["matmul"](*(np.ones(shape, np.float32) for shape in [(2, 3), (4, 5), (2, 5)]))


def test_a_check_of_indices(dense):
    table = i32([10, 20, 30])
    with pytest.raises(rt.Error, match="index 7 is out of bounds") as caught:
        dense["gather"](table, i32([0, 7, 1]))
    assert caught.value.code == rt.Code.CHECK
    same(dense["gather"](table, i32([2, 0, 0, 1])), table[[2, 0, 0, 1]])


@each("dense_profiled")
def test_timers(path):
    module = rt.load(path)
    module["matmul"](*(np.ones((8, 8), np.float32) for _ in range(3)))
    assert max(entry.flops for entry in module.take_profile()) == 2 * 8**3


@each("values")
def test_each_kind_of_value(path):
    module = rt.load(path)
    assert module["scalars"](True, -5, 7.5, 1 + 2j) == (-5, 1.5, (1 + 2j) ** 2)

    x = f32([0.1, -3.14159, 1000.7, 1e-6])
    half, brain = module["narrow"](x)
    same(half, x.astype(np.float16) * np.float16(2))
    same(f32(brain), f32(x.astype(ml_dtypes.bfloat16)))

    actual, expected = np.zeros((2, 4, 6), np.int16)
    module["fill"](actual[::-2, 1::2], 9)
    expected[::-2, 1::2] = 9
    same(actual, expected)

    cube = f32(np.arange(24).reshape(2, 3, 4))
    rank, copy = module["rank"](cube)
    assert rank == 3
    same(copy, cube)


@each("values")
def test_donation(path):
    square, x = rt.load(path)["square"], f32([1, 2, 3])
    same(square(x), f32([1, 4, 9]))
    assert square.arguments[0].donatable and square(x, out=x) is x
    same(x, f32([1, 4, 9]))


@each("values")
def test_failures_in_running_code(path):
    module = rt.load(path)
    assert (module["divide"](7, 2), module["depth"](2)) == (3, (((0 ^ 1) + 1) ^ 2) + 1)
    for name, arguments, message in [
        ("divide", (7, 0), "by zero"),
        ("divide", (-7, 2), "the dividend is negative"),
        ("depth", (-1,), "stack"),
    ]:
        with pytest.raises(rt.Error, match=message):
            module[name](*arguments)


@each("endless")
def test_a_call_can_be_stopped(path):
    count = rt.load(path)["count"]
    assert count(10_000_001) == 10_000_001
    with pytest.raises(rt.Error) as caught:
        count(0, timeout_ms=20)
    assert caught.value.code == rt.Code.CANCELLED


@each("host")
def test_imports_and_globals(path):
    shared = np.int64([0, 2])
    native = ctypes.CFUNCTYPE(ctypes.c_double, ctypes.c_double)(lambda x: x + 1)
    imports = {"callback": lambda x, n: x * n, "native": native, "shared": shared}
    module = rt.load(path, imports=imports)
    same(module["through_callback"](f32([1, 2]), 10), f32([11, 22]))
    assert module["through_address"](7) == 2

    assert module["next"]() == 42
    shared[1] = 100
    assert module["next"]() == 142
    assert rt.load(path, imports=imports)["next"]() == 140


@each("sparse")
def test_sparse_tensors(path):
    module, random = rt.load(path), np.random.default_rng(0)
    dense = np.float64(random.integers(1, 9, (37, 53)) * (random.random((37, 53)) < 0.2))
    a, x, y = scipy.sparse.csr_array(dense), np.arange(53.0), np.ones(37)
    same(module["spmv"](a, x, y), dense @ x + y)
    columns = module["to_columns"](a).to_scipy()
    assert columns.format == "csc"
    same(columns.toarray(), dense)


@each("named")
def test_names(path):
    less = rt.load(path)["less"]
    assert less(part=2, whole=7) == 5
    assert less.results[0].name == "rest"
