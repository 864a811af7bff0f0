"""Tensors stay values once they are buffers, and are copied no more than that takes."""

import numpy as np
import pytest
from numpy.testing import assert_array_equal

import libruntime as rt

STOCK = (
    "one-shot-bufferize{bufferize-function-boundaries "
    "function-boundary-type-conversion=identity-layout-map}"
)


@pytest.fixture(params=["default", "reference", STOCK], ids=["default", "reference", "stock"])
def compile_any(request):
    """Compiles @f, also with the user's own run of One-Shot Bufferize."""
    return lambda source, **options: rt.compile(source, pipeline=request.param, **options)["f"]


def test_op_that_writes_a_diagonal_keeps_the_rest(compile_any):
    f = compile_any("""
      func.func @f(%d: tensor<3xi32>, %m: tensor<3x3xi32>) -> tensor<3x3xi32> {
        %r = linalg.generic {iterator_types = ["parallel"],
            indexing_maps = [affine_map<(i) -> (i)>, affine_map<(i) -> (i, i)>]}
            ins(%d : tensor<3xi32>) outs(%m : tensor<3x3xi32>) {
        ^bb0(%x: i32, %old: i32):
          linalg.yield %x : i32
        } -> tensor<3x3xi32>
        return %r : tensor<3x3xi32>
      }""")
    result = f(np.int32([1, 2, 3]), np.full((3, 3), 7, np.int32))
    assert_array_equal(result, [[1, 7, 7], [7, 2, 7], [7, 7, 3]])


def test_reduction_over_nothing_keeps_its_destination(compile_any):
    f = compile_any("""
      func.func @f(%x: tensor<2x?xi32>, %start: tensor<2xi32>) -> tensor<2xi32> {
        %last = linalg.reduce ins(%x : tensor<2x?xi32>) outs(%start : tensor<2xi32>)
            dimensions = [1] (%new: i32, %old: i32) { linalg.yield %new : i32 }
        return %last : tensor<2xi32>
      }""")
    assert_array_equal(f(np.zeros((2, 0), np.int32), np.int32([41, 42])), [41, 42])


def test_caller_updates_a_constant_and_a_repeated_result(compile_any):
    f = compile_any("""
      !t = tensor<2xi32>
      func.func private @make(%x: i32) -> (!t, !t, !t) {
        %constant = arith.constant dense<[1, 2]> : !t
        %new = tensor.from_elements %x, %x : !t
        return %constant, %new, %new : !t, !t, !t
      }
      func.func @f(%x: i32, %y: i32, %i: index) -> (!t, !t, !t) {
        %made:3 = call @make(%x) : (i32) -> (!t, !t, !t)
        %a = tensor.insert %y into %made#0[%i] : !t
        %b = tensor.insert %y into %made#1[%i] : !t
        return %a, %b, %made#2 : !t, !t, !t
      }""")
    assert_array_equal(f(5, 9, 0), [[9, 2], [9, 5], [5, 5]])
    assert_array_equal(f(5, 9, 1), [[1, 9], [5, 9], [5, 5]])


def test_argument_is_updated_in_one_block_and_read_in_another(compile_any):
    f = compile_any("""
      !t = tensor<2xi32>
      func.func @f(%t: !t {bufferization.writable = true}, %x: i32) -> (!t, !t) {
        %c0 = arith.constant 0 : index
        cf.switch %x : i32, [default: ^update, 0: ^end(%t : !t)]
      ^update:
        %u = tensor.insert %x into %t[%c0] : !t
        cf.br ^end(%u : !t)
      ^end(%r: !t):
        return %r, %t : !t, !t
      }""")
    assert_array_equal(f(np.int32([1, 2]), 9), [[9, 2], [1, 2]])
    assert_array_equal(f(np.int32([1, 2]), 0), [[1, 2], [1, 2]])


def test_to_tensor_without_restrict_is_a_snapshot(compile_any):
    f = compile_any("""
      func.func @f(%m: memref<?xi32>, %x: i32) -> (tensor<?xi32>, tensor<?xi32>) {
        %c0 = arith.constant 0 : index
        %before = bufferization.to_tensor %m : memref<?xi32> to tensor<?xi32>
        memref.store %x, %m[%c0] : memref<?xi32>
        %after = bufferization.to_tensor %m : memref<?xi32> to tensor<?xi32>
        return %before, %after : tensor<?xi32>, tensor<?xi32>
      }""")
    assert_array_equal(f(np.int32([1, 2]), 9), [[1, 2], [9, 2]])


@pytest.mark.parametrize("yielded", ["%new, %new", "%constant, %new", "%outside, %new"])
@pytest.mark.parametrize("kind", ["for", "while"])
def test_loop_updates_what_it_yielded(compile_any, kind, yielded):
    update = """
      %u = tensor.insert %i into %a[%c0] : !t
      %x = tensor.extract %b[%c0] : !t
      %y = tensor.extract %u[%at] : !t
      %z = arith.addi %x, %y : index
      %next = arith.addi %sum, %z : index"""
    make = """
      %constant = arith.constant dense<[5, 6]> : !t
      %new = tensor.from_elements %n, %n : !t"""
    loops = {
        "for": f"""
          %r:3 = scf.for %i = %c0 to %n step %c1
              iter_args(%sum = %c0, %a = %outside, %b = %outside) -> (index, !t, !t) {{
            {update} {make}
            scf.yield %next, {yielded} : index, !t, !t
          }}""",
        "while": f"""
          %r:2 = scf.while (%sum = %c0, %i = %c0, %a = %outside, %b = %outside)
              : (index, index, !t, !t) -> (index, index) {{
            {update}
            %j = arith.addi %i, %c1 : index
            %more = arith.cmpi ult, %j, %n : index
            scf.condition(%more) %next, %j : index, index
          }} do {{
          ^bb0(%sum: index, %i: index):
            {make}
            scf.yield %sum, %i, {yielded} : index, index, !t, !t
          }}""",
    }
    f = compile_any(f"""
      !t = tensor<2xindex>
      func.func @f(%outside: !t, %n: index, %at: index) -> index {{
        %c0 = arith.constant 0 : index
        %c1 = arith.constant 1 : index
        {loops[kind]}
        return %r#0 : index
      }}""")
    outside = np.int64([100, 200])
    assert f(outside, 4, 0) == 100 + 3 * 4 + sum(range(4))
    assert_array_equal(outside, [100, 200])


def test_materializing_in_a_tensor_argument_leaves_it_alone(compile_any):
    f = compile_any("""
      !t = tensor<?xi32>
      func.func @f(%x: !t, %y: !t) -> (!t, !t) {
        %r = bufferization.materialize_in_destination %x in %y : (!t, !t) -> !t
        return %r, %y : !t, !t
      }""")
    assert_array_equal(f(np.int32([1, 2]), np.int32([3, 4])), [[1, 2], [3, 4]])


def test_recursion_on_tensors(compile_any):
    f = compile_any("""
      !t = tensor<?xi64>
      func.func @f(%t: !t, %n: index) -> !t {
        %c0 = arith.constant 0 : index
        %c1 = arith.constant 1 : index
        %done = arith.cmpi eq, %n, %c0 : index
        %r = scf.if %done -> !t {
          scf.yield %t : !t
        } else {
          %m = arith.subi %n, %c1 : index
          %x = arith.index_cast %n : index to i64
          %u = tensor.insert %x into %t[%m] : !t
          %v = func.call @f(%u, %m) : (!t, index) -> !t
          %w = linalg.add ins(%u, %v : !t, !t) outs(%u : !t) -> !t
          scf.yield %w : !t
        }
        return %r : !t
      }""")

    def expected(t, n):
        if n == 0:
            return t
        updated = np.where(np.arange(len(t)) == n - 1, n, t)
        return updated + expected(updated, n - 1)

    assert_array_equal(f(np.full(5, 10), 4), expected(np.full(5, 10), 4))


def test_unranked_tensors_pass_through_calls_and_the_host(compile_any):
    seen = []
    f = compile_any(
        """
        func.func private @look(tensor<*xi32>)
        func.func @f(%t: tensor<*xi32>, %x: i32) -> tensor<*xi32> {
          %c0 = arith.constant 0 : index
          call @look(%t) : (tensor<*xi32>) -> ()
          %ranked = tensor.cast %t : tensor<*xi32> to tensor<?xi32>
          %updated = tensor.insert %x into %ranked[%c0] : tensor<?xi32>
          %u = tensor.cast %updated : tensor<?xi32> to tensor<*xi32>
          call @look(%u) : (tensor<*xi32>) -> ()
          call @look(%t) : (tensor<*xi32>) -> ()
          return %u : tensor<*xi32>
        }""",
        imports={"look": lambda t: seen.append(t.tolist())},
    )
    assert_array_equal(f(np.int32([1, 2]), 9), [9, 2])
    assert seen == [[1, 2], [9, 2], [1, 2]]


def test_unranked_slice_is_reshaped_and_unranked_constant_is_updated(compile_any):
    f = compile_any("""
      func.func private @constant() -> tensor<*xi32> {
        %k = arith.constant dense<[1, 2]> : tensor<2xi32>
        %u = tensor.cast %k : tensor<2xi32> to tensor<*xi32>
        return %u : tensor<*xi32>
      }
      func.func @f(%t: tensor<4xi32>, %x: i32, %i: index) -> (tensor<?xi32>, tensor<2xi32>) {
        %odd = tensor.extract_slice %t[1] [2] [2] : tensor<4xi32> to tensor<2xi32>
        %u = tensor.cast %odd : tensor<2xi32> to tensor<*xi32>
        %shape = arith.constant dense<2> : tensor<1xindex>
        %r = tensor.reshape %u(%shape) : (tensor<*xi32>, tensor<1xindex>) -> tensor<?xi32>
        %k = call @constant() : () -> tensor<*xi32>
        %ranked = tensor.cast %k : tensor<*xi32> to tensor<2xi32>
        %updated = tensor.insert %x into %ranked[%i] : tensor<2xi32>
        return %r, %updated : tensor<?xi32>, tensor<2xi32>
      }""")
    assert_array_equal(f(np.int32([5, 6, 7, 8]), 9, 0), [[6, 8], [9, 2]])


def test_masked_write_into_an_argument(compile_any):
    f = compile_any("""
      func.func @f(%t: tensor<4xi32>, %n: index) -> tensor<4xi32> {
        %c0 = arith.constant 0 : index
        %nines = arith.constant dense<9> : vector<4xi32>
        %mask = vector.create_mask %n : vector<4xi1>
        %r = vector.mask %mask {
          vector.transfer_write %nines, %t[%c0] : vector<4xi32>, tensor<4xi32>
        } : vector<4xi1> -> tensor<4xi32>
        return %r : tensor<4xi32>
      }""")
    t = np.int32([1, 2, 3, 4])
    assert_array_equal([f(t, 2), t], [[9, 9, 3, 4], [1, 2, 3, 4]])


def test_unused_materialization_reaches_the_buffer(compile_any):
    f = compile_any("""
      !t = tensor<2xi32>
      func.func @f(%x: !t, %m: memref<2xi32>) {
        %t = bufferization.to_tensor %m restrict writable : memref<2xi32> to !t
        %sum = linalg.add ins(%x, %t : !t, !t) outs(%x : !t) -> !t
        %unused = bufferization.materialize_in_destination %sum in %t : (!t, !t) -> !t
        return
      }""")
    m = np.int32([10, 20])
    f(np.int32([1, 2]), m)
    assert_array_equal(m, [11, 22])


def test_row_goes_into_a_donated_tensor_without_a_copy(compile_f):
    f = compile_f("""
      !table = tensor<10000x1000xf32>
      !row = tensor<1000xf32>
      func.func @f(%t: !table {bufferization.writable = true}, %x: !row, %i: index) -> !table {
        %e = tensor.empty() : !row
        %row = linalg.add ins(%x, %x : !row, !row) outs(%e : !row) -> !row
        %r = tensor.insert_slice %row into %t[%i, 0] [1, 1000] [1, 1] : !row into !table
        return %r : !table
      }""")
    table = np.zeros((10000, 1000), np.float32)
    f(table, np.ones(1000, np.float32), 7, out=table, max_call_memory=1024)
    assert table[7].sum() == table.sum() == 2000


def test_pieces_of_a_concat_are_computed_in_place(compile_f):
    f = compile_f("""
      !t = tensor<100000xi32>
      func.func @f(%x: !t) -> tensor<300000xi32> {
        %a = arith.addi %x, %x : !t
        %b = arith.muli %x, %x : !t
        %c = arith.subi %x, %x : !t
        %r = tensor.concat dim(0) %a, %b, %c : (!t, !t, !t) -> tensor<300000xi32>
        return %r : tensor<300000xi32>
      }""")
    x = np.arange(100000, dtype=np.int32)
    assert_array_equal(f(x, max_call_memory=1_300_000), np.concatenate([x + x, x * x, x - x]))


def insertions(count):
    return "\n".join(
        f"%c{i} = arith.constant {i} : index\n%t{i + 1} = tensor.insert %x into %t{i}[%c{i}] : !t"
        for i in range(count)
    )


def test_long_chain_of_updates_stays_in_one_buffer(compile_any):
    f = compile_any(f"""
      !t = tensor<50000xi32>
      func.func @f(%t0: !t, %x: i32) -> !t {{
        {insertions(1000)}
        return %t1000 : !t
      }}""")
    result = f(np.zeros(50000, np.int32), 3, max_call_memory=250_000)
    assert_array_equal(result, np.where(np.arange(50000) < 1000, 3, 0))


@pytest.mark.parametrize("count", [40, 200])
def test_start_of_a_long_chain_is_overwritten_afterwards(compile_any, count):
    f = compile_any(f"""
      !t = tensor<300xi32>
      func.func @f(%a: !t, %x: i32) -> (!t, !t) {{
        %t0 = linalg.add ins(%a, %a : !t, !t) outs(%a : !t) -> !t
        {insertions(count)}
        %copy = linalg.copy ins(%a : !t) outs(%t0 : !t) -> !t
        return %t{count}, %copy : !t, !t
      }}""")
    updated, copy = f(np.ones(300, np.int32), 7)
    assert_array_equal(updated, np.where(np.arange(300) < count, 7, 2))
    assert_array_equal(copy, 1)
