"""Products of narrow elements, which take several steps of the depth in one instruction."""

import ml_dtypes
import numpy as np
import pytest

import libruntime as rt
from test_kernels import affine_map

TYPES = {"i8": np.int8, "u8": np.uint8, "i16": np.int16, "u16": np.uint16}
TARGETS = ["cpu", "cpu:x86-64"]


def tensor(array, element, dynamic=False):
    return f"tensor<{'x'.join(['?' if dynamic else str(n) for n in array.shape] + [element])}>"


def product(spec, a, b, left, right, *, dynamic=False, weights=False):
    """c + einsum(spec, a, b), summed in 32 bits."""
    inputs, output = spec.split("->")
    loops = sorted(set(inputs) - {","})
    maps = ", ".join(affine_map(loops, part) for part in [*inputs.split(","), output])
    kinds = ", ".join('"parallel"' if loop in output else '"reduction"' for loop in loops)
    ea, eb = left.replace("u", "i"), right.replace("u", "i")
    ec, kind = ("f32", "f") if left == "bf16" else ("i32", "i")
    widen = {"b": "extf", "i": "extsi", "u": "extui"}
    ta, tb = tensor(a, ea, dynamic), tensor(b, eb, dynamic and not weights)
    tc = tensor(np.einsum(spec, a.astype(float), b.astype(float)), ec, dynamic)
    return f"""
    func.func @f(%a: {ta}, %given: {tb}, %c: {tc}) -> {tc} {{
      %known = arith.constant dense<"0x{b.tobytes().hex()}"> : {tensor(b, eb)}
      %y = linalg.generic {{indexing_maps = [{maps}], iterator_types = [{kinds}]}}
          ins(%a, {"%known" if weights else "%given"} : {ta}, {tb}) outs(%c : {tc}) {{
      ^bb0(%x: {ea}, %w: {eb}, %sum: {ec}):
        %wide_x = arith.{widen[left[0]]} %x : {ea} to {ec}
        %wide_w = arith.{widen[right[0]]} %w : {eb} to {ec}
        %term = arith.mul{kind} %wide_x, %wide_w : {ec}
        %next = arith.add{kind} %sum, %term : {ec}
        linalg.yield %next : {ec}
      }} -> {tc}
      return %y : {tc}
    }}"""


def extremes(shape, element):
    """Values over the whole range, with many at its ends, where a saturating sum would show."""
    limits, random = np.iinfo(TYPES[element]), np.random.default_rng(shape)
    spread = random.integers(2 * limits.min - limits.max, 2 * limits.max, shape)
    return spread.clip(limits.min, limits.max).astype(limits.dtype)


def shapes(spec, **sizes):
    return [tuple(sizes[loop] for loop in part) for part in spec.split("->")[0].split(",")]


def check(f, spec, a, b):
    exact = np.einsum(spec, a.astype(np.int64), b.astype(np.int64)) + 5
    np.testing.assert_array_equal(
        f(a, b, np.full(exact.shape, 5, np.int32)), exact.astype(np.int32)
    )


@pytest.mark.parametrize("target", TARGETS)
@pytest.mark.parametrize(
    ("left", "right", "spec", "weights"),
    [
        ("i8", "i8", "mk,kn->mn", False),
        ("i8", "i8", "k,nk->n", True),
        ("u8", "i8", "mk,nk->mn", False),
        ("i8", "u8", "mjk,njk->nm", True),
        ("u8", "u8", "mjk,knj->mn", False),
        ("i16", "i16", "mk,nk->mn", False),
        ("u16", "i8", "mk,kn->mn", True),
    ],
)
def test_integers_are_exact(target, left, right, spec, weights):
    first, second = shapes(spec, m=19, n=75, j=3, k=37 if "j" in spec else 3503)
    a, b = extremes(first, left), extremes(second, right)
    source = product(spec, a, b, left, right, weights=weights)
    check(rt.compile(source, target=target, threads=2)["f"], spec, a, b)


@pytest.mark.parametrize("target", TARGETS)
@pytest.mark.parametrize("spec", ["mk,kn->mn", "mk,nk->mn"])
def test_any_depth(target, spec):
    def operands(m, n, k):
        return [extremes(shape, "i8") for shape in shapes(spec, m=m, n=n, k=k)]

    source = product(spec, *operands(2, 2, 2), "i8", "i8", dynamic=True)
    f = rt.compile(source, target=target, threads=2)["f"]
    for k in (0, 1, 2, 3, 4, 7, 130, 6151):
        check(f, spec, *operands(13, 83, k))


@pytest.mark.parametrize("dynamic", [False, True])
@pytest.mark.parametrize("spec", ["mk,kn->mn", "mk,nk->mn"])
def test_an_odd_depth_of_bf16_multiplies_no_infinity_by_padding(spec, dynamic):
    a, b = (np.abs(extremes(s, "i8") % 5) + 1.0 for s in shapes(spec, m=9, n=35, k=33))
    a[3, -1] = a[5, 0] = np.inf
    expected = np.einsum(spec, a, b).astype(np.float32)
    a, b = a.astype(ml_dtypes.bfloat16), b.astype(ml_dtypes.bfloat16)
    f = rt.compile(product(spec, a, b, "bf16", "bf16", dynamic=dynamic))["f"]
    np.testing.assert_array_equal(f(a, b, np.zeros_like(expected)), expected)


@pytest.mark.parametrize(
    ("target", "element", "instruction"),
    [
        ("cpu:cascadelake", "i8", "vpdpbusd"),
        ("cpu:alderlake", "i8", "vpdpbusd"),
        ("cpu:x86-64-v3", "i8", "vpmaddwd"),
        ("cpu:znver4", "bf16", "vdpbf16ps"),
    ],
)
def test_instruction(target, element, instruction):
    a = np.ones((32, 32), np.int8 if element == "i8" else ml_dtypes.bfloat16)
    assert instruction in rt.dump(
        product("mk,kn->mn", a, a, element, element), "asm", target=target
    )
