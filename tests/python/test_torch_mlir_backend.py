"""The stand-in for torch-mlir's RefBackend. tests/torch_mlir_suite runs torch-mlir's suite on it."""

import pickle

import numpy as np
import pytest

import libruntime as rt
from helpers import f32, same
from libruntime.torch_mlir_backend import LinalgOnTensorsBackend

ir = pytest.importorskip("torch_mlir.ir")

SOURCE = """
ml_program.global private mutable @seed(dense<0> : tensor<i64>) : tensor<i64>
func.func @forward(%x: tensor<?xf32>) -> (tensor<?xf32>, i64) {
  %weights = arith.constant dense_resource<weights> : tensor<2xf32>
  %w = tensor.cast %weights : tensor<2xf32> to tensor<?xf32>
  %y = arith.mulf %x, %w : tensor<?xf32>
  %one = arith.constant dense<1> : tensor<i64>
  %seed = ml_program.global_load @seed : tensor<i64>
  %next = arith.addi %seed, %one : tensor<i64>
  ml_program.global_store @seed = %next : tensor<i64>
  %count = tensor.extract %next[] : tensor<i64>
  return %y, %count : tensor<?xf32>, i64
}
{-# dialect_resources: { builtin: { weights: "0x040000000000004000004040" } } #-}
"""


@pytest.fixture
def module():
    return ir.Module.parse(SOURCE, ir.Context())


def test_each_load_has_its_own_globals(module):
    backend = LinalgOnTensorsBackend()
    artifact = backend.compile(module)
    first, second = backend.load(artifact), backend.load(artifact)
    same(first.forward(f32([1, 10]))[0], f32([2, 30]))
    assert [invoker.forward(f32([0, 0]))[1] for invoker in (first, second)] == [2, 1]


def test_the_backend_and_its_artifacts_can_go_to_another_process(module):
    backend = LinalgOnTensorsBackend(pipeline="reference", threads=1)
    backend, artifact = pickle.loads(pickle.dumps((backend, backend.compile(module))))
    same(backend.load(artifact).forward(f32([1, 10]))[0], f32([2, 30]))


def test_mistakes_are_errors(module):
    backend = LinalgOnTensorsBackend()
    invoker = backend.load(backend.compile(module))
    with pytest.raises(rt.Error, match="size mismatch"):
        invoker.forward(np.zeros(3, np.float32))
    with pytest.raises(AttributeError, match="no public function 'main'"):
        invoker.main()
    with pytest.raises(rt.Error, match="not a pass"):
        LinalgOnTensorsBackend(pipeline="fastest").compile(module)


def test_bytes_come_back_unsigned_if_all_that_went_in_are():
    source = """func.func @add(%a: tensor<2xi8>, %b: tensor<2xi8>) -> tensor<2xi8> {
      %r = arith.addi %a, %b : tensor<2xi8>
      return %r : tensor<2xi8>
    }"""
    backend = LinalgOnTensorsBackend()
    add = backend.load(backend.compile(ir.Module.parse(source, ir.Context()))).add
    unsigned, signed = np.uint8([100, 1]), np.int8([100, 1])
    same(add(unsigned, unsigned), np.uint8([200, 2]))
    same(add(signed, signed), np.int8([-56, 2]))
    same(add(unsigned, signed), np.int8([-56, 2]))
