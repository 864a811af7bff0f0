"""Ops that rt-import reduces to the core give NumPy's values."""

import ml_dtypes
import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

import libruntime as rt


def numbers(*shape, dtype=np.int32):
    return np.arange(np.prod(shape), dtype=dtype).reshape(shape)


def softmax(x, axis):
    with np.errstate(invalid="ignore"):
        weights = np.exp(x - x.max(axis, keepdims=True, initial=-np.inf))
        return weights / weights.sum(axis, keepdims=True)


def softmax_source(type_, axis):
    return f"""
      func.func @f(%x: {type_}) -> {type_} {{
        %y = linalg.softmax dimension({axis}) ins(%x : {type_}) outs(%x : {type_}) -> {type_}
        return %y : {type_}
      }}"""


@pytest.mark.parametrize("axis", [0, 1])
def test_softmax_of_special_values_and_empty_shapes(compile_f, axis):
    f = compile_f(softmax_source("tensor<?x?xf32>", axis))
    inf, nan = np.inf, np.nan
    rows = [[1, 2, 3], [-inf, 0, -inf], [-inf] * 3, [1e30, 0, 1e30], [-1e4, -1e4, -9999]]
    for x in [np.float32(rows), np.float32([[nan, 1], [2, 3]]), np.ones((0, 3), np.float32)]:
        assert_allclose(f(x), softmax(x.astype(np.float64), axis), rtol=1e-6)


def test_softmax_in_bf16_sums_past_256(compile_f):
    y = compile_f(softmax_source("tensor<1024xbf16>", 0))(np.zeros(1024, ml_dtypes.bfloat16))
    assert_array_equal(y.astype(np.float32), np.full(1024, 1 / 1024))


def test_softmax_on_buffers_in_place(compile_f):
    f = compile_f("""
      func.func @f(%x: memref<?x5xf64>) {
        linalg.softmax dimension(1) ins(%x : memref<?x5xf64>) outs(%x : memref<?x5xf64>)
        return
      }""")
    x = numbers(3, 5, dtype=np.float64) ** 0.5
    expected = softmax(x, 1)
    f(x)
    assert_allclose(x, expected, rtol=1e-13)


@pytest.mark.parametrize(
    ("plain", "packed", "tiles"),
    [("7x10x2", "3x2x4x4x2", "4, 2"), ("?x?x2", "?x2x?x?x2", "%tile, 2")],
)
def test_pack_and_unpack(compile_f, plain, packed, tiles):
    plain, packed = f"tensor<{plain}xi32>", f"tensor<{packed}xi32>"
    layout = f"outer_dims_perm = [1, 2, 0] inner_dims_pos = [1, 0] inner_tiles = [{tiles}]"
    f = compile_f(f"""
      func.func @f(%x: {plain}, %room: {packed}, %tile: index) -> ({packed}, {plain}) {{
        %pad = arith.constant -1 : i32
        %p = linalg.pack %x padding_value(%pad : i32) {layout} into %room : {plain} -> {packed}
        %u = linalg.unpack %p {layout} into %x : {packed} -> {plain}
        return %p, %u : {packed}, {plain}
      }}""")
    x = numbers(7, 10, 2)
    padded = np.pad(x, [(0, 1), (0, 2), (0, 0)], constant_values=-1)
    expected = padded.reshape(4, 2, 3, 4, 2).transpose(2, 4, 0, 3, 1)
    result, back = f(x, np.zeros(expected.shape, np.int32), 4)
    assert_array_equal(result, expected)
    assert_array_equal(back, x)


def test_winograd_convolution(compile_f):
    f = compile_f("""
      func.func @f(%x: tensor<1x6x6x2xf32>, %w: tensor<3x3x3x2xf32>) -> tensor<1x4x4x3xf32> {
        %we = tensor.empty() : tensor<6x6x2x3xf32>
        %wt = linalg.winograd_filter_transform fmr(F_4_3) ins(%w : tensor<3x3x3x2xf32>)
            outs(%we : tensor<6x6x2x3xf32>) -> tensor<6x6x2x3xf32>
        %xe = tensor.empty() : tensor<6x6x1x1x1x2xf32>
        %xt = linalg.winograd_input_transform fmr(F_4_3) ins(%x : tensor<1x6x6x2xf32>)
            outs(%xe : tensor<6x6x1x1x1x2xf32>) -> tensor<6x6x1x1x1x2xf32>
        %a = tensor.collapse_shape %xt [[0, 1], [2, 3, 4], [5]]
            : tensor<6x6x1x1x1x2xf32> into tensor<36x1x2xf32>
        %b = tensor.collapse_shape %wt [[0, 1], [2], [3]]
            : tensor<6x6x2x3xf32> into tensor<36x2x3xf32>
        %zeros = arith.constant dense<0.0> : tensor<36x1x3xf32>
        %c = linalg.batch_matmul ins(%a, %b : tensor<36x1x2xf32>, tensor<36x2x3xf32>)
            outs(%zeros : tensor<36x1x3xf32>) -> tensor<36x1x3xf32>
        %ct = tensor.expand_shape %c [[0, 1], [2, 3, 4], [5]] output_shape [6, 6, 1, 1, 1, 3]
            : tensor<36x1x3xf32> into tensor<6x6x1x1x1x3xf32>
        %start = arith.constant dense<0.0> : tensor<1x4x4x3xf32>
        %y = linalg.winograd_output_transform fmr(F_4_3) ins(%ct : tensor<6x6x1x1x1x3xf32>)
            outs(%start : tensor<1x4x4x3xf32>) -> tensor<1x4x4x3xf32>
        return %y : tensor<1x4x4x3xf32>
      }""")
    random = np.random.default_rng(0)
    x, w = random.random((1, 6, 6, 2), np.float32), random.random((3, 3, 3, 2), np.float32)
    windows = np.lib.stride_tricks.sliding_window_view(x, (3, 3), (1, 2))
    assert_allclose(f(x, w), np.einsum("nhwcij,fijc->nhwf", windows, w), rtol=1e-4)


def test_concat_generate_and_splat(compile_f):
    f = compile_f("""
      func.func @f(%x: tensor<2x?xindex>, %n: index) -> tensor<2x?xindex> {
        %same = tensor.splat %n[%n] : tensor<2x?xindex>
        %sums = tensor.generate %n {
        ^bb0(%i: index, %j: index):
          %sum = arith.addi %i, %j : index
          tensor.yield %sum : index
        } : tensor<2x?xindex>
        %y = tensor.concat dim(1) %same, %x, %sums
            : (tensor<2x?xindex>, tensor<2x?xindex>, tensor<2x?xindex>) -> tensor<2x?xindex>
        return %y : tensor<2x?xindex>
      }""")
    x = numbers(2, 3, dtype=np.int64)
    for n in [0, 4]:
        assert_array_equal(f(x, n), np.hstack([np.full((2, n), n), x, np.indices((2, n)).sum(0)]))


@pytest.mark.parametrize(("compact", "shape"), [("?x4", (2, 4)), ("?x1x4x1", (2, 1, 4, 1))])
def test_gather_and_scatter(compile_f, compact, shape):
    large, indices, compact = "tensor<3x4x5xi32>", "tensor<?x2xi32>", f"tensor<{compact}xi32>"
    f = compile_f(f"""
      func.func @f(%x: {large}, %at: {indices}) -> ({compact}, {large}) {{
        %g = tensor.gather %x[%at] gather_dims([0, 2]) : ({large}, {indices}) -> {compact}
        %twice = arith.addi %g, %g : {compact}
        %s = tensor.scatter %twice into %x[%at] scatter_dims([0, 2]) unique
            : ({compact}, {large}, {indices}) -> {large}
        return %g, %s : {compact}, {large}
      }}""")
    x, at = numbers(3, 4, 5), np.int32([[2, 1], [0, 4]])
    gathered, scattered = f(x, at)
    assert_array_equal(gathered, x[at[:, 0], :, at[:, 1]].reshape(shape))
    x[at[:, 0], :, at[:, 1]] *= 2
    assert_array_equal(scattered, x)
    with pytest.raises(rt.Error, match="out of bounds"):
        f(x, np.int32([[3, 0]]))


@pytest.mark.parametrize("sizes", ["3x2", "?x?"])
def test_reshape_of_a_strided_slice(compile_f, sizes):
    result = f"tensor<{sizes}xi32>"
    f = compile_f(f"""
      func.func @f(%x: tensor<4x6xi32>) -> {result} {{
        %s = tensor.extract_slice %x[1, 0] [2, 3] [1, 2] : tensor<4x6xi32> to tensor<2x3xi32>
        %shape = arith.constant dense<[3, 2]> : tensor<2xi64>
        %y = tensor.reshape %s(%shape) : (tensor<2x3xi32>, tensor<2xi64>) -> {result}
        return %y : {result}
      }}""")
    assert_array_equal(f(numbers(4, 6)), numbers(4, 6)[1:3, ::2].reshape(3, 2))


def test_elementwise_ops_on_tensors(compile_f):
    f = compile_f("""
      func.func @f(%x: tensor<?xf32>, %y: tensor<?xf32>) -> (tensor<?xf32>, tensor<?xui32>) {
        %less = arith.cmpf olt, %x, %y : tensor<?xf32>
        %size = math.absf %x : tensor<?xf32>
        %z = arith.select %less, %size, %y : tensor<?xi1>, tensor<?xf32>
        %bits = tensor.bitcast %z : tensor<?xf32> to tensor<?xui32>
        return %z, %bits : tensor<?xf32>, tensor<?xui32>
      }""")
    x, y = np.float32([-3, 2, -1]), np.float32([0, -5, -2])
    z, bits = f(x, y)
    assert_array_equal(z, np.where(x < y, abs(x), y))
    assert_array_equal(bits, z.view(np.uint32))
    with pytest.raises(rt.Error):
        f(x, y[:2])


@pytest.mark.parametrize(
    ("element", "literal", "value"),
    [("f32", "1.5", 1.5), ("ui8", "200", 200), ("complex<f32>", "(1.0, 2.0)", 1 + 2j)],
)
def test_large_splat_takes_no_room_in_the_module(pipeline, element, literal, value):
    type_ = f"tensor<1000x1000x{element}>"
    source = f"""
      func.func @f() -> {type_} {{
        %c = arith.constant dense<{literal}> : {type_}
        return %c : {type_}
      }}"""
    module = rt.compile(source, pipeline=pipeline)
    assert len(module.to_bytes()) < 100_000
    assert_array_equal(module["f"](), np.full((1000, 1000), value))


def test_affine_loop_carries_a_tensor(compile_f):
    f = compile_f("""
      func.func @f(%x: tensor<4xindex>) -> tensor<4xindex> {
        %y = affine.for %i = 1 to 3 iter_args(%t = %x) -> tensor<4xindex> {
          %u = tensor.insert %i into %t[%i] : tensor<4xindex>
          affine.yield %u : tensor<4xindex>
        }
        return %y : tensor<4xindex>
      }""")
    assert_array_equal(f(np.full(4, 9)), [9, 1, 2, 9])


@pytest.mark.parametrize(
    "pipeline", ["default", "reference", "one-shot-bufferize{bufferize-function-boundaries}"]
)
def test_ml_program_globals_hold_values(pipeline):
    source = """
      ml_program.global private mutable @state(dense<1> : tensor<2xi32>) : tensor<2xi32>
      ml_program.global private @step(dense<[1, 2]> : tensor<2xi32>) : tensor<2xi32>
      ml_program.global private mutable @calls(0 : i64) : i64
      func.func @f() -> (tensor<2xi32>, tensor<2xi32>, i64) {
        %old = ml_program.global_load @state : tensor<2xi32>
        %step = ml_program.global_load_const @step : tensor<2xi32>
        %new = linalg.add ins(%old, %step : tensor<2xi32>, tensor<2xi32>)
            outs(%old : tensor<2xi32>) -> tensor<2xi32>
        ml_program.global_store @state = %new : tensor<2xi32>
        %calls = ml_program.global_load @calls : i64
        %one = arith.constant 1 : i64
        %more = arith.addi %calls, %one : i64
        ml_program.global_store @calls = %more : i64
        return %old, %new, %calls : tensor<2xi32>, tensor<2xi32>, i64
      }"""
    f = rt.compile(source, pipeline=pipeline)["f"]
    for call in range(3):
        old, new, calls = f()
        assert_array_equal([old, new], [[1 + call, 1 + 2 * call], [2 + call, 3 + 2 * call]])
        assert calls == call


def test_buffer_with_a_tiled_layout(compile_f):
    f = compile_f("""
      !tiled = memref<4x4xi32, affine_map<(i, j) -> (i floordiv 2, j floordiv 2, i mod 2, j mod 2)>>
      func.func @f(%x: memref<4x4xi32>) {
        %tiles = memref.alloc() : !tiled
        affine.parallel (%i, %j) = (0, 0) to (4, 4) {
          %v = affine.load %x[%i, %j] : memref<4x4xi32>
          affine.store %v, %tiles[%j, %i] : !tiled
        }
        affine.parallel (%i, %j) = (0, 0) to (4, 4) {
          %v = affine.load %tiles[%i, %j] : !tiled
          affine.store %v, %x[%i, %j] : memref<4x4xi32>
        }
        return
      }""")
    x = numbers(4, 4)
    f(x)
    assert_array_equal(x, numbers(4, 4).T)


def test_shape_dialect(compile_f):
    f = compile_f("""
      func.func @f(%x: tensor<?x?xf32>, %y: tensor<?xf32>) -> (tensor<?xindex>, index) {
        %a = shape.shape_of %x : tensor<?x?xf32> -> tensor<2xindex>
        %b = shape.shape_of %y : tensor<?xf32> -> tensor<1xindex>
        %fits = shape.cstr_broadcastable %a, %b : tensor<2xindex>, tensor<1xindex>
        %both = shape.assuming %fits -> tensor<?xindex> {
          %s = shape.broadcast %a, %b : tensor<2xindex>, tensor<1xindex> -> tensor<?xindex>
          shape.assuming_yield %s : tensor<?xindex>
        }
        %count = shape.num_elements %both : tensor<?xindex> -> index
        return %both, %count : tensor<?xindex>, index
      }""")
    shape, count = f(np.ones((3, 1), np.float32), np.ones(5, np.float32))
    assert (list(shape), count) == ([3, 5], 15)
    with pytest.raises(rt.Error, match="broadcastable"):
        f(np.ones((3, 2), np.float32), np.ones(5, np.float32))


def test_tosa(compile_f):
    f = compile_f("""
      func.func @f(%a: tensor<1x?x3xf32>, %b: tensor<1x3x2xf32>) -> tensor<?xf32> {
        %zero = "tosa.const"() {values = dense<0.0> : tensor<1xf32>} : () -> tensor<1xf32>
        %bias = "tosa.const"() {values = dense<[[[1.0, -20.0]]]> : tensor<1x1x2xf32>}
            : () -> tensor<1x1x2xf32>
        %p = tosa.matmul %a, %b, %zero, %zero
            : (tensor<1x?x3xf32>, tensor<1x3x2xf32>, tensor<1xf32>, tensor<1xf32>)
            -> tensor<1x?x2xf32>
        %s = tosa.add %p, %bias : (tensor<1x?x2xf32>, tensor<1x1x2xf32>) -> tensor<1x?x2xf32>
        %r = tosa.clamp %s {min_val = 0.0 : f32, max_val = 50.0 : f32}
            : (tensor<1x?x2xf32>) -> tensor<1x?x2xf32>
        %flat = tosa.const_shape {values = dense<-1> : tensor<1xindex>} : () -> !tosa.shape<1>
        %y = tosa.reshape %r, %flat : (tensor<1x?x2xf32>, !tosa.shape<1>) -> tensor<?xf32>
        return %y : tensor<?xf32>
      }""")
    a, b = numbers(1, 4, 3, dtype=np.float32), numbers(1, 3, 2, dtype=np.float32)
    assert_array_equal(f(a, b), np.clip(a @ b + [1, -20], 0, 50).ravel())


@pytest.mark.parametrize(
    ("parameters", "scale", "zero", "limits"),
    [
        ("i8:f32, 0.5:3", 0.5, 3, (-128, 127)),
        ("u8<1:200>:f32, 2.0:128", 2, 128, (1, 200)),
        ("i8:f32:0, {0.5:1, 4.0:-2}", [[0.5], [4]], [[1], [-2]], (-128, 127)),
        (
            "i8:f32:{0:1, 1:2}, {{1.0, 2.0}, {4.0, 0.5}}",
            [[1, 1, 2, 2], [4, 4, 0.5, 0.5]],
            0,
            (-128, 127),
        ),
    ],
)
def test_quantization_rounds_and_clamps(compile_f, parameters, scale, zero, limits):
    real, quantized = "tensor<2x4xf32>", f"tensor<2x4x!quant.uniform<{parameters}>>"
    f = compile_f(f"""
      func.func @f(%x: {real}) -> (tensor<2x4xi8>, {real}) {{
        %q = quant.qcast %x : {real} to {quantized}
        %stored = quant.scast %q : {quantized} to tensor<2x4xi8>
        %y = quant.dcast %q : {quantized} to {real}
        return %stored, %y : tensor<2x4xi8>, {real}
      }}""")
    x = np.float32([[1.7, -1.7, 3000, 1.25], [-3000, 2, 6, 0.75]])
    expected = np.clip(np.rint(x / scale) + zero, *limits)
    stored, y = f(x)
    assert_array_equal(stored, expected.astype(np.int32).astype(np.int8))
    assert_array_equal(y, (expected - zero) * scale)
