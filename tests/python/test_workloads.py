"""The dense programs of tests/workloads, against reference.py."""

import numpy as np
import pytest

import libruntime as rt
import reference
from helpers import TESTS, same

rng = np.random.default_rng(0)


def workload(name, pipeline):
    (function,) = rt.compile(TESTS / "workloads" / f"{name}.mlir", pipeline=pipeline).values()
    return function


def integers(dtype, *shape):
    return rng.integers(np.iinfo(dtype).min, np.iinfo(dtype).max, shape, dtype, endpoint=True)


def normal(*shape):
    return rng.standard_normal(shape, np.float32)


@pytest.fixture(scope="module")
def conv1d_transposed(pipeline):
    return workload("conv1d_transposed_unranked", pipeline)


@pytest.mark.parametrize("sizes", [(2, 3, 5, 4, 3), (1, 1, 2, 1, 1), (3, 17, 41, 19, 4)], ids=str)
def test_conv1d_transposed(conv1d_transposed, sizes):
    batch, channels, length, filters, taps = sizes
    x, w = normal(batch, channels, length), normal(channels, filters, taps)
    y = conv1d_transposed(x, w)
    assert y.dtype == np.float32
    np.testing.assert_allclose(y, reference.conv1d_transposed(x, w), rtol=0, atol=1e-5)


def test_conv1d_transposed_names_both_ranks_and_then_works(conv1d_transposed):
    x, w = np.ones((2, 3, 5), np.float32), np.ones((3, 4, 3), np.float32)
    with pytest.raises(rt.Error, match=r"rank.*\b3\b.*\b4\b|rank.*\b4\b.*\b3\b"):
        conv1d_transposed(x[None], w)
    same(conv1d_transposed(x, w), reference.conv1d_transposed(x, w))


def test_matmul_i32_wraps(pipeline):
    a, b = integers(np.int32, 128, 256), integers(np.int32, 256, 512)
    same(workload("matmul_i32", pipeline)(a, b), reference.matmul_i32(a, b))


def test_qdq_grouped_conv_is_bit_exact(pipeline):
    b1, b2 = (rng.integers(-5000, 5000, n, np.int32) for n in (1024, 2048))
    w1, w2 = integers(np.int8, 1024, 32, 3, 3), integers(np.int8, 2048, 1024, 1, 1)
    arguments = 2 * normal(1, 1024, 14, 14), w1, b1, w2, b2
    y = workload("qdq_grouped_conv", pipeline)(*arguments)
    same(y.view(np.uint32), reference.qdq_grouped_conv(*arguments).view(np.uint32))


def test_softmax_writes_the_callers_buffer(pipeline):
    x, y = 3 * normal(1024, 64), np.empty((1024, 64), np.float32)
    assert workload("softmax_gpu", pipeline)(x, y) is None
    np.testing.assert_allclose(y, reference.softmax(x), rtol=1e-5)


def test_inserting_a_row_into_a_donated_tensor_copies_nothing_else(compile_f):
    f = compile_f("""
      func.func @f(%t: tensor<10000x1000xf32> {bufferization.writable = true},
                   %row: tensor<1000xf32>, %i: index) -> tensor<10000x1000xf32> {
        %r = tensor.insert_slice %row into %t[%i, 0] [1, 1000] [1, 1] : tensor<1000xf32> into tensor<10000x1000xf32>
        return %r : tensor<10000x1000xf32>
      }""")
    table, row = np.zeros((10000, 1000), np.float32), 1 + np.arange(1000, dtype=np.float32)
    assert f(table, row, 7, out=table, max_call_memory=1 << 16) is table
    same(table[7], row)
    assert np.count_nonzero(table) == 1000
    with pytest.raises(rt.Error, match="max_call_memory"):
        f(table, row, 7, max_call_memory=1 << 16)
