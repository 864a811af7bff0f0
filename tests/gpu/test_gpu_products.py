"""The tiled kernel for products on each GPU, against NumPy. The sizes divide no tile."""

import numpy as np
import pytest

import libruntime as rt
from helpers import same
from tiled_programs import GROUPED, MATMUL, NCHW, NHWC, Product, numbers


@pytest.fixture
def compile_f(compile_for_gpu, device):
    if device.startswith("level_zero"):
        pytest.skip("a few tests cover the plain kernel, for which PoCL takes seconds")
    return lambda source, **options: compile_for_gpu(source, **options)["f"]


@pytest.mark.parametrize("element", ["f16", "bf16", "i8", "f32", "f64"])
def test_dynamic_matmul(compile_f, element):
    product = Product(MATMUL, element)
    f = compile_f(product.source(dict.fromkeys("mnk", 1), dynamic=True))
    cases = [(131, 45, 77), (3, 144, 160), (1, 1, 1), (5, 7, 0), (0, 7, 5), (9, 5, 1100)]
    for sizes in cases:
        product.check(f, dict(zip("mnk", sizes, strict=True)))


@pytest.mark.parametrize(
    ("indices", "element", "sizes"),
    [
        ("m k, n k -> m n", "f16", {"m": 70, "n": 33, "k": 264}),
        ("m k, n k -> m n", "i8", {"m": 19, "n": 70, "k": 301}),
        ("k m, k n -> m n", "bf16", {"m": 72, "n": 88, "k": 45}),
        ("k m, k n -> m n", "i8", {"m": 80, "n": 48, "k": 45}),
        ("k m, n k -> n m", "f32", {"m": 68, "n": 37, "k": 52}),
        ("k m, n k -> m n", "f64", {"m": 34, "n": 37, "k": 22}),
        ("b m k, b k n -> b m n", "f16", {"b": 3, "m": 17, "n": 23, "k": 9}),
        ("m b k, k n -> n b m", "f32", {"b": 3, "m": 21, "n": 10, "k": 35}),
        (MATMUL, "f16", {"m": 2, "n": 3, "k": 2}),
        (MATMUL, "f16", {"m": 650, "n": 600, "k": 8}),
        (NHWC, "f16", {"n": 2, "y": 7, "x": 9, "r": 3, "s": 3, "c": 16, "f": 24}),
        (NHWC, "i8", {"n": 1, "y": 9, "x": 8, "r": 2, "s": 3, "c": 3, "f": 5}),
        (NCHW, "bf16", {"n": 2, "y": 5, "x": 8, "r": 3, "s": 2, "c": 7, "f": 19}),
        (GROUPED, "f32", {"n": 2, "g": 3, "y": 5, "x": 6, "r": 3, "s": 3, "c": 4, "f": 6}),
    ],
)
def test_static_layouts(compile_f, indices, element, sizes):
    product = Product(indices, element)
    product.check(compile_f(product.source(sizes)), sizes)


@pytest.mark.parametrize(("indices", "element"), [(NHWC, "i8"), (NCHW, "f16")])
def test_dynamic_convolution(compile_for_gpu, indices, element):
    product = Product(indices, element)
    f = compile_for_gpu(product.source(dict.fromkeys("nyxrscf", 1), dynamic=True))["f"]
    for sizes in [(2, 9, 8, 3, 3, 16, 32), (1, 5, 7, 2, 3, 5, 3), (1, 2, 2, 1, 1, 0, 3)]:
        product.check(f, dict(zip("nyxrscf", sizes, strict=True)))


@pytest.mark.parametrize(
    "elements",
    [
        ("u8", "i8"),
        ("i8", "u8"),
        ("u8", "u8"),
        ("i8", "i8", "i8"),
        ("u8", "i8", "i16"),
        ("i8", "i8", "i64"),
        ("f16", "f16", "f16"),
        ("f16", "f32", "f32"),
        ("f32", "f32", "f64"),
    ],
    ids="-".join,
)
def test_other_element_types(compile_f, elements):
    product, sizes = Product(MATMUL, *elements), {"m": 37, "n": 40, "k": 75}
    product.check(compile_f(product.source(sizes)), sizes)


@pytest.mark.parametrize("matrix_units", ["verified", "none"])
def test_zero_points_in_a_split_depth(compile_f, matrix_units):
    ta, tb, tc = "memref<20x2501xi8>", "memref<2501x9xi8>", "memref<20x9xi32>"
    source = f"""
      func.func @f(%a: {ta}, %b: {tb}, %p: i32, %q: i32, %c: {tc}) {{
        linalg.quantized_matmul ins(%a, %b, %p, %q : {ta}, {tb}, i32, i32) outs(%c : {tc})
        return
      }}"""
    a, b, c = numbers((20, 2501), "i8"), numbers((2501, 9), "i8"), numbers((20, 9), "i32")
    expected = c + (a.astype(np.int32) - 77) @ (b.astype(np.int32) + 100000)
    compile_f(source, matrix_units=matrix_units)(a, b, 77, -100000, c)
    same(c, expected)


def test_a_product_that_is_no_sum(compile_for_gpu):
    product, sizes = Product(MATMUL, "f32"), {"m": 37, "n": 20, "k": 45}
    body = "%p = arith.addf %x, %y : f32\n%r = arith.minimumf %z, %p : f32"
    a, b, c = (np.abs(x) + np.arange(1, x.shape[1] + 1, dtype="f") for x in product.operands(sizes))
    expected = np.minimum(c, (a[:, :, None] + b).min(1))
    same(compile_for_gpu(product.source(sizes, body=body))["f"](a, b, c), expected)


@pytest.mark.parametrize("element", ["f16", "f32"])
def test_operands_may_start_anywhere(compile_f, element):
    product, sizes = Product(MATMUL, element), {"m": 32, "n": 64, "k": 96}
    f = compile_f(product.source(sizes))
    a, b, c = product.operands(sizes)
    for shift in range(4):
        moved = [np.concatenate([x.ravel()[:shift], x.ravel()])[shift:] for x in (a, b)]
        result = f(moved[0].reshape(a.shape), moved[1].reshape(b.shape), c)
        same(result, product.expected(sizes, a, b, c))


def test_views_with_any_strides(compile_f):
    t = "memref<?x?xf32, strided<[?, ?], offset: ?>>"
    f = compile_f(f"""
      func.func @f(%a: {t}, %b: {t}, %c: {t}) {{
        linalg.matmul ins(%a, %b : {t}, {t}) outs(%c : {t})
        return
      }}""")
    x = numbers((48, 48), "f32")
    for a, b in [(x, x), (x.T, x[::-1]), (x[:, ::-2], x[:24, 1:]), (x[:, :40], x[:40, :44])]:
        c = np.zeros((len(a), b.shape[1]), np.float32)
        f(a, b, c)
        same(c, a @ b)


@pytest.mark.parametrize("element", ["f16", "f32"])
def test_infinities_stay_in_their_rows_and_columns(compile_f, element):
    product, sizes = Product(MATMUL, element), {"m": 19, "n": 21, "k": 35}
    a, b, c = (np.abs(x) + 1 for x in product.operands(sizes))
    a[0, 0] = a[-1, -1] = b[0, 0] = np.inf
    b[-1, -1] = np.nan
    expected = c + (a.astype("f")[:, :, None] * b.astype("f")).sum(1)
    same(compile_f(product.source(sizes))(a, b, c), expected)


def test_a_skinny_product_is_split_and_repeats_its_bits(measure):
    product, sizes = Product(MATMUL, "f32"), {"m": 8, "n": 24, "k": 4099}
    f = rt.compile(product.source(sizes), device="rocm:0", cache=False)["f"]
    a, b, c = (x + np.float32(0.1) for x in product.operands(sizes))
    result, counts = measure(f, a, b, c)
    assert counts.launches == 2 and counts.workgroups > 8
    np.testing.assert_allclose(result, c + a.astype(float) @ b, rtol=0, atol=2e-3)
    same(f(a, b, c), result)
