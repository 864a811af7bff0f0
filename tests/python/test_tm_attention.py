"""tm_tensor.attention, against NumPy."""

import ml_dtypes
import numpy as np
import pytest

import libruntime as rt

RANDOM = np.random.default_rng(0)


def attention(shapes, element="f32", mask=None, attributes="", kind="tensor"):
    """`shapes` are those of the query, the key, the value, the mask if any, and the output."""
    elements = [element] * 3 + [mask] * bool(mask) + [element]
    *ins, out = (f"{kind}<{s}x{e}>" for s, e in zip(shapes, elements, strict=True))
    names = ["%q", "%k", "%v", "%m"][: len(ins)]
    arguments = ", ".join(map(": ".join, zip([*names, "%o"], [*ins, out], strict=True)))
    op = f"tm_tensor.attention {attributes} ins({', '.join(names)} : {', '.join(ins)}) outs(%o : {out})"
    if kind == "memref":
        return f"func.func @f({arguments}) {{\n {op}\n return\n}}"
    return f"func.func @f({arguments}) -> {out} {{\n %r = {op} -> {out}\n return %r : {out}\n}}"


def operands(batch, queries, keys, depth, width, dtype=np.float32):
    shapes = [(queries, depth), (keys, depth), (keys, width), (queries, width)]
    return [RANDOM.standard_normal(batch + shape).astype(dtype) for shape in shapes]


def expected(q, k, v, bias=0, scale=None):
    q, k, v = (x.astype(np.float64) for x in (q, k, v))
    weights = np.exp(q @ k.swapaxes(-1, -2) * (scale or q.shape[-1] ** -0.5) + bias)
    return weights @ v / np.maximum(weights.sum(-1, keepdims=True), 1e-300)


def close(actual, wanted, tolerance=1e-5):
    np.testing.assert_allclose(actual.astype(np.float64), wanted, rtol=tolerance, atol=tolerance)


def test_dynamic_sizes(compile_f):
    f = compile_f(attention(["?x?x?"] * 4))
    for sizes in [
        ((3,), 37, 53, 19, 21),
        ((1,), 1, 1, 1, 1),
        ((2,), 3, 0, 4, 5),
        ((0,), 3, 2, 4, 5),
        ((2,), 3, 2, 4, 0),
    ]:
        q, k, v, out = operands(*sizes)
        close(f(q, k, v, out), expected(q, k, v))


@pytest.mark.parametrize("batch", [(), (2, 3)])
def test_scale_and_batch_dimensions(compile_f, batch):
    q, k, v, out = arrays = operands(batch, 9, 11, 5, 7)
    shapes = ["x".join(map(str, x.shape)) for x in arrays]
    f = compile_f(attention(shapes, attributes="{scale = 0.75 : f64}"))
    close(f(q, k, v, out), expected(q, k, v, scale=0.75))


@pytest.mark.parametrize(("mask", "kind"), [("i1", "tensor"), ("f32", "tensor"), ("i1", "memref")])
def test_a_query_that_sees_no_key_gives_zeros(compile_f, mask, kind):
    q, k, v, out = operands((2,), 19, 301, 8, 8)
    visible = RANDOM.random((2, 19, 301)) < 0.5
    visible[0] = np.tri(19, 301)
    visible[1, 4] = False
    visible[1, 5, :300] = False
    bias = np.where(visible, 0 if mask == "i1" else RANDOM.random(visible.shape), -np.inf)
    f = compile_f(attention(["2x?x8", "2x?x8", "2x?x8", "2x?x?", "2x?x8"], mask=mask, kind=kind))
    result = f(q, k, v, visible if mask == "i1" else bias.astype(np.float32), out)
    result = out if kind == "memref" else result
    close(result, expected(q, k, v, bias))
    assert not result[1, 4].any()


@pytest.mark.parametrize(
    ("element", "dtype", "tolerance"),
    [("bf16", ml_dtypes.bfloat16, 2**-8), ("f16", np.float16, 2**-11), ("f64", np.float64, 1e-13)],
)
def test_only_the_result_is_rounded(compile_f, element, dtype, tolerance):
    q, k, v, out = operands((1,), 5, 700, 6, 3, dtype)
    close(compile_f(attention(["?x?x?"] * 4, element))(q, k, v, out), expected(q, k, v), tolerance)


def test_sizes_are_checked():
    q, k, v, out = operands((2,), 3, 5, 4, 4)
    message = (
        "attention: size mismatch: dimension 1 of the value is 4, but dimension 1 of the key is 5"
    )
    with pytest.raises(rt.Error, match=message):
        rt.compile(attention(["?x?x?"] * 4))["f"](q, k, v[:, :4], out)


@pytest.mark.parametrize(
    ("source", "message"),
    [
        (attention(["3x4", "5x6", "5x4", "3x4"]), "dimension 1 of the key is 6"),
        (attention(["4"] * 4), "expected rank 2"),
        (attention(["4x4"] * 4, "i32"), "expected floating-point elements"),
        (attention(["4x4"] * 5, mask="i8"), "or i1 in the mask"),
    ],
    ids=["size", "rank", "element", "mask"],
)
def test_invalid_ops_are_errors(source, message):
    with pytest.raises(rt.Error, match=message):
        rt.compile(source)
