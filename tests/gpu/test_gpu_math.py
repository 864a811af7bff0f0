"""The math sweep on each GPU, against float64 NumPy."""

import numpy as np
import pytest

from test_gpu_targets import elementwise
from test_math import (
    BINARY,
    DTYPES,
    EXACT,
    SPECIAL,
    UNARY,
    all_pairs,
    assert_within,
    pair_sweep,
    signed_minimum,
    sweep,
)

pytestmark = pytest.mark.filterwarnings("ignore::RuntimeWarning")

ARITHMETIC = {
    "addf": np.add,
    "mulf": np.multiply,
    "divf": np.divide,
    "minimumf": signed_minimum,
    "maximumf": lambda a, b: -signed_minimum(-a, -b),
}


def mapped(op, element, arity):
    t = f"tensor<?x{element}>"
    names = ["%a", "%b"][:arity]
    return f"""
    func.func @{op.split(".")[1]}({", ".join(f"{name}: {t}" for name in names)}) -> {t} {{
      %r = linalg.map {{ {op} }} ins({", ".join(names)} : {", ".join([t] * arity)}) outs(%a : {t})
      return %r : {t}
    }}"""


def test_f32_functions_stay_within_4_ulp(compile_for_gpu):
    oracles = UNARY | EXACT | BINARY
    module = compile_for_gpu(
        "".join(mapped(f"math.{name}", "f32", 1 + (name in BINARY)) for name in oracles)
    )
    for name, oracle in oracles.items():
        inputs = pair_sweep(name, 4) if name in BINARY else [sweep(16)]
        assert_within(0 if name in EXACT else 4, module[name], oracle, *inputs)


@pytest.mark.parametrize("element", DTYPES)
def test_arithmetic_is_rounded_correctly(compile_for_gpu, element):
    module = compile_for_gpu("".join(mapped(f"arith.{name}", element, 2) for name in ARITHMETIC))
    spread = sweep(4)
    pairs = zip(all_pairs(SPECIAL, SPECIAL), [spread, spread[::-1]], strict=True)
    a, b = (np.concatenate(parts).astype(DTYPES[element]) for parts in pairs)
    for name, oracle in ARITHMETIC.items():
        assert_within(0.5, module[name], oracle, a, b)


@pytest.mark.parametrize("modulus", [13, 2**24])
def test_a_wide_product_of_narrow_numbers(compile_for_gpu, modulus):
    t = "tensor<?xi64>"
    f = compile_for_gpu(f"""
    func.func @f(%xs: {t}) -> {t} {{
      %modulus = arith.constant {modulus} : i64
      %factor = arith.constant 1000 : i64
      %r = linalg.map ins(%xs : {t}) outs(%xs : {t}) (%x: i64, %unused: i64) {{
        %narrow = arith.remui %x, %modulus : i64
        %product = arith.muli %narrow, %factor : i64
        %y = arith.addi %product, %x : i64
        linalg.yield %y : i64
      }}
      return %r : {t}
    }}""")["f"]
    x = np.random.default_rng(0).integers(0, 2**62, 100)
    assert f(x).tolist() == (x % modulus * 1000 + x).tolist()


@pytest.mark.parametrize("element", ["f32", "f64"])
def test_a_remainder_is_exact(compile_for_gpu, element):
    dtype = {"f32": np.float32, "f64": np.float64}[element]
    info = np.finfo(dtype)
    sizes = [0, 0.1, 1, 3, 7.5, 1e9 + 64, 1e30, info.max, info.tiny, 3 * info.smallest_subnormal]
    numbers = np.array([*sizes, *np.negative(sizes), np.inf, np.nan], dtype)
    a, b = (grid.ravel() for grid in np.meshgrid(numbers, numbers))
    result = compile_for_gpu(mapped("arith.remf", element, 2))["remf"](a, b)
    expected = np.fmod(a, b)
    np.testing.assert_array_equal(result, expected)
    assert (np.signbit(result) == np.signbit(expected))[~np.isnan(expected)].all()


@pytest.mark.parametrize("element", ["f16", "f32", "f64"])
def test_fast_math_flags_are_taken(compile_for_gpu, element):
    fast = f"fastmath<fast> : {element}"
    body = f"""%one = arith.constant 1.0 : {element}
        %root = math.sqrt %x {fast}
        %inverse = arith.divf %one, %root {fast}
        %sum = arith.addf %x, %one {fast}
        %ratio = arith.divf %root, %sum {fast}
        %product = arith.mulf %ratio, %x {fast}
        %y = arith.subf %inverse, %product {fast}"""
    x = np.linspace(9, 99, 100).astype(np.dtype(f"float{element[1:]}"))
    y, exact = np.empty_like(x), x.astype(np.float64)
    compile_for_gpu(elementwise(element, body))["f"](x, y)
    expected = exact**-0.5 - exact**1.5 / (exact + 1)
    np.testing.assert_allclose(y, expected, rtol=8 * np.finfo(x.dtype).eps)
