"""Calls that leave a module, and calls that come back in by address."""

import ctypes
import threading

import numpy as np
import pytest

import libruntime as rt
from lowering import INDICES, any_lowering

LIBC = ctypes.CDLL(None)

ROUND = """
func.func private @unused(i32)
func.func private @round(f32, i1) -> f32
func.func @f(%x: f32) -> f32 {
  %yes = arith.constant true
  %r = call @round(%x, %yes) : (f32, i1) -> f32
  return %r : f32
}
"""


@any_lowering
def test_a_declaration_binds_only_to_what_the_host_gives(lowering):
    def scale(x, flag):
        return x * 3 if flag else 0

    native = ctypes.CFUNCTYPE(ctypes.c_float, ctypes.c_float, ctypes.c_bool)(scale)
    for bound in scale, native:
        assert rt.compile(ROUND, pipeline=lowering, imports={"round": bound})["f"](1.5) == 4.5
    with pytest.raises(rt.Error, match="@round"):
        rt.compile(ROUND, pipeline=lowering)


@any_lowering
def test_buffers_to_and_from_a_callback(lowering):
    source = """
    func.func private @host(tensor<*xf32>, memref<2xi32>) -> (tensor<?xf32>, i1)
    func.func @f(%x: tensor<3xf32>, %m: memref<2xi32>) -> (tensor<?xf32>, i1) {
      %any = tensor.cast %x : tensor<3xf32> to tensor<*xf32>
      %y, %b = call @host(%any, %m) : (tensor<*xf32>, memref<2xi32>) -> (tensor<?xf32>, i1)
      return %y, %b : tensor<?xf32>, i1
    }"""

    def host(x, m):
        m[:] = 7
        return x[::-1] * 2, x.flags.writeable

    if lowering != "default":
        source = source.replace("tensor", "memref")
    m = np.zeros(2, np.int32)
    f = rt.compile(source, pipeline=lowering, imports={"host": host})["f"]
    y, writable = f(np.float32([1, 2, 3]), m)
    assert (y.tolist(), m.tolist(), writable) == ([6, 4, 2], [7, 7], lowering != "default")


def test_both_c_conventions():
    source = """
    func.func private @fields(memref<?xi64>) -> i64
    func.func private @pointers(memref<?xi64>) -> (i64, i64) attributes {llvm.emit_c_interface}
    func.func @f(%m: memref<?xi64>) -> (i64, i64, i64) {
      %a = call @fields(%m) : (memref<?xi64>) -> i64
      %b, %c = call @pointers(%m) : (memref<?xi64>) -> (i64, i64)
      return %a, %b, %c : i64, i64, i64
    }"""
    word, words = ctypes.c_int64, ctypes.POINTER(ctypes.c_int64)

    @ctypes.CFUNCTYPE(word, words, words, word, word, word)
    def fields(_allocated, aligned, offset, size, stride):
        return aligned[offset + (size - 1) * stride]

    @ctypes.CFUNCTYPE(None, words, words)
    def pointers(results, descriptor):
        results[0], results[1] = descriptor[3], descriptor[4]

    f = rt.compile(source, imports={"fields": fields, "pointers": pointers})["f"]
    assert f(np.int64([4, 5, 6])) == (6, 3, 1)


@any_lowering
def test_a_declared_global(lowering):
    source = f"""
    memref.global "private" @shared : memref<3xi32>
    func.func @f(%x: i32) {{ {INDICES}
      %g = memref.get_global @shared : memref<3xi32>
      memref.store %x, %g[%c2] : memref<3xi32>
      return
    }}"""
    shared = np.zeros(3, np.int32)
    rt.compile(source, pipeline=lowering, imports={"shared": shared})["f"](4)
    assert shared.tolist() == [0, 0, 4]


def test_a_variadic_function():
    source = """
    llvm.mlir.global private constant @format("%d %.1f\\00")
    llvm.func @sprintf(!llvm.ptr, !llvm.ptr, ...) -> i32
    llvm.func @f(%out: !llvm.ptr, %i: i32, %x: f64) -> i32 {
      %format = llvm.mlir.addressof @format : !llvm.ptr
      %n = llvm.call @sprintf(%out, %format, %i, %x)
          vararg(!llvm.func<i32 (ptr, ptr, ...)>) : (!llvm.ptr, !llvm.ptr, i32, f64) -> i32
      llvm.return %n : i32
    }"""
    out = ctypes.create_string_buffer(32)
    assert rt.compile(source, imports={"sprintf": LIBC.sprintf})["f"](out, 12, 2.5) == 6
    assert out.value == b"12 2.5"


BY_ADDRESS = """
func.func private @apply((i32) -> i32, i32) -> i32
func.func private @hundred_over(%x: i32) -> i32 {
  %hundred = arith.constant 100 : i32
  %q = arith.divsi %hundred, %x : i32
  return %q : i32
}
func.func @f(%x: i32) -> i32 {
  %g = func.constant @hundred_over : (i32) -> i32
  %r = call @apply(%g, %x) : ((i32) -> i32, i32) -> i32
  return %r : i32
}
"""
UNARY = ctypes.CFUNCTYPE(ctypes.c_int32, ctypes.c_int32)
APPLY = ctypes.CFUNCTYPE(ctypes.c_int32, UNARY, ctypes.c_int32)


@any_lowering
def test_c_calls_a_function_by_its_address(lowering):
    imports = {"apply": APPLY(lambda g, x: g(x) + g(1))}
    f = rt.compile(BY_ADDRESS, pipeline=lowering, imports=imports)["f"]
    with pytest.raises(rt.Error, match=":5:8: .*division by zero"):
        f(0)
    assert f(4) == 125


def test_an_address_is_called_on_a_thread_of_the_hosts():
    def elsewhere(g, x):
        results = []
        thread = threading.Thread(target=lambda: results.append(g(x)))
        thread.start()
        thread.join()
        return results[0]

    f = rt.compile(BY_ADDRESS, imports={"apply": APPLY(elsewhere)})["f"]
    assert (f(4), f(0)) == (25, 0)


def test_libm_calls_that_a_users_pass_adds():
    source = """
    func.func @f(%x: f32) -> f32 { %y = math.cos %x : f32
                                   return %y : f32 }"""
    passes = "convert-math-to-libm,convert-arith-to-llvm,func.func(llvm-request-c-wrappers)"
    assert rt.compile(source, pipeline=passes)["f"](1.0) == pytest.approx(np.cos(1.0))
