"""Quantized matmuls and convolutions run on integers, and give what the floats would."""

import re

import numpy as np
import pytest

import libruntime as rt
from helpers import same

RANDOM = np.random.default_rng(1)
NAMES = {"float32": "f32", "int8": "i8", "uint8": "i8", "int32": "i32"}


def numbers(dtype, *shape):
    limits = np.iinfo(dtype)
    return RANDOM.integers(limits.min, limits.max, shape, dtype, endpoint=True)


def scales(*shape):
    """Powers of two, so that the floats are exact too."""
    return np.array(2.0 ** RANDOM.integers(-6, 0, shape), np.float32)


def tensor(shape, element="f32"):
    return f"tensor<{''.join(f'{n}x' for n in shape)}{element}>"


class Program:
    """Writes @f, in which each array is an argument or a constant."""

    def __init__(self, constant):
        self.constant, self.lines, self.arguments = constant, [], {}

    def add(self, text):
        self.lines.append(f"%v{len(self.lines)} = {text}")
        return f"%v{len(self.lines) - 1}"

    def array(self, x, constant=True, shape=None):
        kind = tensor(shape or x.shape, NAMES[x.dtype.name])
        if constant and self.constant:
            return self.add(f'arith.constant dense<"0x{x.tobytes().hex()}"> : {kind}'), kind
        name = f"%a{len(self.arguments)}"
        self.arguments[f"{name}: {kind}"] = x
        return name, kind

    def dequantize(self, q, scale, zero, axis=0, constant=True):
        """As torch-mlir writes it. Returns the value, and its numbers."""
        loops = ", ".join(f"d{i}" for i in range(q.ndim))
        each = f"affine_map<({loops}) -> ({loops})>"
        maps = [f"affine_map<({loops}) -> ({f'd{axis}' * x.ndim})>" for x in (scale, zero)]
        names, kinds = zip(
            self.array(q, constant), self.array(scale), self.array(zero), strict=True
        )
        widen = "extui" if q.dtype == np.uint8 else "extsi"
        empty = self.add(f"tensor.empty() : {tensor(q.shape)}")
        value = self.add(f"""linalg.generic {{indexing_maps = [{each}, {", ".join(maps)}, {each}],
            iterator_types = [{", ".join(['"parallel"'] * q.ndim)}]}}
            ins({", ".join(names)} : {", ".join(kinds)}) outs({empty} : {tensor(q.shape)}) {{
          ^bb0(%q: i8, %s: f32, %z: i8, %unused: f32):
            %wide = arith.{widen} %q : i8 to i16
            %zero = arith.{widen} %z : i8 to i16
            %steps = arith.subi %wide, %zero : i16
            %real = arith.sitofp %steps : i16 to f32
            %scaled = arith.mulf %real, %s : f32
            linalg.yield %scaled : f32
          }} -> {tensor(q.shape)}""")
        along = [-1 if d == axis else 1 for d in range(q.ndim)]
        return value, (q - zero.reshape(along).astype(float)) * scale.reshape(along)

    def source(self, result):
        returned = f"%v{len(self.lines) - 1}"
        body = "\n".join(self.lines)
        return f"func.func @f({', '.join(self.arguments)}) -> {result} {{\n{body}\nreturn {returned} : {result}\n}}"

    def check(self, expected, integers=True, **options):
        source = self.source(tensor(expected.shape, NAMES[expected.dtype.name]))
        same(rt.compile(source, **options)["f"](*self.arguments.values()), expected)
        loops = reduction_bodies(source, **options)
        assert loops and all(("f32" not in body) == integers for body in loops)
        return loops


def reduction_bodies(source, **options):
    return re.findall(
        r'"reduction"[^\n]*\n(.*?)linalg.yield', rt.dump(source, "rt-graph", **options), re.S
    )


def assert_canonical(loops, count=None):
    products = [body for body in loops if "muli" in body]
    assert [re.findall(r"arith\.(ext|\w+)", body) for body in products] == [
        ["ext", "ext", "muli", "addi"]
    ]
    assert count is None or len(loops) == count


def matmul(program, a, b, depth, start=None):
    start = start or program.add("arith.constant dense<0.0> : tensor<5x7xf32>")
    program.add(
        f"linalg.matmul ins({a}, {b} : tensor<5x{depth}xf32>, tensor<{depth}x7xf32>) outs({start} : tensor<5x7xf32>) -> tensor<5x7xf32>"
    )


@pytest.mark.parametrize("constant", [True, False])
@pytest.mark.parametrize(
    ("left", "right", "channels"),
    [("int8", "int8", ()), ("uint8", "int8", (7,)), ("int8", "uint8", (7,))],
)
def test_matmul_with_transposed_weights(constant, left, right, channels):
    p = Program(constant)
    a, x = p.dequantize(numbers(left, 5, 37), scales(), numbers(left), constant=False)
    b, w = p.dequantize(numbers(right, 7, 37), scales(*channels), numbers(right, *channels))
    empty = p.add("tensor.empty() : tensor<37x7xf32>")
    b = p.add(
        f"linalg.transpose ins({b} : tensor<7x37xf32>) outs({empty} : tensor<37x7xf32>) permutation = [1, 0]"
    )
    start = np.float32(numbers("int8", 5, 7))
    matmul(p, a, b, 37, p.array(start, constant=False)[0])
    # The sums of constant weights are constants.
    assert_canonical(p.check(np.float32(x @ w.T + start)), 2 if constant else 3)


def grouped_convolution(constant, weight_zeros, groups=2, border="0.0"):
    p = Program(constant)
    size = 6 // groups
    a, x = p.dequantize(numbers("uint8", 2, 6, 7, 7), scales(), numbers("uint8"), constant=False)
    b, w = p.dequantize(numbers("int8", 6, size, 3, 3), scales(6), weight_zeros)
    bias = np.float32(numbers("int8", 6))
    pad = p.add(f"arith.constant {border} : f32")
    a = p.add(f"""tensor.pad {a} low[0, 0, 1, 1] high[0, 0, 1, 1] {{
      ^bb0(%i: index, %j: index, %k: index, %l: index): tensor.yield {pad} : f32
      }} : tensor<2x6x7x7xf32> to tensor<2x6x9x9xf32>""")
    empty = p.add("tensor.empty() : tensor<2x6x4x4xf32>")
    start = p.add(
        f"linalg.broadcast ins({p.array(bias)[0]} : tensor<6xf32>) outs({empty} : tensor<2x6x4x4xf32>) dimensions = [0, 2, 3]"
    )
    shapes = [2, groups, size, 9, 9], [groups, size, size, 3, 3], [2, groups, size, 4, 4]
    a = p.add(
        f"tensor.expand_shape {a} [[0], [1, 2], [3], [4]] output_shape {shapes[0]} : tensor<2x6x9x9xf32> into {tensor(shapes[0])}"
    )
    b = p.add(
        f"tensor.expand_shape {b} [[0, 1], [2], [3], [4]] output_shape {shapes[1]} : {tensor(w.shape)} into {tensor(shapes[1])}"
    )
    start = p.add(
        f"tensor.expand_shape {start} [[0], [1, 2], [3], [4]] output_shape {shapes[2]} : tensor<2x6x4x4xf32> into {tensor(shapes[2])}"
    )
    p.add(f"""linalg.conv_2d_ngchw_gfchw {{strides = dense<2> : vector<2xi64>}}
      ins({a}, {b} : {tensor(shapes[0])}, {tensor(shapes[1])}) outs({start} : {tensor(shapes[2])}) -> {tensor(shapes[2])}""")
    x = np.pad(x, [(0, 0), (0, 0), (1, 1), (1, 1)], constant_values=float(border)).reshape(
        shapes[0]
    )
    windows = np.lib.stride_tricks.sliding_window_view(x, (3, 3), (3, 4))[:, :, :, ::2, ::2]
    y = np.einsum("ngchwyx,gfcyx->ngfhw", windows, w.reshape(shapes[1]))
    return p, np.float32(y + bias.reshape(groups, size, 1, 1))


@pytest.mark.parametrize("constant", [True, False])
@pytest.mark.parametrize("symmetric", [True, False])
def test_padded_grouped_convolution(constant, symmetric):
    p, y = grouped_convolution(constant, np.zeros(6, np.int8) if symmetric else numbers("int8", 6))
    assert_canonical(p.check(y), 1 if constant and symmetric else None)


def test_a_depthwise_convolution_is_not_computed_twice():
    p, y = grouped_convolution(True, numbers("int8", 6), groups=6)
    assert len(p.check(y)) == 1


def test_a_scale_may_follow_a_reduced_loop_of_one_step():
    """As the scales of a 1x1 convolution do, when they have the rank of its weights."""
    p = Program(constant=False)
    a, x = p.dequantize(numbers("int8", 5, 1), scales(), numbers("int8"), constant=False)
    b, w = p.dequantize(numbers("int8", 1, 7), scales(1), numbers("int8", 1))
    matmul(p, a, b, 1)
    source = p.source("tensor<5x7xf32>")
    same(rt.compile(source)["f"](*p.arguments.values()), np.float32(x @ w))
    assert "arith.muli" in rt.dump(source, "rt-graph")


def test_what_must_stay_in_floats():
    p, y = grouped_convolution(True, numbers("int8", 6), border="1.0")
    p.check(y, integers=False)
    p, y = grouped_convolution(True, numbers("int8", 6))
    p.check(y, integers=False, strict_fp=True)

    p = Program(constant=True)
    a, x = p.dequantize(numbers("int8", 5, 9), scales(), numbers("int8"), constant=False)
    b, w = p.dequantize(numbers("int8", 9, 7), scales(9), numbers("int8", 9))  # along the sum
    matmul(p, a, b, 9)
    p.check(np.float32(x @ w), integers=False)


@pytest.mark.parametrize(("depth", "integers"), [(2**17 - 1, True), (2**17, False)])
def test_sums_never_overflow(depth, integers):
    p = Program(constant=True)
    one, zero = np.array(1, np.float32), np.array(0, np.int8)
    a, x = p.dequantize(np.full((5, depth), -128, np.int8), one, zero, constant=False)
    b, w = p.dequantize(np.full((depth, 7), -128, np.int8), one, zero, constant=False)
    matmul(p, a, b, depth)
    p.check(np.float32(x @ w), integers)


def test_the_quant_dialect_with_a_dynamic_batch():
    left = "tensor<?x9x!quant.uniform<u8:f32, 0.5:130>>"
    right = "tensor<9x2x!quant.uniform<i8:f32:1, {0.25:-3, 2.0:7}>>"
    source = f"""
      func.func @f(%a: {left}, %b: {right}, %start: tensor<?x2xf32>) -> tensor<?x2xf32> {{
        %x = quant.dcast %a : {left} to tensor<?x9xf32>
        %w = quant.dcast %b : {right} to tensor<9x2xf32>
        %y = linalg.matmul ins(%x, %w : tensor<?x9xf32>, tensor<9x2xf32>) outs(%start : tensor<?x2xf32>) -> tensor<?x2xf32>
        return %y : tensor<?x2xf32>
      }}"""
    a, b, start = numbers("uint8", 11, 9), numbers("int8", 9, 2), np.ones((11, 2), np.float32)
    f = rt.compile(source)["f"]
    same(f(a, b, start), np.float32(((a - 130.0) * 0.5) @ ((b - [-3, 7]) * [0.25, 2]) + 1))
    assert_canonical(reduction_bodies(source))
    with pytest.raises(rt.Error, match="size mismatch"):
        f(a[1:], b, start)


def test_quantized_matmul_wraps_as_it_is_written():
    source = """
      func.func @f(%a: tensor<?x?xi8>, %b: tensor<?x?xi8>, %za: i32, %zb: i32, %start: tensor<?x?xi32>) -> tensor<?x?xi32> {
        %y = linalg.quantized_matmul ins(%a, %b, %za, %zb : tensor<?x?xi8>, tensor<?x?xi8>, i32, i32)
            outs(%start : tensor<?x?xi32>) -> tensor<?x?xi32>
        return %y : tensor<?x?xi32>
      }"""
    f = rt.compile(source, strict_fp=True)["f"]
    a, b, start = numbers("int8", 5, 37), numbers("int8", 37, 7), numbers("int32", 5, 7)
    for za, zb in [(3, -128), (1000000, -777777)]:
        same(
            f(a, b, za, zb, start),
            ((np.int64(a) - za) @ (np.int64(b) - zb) + start).astype(np.int32),
        )
    assert_canonical(reduction_bodies(source, strict_fp=True))
