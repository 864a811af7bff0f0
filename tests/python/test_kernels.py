"""The tuned CPU path against NumPy, on sizes that divide no tile. Data are small integers, so every
order of summation gives the same bits."""

import numpy as np
import pytest

import libruntime as rt
from helpers import NAMES, data, type_of


def constant(array):
    return f'arith.constant dense<"0x{array.tobytes().hex()}"> : {type_of(array)}'


def affine_map(loops, indices):
    return f"affine_map<({', '.join(loops)}) -> ({', '.join(indices)})>"


def contraction(spec, a, b, c, *, dynamic=False, weights=False):
    """c + einsum(spec, a, b), then max(., 0); with `weights`, b is a constant."""
    inputs, output = spec.split("->")
    loops = sorted(set(inputs) - {","})
    maps = ", ".join(affine_map(loops, part) for part in [*inputs.split(","), output])
    ta, tb, tc = type_of(a, dynamic), type_of(b, dynamic and not weights), type_of(c, dynamic)
    element = NAMES[c.dtype.name]
    integer = c.dtype.kind == "i"
    same = affine_map(output, output)
    return f"""
    func.func @f(%a: {ta}, %given: {tb}, %c: {tc}) -> {tc} {{
      {f"%b = {constant(b)}" if weights else f"%b = tensor.cast %given : {tb} to {tb}"}
      %zero = arith.constant {"0" if integer else "0.0"} : {element}
      %sum = linalg.contract indexing_maps = [{maps}] ins(%a, %b : {ta}, {tb})
          outs(%c : {tc}) -> {tc}
      %y = linalg.generic {{indexing_maps = [{same}],
                            iterator_types = [{", ".join(['"parallel"'] * len(output))}]}}
          outs(%sum : {tc}) {{
      ^bb0(%x: {element}):
        %r = arith.{"maxsi" if integer else "maximumf"} %x, %zero : {element}
        linalg.yield %r : {element}
      }} -> {tc}
      return %y : {tc}
    }}"""


def operands(spec, sizes, inputs=np.float32, result=np.float32):
    parts = spec.replace("->", ",").split(",")
    shapes = [tuple(sizes[loop] for loop in part) for part in parts]
    return [
        data(s, t, i) for i, (s, t) in enumerate(zip(shapes, [inputs, inputs, result], strict=True))
    ]


def expected_contraction(spec, a, b, c):
    product = np.einsum(spec, a.astype(np.float64), b.astype(np.float64), optimize=True)
    return np.maximum(c + product, 0).astype(c.dtype)


LAYOUTS = ["mk,kn->mn", "mk,nk->mn", "km,kn->mn", "km,nk->nm", "bmk,bkn->bmn", "mbk,kn->nbm"]


@pytest.mark.parametrize("spec", LAYOUTS)
@pytest.mark.parametrize("mode", [{}, {"weights": True}])
def test_static_contraction(spec, mode):
    a, b, c = operands(spec, {"b": 3, "m": 277, "n": 75, "k": 601})
    f = rt.compile(contraction(spec, a, b, c, **mode))["f"]
    for threads in (1, 3):
        np.testing.assert_array_equal(
            f(a, b, c, threads=threads), expected_contraction(spec, a, b, c)
        )


@pytest.mark.parametrize("spec", [*LAYOUTS, "mk,k->m", "k,kn->n"])
def test_dynamic_contraction(spec):
    f = rt.compile(contraction(spec, *operands(spec, dict.fromkeys("bmnk", 2)), dynamic=True))["f"]
    sizes = [
        (1, 1, 1),
        (7, 17, 5),
        (32, 16, 128),
        (31, 32, 127),
        (33, 33, 129),
        (0, 3, 4),
        (3, 0, 4),
        (9, 11, 0),
        (1031, 19, 530),
        (5, 1301, 1100),
    ]
    for m, n, k in sizes:
        a, b, c = operands(spec, {"b": 2, "m": m, "n": n, "k": k})
        for threads in (1, 3):
            result = f(a, b, c, threads=threads)
            np.testing.assert_array_equal(result, expected_contraction(spec, a, b, c))


@pytest.mark.parametrize(
    ("inputs", "result"),
    [
        (np.float64, np.float64),
        (np.int8, np.int32),
        (np.float16, np.float32),
        (np.float16, np.float16),
    ],
)
def test_contraction_types(inputs, result):
    a, b, c = operands(LAYOUTS[1], {"m": 45, "n": 39, "k": 131}, inputs, result)
    for weights in (False, True):
        f = rt.compile(contraction(LAYOUTS[1], a, b, c, weights=weights))["f"]
        np.testing.assert_array_equal(f(a, b, c), expected_contraction(LAYOUTS[1], a, b, c))


@pytest.mark.parametrize("spec", [*LAYOUTS[:4], "mk,k->m", "k,kn->n"])
def test_tiles_for_wider_vectors(spec):
    """The kernels that are made for AVX-512, lowered for this CPU, whichever it is."""
    a, b, c = operands(spec, {"m": 101, "n": 147, "k": 803})
    kernels = rt.dump(contraction(spec, a, b, c), "rt-cpu", target="cpu:x86-64-v4")
    assert "vector<16xf32>" in kernels
    f = rt.compile(kernels, pipeline="reference")["f"]
    np.testing.assert_array_equal(f(a, b, c), expected_contraction(spec, a, b, c))


def test_strict_fp_sums_in_order():
    random = np.random.default_rng(0)
    a, b = (random.standard_normal(shape, np.float32) for shape in [(13, 301), (301, 37)])
    expected = np.zeros((13, 37), np.float32)
    f = rt.compile(contraction(LAYOUTS[0], a, b, expected), strict_fp=True)["f"]
    result = f(a, b, expected)
    for k in range(301):
        expected += a[:, k, None] * b[k]
    np.testing.assert_array_equal(result, np.maximum(expected, 0))


@pytest.mark.parametrize("layout", ["nchw_fchw", "nhwc_hwcf", "nhwc_fhwc"])
@pytest.mark.parametrize(("stride", "dilation"), [(1, 1), (2, 3)])
@pytest.mark.parametrize("weights", [False, True])
def test_convolution(layout, stride, dilation, weights):
    x, w = data((2, 67, 23, 29)), data((21, 67, 3, 3))
    span = 2 * dilation + 1
    windows = np.lib.stride_tricks.sliding_window_view(x, (span, span), axis=(2, 3))
    taps = windows[:, :, ::stride, ::stride, ::dilation, ::dilation]
    image, filters = layout.split("_")
    expected = np.einsum(f"nchwij,fcij->{image.replace('c', 'f')}", taps, w, optimize=True)
    x = np.ascontiguousarray(np.einsum(f"nchw->{image}", x))
    w = np.ascontiguousarray(np.einsum(f"fchw->{filters}", w))
    tx, tw, ty = type_of(x), type_of(w), type_of(expected)
    source = f"""
    func.func @f(%x: {tx}, %given: {tw}, %start: {ty}) -> {ty} {{
      %known = {constant(w)}
      %y = linalg.conv_2d_{layout}
          {{strides = dense<{stride}> : vector<2xi64>, dilations = dense<{dilation}> : vector<2xi64>}}
          ins(%x, {"%known" if weights else "%given"} : {tx}, {tw}) outs(%start : {ty}) -> {ty}
      return %y : {ty}
    }}"""
    result = rt.compile(source, threads=2)["f"](x, w, np.ones_like(expected))
    np.testing.assert_array_equal(result, expected + 1)


@pytest.mark.parametrize("axes", [(0,), (1,), (2,), (0, 2), (0, 1, 2)])
@pytest.mark.parametrize(("op", "oracle"), [("addf", np.add), ("maximumf", np.maximum)])
def test_reduction(axes, op, oracle):
    result_type = type_of(data((2,) * (3 - len(axes))), dynamic=True)
    source = f"""
    func.func @f(%x: tensor<?x?x?xf32>, %start: {result_type}) -> {result_type} {{
      %y = linalg.reduce {{ arith.{op} }} ins(%x : tensor<?x?x?xf32>) outs(%start : {result_type})
          dimensions = {list(axes)}
      return %y : {result_type}
    }}"""
    f = rt.compile(source, threads=2)["f"]
    for shape in [(1, 1, 1), (3, 5, 7), (2, 0, 9), (37, 41, 701)]:
        x = data(shape) - 4
        start = np.full(np.delete(shape, axes), -5, np.float32)
        np.testing.assert_array_equal(f(x, start), oracle.reduce(x, axes, initial=-5))


@pytest.mark.parametrize("axis", [0, 1, 2])
def test_softmax(axis):
    t = "tensor<?x?x?xf32>"
    source = f"""
    func.func @f(%x: {t}) -> {t} {{
      %y = linalg.softmax dimension({axis}) ins(%x : {t}) outs(%x : {t}) -> {t}
      return %y : {t}
    }}"""
    f = rt.compile(source, threads=2)["f"]
    for shape in [(1, 1, 1), (3, 131, 67), (5, 3, 4099)]:
        x = data(shape) * 3
        powers = np.exp(x.astype(np.float64))
        np.testing.assert_allclose(f(x), powers / powers.sum(axis, keepdims=True), rtol=1e-5)


@pytest.mark.parametrize("dtype", [np.int8, np.float32, np.float64])
def test_transpose(dtype):
    t = type_of(data((2, 2, 2), dtype), dynamic=True)
    source = f"""
    func.func @f(%x: {t}, %room: {t}) -> {t} {{
      %y = linalg.transpose ins(%x : {t}) outs(%room : {t}) permutation = [2, 0, 1]
      return %y : {t}
    }}"""
    f = rt.compile(source, threads=2)["f"]
    for shape in [(1, 2, 3), (3, 267, 77)]:
        x = data(shape, dtype)
        np.testing.assert_array_equal(f(x, data(np.roll(shape, 1), dtype)), x.transpose(2, 0, 1))


def test_overlapping_views_run_in_order():
    view = "memref<100xf32, strided<[1], offset: ?>>"
    source = f"""
    func.func @f(%m: memref<300xf32>, %to: index) {{
      %from = arith.constant 100 : index
      %a = memref.subview %m[%from] [100] [1] : memref<300xf32> to {view}
      %b = memref.subview %m[%to] [100] [1] : memref<300xf32> to {view}
      linalg.add ins(%a, %a : {view}, {view}) outs(%b : {view})
      return
    }}"""
    f = rt.compile(source)["f"]
    for to in (0, 1, 99, 100, 103, 199, 200):
        memory = data((300,))
        expected = memory.copy()
        for i in range(100):
            expected[to + i] = 2 * expected[100 + i]
        f(memory, to)
        np.testing.assert_array_equal(memory, expected)


def test_window_that_leaves_input_over():
    """One output position: the input is longer than the window, and must stay so."""
    source = """
    func.func @f(%x: tensor<5x?xf32>, %w: tensor<5x?xf32>) -> tensor<5x1xf32> {
      %start = arith.constant dense<0.0> : tensor<5x1xf32>
      %y = linalg.generic {
          indexing_maps = [affine_map<(c, i, k) -> (c, i * 2 + k)>, affine_map<(c, i, k) -> (c, k)>,
                           affine_map<(c, i, k) -> (c, i)>],
          iterator_types = ["parallel", "parallel", "reduction"]}
          ins(%x, %w : tensor<5x?xf32>, tensor<5x?xf32>) outs(%start : tensor<5x1xf32>) {
      ^bb0(%a: f32, %b: f32, %sum: f32):
        %product = arith.mulf %a, %b : f32
        %next = arith.addf %sum, %product : f32
        linalg.yield %next : f32
      } -> tensor<5x1xf32>
      return %y : tensor<5x1xf32>
    }"""
    x, w = data((5, 8)), data((5, 7))
    expected = (x[:, :7] * w).sum(axis=1, keepdims=True)
    np.testing.assert_array_equal(rt.compile(source)["f"](x, w), expected)


def test_size_of_a_result_whose_index_is_constant():
    source = """
    func.func @f(%x: tensor<5xf32>, %start: tensor<?x5xf32>) -> index {
      %y = linalg.generic {indexing_maps = [affine_map<(i) -> (i)>, affine_map<(i) -> (0, i)>],
                           iterator_types = ["parallel"]}
          ins(%x : tensor<5xf32>) outs(%start : tensor<?x5xf32>) {
      ^bb0(%a: f32, %unused: f32):
        %negated = arith.negf %a : f32
        linalg.yield %negated : f32
      } -> tensor<?x5xf32>
      %first = arith.constant 0 : index
      %rows = tensor.dim %y, %first : tensor<?x5xf32>
      return %rows : index
    }"""
    assert rt.compile(source)["f"](data((5,)), data((3, 5))) == 3
