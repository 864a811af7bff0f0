"""Allocations, the stack, copies and globals."""

import threading

import numpy as np
import pytest

import libruntime as rt
from lowering import INDICES, any_lowering


@any_lowering
def test_an_assertion_is_text_with_a_place(lowering):
    source = 'func.func @f(%ok: i1) {\n  cf.assert %ok, "100%d %s"\n  return\n}'
    f = rt.compile(source, pipeline=lowering, source_name="a%db.mlir")["f"]
    with pytest.raises(rt.Error, match=r"a%db.mlir:2:3: 100%d %s"):
        f(False)
    assert f(True) is None


@pytest.mark.parametrize("op", ["alloc", "alloca"])
@pytest.mark.parametrize("sizes", [(2**32, 2**32), (2**61 + 1, 1), (-1, -1), (2**40, 2**10)])
def test_an_allocation_that_cannot_be_made(op, sizes):
    source = f"""
    func.func private @use(memref<?x?xf64>)
    func.func @f(%m: index, %n: index) {{
      %b = memref.{op}(%m, %n) : memref<?x?xf64>
      call @use(%b) : (memref<?x?xf64>) -> ()
      return
    }}"""
    shapes = []
    f = rt.compile(source, checks=False, imports={"use": lambda b: shapes.append(b.shape)})["f"]
    with pytest.raises(rt.Error, match=rf":4:12: .*(\[{sizes[0]}, {sizes[1]}\]|{2**53})"):
        f(*sizes)
    f(3, 0)
    assert shapes == [(3, 0)]


def test_an_allocation_with_a_layout(compile_f):
    padded = "memref<3x2xi32, strided<[8, 2], offset: 5>>"
    f = compile_f(f"""
    func.func @f(%m: memref<3x2xi32>) -> {padded} {{
      %b = memref.alloc() : {padded}
      memref.copy %m, %b : memref<3x2xi32> to {padded}
      return %b : {padded}
    }}""")
    assert f(np.int32([[1, 2], [3, 4], [5, 6]])).tolist() == [[1, 2], [3, 4], [5, 6]]


@any_lowering
@pytest.mark.parametrize("buffer", ["() : memref<32xi64>", "(%size) : memref<?xi64>"])
def test_a_loop_does_not_grow_the_stack(lowering, buffer):
    memref = buffer.split(" : ")[1]
    source = f"""
    func.func private @pass(%m: memref<*xi64>) -> memref<*xi64> {{ return %m : memref<*xi64> }}
    func.func @f(%n: index, %size: index) -> i64 {{ {INDICES}
      %zero = arith.constant 0 : i64
      %sum = scf.for %i = %c0 to %n step %c1 iter_args(%acc = %zero) -> i64 {{
        %tmp = memref.alloca{buffer}
        %x = arith.index_cast %i : index to i64
        memref.store %x, %tmp[%c1] : {memref}
        %any = memref.cast %tmp : {memref} to memref<*xi64>
        %back = func.call @pass(%any) : (memref<*xi64>) -> memref<*xi64>
        %same = memref.cast %back : memref<*xi64> to {memref}
        %y = memref.load %same[%c1] : {memref}
        %next = arith.addi %acc, %y : i64
        scf.yield %next : i64
      }}
      return %sum : i64
    }}"""
    f = rt.compile(source, pipeline=lowering, max_call_memory=1 << 20)["f"]
    assert f(300_000, 32) == sum(range(300_000))


def test_an_alloca_that_the_next_iteration_reads():
    f = rt.compile("""
    llvm.func @f(%n: i64) -> i64 {
      %one = llvm.mlir.constant(1 : i64) : i64
      %first = llvm.alloca %one x i64 : (i64) -> !llvm.ptr
      llvm.store %one, %first : i64, !llvm.ptr
      llvm.br ^loop(%one, %first : i64, !llvm.ptr)
    ^loop(%i: i64, %previous: !llvm.ptr):
      %cell = llvm.alloca %one x i64 : (i64) -> !llvm.ptr
      %next = llvm.add %i, %one : i64
      llvm.store volatile %next, %cell : i64, !llvm.ptr
      %seen = llvm.load volatile %previous : !llvm.ptr -> i64
      %more = llvm.icmp "slt" %i, %n : i64
      llvm.cond_br %more, ^loop(%next, %cell : i64, !llvm.ptr), ^done
    ^done:
      llvm.return %seen : i64
    }""")["f"]
    assert f(5) == 5
    with pytest.raises(rt.Error, match="stack overflow"):
        f(10**12)


RECURSIONS = {
    "direct": "%s = func.call @g(%m) : (i64) -> i64",
    "mutual": "%s = func.call @f(%m) : (i64) -> i64",
    "indirect": """%p = func.constant @g : (i64) -> i64
                   %s = func.call_indirect %p(%m) : (i64) -> i64""",
}


@any_lowering
@pytest.mark.parametrize("call", RECURSIONS.values(), ids=RECURSIONS)
def test_endless_recursion_is_an_error_on_any_thread(lowering, call):
    source = f"""
    func.func private @g(%n: i64) -> i64 {{
      %zero = arith.constant 0 : i64
      %one = arith.constant 1 : i64
      %done = arith.cmpi eq, %n, %zero : i64
      %r = scf.if %done -> i64 {{ scf.yield %one : i64 }} else {{
        %m = arith.subi %n, %one : i64
        {call}
        %t = arith.muli %s, %n : i64
        %u = arith.addi %t, %one : i64
        scf.yield %u : i64
      }}
      return %r : i64
    }}
    func.func @f(%n: i64) -> i64 {{ %r = call @g(%n) : (i64) -> i64
                                    return %r : i64 }}"""
    f = rt.compile(source, pipeline=lowering)["f"]
    outcomes = []

    def overflow():
        with pytest.raises(rt.Error, match="stack overflow"):
            f(-1)
        outcomes.append(f(3))

    overflow()
    thread = threading.Thread(target=overflow)
    thread.start()
    thread.join()
    assert outcomes == [16, 16]


@pytest.mark.parametrize("shape", [(), (5,), (3, 0), (2, 3, 4)])
def test_an_unranked_copy(compile_f, shape):
    f = compile_f("""
    func.func @f(%a: memref<*xi16>, %b: memref<*xi16>) {
      memref.copy %a, %b : memref<*xi16> to memref<*xi16>
      return
    }""")
    a = np.arange(1, 1 + np.prod(shape), dtype=np.int16).reshape(shape)
    b = np.zeros_like(a)
    f(a, b)
    np.testing.assert_array_equal(b, a)
    with pytest.raises(rt.Error, match="rank"):
        f(a, np.zeros((1, 1, 1, 1), np.int16))


def global_source(memref, value, qualifier="constant", resources=""):
    return f"""
    memref.global "private" {qualifier} @g : {memref} = {value}
    func.func @f() -> {memref} {{ %g = memref.get_global @g : {memref}
                                  return %g : {memref} }} {resources}"""


@pytest.mark.parametrize("qualifier", ["constant", ""])
@pytest.mark.parametrize("count", [3, 8, 1001])
@pytest.mark.parametrize(
    ("element", "dtype"),
    [("i1", np.bool_), ("i8", np.int8), ("index", np.int64), ("f16", np.float16)],
)
def test_a_global_keeps_its_values(element, dtype, count, qualifier):
    values = (np.arange(count) % 3).astype(dtype)
    source = global_source(f"memref<{count}x{element}>", f"dense<{values.tolist()}>", qualifier)
    np.testing.assert_array_equal(rt.compile(source.lower())["f"](), values)


@pytest.mark.parametrize("qualifier", ["constant", ""])
@pytest.mark.parametrize(
    ("element", "text", "value"),
    [("f32", "1.5", 1.5), ("i1", "true", True), ("i32", "0", 0), ("complex<f32>", "(1.0,2.0)", 1 + 2j)],
)  # fmt: skip
def test_a_large_splat_takes_no_room_in_the_file(element, text, value, qualifier):
    module = rt.compile(global_source(f"memref<1000x1001x{element}>", f"dense<{text}>", qualifier))
    assert (module["f"]() == value).all()
    assert len(module.to_bytes()) < 20_000


def test_a_sparse_literal():
    source = global_source("memref<2x2xi32>", "sparse<[[1, 0]], [7]>")
    assert rt.compile(source)["f"]().tolist() == [[0, 0], [7, 0]]


def resource_source(count, data):
    blob = f'{{-# dialect_resources: {{ builtin: {{ w: "0x04000000{data.hex()}" }} }} #-}}'
    return global_source(f"memref<{count}xf32>", "dense_resource<w>", resources=blob)


def test_weights_do_not_pass_through_llvm():
    weights = np.arange(50_000, dtype=np.float32)
    source = resource_source(weights.size, weights.tobytes())
    np.testing.assert_array_equal(rt.compile(source)["f"](), weights)
    assert len(rt.dump(source, "llvm")) < 10_000


def test_weights_that_are_short_or_missing():
    with pytest.raises(rt.Error, match="8 bytes"):
        rt.compile(resource_source(3, bytes(8)))
    with pytest.raises(rt.Error, match="elided"):
        rt.compile(global_source("memref<3xf32>", "dense_resource<__elided__>"))


@any_lowering
def test_a_write_fails_only_if_it_reaches_a_constant(lowering):
    source = """
    memref.global "private" constant @table : memref<3xi32> = dense<[1, 2, 3]>
    func.func private @clear(%m: memref<3xi32>) {
      %zero = arith.constant 0 : i32
      linalg.fill ins(%zero : i32) outs(%m : memref<3xi32>)
      return
    }
    func.func @f(%m: memref<3xi32>, %wrong: i1) {
      %table = memref.get_global @table : memref<3xi32>
      %target = arith.select %wrong, %table, %m : memref<3xi32>
      call @clear(%target) : (memref<3xi32>) -> ()
      return
    }"""
    f = rt.compile(source, pipeline=lowering)["f"]
    m = np.ones(3, np.int32)
    with pytest.raises(rt.Error, match="constant @table"):
        f(m, True)
    f(m, False)
    assert not m.any()


def test_calls_that_write_a_global_take_turns():
    f = rt.compile(f"""
    memref.global @count : memref<2048xi64> = dense<5>
    func.func @f() -> i64 {{ {INDICES}
      %g = memref.get_global @count : memref<2048xi64>
      %old = memref.load %g[%c2] : memref<2048xi64>
      %one = arith.constant 1 : i64
      %new = arith.addi %old, %one : i64
      linalg.fill ins(%new : i64) outs(%g : memref<2048xi64>)
      return %old : i64
    }}""")["f"]
    seen = []
    threads = [threading.Thread(target=lambda: seen.extend(f() for _ in range(500))) for _ in "ab"]
    for thread in threads:
        thread.start()
    for thread in threads:
        thread.join()
    assert sorted(seen) == list(range(5, 1005))
