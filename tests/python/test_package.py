"""The Python interface itself: sources, modules, errors, threads, fork and exit."""

import pickle
import re
import subprocess
import threading
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np
import pytest

import libruntime as rt
from helpers import TESTS, f32, run_python, same

SOURCE = """
!t = tensor<?x4xf32>
func.func @square(%x: !t {bufferization.writable = true}) -> !t {
  %r = linalg.mul ins(%x, %x : !t, !t) outs(%x : !t) -> !t
  return %r : !t
}
func.func private @hidden() { return }
func.func @clear(%m: memref<*xi8>, %x: i8) {
  %ranked = memref.cast %m : memref<*xi8> to memref<?xi8>
  linalg.fill ins(%x : i8) outs(%ranked : memref<?xi8>)
  return
}
"""
X = f32([[1, 2, 3, 4]])


def schedule(op):
    return f"""
      module attributes {{transform.with_named_sequence}} {{
        transform.named_sequence @__transform_main(%root: !transform.any_op {{transform.readonly}}) {{
          %op = transform.structured.match ops{{["{op}"]}} in %root : (!transform.any_op) -> !transform.any_op
          %generic = transform.structured.generalize %op : (!transform.any_op) -> !transform.any_op
          transform.annotate %generic "was_scheduled" : !transform.any_op
          transform.yield
        }}
      }}"""


def forms(text, folder):
    """IR as a str, as bytes, as bytecode and as a file."""
    path = folder / "näme with spaces.mlir"
    path.write_text(text)
    bytecode = subprocess.check_output(["mlir-opt-22", "--emit-bytecode", path])
    return [text, text.encode(), bytearray(bytecode), path]


@pytest.fixture(scope="module")
def module():
    return rt.compile(SOURCE)


def test_every_form_of_source(tmp_path):
    for source in forms(SOURCE, tmp_path):
        same(rt.compile(source)["square"](X), X * X)
        assert "llvm.func" in rt.dump(source, "rt-lower")


def test_every_form_of_schedule(tmp_path):
    for given in forms(schedule("linalg.mul"), tmp_path):
        assert "was_scheduled" in rt.dump(SOURCE, "schedule", schedule=given)
        same(rt.compile(SOURCE, schedule=given)["square"](X), X * X)


@pytest.mark.parametrize(
    ("keywords", "message", "code"),
    [
        ({"source": Path("absent.mlir")}, "absent.mlir", rt.Code.NOT_FOUND),
        ({"source": "model.mlir"}, r"pass Path\('model.mlir'\)", rt.Code.INVALID_ARGUMENT),
        ({"source": 3}, "not int", rt.Code.INVALID_ARGUMENT),
        ({"source": Path("a\0b")}, "zero byte", rt.Code.INVALID_ARGUMENT),
        ({"source": b"func.func \xff"}, ":1:", rt.Code.COMPILE),
        ({"schedule": Path("absent.mlir")}, "absent.mlir", rt.Code.NOT_FOUND),
        ({"pipelin": "default"}, "pipelin", rt.Code.INVALID_ARGUMENT),
        ({"threads": 1.5}, "threads", rt.Code.INVALID_ARGUMENT),
        ({"libraries": ["a,b.so"]}, "comma", rt.Code.INVALID_ARGUMENT),
        ({"device": "abacus:0"}, "abacus:0", rt.Code.NOT_FOUND),
    ],
)
def test_mistakes_are_errors_with_codes(keywords, message, code):
    with pytest.raises(rt.Error, match=message) as caught:
        rt.compile(**{"source": SOURCE} | keywords)
    copy = pickle.loads(pickle.dumps(caught.value))
    assert (copy.code, str(copy)) == (code, str(caught.value))


def test_warnings_point_at_the_caller():
    with pytest.warns(rt.CompileWarning, match="match") as caught:
        rt.compile(SOURCE, schedule=schedule("linalg.matmul"))
    assert caught[0].filename == __file__


def test_a_module_is_a_mapping(module):
    assert list(module) == ["square", "clear"] and len(module) == 2
    assert "hidden" not in module and module.get("hidden") is None and 3 not in module
    with pytest.raises(rt.Error, match="no public function .*sqare.*square") as caught:
        module["sqare"]
    assert isinstance(caught.value, KeyError)


def test_signatures(module):
    square, clear = module.values()
    (x,) = square.arguments
    assert (x.text, x.kind, x.dtype, x.shape) == (
        "tensor<?x4xf32>",
        "tensor",
        np.float32,
        (None, 4),
    )
    assert x.donatable and not x.written and square.results[0].shape == (None, 4)
    buffer, scalar = clear.arguments
    assert (buffer.kind, buffer.shape, buffer.written) == ("memref", None, True)
    assert (scalar.kind, scalar.dtype, clear.results) == ("scalar", np.int8, ())
    assert repr(clear) == "<libruntime.Function @clear(memref<*xi8>, i8) -> ()>"


def test_saving_and_loading(module, tmp_path):
    path = tmp_path / "module.rtm"
    module.save(path)
    assert path.read_bytes() == module.to_bytes()
    for saved in (path, str(path), module.to_bytes()):
        same(rt.load(saved)["square"](X), X * X)
    with pytest.raises(rt.Error, match="absent"):
        module.save(tmp_path / "absent" / "module.rtm")


def test_what_the_library_reports():
    assert rt.devices()[0] == "cpu" and rt.devices()[0].architecture
    assert rt.mlir_version() in subprocess.check_output(["mlir-opt-22", "--version"], text=True)
    assert ("threads", "call", "integer", "0") in [
        (o.key, o.phase, o.type, o.default) for o in rt.options()
    ]


def test_a_call_releases_the_gil():
    wait_for_python = rt.compile("""
      func.func @f(%flags: memref<2xi32>) -> i1 {
        %c0 = arith.constant 0 : index
        %c1 = arith.constant 1 : index
        %zero = arith.constant 0 : i32
        %one = arith.constant 1 : i32
        %patience = arith.constant 4000000000 : index
        memref.atomic_rmw addi %one, %flags[%c0] : (i32, memref<2xi32>) -> i32
        %spins = scf.while (%n = %c0) : (index) -> index {
          %flag = memref.atomic_rmw addi %zero, %flags[%c1] : (i32, memref<2xi32>) -> i32
          %unset = arith.cmpi eq, %flag, %zero : i32
          %early = arith.cmpi ult, %n, %patience : index
          %again = arith.andi %unset, %early : i1
          scf.condition(%again) %n : index
        } do {
        ^bb0(%n: index):
          %next = arith.addi %n, %c1 : index
          scf.yield %next : index
        }
        %answered = arith.cmpi ult, %spins, %patience : index
        return %answered : i1
      }""")["f"]
    flags = np.zeros(2, np.int32)
    with ThreadPoolExecutor(1) as pool:
        call = pool.submit(wait_for_python, flags)
        while not flags[0] and not call.done():
            pass
        flags[1] = 1
        assert call.result() is True


def test_a_compile_releases_the_gil(tmp_path):
    """The source is a pipe that another Python thread fills once the compile has opened it."""
    script = f"""
        import os, pathlib, threading, libruntime as rt
        pipe = pathlib.Path({str(tmp_path / "pipe.mlir")!r})
        os.mkfifo(pipe)
        threading.Thread(target=pipe.write_text, args=[{SOURCE!r}]).start()
        print(*rt.compile(pipe))"""
    assert run_python(script) == "square clear\n"


@pytest.mark.parametrize("own_contexts", [False, True])
def test_threads_compile_and_call_at_once(own_contexts):
    shared = rt.compile(TESTS / "workloads" / "matmul_i32.mlir")["matmul_i32"]
    start = threading.Barrier(4, timeout=60)

    def work(n):
        compiler = rt.Context() if own_contexts else rt
        start.wait()
        source = f"func.func @f() -> i32 {{ %n = arith.constant {n} : i32  return %n : i32 }}"
        for _ in range(3):
            assert compiler.compile(source, cache=False)["f"]() == n
            product = shared(np.full((128, 256), n, np.int32), np.ones((256, 512), np.int32))
            same(product, np.full((128, 512), 256 * n, np.int32))

    with ThreadPoolExecutor(4) as pool:
        list(pool.map(work, range(4)))


def test_a_forked_child_compiles_and_calls():
    script = f"""
        import os, pathlib, sys, numpy as np, libruntime as rt
        matmul = rt.compile(pathlib.Path({str(TESTS / "workloads" / "matmul_i32.mlir")!r}), threads=2)
        def work():
            product = matmul["matmul_i32"](np.ones((128, 256), "i4"), np.ones((256, 512), "i4"))
            square = rt.compile({SOURCE!r}, cache=False)["square"]
            print(product.min(), square([[1, 2, 3, 4]]).sum(), flush=True)
        work()
        if os.fork() == 0:
            work()
            sys.exit(0)
        assert os.wait()[1] == 0
        work()"""
    assert run_python(script) == "256 30.0\n" * 3


def test_the_interpreter_exits_while_daemon_threads_are_in_calls():
    source = """
      func.func private @host(tensor<?xf32>)
      func.func @f(%x: tensor<?xf32>) -> tensor<?xf32> {
        scf.forall (%i) in (8) { func.call @host(%x) : (tensor<?xf32>) -> () }
        return %x : tensor<?xf32>
      }
      func.func @g(%x: tensor<?xf32>) -> tensor<?xf32> { return %x : tensor<?xf32> }"""
    script = f"""
        import sys, threading, time, numpy as np, libruntime as rt
        module = rt.compile({source!r}, threads=2, imports={{"host": lambda x: time.sleep(0)}})
        sys.kept = module, module["g"]([1])
        def spin(function, running):
            while True:
                function(np.ones(10000, "f4"))
                running.set()
        for function in 2 * [*module.values()]:
            running = threading.Event()
            threading.Thread(target=spin, args=[function, running], daemon=True).start()
            running.wait()
        print("done")"""
    for _ in range(3):
        assert run_python(script) == "done\n"


def test_the_manuals_examples_print_what_they_say():
    manual = (TESTS.parent / "docs" / "python.md").read_text()
    examples = re.findall(r"```python\n(.*?)```", manual, re.DOTALL)
    script = "".join(example for example in examples if "rocm:0" not in example)  # it needs a GPU
    expected = re.findall(r"^print.*  # (.*)", script, re.MULTILINE)
    assert expected and run_python(script).splitlines() == expected


def test_public_classes_name_no_private_module():
    classes = [value for value in map(vars(rt).get, rt.__all__) if isinstance(value, type)]
    assert rt.Pending in classes
    assert {value.__module__ for value in classes} == {"libruntime"}
