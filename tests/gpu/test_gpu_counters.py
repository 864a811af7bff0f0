"""What the gfx942 interpreter counts shows that the kernels are made for a GPU."""

import numpy as np

import libruntime as rt
import reference
from helpers import TESTS, same
from test_kernels import data

LINE_BYTES = 64


def compile_f(source):
    (function,) = rt.Context(device="rocm:0", cache=False).compile(source).values()
    return function


def test_matmul_loads_a_sixteenth_of_the_naive_bytes_at_most(measure):
    t = "tensor<256x256xf32>"
    f = compile_f(f"""
      func.func @f(%a: {t}, %b: {t}, %c: {t}) -> {t} {{
        %r = linalg.matmul ins(%a, %b : {t}, {t}) outs(%c : {t}) -> {t}
        return %r : {t}
      }}""")
    a, b, c = (data((256, 256), seed=seed) for seed in range(3))
    result, counts = measure(f, a, b, c)
    same(result, a @ b + c)
    assert a.nbytes + b.nbytes <= counts.loaded_bytes <= 2 * 256**3 * 4 / 16


def test_transpose_is_coalesced_on_both_sides(measure):
    f = compile_f("""
      func.func @f(%x: tensor<256x512xf32>) -> tensor<512x256xf32> {
        %e = tensor.empty() : tensor<512x256xf32>
        %r = linalg.transpose ins(%x : tensor<256x512xf32>) outs(%e : tensor<512x256xf32>) permutation = [1, 0]
        return %r : tensor<512x256xf32>
      }""")
    # The device's copy of an array is aligned as the array is.
    numbers = np.arange(256 * 512 + LINE_BYTES, dtype=np.float32)
    x = numbers[-numbers.ctypes.data % LINE_BYTES // 4 :][: 256 * 512].reshape(256, 512)
    result, counts = measure(f, x)
    same(result, x.T)
    assert counts.load_transactions == counts.store_transactions == x.nbytes / LINE_BYTES


def test_one_long_reduction_uses_many_workgroups(measure):
    f = compile_f("""
      func.func @f(%x: tensor<?xf32>, %start: tensor<f32>) -> tensor<f32> {
        %r = linalg.reduce { arith.addf } ins(%x : tensor<?xf32>) outs(%start : tensor<f32>) dimensions = [0]
        return %r : tensor<f32>
      }""")
    x = data((1 << 20,))
    result, counts = measure(f, x, np.array(5, np.float32))
    assert result == x.sum() + 5
    assert counts.workgroups >= 64


def test_softmax_is_one_launch(measure):
    x, y = data((1024, 64)), np.empty((1024, 64), np.float32)
    _, counts = measure(compile_f(TESTS / "workloads" / "softmax_gpu.mlir"), x, y)
    np.testing.assert_allclose(y, reference.softmax(x), rtol=1e-5)
    assert counts.launches == 1


def test_intermediates_and_constants_stay_on_the_device(measure):
    t = "tensor<64x64xf32>"
    w, x = data((64, 64)), data((64, 64), seed=1)
    f = compile_f(f"""
      func.func @f(%x: {t}) -> {t} {{
        %w = arith.constant dense<"0x{w.tobytes().hex()}"> : {t}
        %hidden = linalg.matmul ins(%x, %w : {t}, {t}) outs(%x : {t}) -> {t}
        %r = linalg.matmul ins(%hidden, %w : {t}, {t}) outs(%x : {t}) -> {t}
        return %r : {t}
      }}""")
    f(x)
    result, counts = measure(f, x)
    same(result, (x @ w + x) @ w + x)
    assert counts.launches >= 2
    assert counts.waits == 1
    assert x.nbytes <= counts.bytes_to_device < 2 * x.nbytes
    assert x.nbytes <= counts.bytes_to_host < 2 * x.nbytes
