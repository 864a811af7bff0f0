"""The fused attention on each GPU, against NumPy."""

import numpy as np
import pytest

import libruntime as rt
import test_fused_layers
from tiled_programs import assert_rounds_like, attention, attention_operands, expected_attention


@pytest.fixture
def compile_f(compile_for_gpu, device):
    def compile_f(source, **options):
        assert "@rt.attention" in rt.dump(source, "rt-gpu", device=device, **options)
        return compile_for_gpu(source, **options)["f"]

    return compile_f


@pytest.fixture
def compile_with_unit(compile_f, device):
    if device.startswith("level_zero"):
        pytest.skip("others cover the plain kernel, for which PoCL takes seconds")
    return compile_f


def check(f, sizes, element):
    q, k, v, out = attention_operands(sizes, element)
    assert_rounds_like(f(q, k, v, out), expected_attention(q, k, v))


@pytest.mark.parametrize("element", ["f16", "bf16", "f32", "f64"])
def test_odd_sizes(compile_with_unit, element):
    sizes = (2, 70, 101, 24, 20)
    check(compile_with_unit(attention(sizes, element)), sizes, element)


@pytest.mark.parametrize("matrix_units", ["verified", "none"])
def test_dynamic_sizes(compile_with_unit, matrix_units):
    f = compile_with_unit(attention([1] * 5, "f16", dynamic="hmnde"), matrix_units=matrix_units)
    cases = [
        (2, 37, 53, 19, 21),
        (1, 130, 72, 40, 136),
        (1, 1, 1, 1, 1),
        (2, 3, 601, 8, 5),
        (2, 3, 0, 4, 5),
    ]
    for sizes in [*cases, (0, 3, 2, 4, 5), (2, 3, 2, 4, 0), (2, 3, 2, 0, 5)]:
        check(f, sizes, "f16")


@pytest.mark.parametrize(("element", "mask"), [("f16", "i1"), ("f32", "f32")])
def test_masks(compile_with_unit, element, mask):
    sizes = (2, 21, 150, 16, 16)
    q, k, v, out = attention_operands(sizes, element)
    seen = np.random.default_rng(0).random((2, 21, 150)) < 0.5
    seen[0, 3] = seen[1, 4, :140] = seen[1, 5, 7:] = False
    bias = np.where(seen, 0, -np.inf).astype(np.float32)
    f = compile_with_unit(attention(sizes, element, mask, dynamic="mn"))
    result = f(q, k, v, seen if mask == "i1" else bias, out)
    assert_rounds_like(result, expected_attention(q, k, v, bias))


def test_few_queries_split_their_keys(compile_with_unit):
    sizes = (2, 4, 1100, 16, 16)
    q, k, v, out = attention_operands(sizes, "bf16")
    seen = np.ones((2, 4, 1100), bool)
    seen[0, 1] = seen[0, 2, :900] = seen[1, 0, 30:] = False
    source = attention(sizes, "bf16", "i1")
    assert rt.dump(source, "rt-gpu", target="rocm:gfx942").count("gpu.launch") == 2
    expected = expected_attention(q, k, v, np.where(seen, 0, -np.inf))
    assert_rounds_like(compile_with_unit(source)(q, k, v, seen, out), expected)


def test_softmax_between_products_with_the_heads_stored_inside(compile_f):
    sizes = (3, 53, 67, 19, 12)
    f = compile_f(test_fused_layers.attention(sizes))
    q, k, v, _ = attention_operands(sizes, "f32")
    mask = np.where(np.tri(53, 67), 0, -np.inf).astype(np.float32)
    expected = expected_attention(q, k, np.abs(v), mask, scale=0.25).swapaxes(0, 1)
    # A plain softmax of a row that is all hidden is NaN.
    mask[9], expected[9] = -np.inf, np.nan
    assert_rounds_like(f(q / 4, k, v, mask), expected)


@pytest.mark.filterwarnings("ignore::RuntimeWarning")
@pytest.mark.parametrize("element", ["f16", "bf16"])
def test_large_scores_infinities_and_nan(compile_with_unit, element):
    sizes = (3, 5, 80, 8, 8)
    q, k, v, out = attention_operands(sizes, element)
    q[0], k[0, 70] = 40, 40
    v[1, 66, 2] = np.inf
    q[2, 3, 0] = np.nan
    expected = expected_attention(q, k, v)
    expected[0] = v[0, 70]
    assert_rounds_like(compile_with_unit(attention(sizes, element))(q, k, v, out), expected)


def test_it_is_one_launch_that_never_stores_its_scores(measure):
    sizes = (1, 256, 256, 16, 16)
    q, k, v, out = attention_operands(sizes, "f16")
    f = rt.compile(attention(sizes, "f16"), device="rocm:0", cache=False)["f"]
    result, counts = measure(f, q, k, v, out)
    assert_rounds_like(result, expected_attention(q, k, v))
    assert (counts.launches, counts.stored_bytes) == (1, out.nbytes)
