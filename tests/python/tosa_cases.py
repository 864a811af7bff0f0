"""Each TOSA op as a small program, with the specification's answer."""

import functools
import math
from dataclasses import dataclass

import numpy as np
from ml_dtypes import bfloat16 as bf16
from numpy import float16 as f16
from numpy import float32 as f32
from numpy import int8 as i8
from numpy import int16 as i16
from numpy import int32 as i32
from numpy import int64 as i64
from numpy import uint8 as u8
from numpy import uint16 as u16

import tosa_spec as spec

RANDOM = np.random.default_rng(0)
NAMES = {bf16: "bf16", f16: "f16", f32: "f32", i8: "i8", i16: "i16", i32: "i32", i64: "i64"}
NAMES |= {np.bool_: "i1", u8: "ui8", u16: "ui16"}
NAN_MODES = {
    False: "nan_mode = #tosa.nan_mode<PROPAGATE>",
    True: "nan_mode = #tosa.nan_mode<IGNORE>",
}


class Constant:
    def __init__(self, values, dtype=None):
        self.array = np.atleast_1d(np.array(values, dtype))


@dataclass
class Case:
    """Arrays among the operands are arguments, and tuples are shapes."""

    op: str
    operands: list
    expected: object
    attributes: str = ""
    # The dimensions that are left open, in the first `open_operands` and in the results.
    open_dims: tuple = (0,)
    open_operands: int = 1

    @property
    def arguments(self):
        return [x for x in self.operands if isinstance(x, np.ndarray)]

    @property
    def results(self):
        return self.expected if isinstance(self.expected, tuple) else (self.expected,)

    def function(self, name, dynamic):
        def type_of(array, is_open=False):
            is_open &= dynamic
            sizes = [
                "?" if is_open and d in self.open_dims else n for d, n in enumerate(array.shape)
            ]
            return f"tensor<{''.join(f'{n}x' for n in sizes)}{NAMES[array.dtype.type]}>"

        arguments, lines, types = [], [], []
        for i, x in enumerate(self.operands):
            if isinstance(x, tuple):
                types.append(f"!tosa.shape<{len(x)}>")
                values = f"dense<{list(x) or ''}> : tensor<{len(x)}xindex>"
                lines.append(f"%{i} = tosa.const_shape {{values = {values}}} : () -> {types[i]}")
            elif isinstance(x, Constant):
                types.append(type_of(x.array))
                values = f'dense<"0x{x.array.tobytes().hex()}"> : {types[i]}'
                lines.append(f'%{i} = "tosa.const"() {{values = {values}}} : () -> {types[i]}')
            else:
                types.append(type_of(x, i < self.open_operands))
                arguments.append(f"%{i}: {types[i]}")
        operands = ", ".join(f"%{i}" for i in range(len(types)))
        results = ", ".join(f"%r{i}" for i in range(len(self.results)))
        returned = ", ".join(type_of(y, is_open=True) for y in self.results)
        return f"""
          func.func @{name}({", ".join(arguments)}) -> ({returned}) {{
            {" ".join(lines)}
            {results} = "tosa.{self.op}"({operands}) {{{self.attributes}}} : ({", ".join(types)}) -> ({returned})
            return {results} : {returned}
          }}"""


def sample(dtype, *shape, limit=None):
    """Integers reach both ends of their range."""
    if dtype is np.bool_:
        return RANDOM.random(shape) < 0.5
    if np.dtype(dtype).kind not in "iu":
        return (RANDOM.standard_normal(shape) * (limit or 2)).astype(dtype)
    low, high = (-limit, limit) if limit else (np.iinfo(dtype).min, np.iinfo(dtype).max)
    values = RANDOM.integers(low, high, shape, dtype, endpoint=True)
    values.flat[:2] = low, high
    return values


def with_specials(x):
    x = x.copy()
    x.flat[RANDOM.choice(x.size, x.size // 3)] = np.nan
    x[0] = np.nan
    x[1] = -np.inf
    x[1].flat[0] = np.nan
    return x


def zero(dtype, value=0):
    return Constant(value, dtype)


def lists(**named):
    return ", ".join(f"{k} = array<i64: {str(list(v))[1:-1]}>" for k, v in named.items())


def binary(op, x, y, expected, attributes="", extra=()):
    return Case(op, [x, y, *extra], expected, attributes, open_dims=(0, 1), open_operands=2)


def integer_arithmetic():
    for dtype in (i8, i16, i32):
        bits = 8 * dtype().itemsize
        x, y = sample(dtype, 5, 7), sample(dtype, 1, 7)
        amount = RANDOM.integers(0, bits, (5, 7), dtype)
        amount[0, :3] = 0, bits - 1, 1
        for op in ("bitwise_and", "bitwise_or", "bitwise_xor"):
            yield binary(op, x, y, getattr(np, op)(x, y))
        yield Case("bitwise_not", [x], ~x)
        yield binary("logical_left_shift", x, amount, x << amount)
        unsigned = x.view(f"u{bits // 8}")
        yield binary("logical_right_shift", x, amount, (unsigned >> amount).astype(dtype))
        for rounds in (False, True):
            expected = spec.shift_right(x, amount, rounds)
            yield binary("arithmetic_right_shift", x, amount, expected, f"round = {rounds}".lower())
        yield binary("mul", x, y, i32(i64(x) * y), extra=[zero(i8)])
        zeros = (-128, 77) if dtype is i8 else (0, 0)
        negated = spec.saturate(zeros[0] - i64(x) + zeros[1], dtype)
        yield Case("negate", [x, zero(dtype, zeros[0]), zero(dtype, zeros[1])], negated)
    x, y = sample(i32, 5, 7, limit=2**29), sample(i32, 5, 1, limit=1000) | 1
    for op, function in [
        ("add", np.add),
        ("sub", np.subtract),
        ("maximum", np.maximum),
        ("minimum", np.minimum),
        ("equal", np.equal),
        ("greater", np.greater),
        ("greater_equal", np.greater_equal),
    ]:
        yield binary(op, x, y, function(x, y))
    yield binary("intdiv", x, y, i32(np.trunc(x / y)))
    for shift in (Constant(12, i8), i8([45])):
        amount = getattr(shift, "array", shift)
        factor = y if amount < 31 else x
        yield binary("mul", x, factor, i32(spec.apply_scale(x, factor, amount)), extra=[shift])
    yield Case("abs", [x], abs(x))
    x = i32([0, 1, -1, 2**30, 77])
    yield Case("clz", [x], i32([32, 31, 0, 1, 25]))
    for dtype in (i8, i16):
        x, name = sample(dtype, 9, 5), NAMES[dtype]
        yield Case("clamp", [x], x.clip(-100, 7), f"min_val = -100 : {name}, max_val = 7 : {name}")
    x = sample(u8, 9, 5)
    yield Case("clamp", [x], x.clip(10, 200), "min_val = 10 : ui8, max_val = 200 : ui8")
    p, q = sample(np.bool_, 5, 7), sample(np.bool_, 5, 1)
    for op in ("logical_and", "logical_or", "logical_xor"):
        yield binary(op, p, q, getattr(np, op)(p, q))
    yield Case("logical_not", [p], ~p)
    x, y = sample(i8, 5, 7), sample(i8, 1, 1)
    yield Case("select", [q, x, y], np.where(q, x, y), open_operands=3)


def float_arithmetic():
    unary = {"abs": abs, "ceil": np.ceil, "floor": np.floor, "exp": np.exp, "log": np.log}
    unary |= {"sin": np.sin, "cos": np.cos, "tanh": np.tanh, "erf": np.vectorize(math.erf)}
    unary |= {"reciprocal": np.reciprocal, "rsqrt": lambda x: 1 / np.sqrt(x)}
    unary |= {"sigmoid": lambda x: 1 / (1 + np.exp(-x))}
    for dtype in (f32, f16):
        x = sample(dtype, 3, 7)
        x[0] = 0, -0.0, np.inf, -np.inf, np.nan, -14, 14
        for op, function in unary.items() if dtype is f32 else [("sigmoid", unary["sigmoid"])]:
            yield Case(op, [x], function(spec.wide(x)).astype(dtype))
        yield Case("negate", [x, zero(dtype), zero(dtype)], -x)
    for dtype in (f32, bf16):
        x, y, name = with_specials(sample(dtype, 5, 7)), sample(dtype, 1, 7), NAMES[dtype]
        y[0, 2] = np.nan
        yield binary("add", x, y, x + y)
        yield binary("mul", x, y, x * y, extra=[zero(i8)])
        yield binary("pow", abs(x), y, (abs(spec.wide(x)) ** spec.wide(y)).astype(dtype))
        yield binary("greater_equal", x, y, x >= y)
        yield binary("equal", x, x, x == x)
        for ignores, mode in NAN_MODES.items():
            larger, smaller = (np.fmax, np.fmin) if ignores else (np.maximum, np.minimum)
            yield binary("maximum", x, y, larger(x, y), mode)
            yield binary("minimum", y, x, smaller(x, y), mode)
            bounds = f"min_val = -1.0 : {name}, max_val = 0.5 : {name}, {mode}"
            yield Case("clamp", [x], smaller(larger(x, dtype(-1)), dtype(0.5)), bounds)


def casts():
    reals = [
        0.5,
        1.5,
        2.5,
        -0.5,
        -2.5,
        126.5,
        127.5,
        -128.5,
        300,
        32767.4,
        4e4,
        -4e4,
        2**31,
        -(2**31),
        3e9,
        -3e9,
        1e19,
        np.inf,
        -np.inf,
    ]
    for source in (f32, f16, bf16):
        x = np.array(reals).astype(source)
        for target in (i8, i16, i32, i64, u8, np.bool_, f16 if source is f32 else f32):
            yield Case("cast", [x], spec.cast(x, target))
        yield Case("cast", [Constant(x)], spec.cast(x, i8), open_dims=())
    for source in (np.bool_, i8, i16, i32, u8):
        x = sample(source, 19)
        x[5] = 0
        for target in (np.bool_, i8, i32, f32, bf16):
            if target is not source:
                yield Case("cast", [x], spec.cast(x, target))
    # Upstream folds the casts of constants whose elements are all equal.
    for value, target in [
        (f32(2.5), i8),
        (f32(-300), i8),
        (f32(0.25), np.bool_),
        (i16(256), np.bool_),
        (u8(200), f32),
    ]:
        x = np.full(3, value)
        yield Case("cast", [Constant(x)], spec.cast(x, target), open_dims=())


def rescales():
    rows = [
        (i32, i8, 0, -5, True, "SINGLE", 5),
        (i32, i8, 0, 127, True, "DOUBLE", 5),
        (i32, i32, 0, 0, True, "DOUBLE", 1),
        (i32, i16, 0, 0, True, "INEXACT", 1),
        (i32, i16, 0, 0, False, "SINGLE", 5),
        (i8, i32, -128, 0, True, "SINGLE", 1),
        (i8, i8, 100, -100, False, "SINGLE", 1),
        (u8, i8, 200, -3, True, "SINGLE", 1),
        (i8, u8, 5, 250, True, "DOUBLE", 5),
        (u16, i16, 32768, 0, True, "SINGLE", 1),
        (i16, u16, 0, 32768, True, "SINGLE", 1),
    ]
    for source, target, zero_in, zero_out, scale32, rounding, channels in rows:
        x = sample(source, 23, 5, limit=2**17 if source is i32 else None)
        bits = 31 if scale32 else 15
        multiplier = RANDOM.integers(2 ** (bits - 1), 2**bits, channels, i32 if scale32 else i16)
        shift = i8(np.arange(channels) + bits + (6 if source is i32 else -1))
        if rounding == "DOUBLE":  # where the two modes differ
            multiplier[0], x[2:, 0] = 2**30, np.arange(53, 74)
        y = spec.rescale(x, multiplier, shift, zero_in, zero_out, target, rounding == "DOUBLE")
        flags = f"scale32 = {scale32}, per_channel = {channels > 1}, input_unsigned = {source in (u8, u16)}, output_unsigned = {target in (u8, u16)}"
        flags = f"{flags.lower()}, rounding_mode = #tosa.rounding_mode<{rounding}_ROUND>"
        parameters = [multiplier, shift, np.array([zero_in], source), np.array([zero_out], target)]
        signless = [a.view(f"i{a.itemsize}") for a in (x, *parameters, y)]
        yield Case("rescale", [signless[0], *map(Constant, signless[1:-1])], signless[-1], flags)
        yield Case("rescale", signless[:-1], signless[-1], flags)
        if "u" in (x.dtype.kind, y.dtype.kind):
            yield Case("rescale", [x, *map(Constant, parameters)], y, flags)
    x, multiplier = sample(i32, 40, limit=2**24), abs(sample(i32, 40, limit=2**31 - 1))
    shift = i8(np.arange(40) % 36 + 27)
    for rounding in ("SINGLE", "DOUBLE"):
        y = i32(spec.apply_scale(x, multiplier, shift, rounding == "DOUBLE"))
        mode = f"rounding_mode = #tosa.rounding_mode<{rounding}_ROUND>"
        yield Case("apply_scale", [x, multiplier, shift], y, mode, open_operands=3)
    for dtype, size in ((i8, 256), (i16, 513)):
        x, entries = sample(dtype, 9, 11), sample(dtype, size, limit=16000 if size > 256 else None)
        yield Case("table", [x, Constant(entries)], spec.table(x, entries), open_dims=(0, 1))


def reductions():
    for axis in (0, 1):
        where = {"attributes": f"axis = {axis} : i32", "open_dims": (1 - axis,)}
        p = sample(np.bool_, 3, 4)
        yield Case("reduce_all", [p], p.all(axis, keepdims=True), **where)
        yield Case("reduce_any", [p], p.any(axis, keepdims=True), **where)
        for x in (sample(i32, 5, 7, limit=999), sample(f32, 5, 7), sample(bf16, 5, 700) + bf16(3)):
            yield Case(
                "reduce_sum", [x], spec.wide(x).sum(axis, keepdims=True).astype(x.dtype), **where
            )
        x = sample(f32, 5, 7)
        yield Case("reduce_product", [x], x.prod(axis, keepdims=True), **where)
    numbers = sample(i8, 5, 7, limit=3), np.full((2, 3), -128, i8), sample(u8, 5, 7)
    reals = with_specials(sample(f32, 9, 4))
    for x, ignores in [
        *((x, False) for x in numbers),
        (reals, False),
        (reals, True),
        (-reals, True),
        (np.full((2, 3), -np.inf, f32), False),
    ]:
        attributes = f"axis = 1 : i32, {NAN_MODES[ignores]}"
        larger, smaller = (np.fmax, np.fmin) if ignores else (np.maximum, np.minimum)
        yield Case("reduce_max", [x], larger.reduce(x, 1, keepdims=True), attributes)
        yield Case("reduce_min", [x], smaller.reduce(x, 1, keepdims=True), attributes)
        yield Case("argmax", [x], spec.argmax(x, 1, ignores), attributes)


def convolution(dtype, op, shape, weights, biases, oracle, open_dims=(0,), **geometry):
    result, zeros, accumulator = (i32, (-128, 3), "i32") if dtype is i8 else (dtype, (0, 0), "f32")
    x, w = sample(dtype, *shape), sample(dtype, *weights)
    bias = sample(result, biases + 1, limit=999 if dtype is i8 else None)[1:]
    y = oracle(x, w, bias, zeros, *geometry.values()).astype(result)
    operands = [x, Constant(w), bias, *(zero(dtype, z) for z in zeros)]
    return Case(op, operands, y, f"{lists(**geometry)}, acc_type = {accumulator}", open_dims)


def convolutions():
    for dtype, result, zeros in [(f32, f32, (0, 0)), (i8, i32, (-128, 3)), (f16, f16, (0, 0))]:
        points = [zero(dtype, z) for z in zeros]
        case = functools.partial(convolution, dtype)
        plane = {"pad": (1, 2, 0, 1), "stride": (2, 1), "dilation": (1, 2)}
        unit = {"pad": (0, 0, 0, 0), "stride": (1, 1), "dilation": (1, 1)}
        volume = {"pad": (1, 0, 0, 1, 1, 1), "stride": (1, 2, 1), "dilation": (2, 1, 1)}
        yield case("conv2d", (2, 6, 7, 30), (5, 3, 2, 30), 5, spec.conv, (0, 1, 2), **plane)
        yield case("conv2d", (2, 3, 3, 4), (5, 1, 1, 4), 1, spec.conv, **unit)
        yield case("conv3d", (2, 4, 5, 3, 2), (3, 2, 2, 3, 2), 3, spec.conv, **volume)
        yield case(
            "depthwise_conv2d",
            (2, 6, 7, 3),
            (3, 2, 3, 2),
            6,
            spec.depthwise_conv,
            (0, 1, 2),
            **plane,
        )
        yield case("depthwise_conv2d", (2, 3, 3, 3), (1, 1, 3, 1), 1, spec.depthwise_conv, **unit)
        for pad, stride in [((0, 0, 0, 0), (1, 1)), ((-1, -2, 2, 1), (2, 3))]:
            yield case(
                "transpose_conv2d",
                (2, 4, 3, 3),
                (5, 3, 2, 3),
                5,
                spec.transpose_conv,
                (0, 1, 2),
                out_pad=pad,
                stride=stride,
            )
        a, b = sample(dtype, 2, 5, 90), sample(dtype, 2, 90, 3)
        y = ((spec.wide(a) - zeros[0]) @ (spec.wide(b) - zeros[1])).astype(result)
        yield Case("matmul", [a, b, *points], y, open_dims=(0, 1, 2), open_operands=2)
        if dtype is i8:
            yield Case("matmul", [a, b, *(point.array for point in points)], y)


def pools():
    geometry = {"kernel": (3, 2), "pad": (1, 2, 1, 0), "stride": (2, 1)}
    reals = with_specials(sample(f32, 4, 6, 5, 3))
    for x, ignores in [
        (sample(i8, 2, 6, 5, 3), False),
        (sample(u8, 2, 6, 5, 3), False),
        (reals, False),
        (reals, True),
    ]:
        y = spec.max_pool(x, *geometry.values(), ignores)
        yield Case("max_pool2d", [x], y, f"{lists(**geometry)}, {NAN_MODES[ignores]}", (0, 1, 2))
    for dtype, zeros in [(f32, (0, 0)), (f16, (0, 0)), (i8, (-100, 9)), (i16, (0, 0))]:
        x = sample(dtype, 2, 6, 5, 7)
        operands = [x, *(zero(dtype, z) for z in zeros)]
        attributes = f"{lists(**geometry)}, acc_type = {'i32' if spec.is_integer(x) else 'f32'}"
        y = spec.avg_pool(x, zeros, *geometry.values())
        yield Case("avg_pool2d", operands, y, attributes, (0, 1, 2))


def resizes():
    for shape, *geometry in [
        ((2, 4, 5, 3), (4, 2, 6, 4), (-1, -1), (1, 3)),
        ((2, 7, 5, 3), (2, 3, 1, 2), (0, 0), (0, 0)),
        ((2, 1, 1, 3), (3, 1, 2, 1), (0, 0), (2, 1)),
        ((2, 3, 4, 3), (2, 2, 2, 2), (0, 0), (0, 0)),
    ]:
        for dtype, bilinear in [(f32, False), (f32, True), (i8, False), (i8, True)]:
            x = sample(dtype, *shape)
            y = spec.resize(x, *geometry, bilinear).astype(
                i32 if dtype is i8 and bilinear else dtype
            )
            mode = f"mode = #tosa.resize_mode<{'BILINEAR' if bilinear else 'NEAREST_NEIGHBOR'}>"
            yield Case("resize", [x, *geometry], y, mode, (0, 1, 2))


def movements():
    for dtype in (f32, i8, np.bool_, u8):
        x, y = sample(dtype, 4, 5, 3), sample(dtype, 4, 2, 3)
        yield Case("concat", [x, y, x], np.hstack([x, y, x]), "axis = 1 : i32", (0, 1), 3)
        padded = np.pad(x, [(1, 0), (0, 2), (1, 1)], constant_values=1)
        yield Case("pad", [x, (1, 0, 0, 2, 1, 1), np.ones(1, dtype)], padded)
        yield Case("reshape", [x, (-1, 6)], x.reshape(-1, 6))
        yield Case("reverse", [x], x[::-1], "axis = 0 : i32")
        yield Case("slice", [x, (1, 2, 0), (-1, 2, 3)], x[1:, 2:4])
        yield Case("tile", [x, (2, 1, 3)], np.tile(x, (2, 1, 3)))
        yield Case("transpose", [x], x.transpose(2, 0, 1), "perms = array<i32: 2, 0, 1>", (0, 1))
        yield Case("identity", [x], x)
        indices = i32([RANDOM.permutation(5)[:2] for _ in range(4)])
        gathered = np.take_along_axis(x, indices[..., None], 1)
        yield Case("gather", [x, indices], gathered, open_dims=(0, 1), open_operands=2)
        yield Case("scatter", [x, indices, y], spec.scatter(x, indices, y), "", (0, 1), 3)


def transforms():
    def parts(z):
        return f32(z.real), f32(z.imag)

    for shape in [(2, 4, 8), (1, 1, 64)]:
        x, y = sample(f32, *shape), sample(f32, *shape)
        z = spec.wide(x) + 1j * y
        yield Case("fft2d", [x, y], parts(np.fft.fft2(z)), "inverse = false", (0, 1, 2), 2)
        yield Case(
            "fft2d", [x, y], parts(np.fft.ifft2(z, norm="forward")), "inverse = true", (0,), 2
        )
        yield Case("rfft2d", [x], parts(np.fft.rfft2(z.real)), open_dims=(0, 1, 2))


GROUPS = [
    integer_arithmetic,
    float_arithmetic,
    casts,
    rescales,
    reductions,
    convolutions,
    pools,
    resizes,
    movements,
    transforms,
]
with np.errstate(all="ignore"):
    CASES = {group.__name__: list(group()) for group in GROUPS}


def assert_matches(case, actual):
    for got, expected in zip(
        actual if isinstance(actual, tuple) else (actual,), case.results, strict=True
    ):
        if expected.dtype.kind in "iub":
            np.testing.assert_array_equal(got, expected, strict=True)
            continue
        assert (got.dtype, got.shape) == (expected.dtype, expected.shape)
        # A few units in the last place: of the value, or for a sum, of the largest value.
        step = {f32: 2.0**-21, f16: 2.0**-10, bf16: 2.0**-7}[expected.dtype.type]
        got, expected = spec.wide(got), spec.wide(expected)
        sums = any(word in case.op for word in ("conv", "matmul", "sum", "avg", "resize", "fft"))
        np.testing.assert_allclose(got, expected, step, step * abs(expected).max() if sums else 0)
