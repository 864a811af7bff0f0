"""The tiled kernels on random layouts, types and sizes. RT_TEST_SEEDS="100 200" gives a range."""

import os
import random

import numpy as np
import pytest

from tiled_programs import (
    GROUPED,
    NCHW,
    NHWC,
    Product,
    assert_rounds_like,
    attention,
    attention_operands,
    expected_attention,
)

SEEDS = range(*map(int, os.environ.get("RT_TEST_SEEDS", "3").split()))
FLOATS = ["f16", "f16", "bf16", "f32", "f64"]
ELEMENTS = [(each,) for each in [*FLOATS, "i8", "i8", "u8", "i32"]]
ELEMENTS += [("u8", "i8"), ("f16", "bf16", "f32"), ("f32", "f64", "f64"), ("i16", "i8", "i32")]
MOST_TERMS = 6_000_000


def some_size(rng, most):
    """Often a multiple of a wide load, or next to a tile's side."""
    step = rng.choice([1, 1, 2, 4, 8, 16, 64])
    size = step * rng.randint(1, max(most // step, 1)) + (step == 64) * rng.randint(-1, 1)
    return size if rng.random() < 0.8 else rng.randint(1, 9)


def some_of(rng, loops):
    share = rng.choice([0, 0, 0.3, 1])
    return "".join(loop for loop in loops if rng.random() < share)


def some_contraction(rng):
    """The indices, and the largest size of each loop."""
    most = {"m": 200, "n": 200, "k": rng.choice([100, 300, 3000])}
    most |= {loop: 4 for loop in "bpqj" if rng.random() < 0.3}
    parts = [[loop for loop in part if loop in most] for part in ("bpmjk", "bjkqn", "bpmqn")]
    for part in parts:
        if rng.random() < 0.5:
            rng.shuffle(part)
    return "{}, {} -> {}".format(*map(" ".join, parts)), most


def some_convolution(rng):
    others = [
        "n 2*y+r 3*x+s c, f r s c -> n y x f",
        "n c x+s, f c s -> n f x",
        "x+s, s f -> x f",
        "n c y+r x+s, f c r s -> n y x f",
    ]
    indices = rng.choice([NHWC, NHWC, NCHW, GROUPED, *others])
    most = {"n": 2, "g": 2, "y": 9, "x": 24, "r": 3, "s": 4, "c": 40, "f": 140}
    return indices, {loop: size for loop, size in most.items() if loop in indices}


@pytest.fixture
def compile_f(compile_for_gpu, device):
    if device.startswith("level_zero") and "RT_TEST_SEEDS" not in os.environ:
        pytest.skip("PoCL takes seconds for each")

    def compile_f(rng, source):
        print(source)
        return compile_for_gpu(source, matrix_units="none" if rng.random() < 0.2 else "all")["f"]

    return compile_f


@pytest.mark.parametrize("seed", SEEDS)
@pytest.mark.parametrize("kind", [some_contraction, some_convolution])
def test_a_product(compile_f, kind, seed):
    rng = random.Random(seed)
    indices, most = kind(rng)

    def resized(sizes, loops):
        while True:
            sizes = sizes | {loop: some_size(rng, most[loop]) for loop in loops}
            if np.prod(list(sizes.values())) <= MOST_TERMS:
                return sizes

    product, sizes = Product(indices, *rng.choice(ELEMENTS)), resized({}, most)
    dynamic = some_of(rng, most)
    f = compile_f(rng, product.source(sizes, dynamic))
    for _ in range(3 if dynamic else 1):
        print(sizes)
        product.check(f, sizes)
        sizes = resized(sizes, dynamic)


@pytest.mark.parametrize("seed", SEEDS)
def test_an_attention(compile_f, seed):
    rng = random.Random(seed)
    most = rng.choice([(2, 150, 150, 70, 70), (1, 40, 80, 300, 300), (1, 9, 1500, 32, 32)])
    sizes = [min(some_size(rng, size), size) for size in most]
    element, mask = rng.choice(FLOATS), rng.choice([None, "i1"])
    f = compile_f(rng, attention(sizes, element, mask, some_of(rng, "hmnde")))
    print(sizes)
    q, k, v, out = attention_operands(sizes, element)
    seen = np.random.default_rng(seed).random(sizes[:3]) < (0.6 if mask else 1)
    result = f(q, k, v, *[seen] * bool(mask), out)
    assert_rounds_like(result, expected_attention(q, k, v, np.where(seen, 0, -np.inf)))
