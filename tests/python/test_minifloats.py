"""Floats of 8 bits, against ml_dtypes. No argument can have such a type, so they travel as i8."""

import ml_dtypes
import numpy as np
import pytest

import libruntime as rt

FORMATS = {
    "f8E4M3FN": ml_dtypes.float8_e4m3fn,
    "f8E5M2": ml_dtypes.float8_e5m2,
    "f8E4M3FNUZ": ml_dtypes.float8_e4m3fnuz,
    "f8E5M2FNUZ": ml_dtypes.float8_e5m2fnuz,
    "f8E4M3B11FNUZ": ml_dtypes.float8_e4m3b11fnuz,
    "f8E4M3": ml_dtypes.float8_e4m3,
    "f8E3M4": ml_dtypes.float8_e3m4,
}
CODES = np.arange(256, dtype=np.uint8)


def chain(name, *steps):
    """A function that passes a tensor from type to type: "i8", "arith.bitcast", "f8E5M2", ..."""
    types = [f"tensor<?x{element}>" for element in steps[::2]]
    lines = [
        f"%x{i + 1} = {op} %x{i} : {types[i]}" + f" to {types[i + 1]}" * (types[i] != types[i + 1])
        for i, op in enumerate(steps[1::2])
    ]
    lines.append(f"return %x{len(lines)} : {types[-1]}")
    return f"func.func @{name}(%x0: {types[0]}) -> {types[-1]} {{ {' '.join(lines)} }}\n"


def identical(actual, expected):
    actual, expected = actual.astype(np.float64), expected.astype(np.float64)
    np.testing.assert_array_equal(actual, expected)
    numbers = ~np.isnan(expected)
    np.testing.assert_array_equal(np.signbit(actual[numbers]), np.signbit(expected[numbers]))


@pytest.mark.filterwarnings("ignore::RuntimeWarning")
@pytest.mark.parametrize(("element", "dtype"), FORMATS.items(), ids=FORMATS)
def test_casts_of_every_code_and_around_every_tie(element, dtype):
    module = rt.compile(
        chain("widen", "i8", "arith.bitcast", element, "arith.extf", "f32")
        + chain("narrow", "f32", "arith.truncf", element, "arith.bitcast", "i8")
    )
    values = CODES.view(dtype).astype(np.float32)
    identical(module["widen"](CODES), values)

    finite = np.unique(values[np.isfinite(values)])
    beyond = 2 * finite[-1] - finite[-2]
    steps = np.concatenate([[-beyond], finite, [beyond]])
    ties = (steps[1:] + steps[:-1]) / 2
    extremes = np.float32([np.inf, -np.inf, 3e38, 1e-45, -1e-45, -0.0])
    x = np.concatenate(
        [values, ties, np.nextafter(ties, 0), np.nextafter(ties, 2 * ties), extremes]
    )
    identical(module["narrow"](x).view(dtype), x.astype(dtype))


def test_other_casts_and_arithmetic(pipeline):
    element, dtype = "f8E4M3FN", ml_dtypes.float8_e4m3fn
    module = rt.compile(
        chain("from_f64", "f64", "arith.truncf", element, "arith.bitcast", "i8")
        + chain("from_i32", "i32", "arith.sitofp", element, "arith.bitcast", "i8")
        + chain("to_bf16", "i8", "arith.bitcast", element, "arith.extf", "bf16")
        + chain(
            "root", "i8", "arith.bitcast", element, "math.sqrt", element, "arith.bitcast", "i8"
        ),
        pipeline=pipeline,
    )
    # Through f32 the second would become a tie, and round down.
    assert module["from_f64"]([1.0625, 1.0625 + 2**-40]).view(dtype).tolist() == [1, 1.125]
    integers = np.arange(-448, 449, dtype=np.int32)
    identical(module["from_i32"](integers).view(dtype), integers.astype(np.float32).astype(dtype))
    identical(module["to_bf16"](CODES), CODES.view(dtype))
    roots = np.sqrt(CODES[:127].view(dtype).astype(np.float32))
    identical(module["root"](CODES[:127]).view(dtype), roots.astype(dtype))
