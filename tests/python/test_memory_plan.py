"""Buffers are reused and freed in time, and never too soon. max_call_memory bounds the peak."""

import numpy as np
import pytest
from numpy.testing import assert_array_equal

import libruntime as rt

CONSTANTS = """
  %c0 = arith.constant 0 : index
  %c1 = arith.constant 1 : index"""
MANY = 200_000


@pytest.fixture(params=["default", "reference", "convert-scf-to-cf"])
def compile_any(request):
    """Compiles @f, also with its loops turned into branches."""
    return lambda source: rt.compile(source, pipeline=request.param)["f"]


@pytest.mark.parametrize(("size", "operand"), [("65536", ""), ("?", "%n")])
def test_chain_of_temporaries_needs_room_for_two(compile_any, size, operand):
    steps = "\n".join(
        f"""%b{i + 1} = memref.alloc({operand}) : !m
            func.call @double(%b{i}, %b{i + 1}) : (!m, !m) -> ()"""
        for i in range(20)
    )
    f = compile_any(f"""
      !m = memref<{size}xi32>
      func.func private @double(%x: !m, %y: !m) {{
        linalg.add ins(%x, %x : !m, !m) outs(%y : !m)
        return
      }}
      func.func @f(%b0: !m, %n: index) {{
        {steps}
        memref.copy %b20, %b0 : !m to !m
        return
      }}""")
    x = np.ones(65536, np.int32)
    f(x, x.size, max_call_memory=2 * x.nbytes + 1024)
    assert_array_equal(x, 2**20)


@pytest.mark.parametrize("op", ["alloc", "alloca"])
@pytest.mark.parametrize(("size", "operand"), [("8", ""), ("2000", ""), ("?", "%size")])
def test_temporary_in_a_loop(compile_any, op, size, operand):
    f = compile_any(f"""
      !m = memref<{size}xindex>
      func.func @f(%n: index, %size: index, %at: index) -> index {{ {CONSTANTS}
        %total = scf.for %i = %c0 to %n step %c1 iter_args(%sum = %c0) -> index {{
          %m = memref.{op}({operand}) : !m
          memref.store %i, %m[%c1] : !m
          %x = memref.load %m[%at] : !m
          %next = arith.addi %sum, %x : index
          scf.yield %next : index
        }}
        return %total : index
      }}""")
    assert f(MANY, 2000, 1, max_call_memory=20_000) == sum(range(MANY))


@pytest.mark.parametrize(
    "make",
    ["memref.alloc(%size) : !m", "func.call @make(%size) : (index) -> !m"],
    ids=["own", "callee"],
)
def test_loop_rotates_buffers(compile_any, make):
    f = compile_any(f"""
      !m = memref<?xi64>
      func.func private @make(%size: index) -> !m {{
        %m = memref.alloc(%size) : !m
        return %m : !m
      }}
      func.func @f(%a0: !m, %b0: !m, %n: index) -> !m {{ {CONSTANTS}
        %size = memref.dim %a0, %c0 : !m
        %r:2 = scf.for %i = %c0 to %n step %c1 iter_args(%a = %a0, %b = %b0) -> (!m, !m) {{
          %sum = {make}
          linalg.add ins(%a, %b : !m, !m) outs(%sum : !m)
          scf.yield %b, %sum : !m, !m
        }}
        return %r#0 : !m
      }}""")
    for n in [0, 1, 2, MANY]:
        a, b = 0, 1
        for _ in range(n):
            a, b = b, (a + b) % 2**64
        result = f(np.zeros(64, np.int64), np.ones(64, np.int64), n, max_call_memory=2500)
        assert_array_equal(result.view(np.uint64), a)


def test_callee_returns_its_argument_or_a_new_buffer_twice(compile_any):
    f = compile_any(f"""
      !m = memref<1000xi64>
      func.func private @next(%m: !m, %x: !m, %keep: i1) -> (!m, !m) {{
        %r = scf.if %keep -> !m {{
          scf.yield %m : !m
        }} else {{
          %new = memref.alloc() : !m
          linalg.add ins(%m, %x : !m, !m) outs(%new : !m)
          scf.yield %new : !m
        }}
        return %r, %r : !m, !m
      }}
      func.func @f(%x: !m, %n: index) -> !m {{ {CONSTANTS}
        %r = scf.for %i = %c0 to %n step %c1 iter_args(%m = %x) -> !m {{
          %odd = arith.index_cast %i : index to i1
          %next:2 = func.call @next(%m, %x, %odd) : (!m, !m, i1) -> (!m, !m)
          scf.yield %next#1 : !m
        }}
        return %r : !m
      }}""")
    assert_array_equal(f(np.ones(1000, np.int64), 1000, max_call_memory=20_000), 501)


def test_users_own_frees_are_respected(compile_any):
    f = compile_any(f"""
      !m = memref<?xindex>
      func.func private @drop(%m: !m) {{
        memref.dealloc %m : !m
        return
      }}
      func.func @f(%n: index, %size: index) -> index {{ {CONSTANTS}
        %first = memref.alloc(%size) : !m
        memref.store %c0, %first[%c0] : !m
        %last = scf.for %i = %c0 to %n step %c1 iter_args(%old = %first) -> !m {{
          %forgotten = bufferization.clone %old : !m to !m
          func.call @drop(%old) : (!m) -> ()
          %new = memref.alloc(%c1) : !m
          %x = memref.load %forgotten[%c0] : !m
          %y = arith.addi %x, %i : index
          memref.store %y, %new[%c0] : !m
          %grown = memref.realloc %new(%size) : !m to !m
          scf.yield %grown : !m
        }}
        %r = memref.load %last[%c0] : !m
        memref.dealloc %last : !m
        return %r : index
      }}""")
    assert f(10_000, 100, max_call_memory=5000) == sum(range(10_000))


@pytest.mark.parametrize("op", ["alloc", "alloca"])
@pytest.mark.parametrize(("size", "operand"), [("4000", ""), ("?", "%size")])
def test_buffer_outlives_its_last_use_through_a_pointer_or_memory(compile_any, op, size, operand):
    f = compile_any(f"""
      !m = memref<{size}xi64>
      func.func @f(%size: index, %x: i64, %y: i64, %i: index) -> (i64, i64, i64) {{
        %a = memref.{op}({operand}) : !m
        linalg.fill ins(%x : i64) outs(%a : !m)
        %address = memref.extract_aligned_pointer_as_index %a : !m -> index
        %b = memref.{op}({operand}) : !m
        linalg.fill ins(%x : i64) outs(%b : !m)
        %holder = memref.alloca() : memref<!m>
        memref.store %b, %holder[] : memref<!m>
        %c = memref.{op}({operand}) : !m
        linalg.fill ins(%y : i64) outs(%c : !m)
        %bits = arith.index_cast %address : index to i64
        %pointer = llvm.inttoptr %bits : i64 to !llvm.ptr
        %fromA = llvm.load %pointer : !llvm.ptr -> i64
        %held = memref.load %holder[] : memref<!m>
        %fromB = memref.load %held[%i] : !m
        %fromC = memref.load %c[%i] : !m
        return %fromA, %fromB, %fromC : i64, i64, i64
      }}""")
    assert f(4000, 1, 2, 0) == (1, 1, 2)


@pytest.mark.parametrize(("size", "operand"), [("16", ""), ("2000", ""), ("?", "%size")])
def test_parallel_iterations_have_their_own_temporaries(compile_f, size, operand):
    f = compile_f(
        f"""
      !m = memref<{size}xi64, 1>
      func.func @f(%out: memref<?xi64>, %size: index) {{ {CONSTANTS}
        %n = memref.dim %out, %c0 : memref<?xi64>
        scf.forall (%i) in (%n) {{
          %m = memref.alloc({operand}) : !m
          %x = arith.index_cast %i : index to i64
          linalg.fill ins(%x : i64) outs(%m : !m)
          %sum = memref.subview %out[%i] [1] [1]
              : memref<?xi64> to memref<i64, strided<[], offset: ?>>
          linalg.reduce {{ arith.addi }} ins(%m : !m)
              outs(%sum : memref<i64, strided<[], offset: ?>>) dimensions = [0]
        }}
        return
      }}""",
        threads=4,
    )
    out = np.zeros(20_000, np.int64)
    f(out, 2000, max_call_memory=200_000)
    assert_array_equal(out, np.arange(out.size) * (16 if size == "16" else 2000))


def test_recursion_holds_no_dead_temporaries(compile_any):
    f = compile_any(f"""
      func.func @f(%n: index, %at: index) -> index {{ {CONSTANTS}
        %m = memref.alloc() : memref<500xindex>
        memref.store %n, %m[%c1] : memref<500xindex>
        %x = memref.load %m[%at] : memref<500xindex>
        %done = arith.cmpi eq, %n, %c0 : index
        %r = scf.if %done -> index {{
          scf.yield %c0 : index
        }} else {{
          %less = arith.subi %n, %c1 : index
          %rest = func.call @f(%less, %at) : (index, index) -> index
          %sum = arith.addi %rest, %x : index
          scf.yield %sum : index
        }}
        return %r : index
      }}""")
    assert f(5000, 1, max_call_memory=10_000) == sum(range(5001))


def test_large_buffer_in_an_untaken_branch_costs_nothing(compile_any):
    f = compile_any("""
      func.func @f(%take: i1, %i: index) -> index {
        %r = scf.if %take -> index {
          %m = memref.alloc() : memref<100000000xindex>
          memref.store %i, %m[%i] : memref<100000000xindex>
          %x = memref.load %m[%i] : memref<100000000xindex>
          scf.yield %x : index
        } else {
          scf.yield %i : index
        }
        return %r : index
      }""")
    assert f(False, 3, max_call_memory=1000) == 3


def test_result_is_computed_in_the_callers_buffer(compile_f):
    f = compile_f("""
      func.func @f(%x: tensor<?x4xi32>) -> tensor<?xi32> {
        %y = arith.addi %x, %x : tensor<?x4xi32>
        %r = tensor.collapse_shape %y [[0, 1]] : tensor<?x4xi32> into tensor<?xi32>
        return %r : tensor<?xi32>
      }""")
    out = np.empty(40_000, np.int32)
    f(np.ones((10_000, 4), np.int32), out=out, max_call_memory=1024)
    assert_array_equal(out, 2)
