"""Plain loops become kernels only where that keeps their meaning. Python's loops are the oracle."""

import numpy as np
import pytest

import libruntime as rt
from test_kernels import data

M = "memref<?x?xf32>"


def function(body, results="", value=""):
    return f"""
    func.func @f(%a: {M}, %b: {M}, %c: {M}, %n: index) {results} {{
      %c0 = arith.constant 0 : index
      %c1 = arith.constant 1 : index
      %zero = arith.constant 0.0 : f32
      {body}
      return {value}
    }}"""


def is_raised(source):
    return "rt.kernel" in rt.dump(source, "rt-cpu")


GEMM = function(f"""
    affine.for %i = 0 to %n {{
      affine.for %j = 0 to %n {{
        %old = affine.load %c[%i, %j] : {M}
        %twice = arith.addf %old, %old : f32
        affine.store %twice, %c[%i, %j] : {M}
      }}
      affine.for %k = 0 to %n {{
        %x = affine.load %a[%i, %k] : {M}
        affine.for %j = 0 to %n {{
          %y = affine.load %b[%k, %j] : {M}
          %sum = affine.load %c[%i, %j] : {M}
          %term = arith.mulf %x, %y : f32
          %next = arith.addf %sum, %term : f32
          affine.store %next, %c[%i, %j] : {M}
        }}
      }}
    }}""")


def test_imperfect_nest():
    assert "rt.contraction" in rt.dump(GEMM, "rt-cpu")
    f = rt.compile(GEMM, threads=2)["f"]
    for n in (0, 1, 37, 70):
        a, b, c = (data((70, 71), seed=seed) for seed in range(3))
        expected = c.copy()
        expected[:n, :n] = 2 * c[:n, :n] + a[:n, :n] @ b[:n, :n]
        f(a, b, c, n)
        np.testing.assert_array_equal(c, expected)


def test_overlapping_arguments_run_in_order():
    a, c = data((5, 5)), data((5, 5), seed=1)
    expected = c.copy()
    for i in range(5):
        expected[i] *= 2
        for k, j in np.ndindex(5, 5):
            expected[i, j] += a[i, k] * expected[k, j]
    rt.compile(GEMM)["f"](a, c, c, 5)
    np.testing.assert_array_equal(c, expected)


def test_out_of_bounds_fails_where_the_loops_would():
    a, b, c = data((4, 9)), data((9, 9)), data((9, 9), seed=1)
    expected = 2 * c[:4] + a @ b
    with pytest.raises(rt.Error, match="index 4 is out of bounds for dimension 0 of size 4"):
        rt.compile(GEMM)["f"](a, b, c, 9)
    np.testing.assert_array_equal(c[:4], expected)


def test_carried_sums_steps_and_counters():
    source = function(f"""
    affine.for %i = 1 to %n step 2 {{
      affine.for %j = 0 to %n {{
        %total = affine.for %u = 0 to 3 iter_args(%outer = %zero) -> f32 {{
          %row = affine.for %v = 0 to 2 iter_args(%inner = %outer) -> f32 {{
            %x = affine.load %a[%i + %u - 1, symbol(%n) - %j + %v] : {M}
            %w = affine.load %b[%u, %v] : {M}
            %term = arith.mulf %x, %w : f32
            %next = arith.addf %inner, %term : f32
            affine.yield %next : f32
          }}
          affine.yield %row : f32
        }}
        %whole = arith.index_cast %i : index to i32
        %counter = arith.sitofp %whole : i32 to f32
        %y = arith.addf %total, %counter : f32
        affine.store %y, %c[%j, %i] : {M}
      }}
    }}""")
    assert is_raised(source)
    n = 23
    a, b, c = data((n + 2, n + 2)), data((3, 2)), data((n, n))
    expected = c.copy()
    for i in range(1, n, 2):
        for j in range(n):
            expected[j, i] = (a[i - 1 : i + 2, n - j : n - j + 2] * b).sum() + i
    rt.compile(source)["f"](a, b, c, n)
    np.testing.assert_array_equal(c, expected)


def test_flat_indices_that_may_repeat():
    source = function(f"""
    %pitch = memref.dim %b, %c0 : {M}
    scf.for %i = %c0 to %n step %c1 {{
      scf.for %j = %c0 to %n step %c1 {{
        %row = arith.muli %i, %pitch : index
        %at = arith.addi %row, %j : index
        %x = memref.load %a[%j, %i] : {M}
        %old = memref.load %c[%c0, %at] : {M}
        %next = arith.subf %x, %old : f32
        memref.store %next, %c[%c0, %at] : {M}
      }}
    }}""")
    assert is_raised(source)
    f = rt.compile(source)["f"]
    for pitch in (0, 3, 18, 19, 25):
        a, c = data((19, 19)), data((1, 500))
        expected = c.copy()
        for i, j in np.ndindex(19, 19):
            expected[0, i * pitch + j] = a[j, i] - expected[0, i * pitch + j]
        f(a, data((pitch, 1)), c, 19)
        np.testing.assert_array_equal(c, expected)


def test_result_of_the_outermost_loop():
    body = f"""
    %sum = scf.for %i = %c0 to %n step %c1 iter_args(%so_far = %zero) -> f32 {{
      %x = memref.load %a[%i, %i] : {M}
      %next = arith.addf %so_far, %x : f32
      scf.yield %next : f32
    }}"""
    source = function(body, "-> f32", "%sum : f32")
    assert is_raised(source)
    a = data((91, 91))
    assert [rt.compile(source)["f"](a, a, a, n) for n in (0, 91)] == [0, a.trace()]


def wavefront(a, b, c, i, j):
    c[i + 1, j + 1] = c[i, j + 1] + c[i + 1, j]


def swap(a, b, c, i, j):
    b[i, j], c[i, j] = c[i, j], b[i, j]


def feed_back(a, b, c, i, j):
    b[i, j] = c[i, j]
    c[i + 1, j] = b[i, j] + a[i, j]


DEPENDENT = {
    wavefront: f"""
        %x = affine.load %c[%i, %j + 1] : {M}
        %y = affine.load %c[%i + 1, %j] : {M}
        %z = arith.addf %x, %y : f32
        affine.store %z, %c[%i + 1, %j + 1] : {M}""",
    swap: f"""
        %x = affine.load %b[%i, %j] : {M}
        %y = affine.load %c[%i, %j] : {M}
        affine.store %y, %b[%i, %j] : {M}
        affine.store %x, %c[%i, %j] : {M}""",
    feed_back: f"""
        %x = affine.load %c[%i, %j] : {M}
        affine.store %x, %b[%i, %j] : {M}
        %y = affine.load %b[%i, %j] : {M}
        %w = affine.load %a[%i, %j] : {M}
        %z = arith.addf %y, %w : f32
        affine.store %z, %c[%i + 1, %j] : {M}""",
}


@pytest.mark.parametrize("step", DEPENDENT)
def test_dependences_are_kept(step):
    loops = f"affine.for %i = 0 to %n {{ affine.for %j = 0 to %n {{ {DEPENDENT[step]} }} }}"
    arrays = [data((12, 12), seed=seed) for seed in range(3)]
    expected = [array.copy() for array in arrays]
    for i, j in np.ndindex(11, 11):
        step(*expected, i, j)
    rt.compile(function(loops))["f"](*arrays, 11)
    np.testing.assert_array_equal(arrays, expected)


def test_sweeps_inside_a_time_loop():
    def sweep(source, target):
        return f"""affine.for %i = 0 to %n {{ affine.for %j = 1 to %n {{
          %x = affine.load {source}[%i, %j - 1] : {M}
          %y = affine.load {source}[%i, %j] : {M}
          %z = arith.subf %x, %y : f32
          affine.store %z, {target}[%i, %j] : {M}
        }} }}"""

    source = function(f"affine.for %t = 0 to 3 {{ {sweep('%a', '%b')} {sweep('%b', '%a')} }}")
    assert is_raised(source)
    a, b = data((41, 41)), data((41, 41), seed=1)
    x, y = a.copy(), b.copy()
    for _ in range(3):
        y[:, 1:] = x[:, :-1] - x[:, 1:]
        x[:, 1:] = y[:, :-1] - y[:, 1:]
    rt.compile(source)["f"](a, b, data((1, 1)), 41)
    np.testing.assert_array_equal([a, b], [x, y])


def test_a_store_that_restores_an_element():
    source = function(f"""
    affine.for %i = 0 to %n {{
      %x = affine.load %a[0, %i] : {M}
      affine.store %zero, %b[0, %i] : {M}
      affine.store %x, %a[0, %i] : {M}
    }}""")
    a = data((1, 50))
    rt.compile(source)["f"](a, a, data((1, 1)), 50)
    np.testing.assert_array_equal(a, data((1, 50)))


def test_a_view_that_names_one_element_many_times():
    view = "memref<?xf32, strided<[0]>>"
    source = function(f"""
    %same = memref.reinterpret_cast %c to offset: [0], sizes: [%n], strides: [0] : {M} to {view}
    affine.for %i = 0 to %n {{
      %x = affine.load %a[0, %i] : {M}
      %old = affine.load %same[%i] : {view}
      %sum = arith.addf %x, %old : f32
      affine.store %sum, %same[%i] : {view}
    }}""")
    a, c = data((1, 99)) + 4, np.zeros((1, 1), np.float32)
    rt.compile(source)["f"](a, a, c, 99)
    assert c.item() == a.sum()


@pytest.mark.parametrize("op", ["divsi", "divui", "remsi", "remui", "ceildivsi", "floordivsi"])
def test_a_loop_that_never_runs_divides_nothing(op):
    source = f"""
    func.func @f(%a: memref<?xi32>, %n: index, %x: i32, %divisor: i32) {{
      affine.for %i = 0 to %n {{
        %y = arith.{op} %x, %divisor : i32
        affine.store %y, %a[%i] : memref<?xi32>
      }}
      return
    }}"""
    a = np.ones(3, np.int32)
    rt.compile(source)["f"](a, 0, 5, 0)
    np.testing.assert_array_equal(a, 1)
