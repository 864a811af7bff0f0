"""Each kind of argument and result, when the call is enqueued and its inputs are still pending."""

import numpy as np
import pytest
from numpy.testing import assert_array_equal

import libruntime as rt

SOURCE = """
memref.global "private" @total : memref<4xi32> = dense<1>
func.func private @sum(memref<4xi32>) -> i32
func.func @divide(%x: tensor<?xi32>, %by: tensor<?xi32>) -> tensor<?xi32> {
  %y = arith.divsi %x, %by : tensor<?xi32>
  return %y : tensor<?xi32>
}
func.func @same(%x: tensor<?xi32>) -> (tensor<?xi32>, tensor<?xi32>) {
  return %x, %x : tensor<?xi32>, tensor<?xi32>
}
func.func @twice(%x: tensor<?x?xi32>) -> tensor<?x?xi32> {
  %y = arith.addi %x, %x : tensor<?x?xi32>
  return %y : tensor<?x?xi32>
}
func.func @count(%x: memref<4xi32>) -> memref<4xi32> {
  %total = memref.get_global @total : memref<4xi32>
  linalg.add ins(%total, %x : memref<4xi32>, memref<4xi32>) outs(%total : memref<4xi32>)
  return %total : memref<4xi32>
}
func.func @sum_between_doublings(%x: memref<4xi32>) -> i32 {
  linalg.add ins(%x, %x : memref<4xi32>, memref<4xi32>) outs(%x : memref<4xi32>)
  %sum = func.call @sum(%x) : (memref<4xi32>) -> i32
  linalg.add ins(%x, %x : memref<4xi32>, memref<4xi32>) outs(%x : memref<4xi32>)
  return %sum : i32
}
func.func @double_and_free(%x: memref<4xi32>) -> memref<4xi32> {
  %y = memref.alloc() : memref<4xi32>
  linalg.add ins(%x, %x : memref<4xi32>, memref<4xi32>) outs(%y : memref<4xi32>)
  memref.dealloc %x : memref<4xi32>
  return %y : memref<4xi32>
}
func.func @set_second(%x: tensor<?xi32> {bufferization.writable = true}, %to: i32) -> tensor<?xi32> {
  %one = arith.constant 1 : index
  %y = tensor.insert %to into %x[%one] : tensor<?xi32>
  return %y : tensor<?xi32>
}
"""
X = np.arange(4, dtype=np.int32)
ONES = np.ones_like(X)
MATRIX = np.arange(35, dtype=np.int32).reshape(5, 7)


@pytest.fixture(scope="module")
def enqueue(compile_for_gpu):
    module = compile_for_gpu(SOURCE, imports={"sum": lambda x: int(x.sum())})
    return lambda name, *arguments, **options: module[name].enqueue(*arguments, **options).results


@pytest.fixture
def x(enqueue):
    """X, which the device has yet to compute."""
    return enqueue("divide", X, ONES)


def test_results_are_independent(enqueue, x):
    first, second = enqueue("same", x)
    enqueue("divide", first, 2 * ONES, out=first)
    assert_array_equal([y.numpy() for y in (x, first, second)], [X, X // 2, X])


@pytest.mark.parametrize(
    "view", [MATRIX.T, MATRIX[::-1, ::2], MATRIX[:0], np.broadcast_to(MATRIX[0], (3, 7))]
)
def test_views(enqueue, view):
    out = np.zeros(view.shape[::-1], np.int32).T
    enqueue("twice", enqueue("twice", view), out=out)
    assert_array_equal(out, 4 * view)


def test_a_mutable_global(enqueue, x):
    totals = [enqueue("count", x) for _ in range(3)]
    assert_array_equal([total.numpy() for total in totals], [1 + X, 1 + 2 * X, 1 + 3 * X])


def test_a_host_function_between_kernels(enqueue, x):
    assert enqueue("sum_between_doublings", x) == 12
    assert_array_equal(x.numpy(), 4 * X)


def test_a_consumed_argument(enqueue, x):
    assert_array_equal(enqueue("double_and_free", enqueue("double_and_free", x)).numpy(), 4 * X)


def test_only_a_donated_tensor_changes(enqueue, x):
    enqueue("set_second", x, 9, out=x)
    y = enqueue("set_second", x, 7)
    assert_array_equal([x.numpy(), y.numpy()], [[0, 9, 2, 3], [0, 7, 2, 3]])


def test_a_failure_crosses_more_calls_than_may_be_pending(device, enqueue):
    y = enqueue("divide", X, X)
    for _ in range(300):
        y = enqueue("divide", y, ONES)
    for read in (
        y.numpy,
        lambda: rt.to_device(y, device),
        lambda: enqueue("same", y)[0].numpy(),
        lambda: enqueue("sum_between_doublings", y),
    ):
        with pytest.raises(rt.Error, match=r"wrote this input failed: .*zero"):
            read()
    assert_array_equal(enqueue("divide", X, ONES, out=y).numpy(), X)
