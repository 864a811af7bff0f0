"""Branches and views that stock MLIR lowers wrongly, or not at all."""

import numpy as np
import pytest

import libruntime as rt
from lowering import any_lowering


def test_a_switch_sees_the_whole_index(compile_f):
    f = compile_f(f"""
    func.func @f(%i: index, %a: i32, %b: i32, %c: i32) -> i32 {{
      %r = scf.index_switch %i -> i32
        case {2**32 + 1} {{ scf.yield %a : i32 }}
        case 2 {{ scf.yield %b : i32 }}
        default {{ scf.yield %c : i32 }}
      return %r : i32
    }}""")
    assert [f(i, 10, 20, 30) for i in (2**32 + 1, 2, 1, 2**32 + 2, -1)] == [10, 20, 30, 30, 30]


def test_unreachable_code_that_is_reached(compile_f):
    f = compile_f("""func.func @f(%wrong: i1) {
      cf.cond_br %wrong, ^never, ^done
    ^never:
      ub.unreachable
    ^done:
      return
    }""")
    assert f(False) is None
    with pytest.raises(rt.Error, match=":4:7: reached"):
        f(True)


@any_lowering
def test_one_dimension_splits_into_two_dynamic_ones(lowering):
    source = """
    func.func @f(%x: tensor<?xi32>, %a: index, %b: index) -> tensor<?x2x?xi32> {
      %r = tensor.expand_shape %x [[0, 1, 2]] output_shape [%a, 2, %b]
          : tensor<?xi32> into tensor<?x2x?xi32>
      return %r : tensor<?x2x?xi32>
    }"""
    x = np.arange(24, dtype=np.int32)
    f = rt.compile(source, pipeline=lowering)["f"]
    np.testing.assert_array_equal(f(x, 3, 4), x.reshape(3, 2, 4))


@any_lowering
def test_a_dimension_of_one_merges_whatever_its_stride(lowering):
    matrix = "memref<?x?xi64, strided<[?, ?], offset: ?>>"
    vector = "memref<?xi64, strided<[?], offset: ?>>"
    source = f"""
    func.func @f(%m: {matrix}) -> {vector} {{
      %r = memref.collapse_shape %m [[0, 1]] : {matrix} into {vector}
      return %r : {vector}
    }}"""
    f = rt.compile(source, pipeline=lowering)["f"]
    m = np.arange(12).reshape(3, 4)
    for view in m, m[:, 1:2], m[1:2, ::-2], m[::-1, ::-1]:
        np.testing.assert_array_equal(f(view), view.ravel())


@any_lowering
@pytest.mark.parametrize(("length", "result"), [("?", "*"), ("2", "?x?")])
def test_a_shape_in_narrow_integers(lowering, length, result):
    types = f"(memref<6xi64>, memref<{length}xi32>) -> memref<{result}xi64>"
    source = f"""
    func.func @f(%m: memref<6xi64>, %shape: memref<{length}xi32>) -> memref<{result}xi64> {{
      %r = memref.reshape %m(%shape) : {types}
      return %r : memref<{result}xi64>
    }}"""
    f = rt.compile(source, pipeline=lowering)["f"]
    assert f(np.arange(6), np.int32([3, 2])).tolist() == [[0, 1], [2, 3], [4, 5]]


def test_async_work_is_done_at_once(compile_f):
    f = compile_f("""
    func.func @f(%x: i32) -> i32 {
      %first, %square = async.execute -> !async.value<i32> {
        %y = arith.muli %x, %x : i32
        async.yield %y : i32
      }
      %second, %sum = async.execute [%first] (%square as %y: !async.value<i32>) -> !async.value<i32> {
        %z = arith.addi %x, %y : i32
        async.yield %z : i32
      }
      async.await %second : !async.token
      %r = async.await %sum : !async.value<i32>
      return %r : i32
    }""")
    assert f(5) == 30


def test_a_dma_is_a_checked_copy(compile_f):
    f = compile_f("""
    func.func @f(%a: memref<2x3xi64>, %b: memref<4xi64, 1>, %n: index) {
      %tag = memref.alloc() : memref<1xi32>
      affine.dma_start %a[0, 2], %b[1], %tag[0], %n : memref<2x3xi64>, memref<4xi64, 1>, memref<1xi32>
      affine.dma_wait %tag[0], %n : memref<1xi32>
      return
    }""")
    a, b = np.arange(6).reshape(2, 3), np.zeros(4, np.int64)
    f(a, b, 3)
    assert b.tolist() == [0, 2, 3, 4]
    with pytest.raises(rt.Error, match="out of bounds"):
        f(a, b, 4)
