"""Every kind of long-running code can be stopped, and the polls that allow it change nothing."""

import os
import re
import signal
import subprocess
import threading

import numpy as np
import pytest

import libruntime as rt
from sparse_forms import CSC, CSR, encode

FOREVER = 2**62
STOCK = (
    "convert-scf-to-cf,canonicalize,finalize-memref-to-llvm,convert-to-llvm,"
    "reconcile-unrealized-casts"
)

CONSTANTS = """
  %c0 = arith.constant 0 : i64
  %c1 = arith.constant 1 : i64
  %c2 = arith.constant 2 : i64
  %c7 = arith.constant 7 : i64"""
# %y = 7 * %x + %i, which has no closed form that LLVM knows.
MIX = "%m = arith.muli %x, %c7 : i64\n %y = arith.addi %m, %i : i64"


def mixed(steps):
    x = 0
    for i in steps:
        x = (7 * x + i) % 2**64
    return x - 2**64 * (x >> 63)


def function(body, helpers=""):
    return f"{helpers}\nfunc.func @f(%n: i64) -> i64 {{{CONSTANTS}\n{body}\n}}"


def nest(outer, inner):
    return function(f"""
      %r = scf.for %j = %c0 to {outer} step %c1 iter_args(%a = %c0) -> i64 : i64 {{
        %s = scf.for %i = %c0 to {inner} step %c1 iter_args(%x = %a) -> i64 : i64 {{
          {MIX}
          scf.yield %y : i64
        }}
        scf.yield %s : i64
      }}
      return %r : i64""")


def counted(step):
    return function(f"""
      %r = scf.for %i = %c0 to %n step {step} iter_args(%x = %c0) -> i64 : i64 {{
        {MIX}
        scf.yield %y : i64
      }}
      return %r : i64""")


# Each is a source and the steps that it mixes for a given n.
LOOPS = {
    "for": (counted("%c1"), range),
    "for_with_a_step": (counted("%c7"), lambda n: range(0, n, 7)),
    "long_outer": (nest("%n", "%c2"), lambda n: [0, 1] * n),
    "long_inner": (nest("%c2", "%n"), lambda n: [*range(n)] * 2),
    "while": (
        function(f"""
          %r:2 = scf.while (%k = %n, %a = %c0) : (i64, i64) -> (i64, i64) {{
            %more = arith.cmpi ne, %k, %c0 : i64
            scf.condition(%more) %k, %a : i64, i64
          }} do {{
          ^bb0(%i: i64, %x: i64):
            {MIX}
            %next = arith.subi %i, %c1 : i64
            scf.yield %next, %y : i64, i64
          }}
          return %r#1 : i64"""),
        lambda n: range(n, 0, -1),
    ),
    "branches": (
        function(f"""
          cf.br ^loop(%c0, %c0 : i64, i64)
        ^loop(%i: i64, %x: i64):
          {MIX}
          %next = arith.addi %i, %c1 : i64
          %done = arith.cmpi eq, %next, %n : i64
          cf.cond_br %done, ^end, ^loop(%next, %y : i64, i64)
        ^end:
          return %y : i64"""),
        range,
    ),
    "two_ways_in": (
        function(f"""
          %negative = arith.cmpi slt, %n, %c0 : i64
          cf.cond_br %negative, ^work(%c0, %c0 : i64, i64), ^test(%c0, %c0 : i64, i64)
        ^work(%i: i64, %x: i64):
          {MIX}
          %next = arith.addi %i, %c1 : i64
          cf.br ^test(%next, %y : i64, i64)
        ^test(%k: i64, %a: i64):
          %done = arith.cmpi eq, %k, %n : i64
          cf.cond_br %done, ^end, ^work(%k, %a : i64, i64)
        ^end:
          return %a : i64"""),
        range,
    ),
    "recursion": (
        function(
            "%r = call @halves(%c0, %n, %c0) : (i64, i64, i64) -> i64\n return %r : i64",
            f"""func.func private @halves(%i: i64, %count: i64, %x: i64) -> i64 {{{CONSTANTS}
              %single = arith.cmpi eq, %count, %c1 : i64
              %r = scf.if %single -> i64 {{
                {MIX}
                scf.yield %y : i64
              }} else {{
                %half = arith.shrui %count, %c1 : i64
                %rest = arith.subi %count, %half : i64
                %middle = arith.addi %i, %half : i64
                %a = func.call @halves(%i, %half, %x) : (i64, i64, i64) -> i64
                %b = func.call @halves(%middle, %rest, %a) : (i64, i64, i64) -> i64
                scf.yield %b : i64
              }}
              return %r : i64
            }}""",
        ),
        range,
    ),
}


def is_stopped(f, *args, **options):
    with pytest.raises(rt.Error, match=r"longer than timeout_ms \(20\)") as caught:
        f(*args, timeout_ms=20, **options)
    assert caught.value.code == 15


@pytest.mark.parametrize("options", [{}, {"pipeline": STOCK, "opt_level": 0}], ids=["own", "stock"])
@pytest.mark.parametrize("name", LOOPS)
def test_a_loop_stops_and_is_right_across_its_polls(name, options):
    source, steps = LOOPS[name]
    f = rt.compile(source, **options)["f"]
    is_stopped(f, FOREVER)
    n = 2_000_003 if name == "for_with_a_step" else 300_001
    assert f(n) == mixed(steps(n))
    assert f(1) == mixed(steps(1))


@pytest.mark.parametrize(
    ("kind", "bits", "begin", "end"),
    [
        ("", 32, 2**31 - 700_001, 2**31 - 1),
        ("", 32, -(2**31), -(2**31) + 700_001),
        ("unsigned", 32, 2**31 - 400_000, 2**31 + 400_000),
        ("unsigned", 64, 2**64 - 700_001, 2**64 - 1),
        ("", 64, 2**63 - 700_001, 2**63 - 1),
        ("", 64, 5, -5),
    ],
)
def test_stretches_reach_the_ends_of_the_counters_range(kind, bits, begin, end):
    t = f"i{bits}"
    f = rt.compile(f"""
      func.func @f(%begin: {t}, %end: {t}) -> {t} {{
        %c0 = arith.constant 0 : {t}
        %c1 = arith.constant 1 : {t}
        %r = scf.for {kind} %i = %begin to %end step %c1 iter_args(%x = %c0) -> {t} : {t} {{
          %y = arith.xori %x, %i : {t}
          %z = arith.addi %y, %c1 : {t}
          scf.yield %z : {t}
        }}
        return %r : {t}
      }}""")["f"]
    x = 0
    for i in range(begin, end):
        x = (x ^ i) + 1
    assert int(f(begin, end)) % 2**bits == x % 2**bits


def test_calls_that_fan_out_without_a_loop_stop():
    levels = [
        "func.func private @g0(%x: i64) -> i64 { %y = math.ctpop %x : i64\n return %y : i64 }"
    ]
    levels += [
        f"""func.func private @g{i + 1}(%x: i64) -> i64 attributes {{no_inline}} {{
          %a = call @g{i}(%x) : (i64) -> i64
          %b = arith.addi %a, %x : i64
          %c = call @g{i}(%b) : (i64) -> i64
          return %c : i64 }}"""
        for i in range(60)
    ]
    source = function("%r = call @g60(%n) : (i64) -> i64\n return %r : i64", "\n".join(levels))
    is_stopped(rt.compile(source, opt_level=0)["f"], 5)


def test_a_loop_round_a_ring_buffer_stops(compile_f):
    f = compile_f("""
      func.func @f(%ring: memref<256xi32>) {
        %c0 = arith.constant 0 : i8
        %c1 = arith.constant 1 : i8
        %one = arith.constant 1 : i32
        cf.br ^loop(%c0 : i8)
      ^loop(%i: i8):
        %at = arith.index_castui %i : i8 to index
        memref.store %one, %ring[%at] : memref<256xi32>
        %next = arith.addi %i, %c1 : i8
        cf.br ^loop(%next : i8)
      }""")
    is_stopped(f, np.zeros(256, np.int32))


def test_a_loop_of_slow_host_functions_stops():
    source = """
      func.func private @nap()
      func.func @f() {
        affine.for %i = 0 to 30 { func.call @nap() : () -> () }
        return
      }"""
    naps = []
    f = rt.compile(source, imports={"nap": lambda: naps.append(threading.Event().wait(0.03))})["f"]
    is_stopped(f)
    assert len(naps) <= 1


def generic(maps, iterators, types, body):
    a, b, out = types
    return f"""
      func.func @f(%a: {a}, %b: {b}, %out: {out}) {{
        linalg.generic {{indexing_maps = [{", ".join(f"affine_map<{m}>" for m in maps)}],
                         iterator_types = {iterators}}} ins(%a, %b : {a}, {b}) outs(%out : {out}) {{
        ^bb0(%x: f32, %y: f32, %sum: f32):
          {body}
          %next = arith.addf %sum, %term : f32
          linalg.yield %next : f32
        }}
        return
      }}""".replace("'", '"')


ANY = "memref<?x?xf32, strided<[?, ?]>>"
VECTOR = "memref<?xf32>"
ENDLESS_BODY = """
  %term = scf.while (%v = %x) : (f32) -> f32 {
    %same = arith.cmpf oeq, %v, %y : f32
    scf.condition(%same) %v : f32
  } do {
  ^bb0(%w: f32):
    scf.yield %w : f32
  }"""


def ones(*shape):
    return np.broadcast_to(np.float32(1), shape)


# Left alone, each would run for many minutes.
KERNELS = {
    "matmul": (
        generic(
            ["(i, j, k) -> (i, k)", "(i, j, k) -> (k, j)", "(i, j, k) -> (i, j)"],
            ["parallel", "parallel", "reduction"],
            [ANY, ANY, "memref<?x?xf32>"],
            "%term = arith.mulf %x, %y : f32",
        ),
        lambda: (ones(64, 2**36), ones(2**36, 64), np.zeros((64, 64), np.float32)),
    ),
    "all_pairs": (
        generic(
            ["(i, j) -> (i)", "(i, j) -> (j)", "(i, j) -> (i)"],
            ["parallel", "reduction"],
            [VECTOR] * 3,
            "%d = arith.subf %x, %y : f32\n %term = math.exp %d : f32",
        ),
        lambda: [np.zeros(2**22, np.float32) for _ in range(3)],
    ),
    "sum_of_all_pairs": (
        generic(
            ["(i, j) -> (i)", "(i, j) -> (j)", "(i, j) -> ()"],
            ["reduction", "reduction"],
            [VECTOR, VECTOR, "memref<f32>"],
            "%d = arith.subf %x, %y : f32\n %term = math.absf %d : f32",
        ),
        lambda: (np.zeros(2**24, np.float32), np.zeros(2**24, np.float32), np.zeros((), "f")),
    ),
    "endless_body": (
        generic(["(i) -> (i)"] * 3, ["parallel"], [VECTOR] * 3, ENDLESS_BODY),
        lambda: [np.zeros(2**16, np.float32) for _ in range(3)],
    ),
}


@pytest.mark.parametrize("name", KERNELS)
def test_a_kernel_stops_on_one_thread_or_many(name):
    source, make_arguments = KERNELS[name]
    f = rt.compile(source)["f"]
    for threads in (1, 3):
        is_stopped(f, *make_arguments(), threads=threads)


@pytest.mark.parametrize("form", [CSR, CSC], ids=["in_tasks", "in_order"])
def test_a_sparse_kernel_stops(form):
    f = rt.compile(f"""
      func.func @f(%a: {form.of()}, %x: tensor<?xf32>, %out: tensor<?xf32>) -> tensor<?xf32> {{
        %r = linalg.generic {{
            indexing_maps = [affine_map<(i, j, k, l) -> (i, j)>, affine_map<(i, j, k, l) -> (k)>,
                             affine_map<(i, j, k, l) -> (l)>, affine_map<(i, j, k, l) -> (i)>],
            iterator_types = ["parallel", "reduction", "reduction", "reduction"]}}
            ins(%a, %x, %x : {form.of()}, tensor<?xf32>, tensor<?xf32>) outs(%out : tensor<?xf32>) {{
        ^bb0(%entry: f32, %u: f32, %v: f32, %sum: f32):
          %pair = arith.maximumf %u, %v : f32
          %term = arith.mulf %entry, %pair : f32
          %next = arith.addf %sum, %term : f32
          linalg.yield %next : f32
        }} -> tensor<?xf32>
        return %r : tensor<?xf32>
      }}""")["f"]
    a, out = encode(form, np.eye(1024, dtype=np.float32)), np.zeros(1024, np.float32)
    for threads in (1, 3):
        is_stopped(f, a, np.ones(2**13, np.float32), out, threads=threads)
    assert (f(a, np.ones(300, np.float32), out, threads=1) == 300**2).all()


def test_an_emulated_gpu_kernel_stops():
    f = rt.compile("""
      func.func @f(%flag: memref<i1>) {
        %c1 = arith.constant 1 : index
        %c4 = arith.constant 4 : index
        gpu.launch blocks(%a, %b, %c) in (%x = %c4, %y = %c1, %z = %c1)
                   threads(%d, %e, %g) in (%p = %c4, %q = %c1, %r = %c1) {
          scf.while : () -> () {
            %goes_on = memref.load %flag[] : memref<i1>
            scf.condition(%goes_on)
          } do {
            gpu.barrier
            scf.yield
          }
          gpu.terminator
        }
        return
      }""")["f"]
    is_stopped(f, np.array(True))


@pytest.mark.parametrize(
    "term", ["memref.load %v[%i] : memref<?xi32>", "arith.index_cast %i : index to i32"]
)
def test_innermost_loops_are_still_vectorized(term):
    source = f"""
      func.func @f(%v: memref<?xi32>, %n: index) -> i32 {{
        %c0 = arith.constant 0 : index
        %c1 = arith.constant 1 : index
        %zero = arith.constant 0 : i32
        %r = scf.for %j = %c0 to %n step %c1 iter_args(%a = %zero) -> i32 {{
          %s = scf.for %i = %c0 to %n step %c1 iter_args(%x = %a) -> i32 {{
            %term = {term}
            %y = arith.xori %x, %term : i32
            scf.yield %y : i32
          }}
          scf.yield %s : i32
        }}
        return %r : i32
      }}"""
    text = rt.dump(source, "llvm", pipeline="rt-lower")
    assert "@__rt_poll" in text
    assert re.search(r"xor <\d+ x i32>", text)


def test_an_event_stops_a_call_on_any_thread():
    f = rt.compile(LOOPS["for"][0])["f"]
    event = threading.Event()
    errors = []

    def call(n):
        try:
            f(n, cancel=event)
        except rt.Error as error:
            errors.append(str(error))

    assert f(3, cancel=event) == mixed(range(3))
    other = threading.Thread(target=call, args=[FOREVER])
    other.start()
    threading.Timer(0.05, event.set).start()
    call(FOREVER)
    other.join()
    call(1)
    assert errors == ["@f: the call was cancelled"] * 3
    with pytest.raises(rt.Error, match="must be an event"):
        f(1, cancel=True)


@pytest.mark.parametrize("threads", [1, 3])
def test_ctrl_c_raises_keyboard_interrupt(threads):
    source, make_arguments = KERNELS["endless_body"]
    f = rt.compile(source, threads=threads)["f"]
    a, b, out = make_arguments()
    before = signal.signal(signal.SIGINT, signal.default_int_handler)
    try:
        with pytest.raises(KeyboardInterrupt):
            threading.Timer(0.05, os.kill, [os.getpid(), signal.SIGINT]).start()
            f(a, b, out)
    finally:
        signal.signal(signal.SIGINT, before)
    f(a + 2, b, out)
    assert (out == 2).all()


def test_a_handler_that_returns_lets_the_call_go_on():
    f = rt.compile(LOOPS["for"][0])["f"]
    rings = []

    def ring(*_):
        rings.append(f(3))
        if len(rings) == 2:
            signal.setitimer(signal.ITIMER_VIRTUAL, 0)
            raise TimeoutError

    before = signal.signal(signal.SIGVTALRM, ring)
    try:
        with pytest.raises(TimeoutError):
            signal.setitimer(signal.ITIMER_VIRTUAL, 0.05, 0.05)
            f(FOREVER)
    finally:
        signal.signal(signal.SIGVTALRM, before)
    assert rings == [mixed(range(3))] * 2


def test_ctrl_c_ends_the_command(tmp_path):
    path = tmp_path / "spin.mlir"
    path.write_text(counted("%c1").replace("%r = ", 'vector.print str "running\\n"\n%r = '))
    with subprocess.Popen(
        ["rt", "run", path, str(FOREVER)],
        stdout=subprocess.PIPE,
        preexec_fn=lambda: signal.signal(signal.SIGINT, signal.SIG_DFL),
    ) as process:
        assert process.stdout.readline() == b"running\n"
        process.send_signal(signal.SIGINT)
        assert process.wait() in (-signal.SIGINT, 130)
