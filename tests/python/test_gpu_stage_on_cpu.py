"""The kernels that rt-gpu makes, of linalg ops and of mapped loops, run on the CPU."""

import numpy as np
import pytest

import libruntime as rt
import reference
from helpers import TESTS, i32, same
from lowering import INDICES

WORKLOADS = TESTS / "workloads"
GPU_PIPELINE = "rt-import,rt-graph,rt-gpu"
SHARED = "#gpu.address_space<workgroup>"
PRIVATE = "#gpu.address_space<private>"
rng = np.random.default_rng(0)


def as_kernels(source, launches=None, **options):
    """The one function of `source`, through rt-gpu, and the IR after that stage."""
    ir = rt.dump(source, "rt-gpu", pipeline=GPU_PIPELINE, **options)
    assert "gpu.launch" in ir and launches in (None, ir.count("gpu.launch"))
    (function,) = rt.compile(source, pipeline=GPU_PIPELINE, **options).values()
    return function, ir


def test_generated_softmax():
    f, ir = as_kernels(WORKLOADS / "softmax_gpu.mlir")
    assert "gpu.shuffle" in ir
    x, y = 3 * rng.standard_normal((1024, 64), np.float32), np.empty((1024, 64), np.float32)
    f(x, y)
    np.testing.assert_allclose(y, reference.softmax(x), rtol=1e-5)


@pytest.mark.parametrize("schedule", [None, "matmul_i32_pad_promote.schedule.mlir"])
def test_matmul_generated_or_mapped(schedule):
    options = {"schedule": WORKLOADS / schedule} if schedule else {}
    # The generated kernel has so few tiles that it splits the depth, and merges the parts.
    f, ir = as_kernels(WORKLOADS / "matmul_i32.mlir", 1 if schedule else 2, **options)
    assert SHARED in ir and "gpu.barrier" in ir and "scf.forall" not in ir
    assert not schedule or PRIVATE in ir
    a, b = (rng.integers(-(2**31), 2**31, shape, np.int32) for shape in [(128, 256), (256, 512)])
    same(f(a, b), reference.matmul_i32(a, b))


def test_mapped_loops_with_dynamic_trip_counts():
    """Reverses each piece of four, in place, and adds the piece's sum."""
    piece = "memref<?xi32, strided<[1], offset: ?>>"
    f, _ = as_kernels(
        f"""
      func.func @f(%x: memref<?xi32>) {{
        {INDICES}
        %zero = arith.constant 0 : i32
        %n = memref.dim %x, %c0 : memref<?xi32>
        scf.forall (%start) = (0) to (%n) step (4) {{
          %size = affine.min affine_map<(s)[n] -> (4, n - s)>(%start)[%n]
          %piece = memref.subview %x[%start] [%size] [1] : memref<?xi32> to {piece}
          %tile = memref.alloc(%size) : memref<?xi32>
          %total = memref.alloca() : memref<i32>
          memref.copy %piece, %tile : {piece} to memref<?xi32>
          memref.store %zero, %total[] : memref<i32>
          linalg.reduce {{ arith.addi }} ins(%tile : memref<?xi32>) outs(%total : memref<i32>)
              dimensions = [0]
          %sum = memref.load %total[] : memref<i32>
          scf.forall (%t) in (%size) {{
            %mirror = affine.apply affine_map<(t, n) -> (n - 1 - t)>(%t, %size)
            %value = memref.load %tile[%mirror] : memref<?xi32>
            %r = arith.addi %value, %sum : i32
            memref.store %r, %piece[%t] : {piece}
          }} {{mapping = [#gpu.thread<x>]}}
          memref.dealloc %tile : memref<?xi32>
        }} {{mapping = [#gpu.block<x>]}}
        return
      }}""",
        launches=1,
    )
    for n in [0, 3, 10, 4 * 66000 + 1]:
        x = rng.integers(-100, 100, n, np.int32)
        pieces = [x[start : start + 4] for start in range(0, n, 4)]
        expected = i32([value for p in pieces for value in p[::-1] + p.sum()])
        f(x)
        same(x, expected)


def test_loops_over_threads_alone_and_in_turn():
    f, _ = as_kernels(
        f"""
      func.func @f(%x: memref<20x30xindex>, %y: memref<2x8xindex>, %turns: index) {{
        {INDICES}
        scf.forall (%i, %j) = (1, 0) to (20, 30) step (1, 2) {{
          %r = arith.muli %i, %j : index
          memref.store %r, %x[%i, %j] : memref<20x30xindex>
        }} {{mapping = [#gpu.thread<x>, #gpu.thread<y>]}}
        scf.forall (%b) in (2) {{
          %next = memref.alloc() : memref<8xindex>
          scf.for %k = %c0 to %turns step %c1 {{
            scf.forall (%t) in (8) {{
              %source = affine.apply affine_map<(t) -> ((t + 1) mod 8)>(%t)
              %value = memref.load %y[%b, %source] : memref<2x8xindex>
              memref.store %value, %next[%t] : memref<8xindex>
            }} {{mapping = [#gpu.thread<x>]}}
            scf.forall (%i, %j) in (2, 4) {{
              %t = affine.apply affine_map<(i, j) -> (i * 4 + j)>(%i, %j)
              %value = memref.load %next[%t] : memref<8xindex>
              memref.store %value, %y[%b, %t] : memref<2x8xindex>
            }} {{mapping = [#gpu.thread<linear_dim_0>, #gpu.thread<linear_dim_1>]}}
          }}
        }} {{mapping = [#gpu.block<y>]}}
        return
      }}""",
        launches=2,
    )
    x, y = np.zeros((20, 30), np.int64), np.arange(16).reshape(2, 8)
    f(x, y, 3)
    same(x, np.outer(np.arange(20), np.arange(30) * (np.arange(30) % 2 == 0)))
    same(y, np.roll(np.arange(16).reshape(2, 8), -3, axis=1))


def test_a_mapped_loop_that_cannot_be_a_kernel_runs_on_the_host():
    source = """
      func.func @f(%x: memref<4xindex>, %n: index) {
        scf.forall (%b) in (4) {
          %scratch = memref.alloc(%n) : memref<?xindex>
          memref.store %b, %scratch[%b] : memref<?xindex>
          %value = memref.load %scratch[%b] : memref<?xindex>
          memref.store %value, %x[%b] : memref<4xindex>
        } {mapping = [#gpu.block<x>]}
        return
      }"""
    with pytest.warns(
        match="runs on the host: it allocates a buffer whose size has no known bound"
    ):
        f = rt.compile(source, pipeline=GPU_PIPELINE)["f"]
    x = np.zeros(4, np.int64)
    f(x, 10)
    same(x, np.arange(4))


def test_a_schedule_whose_tiles_do_not_divide_dynamic_sizes():
    matrix = "tensor<?x?xi32>"
    f, _ = as_kernels(
        f"""
      func.func @f(%a: {matrix}, %b: {matrix}, %c: {matrix}) -> {matrix} {{
        %r = linalg.matmul ins(%a, %b : {matrix}, {matrix}) outs(%c : {matrix}) -> {matrix}
        return %r : {matrix}
      }}
      module attributes {{transform.with_named_sequence}} {{
        transform.named_sequence @__transform_main(%root: OP) {{
          %op = transform.structured.match ops{{["linalg.matmul"]}} in %root : (OP) -> OP
          %block, %grid = transform.structured.tile_using_forall %op tile_sizes [16, 8]
              (mapping = [#gpu.block<y>, #gpu.block<x>]) : (OP) -> (OP, OP)
          %step, %steps = transform.structured.tile_using_for %block tile_sizes [0, 0, 4]
              : (OP) -> (OP, OP)
          %warp, %warps = transform.structured.tile_using_forall %step num_threads [2]
              (mapping = [#gpu.warp<x>]) : (OP) -> (OP, OP)
          %lane, %lanes = transform.structured.tile_using_forall %warp tile_sizes [0, 3]
              (mapping = [#gpu.lane<linear_dim_0>]) : (OP) -> (OP, OP)
          transform.yield
        }}
      }}""".replace("OP", "!transform.any_op")
    )
    for m, n, k in [(37, 21, 10), (1, 1, 1), (0, 3, 2), (2, 3, 0)]:
        a, b, c = (rng.integers(-99, 99, shape, np.int32) for shape in [(m, k), (k, n), (m, n)])
        same(f(a, b, c), a @ b + c)


def test_a_check_in_a_mapped_loop_fails_the_call():
    f, _ = as_kernels("""
      func.func @f(%x: memref<?xindex>, %n: index) {
        scf.forall (%b, %t) in (%n, 2) {
          %i = affine.apply affine_map<(b, t) -> (b * 2 + t)>(%b, %t)
          memref.store %i, %x[%i] : memref<?xindex>
        } {mapping = [#gpu.block<x>, #gpu.thread<x>]}
        return
      }""")
    x = np.zeros(6, np.int64)
    with pytest.raises(rt.Error, match="index [67] is out of bounds"):
        f(x, 4)
    f(x, 3)
    same(x, np.arange(6))


@pytest.mark.parametrize("axis", [0, 1])
def test_generated_reductions_of_any_shape(axis):
    """Few long ones are split among workgroups, and many short ones are more than the grid."""
    f, _ = as_kernels(f"""
      func.func @f(%x: tensor<?x?xi64>, %start: tensor<?xi64>) -> tensor<?xi64> {{
        %r = linalg.reduce {{ arith.addi }} ins(%x : tensor<?x?xi64>) outs(%start : tensor<?xi64>)
            dimensions = [{axis}]
        return %r : tensor<?xi64>
      }}""")
    for shape in [(1, 300_001), (300_001, 1), (3, 70_001), (17_000, 33), (0, 5), (5, 0)]:
        x = rng.integers(-(2**40), 2**40, shape)
        start = rng.integers(-99, 99, shape[1 - axis])
        same(f(x, start), start + x.sum(axis))
