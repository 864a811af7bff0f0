"""Code of the gpu dialect runs on the CPU, with its checks."""

import numpy as np
import pytest

import libruntime as rt
from helpers import TESTS, f32, i32, same

LANES = 32
CONSTANTS = "\n".join(
    f"%c{n} = arith.constant {n} : index\n%i{n} = arith.constant {n} : i32"
    for n in (0, 1, 2, 3, 4, 8, 16, 32, 64)
)
SHARED = "#gpu.address_space<workgroup>"


def launch(body, memory="", before="", beside=""):
    """@f(x, y, workgroups, threads): each thread has %v = x[%id], and stores %r to y[%id]."""
    return f"""
    {beside}
    func.func @f(%x: memref<?xi32>, %y: memref<?xi32>, %groups: index, %threads: index) {{
      {CONSTANTS}
      {before}
      gpu.launch blocks(%b, %by, %bz) in (%gx = %groups, %gy = %c1, %gz = %c1)
                 threads(%t, %ty, %tz) in (%n = %threads, %sy = %c1, %sz = %c1) {memory} {{
        %id = gpu.global_id x
        %v = memref.load %x[%id] : memref<?xi32>
        {body}
        memref.store %r, %y[%id] : memref<?xi32>
        gpu.terminator
      }}
      return
    }}"""


def inputs(groups, threads):
    return np.random.default_rng(threads).integers(-99, 99, (groups, threads), np.int32)


def run(f, x):
    """`x` has a row for each workgroup."""
    y = np.zeros(x.size, np.int32)
    f(x.ravel(), y, *x.shape)
    return y.reshape(x.shape)


def test_softmax_under_its_outlining_schedule():
    workloads = TESTS / "workloads"
    schedule = workloads / "softmax_gpu_outline.schedule.mlir"
    softmax = rt.compile(workloads / "softmax_gpu.mlir", schedule=schedule)["softmax"]
    x = np.random.default_rng(0).standard_normal((1024, 64), np.float32)
    y = np.zeros_like(x)
    softmax(x, y)
    weights = np.exp(x.astype(np.float64))
    np.testing.assert_allclose(y, weights / weights.sum(1, keepdims=True), rtol=1e-5)


def test_each_thread_knows_where_it_is(compile_f):
    queries = [
        f"{name} {axis}"
        for name in ("block_id", "thread_id", "grid_dim", "block_dim", "global_id")
        for axis in "zyx"
    ] + ["lane_id", "subgroup_id : index", "num_subgroups : index", "subgroup_size : index"]
    out = "memref<?x?x?x?x?x?x?xindex>"
    asks = "\n".join(f"%q{k} = gpu.{query}" for k, query in enumerate(queries))
    stores = "\n".join(
        f"%k{k} = arith.constant {k} : index\n"
        f"memref.store %q{k}, %out[%k{k}, %q0, %q1, %q2, %q3, %q4, %q5] : {out}"
        for k in range(len(queries))
    )
    f = compile_f(f"""
    module attributes {{gpu.container_module}} {{
      gpu.module @kernels {{
        gpu.func @where(%out: {out}) kernel {{ {asks} \n {stores} \n gpu.return }}
      }}
      func.func @f(%out: {out}, %a: i32, %b: i32, %c: i32, %d: i32, %e: i32, %g: i32) {{
        gpu.launch_func @kernels::@where blocks in (%c, %b, %a) threads in (%g, %e, %d) : i32
            args(%out : {out})
        return
      }}
    }}""")
    shape = (2, 3, 4, 2, 5, 7)
    actual = np.full((len(queries), *shape), -1, np.int64)
    f(actual, *shape)
    ids = np.indices(shape)
    flat = np.ravel_multi_index(ids[3:], shape[3:])
    global_ids = [ids[k] * shape[3 + k] + ids[3 + k] for k in range(3)]
    expected = [*ids, *shape, *global_ids, flat % LANES, flat // LANES, 3, LANES]
    same(actual, np.stack(np.broadcast_arrays(*expected)))


REVERSE = """
  %last = arith.subi %n, %c1 : index
  %mirror = arith.subi %last, %t : index
  memref.store %v, %tile[%t] : TILE
  gpu.barrier
  %r = memref.load %tile[%mirror] : TILE
"""
TILE = f"memref<64xi32, {SHARED}>"
WORKGROUP_MEMORY = {
    "attribution": launch(REVERSE, f"workgroup(%tile : {TILE})"),
    "allocation": launch(f"%tile = memref.alloc() : {TILE}" + REVERSE),
    "allocation before": launch(REVERSE, before=f"%tile = memref.alloc() : {TILE}"),
    "global": launch(
        f"%tile = memref.get_global @tile : {TILE}" + REVERSE,
        beside=f'memref.global "private" @tile : {TILE}',
    ).replace(SHARED, "3"),
    "dynamic": launch(
        f"""%bytes = gpu.dynamic_shared_memory : memref<?xi8, {SHARED}>
        %tile = memref.view %bytes[%c0][] : memref<?xi8, {SHARED}> to {TILE}"""
        + REVERSE,
        "dynamic_shared_memory_size %size",
        before="%size = arith.constant 256 : i32",
    ),
}


@pytest.mark.parametrize("kind", WORKGROUP_MEMORY)
def test_workgroup_memory_is_shared_by_one_workgroup(compile_f, kind):
    source = WORKGROUP_MEMORY[kind]
    f = compile_f(source.replace("TILE", TILE.replace(SHARED, "3") if kind == "global" else TILE))
    x = inputs(500, 50)
    same(run(f, x), x[:, ::-1])


@pytest.mark.parametrize(
    "memory, own, buffer",
    [
        ("private(%own : OWN)", "", "memref<2xi32, #gpu.address_space<private>>"),
        ("", "%own = memref.alloca() : OWN", "memref<2xi32>"),
        ("", "%own = memref.alloca(%n) : OWN", "memref<?xi32>"),
        ("", "%own = memref.alloc() : OWN", "memref<2xi32>"),
        (
            "",
            """%one = memref.alloca() : OWN
            %other = memref.alloca() : OWN
            %odd = arith.trunci %v : i32 to i1
            %own = scf.if %odd -> OWN { scf.yield %one : OWN } else { scf.yield %other : OWN }""",
            "memref<2xi32>",
        ),
    ],
    ids=["attribution", "stack", "dynamic stack", "heap", "chosen"],
)
def test_private_memory_lasts_across_a_barrier(compile_f, memory, own, buffer):
    body = """
      memref.store %v, %own[%c1] : OWN
      gpu.barrier
      %r = memref.load %own[%c1] : OWN"""
    x = inputs(3, 40)
    same(run(compile_f(launch(own + body, memory).replace("OWN", buffer)), x), x)


def test_a_scan_with_barriers_in_a_loop_and_two_buffers_that_swap(compile_f):
    body = f"""
      memref.store %v, %one[%t] : {TILE}
      %end:3 = scf.while (%d = %c1, %from = %one, %to = %other)
          : (index, {TILE}, {TILE}) -> (index, {TILE}, {TILE}) {{
        %more = arith.cmpi ult, %d, %n : index
        scf.condition(%more) %d, %from, %to : index, {TILE}, {TILE}
      }} do {{
      ^body(%d: index, %from: {TILE}, %to: {TILE}):
        gpu.barrier
        %mine = memref.load %from[%t] : {TILE}
        %reaches = arith.cmpi uge, %t, %d : index
        %sum = scf.if %reaches -> i32 {{
          %left = arith.subi %t, %d : index
          %theirs = memref.load %from[%left] : {TILE}
          %both = arith.addi %mine, %theirs : i32
          scf.yield %both : i32
        }} else {{
          scf.yield %mine : i32
        }}
        memref.store %sum, %to[%t] : {TILE}
        %next = arith.muli %d, %c2 : index
        scf.yield %next, %to, %from : index, {TILE}, {TILE}
      }}
      %r = memref.load %end#1[%t] : {TILE}"""
    f = compile_f(launch(body, f"workgroup(%one : {TILE}, %other : {TILE})"))
    for threads in (1, 37, 64):
        x = inputs(5, threads)
        same(run(f, x), x.cumsum(1, np.int32))


ROTATIONS = {
    "scf": """
      %r = scf.for %k = %c0 to %b step %c1 iter_args(%w = %v) -> i32 {
        %next = func.call @rotate(%w) : (i32) -> i32
        scf.yield %next : i32
      }""",
    "affine": """
      %r = affine.for %k = 0 to 8 iter_args(%w = %v) -> i32 {
        %more = arith.cmpi ult, %k, %b : index
        %next = scf.if %more -> i32 {
          %turned = func.call @rotate(%w) : (i32) -> i32
          scf.yield %turned : i32
        } else {
          scf.yield %w : i32
        }
        affine.yield %next : i32
      }""",
    "cf": """
      cf.br ^test(%c0, %v : index, i32)
    ^test(%k: index, %r: i32):
      %more = arith.cmpi ult, %k, %b : index
      cf.cond_br %more, ^turn, ^done
    ^turn:
      %next = func.call @rotate(%r) : (i32) -> i32
      %k1 = arith.addi %k, %c1 : index
      cf.br ^test(%k1, %next : index, i32)
    ^done:""",
}


@pytest.mark.parametrize("loop", ROTATIONS)
def test_a_function_with_barriers_in_a_loop(compile_f, loop):
    rotate = f"""
    memref.global "private" @tile : {TILE}
    func.func @rotate(%v: i32) -> i32 {{
      %tile = memref.get_global @tile : {TILE}
      %t = gpu.thread_id x
      %n = gpu.block_dim x
      %after = affine.apply affine_map<()[t] -> (t + 1)>()[%t]
      %from = arith.remui %after, %n : index
      memref.store %v, %tile[%t] : {TILE}
      gpu.barrier
      %r = memref.load %tile[%from] : {TILE}
      gpu.barrier
      return %r : i32
    }}"""
    x = inputs(6, 45)
    expected = np.stack([np.roll(row, -turns) for turns, row in enumerate(x)])
    same(run(compile_f(launch(ROTATIONS[loop], beside=rotate)), x), expected)


@pytest.mark.parametrize(
    "op, width, source",
    [
        ("shuffle xor %v, %i3, %i32", 32, lambda lane: lane ^ 3),
        ("shuffle xor %v, %i8, %i16", 16, lambda lane: lane ^ 8),
        ("shuffle down %v, %i3, %i32", 32, lambda lane: lane + 3),
        ("shuffle up %v, %i3, %i32", 32, lambda lane: lane - 3),
        ("shuffle idx %v, %i4, %i32", 32, lambda lane: lane * 0 + 4),
        ("rotate %v, 5, 16", 16, lambda lane: (lane + 5) % 16),
    ],
)
def test_shuffles(compile_f, op, width, source):
    body = f"""
      %got, %valid = gpu.{op} : i32
      %none = arith.constant 1000 : i32
      %r = arith.select %valid, %got, %none : i32"""
    x = inputs(2, 64)
    lane = np.arange(LANES)
    valid = (lane < width) & (source(lane) >= 0) & (source(lane) < width)
    expected = np.where(valid, x.reshape(-1, LANES)[:, source(lane) % LANES], 1000)
    same(run(compile_f(launch(body)), x), expected.reshape(x.shape))


@pytest.mark.parametrize(
    "op, team, reduce",
    [
        ("subgroup_reduce add %v : (i32) -> i32", lambda t: t // 32, np.sum),
        ("subgroup_reduce maxsi %v cluster(size = 4) : (i32) -> i32", lambda t: t // 4, np.max),
        (
            "subgroup_reduce add %v cluster(size = 4, stride = 2) : (i32) -> i32",
            lambda t: t // 8 * 2 + t % 2,
            np.sum,
        ),
        ("subgroup_broadcast %v, first_active_lane : i32", lambda t: t // 32, lambda v: v[0]),
        ("subgroup_broadcast %v, specific_lane %i3 : i32", lambda t: t // 32, lambda v: v[3]),
        ("all_reduce minsi %v {} : (i32) -> i32", lambda t: 0 * t, np.min),
        (
            """all_reduce %v { ^join(%p: i32, %q: i32):
              %s = arith.xori %p, %q : i32
              gpu.yield %s : i32 } : (i32) -> i32""",
            lambda t: 0 * t,
            np.bitwise_xor.reduce,
        ),
    ],
    ids=["subgroup", "cluster", "strided", "first", "lane", "workgroup", "region"],
)
def test_reductions_and_broadcasts_with_a_partial_subgroup(compile_f, op, team, reduce):
    x = inputs(3, 70)
    teams = team(np.arange(70))
    expected = [[reduce(row[teams == own]) for own in teams] for row in x]
    same(run(compile_f(launch(f"%r = gpu.{op}")), x), i32(expected))


IF_POSITIVE = """
  %positive = arith.cmpi sgt, %v, %i0 : i32
  %r = scf.if %positive -> i32 {{ {} \n scf.yield %s : i32 }} else {{ scf.yield %v : i32 }}"""


def test_a_subgroup_reduces_over_its_active_lanes(compile_f):
    f = compile_f(launch(IF_POSITIVE.format("%s = gpu.subgroup_reduce add %v : (i32) -> i32")))
    x = inputs(4, 64)
    lanes = x.reshape(-1, LANES)
    expected = np.where(lanes > 0, np.maximum(lanes, 0).sum(1, np.int32, keepdims=True), lanes)
    same(run(f, x), expected.reshape(x.shape))


def test_a_barrier_that_only_some_threads_reach_is_an_error(compile_f):
    f = compile_f(launch(IF_POSITIVE.format("gpu.barrier\n %s = arith.addi %v, %v : i32")))
    with pytest.raises(rt.Error, match=r":\d+:\d+: gpu.barrier is under divergent .* thread 2 "):
        run(f, i32([[1, 1, 0, 1]]))
    same(run(f, i32([[1, 2], [-3, -4]])), i32([[2, 4], [-3, -4]]))


def test_checks_hold_in_kernels_and_on_launches(compile_f):
    body = f"""
      %q = arith.divsi %i64, %v : i32
      memref.store %q, %tile[%t] : {TILE}
      gpu.barrier
      %r = memref.load %tile[%t] : {TILE}"""
    f = compile_f(launch(body, f"workgroup(%tile : {TILE})"))
    ones = np.ones(100, np.int32)
    for x, groups, threads, message in [
        (ones, 2, 64, "index 100 is out of bounds for dimension 0 of size 100"),
        (ones, 1, 65, "index 64 is out of bounds for dimension 0 of size 64"),
        (0 * ones, 1, 1, "by zero"),
        (ones, -1, 1, "cannot launch -1 x 1 x 1 workgroups"),
        (ones, 1, 0, "cannot launch workgroups of 0 x 1 x 1 threads"),
        (ones, 1, 1025, "cannot launch workgroups of 1025 x 1 x 1 threads"),
    ]:
        with pytest.raises(rt.Error, match=message):
            f(x, ones.copy(), groups, threads)
    y = ones.copy()
    f(ones, y, 0, 8)
    same(y, ones)
    same(run(f, i32([[2, 4]])), i32([[32, 16]]))


def test_a_subgroup_is_as_wide_as_its_widest_shuffle(compile_f):
    shuffle = "%r, %valid = gpu.shuffle xor %v, %i32, {} : i32"
    x = inputs(2, 128)
    same(run(compile_f(launch(shuffle.format("%i64"))), x), x[:, np.arange(128) ^ 32])
    f = compile_f(launch(shuffle.format("%wide"), before="%wide = arith.constant 128 : i32"))
    with pytest.raises(rt.Error, match="width 128, but a subgroup has 64 lanes"):
        run(f, x)


def test_clusters(compile_f):
    body = """
      %block = gpu.cluster_block_id x
      %count = gpu.cluster_dim x
      %all = affine.linearize_index [%count, %size, %cluster, %block] by (10, 10, 10) : index
      %r = arith.index_cast %all : index to i32"""
    clusters = "clusters(%cluster, %cy, %cz) in (%size = %c2, %ny = %c1, %nz = %c1)"
    f = compile_f(launch(body).replace("gpu.launch", f"gpu.launch {clusters}"))
    same(run(f, inputs(6, 1)).ravel(), i32([3200, 3201, 3210, 3211, 3220, 3221]))
    with pytest.raises(rt.Error, match="clusters of 2 x 1 x 1 workgroups: they must divide"):
        run(f, inputs(5, 1))


@pytest.mark.parametrize(
    "body, beside, message",
    [
        ("scf.forall (%k) in (2) { gpu.barrier }", "", "'gpu.barrier' inside 'scf.forall'"),
        (
            "func.call @again() : () -> ()",
            "func.func private @again() { gpu.barrier \n call @again() : () -> () \n return }",
            "a recursive function",
        ),
        ('gpu.printf "%s", %v : i32', "", "'%s' does not start with a conversion"),
        ('gpu.printf "%f", %v : i32', "", "'%f' has no value"),
        ('gpu.printf "%d %d", %v : i32', "", "'%d' has no value"),
    ],
)
def test_what_cannot_run_is_named(body, beside, message):
    with pytest.raises(rt.Error, match=message):
        rt.compile(launch(body + "\n%r = arith.addi %v, %v : i32", beside=beside))


def test_printf(compile_f, capfd):
    body = r"""
      %real = arith.sitofp %v : i32 to f32
      gpu.printf "thread %lu: %4d, %x, %.2f, 100%%\n", %t, %v, %v, %real : index, i32, i32, f32
      %r = arith.addi %v, %v : i32"""
    run(compile_f(launch(body)), i32([[26, -1]] * 2000))
    expected = "thread 0:   26, 1a, 26.00, 100%\nthread 1:   -1, ffffffff, -1.00, 100%\n"
    assert capfd.readouterr().out == 2000 * expected


def test_a_module_with_its_own_symbols_under_async_ops(compile_f):
    f = compile_f("""
    module attributes {gpu.container_module} {
      gpu.module @kernels {
        memref.global "private" constant @scale : memref<f32> = dense<3.0>
        func.func @f(%x: f32) -> f32 {
          %global = memref.get_global @scale : memref<f32>
          %scale = memref.load %global[] : memref<f32>
          %r = arith.mulf %x, %scale : f32
          return %r : f32
        }
        gpu.func @add(%x: memref<?xf32, 1>, %sum: memref<?xf32, 1>) kernel {
          %i = gpu.block_id x
          %v = memref.load %x[%i] : memref<?xf32, 1>
          %scaled = func.call @f(%v) : (f32) -> f32
          %old = memref.atomic_rmw addf %scaled, %sum[%i] : (f32, memref<?xf32, 1>) -> f32
          gpu.return
        }
      }
      func.func @f(%x: memref<?xf32>, %y: memref<?xf32>, %times: index) {
        %c0 = arith.constant 0 : index
        %c1 = arith.constant 1 : index
        %half = arith.constant 0.5 : f32
        %n = memref.dim %x, %c0 : memref<?xf32>
        %any = memref.cast %x : memref<?xf32> to memref<*xf32>
        gpu.host_register %any : memref<*xf32>
        %t0 = gpu.wait async
        %dx, %t1 = gpu.alloc async [%t0] (%n) : memref<?xf32, 1>
        %dy = gpu.alloc (%n) : memref<?xf32, 1>
        %t2 = gpu.memcpy async [%t1] %dx, %x : memref<?xf32, 1>, memref<?xf32>
        %t3 = gpu.memset async [%t2] %dy, %half : memref<?xf32, 1>, f32
        %t4 = scf.for %k = %c0 to %times step %c1 iter_args(%t = %t3) -> !gpu.async.token {
          %next = gpu.launch_func async [%t] @kernels::@add
              blocks in (%n, %c1, %c1) threads in (%c1, %c1, %c1)
              args(%dx : memref<?xf32, 1>, %dy : memref<?xf32, 1>)
          scf.yield %next : !gpu.async.token
        }
        %t5 = gpu.memcpy async [%t4] %y, %dy : memref<?xf32>, memref<?xf32, 1>
        %t6 = gpu.dealloc async [%t5] %dx : memref<?xf32, 1>
        gpu.wait [%t6]
        gpu.dealloc %dy : memref<?xf32, 1>
        return
      }
    }""")
    x, y = f32([1, 2, 3]), f32([0, 0, 0])
    x.flags.writeable = False
    f(x, y, 2)
    same(y, 6 * x + 0.5)
    with pytest.raises(rt.Error, match="size|dimension"):
        f(x, f32([0, 0]), 1)
