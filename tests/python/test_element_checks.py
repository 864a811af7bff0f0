"""Bounds, divisions, steps and allocation sizes."""

import itertools

import numpy as np
import pytest
from numpy.testing import assert_array_equal

import libruntime as rt

V, M = "memref<?xi32>", "memref<?x?xi32>"
CONSTANTS = """%zero = arith.constant 0 : index %one = arith.constant 1 : index \
%pad = arith.constant 0 : i32 %pads = arith.constant dense<0> : vector<4xi32>"""
FAR = [2**40, 2**63 - 1, -(2**63)]


def function(arguments, body, result=None):
    arrow, returned = (f"-> {result}", f"%r : {result}") if result else ("", "")
    return f"func.func @f({arguments}) {arrow} {{ {CONSTANTS}\n{body}\nreturn {returned}\n}}"


def count(*shape):
    return np.arange(np.prod(shape), dtype=np.int32).reshape(shape)


def fails(f, message, *arguments):
    with pytest.raises(rt.Error, match=message):
        f(*arguments)


@pytest.mark.parametrize(
    ("t", "access"),
    [
        (M, "%r = memref.load %a[%i, %j] : {t}"),
        (M, "%r = affine.load %a[symbol(%i), symbol(%j)] : {t}"),
        (M, "%r = memref.atomic_rmw addi %pad, %a[%i, %j] : (i32, {t}) -> i32"),
        (M, "memref.store %pad, %a[%i, %j] : {t}\n%r = arith.constant 5 : i32"),
        ("tensor<?x?xi32>", "%r = tensor.extract %a[%i, %j] : {t}"),
        ("tensor<2x3xi32>", "%r = tensor.extract %a[%i, %j] : {t}"),
    ],
)
def test_scalar_access(compile_f, t, access):
    f = compile_f(function(f"%a: {t}, %i: index, %j: index", access.format(t=t), "i32"))
    for j in [3, -1, *FAR]:
        fails(
            f, rf":2:\d+: index {j} is out of bounds for dimension 1 of size 3", count(2, 3), 0, j
        )
    fails(f, "index 2 is out of bounds for dimension 0 of size 2", count(2, 3), 2, 0)
    assert f(count(2, 3), 1, 2) == 5


@pytest.mark.parametrize("pipeline", ["default", "reference", "convert-elementwise-to-linalg"])
def test_lookup_in_a_linalg_body(pipeline):
    t = "tensor<?xi32>"
    body = f"""%r = linalg.map ins(%at : {t}) outs(%at : {t}) (%x: i32, %unused: i32) {{
        %i = arith.index_cast %x : i32 to index
        %y = tensor.extract %table[%i] : {t}
        %z = arith.divsi %x, %y : i32
        linalg.yield %z : i32
      }}"""
    f = rt.compile(function(f"%table: {t}, %at: {t}", body, t), pipeline=pipeline)["f"]
    table = np.int32([0, 1, -1])
    for size in [1, 13, 100_003]:
        at = count(size) % 2 + 1
        assert_array_equal(f(table, at), at // table[at])
        at[-1] = 3
        fails(f, ":4:14: index 3 is out of bounds for dimension 0 of size 3", table, at)
        at[-1] = 0
        fails(f, ":5:14: .*division by zero", table, at)


@pytest.mark.parametrize(
    "loop",
    [
        "scf.for %i = %begin to %end step %step {{ {} }}",
        "scf.parallel (%i) = (%begin) to (%end) step (%step) {{ {} }}",
        "scf.forall (%i) = (%begin) to (%end) step (%step) {{ {} }}",
    ],
)
def test_loops(compile_f, loop):
    body = loop.format(f"%x = arith.constant -1 : i32 memref.store %x, %a[%i] : {V}")
    f = compile_f(function(f"%a: {V}, %begin: index, %end: index, %step: index", body))
    for begin, end, step in itertools.product(range(-1, 7), range(-1, 8), [1, 2, 3]):
        a, reached = count(5), range(begin, end, step)
        if all(0 <= i < 5 for i in reached):
            f(a, begin, end, step)
            assert np.flatnonzero(a < 0).tolist() == list(reached)
        else:
            fails(f, "out of bounds for dimension 0 of size 5", a, begin, end, step)
    fails(f, "the step 0 is not positive", count(5), 0, 5, 0)
    fails(f, "the step -1 is not positive", count(5), 4, 0, -1)


def test_a_loop_fails_at_its_first_bad_index_and_only_if_it_gets_there(compile_f):
    body = f"""scf.for %i = %zero to %n step %one {{
        %wanted = arith.cmpi slt, %i, %limit : index
        scf.if %wanted {{
          %at = arith.muli %i, %stride : index
          memref.store %pad, %a[%at] : {V}
        }}
      }}"""
    f = compile_f(function(f"%a: {V}, %n: index, %limit: index, %stride: index", body))
    a = count(5) + 1
    f(a, 100, 2, 1)
    assert_array_equal(a, [0, 0, 3, 4, 5])
    fails(f, "index 6 is out", a, 100, 100, 2)
    assert_array_equal(a, [0, 0, 0, 4, 0])
    fails(f, f"index {2**62} is out", a, 5, 5, 2**62)


def test_a_loop_of_indirect_loads(compile_f):
    body = f"""%r = scf.for %i = %begin to %end step %one iter_args(%sum = %pad) -> i32 {{
        %narrow = memref.load %at[%i] : {V}
        %index = arith.index_cast %narrow : i32 to index
        %x = memref.load %table[%index] : {V}
        %next = arith.addi %sum, %x : i32
        scf.yield %next : i32
      }}"""
    f = compile_f(function(f"%table: {V}, %at: {V}, %begin: index, %end: index", body, "i32"))
    table, at = count(7) ** 2, count(20) % 7
    for begin, end in itertools.product([0, 3, 19], range(21)):
        assert f(table, at, begin, end) == table[at[begin:end]].sum()
    for position in range(20):
        wrong = np.where(count(20) >= position, -1 - count(20), at)
        fails(f, f"index {-1 - position} is out .* of size 7", table, wrong, 0, 20)


def test_an_access_that_folds_away_is_checked(compile_f):
    t = "tensor<4xi32>"
    body = f"""%e = tensor.empty() : {t}
      %full = linalg.fill ins(%pad : i32) outs(%e : {t}) -> {t}
      %r = tensor.extract %full[%i] : {t}"""
    f = compile_f(function("%i: index", body, "i32"))
    fails(f, "index 4 is out of bounds", 4)
    assert f(3) == 0


SUM = "\n%r = vector.reduction <add>, %v : vector<4xi32> into i32"
PREFIX = "%m = vector.create_mask %n : vector<4xi1>\n"
SUFFIX = """%p = vector.create_mask %n : vector<4xi1>
  %m = vector.shuffle %p, %p [3, 2, 1, 0] : vector<4xi1>, vector<4xi1>\n"""
READ = "vector.transfer_read %a[%i], %pad"
MASKED = f"{V}, vector<4xi1>, vector<4xi32> into vector<4xi32>"


@pytest.mark.parametrize(
    ("body", "lanes"),
    [
        (f"%v = vector.load %a[%i] : {V}, vector<4xi32>", lambda i, n: range(4)),
        (f"%v = {READ} {{in_bounds = [true]}} : {V}, vector<4xi32>", lambda i, n: range(4)),
        (f"%v = {READ} : {V}, vector<4xi32>", lambda i, n: range(min(4, 6 - i))),
        (f"{PREFIX}%v = {READ}, %m : {V}, vector<4xi32>", lambda i, n: range(min(n, 6 - i))),
        (
            f"{PREFIX}%v = vector.mask %m {{ {READ} {{in_bounds = [true]}} : {V}, vector<4xi32> }}"
            " : vector<4xi1> -> vector<4xi32>",
            lambda i, n: range(n),
        ),
        (f"{PREFIX}%v = vector.maskedload %a[%i], %m, %pads : {MASKED}", lambda i, n: range(n)),
        (
            f"{SUFFIX}%v = vector.maskedload %a[%i], %m, %pads : {MASKED}",
            lambda i, n: range(4 - n, 4),
        ),
        (f"{SUFFIX}%v = vector.expandload %a[%i], %m, %pads : {MASKED}", lambda i, n: range(n)),
        (
            f"{PREFIX}%at = arith.constant dense<[1, -1, 3, 0]> : vector<4xi32>\n"
            f"%v = vector.gather %a[%i] [%at], %m, %pads"
            f" : {V}, vector<4xi32>, vector<4xi1>, vector<4xi32> into vector<4xi32>",
            lambda i, n: [1, -1, 3, 0][:n],
        ),
    ],
)
def test_vector_access_fails_exactly_when_a_lane_in_use_is_outside(compile_f, body, lanes):
    f = compile_f(function(f"%a: {V}, %i: index, %n: index", body + SUM, "i32"))
    for i, n in itertools.product([*range(-4, 8), 2**40], range(5)):
        reached = [i + lane for lane in lanes(i, n)]
        if all(0 <= x < 6 for x in reached):
            assert f(count(6) + 1, i, n) == sum(reached) + len(reached)
        else:
            fails(f, "out of bounds", count(6), i, n)


def test_transposed_masked_write(compile_f):
    body = f"""%v = arith.constant dense<-1> : vector<4x2xi32>
      %m = vector.create_mask %rows, %columns : vector<2x4xi1>
      vector.transfer_write %v, %a[%zero, %zero], %m
          {{in_bounds = [true, true], permutation_map = affine_map<(i, j) -> (j, i)>}}
          : vector<4x2xi32>, {M}"""
    f = compile_f(function(f"%a: {M}, %rows: index, %columns: index", body))
    a = count(1, 3)
    fails(f, "index 1 is out of bounds for dimension 0 of size 1", a, 2, 3)
    fails(f, "index 3 is out of bounds for dimension 1 of size 3", a, 1, 4)
    f(a, 0, 4)
    f(a, 1, 2)
    assert_array_equal(a, [[-1, -1, 2]])


def test_view(compile_f):
    body = f"%r = memref.view %a[%shift][%n] : memref<?xi8> to {V}"
    f = compile_f(function("%a: memref<?xi8>, %shift: index, %n: index", body, V))
    raw = count(4).view(np.int8)
    fails(f, "12 bytes at offset 8 .* of 16 bytes", raw, 8, 3)
    fails(f, "offset -4", raw, -4, 1)
    fails(f, "negative size -1", raw, 0, -1)
    fails(f, "overflows", raw, 0, 2**62)
    assert_array_equal(f(raw, 8, 2), [2, 3])


def test_reinterpret_cast(compile_f):
    t = "memref<?xi32, strided<[?], offset: ?>>"
    body = (
        f"%r = memref.reinterpret_cast %a to offset: [%o], sizes: [%n], strides: [%s] : {M} to {t}"
    )
    f = compile_f(function(f"%a: {M}, %o: index, %n: index, %s: index", body, t))
    fails(f, "elements 2 to 6 are out of bounds for a buffer of 6", count(2, 3), 2, 3, 2)
    fails(f, "elements -1 to 1", count(2, 3), 1, 3, -1)
    fails(f, "out of bounds", count(2, 3), 0, 5, 2**62)
    assert_array_equal(f(count(2, 3), 5, 3, -2), [5, 3, 1])


@pytest.mark.parametrize("t", [M, "memref<*xi32>", "tensor<?x?xi32>", "tensor<*xi32>"])
def test_dim(compile_f, t):
    f = compile_f(function(f"%a: {t}, %i: index", f"%r = {t[:6]}.dim %a, %i : {t}", "index"))
    for i in [2, -1]:
        fails(f, f"dimension {i} is out of bounds for rank 2", count(2, 3), i)
    assert f(count(2, 3), 1) == 3


def test_allocation(compile_f):
    f = compile_f(function("%m: index, %n: index", f"%r = memref.alloc(%m, %n) : {M}", M))
    fails(f, "negative size -2 for dimension 0", -2, -2)
    fails(f, f"cannot allocate {2**32}x{2**32} elements", 2**32, 2**32)
    fails(f, "overflows", 2**62 + 1, 1)
    assert f(0, 3).shape == (0, 3)


def truncated(a, b):
    return abs(a) // abs(b) * (1 if (a < 0) == (b < 0) else -1)


DIVISIONS = {
    ("divsi", "divs"): truncated,
    ("ceildivsi", "ceildivs"): lambda a, b: -(-a // b),
    ("floordivsi", "floordivs"): lambda a, b: a // b,
    ("remsi", "rems"): lambda a, b: a - b * truncated(a, b),
    ("divui", "divu"): lambda a, b: a // b,
    ("ceildivui", "ceildivu"): lambda a, b: -(-a // b),
    ("remui", "remu"): lambda a, b: a % b,
}


@pytest.mark.parametrize("t", ["i8", "i32", "index", "vector<2x2xi16>"])
def test_divisions(compile_f, t):
    element = "i16" if "vector" in t else t
    bits = 64 if t == "index" else int(element[1:])
    least = -(2 ** (bits - 1))
    for (in_arith, in_index), oracle in DIVISIONS.items():
        body = (
            f"%r = index.{in_index} %a, %b"
            if t == "index"
            else f"%r = arith.{in_arith} %a, %b : {t}"
        )
        if "vector" in t:
            body = f"""%x = vector.broadcast %a : i16 to {t}
              %ones = arith.constant dense<1> : {t}
              %y = vector.insert %b, %ones[1, 0] : i16 into {t}
              %q = arith.{in_arith} %x, %y : {t}
              %r = vector.extract %q[1, 0] : i16 from {t}"""
        f = compile_f(function(f"%a: {element}, %b: {element}", body, element))
        for a, b in itertools.product([least, -7, 0, 7], [least, -1, 0, 2]):
            if b == 0:
                fails(f, "division by zero", a, b)
            elif in_arith.endswith("ui"):
                assert f(a, b) % 2**bits == oracle(a % 2**bits, b % 2**bits)
            elif oracle(a, b) == -least:
                fails(f, "overflow", a, b)
            else:
                assert f(a, b) == oracle(a, b)


@pytest.mark.parametrize(
    ("body", "expected"),
    [
        ("%r = affine.apply affine_map<()[a, b] -> (a floordiv b)>()[%a, %b]", 3),
        ("%r = affine.apply affine_map<()[a, b] -> (a mod b)>()[%a, %b]", 1),
        ("%r = affine.min affine_map<()[a, b] -> (a ceildiv b, 9)>()[%a, %b]", 4),
        ("%r, %s = affine.delinearize_index %a into (%b) : index, index", 3),
    ],
)
def test_affine_divisions(compile_f, body, expected):
    f = compile_f(function("%a: index, %b: index", body, "index"))
    fails(f, "division by zero", 7, 0)
    assert f(7, 2) == expected


def test_zero_to_a_negative_power(compile_f):
    f = compile_f(function("%a: i32, %b: i32", "%r = math.ipowi %a, %b : i32", "i32"))
    fails(f, "division by zero: 0 to the power -1", 0, -1)
    assert f(0, 0) == 1


VECTORIZE = "transform.structured.vectorize %tile vector_sizes [2, 4] : !transform.any_op"
PAD = """%padded, %pads, %copy = transform.structured.pad %tile
    {padding_values = [0 : i32, 0 : i32], padding_dimensions = [0, 1]}
    : (!transform.any_op) -> (!transform.any_op, !transform.any_op, !transform.any_op)
"""


@pytest.mark.parametrize(
    "step",
    [VECTORIZE, PAD, PAD + VECTORIZE.replace("%tile", "%padded")],
    ids=["masked", "padded", "padded_vectors"],
)
@pytest.mark.parametrize("divisor_map", ["(i, j)", "(j, i)", "(i)"])
def test_masked_and_padded_lanes_do_not_divide(divisor_map, step):
    t = "tensor<?x?xi32>"
    divisor_type = "tensor<?xi32>" if divisor_map == "(i)" else t
    body = f"""%r = linalg.generic {{
        indexing_maps = [affine_map<(i, j) -> {divisor_map}>, affine_map<(i, j) -> (i, j)>],
        iterator_types = ["parallel", "parallel"]}} ins(%b : {divisor_type}) outs(%a : {t}) {{
      ^bb0(%y: i32, %x: i32):
        %hundred = arith.constant 100 : i32
        %q = arith.divsi %hundred, %y : i32
        %s = arith.addi %q, %x : i32
        linalg.yield %s : i32
      }} -> {t}"""
    schedule = """module attributes {transform.with_named_sequence} {
      transform.named_sequence @__transform_main(%root: !transform.any_op) {
        %op = transform.structured.match ops{["linalg.generic"]} in %root
            : (!transform.any_op) -> !transform.any_op
        %tile, %loops:2 = transform.structured.tile_using_for %op tile_sizes [2, 4]
            : (!transform.any_op) -> (!transform.any_op, !transform.any_op, !transform.any_op)
        STEP
        transform.yield
      }
    }""".replace("STEP", step)
    f = rt.compile(function(f"%a: {t}, %b: {divisor_type}", body, t), schedule=schedule)["f"]
    b = {"(i, j)": count(3, 5), "(j, i)": count(5, 3), "(i)": count(3)}[divisor_map] + 1
    spread = {"(i, j)": b, "(j, i)": b.T, "(i)": b[:, None]}[divisor_map]
    assert_array_equal(f(count(3, 5), b), 100 // spread + count(3, 5))
    b.flat[-1] = 0
    fails(f, "division by zero", count(3, 5), b)


def test_without_checks_only_assertions_remain(compile_f):
    body = f"""cf.assert %ok, "the user's own"
      %head = memref.subview %a[0] [2] [1] : {V} to memref<2xi32, strided<[1]>>
      %r = memref.load %head[%i] : memref<2xi32, strided<[1]>>"""
    source = function(f"%a: {V}, %i: index, %ok: i1", body, "i32")
    fails(compile_f(source), "out of bounds", count(4), 3, True)
    f = compile_f(source, checks=False)
    assert f(count(4), 3, True) == 3
    fails(f, "the user's own", count(4), 0, False)


@pytest.mark.parametrize(
    "division", ["floordivsi", "ceildivsi", "divsi", "divui", "remsi", "remui"]
)
def test_a_division_in_an_index_stays_behind_its_check(compile_f, division):
    body = f"""%r = scf.for %i = %zero to %n step %one iter_args(%sum = %pad) -> i32 {{
      %start = arith.{division} %a, %b : index
      %at = arith.addi %start, %i : index
      %x = memref.load %v[%at] : {V}
      %next = arith.addi %sum, %x : i32
      scf.yield %next : i32
    }}"""
    f = compile_f(function(f"%v: {V}, %n: index, %a: index, %b: index", body, "i32"))
    v = count(20)
    start = 0 if division.startswith("rem") else 3
    assert f(v, 9, 6, 2) == v[start : start + 9].sum()
    assert f(v, 0, 6, 0) == 0
    assert f(v, 0, -(2**63), -1) == 0
    fails(f, "division by zero", v, 9, 6, 0)
