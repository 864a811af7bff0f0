"""Every element type, as a scalar and in buffers, in and out."""

import math

import ml_dtypes
import numpy as np
import pytest

import libruntime as rt
from helpers import same

INTEGERS = {
    f"{prefix}i{bits}": f"{'u' * (prefix == 'u')}int{bits}"
    for prefix in ("", "s", "u")
    for bits in (8, 16, 32, 64)
} | {"index": "int64"}
FLOATS = {"f16": np.float16, "bf16": ml_dtypes.bfloat16, "f32": np.float32, "f64": np.float64}
OTHERS = {"i1": bool, "complex<f32>": np.complex64, "complex<f64>": np.complex128}
DTYPES = {name: np.dtype(dtype) for name, dtype in (INTEGERS | FLOATS | OTHERS).items()}

FUNCTIONS = """
  func.func @"echo T"(%x: T) -> T { return %x : T }
  func.func @"set T"(%t: tensor<?xT>, %x: T, %i: index) -> (tensor<?xT>, T) {
    %old = tensor.extract %t[%i] : tensor<?xT>
    %r = tensor.insert %x into %t[%i] : tensor<?xT>
    return %r, %old : tensor<?xT>, T
  }
  func.func @"copy T"(%from: memref<?xT>, %to: memref<?xT>) {
    memref.copy %from, %to : memref<?xT> to memref<?xT>
    return
  }
  func.func @"unranked T"(%m: memref<*xT>) -> memref<*xT> { return %m : memref<*xT> }
"""


@pytest.fixture(scope="module")
def module(pipeline):
    source = "".join(FUNCTIONS.replace("T", name) for name in DTYPES)
    return rt.compile(source, pipeline=pipeline, opt_level=1)


def extremes(name):
    dtype = DTYPES[name]
    if name in INTEGERS:
        return np.array([np.iinfo(dtype).min, np.iinfo(dtype).max, 0, 1], dtype)
    if name in FLOATS:
        limits = ml_dtypes.finfo(dtype)
        return np.array([limits.max, limits.smallest_subnormal, -math.inf, -1.5], dtype)
    return np.array([1 - 2j, 0, 0.5j, -3] if dtype.kind == "c" else [1, 0, 0, 1], dtype)


@pytest.mark.parametrize("name", DTYPES)
def test_scalars(module, name):
    for value in extremes(name):
        for given in (value, value.item(), np.array(value)):
            result = module[f"echo {name}"](given)
            assert result == value.item() and type(result) is type(value.item())


@pytest.mark.parametrize("name", DTYPES)
def test_buffers(module, name):
    x = extremes(name)
    changed, old = module[f"set {name}"](x, x[0], 1)
    same(changed, x[[0, 0, 2, 3]])
    assert old == x[1].item()
    copy = np.zeros(8, x.dtype)
    module[f"copy {name}"](x[::-1], copy[::2])
    same(copy[::2], x[::-1])
    for view in (x.reshape(2, 2).T, x[1, ...], x[:0]):
        same(module[f"unranked {name}"](view), view)
    assert module[f"set {name}"].arguments[0].dtype == x.dtype


@pytest.mark.parametrize("name", INTEGERS)
def test_integers_out_of_range_are_refused(module, name):
    limits = np.iinfo(DTYPES[name])
    signless = name.startswith("i") and name != "index"
    highest = 2**limits.bits - 1 if signless else limits.max
    assert module[f"echo {name}"](highest) == (-1 if signless else highest)
    for value in (limits.min - 1, highest + 1, 10**5000):
        with pytest.raises(rt.Error, match=f"argument 0: expected {name}, got .* out of range"):
            module[f"echo {name}"](value)


@pytest.mark.parametrize(
    ("name", "value"),
    [
        *[("i1", 2), ("i1", -1), ("i32", 1.0), ("i32", np.float32(1)), ("i32", "1"), ("i32", None)],
        *[("f16", 65520.0), ("bf16", 3.4e38), ("f32", 1e39), ("f64", 10**400), ("f32", "1")],
        *[("f32", 1j), ("f32", np.complex64(1)), ("f32", np.ones(1)), ("f32", np.str_("1"))],
        *[("complex<f32>", 1e39j), ("complex<f64>", [1])],
    ],
    ids=lambda value: repr(value)[:20],
)
def test_scalars_are_never_truncated(module, name, value):
    with pytest.raises(rt.Error, match=f"argument 0: expected {name}, got "):
        module[f"echo {name}"](value)


@pytest.mark.parametrize("name", ["f16", "bf16"])
def test_narrow_scalars_round_once_to_nearest_even(module, name):
    echo = module[f"echo {name}"]
    largest = int(np.array(ml_dtypes.finfo(DTYPES[name]).max).view(np.uint16))
    for bits in [*range(0, largest, 37), 127, 128, 1023, 1024, largest - 1]:
        low, high = (float(x) for x in np.array([bits, bits + 1], np.uint16).view(DTYPES[name]))
        middle = (low + high) / 2
        assert echo(middle) == (high if bits % 2 else low)
        assert echo(math.nextafter(middle, math.inf)) == high
        assert echo(-math.nextafter(middle, 0)) == -low
    assert math.isnan(echo(math.nan)) and math.copysign(1, echo(-0.0)) == -1


def test_only_signless_buffers_take_either_sign(module):
    same(module["unranked i8"](np.array([255], np.uint8)), np.array([-1], np.int8))
    for name, dtype in [("si8", np.uint8), ("ui8", np.int8), ("i8", bool), ("f16", FLOATS["bf16"])]:
        with pytest.raises(rt.Error, match="element type"):
            module[f"unranked {name}"](np.zeros(2, dtype))
