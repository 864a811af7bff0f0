"""rt check, under pipelines and schedules that do change the numbers."""

import re

import numpy as np
import pytest

# Upstream expands asinh(x) to log(x + sqrt(x * x + 1)), which is -inf at x = -10000.
LOSSY = ["--pipeline", "math-expand-ops{ops=asinh}"]
ASINH = "got -inf, reference -9.90348"

# Padding the reduction with ones instead of zeros adds to every sum.
WRONG_PADDING = """
module attributes {transform.with_named_sequence} {
  transform.named_sequence @__transform_main(%root: !transform.any_op) {
    %matmul = transform.structured.match ops{["linalg.matmul"]} in %root
        : (!transform.any_op) -> !transform.any_op
    %padded, %pad, %copy = transform.structured.pad %matmul pad_to_multiple_of [4]
        {padding_values = [1 : i32, 1 : i32, 0 : i32], padding_dimensions = [2],
         copy_back_op = "none"}
        : (!transform.any_op) -> (!transform.any_op, !transform.any_op, !transform.any_op)
    transform.yield
  }
}
"""
MATMUL = """
!t = tensor<3x3xi32>
func.func @f(%a: !t, %b: !t, %c: !t) -> !t {
  %doubled = arith.addi %a, %a : !t
  %product = linalg.matmul ins(%doubled, %b : !t, !t) outs(%c : !t) -> !t  // FIRST
  %squared = arith.muli %product, %product : !t
  return %squared : !t
}
"""
CHAIN = """
!t = tensor<3xf32>
func.func @f(%x: !t) -> !t {
  %0 = arith.negf %x : !t
  %1 = math.asinh %0 : !t  // FIRST
  %2 = arith.mulf %1, %x : !t
  return %2 : !t
}
"""
SCALARS = """
func.func @f(%x: f32) -> f32 {
  %0 = arith.negf %x : f32
  %1 = math.asinh %0 : f32  // FIRST
  %positive = arith.cmpf ogt, %x, %0 : f32
  cf.cond_br %positive, ^one, ^other
^one:
  return %1 : f32
^other:
  return %0 : f32
}
"""
CALLS = """
!t = tensor<3xf32>
func.func private @inner(%x: !t) -> !t {
  %0 = math.asinh %x : !t  // FIRST
  %1 = arith.addf %0, %0 : !t
  return %1 : !t
}
func.func private @outer(%x: !t) -> !t {
  %0 = arith.negf %x : !t
  %1 = call @inner(%0) : (!t) -> !t
  return %1 : !t
}
func.func @f(%x: !t) -> (!t, !t) {
  %0 = call @outer(%x) : (!t) -> !t
  %1 = call @inner(%x) : (!t) -> !t
  return %0, %1 : !t, !t
}
"""
BUFFERS = """
!m = memref<?xf32>
func.func @f(%x: !m) {
  %c0 = arith.constant 0 : index
  %c1 = arith.constant 1 : index
  %n = memref.dim %x, %c0 : !m
  %scratch = memref.alloc(%n) : !m
  linalg.negf ins(%x : !m) outs(%scratch : !m)
  scf.for %i = %c0 to %n step %c1 {  // FIRST
    %view = memref.subview %scratch[%i] [1] [1] : !m to memref<f32, strided<[], offset: ?>>
    %0 = memref.load %view[] : memref<f32, strided<[], offset: ?>>
    %1 = math.asinh %0 : f32
    memref.store %1, %view[] : memref<f32, strided<[], offset: ?>>
  }
  linalg.mul ins(%x, %scratch : !m, !m) outs(%x : !m)
  memref.dealloc %scratch : !m
  return
}
"""
PIECEWISE_TENSOR = """
func.func @f(%x: tensor<3xf32>) -> tensor<6xf32> {
  %empty = tensor.empty() : tensor<6xf32>
  %half = tensor.insert_slice %x into %empty[3] [3] [1] : tensor<3xf32> into tensor<6xf32>
  %negated = arith.negf %x : tensor<3xf32>
  %whole = tensor.insert_slice %negated into %half[0] [3] [1] : tensor<3xf32> into tensor<6xf32>
  %y = math.asinh %whole : tensor<6xf32>  // FIRST
  return %y : tensor<6xf32>
}
"""
PIECEWISE_BUFFER = """
func.func @f(%x: memref<3xf32>) {
  %scratch = memref.alloca() : memref<64xf32>
  %start = memref.subview %scratch[0] [3] [1] : memref<64xf32> to memref<3xf32, strided<[1]>>
  affine.for %i = 0 to 3 {
    %0 = affine.load %x[%i] : memref<3xf32>
    %1 = arith.negf %0 : f32
    affine.store %1, %scratch[%i] : memref<64xf32>
  }
  linalg.map { math.asinh } ins(%start : memref<3xf32, strided<[1]>>) outs(%x : memref<3xf32>)  // FIRST
  return
}
"""
TENSORS_IN_BUFFERS = """
!t = tensor<3xf32>
func.func @f(%buffer: memref<3xf32>) {
  %x = bufferization.to_tensor %buffer restrict writable : memref<3xf32> to !t
  %0 = linalg.negf ins(%x : !t) outs(%x : !t) -> !t
  %1 = linalg.map { math.asinh } ins(%0 : !t) outs(%0 : !t)  // FIRST
  bufferization.materialize_in_destination %1 in writable %buffer : (!t, memref<3xf32>) -> ()
  return
}
"""


def assert_blames_marked_line(report, source):
    """Gives the sentence about the value."""
    [(number, line)] = [row for row in enumerate(source.split("\n"), 1) if "FIRST" in row[1]]
    found = re.search(r"The first value that differs:\ninput.mlir:(\d+):\d+: (.*)\n(.*)", report)
    assert found, report
    assert (int(found[1]), found[3]) == (number, line), report
    return found[2]


def test_the_default_pipeline_agrees_on_random_inputs(rt, write, root):
    assert rt("check", write(MATMUL)) == "result 0 (3x3xi32) is equal\nOK\n"
    assert rt("check", write(BUFFERS)).startswith("argument 0 (37xf32) ")
    assert rt("check", write(BUFFERS), "--dynamic-size", 5).startswith("argument 0 (5xf32) ")
    assert rt("check", root / "tests/workloads/softmax_gpu.mlir").endswith("OK\n")


def test_a_wrong_schedule(rt, write):
    a, b = np.arange(9).reshape(3, 3), np.arange(9).reshape(3, 3).T - 2
    schedule = write(WRONG_PADDING, "schedule.mlir")
    report = rt(
        "check", write(MATMUL), a.tolist(), b.tolist(), "zeros", "--schedule", schedule, status=1
    )
    right = (2 * a @ b)[0, 0]
    assert f"first at [0, 0]: got {(right + 1) ** 2}, reference {right**2}\nMISMATCH" in report
    assert assert_blames_marked_line(report, MATMUL) == (
        "the result of linalg.matmul (3x3xi32) differs in 9 of 9 elements, "
        f"first at [0, 0]: got {right + 1}, reference {right}"
    )


def test_a_schedule_beside_the_payload_is_not_the_references(rt, write):
    assert_blames_marked_line(rt("check", write(MATMUL + WRONG_PADDING), status=1), MATMUL)


@pytest.mark.parametrize(
    "source",
    [CHAIN, CALLS, BUFFERS, PIECEWISE_TENSOR, PIECEWISE_BUFFER, TENSORS_IN_BUFFERS],
    ids=["tensors", "calls", "buffers", "piecewise_tensor", "piecewise_buffer", "mixed"],
)
def test_a_lossy_pipeline(rt, write, source):
    report = rt("check", write(source), "[1, 10000, 2]", *LOSSY, status=1)
    assert f"first at [1]: {ASINH}" in assert_blames_marked_line(report, source)


def test_a_scalar_in_a_function_with_two_returns(rt, write):
    report = rt("check", write(SCALARS), 10000, *LOSSY, status=1)
    assert f"math.asinh (f32) differs: {ASINH}" in assert_blames_marked_line(report, SCALARS)


def test_a_fault_past_the_first_batch_of_values(rt, write):
    steps = "".join(f"  %v{i + 1} = arith.negf %v{i} : f32\n" for i in range(151))
    source = f"func.func @f(%v0: f32) -> f32 {{\n{steps}  %y = math.asinh %v151 : f32  // FIRST\n  return %y : f32\n}}"
    assert_blames_marked_line(rt("check", write(source), 10000, *LOSSY, status=1), source)


def test_a_difference_that_needs_the_ops_to_stay_fused(rt, write):
    # Fused, the two conversions cancel. Returning the value between them prevents the fusion.
    source = """
    func.func @f(%x: tensor<?xf64>, %between: tensor<?xf16>) -> tensor<?xf64> {
      %narrow = linalg.map ins(%x : tensor<?xf64>) outs(%between : tensor<?xf16>) (%a: f64, %_: f16) {
        %0 = arith.truncf %a fastmath<contract> : f64 to f16
        linalg.yield %0 : f16
      }
      %wide = linalg.map ins(%narrow : tensor<?xf16>) outs(%x : tensor<?xf64>) (%a: f16, %_: f64) {  // FIRST
        %0 = arith.extf %a fastmath<contract> : f16 to f64
        linalg.yield %0 : f64
      }
      return %wide : tensor<?xf64>
    }"""
    fusing = "linalg-generalize-named-ops,linalg-fuse-elementwise-ops,canonicalize"
    report = rt("check", write(source), "[2049]", "[0]", "--pipeline", fusing, status=1)
    assert "got 2049.0, reference 2048.0" in assert_blames_marked_line(report, source)


def test_tolerances(rt, write):
    command = ["check", write(SCALARS), 100, *LOSSY]  # off by about 1e-3 in 5.3
    assert "agrees" in rt(*command, "--rtol", 1e-2)
    assert "agrees" in rt(*command, "--rtol", 0, "--atol", 1e-2)
    report = rt(*command, "--rtol", 1e-6, "--no-locate", status=1)
    assert report.endswith("MISMATCH\n")
    assert "MISMATCH" in rt("check", "input.mlir", 10000, *LOSSY, "--rtol", "inf", status=1)


def test_one_huge_element_excuses_no_other(rt, write):
    assert "first at [2]" in rt("check", write(CHAIN), "[1, -1e18, 1500]", *LOSSY, status=1)


def test_nan_and_infinity_equal_themselves(rt, write):
    assert rt("check", write(CHAIN), "[nan, -inf, 0.3]", *LOSSY).endswith("OK\n")


def test_failures(rt, write):
    source = """
    func.func @f(%x: f32) -> f32 {
      %y = math.asinh %x : f32
      %limit = arith.constant -100.0 : f32
      %ok = arith.cmpf ogt, %y, %limit : f32
      cf.assert %ok, "too low"
      return %y : f32
    }"""
    assert re.search("both fail the same way.*too low", rt.fails(4, "check", write(source), "nan"))
    assert "not run" in rt.fails(4, "check", "input.mlir", "nan", "--no-checks")
    report = rt("check", "input.mlir", -10000, *LOSSY, status=1)
    assert re.match("The tested code fails: .*too low.*The reference succeeds", report, re.DOTALL)
    assert "argument 0" in rt.fails(2, "check", "input.mlir", "i8(1)")
    assert "nothing to compare" in rt.fails(2, "check", write("func.func @main() { return }"))


def test_the_probe_option_returns_values_in_order(rt, write):
    probed = ["run", write(MATMUL), "ones", "ones", "zeros", "--probe"]
    assert rt(*probed, "f:0:2") == "".join(f"{np.full((3, 3), n)}\n" for n in [36, 2, 6])
    assert "input.mlir:5:14: remark: probe 1: " in rt.fails(0, *probed, "f:1:1")
    assert "FUNCTION:FIRST:COUNT" in rt.fails(3, *probed, "f")
    assert "@g" in rt.fails(3, *probed, "g:0:1")
