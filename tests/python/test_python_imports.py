"""Declared functions and globals, bound to Python callables, ctypes objects and arrays."""

import ctypes
import ctypes.util
import gc
import threading
import weakref
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest

import libruntime as rt
from helpers import f32, i32, same


def forwarding(arguments, results, name="host"):
    """A function @f that only calls a declared one."""
    names = ", ".join(f"%a{i}" for i in range(len(arguments)))
    parameters = ", ".join(f"%a{i}: {type}" for i, type in enumerate(arguments))
    values, types = ", ".join(f"%r{i}" for i in range(len(results))), ", ".join(results)
    signature = f"({', '.join(arguments)}) -> ({types})"
    return f"""
      func.func private @{name}{signature}
      func.func @f({parameters}) -> ({types}) {{
        {values}{" = " * bool(results)}call @{name}({names}) : {signature}
        return {values}{" : " * bool(results)}{types}
      }}"""


SCALE = forwarding(["f64"], ["f64"])
IN_PARALLEL = """
  func.func private @host(index, memref<?xi32>)
  func.func @f(%m: memref<?xi32>, %n: index) {
    scf.forall (%i) in (%n) {
      func.call @host(%i, %m) : (index, memref<?xi32>) -> ()
    }
    return
  }"""


def test_scalars_of_every_kind(compile_f):
    types = ["i1", "i8", "ui64", "index", "f16", "bf16", "f32", "complex<f64>", "!llvm.ptr"]
    values = (True, -3, 2**64 - 1, 7, 0.5, -2.0, 1.25, 1 - 2j, 4096)
    f = compile_f(forwarding(types, types[::-1]), imports={"host": lambda *xs: xs[::-1]})
    assert f(*values) == values[::-1]


@pytest.mark.parametrize("type", ["tensor<?x?xf32>", "memref<?x?xf32>", "memref<*xf32>"])
def test_buffers_go_in_and_out_and_may_be_kept(compile_f, type):
    seen = []
    f = compile_f(forwarding([type], [type]), imports={"host": lambda x: seen.append(x[1]) or x.T})
    x = np.arange(6, dtype=np.float32).reshape(2, 3)
    same(f(x), x.T)
    x[...] = 0
    same(seen[0], f32([3, 4, 5]))


def test_a_memref_may_be_written_and_a_tensor_may_not(compile_f):
    def negate(x):
        x *= -1

    x = i32([1, 2, 3, 4])
    compile_f(forwarding(["memref<?xi32, strided<[?]>>"], []), imports={"host": negate})(x[::2])
    same(x, i32([-1, 2, -3, 4]))
    with pytest.raises(rt.Error, match="read-only"):
        compile_f(forwarding(["tensor<?xi32>"], []), imports={"host": negate})(x)
    same(x, i32([-1, 2, -3, 4]))


@pytest.mark.parametrize(
    ("returned", "message"),
    [
        (None, "a tuple of 2 results, got None"),
        ((1,), "a tuple of 2 results, got 1"),
        ((f32([1, 2]), 300), "result 1: expected i8, got 300"),
        ((np.zeros(2), 1), "f64"),
        ((f32([1, 2, 3]), 1), "3xf32"),
        (("text", 1), "result 0: expected an array of f32, got a str"),
    ],
)
def test_a_wrong_result_is_an_error(compile_f, returned, message):
    f = compile_f(forwarding([], ["tensor<2xf32>", "i8"]), imports={"host": lambda: returned})
    with pytest.raises(rt.Error, match=f"@host.*{message}"):
        f()


def test_an_exception_is_the_cause_of_the_error(compile_f):
    f = compile_f(SCALE, imports={"host": lambda x: 1 / x})
    with pytest.raises(rt.Error, match="@host.*ZeroDivisionError") as caught:
        f(0)
    assert caught.value.code == rt.Code.HOST
    assert isinstance(caught.value.__cause__, ZeroDivisionError)
    assert f(4) == 0.25


def test_an_interrupt_stays_an_interrupt():
    def interrupt(x):
        raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt):
        rt.compile(SCALE, imports={"host": interrupt})["f"](1)


def test_each_thread_gets_its_own_exception():
    def fail(x):
        error = ValueError("the same words")
        error.argument = x
        raise error

    def argument_of_cause(x):
        with pytest.raises(rt.Error) as caught:
            f(x)
        return caught.value.__cause__.argument

    f = rt.compile(SCALE, imports={"host": fail})["f"]
    with ThreadPoolExecutor(4) as pool:
        assert list(pool.map(argument_of_cause, range(400))) == list(range(400))


def test_callbacks_run_on_the_pools_threads():
    both_inside, threads = threading.Barrier(2, timeout=60), set()

    def square(i, m):
        if threading.get_ident() not in threads:
            threads.add(threading.get_ident())
            both_inside.wait()
        if i >= len(m):
            raise IndexError(i)
        m[i] = i * i

    f = rt.Context(threads=2).compile(IN_PARALLEL, imports={"host": square})["f"]
    m = np.zeros(200, np.int32)
    f(m, 200)
    same(m, np.arange(200, dtype=np.int32) ** 2)
    assert len(threads) == 2
    with pytest.raises(rt.Error, match="IndexError") as caught:
        f(m, 400)
    assert str(caught.value).endswith(f"IndexError: {caught.value.__cause__}")


def test_a_callback_may_call_back_in():
    f = rt.compile(SCALE, imports={"host": lambda n: 1 if n == 0 else n * f(n - 1)})["f"]
    assert f(5) == 120
    with pytest.raises(rt.Error, match="(?i)recursion"):
        f(-1)


def test_a_function_keeps_its_imports_alive_and_a_cycle_is_collected():
    class Model:
        def __init__(self):
            self.f = rt.compile(SCALE, imports={"host": self.host})["f"]

        def host(self, x):
            return x + 1

    model = Model()
    f, alive = model.f, weakref.ref(model)
    del model
    gc.collect()
    assert f(1) == 2
    del f
    gc.collect()
    assert alive() is None


def test_c_functions_by_object_address_and_library():
    libm = ctypes.util.find_library("m")
    cbrt = ctypes.CDLL(libm).cbrt
    for value in (cbrt, ctypes.cast(cbrt, ctypes.c_void_p).value):
        assert rt.compile(SCALE, imports={"host": value})["f"](8) == 2
    thunk = {"host": ctypes.CFUNCTYPE(ctypes.c_double, ctypes.c_double)(lambda x: -x)}
    assert rt.compile(SCALE, imports=thunk)["f"](8) == -8
    bessel = forwarding(["f64"], ["f64"], "j0")
    assert rt.compile(bessel, libraries=[libm])["f"](0) == 1


def test_a_global_is_the_hosts_array(compile_f):
    source = """
      memref.global "private" @counts : memref<3xi32>
      func.func @f(%i: index, %x: i32) -> i32 {
        %m = memref.get_global @counts : memref<3xi32>
        %old = memref.load %m[%i] : memref<3xi32>
        memref.store %x, %m[%i] : memref<3xi32>
        return %old : i32
      }"""
    counts = i32([1, 2, 3])
    assert compile_f(source, imports={"counts": counts})(1, 9) == 2
    same(counts, i32([1, 9, 3]))
    for wrong in (counts[::-1], "counts", abs):
        with pytest.raises(rt.Error, match="@counts"):
            compile_f(source, imports={"counts": wrong})


def test_imports_are_bound_anew_at_each_load():
    saved = rt.compile(SCALE, load=False).to_bytes()
    negate, halve = (
        rt.load(saved, imports={"host": g})["f"] for g in (lambda x: -x, lambda x: x / 2)
    )
    assert (negate(3), halve(3)) == (-3, 1.5)
    with pytest.raises(rt.Error, match="@host") as caught:
        rt.load(saved)
    assert caught.value.code == rt.Code.NOT_FOUND
