"""The complex dialect, against NumPy's extended precision."""

import functools

import numpy as np
import pytest

import libruntime as rt

pytestmark = pytest.mark.filterwarnings("ignore::RuntimeWarning")

TYPES = {"f32": np.complex64, "f64": np.complex128}


def expm1(z):
    return np.where(abs(z) < 1, 2 * np.exp(z / 2) * np.sinh(z / 2), np.exp(z) - 1)


def log1p(z):
    return np.where(abs(z) < 0.5, 2 * np.arctanh(z / (2 + z)), np.log(1 + z))


ORACLES = {
    "abs": np.abs,
    "angle": np.angle,
    "neg": np.negative,
    "conj": np.conj,
    "sign": lambda z: np.where(z == 0, 0, z / abs(z)),
    "sqrt": np.sqrt,
    "rsqrt": lambda z: 1 / np.sqrt(z),
    "exp": np.exp,
    "expm1": expm1,
    "log": np.log,
    "log1p": log1p,
    "sin": np.sin,
    "cos": np.cos,
    "tan": np.tan,
    "tanh": np.tanh,
    "add": np.add,
    "sub": np.subtract,
    "mul": np.multiply,
    "div": np.divide,
    "pow": np.power,
    "atan2": lambda y, x: -1j * np.log((x + 1j * y) / np.sqrt(x * x + y * y)),
    "eq": np.equal,
    "neq": np.not_equal,
}
BINARY = ["add", "sub", "mul", "div", "pow", "atan2", "eq", "neq"]
ARITHMETIC = [name for name in ORACLES if name not in ("eq", "neq")]
OF_WIDE_RANGE = ["abs", "angle", "sign", "sqrt", "rsqrt", "log", "log1p", "expm1", "tanh", "div"]


def source(part, names=ORACLES):
    z = f"complex<{part}>"
    functions = []
    for name in names:
        result = {"abs": part, "angle": part, "eq": "i1", "neq": "i1"}.get(name, z)
        functions.append(f"""
        func.func @{name}(%as: tensor<?x{z}>, %bs: tensor<?x{z}>) -> tensor<?x{result}> {{
          %zero = arith.constant 0 : index
          %n = tensor.dim %as, %zero : tensor<?x{z}>
          %e = tensor.empty(%n) : tensor<?x{result}>
          %rs = linalg.map ins(%as, %bs : tensor<?x{z}>, tensor<?x{z}>)
              outs(%e : tensor<?x{result}>) (%a: {z}, %b: {z}, %unused: {result}) {{
            %r = complex.{name} {"%a, %b" if name in BINARY else "%a"} : {z}
            linalg.yield %r : {result}
          }}
          return %rs : tensor<?x{result}>
        }}""")
    return "".join(functions)


@functools.cache
def library(part):
    return rt.compile(source(part))


def check(module, name, part, a, b, ulps):
    a, b = a.astype(TYPES[part]), b.astype(TYPES[part])
    info = np.finfo(a.dtype)
    exact = ORACLES[name](*[x.astype(np.clongdouble) for x in (a, b)[: 1 + (name in BINARY)]])
    fits = np.maximum(abs(exact.real), abs(exact.imag)) <= info.max
    assert fits.mean() > 0.3
    error = abs(module[name](a, b)[fits] - exact[fits])
    allowed = ulps * (info.eps * abs(exact[fits]) + info.smallest_subnormal)
    assert (error <= allowed).all(), (a[fits][~(error <= allowed)], b[fits][~(error <= allowed)])


def random_parts(seed, low, high):
    random = np.random.default_rng(seed)
    parts = random.choice([-1, 1], (2, 4000)) * 2 ** random.uniform(low, high, (2, 4000))
    return parts[0] + 1j * parts[1]


def check_ordinary_values(module, name, part):
    # pow and atan2 are ill-conditioned: they magnify the rounding of their own steps in f64.
    ulps = 64 if name in ("pow", "atan2") and part == "f64" else 4
    check(module, name, part, random_parts(0, -2, 2), random_parts(1, -2, 2), ulps)


def check_wide_range(module, name, part):
    info = np.finfo(TYPES[part])
    for low, high in [
        (info.minexp - 20, info.maxexp - 0.01),
        (info.maxexp - 2, info.maxexp - 0.01),
        (info.minexp - 20, info.minexp),
    ]:
        check(module, name, part, random_parts(2, low, high), random_parts(3, low, high), 4)


def check_special_values(module, part):
    def call(name, a, b=0):
        return module[name](np.array([a], TYPES[part]), np.array([b], TYPES[part]))[0]

    assert call("abs", complex(np.nan, -np.inf)) == np.inf
    assert call("sqrt", complex(-4, 0.0)) == 2j
    assert call("sqrt", complex(-4, -0.0)) == -2j
    assert np.isinf(call("div", 1 + 1j, 0))
    assert call("div", 1 + 1j, np.inf) == 0
    assert call("sign", 0) == 0
    assert call("pow", 0, 0) == 1
    assert call("pow", 0, 2) == 0
    assert call("eq", 1 + 2j, 1 + 2j)
    assert not call("eq", 1 + 2j, 1 - 2j)
    assert call("neq", np.nan, np.nan)


@pytest.mark.parametrize("part", TYPES)
@pytest.mark.parametrize("name", ARITHMETIC)
def test_ordinary_values(name, part):
    check_ordinary_values(library(part), name, part)


@pytest.mark.parametrize("part", TYPES)
@pytest.mark.parametrize("name", OF_WIDE_RANGE)
def test_nothing_overflows_or_underflows_needlessly(name, part):
    check_wide_range(library(part), name, part)


@pytest.mark.parametrize("part", TYPES)
def test_special_values(part):
    check_special_values(library(part), part)


def test_integer_power_and_bitcast(pipeline):
    module = rt.compile(
        """
        func.func @power(%z: complex<f32>, %n: i32) -> complex<f32> {
          %r = complex.powi %z, %n : complex<f32>, i32
          return %r : complex<f32>
        }
        func.func @swap(%z: complex<f32>, %bits: i64) -> (i64, complex<f32>) {
          %a = complex.bitcast %z : complex<f32> to i64
          %b = complex.bitcast %bits : i64 to complex<f32>
          return %a, %b : i64, complex<f32>
        }
        func.func @narrow(%re: f32, %im: f32) -> f32 {
          %a = arith.truncf %re : f32 to f16
          %b = arith.truncf %im : f32 to f16
          %z = complex.create %a, %b : complex<f16>
          %m = complex.abs %z : complex<f16>
          %r = arith.extf %m : f16 to f32
          return %r : f32
        }""",
        pipeline=pipeline,
    )
    for n in range(-5, 6):
        assert module["power"](1 + 1j, n) == (1 + 1j) ** n
    bits = int(np.complex64(3 - 4j).view(np.int64))
    assert module["swap"](3 - 4j, bits) == (bits, 3 - 4j)
    assert module["narrow"](3000.0, 4000.0) == 5000
