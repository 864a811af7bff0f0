"""Reductions with few outputs and many steps, and searches, against NumPy."""

import numpy as np
import pytest
from numpy.testing import assert_array_equal

import libruntime as rt
from helpers import NAMES, data, type_of


def spelled(shape, element, open_axes=()):
    sizes = ["?" if axis in open_axes else str(size) for axis, size in enumerate(shape)]
    return f"tensor<{'x'.join([*sizes, element])}>"


def reduction(op, shape, axes, element, open_axes=()):
    x, y = spelled(shape, element, open_axes), spelled(np.delete(shape, axes), element)
    return f"""
    func.func @f(%x: {x}, %start: {y}) -> {y} {{
      %y = linalg.reduce {{ arith.{op} }} ins(%x : {x}) outs(%start : {y}) dimensions = {list(axes)}
      return %y : {y}
    }}"""


TALL = [
    ((100003, 3), (0,)),
    ((20011, 17), (0,)),
    ((5003, 200), (0,)),
    ((3, 50021, 2), (1,)),
    ((509, 1021, 2), (1,)),
    ((3, 400009), (1,)),
    ((701, 5, 307), (0, 2)),
    ((301, 2, 211, 5), (0, 2)),
]


@pytest.mark.parametrize(("shape", "axes"), TALL)
@pytest.mark.parametrize(
    ("op", "oracle", "dtype"),
    [
        ("addf", np.add, np.float32),
        ("maximumf", np.maximum, np.float16),
        ("xori", np.bitwise_xor, np.int8),
    ],
)
def test_few_long_outputs(shape, axes, op, oracle, dtype):
    x, start = data(shape, dtype), data(np.delete(shape, axes), dtype, seed=1)
    x.flat[x.size // 3] = 9
    f = rt.compile(reduction(op, shape, axes, NAMES[x.dtype.name]))["f"]
    for threads in (1, 3):
        assert_array_equal(f(x, start, threads=threads), oracle(start, oracle.reduce(x, axes)))


@pytest.mark.parametrize(("shape", "axis"), [((1, 5), 0), ((1, 130), 0), ((5, 1), 1)])
def test_few_outputs_of_any_length(shape, axis):
    f = rt.compile(reduction("addf", shape, [axis], "f32", open_axes=[axis]), threads=2)["f"]
    start = data(np.delete(shape, axis), seed=1)
    for length in (0, 1, 3, 255, 4099, 70001):
        x = data([length if i == axis else size for i, size in enumerate(shape)])
        assert_array_equal(f(x, start), start + x.sum(axis))


def test_the_bits_of_a_shared_sum_ignore_the_thread_count():
    x = np.random.default_rng(0).standard_normal((200003, 7), np.float32)
    f = rt.compile(reduction("addf", x.shape, [0], "f32"))["f"]
    one, *others = (f(x, np.zeros(7, np.float32), threads=threads) for threads in (1, 2, 5))
    assert_array_equal(others, [one, one])
    np.testing.assert_allclose(one, x.sum(0, np.float64), atol=1e-3)


@pytest.mark.parametrize("rows", [1, 3, 7, 18])
def test_a_few_long_rows_times_a_vector(rows):
    a, v = data((rows, 100003)), data((100003,), seed=1)
    ta, tv, ty = type_of(a), type_of(v), spelled([rows], "f32")
    source = f"""
    func.func @f(%a: {ta}, %v: {tv}, %start: {ty}) -> {ty} {{
      %y = linalg.matvec ins(%a, %v : {ta}, {tv}) outs(%start : {ty}) -> {ty}
      return %y : {ty}
    }}"""
    assert_array_equal(
        rt.compile(source, threads=2)["f"](a, v, np.ones(rows, np.float32)), 1 + a @ v
    )


def argmax(predicate, x):
    best, place = (spelled(x.split("<")[1].split("x")[:1], element) for element in ("f32", "i64"))
    by_row = "affine_map<(i, j) -> (i)>"
    return f"""
    func.func @f(%x: {x}, %low: {best}, %none: {place}) -> ({best}, {place}) {{
      %y:2 = linalg.generic {{indexing_maps = [affine_map<(i, j) -> (i, j)>, {by_row}, {by_row}],
                              iterator_types = ["parallel", "reduction"]}}
          ins(%x : {x}) outs(%low, %none : {best}, {place}) {{
      ^bb0(%in: f32, %best: f32, %place: i64):
        %j = linalg.index 1 : index
        %here = arith.index_cast %j : index to i64
        %better = arith.cmpf {predicate}, %in, %best : f32
        %larger = arith.select %better, %in, %best : f32
        %chosen = arith.select %better, %here, %place : i64
        linalg.yield %larger, %chosen : f32, i64
      }} -> ({best}, {place})
      return %y#0, %y#1 : {best}, {place}
    }}"""


def in_order(better, row):
    best, place = np.float32(-np.inf), -1
    for position, value in enumerate(row):
        if better(value, best):
            best, place = value, position
    return best, place


def searched_rows(length):
    rising = np.arange(length, dtype=np.float32)
    zeros = np.where(rising % 37 == 5, np.float32(-0.0), np.float32(0))
    with_nan = np.where(rising == length // 2, np.float32(np.nan), data((length,)))
    noise = np.random.default_rng(length).standard_normal(length, np.float32)
    return np.stack([rising, -rising, zeros, with_nan, noise, np.full_like(rising, -np.inf)])


@pytest.mark.parametrize(
    ("predicate", "better"),
    [("ogt", np.greater), ("oge", np.greater_equal), ("ugt", lambda a, b: not a <= b)],
)
def test_a_search_gives_the_result_of_its_steps_in_order(predicate, better):
    dynamic = rt.compile(argmax(predicate, "tensor<?x?xf32>"), threads=2)["f"]
    static = rt.compile(argmax(predicate, "tensor<6x3001xf32>"))["f"]
    for f, length in [(static, 3001), *((dynamic, n) for n in (0, 1, 16, 33, 200, 3001))]:
        x = searched_rows(length)
        values, places = zip(*(in_order(better, row) for row in x), strict=True)
        best, place = f(x, np.full(6, -np.inf, np.float32), np.full(6, -1))
        assert_array_equal(best.view(np.int32), np.array(values).view(np.int32))
        assert_array_equal(place, places)
