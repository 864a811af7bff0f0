"""Parallel loops of every kind run on the engine's threads."""

import threading

import numpy as np
import pytest

import libruntime as rt
from lowering import INDICES

AS_WRITTEN = "rt-lower"
AS_OPENMP = "convert-scf-to-openmp"
any_loop = pytest.mark.parametrize("passes", [AS_WRITTEN, AS_OPENMP, "reference"])


@any_loop
def test_each_iteration_runs_once(passes):
    source = f"""
    func.func @f(%m: memref<?x?x?xi32>, %step: index) {{ {INDICES}
      %a = memref.dim %m, %c0 : memref<?x?x?xi32>
      %b = memref.dim %m, %c1 : memref<?x?x?xi32>
      %c = memref.dim %m, %c2 : memref<?x?x?xi32>
      %one = arith.constant 1 : i32
      scf.parallel (%i, %j, %k) = (%c0, %c1, %c2) to (%a, %b, %c) step (%c1, %step, %c2) {{
        %old = memref.atomic_rmw addi %one, %m[%i, %j, %k] : (i32, memref<?x?x?xi32>) -> i32
      }}
      return
    }}"""
    f = rt.compile(source, pipeline=passes, threads=3)["f"]
    for shape in (37, 101, 203), (1, 2, 100_001), (2, 5, 3), (0, 9, 9), (9, 9, 1):
        m, expected = np.zeros(shape, np.int32), np.zeros(shape, np.int32)
        expected[:, 1::3, 2::2] = 1
        f(m, 3)
        np.testing.assert_array_equal(m, expected)


LOOPS = {
    "parallel": "scf.parallel (%i) = (%c0) to (%c2) step (%c1) { CALL }",
    "forall": "scf.forall (%i, %j) in (2, 1) { CALL } {mapping = [#gpu.block<y>, #gpu.block<x>]}",
    "omp": """omp.parallel {
        omp.wsloop { omp.loop_nest (%i) : index = (%c0) to (%c2) step (%c1) { CALL
                                                                              omp.yield } }
        omp.terminator }""",
}


@pytest.mark.parametrize("loop", LOOPS.values(), ids=LOOPS)
def test_iterations_meet_on_two_threads(loop):
    source = f"""
    func.func private @meet(index)
    func.func @f() {{ {INDICES}
      {loop.replace("CALL", "func.call @meet(%i) : (index) -> ()")}
      return
    }}"""
    barrier, met = threading.Barrier(2, timeout=60), []

    def meet(i):
        barrier.wait()
        met.append(i)

    rt.compile(source, threads=2, imports={"meet": meet})["f"]()
    assert sorted(met) == [0, 1]
    order = []
    rt.compile(source, pipeline="reference", imports={"meet": order.append})["f"]()
    assert order == [0, 1]


SUM_AND_MAX = f"""
func.func @f(%m: memref<?xf32>, %at: memref<?xindex>) -> (f32, index) {{ {INDICES}
  %n = memref.dim %at, %c0 : memref<?xindex>
  %ten = arith.constant 10.0 : f32
  %r:2 = scf.parallel (%i) = (%c0) to (%n) step (%c1) init(%ten, %c2) -> (f32, index) {{
    %j = memref.load %at[%i] : memref<?xindex>
    %x = memref.load %m[%j] : memref<?xf32>
    scf.reduce(%x, %j : f32, index) {{
    ^bb0(%a: f32, %b: f32):
      %s = arith.addf %a, %b : f32
      scf.reduce.return %s : f32
    }}, {{
    ^bb0(%a: index, %b: index):
      %s = arith.maxsi %a, %b : index
      scf.reduce.return %s : index
    }}
  }}
  return %r#0, %r#1 : f32, index
}}"""


@pytest.mark.parametrize("passes", [AS_WRITTEN, "reference"])
def test_reductions_and_checks_inside(passes):
    f = rt.compile(SUM_AND_MAX, pipeline=passes, threads=3)["f"]
    m = np.arange(7, dtype=np.float32)
    for count in 0, 1, 65, 200_001:
        at = np.arange(count) % 7
        assert f(m, at) == (10 + at.sum(), at.max(initial=2))
    at[150_000] = 7
    with pytest.raises(rt.Error, match="index 7 is out of bounds"):
        f(m, at)


def test_a_sum_does_not_depend_on_the_threads():
    m = np.random.default_rng(0).normal(size=200_000).astype(np.float32)
    f = rt.compile(SUM_AND_MAX)["f"]
    assert len({f(m, np.arange(m.size), threads=threads) for threads in (1, 2, 5)}) == 1
    in_order = np.cumsum(np.concatenate([np.float32([10]), m]))[-1]
    assert rt.compile(SUM_AND_MAX, strict_fp=True)["f"](m, np.arange(m.size))[0] == in_order


OPENMP = """
omp.declare_reduction @add : i64 init {
^bb0(%mold: i64):
  %zero = arith.constant 0 : i64
  omp.yield(%zero : i64)
} combiner {
^bb0(%a: i64, %b: i64):
  %s = arith.addi %a, %b : i64
  omp.yield(%s : i64)
}
omp.private {type = firstprivate} @copy : i64 copy {
^bb0(%from: !llvm.ptr, %to: !llvm.ptr):
  %x = llvm.load %from : !llvm.ptr -> i64
  llvm.store %x, %to : i64, !llvm.ptr
  omp.yield(%to : !llvm.ptr)
}
func.func @f(%n: i64, %total: !llvm.ptr) {
  %one = arith.constant 1 : i64
  %down = arith.constant -2 : i64
  omp.parallel TEAM {
    omp.wsloop LOOP {
      omp.loop_nest (%i) : i64 = (%n) to (%one) inclusive step (%down) {
        BODY
        omp.yield
      }
    }
    omp.barrier
    omp.terminator
  }
  return
}"""
ACCUMULATE = """%old = llvm.load %own : !llvm.ptr -> i64
                %new = arith.addi %old, %i : i64
                llvm.store %new, %own : i64, !llvm.ptr"""
REDUCTION = "reduction(@add %total -> %own : !llvm.ptr)"
ATOMIC = """omp.atomic.update %total : !llvm.ptr { ^bb0(%old: i64):
              %new = arith.addi %old, %i : i64
              omp.yield(%new : i64) }"""
CRITICAL = f"omp.critical {{ {ACCUMULATE.replace('%own', '%total')}\n omp.terminator }}"
ODD_SUM = sum(range(1, 1_000_002, 2))


@pytest.mark.parametrize(
    ("team", "loop", "body", "added"),
    [
        ("", REDUCTION, ACCUMULATE, ODD_SUM),
        (REDUCTION, "", ACCUMULATE, ODD_SUM),
        ("", "", ATOMIC, ODD_SUM),
        ("", "", CRITICAL, ODD_SUM),
        ("private(@copy %total -> %own : !llvm.ptr)", "", ACCUMULATE, 0),
    ],
    ids=["loop reduction", "team reduction", "atomic", "critical", "private"],
)
def test_openmp_clauses(team, loop, body, added):
    source = OPENMP.replace("TEAM", team).replace("LOOP", loop).replace("BODY", body)
    total = np.int64([5])
    rt.compile(source, threads=3)["f"](1_000_001, total)
    assert total[0] == 5 + added


@pytest.mark.parametrize(
    ("update", "expected"),
    [
        ("memref.atomic_rmw mulf %minus, %m[] : (f64, memref<f64>) -> f64", -1),
        (
            """memref.generic_atomic_rmw %m[] : memref<f64> { ^bb0(%x: f64):
                 %y = arith.subf %x, %minus : f64
                 memref.atomic_yield %y : f64 }""",
            100_002,
        ),
    ],
    ids=["product", "generic"],
)
def test_an_atomic_update_loses_nothing(update, expected):
    source = f"""
    func.func @f(%m: memref<f64>, %minus: f64) {{
      scf.forall (%i) in (100001) {{ %old = {update} }}
      return
    }}"""
    m = np.array(1.0)
    rt.compile(source, threads=3)["f"](m, -1)
    assert m == expected
