"""torch-mlir's scan, scatter, sort and topk, against NumPy."""

import numpy as np
import pytest

import libruntime as rt
from helpers import f32, i32, same

RANDOM = np.random.default_rng(0)


def program(op, ins, outs, body, kind="tensor"):
    """@f takes the op's operands, whose types are written as "?x3xf32", and returns its results."""
    names = [f"%x{position}" for position in range(len(ins) + len(outs))]
    types = [f"{kind}<{shape}>" for shape in ins + outs]

    def group(keyword, part):
        return f"{keyword}({', '.join(names[part])} : {', '.join(types[part])})" * bool(names[part])

    results = ", ".join(types[len(ins) :])
    returned = ", ".join(f"%r#{position}" for position in range(len(outs)))
    call = f"tm_tensor.{op} {group('ins', slice(len(ins)))} {group('outs', slice(len(ins), None))} {body}"
    head = f"func.func @f({', '.join(map(': '.join, zip(names, types, strict=True)))})"
    if kind == "memref":
        return f"{head} {{\n {call}\n return\n}}"
    return f"{head} -> ({results}) {{\n %r:{len(outs)} = {call} -> {results}\n return {returned} : {results}\n}}"


def body(op, element, result=None, others=""):
    return f"""{{ ^bb0(%a: {element}, %b: {element}{others}):
      %c = arith.{op} %a, %b : {element}
      tm_tensor.yield %c : {result or element} }}"""


def scan(axis, inclusive, op="addi", kind="tensor"):
    head = f"scan dimension({axis}) inclusive({str(inclusive).lower()})"
    return program(head, ["?x?x?xi32"], ["?x?x?xi32", "?x?xi32"], body(op, "i32"), kind)


@pytest.mark.parametrize("axis", [0, 1, 2])
def test_inclusive_scan(compile_f, axis):
    f = compile_f(scan(axis, True))
    for shape in [(3, 5, 601), (1, 1, 1)]:
        x = RANDOM.integers(-9, 9, shape, np.int32)
        totals, last = f(x, np.zeros_like(x), np.ones_like(x.take(0, axis)))
        same(totals, x.cumsum(axis, np.int32))
        same(last, x.sum(axis, np.int32))


def test_exclusive_scan_starts_from_the_accumulator_and_passes_the_total_first(compile_f):
    f = compile_f(scan(2, False, "subi"))
    totals, last = f(i32([[[1, 2, 4, 8]]]), i32([[[0] * 4]]), i32([[100]]))
    same(totals, i32([[[100, 99, 97, 93]]]))
    same(last, i32([[93]]))
    same(f(i32([[[]]]), i32([[[]]]), i32([[100]]))[1], i32([[100]]))


def test_scan_of_memrefs(compile_f):
    x = RANDOM.integers(-9, 9, (2, 7, 3), np.int32)
    totals, last = np.zeros_like(x), np.zeros((2, 3), np.int32)
    compile_f(scan(1, True, kind="memref"))(x, totals, last)
    same(totals, x.cumsum(1, np.int32))


def scatter(updates, original, dimensions, unique=False, op="addi", kind="tensor"):
    head = f"scatter {{dimension_map = array<i64: {str(dimensions)[1:-1]}>}} unique_indices({str(unique).lower()})"
    ins = [f"{updates}xi32", f"?x{len(dimensions)}xi64"]
    return program(head, ins, [f"{original}xi32"], body(op, "i32"), kind)


def test_scatter_applies_repeated_indices_in_order(compile_f):
    original = i32([[0, 1, 2], [3, 4, 5]])
    f = compile_f(scatter("?", "?x?", [1, 0], op="subi"))
    same(f(i32([10, 20, 50]), [[2, 0], [0, 1], [2, 0]], original), i32([[0, 1, 42], [17, 4, 5]]))
    same(original, i32([[0, 1, 2], [3, 4, 5]]))


def test_scatter_does_not_trust_a_claim_of_unique_indices(compile_f):
    f = compile_f(scatter("?", "?", [0], unique=True))
    indices = RANDOM.integers(0, 3, (200_000, 1))
    same(f(np.ones(len(indices), np.int32), indices, i32([0] * 3)), i32(np.bincount(indices[:, 0])))


def test_scatter_of_rows(compile_f):
    rows = RANDOM.integers(0, 400, (300, 1))
    updates = RANDOM.integers(-9, 9, (300, 601), np.int32)
    actual = RANDOM.integers(-9, 9, (400, 601), np.int32)
    expected = actual.copy()
    np.add.at(expected, rows[:, 0], updates)
    compile_f(scatter("?x?", "?x?", [0], kind="memref"))(updates, rows, actual)
    same(actual, expected)


def test_scatter_of_windows_that_overlap(compile_f):
    f = compile_f(scatter("?x3", "?", [0], unique=True))
    same(f(i32([[1, 2, 3], [10, 20, 30]]), [[0], [2]], i32([0] * 5)), i32([1, 2, 13, 20, 30]))
    with pytest.raises(rt.Error, match="index 5 is out of bounds for dimension 0 of size 5"):
        f(i32([[1, 2, 3]]), [[3]], i32([0] * 5))


@pytest.mark.parametrize("index", [-1, 4, 2**40])
def test_scatter_checks_its_indices(compile_f, index):
    f = compile_f(scatter("?x?", "?x?", [0]))
    with pytest.raises(rt.Error, match=f"index {index} is out of bounds for dimension 0 of size 4"):
        f(i32([[1], [2]]), [[0], [index]], i32([[0]] * 4))


def test_a_body_is_checked(compile_f):
    with pytest.raises(rt.Error, match="division by zero"):
        compile_f(scatter("?", "?", [0], op="divsi"))(i32([1]), [[0]], i32([0]))


def sort(axis, comparison, element="i32", kind="tensor"):
    compare = body(comparison + ",", element, "i1", ", %i: i64, %j: i64")
    return program(f"sort dimension({axis})", [], [f"?x?x{element}", "?x?xi64"], compare, kind)


@pytest.mark.parametrize(("axis", "predicate"), [(1, "sle"), (0, "sge"), (1, "sgt")])
def test_sort_keeps_the_order_of_ties(compile_f, axis, predicate):
    f = compile_f(sort(axis, f"cmpi {predicate}"))
    # A quadratic sort would not finish the last one.
    for shape in [(0, 3), (1, 2), (37, 64), (5, 3), (2, 300_001)]:
        x = RANDOM.integers(-20, 20, shape, np.int32)
        order = np.argsort(x if predicate == "sle" else -x, axis, kind="stable")
        values, indices = f(x, np.indices(shape)[axis])
        same(indices, order)
        same(values, np.take_along_axis(x, order, axis))


@pytest.mark.parametrize(
    ("predicate", "order"), [("ole", [4, 2, 0, 5, 1, 3]), ("oge", [1, 3, 5, 0, 2, 4])]
)
def test_sort_takes_nan_as_the_greatest(compile_f, predicate, order):
    x, indices = f32([[3, np.nan, 2, np.nan, 1, np.inf]]), np.arange(6)[None]
    compile_f(sort(1, f"cmpf {predicate}", "f32", "memref"))(x, indices)
    assert indices.tolist() == [order]


def test_sort_of_one_tensor_given_twice(compile_f):
    source = sort(1, "cmpi sle", "i64").replace("outs(%x0, %x1", "outs(%x0, %x0")
    for result in compile_f(source)([[3, 1, 2]], [[0, 0, 0]]):
        assert result.tolist() == [[1, 2, 3]]


def topk(axis, predicate, with_indices=False):
    types = ["?x?xf32", "?x?xi32"]
    compare = body(f"cmpf {predicate},", "f32", "i1")
    return program(f"topk dimension({axis})", types[: 1 + with_indices], types, compare)


@pytest.mark.parametrize(("axis", "predicate", "sign"), [(1, "ogt", -1), (0, "olt", 1)])
def test_topk_prefers_the_first_of_equals(compile_f, axis, predicate, sign):
    f = compile_f(topk(axis, predicate))
    rising = np.arange(3000).reshape(3, 1000)
    for rows in [RANDOM.integers(0, 50, (9, 1000)), rising, -rising]:
        x = f32(rows if axis else rows.T)
        for k in [0, 1, 7, 100, 1000]:
            order = np.argsort(sign * x, axis, kind="stable").take(range(k), axis)
            worst = np.full(order.shape, sign * np.inf, np.float32)
            values, indices = f(x, worst, np.full(order.shape, 2**31 - 1, np.int32))
            same(indices, i32(order))
            same(values, np.take_along_axis(x, order, axis))


def test_topk_goes_on_from_its_outputs(compile_f):
    f = compile_f(topk(1, "ogt", with_indices=True))
    values, indices = f(f32([[1, 5, 9]]), i32([[30, 10, 40]]), f32([[7, 5, 2]]), i32([[0, 20, 2]]))
    same(values, f32([[9, 7, 5]]))
    same(indices, i32([[40, 0, 10]]))


@pytest.mark.parametrize(
    ("source", "shapes", "message"),
    [
        (scan(1, True), [(2, 3, 4), (2, 3, 4), (2, 3)], "scan: size mismatch: dimension 1 of the accumulator is 3, but dimension 2 of the input is 4"),
        (scatter("?", "?", [0]), [(3,), (2, 1), (5,)], "dimension 0 of the indices is 2, but dimension 0 of the updates is 3"),
        (sort(1, "cmpi sle"), [(2, 3), (2, 4)], "dimension 1 of operand 1 is 4, but dimension 1 of operand 0 is 3"),
        (topk(1, "ogt"), [(2, 9), (3, 4), (3, 4)], "dimension 0 of the output is 3, but dimension 0 of the input is 2"),
    ],
    ids=["scan", "scatter", "sort", "topk"],
)  # fmt: skip
def test_sizes_are_checked(source, shapes, message):
    f = rt.compile(source)["f"]
    with pytest.raises(rt.Error, match=message):
        f(*(np.zeros(shape, given.dtype) for shape, given in zip(shapes, f.arguments, strict=True)))


@pytest.mark.parametrize(
    ("source", "message"),
    [
        (scan(3, True), "dimension 3 is out of bounds for rank 3"),
        (sort(-1, "cmpi sle"), "dimension -1 is out of bounds for rank 2"),
        (program("scan dimension(0) inclusive(true)", ["4xi32"], ["4xi32"], body("addi", "i32")), "takes ins.input. outs.output, accumulator"),
        (program("scan dimension(0) inclusive(true)", ["4xi32"], ["5xi32", "i32"], body("addi", "i32")), "dimension 0 of the output is 5"),
        (program("sort dimension(0)", [], ["4xi32"], body("addi", "i32")), "and yields one 'i1'"),
        (program("sort dimension(0)", [], ["4xi32"], "{}"), "expects a non-empty block"),
        (scatter("?", "?x?", [0]), "neither an index nor a dimension of the updates for dimension 1"),
        (scatter("?", "?x?", [1, 1]), "distinct dimensions below 2"),
        (scatter("?x?x?", "?", [0]), "expected updates of rank 1 to 2"),
        (topk(1, "ogt").replace("xi32", "xf32"), "expected signless integers as indices"),
    ],
    ids=lambda text: "" if "func" in text else text,
)  # fmt: skip
def test_invalid_ops_are_errors(source, message):
    with pytest.raises(rt.Error, match=message):
        rt.compile(source)


def test_after_the_users_own_bufferization():
    pipeline = "one-shot-bufferize{bufferize-function-boundaries},buffer-deallocation-pipeline"
    f = rt.compile(sort(1, "cmpi sle"), pipeline=pipeline)["f"]
    x = i32([[3, 1, 2]])
    same(f(x, [[0, 1, 2]])[0], i32([[1, 2, 3]]))
    same(x, i32([[3, 1, 2]]))
