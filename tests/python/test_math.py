"""The math and arith ops on floats and integers, against float64 NumPy and Python's integers.

Run as a script, it prints the worst error of each f32 function, or of those named, on a denser sweep.
"""

import functools
import math
import sys

import ml_dtypes
import numpy as np
import pytest

import libruntime as rt

pytestmark = pytest.mark.filterwarnings("ignore::RuntimeWarning")

UNARY = {
    "exp": np.exp,
    "exp2": np.exp2,
    "expm1": np.expm1,
    "log": np.log,
    "log2": np.log2,
    "log10": np.log10,
    "log1p": np.log1p,
    "sin": np.sin,
    "cos": np.cos,
    "tan": np.tan,
    "asin": np.arcsin,
    "acos": np.arccos,
    "atan": np.arctan,
    "sinh": np.sinh,
    "cosh": np.cosh,
    "tanh": np.tanh,
    "asinh": np.arcsinh,
    "acosh": np.arccosh,
    "atanh": np.arctanh,
    "erf": np.vectorize(math.erf),
    "erfc": np.vectorize(math.erfc),
    "cbrt": np.cbrt,
    "rsqrt": lambda x: 1 / np.sqrt(x),
    "sqrt": np.sqrt,
}
BINARY = {"powf": np.float_power, "atan2": np.arctan2}
EXACT = {
    "absf": np.abs,
    "floor": np.floor,
    "ceil": np.ceil,
    "trunc": np.trunc,
    "roundeven": np.rint,
    "round": lambda x: np.copysign(np.trunc(abs(x)) + (abs(x) - np.trunc(abs(x)) >= 0.5), x),
}
DTYPES = {"f16": np.float16, "bf16": ml_dtypes.bfloat16, "f32": np.float32, "f64": np.float64}
SPECIAL = [0, 1e-45, 1e-38, 0.5, 1, 1.5, 2, 3, 2**23 + 1, 2**24, 3.4028235e38, np.inf, np.nan]
SPECIAL = np.array(SPECIAL + [-x for x in np.float64(SPECIAL)], np.float32)
VARIANTS = {
    "vector": ("8x", {}),
    "scalar": ("", {}),
    "no_fma": ("4x", {"target": "cpu:x86-64"}),
    "reference": ("", {"pipeline": "reference"}),
}


def elementwise(name, body, inputs, output, lanes=""):
    """A function that maps `body`, from %a and %b to %r, over arrays whose length divides by 8."""
    count = math.prod(int(n) for n in lanes.split("x")[:-1])
    flat = (lambda t: f"vector<{count}x{t}>") if lanes else str
    shaped = (lambda t: f"vector<{lanes}{t}>") if lanes else str
    lines = []
    for operand, t in zip("ab", inputs, strict=False):
        if lanes:
            lines.append(f"%{operand}1 = vector.load %{operand}s[%i] : memref<?x{t}>, {flat(t)}")
            lines.append(f"%{operand} = vector.shape_cast %{operand}1 : {flat(t)} to {shaped(t)}")
        else:
            lines.append(f"%{operand} = memref.load %{operand}s[%i] : memref<?x{t}>")
    lines.append(body.format(*map(shaped, inputs), r=shaped(output), i1=shaped("i1")))
    if lanes:
        lines.append(f"%r1 = vector.shape_cast %r : {shaped(output)} to {flat(output)}")
        lines.append(f"vector.store %r1, %rs[%i] : memref<?x{output}>, {flat(output)}")
    else:
        lines.append(f"memref.store %r, %rs[%i] : memref<?x{output}>")
    arguments = ", ".join(f"%{x}s: memref<?x{t}>" for x, t in zip("ab", inputs, strict=False))
    return f"""
    func.func @{name}({arguments}) -> memref<?x{output}> {{
      %zero = arith.constant 0 : index
      %step = arith.constant {count} : index
      %n = memref.dim %as, %zero : memref<?x{inputs[0]}>
      %rs = memref.alloc(%n) : memref<?x{output}>
      scf.for %i = %zero to %n step %step {{
        {chr(10).join(lines)}
      }}
      return %rs : memref<?x{output}>
    }}"""


def compile_one(body, inputs, output, lanes="", **options):
    return rt.compile(elementwise("f", body, inputs, output, lanes), **options)["f"]


@functools.cache
def library(element, variant, lanes=None):
    default_lanes, options = VARIANTS[variant]
    lanes = lanes or default_lanes
    source = [
        elementwise(name, f"%r = math.{name} %a : {{0}}", [element], element, lanes)
        for name in UNARY | EXACT
    ] + [
        elementwise(name, f"%r = math.{name} %a, %b : {{0}}", [element] * 2, element, lanes)
        for name in BINARY
    ]
    return rt.compile("".join(source), **options)


def fill_lanes(values):
    return np.resize(values, -(-len(values) // 8) * 8)


def all_pairs(a, b):
    return fill_lanes(np.repeat(a, len(b))), fill_lanes(np.tile(b, len(a)))


def ulp_errors(got, exact):
    """In units of the last place of `got`'s type. A wrong NaN, infinity or sign is infinite."""
    info = ml_dtypes.finfo(got.dtype)
    rounded = exact.astype(got.dtype).astype(np.float64)
    got = got.astype(np.float64)
    exponent = np.maximum(np.frexp(np.where(exact == 0, 1e-320, exact))[1] - 1, info.minexp)
    errors = np.abs(got - exact) / np.ldexp(1.0, exponent - info.nmant)
    errors[(got == rounded) & np.isinf(got)] = 0
    errors[np.isnan(errors) | (np.signbit(got) != np.signbit(exact))] = np.inf
    errors[np.isnan(got) & np.isnan(exact)] = 0
    return errors


def assert_within(limit, function, oracle, *inputs):
    got = function(*inputs)
    errors = ulp_errors(got, oracle(*(x.astype(np.float64) for x in inputs)))
    worst = errors.argmax()
    assert errors[worst] <= limit, f"at {[x[worst] for x in inputs]}: got {got[worst]}"


def sweep(per_exponent, seed=0):
    """Every exponent with both signs, and the neighbours of the places where a method changes."""
    mantissas = np.random.default_rng(seed).integers(0, 2**23, (512, per_exponent), np.uint32)
    spread = (np.arange(512, dtype=np.uint32)[:, None] << 23 | mantissas).view(np.float32)
    edges = np.float32(
        [
            *2.0 ** np.arange(-149, 128),
            *np.arange(1, 41722, 1 if per_exponent > 128 else 7) * (np.pi / 2),
            *np.arange(1, 128) * np.log(2) / 2,
            *(88.72284, 89.41599, 87.33655, 103.97208, 149, 150, 10.054, 252.89821),
        ]
    )
    near = (edges.view(np.int32)[:, None] + np.arange(-1, 2, dtype=np.int32)).view(np.float32)
    usual = np.linspace(-110, 110, 64 * per_exponent, dtype=np.float32)
    parts = [SPECIAL, spread.ravel(), near.ravel(), -near.ravel(), usual, usual / 25]
    # The product makes every NaN a quiet one.
    return fill_lanes(np.concatenate(parts)) * np.float32(1)


def pair_sweep(name, count):
    random = np.random.default_rng(1)
    x = random.permutation(sweep(count))
    if name == "atan2":
        other = [random.permutation(x), x * random.uniform(-3, 3, x.size)]
    else:
        in_range = random.uniform(-155, 130, x.size) / np.log2(np.abs(x))
        other = [in_range, np.rint(in_range)]
    special = all_pairs(SPECIAL, SPECIAL)
    return np.concatenate([x, x, special[0]]), np.float32(np.concatenate([*other, special[1]]))


@pytest.mark.parametrize("variant", VARIANTS)
@pytest.mark.parametrize("name", UNARY)
def test_f32_function_stays_within_4_ulp(name, variant):
    assert_within(4, library("f32", variant)[name], UNARY[name], sweep(128))


@pytest.mark.parametrize("variant", VARIANTS)
@pytest.mark.parametrize("name", BINARY)
def test_f32_function_of_two_stays_within_4_ulp(name, variant):
    assert_within(4, library("f32", variant)[name], BINARY[name], *pair_sweep(name, 32))


@pytest.mark.parametrize(
    ("element", "variant", "lanes"),
    [("f16", "scalar", None), ("bf16", "vector", None), ("f64", "vector", "2x2x")],
)
@pytest.mark.parametrize("name", [*UNARY, *BINARY, *EXACT])
def test_other_float_types(name, element, variant, lanes):
    x = sweep(4).astype(DTYPES[element])
    inputs = [x, np.random.default_rng(2).permutation(x)][: 1 + (name in BINARY)]
    # NumPy's float64 functions have a few ULP of error themselves.
    limit = 0 if name in EXACT else 4 if element == "f64" else 0.51
    oracle = (UNARY | BINARY | EXACT)[name]
    assert_within(limit, library(element, variant, lanes)[name], oracle, *inputs)


@pytest.mark.parametrize("variant", VARIANTS)
def test_exact_cases_are_exact(variant):
    module = library("f32", variant)
    for name, oracle in EXACT.items():
        assert_within(0, module[name], oracle, sweep(8))
    whole = np.arange(-144, 128, dtype=np.float32)
    assert_within(0, module["exp2"], np.exp2, whole)
    assert_within(0, module["log2"], np.log2, np.float32(2.0 ** np.float64(whole)))
    assert (module["log10"](np.float32(10 ** np.arange(8))) == np.arange(8)).all()
    assert (module["cbrt"](np.float32(np.arange(-128, 128) ** 3)) == np.arange(-128, 128)).all()
    small = np.arange(1, 9, dtype=np.float32)
    assert_within(0, module["powf"], np.power, *all_pairs(small, small))
    for name, x, expected in [("exp", 0, 1), ("cos", 0, 1), ("tanh", 20, 1), ("erf", 20, 1)]:
        assert module[name](np.full(8, x, np.float32))[0] == expected


@pytest.mark.parametrize("exponent", [0.0, 1.0, 2.0, 3.0, 7.0, -1.0, -2.0, 0.5, -0.5, 2.5])
@pytest.mark.parametrize("element", ["f32", "f64"])
def test_constant_exponent(exponent, element):
    body = f"%e = arith.constant dense<{exponent}> : {{0}}\n%r = math.powf %a, %e : {{0}}"
    f = compile_one(body, [element], element, "4x")
    assert_within(4, f, lambda x: BINARY["powf"](x, exponent), sweep(8).astype(DTYPES[element]))


@pytest.mark.parametrize("lanes", ["", "2x4x"])
@pytest.mark.parametrize("element", ["f16", "f32", "f64"])
def test_integer_exponent(pipeline, element, lanes):
    body = "%r = math.fpowi %a, %b : {0}, {1}"
    f = compile_one(body, [element, "i32"], element, lanes, pipeline=pipeline)
    bases = np.append(SPECIAL, [1.0001, -0.999, 1.1]).astype(DTYPES[element])
    exponents = np.int32([0, 1, 2, 3, -1, -2, -149, 127, 900, -100001, 2**31 - 1, -(2**31)])
    assert_within(4, f, BINARY["powf"], *all_pairs(bases, exponents))


def test_sincos_clamp_and_fma(pipeline):
    x = sweep(4)
    for body, oracle, limit in [
        ("%r, %c = math.sincos %a : {0}", np.sin, 4),
        ("%s, %r = math.sincos %a : {0}", np.cos, 4),
        ("%r = math.fma %a, %a, %a : {0}", lambda a: a * a + a, 0.501),
        (
            "%l = arith.constant dense<-1.5> : {0}\n%h = arith.constant dense<2.0> : {0}\n"
            "%r = math.clampf %a to [%l, %h] : {0}",
            lambda a: np.clip(a, -1.5, 2),
            0,
        ),
    ]:
        assert_within(limit, compile_one(body, ["f32"], "f32", "8x", pipeline=pipeline), oracle, x)


@pytest.mark.parametrize("element", DTYPES)
def test_classification(element):
    tiny = float(ml_dtypes.finfo(DTYPES[element]).tiny)
    x = fill_lanes(np.append(SPECIAL, [tiny, tiny / 2])).astype(DTYPES[element])
    wide = x.astype(np.float64)
    for name, expected in {
        "isnan": np.isnan(wide),
        "isinf": np.isinf(wide),
        "isfinite": np.isfinite(wide),
        "isnormal": np.isfinite(wide) & (abs(wide) >= tiny),
    }.items():
        body = f"%t = math.{name} %a : {{0}}\n%r = arith.extui %t : {{i1}} to {{r}}"
        np.testing.assert_array_equal(compile_one(body, [element], "i8", "8x")(x), expected)


def signed_minimum(a, b):
    return np.where((a == 0) & (b == 0), np.where(np.signbit(a), a, b), np.minimum(a, b))


@pytest.mark.parametrize("lanes", ["", "8x"])
@pytest.mark.parametrize("element", DTYPES)
def test_float_arithmetic(element, lanes):
    oracles = {
        "arith.addf": np.add,
        "arith.mulf": np.multiply,
        "arith.divf": np.divide,
        "arith.remf": np.fmod,
        "arith.minimumf": signed_minimum,
        "arith.maximumf": lambda a, b: -signed_minimum(-a, -b),
        "arith.minnumf": np.fmin,
        "arith.maxnumf": np.fmax,
        "math.copysign": np.copysign,
    }
    module = rt.compile(
        "".join(
            elementwise(op, f"%r = {op} %a, %b : {{0}}", [element] * 2, element, lanes)
            for op in oracles
        )
    )
    values = np.append(SPECIAL, [0.3, -7.7]).astype(DTYPES[element])
    a, b = all_pairs(values, values)
    for op, oracle in oracles.items():
        # Of two zeros, minnumf and maxnumf may return either.
        other = np.where(b == 0, np.ones_like(b), b) if "numf" in op else b
        assert_within(0.5, module[op], oracle, a, other)


def integer_power(a, b):
    return pow(a, b, 2**64) if b >= 0 else pow(a, -b % 2) if abs(a) == 1 else 0


@pytest.mark.parametrize("lanes", ["", "2x4x"])
@pytest.mark.parametrize("bits", [8, 64])
def test_integer_ops(bits, lanes):
    size = 2**bits
    oracles = {
        "arith.ceildivsi %a, %b": lambda a, b: -(-a // b),
        "arith.floordivsi %a, %b": lambda a, b: a // b,
        "arith.ceildivui %a, %b": lambda a, b: -(-(a % size) // (b % size)),
        "math.ipowi %a, %b": integer_power,
        "math.absi %a": lambda a, b: abs(a),
        "math.ctlz %a": lambda a, b: bits - (a % size).bit_length(),
        "math.cttz %a": lambda a, b: (a & -a).bit_length() - 1 if a else bits,
        "math.ctpop %a": lambda a, b: (a % size).bit_count(),
    }
    t = f"i{bits}"
    module = rt.compile(
        "".join(
            elementwise(op.split()[0], f"%r = {op} : {{0}}", [t, t], t, lanes) for op in oracles
        )
    )
    values = [-size // 2, 1 - size // 2, -7, -2, -1, 0, 1, 2, 3, 7, size // 2 - 1]
    pairs = [(a, b) for a in values for b in values if b > 0 or (b < 0 and a not in (0, values[0]))]
    pairs += [(values[0], values[0]), (values[0], -2), (values[0], -7)]
    a, b = (fill_lanes(np.array(column, f"int{bits}")) for column in zip(*pairs, strict=True))
    for op, oracle in oracles.items():
        expected = [oracle(int(x), int(y)) % size for x, y in zip(a, b, strict=True)]
        assert module[op.split()[0]](a, b).view(f"uint{bits}").tolist() == expected, op


def test_users_functions_are_not_libm(pipeline):
    module = rt.compile(
        """
        func.func @tanh(%x: f64) -> f64 { return %x : f64 }
        func.func @f(%x: f64) -> f64 {
          %a = func.call @tanh(%x) : (f64) -> f64
          %b = math.tanh %a : f64
          return %b : f64
        }""",
        pipeline=pipeline,
    )
    assert module["f"](2.0) == pytest.approx(math.tanh(2.0), rel=1e-15)


if __name__ == "__main__":
    with np.errstate(all="ignore"):
        for name in sys.argv[1:] or UNARY | BINARY:
            oracle = (UNARY | BINARY)[name]
            inputs = pair_sweep(name, 2**12) if name in BINARY else [sweep(2**15)]
            exact = oracle(*(x.astype(np.float64) for x in inputs))
            worst = {
                variant: round(ulp_errors(library("f32", variant)[name](*inputs), exact).max(), 2)
                for variant in ("vector", "no_fma")
            }
            print(
                f"{name:6} {len(exact)} points: {worst['vector']} ({worst['no_fma']} without FMA)"
            )
