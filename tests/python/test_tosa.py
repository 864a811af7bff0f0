"""TOSA's ops against the specification, with static and with dynamic sizes."""

import numpy as np
import pytest

import libruntime as rt
import tosa_spec as spec
from helpers import f32, i32, same
from tosa_cases import CASES, assert_matches, sample


@pytest.mark.parametrize("group", CASES)
def test_ops(group, pipeline):
    # Each case has static sizes under one pipeline, and dynamic ones under the other.
    cases = CASES[group]
    functions = [
        case.function(f"{case.op}_{i}", dynamic=i % 2 == (pipeline == "default"))
        for i, case in enumerate(cases)
    ]
    module = rt.compile("".join(functions), pipeline=pipeline)
    for case, function in zip(cases, module.values(), strict=True):
        try:
            assert_matches(case, function(*case.arguments))
        except AssertionError as error:
            raise AssertionError(f"{function!r}: {error}") from None


def test_sizes_that_are_one_at_run_time(compile_f):
    f = compile_f("""
      func.func @f(%a: tensor<?x?xi32>, %b: tensor<?x3xi32>) -> tensor<?x3xi32> {
        %d = tosa.sub %a, %b : (tensor<?x?xi32>, tensor<?x3xi32>) -> tensor<*xi32>
        %r = tosa.add %d, %d : (tensor<*xi32>, tensor<*xi32>) -> tensor<?x3xi32>
        return %r : tensor<?x3xi32>
      }""")
    x = sample(np.int32, 4, 3, limit=99)
    for a, b in [(x, -x), (x[:1], x), (x[:, :1], x[1:2]), (x[:0], x[:1])]:
        same(f(a, b), 2 * (a - b))
    with pytest.raises(rt.Error, match="tosa.sub: size mismatch"):
        f(x, x[:2])


def test_control_flow_and_variables(pipeline):
    module = rt.compile(
        """
      tosa.variable @total = dense<[10, 20]> : tensor<2xi32>
      func.func @accumulate(%x: tensor<2xi32>, %negate: tensor<i1>) -> tensor<2xi32> {
        %old = tosa.variable_read @total : tensor<2xi32>
        %new = "tosa.cond_if"(%negate, %old, %x) ({
        ^bb0(%a: tensor<2xi32>, %b: tensor<2xi32>):
          %r = tosa.sub %a, %b : (tensor<2xi32>, tensor<2xi32>) -> tensor<2xi32>
          tosa.yield %r : tensor<2xi32>
        }, {
        ^bb0(%a: tensor<2xi32>, %b: tensor<2xi32>):
          %r = tosa.add %a, %b : (tensor<2xi32>, tensor<2xi32>) -> tensor<2xi32>
          tosa.yield %r : tensor<2xi32>
        }) : (tensor<i1>, tensor<2xi32>, tensor<2xi32>) -> tensor<2xi32>
        tosa.variable_write @total, %new : tensor<2xi32>
        return %old : tensor<2xi32>
      }
      func.func @double_past(%x: tensor<?xi32>, %limit: tensor<1xi32>) -> tensor<?xi32> {
        %r = "tosa.while_loop"(%x) ({
        ^bb0(%a: tensor<?xi32>):
          %sum = tosa.reduce_sum %a {axis = 0 : i32} : (tensor<?xi32>) -> tensor<1xi32>
          %more = tosa.greater %limit, %sum : (tensor<1xi32>, tensor<1xi32>) -> tensor<1xi1>
          tosa.yield %more : tensor<1xi1>
        }, {
        ^bb0(%a: tensor<?xi32>):
          %twice = tosa.concat %a, %a {axis = 0 : i32} : (tensor<?xi32>, tensor<?xi32>) -> tensor<?xi32>
          tosa.yield %twice : tensor<?xi32>
        }) : (tensor<?xi32>) -> tensor<?xi32>
        return %r : tensor<?xi32>
      }""",
        pipeline=pipeline,
    )
    seen = [
        module["accumulate"](i32([1, 2]), negate).tolist() for negate in (False, False, True, True)
    ]
    assert seen == [[10, 20], [11, 22], [12, 24], [11, 22]]
    same(module["double_past"](i32([1, 2]), [10]), i32([1, 2] * 4))


def test_shape_arithmetic(compile_f):
    f = compile_f("""
      !one = !tosa.shape<1>
      func.func @f(%x: tensor<?x?xf32>) -> tensor<?x?xf32> {
        %rows = tosa.dim %x {axis = 0 : i32} : (tensor<?x?xf32>) -> !one
        %columns = tosa.dim %x {axis = 1 : i32} : (tensor<?x?xf32>) -> !one
        %two = tosa.const_shape {values = dense<2> : tensor<1xindex>} : () -> !one
        %more = tosa.mul_shape %rows, %two : (!one, !one) -> !one
        %fewer = tosa.div_floor_shape %columns, %two : (!one, !one) -> !one
        %shape = tosa.concat_shape %more, %fewer : (!one, !one) -> !tosa.shape<2>
        %r = tosa.reshape %x, %shape : (tensor<?x?xf32>, !tosa.shape<2>) -> tensor<?x?xf32>
        return %r : tensor<?x?xf32>
      }""")
    x = sample(np.float32, 3, 4)
    same(f(x), x.reshape(6, 2))
    with pytest.raises(rt.Error, match="tosa.reshape: size mismatch"):
        f(x.T)


def test_sixteen_bit_layer_with_a_48_bit_sum(compile_f):
    x, w = sample(np.int16, 1, 2, 3, 40), sample(np.int8, 2, 1, 1, 40)
    f = compile_f("""
      func.func @f(%x: tensor<1x2x3x40xi16>, %w: tensor<2x1x1x40xi8>) -> tensor<1x2x3x2xi16> {
        %bias = "tosa.const"() {values = dense<[-5000000000, 7]> : tensor<2xi48>} : () -> tensor<2xi48>
        %z8 = "tosa.const"() {values = dense<0> : tensor<1xi8>} : () -> tensor<1xi8>
        %z16 = "tosa.const"() {values = dense<0> : tensor<1xi16>} : () -> tensor<1xi16>
        %z48 = "tosa.const"() {values = dense<0> : tensor<1xi48>} : () -> tensor<1xi48>
        %multiplier = "tosa.const"() {values = dense<20001> : tensor<1xi16>} : () -> tensor<1xi16>
        %shift = "tosa.const"() {values = dense<32> : tensor<1xi8>} : () -> tensor<1xi8>
        %sums = tosa.conv2d %x, %w, %bias, %z16, %z8 {acc_type = i48, pad = array<i64: 0, 0, 0, 0>, stride = array<i64: 1, 1>, dilation = array<i64: 1, 1>}
            : (tensor<1x2x3x40xi16>, tensor<2x1x1x40xi8>, tensor<2xi48>, tensor<1xi16>, tensor<1xi8>) -> tensor<1x2x3x2xi48>
        %r = tosa.rescale %sums, %multiplier, %shift, %z48, %z16 {scale32 = false, rounding_mode = SINGLE_ROUND, per_channel = false, input_unsigned = false, output_unsigned = false}
            : (tensor<1x2x3x2xi48>, tensor<1xi16>, tensor<1xi8>, tensor<1xi48>, tensor<1xi16>) -> tensor<1x2x3x2xi16>
        return %r : tensor<1x2x3x2xi16>
      }""")
    sums = spec.conv(x, w, np.array([-5000000000, 7]), (0, 0), (0, 0, 0, 0), (1, 1), (1, 1))
    same(f(x, w), spec.rescale(sums, 20001, 32, 0, 0, np.int16, double_round=False))


def test_quantized_types_pass_as_their_storage(compile_f):
    signed, unsigned = (
        "tensor<?x!quant.uniform<i8:f32, 0.5:-3>>",
        "tensor<?x!quant.uniform<u8:f32, 0.5:125>>",
    )
    f = compile_f(f"""
      func.func @f(%x: {signed}) -> ({unsigned}, tensor<?xf32>) {{
        %multiplier = "tosa.const"() {{values = dense<1073741824> : tensor<1xi32>}} : () -> tensor<1xi32>
        %shift = "tosa.const"() {{values = dense<30> : tensor<1xi8>}} : () -> tensor<1xi8>
        %from = "tosa.const"() {{values = dense<-3> : tensor<1xi8>}} : () -> tensor<1xi8>
        %to = "tosa.const"() {{values = dense<125> : tensor<1xi8>}} : () -> tensor<1xi8>
        %r = tosa.rescale %x, %multiplier, %shift, %from, %to {{scale32 = true, rounding_mode = SINGLE_ROUND, per_channel = false, input_unsigned = false, output_unsigned = true}}
            : ({signed}, tensor<1xi32>, tensor<1xi8>, tensor<1xi8>, tensor<1xi8>) -> {unsigned}
        %real = quant.dcast %r : {unsigned} to tensor<?xf32>
        return %r, %real : {unsigned}, tensor<?xf32>
      }}""")
    stored, real = f(np.int8([-128, -3, 127]))
    same(stored, np.uint8([0, 125, 255]))
    same(real, f32([-62.5, 0, 65]))
    assert (f.arguments[0].kind, f.arguments[0].text) == (
        "tensor",
        signed.replace("0.5", "5.000000e-01"),
    )


@pytest.mark.parametrize(
    ("storage", "dtype", "zero", "limits"),
    [
        ("i8<-127:127>", np.int8, 1, (-127, 127)),
        ("u8", np.uint8, 255, (0, 255)),
        ("u16", np.uint16, 40001, (0, 65535)),
        ("i32", np.int32, -7, (-(2**31), 2**31 - 1)),
    ],
)
def test_qcast_at_its_edges(compile_f, storage, dtype, zero, limits):
    quantized = f"tensor<?x!quant.uniform<{storage}:f32, 2.0:{zero}>>"
    f = compile_f(f"""
      func.func @f(%x: tensor<?xf32>) -> ({quantized}, tensor<?xf32>) {{
        %q = quant.qcast %x : tensor<?xf32> to {quantized}
        %y = quant.dcast %q : {quantized} to tensor<?xf32>
        return %q, %y : {quantized}, tensor<?xf32>
      }}""")
    x = f32([1, 3, 5, -1, -3, -5, -256, 3e9, 1e30, -1e30, np.inf, -np.inf, np.nan])
    expected = np.clip(np.nan_to_num(np.rint(np.float64(x) / 2) + zero, nan=limits[0]), *limits)
    stored, y = f(x)
    same(stored, expected.astype(dtype))
    same(y, f32((expected - zero) * 2))


def test_mistakes_are_errors(pipeline):
    module = rt.compile(
        """
      func.func @gather(%x: tensor<1x3x1xf32>, %i: tensor<1x1xi32>) -> tensor<1x1x1xf32> {
        %r = tosa.gather %x, %i : (tensor<1x3x1xf32>, tensor<1x1xi32>) -> tensor<1x1x1xf32>
        return %r : tensor<1x1x1xf32>
      }
      func.func @scatter(%x: tensor<1x3x1xf32>, %i: tensor<1x1xi32>, %y: tensor<1x1x1xf32>) -> tensor<1x3x1xf32> {
        %r = tosa.scatter %x, %i, %y : (tensor<1x3x1xf32>, tensor<1x1xi32>, tensor<1x1x1xf32>) -> tensor<1x3x1xf32>
        return %r : tensor<1x3x1xf32>
      }
      func.func @divide(%x: tensor<1xi32>) -> tensor<1xi32> {
        %r = tosa.intdiv %x, %x : (tensor<1xi32>, tensor<1xi32>) -> tensor<1xi32>
        return %r : tensor<1xi32>
      }
      func.func @pool(%x: tensor<1x?x1x1xf32>) -> tensor<1x?x1x1xf32> {
        %r = tosa.max_pool2d %x {kernel = array<i64: 3, 1>, stride = array<i64: 1, 1>, pad = array<i64: 0, 0, 0, 0>} : (tensor<1x?x1x1xf32>) -> tensor<1x?x1x1xf32>
        return %r : tensor<1x?x1x1xf32>
      }
      func.func @axis(%x: tensor<?x!quant.uniform<i8:f32:0, {1.0, 2.0}>>) -> tensor<?xf32> {
        %r = quant.dcast %x : tensor<?x!quant.uniform<i8:f32:0, {1.0, 2.0}>> to tensor<?xf32>
        return %r : tensor<?xf32>
      }""",
        pipeline=pipeline,
    )
    x = np.ones((1, 3, 1), np.float32)
    for name, arguments, message in [
        ("gather", [x, [[3]]], "out of bounds"),
        ("scatter", [x, [[-1]], x[:, :1]], "out of bounds"),
        ("divide", [[0]], "zero"),
        ("pool", [x[:, :2, :, None]], "the kernel is larger"),
        ("axis", [[1]], "size 2"),
    ]:
        with pytest.raises(rt.Error, match=message):
            module[name](*arguments)
    with pytest.raises(rt.Error, match="'tosa.reverse' op .*axis"):
        rt.compile("""
          func.func @f(%x: tensor<1xf32>) -> tensor<1xf32> {
            %y = tosa.abs %x : (tensor<1xf32>) -> tensor<*xf32>
            %r = tosa.reverse %y {axis = 3 : i32} : (tensor<*xf32>) -> tensor<*xf32>
            %z = tensor.cast %r : tensor<*xf32> to tensor<1xf32>
            return %z : tensor<1xf32>
          }""")
    with pytest.raises(rt.Error, match="'tosa.custom' op is not supported"):
        rt.compile("""
          func.func @f(%x: tensor<1xf32>) -> tensor<1xf32> {
            %r = tosa.custom %x {operator_name = "a", domain_name = "b", implementation_attrs = ""} : (tensor<1xf32>) -> tensor<1xf32>
            return %r : tensor<1xf32>
          }""")
