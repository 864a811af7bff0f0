"""Sizes that must agree: each case runs where they do, and names the values where they don't."""

import itertools
from pathlib import Path

import numpy as np
import pytest
from numpy.testing import assert_array_equal

import libruntime as rt

V, M = "tensor<?xi32>", "tensor<?x?xi32>"


def function(arguments, body, result):
    return f"func.func @f({arguments}) -> {result} {{\n{body}\nreturn %r : {result}\n}}"


def count(*shape):
    return np.arange(np.prod(shape), dtype=np.int32).reshape(shape)


def fails(f, message, *arguments):
    with pytest.raises(rt.Error, match=message):
        f(*arguments)


def test_matmul(compile_f):
    body = f"%r = linalg.matmul ins(%a, %b : {M}, {M}) outs(%c : {M}) -> {M}"
    f = compile_f(function(f"%a: {M}, %b: {M}, %c: {M}", body, M))
    message = ":2:6: linalg.matmul: .* 0 of operand 1 is 4, but dimension 1 of operand 0 is 3"
    fails(f, message, count(2, 3), count(4, 5), count(2, 5))
    fails(f, "dimension 1 of operand 2 is 6", count(2, 3), count(3, 5), count(2, 6))
    fails(f, "is 4", count(0, 3), count(4, 5), count(0, 5))
    for m, k, n in [(2, 3, 5), (0, 3, 5), (2, 0, 5)]:
        a, b, c = count(m, k), count(k, n), count(m, n)
        assert_array_equal(f(a, b, c), a @ b + c)
        assert_array_equal(c, count(m, n))


@pytest.mark.parametrize(
    ("expression", "index"),
    [
        ("i * 2 + j * 3", lambda i, j: i * 2 + j * 3),
        ("2", lambda i, j: 2),
        ("3 - i", lambda i, j: 3 - i),
        ("i - j + 1", lambda i, j: i - j + 1),
        ("(i + j) floordiv 2", lambda i, j: (i + j) // 2),
        ("(2 - i) floordiv 2", lambda i, j: (2 - i) // 2),
        ("i ceildiv 2", lambda i, j: -(-i // 2)),
        ("(i + 1) mod 4", lambda i, j: (i + 1) % 4),
        ("(i * 2) mod 4", lambda i, j: i * 2 % 4),
        ("i mod 3 + i floordiv 3", lambda i, j: i % 3 + i // 3),
        ("i - i floordiv 2", lambda i, j: i - i // 2),
    ],
)
def test_an_index_fails_exactly_when_it_leaves_its_operand(compile_f, expression, index):
    body = f"""%r = linalg.generic {{
        indexing_maps = [affine_map<(i, j) -> ({expression})>, affine_map<(i, j) -> (i, j)>],
        iterator_types = ["parallel", "parallel"]}} ins(%a : {V}) outs(%o : {M}) {{
      ^bb0(%x: i32, %y: i32):
        linalg.yield %x : i32
      }} -> {M}"""
    f = compile_f(function(f"%a: {V}, %o: {M}", body, M))
    for rows, columns, size in itertools.product(range(7), range(4), range(7)):
        reached = [index(i, j) for i in range(rows) for j in range(columns)]
        if all(0 <= x < size for x in reached):
            assert f(count(size), count(rows, columns)).ravel().tolist() == reached
        else:
            fails(f, f"out of bounds .* of size {size}", count(size), count(rows, columns))


def test_a_window_whose_reach_overflows(compile_f):
    t = "tensor<1x?x1xi32>"
    body = f"""%w = tensor.empty(%n) : {V}
      %r = linalg.pooling_nwc_sum {{dilations = dense<4> : tensor<1xi64>}}
          ins(%a, %w : {t}, {V}) outs(%o : {t}) -> {t}"""
    f = compile_f(function(f"%a: {t}, %o: {t}, %n: index", body, t))
    assert f(count(1, 6, 1), count(1, 2, 1), 2).ravel().tolist() == [4, 7]
    fails(f, "index 9 is out of bounds", count(1, 6, 1), count(1, 2, 1), 3)
    fails(f, "overflows", count(1, 6, 1), count(1, 2, 1), 2**62 + 1)
    fails(f, "negative size -1", count(1, 6, 1), count(1, 2, 1), -1)


@pytest.mark.parametrize(
    "body",
    [
        f"%r = arith.addi %a, %b : {V}",
        f"%r = linalg.add ins(%a, %b : {V}, {V}) outs(%a : {V}) -> {V}",
        f"%s = arith.addi %a, %a : {V}\n%r = arith.maxsi %s, %b : {V}",
        f"%s = arith.addi %a, %a : {V}\n"
        f"%r = bufferization.materialize_in_destination %s in %b : ({V}, {V}) -> {V}",
    ],
)
def test_elementwise(compile_f, body):
    f = compile_f(function(f"%a: {V}, %b: {V}", body, V))
    fails(f, "size mismatch: .* is (3, .* is 4|4, .* is 3)", count(3), count(4))
    assert_array_equal(f(count(3), count(3)), [0, 2, 4])


@pytest.mark.parametrize("kind", ["tensor", "memref"])
def test_cast(compile_f, kind):
    t = f"{kind}<?x3xi32>"
    f = compile_f(function(f"%a: {kind}<*xi32>", f"%r = {kind}.cast %a : {kind}<*xi32> to {t}", t))
    fails(f, "expected rank 2, got rank 3", count(2, 3, 1))
    fails(f, "expected rank 2, got rank 0", np.array(1, np.int32))
    fails(f, "expected size 3 in dimension 1, got 4", count(2, 4))
    for view in [count(2, 3), count(3, 2).T, count(4, 3)[1:], count(0, 3), count(2, 3)[::-1]]:
        assert_array_equal(f(view), view)


def test_cast_of_a_layout(compile_f):
    t, strided = "memref<?xi32>", "memref<?xi32, strided<[?], offset: ?>>"
    body = f"""%v = memref.subview %a[%o] [%n] [%s] : {t} to {strided}
      %r = memref.cast %v : {strided} to {t}"""
    f = compile_f(function(f"%a: {t}, %o: index, %n: index, %s: index", body, t))
    fails(f, "expected stride 1 in dimension 0, got 2", count(6), 0, 3, 2)
    fails(f, "expected offset 0, got 1", count(6), 1, 3, 1)
    assert_array_equal(f(count(6), 0, 3, 1), [0, 1, 2])
    assert_array_equal(f(count(6), 0, 1, 2), [0])


def test_slice(compile_f):
    body = f"%r = tensor.extract_slice %a[%o] [%n] [%s] : {V} to {V}"
    f = compile_f(function(f"%a: {V}, %o: index, %n: index, %s: index", body, V))
    for offset, size, stride in itertools.product(range(-1, 6), range(-1, 5), range(-2, 4)):
        reached = [offset + i * stride for i in range(size)]
        if size >= 0 and all(0 <= x < 4 for x in reached):
            assert f(count(4), offset, size, stride).tolist() == reached
        else:
            message = f"offset {offset}, size {size} and stride {stride} .* of size 4"
            fails(f, message, count(4), offset, size, stride)
    for wrapping in [(0, 5, 2**62), (1, 3, -(2**63)), (2**63 - 1, 2, 1), (0, -(2**63), 0)]:
        fails(f, "out of bounds", count(4), *wrapping)


def test_insert_slice(compile_f):
    body = f"%r = tensor.insert_slice %a into %b[%o, 0] [1, %n] [1, 1] : {V} into {M}"
    f = compile_f(function(f"%a: {V}, %b: {M}, %o: index, %n: index", body, M))
    fails(f, "offset 2, size 1 .* dimension 0 of size 2", count(2), count(2, 3), 2, 2)
    fails(f, "the source is 2, but the slice's size is 3", count(2), count(2, 3), 1, 3)
    fails(f, "size 4 .* dimension 1 of size 3", count(4), count(2, 3), 1, 4)
    assert_array_equal(f(count(2), count(2, 3), 1, 2), [[0, 1, 2], [0, 1, 5]])


@pytest.mark.parametrize(
    ("kind", "body"),
    [
        ("tensor", "%r = tensor.expand_shape %a [[0, 1]] output_shape [%m, %n] : {v} into {m}"),
        ("memref", "%r = memref.expand_shape %a [[0, 1]] output_shape [%m, %n] : {v} into {m}"),
        (
            "tensor",
            "%s = tensor.from_elements %m, %n : tensor<2xindex>\n"
            "%r = tensor.reshape %a(%s) : ({v}, tensor<2xindex>) -> {m}",
        ),
    ],
)
def test_reshape(compile_f, kind, body):
    v, m = f"{kind}<?xi32>", f"{kind}<?x?xi32>"
    f = compile_f(function(f"%a: {v}, %m: index, %n: index", body.format(v=v, m=m), m))
    for size, rows, columns in [(6, 4, 2), (6, -2, -3), (0, 2**32, 2**32), (0, 0, -1)]:
        fails(f, "size mismatch|negative|overflows", count(size), rows, columns)
    assert_array_equal(f(count(6), 3, 2), count(3, 2))
    assert f(count(0), 0, 7).shape == (0, 7)


def test_pad(compile_f):
    body = f"""%nine = arith.constant 9 : i32
      %r = tensor.pad %a low[%n] high[1] {{
      ^bb0(%i: index):
        tensor.yield %nine : i32
      }} : {V} to tensor<5xi32>"""
    f = compile_f(function(f"%a: {V}, %n: index", body, "tensor<5xi32>"))
    fails(f, "expected size 5 in dimension 0, got 6", count(3), 2)
    fails(f, "negative: low -1", count(5), -1)
    fails(f, "overflows", count(5), 2**63 - 1)
    assert_array_equal(f(count(2), 2), [9, 9, 0, 1, 9])


def test_concat(compile_f):
    t = "tensor<3x?xi32>"
    body = f"%r = tensor.concat dim(0) %a, %b : ({M}, {M}) -> {t}"
    f = compile_f(function(f"%a: {M}, %b: {M}", body, t))
    fails(f, "dimension 1 of operand 1 is 3, but .* is 2", count(1, 2), count(2, 3))
    fails(f, "expected size 3 in dimension 0, got 4", count(2, 2), count(2, 2))
    assert_array_equal(f(count(1, 2), count(2, 2)), [[0, 1], [0, 1], [2, 3]])


def test_pack_and_unpack(compile_f):
    t = "tensor<?x2xi32>"
    tiles = "inner_dims_pos = [0] inner_tiles = [2]"
    f = compile_f(
        function(f"%a: {V}, %b: {t}", f"%r = linalg.pack %a {tiles} into %b : {V} -> {t}", t)
    )
    fails(f, "tile size 2 must divide dimension 0 of size 5", count(5), count(3, 2))
    fails(f, "is 2, but the number of tiles is 3", count(6), count(2, 2))
    assert_array_equal(f(count(6), -count(3, 2)), count(3, 2))
    f = compile_f(
        function(f"%a: {t}, %b: {V}", f"%r = linalg.unpack %a {tiles} into %b : {t} -> {V}", V)
    )
    fails(f, "is 3, but the number of tiles is 4", count(3, 2), count(7))
    assert_array_equal(f(count(3, 2), -count(5)), count(5))


@pytest.mark.parametrize("t", ["memref<?x?xi32>", "memref<*xi32>"])
def test_copy(compile_f, t):
    f = compile_f(f"func.func @f(%a: {t}, %b: {t}) {{ memref.copy %a, %b : {t} to {t} return }}")
    target = -count(2, 3)
    fails(f, "dimension 1 of the source is 4, but .* is 3", count(2, 4), target)
    assert_array_equal(target, -count(2, 3))
    f(count(2, 3), target)
    assert_array_equal(target, count(2, 3))


def test_a_check_under_a_condition_waits_for_it(compile_f):
    body = f"""%r = scf.if %c -> {V} {{
        %s = arith.addi %a, %b : {V}
        scf.yield %s : {V}
      }} else {{
        scf.yield %a : {V}
      }}"""
    f = compile_f(function(f"%a: {V}, %b: {V}, %c: i1", body, V))
    fails(f, "size mismatch", count(3), count(4), True)
    assert_array_equal(f(count(3), count(4), False), count(3))


def test_a_tensor_that_grows_in_a_loop(compile_f):
    body = f"""%zero = arith.constant 0 : index
      %one = arith.constant 1 : index
      %g = scf.for %i = %zero to %n step %one iter_args(%t = %a) -> {V} {{
        %u = tensor.concat dim(0) %t, %a : ({V}, {V}) -> {V}
        scf.yield %u : {V}
      }}
      %r = arith.addi %g, %b : {V}"""
    f = compile_f(function(f"%a: {V}, %b: {V}, %n: index", body, V))
    fails(f, "is 2, but .* is 4", count(2), count(2), 1)
    assert_array_equal(f(count(2), count(4), 1), [0, 2, 2, 4])


def test_imported_ops_are_checked(compile_f):
    t = "tensor<1x?x?xf32>"
    body = f"""%z = "tosa.const"() <{{values = dense<0.0> : tensor<1xf32>}}> : () -> tensor<1xf32>
      %r = tosa.matmul %a, %b, %z, %z : ({t}, {t}, tensor<1xf32>, tensor<1xf32>) -> {t}"""
    f = compile_f(function(f"%a: {t}, %b: {t}", body, t))
    a, b = np.float32(count(1, 2, 3)), np.float32(count(1, 3, 4))
    fails(f, "size mismatch", a, a)
    assert_array_equal(f(a, b), a @ b)


def test_a_vector_size_is_guarded():
    f = rt.compile(Path(__file__).parents[1] / "faults/schedule_vector_too_short.mlir")["f"]
    fails(f, "has size 6, but the schedule's vector size 4", count(6))
    assert f(count(4)) == 6
