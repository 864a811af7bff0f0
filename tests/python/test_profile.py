"""The `profile` option, and `check` and `bench` as functions."""

import math
import time
from pathlib import Path

import ml_dtypes
import numpy as np
import pytest

import libruntime as rt

LAYER = """func.func @main(%a: tensor<?x24xf32>, %b: tensor<24x40xf32>, %rows: index) -> tensor<?x40xf32> {
  %zero = arith.constant 0.0 : f32
  %empty = tensor.empty(%rows) : tensor<?x40xf32>
  %zeros = linalg.fill ins(%zero : f32) outs(%empty : tensor<?x40xf32>) -> tensor<?x40xf32>
  %y = linalg.matmul ins(%a, %b : tensor<?x24xf32>, tensor<24x40xf32>) outs(%zeros : tensor<?x40xf32>) -> tensor<?x40xf32>
  return %y : tensor<?x40xf32>
}"""

MIXED = """func.func private @pause()
func.func private @double(%x: memref<100xf32>) {
  linalg.add ins(%x, %x : memref<100xf32>, memref<100xf32>) outs(%x : memref<100xf32>)
  return
}
func.func @main(%x: memref<100xf32>, %times: index) {
  %c0 = arith.constant 0 : index
  %c1 = arith.constant 1 : index
  scf.for %i = %c0 to %times step %c1 {
    func.call @double(%x) : (memref<100xf32>) -> ()
  }
  call @pause() : () -> ()
  scf.for %i = %c0 to %times step %c1 {
    func.call @pause() : () -> ()
  }
  return
}"""

IN_PARALLEL = """func.func private @double(%x: memref<?xf32, strided<[1], offset: ?>>) {
  linalg.add ins(%x, %x : memref<?xf32, strided<[1], offset: ?>>, memref<?xf32, strided<[1], offset: ?>>) outs(%x : memref<?xf32, strided<[1], offset: ?>>)
  return
}
func.func @main(%x: memref<8x?xf32>, %n: index) {
  scf.forall (%i) in (8) {
    %row = memref.subview %x[%i, 0] [1, %n] [1, 1] : memref<8x?xf32> to memref<?xf32, strided<[1], offset: ?>>
    func.call @double(%row) : (memref<?xf32, strided<[1], offset: ?>>) -> ()
  }
  return
}"""

ASINH = """func.func @f(%x: tensor<3xf32>) -> tensor<3xf32> {
  %0 = arith.negf %x : tensor<3xf32>
  %1 = math.asinh %0 : tensor<3xf32>
  return %1 : tensor<3xf32>
}"""


def layer_inputs(rows):
    return np.ones((rows, 24), np.float32), np.ones((24, 40), np.float32), rows


@pytest.mark.parametrize("pipeline", ["default", "rt-import,rt-graph,rt-gpu"])
def test_a_kernel_counts_its_work_from_the_sizes_of_each_call(pipeline):
    module = rt.compile(LAYER, profile=True, source_name="layer.mlir", pipeline=pipeline)
    for rows in (7, 30):
        np.testing.assert_array_equal(module["main"](*layer_inputs(rows)), np.full((rows, 40), 24))
    (kernel,) = module.take_profile()
    assert kernel.name == "contraction ?x40x24 f32"
    assert kernel.location == "layer.mlir:5:8"
    assert kernel.calls == 2
    assert kernel.flops == 2 * 37 * 40 * 24
    assert kernel.bytes == 4 * (37 * 24 + 2 * 24 * 40 + 37 * 40)
    assert module.take_profile() == []


def test_plain_loops_count_the_same_work():
    module = rt.compile(LAYER, profile=True, pipeline="reference")
    module["main"](*layer_inputs(7))
    flops = {entry.name.split()[0]: entry.flops for entry in module.take_profile()}
    assert flops == {"linalg.fill": 0, "linalg.matmul": 2 * 7 * 40 * 24}


def test_without_the_option_nothing_is_counted():
    module = rt.compile(LAYER)
    module["main"](*layer_inputs(7))
    assert module.take_profile() == []


def test_loops_and_calls_outside_kernels_show_in_a_saved_module():
    saved = rt.compile(MIXED, profile=True, load=False).to_bytes()
    module = rt.load(saved, imports={"pause": lambda: time.sleep(0.002)})
    x = np.ones(100, np.float32)
    module["main"](x, 3)
    np.testing.assert_array_equal(x, np.full(100, 8))
    entries = {entry.location.split(":")[1]: entry for entry in module.take_profile()}
    assert (entries["3"].calls, entries["3"].flops) == (3, 300)
    assert entries["13"].name == "scf.for"
    assert entries["13"].seconds >= 0.006
    assert entries["12"].name == "call @pause"
    assert entries["12"].seconds >= 0.002


def test_a_parallel_loop_is_timed_as_a_whole():
    module = rt.compile(IN_PARALLEL, profile=True, threads=2)
    x = np.ones((8, 50), np.float32)
    module["main"](x, 50)
    np.testing.assert_array_equal(x, np.full((8, 50), 2))
    assert [(entry.name, entry.calls) for entry in module.take_profile()] == [("scf.forall", 1)]


def test_a_failed_call_leaves_the_profile_usable():
    module = rt.compile(LAYER, profile=True)
    with pytest.raises(rt.Error):
        module["main"](*layer_inputs(7)[:2], 8)
    module["main"](*layer_inputs(7))
    assert [entry.calls for entry in module.take_profile()] == [1]


def test_bench_gives_the_means_for_one_call():
    timing = rt.bench(LAYER, *layer_inputs(7), seconds=0, threads=1)
    assert timing.calls == 3
    assert 0 < timing.fastest <= timing.median
    kernel, other = timing.parts
    assert (kernel.location, kernel.calls, kernel.flops) == ("<source>:5:8", 1, 2 * 7 * 40 * 24)
    assert other.name == "other"


def test_check_is_true_if_all_agrees():
    found = rt.check(LAYER, "random", "random", 5, dynamic_size=5, strict_fp=True, rtol=0)
    assert found
    assert found.outputs == (rt.Comparison("result 0", True, 0, "is equal"),)


def test_check_finds_the_line_that_differs(tmp_path):
    file = tmp_path / 'a "quoted"\tname.mlir'
    file.write_text(ASINH)
    found = rt.check(file, [1, 10000, -2.5], pipeline="math-expand-ops")
    assert not found
    assert found.outputs[0].largest_difference == math.inf
    assert f"{file}:3:8: the result of math.asinh" in str(found)


def test_check_takes_each_kind_of_argument():
    source = """func.func @f(%a: tensor<2xbf16>, %b: i1, %c: complex<f32>, %d: f64, %e: tensor<2xi8>) -> (tensor<2xbf16>, i1, complex<f32>, f64, tensor<2xi8>) {
      return %a, %b, %c, %d, %e : tensor<2xbf16>, i1, complex<f32>, f64, tensor<2xi8>
    }
    func.func @g() { return }"""
    strided = np.arange(4, dtype=np.int8)[::-2]
    arguments = (np.ones(2, ml_dtypes.bfloat16), True, -1 + 2j, -math.inf, strided)
    assert len(rt.check(source, *arguments, function="f").outputs) == 5


def test_a_schedule_is_passed_as_text():
    schedule = """module attributes {transform.with_named_sequence} {
      transform.named_sequence @__transform_main(%root: !transform.any_op {transform.readonly}) {
        %op = transform.structured.match ops{["linalg.matmul"]} in %root : (!transform.any_op) -> !transform.any_op
        %tiled, %loop = transform.structured.tile_using_for %op tile_sizes [0, 8] : (!transform.any_op) -> (!transform.any_op, !transform.any_op)
        transform.yield
      }
    }"""
    parts = rt.bench(LAYER, *layer_inputs(7), schedule=schedule, seconds=0).parts
    assert [(part.calls, part.flops) for part in parts if part.flops] == [(5, 2 * 7 * 40 * 24)]


@pytest.mark.parametrize("function", [rt.check, rt.bench])
@pytest.mark.parametrize(
    ("source", "arguments", "options", "code", "message"),
    [
        ("func.func @f(", (), {}, rt.Code.COMPILE, "<source>:1:"),
        (Path("missing.mlir"), (), {}, rt.Code.IO, "missing.mlir"),
        (ASINH, (np.zeros(3),), {}, rt.Code.INVALID_ARGUMENT, "f64"),
        (ASINH, (object(),), {}, rt.Code.INVALID_ARGUMENT, "argument 0"),
        (ASINH, (), {"thread": 1}, rt.Code.INVALID_ARGUMENT, "did you mean"),
        (ASINH, (), {"imports": {}}, rt.Code.INVALID_ARGUMENT, "not imports"),
    ],
)
def test_a_mistake_is_an_error(function, source, arguments, options, code, message):
    with pytest.raises(rt.Error, match=message) as raised:
        function(source, *arguments, **options)
    assert raised.value.code == code
