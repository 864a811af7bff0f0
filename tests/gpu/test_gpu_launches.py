"""What the host does around launches: arguments, its own uses of buffers, and fallbacks."""

import numpy as np
import pytest

import libruntime as rt
from test_gpu_targets import RT, run

CONSTANTS = "\n".join(f"%c{n} = arith.constant {n} : index" for n in (0, 1, 4))


def launch(body, threads="%c4"):
    return f"""gpu.launch blocks(%b, %by, %bz) in (%gx = %c1, %gy = %c1, %gz = %c1)
        threads(%t, %ty, %tz) in (%sx = {threads}, %sy = %c1, %sz = %c1) {{
      {body}
      gpu.terminator
    }}"""


DOUBLE = launch("""
  %v = memref.load %m[%t] : memref<4xi32>
  %twice = arith.addi %v, %v : i32
  memref.store %twice, %m[%t] : memref<4xi32>""")


def test_scalars_and_a_reversed_view_reach_the_kernel(compile_for_gpu):
    view = "memref<?xf32, strided<[?], offset: ?>>"
    body = f"""
      %wide = arith.extf %h : f16 to f32
      %small = arith.sitofp %byte : i8 to f32
      %im = complex.im %z : complex<f32>
      %chosen = arith.select %flag, %wide, %small : f32
      %v = memref.load %x[%t] : {view}
      %p = arith.mulf %v, %chosen : f32
      %r = arith.addf %p, %im : f32
      memref.store %r, %y[%t] : memref<4xf32>"""
    f = compile_for_gpu(f"""
    func.func @f(%x: {view}, %y: memref<4xf32>, %flag: i1, %h: f16, %byte: i8, %z: complex<f32>) {{
      {CONSTANTS} \n {launch(body)} \n return
    }}""")["f"]
    x, y = np.arange(8, dtype=np.float32)[::-2], np.zeros(4, np.float32)
    for flag, factor in [(True, 1.5), (False, -3)]:
        f(x, y, flag, 1.5, -3, 2 + 5j)
        np.testing.assert_array_equal(y, x * factor + 5)


def test_the_host_and_kernels_take_turns_on_a_buffer(compile_for_gpu):
    f = compile_for_gpu(f"""
    func.func @f(%seed: i32) -> i32 {{
      {CONSTANTS}
      %m = memref.alloca() : memref<4xi32>
      scf.for %i = %c0 to %c4 step %c1 {{ memref.store %seed, %m[%i] : memref<4xi32> }}
      scf.for %i = %c0 to %c4 step %c1 {{
        {DOUBLE}
        %old = memref.load %m[%c1] : memref<4xi32>
        %new = arith.addi %old, %seed : i32
        memref.store %new, %m[%c1] : memref<4xi32>
      }}
      %r = memref.load %m[%c1] : memref<4xi32>
      return %r : i32
    }}""")["f"]
    assert f(3) == 3 * 31


def test_a_failed_thread_still_reaches_barriers_and_sizes_are_checked(compile_for_gpu):
    body = """
      %v = memref.load %m[%t] : memref<4xi32>
      gpu.barrier
      %next = arith.addi %t, %c1 : index
      %to = arith.remui %next, %n : index
      memref.store %v, %m[%to] : memref<4xi32>"""
    source = f"func.func @f(%m: memref<4xi32>, %n: index) {{ {CONSTANTS} \n {launch(body, '%n')}"
    f = compile_for_gpu(source + "\n return }")["f"]
    for threads, message in [(5, "index 4 is out of bounds"), (0, "workgroups of 0 x 1 x 1")]:
        with pytest.raises(rt.Error, match=message):
            f(np.zeros(4, np.int32), threads)
    m = np.arange(4, dtype=np.int32)
    f(m, 4)
    assert m.tolist() == [3, 0, 1, 2]


# Each thread adds 2 to a count in workgroup memory until the last thread's has reached 6.
COUNT = "memref<4xi32, #gpu.address_space<workgroup>>"
COUNT_UP = f"""
  %step = memref.load %m[%t] : memref<?xi32>
  %old = memref.load %count[%t] : {COUNT}
  %new = arith.addi %old, %step : i32
  memref.store %new, %count[%t] : {COUNT}
  gpu.barrier
  %last = memref.load %count[%c3] : {COUNT}
  gpu.barrier
  %more = arith.cmpi slt, %last, %six : i32"""
COUNTING_LOOPS = {
    "while": f"scf.while : () -> () {{ {COUNT_UP} \n scf.condition(%more) }} do {{ scf.yield }}",
    "blocks": f"cf.br ^again \n ^again: {COUNT_UP} \n cf.cond_br %more, ^again, ^done \n ^done:",
    "for": f"""%two = memref.load %m[%t] : memref<?xi32>
      %twice = arith.index_cast %two : i32 to index
      %steps = arith.addi %twice, %c1 : index
      scf.for %i = %c0 to %steps step %c1 {{ {COUNT_UP} }}""",
}


@pytest.mark.parametrize("loop", COUNTING_LOOPS.values(), ids=COUNTING_LOOPS)
def test_a_loop_of_barriers_that_depends_on_a_failed_thread_ends(compile_for_gpu, loop):
    body = f"""
      %c3 = arith.constant 3 : index
      %zero = arith.constant 0 : i32
      %six = arith.constant 6 : i32
      %count = memref.alloc() : {COUNT}
      memref.store %zero, %count[%t] : {COUNT}
      {loop}
      %total = memref.load %count[%t] : {COUNT}
      memref.store %total, %m[%t] : memref<?xi32>"""
    source = f"func.func @f(%m: memref<?xi32>) {{ {CONSTANTS} \n {launch(body)} \n return }}"
    f = compile_for_gpu(source)["f"]
    with pytest.raises(rt.Error, match="index 3 is out of bounds for dimension 0 of size 3"):
        f(np.full(3, 2, np.int32))
    m = np.full(4, 2, np.int32)
    f(m)
    assert m.tolist() == [6] * 4


def test_rt_check_gives_the_cpu_the_subgroups_of_the_device(device):
    body = """
      %lanes = gpu.subgroup_size : index
      memref.store %lanes, %m[%t] : memref<4xindex>"""
    source = f"func.func @f(%m: memref<4xindex>) {{ {CONSTANTS} \n {launch(body)} \n return }}"
    command = [RT, "check", "-", "--device", device, "--no-cache"]
    assert run(*command, input=source).endswith("OK\n")
    m = np.zeros(4, np.int64)
    rt.compile(source, emulate="rocm:gfx942", cache=False)["f"](m)
    assert m.tolist() == [64] * 4


def test_a_kernel_that_the_device_cannot_run_stays_on_the_host(device):
    calling = launch("""
      %v = memref.load %m[%t] : memref<4xi32>
      %r = func.call @square(%v) : (i32) -> i32
      memref.store %r, %m[%t] : memref<4xi32>""")
    source = "\n".join(
        ["func.func @f(%m: memref<4xi32>) {", CONSTANTS, DOUBLE, calling, DOUBLE, "return }"]
    )
    source += "func.func private @square(i32) -> i32"
    with pytest.warns(rt.CompileWarning, match="runs on the host: 'func.call': @square"):
        context = rt.Context(device=device, cache=False)
        f = context.compile(source, imports={"square": lambda x: x * x})["f"]
    m = np.arange(4, dtype=np.int32)
    f(m)
    assert m.tolist() == [0, 8, 32, 72]


def test_a_loop_that_runs_off_its_buffer_ends(compile_for_gpu):
    body = """
      scf.for %i = %t to %n step %c4 {
        %v = arith.index_cast %i : index to i32
        memref.store %v, %m[%i] : memref<?xi32>
      }"""
    source = f"func.func @f(%m: memref<?xi32>, %n: index) {{ {CONSTANTS} \n {launch(body)}"
    f = compile_for_gpu(source + "\n return }")["f"]
    m = np.zeros(10, np.int32)
    with pytest.raises(rt.Error, match="out of bounds for dimension 0 of size 10"):
        f(m, 2**60)
    f(m, 10)
    assert m.tolist() == list(range(10))


@pytest.mark.parametrize("pipeline", ["default", "reference"])
def test_launches_in_a_parallel_loop_and_unseen_uses_on_the_host(compile_for_gpu, pipeline):
    source = f"""
    func.func @f(%m: memref<4xi32>, %copy: memref<*xi32>) -> i32 {{
      {CONSTANTS}
      %address = memref.extract_aligned_pointer_as_index %m : memref<4xi32> -> index
      %bits = arith.index_cast %address : index to i64
      %pointer = llvm.inttoptr %bits : i64 to !llvm.ptr
      scf.parallel (%i) = (%c0) to (%c4) step (%c1) {{ {DOUBLE} }}
      %first = llvm.load %pointer : !llvm.ptr -> i32
      %any = memref.cast %m : memref<4xi32> to memref<*xi32>
      memref.copy %any, %copy : memref<*xi32> to memref<*xi32>
      return %first : i32
    }}"""
    m, copy = np.arange(1, 5, dtype=np.int32), np.zeros(4, np.int32)
    assert compile_for_gpu(source, pipeline=pipeline)["f"](m, copy) == 16
    assert m.tolist() == copy.tolist() == [16, 32, 48, 64]
