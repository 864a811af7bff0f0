"""Tensors in the control flow that One-Shot Bufferize cannot follow by itself."""

import numpy as np
import pytest

import libruntime as rt
from helpers import i32, same

T, U = "tensor<?xi32>", "tensor<*xi32>"
UNARY = f"({T}) -> {T}"


def test_an_indirect_call_with_tensors(compile_f):
    f = compile_f(f"""
    func.func private @stamp(%x: {T}) -> {T} {{
      %zero = arith.constant 0 : index
      %nine = arith.constant 9 : i32
      %r = tensor.insert %nine into %x[%zero] : {T}
      return %r : {T}
    }}
    func.func private @double(%x: {T}) -> {T} {{
      %r = arith.addi %x, %x : {T}
      return %r : {T}
    }}
    func.func @twice(%g: {UNARY}, %x: {T}) -> {T} {{
      %y = func.call_indirect %g(%x) : {UNARY}
      %z = func.call_indirect %g(%y) : {UNARY}
      return %z : {T}
    }}
    func.func @f(%stamps: i1, %x: {T}) -> ({T}, {T}) {{
      %stamp = func.constant @stamp : {UNARY}
      %double = func.constant @double : {UNARY}
      %twice = func.constant @twice : ({UNARY}, {T}) -> {T}
      %g = arith.select %stamps, %stamp, %double : {UNARY}
      %y = func.call_indirect %double(%x) : {UNARY}
      %z = func.call_indirect %twice(%g, %y) : ({UNARY}, {T}) -> {T}
      return %y, %z : {T}, {T}
    }}""")
    assert [y.tolist() for y in f(True, [1, 2])] == [[2, 4], [9, 4]]
    assert [y.tolist() for y in f(False, [1, 2])] == [[2, 4], [8, 16]]


def test_an_indirect_call_with_no_possible_callee_is_an_error():
    with pytest.raises(rt.Error, match="must come from a func.constant"):
        rt.compile(f"""func.func @f(%g: {UNARY}, %x: {T}) -> {T} {{
          %y = func.call_indirect %g(%x) : {UNARY}
          return %y : {T}
        }}""")


def test_a_loop_swaps_unranked_tensors(compile_f):
    f = compile_f(f"""func.func @f(%x: {U}, %y: {U}, %n: index) -> ({U}, {U}) {{
      %zero = arith.constant 0 : index
      %one = arith.constant 1 : index
      %r:2 = scf.for %i = %zero to %n step %one iter_args(%a = %x, %b = %y) -> ({U}, {U}) {{
        scf.yield %b, %a : {U}, {U}
      }}
      return %r#0, %r#1 : {U}, {U}
    }}""")
    arrays = [i32([1, 2, 3]), i32([[4], [5]])]
    for n in range(4):
        first, second = f(*arrays, n)
        same(first, arrays[n % 2])
        same(second, arrays[1 - n % 2])
        assert not any(np.shares_memory(first, array) for array in arrays)


def test_a_loop_rotates_unranked_tensors_that_it_makes(compile_f):
    f = compile_f(f"""func.func @f(%x: {T}, %n: index) -> ({U}, {T}) {{
      %zero = arith.constant 0 : index
      %one = arith.constant 1 : index
      %nine = arith.constant 9 : i32
      %own = arith.addi %x, %x : {T}
      %start = tensor.cast %own : {T} to {U}
      %r:3 = scf.while (%i = %zero, %a = %start, %b = %start) : (index, {U}, {U}) -> (index, {U}, {U}) {{
        %more = arith.cmpi slt, %i, %n : index
        scf.condition(%more) %i, %a, %b : index, {U}, {U}
      }} do {{
      ^bb0(%i: index, %a: {U}, %b: {U}):
        %p = tensor.cast %a : {U} to {T}
        %q = tensor.cast %b : {U} to {T}
        %sum = linalg.add ins(%p, %q : {T}, {T}) outs(%p : {T}) -> {T}
        %c = tensor.cast %sum : {T} to {U}
        %next = arith.addi %i, %one : index
        scf.yield %next, %b, %c : index, {U}, {U}
      }}
      %stamped = tensor.insert %nine into %own[%zero] : {T}
      return %r#1, %stamped : {U}, {T}
    }}""")
    for n, fibonacci in enumerate([1, 1, 2, 3, 5, 8, 13]):
        term, stamped = f([1, 10], n)
        same(term, fibonacci * i32([2, 20]))
        same(stamped, i32([9, 20]))


@pytest.mark.parametrize(
    "bufferize",
    [
        "transform.bufferization.one_shot_bufferize layout{IdentityLayoutMap} %root {bufferize_function_boundaries = true}",
        """transform.apply_registered_pass "one-shot-bufferize" with options = {
          "bufferize-function-boundaries" = true, "function-boundary-type-conversion" = "identity-layout-map"
        } to %root""",
    ],
    ids=["op", "pass"],
)
def test_a_corner_is_returned_after_a_schedules_bufferization(bufferize):
    source = """func.func @f(%x: tensor<?x?xi32>, %n: index) -> tensor<?x?xi32> {
      %r = tensor.extract_slice %x[0, 0] [%n, %n] [1, 1] : tensor<?x?xi32> to tensor<?x?xi32>
      return %r : tensor<?x?xi32>
    }"""
    schedule = f"""module attributes {{transform.with_named_sequence}} {{
      transform.named_sequence @__transform_main(%root: !transform.any_op) {{
        %done = {bufferize} : (!transform.any_op) -> !transform.any_op
        transform.yield
      }}
    }}"""
    x = np.arange(15, dtype=np.int32).reshape(3, 5)
    same(rt.compile(source, schedule=schedule)["f"](x, 2), x[:2, :2])
