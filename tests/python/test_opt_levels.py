"""What each opt_level does, and that neither earlier compiles nor the core count show in a module."""

import os
import re

import numpy as np
import pytest

import libruntime as rt
from helpers import same


def matmul(columns=67, name="f"):
    a, b, c = "tensor<33x29xf32>", f"tensor<29x{columns}xf32>", f"tensor<33x{columns}xf32>"
    return f"""
    func.func @{name}(%a: {a}, %b: {b}, %c: {c}) -> {c} {{
      %r = linalg.matmul ins(%a, %b : {a}, {b}) outs(%c : {c}) -> {c}
      return %r : {c}
    }}"""


def check_matmul(function, columns=67):
    random = np.random.default_rng(columns)
    shapes = (33, 29), (29, columns), (33, columns)
    a, b, c = (random.integers(-8, 9, shape).astype(np.float32) for shape in shapes)
    same(function(a, b, c), a @ b + c)


# Of blocks and branches, so that it does not become a kernel.
LOOP = """
func.func @f(%m: memref<4096xi32>) {
  %0 = arith.constant 0 : index
  %1 = arith.constant 1 : index
  %end = arith.constant 4096 : index
  cf.br ^loop(%0 : index)
^loop(%i: index):
  %x = memref.load %m[%i] : memref<4096xi32>
  %y = arith.muli %x, %x : i32
  memref.store %y, %m[%i] : memref<4096xi32>
  %next = arith.addi %i, %1 : index
  %more = arith.cmpi ult, %next, %end : index
  cf.cond_br %more, ^loop(%next : index), ^done
^done:
  return
}"""
# Descriptors pass through a loop, a choice and a call, and come back as several results.
ROTATE = """
func.func private @swap(%a: memref<?xi32>, %b: memref<?xi32>) -> (memref<?xi32>, memref<?xi32>) {
  return %b, %a : memref<?xi32>, memref<?xi32>
}
func.func @f(%x: memref<?xi32>, %y: memref<?xi32>, %n: index, %c: i1, %i: index) -> (i32, i32) {
  %0 = arith.constant 0 : index
  %1 = arith.constant 1 : index
  %p, %q = scf.for %k = %0 to %n step %1 iter_args(%a = %x, %b = %y) -> (memref<?xi32>, memref<?xi32>) {
    %s, %t = func.call @swap(%a, %b) : (memref<?xi32>, memref<?xi32>) -> (memref<?xi32>, memref<?xi32>)
    scf.yield %s, %t : memref<?xi32>, memref<?xi32>
  }
  %chosen = arith.select %c, %p, %q : memref<?xi32>
  %u = memref.load %chosen[%i] : memref<?xi32>
  %v = memref.load %q[%0] : memref<?xi32>
  return %u, %v : i32, i32
}"""


def has_vectors(source, level):
    code = rt.dump(source, "llvm", opt_level=level, target="cpu:x86-64-v3")
    return bool(re.search(r"<8 x (float|i32)>", code))


@pytest.mark.parametrize("level", range(4))
def test_what_each_level_vectorizes(level):
    assert has_vectors(matmul(), level) == (level >= 1)
    assert has_vectors(LOOP, level) == (level >= 2)


@pytest.mark.parametrize("level", range(4))
def test_each_level_computes_and_checks(level):
    check_matmul(rt.compile(matmul(), opt_level=level)["f"])
    rotate = rt.compile(ROTATE, opt_level=level)["f"]
    x, y = np.int32([1, 2]), np.int32([3, 4, 5])
    assert rotate(x, y, 3, True, 2) == (5, 1)
    assert rotate(x, y, 4, False, 1) == (4, 3)
    with pytest.raises(rt.Error, match="index 2 is out of bounds"):
        rotate(x, y, 4, True, 2)


@pytest.mark.parametrize("level", [0, 3])
def test_earlier_compiles_leave_no_trace(level):
    used = rt.Context(cache=False, opt_level=level)
    for source in (matmul(), ROTATE, LOOP, matmul()):
        fresh = rt.Context(cache=False, opt_level=level)
        assert used.compile(source).to_bytes() == fresh.compile(source).to_bytes()


def test_a_struct_may_be_defined_anew():
    context = rt.Context(cache=False)
    for field in ("i32", "i64"):
        context.compile(
            f'llvm.func @f() {{ %0 = llvm.mlir.zero : !llvm.struct<"pair", ({field})>\nllvm.return }}'
        )


def test_many_kernels_give_the_same_bytes_on_any_number_of_cores():
    widths = range(61, 101)
    source = "".join(matmul(columns, f"f{columns}") for columns in widths)
    module = rt.Context(cache=False).compile(source)
    assert module.to_bytes().count(b"\x7fELF") > 2
    for columns in widths:
        check_matmul(module[f"f{columns}"], columns)

    cores = os.sched_getaffinity(0)
    os.sched_setaffinity(0, {min(cores)})
    try:
        assert rt.Context(cache=False).compile(source).to_bytes() == module.to_bytes()
    finally:
        os.sched_setaffinity(0, cores)
