"""A function is presented as its user wrote it, with what it does to its arguments."""

from pathlib import Path

import numpy as np
import pytest

import libruntime as rt
from lowering import BUFFERIZE, INDICES, TO_LLVM, any_lowering

INSERT = """
func.func @f(%v: tensor<3xi32> ATTRIBUTES) -> tensor<3xi32> {
  %c0 = arith.constant 0 : index
  %nine = arith.constant 9 : i32
  %r = tensor.insert %nine into %v[%c0] : tensor<3xi32>
  return %r : tensor<3xi32>
}
"""


@any_lowering
@pytest.mark.parametrize("attributes", ["", "{bufferization.writable = true}"])
def test_a_tensor_stays_a_tensor(lowering, attributes):
    f = rt.compile(INSERT.replace("ATTRIBUTES", attributes), pipeline=lowering)["f"]
    v = np.int32([1, 2, 3])
    assert f(v).tolist() == [9, 2, 3]
    assert v.tolist() == [1, 2, 3]
    assert (f.arguments[0].text, f.arguments[0].written) == ("tensor<3xi32>", False)
    assert f.arguments[0].donatable or not attributes


def test_out_parameters_change_the_signature():
    out_params = "buffer-results-to-out-params{modify-public-functions}"
    source = INSERT.replace("ATTRIBUTES", "")
    f = rt.compile(source, pipeline=f"{BUFFERIZE},{out_params},{TO_LLVM}")["f"]
    assert [(p.kind, p.written) for p in f.arguments] == [("tensor", False), ("memref", True)]
    v, out = np.int32([1, 2, 3]), np.zeros(3, np.int32)
    assert f(v, out) is None
    assert (v.tolist(), out.tolist()) == ([1, 2, 3], [9, 2, 3])


@any_lowering
def test_signed_and_unsigned_types(lowering):
    source = """
    memref.global "private" constant @k : memref<2xui16> = dense<[1, 65535]>
    func.func @f(%m: memref<?xui8>, %i: index, %s: si16, %b: i1) -> (ui8, si16, memref<2xui16>, i1) {
      %x = memref.load %m[%i] : memref<?xui8>
      %k = memref.get_global @k : memref<2xui16>
      return %x, %s, %k, %b : ui8, si16, memref<2xui16>, i1
    }"""
    x, s, k, b = rt.compile(source, pipeline=lowering)["f"](np.uint8([3, 250]), 1, -5, True)
    assert (x, s, k.dtype, k.tolist(), b) == (250, -5, np.uint16, [1, 65535], True)


@pytest.mark.parametrize("odd", ["vector<4xf32>", "i7", "f8E4M3FN", "memref<4xi4>"])
def test_a_type_with_no_value_spoils_only_its_function(odd):
    module = rt.compile(f"""
    func.func @odd(%x: {odd}) -> {odd} {{ return %x : {odd} }}
    func.func @fine(%x: i32) -> i32 {{ return %x : i32 }}""")
    assert module["fine"](4) == 4
    with pytest.raises(rt.Error, match=f"argument 0 has type {odd}"):
        module["odd"](0)


def test_nested_modules_may_repeat_a_name():
    def nested(name, value):
        return f"""module @{name} {{
          func.func private @k() -> i32 {{ %k = arith.constant {value} : i32
                                           return %k : i32 }}
          func.func @f() -> i32 {{ %k = call @k() : () -> i32
                                   return %k : i32 }} }}"""

    module = rt.compile(nested("a", 1) + nested("b", 2))
    assert {name: f() for name, f in module.items()} == {"f": 1, "b::f": 2}


@any_lowering
@pytest.mark.parametrize("name", ["exp", "main", "memcpy", "malloc", "llvm.trap", "rt.entry.0"])
def test_any_name_is_the_users(lowering, name):
    source = f"""
    func.func @"{name}"(%x: f64, %m: memref<?xf64>) -> (f64, memref<*xf64>) {{ {INDICES}
      %n = memref.dim %m, %c0 : memref<?xf64>
      %copy = memref.alloc(%n) : memref<?xf64>
      memref.copy %m, %copy : memref<?xf64> to memref<?xf64>
      %any = memref.cast %copy : memref<?xf64> to memref<*xf64>
      %e = math.exp %x : f64
      return %e, %any : f64, memref<*xf64>
    }}"""
    e, copy = rt.compile(source, pipeline=lowering)[name](1.0, np.arange(50.0))
    assert (e, copy.tolist()) == (pytest.approx(np.e), list(range(50)))


def test_writes_are_followed_through_views_calls_and_control_flow(compile_f):
    f = compile_f(f"""
    func.func private @set(%m: memref<2xf32, strided<[1], offset: 1>>, %x: f32) {{ {INDICES}
      memref.store %x, %m[%c0] : memref<2xf32, strided<[1], offset: 1>>
      return
    }}
    func.func @f(%read: memref<4xf32>, %a: memref<4xf32>, %b: memref<4xf32>, %c: i1) {{ {INDICES}
      %x = memref.load %read[%c0] : memref<4xf32>
      cf.cond_br %c, ^write(%a : memref<4xf32>), ^write(%b : memref<4xf32>)
    ^write(%m: memref<4xf32>):
      %view = memref.subview %m[1] [2] [1] : memref<4xf32> to memref<2xf32, strided<[1], offset: 1>>
      call @set(%view, %x) : (memref<2xf32, strided<[1], offset: 1>>, f32) -> ()
      return
    }}""")
    assert [p.written for p in f.arguments] == [False, True, True, False]
    a, b = np.zeros(8, np.float32), np.zeros(8, np.float32)
    f(np.float32([7, 0, 0, 0]), a[::2], b[::2], False)
    assert (a.any(), b.tolist()) == (False, [0, 0, 7, 0, 0, 0, 0, 0])


def test_a_function_that_frees_its_argument_consumes_it():
    f = rt.compile("""
    func.func private @drop(%m: memref<?xf32>) { memref.dealloc %m : memref<?xf32>
                                                 return }
    func.func @f(%kept: memref<4xf32>, %freed: memref<4xf32>) {
      %m = memref.cast %freed : memref<4xf32> to memref<?xf32>
      call @drop(%m) : (memref<?xf32>) -> ()
      return
    }""")["f"]
    assert [p.consumed for p in f.arguments] == [False, True]


@any_lowering
def test_negative_strides(lowering):
    layout = "memref<?x?xi64, strided<[?, ?], offset: ?>>"
    source = f"""
    func.func @f(%a: {layout}, %b: {layout}) {{
      linalg.add ins(%a, %a : {layout}, {layout}) outs(%b : {layout})
      return
    }}"""
    a, b = np.arange(37 * 41).reshape(37, 41), np.zeros((37, 41), np.int64)
    rt.compile(source, pipeline=lowering)["f"](a[::-1, ::-1], b[:, ::-1])
    np.testing.assert_array_equal(b, 2 * a[::-1])


def test_the_llvm_dialect_as_input():
    source = """
    llvm.func @cosf(f32) -> f32
    llvm.mlir.global internal @calls(0 : i32) : i32
    llvm.func internal @count() -> i32 {
      %p = llvm.mlir.addressof @calls : !llvm.ptr
      %one = llvm.mlir.constant(1 : i32) : i32
      %old = llvm.atomicrmw add %p, %one monotonic : !llvm.ptr, i32
      llvm.return %old : i32
    }
    llvm.func @f(%p: !llvm.ptr) -> i32 {
      %x = llvm.load %p : !llvm.ptr -> f32
      %y = llvm.call @cosf(%x) : (f32) -> f32
      llvm.store %y, %p : f32, !llvm.ptr
      %n = llvm.call @count() : () -> i32
      llvm.return %n : i32
    }"""
    module = rt.compile(source)
    x = np.float32([0])
    assert (list(module), module["f"](x), x[0], module["f"](x)) == (["f"], 0, 1, 1)


@pytest.mark.parametrize("stages", ["rt-lower,rt-lower", "rt-lower,canonicalize"])
def test_lowering_twice_changes_nothing(stages):
    f = rt.compile(INSERT.replace("ATTRIBUTES", ""), pipeline=stages)["f"]
    assert f(np.int32([1, 2, 3])).tolist() == [9, 2, 3]


def test_an_op_that_is_left_is_named_at_its_line():
    source = "func.func @f() -> index {\n  %i = gpu.thread_id x\n  return %i : index\n}"
    with pytest.raises(rt.Error, match=r":2:8: error: 'gpu.thread_id' cannot be lowered"):
        rt.compile(source)


def test_the_sparse_assembler_changes_the_signature():
    passes = (
        "sparse-assembler,linalg-generalize-named-ops,sparsification-and-bufferization,"
        f"sparse-storage-specifier-to-llvm,convert-linalg-to-loops,{TO_LLVM}"
    )
    source = Path(__file__).parents[1] / "workloads" / "sparse_spmm_csr.mlir"
    f = rt.compile(source, pipeline=passes)["sparse_spmm_csr"]
    assert [p.kind for p in f.arguments] == ["tensor"] * 4
    b = np.arange(80 * 24, dtype=np.float32).reshape(80, 24)
    starts, columns = np.arange(49, dtype=np.int32), np.arange(48, dtype=np.int32) + 3
    np.testing.assert_array_equal(f(starts, columns, np.full(48, 2, np.float32), b), 2 * b[3:51])
