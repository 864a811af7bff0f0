"""Transforms and passes that MLIR by itself gets wrong, or refuses, on valid programs."""

import numpy as np
import pytest

import libruntime as rt
from helpers import i32, same
from test_faults import BUFFERIZE, LLVM, PIPELINES

OP = "!transform.any_op"
TILE = f"%t, %l = transform.structured.tile_using_for %op tile_sizes [4] : ({OP}) -> ({OP}, {OP})"
VECTORIZE_ALL = f"""%v = transform.structured.vectorize_children_and_apply_patterns %op
                    {{vectorize_nd_extract}} : ({OP}) -> {OP}"""
DIGITS = np.arange(10, dtype=np.int32)


def scheduled(source, target, steps, **options):
    schedule = f"""
      transform.named_sequence @__transform_main(%root: {OP}) {{
        %op = transform.structured.match ops{{["{target}"]}} in %root : ({OP}) -> {OP}
        {steps}
        transform.yield
      }}"""
    return rt.compile(source, schedule=schedule, **options)["f"]


def copy_through(read="i", written="i"):
    return f"""
      func.func @f(%a: tensor<?xi32>, %o: tensor<?xi32>) -> tensor<?xi32> {{
        %r = linalg.generic {{indexing_maps = [affine_map<(i) -> ({read})>, affine_map<(i) -> ({written})>],
                             iterator_types = ["parallel"]}}
            ins(%a: tensor<?xi32>) outs(%o: tensor<?xi32>) {{
          ^bb0(%x: i32, %y: i32): linalg.yield %x : i32
        }} -> tensor<?xi32>
        return %r : tensor<?xi32>
      }}"""


@pytest.mark.parametrize(
    ("index", "expected"),
    [("9 - i", 9 - DIGITS), ("i mod 3", DIGITS % 3), ("i floordiv 3", DIGITS // 3)],
)
def test_tiling_an_index_that_does_not_grow_evenly(index, expected):
    same(scheduled(copy_through(read=index), "linalg.generic", TILE)(DIGITS, DIGITS), expected)
    with pytest.raises(rt.Error, match="cannot be tiled"):
        scheduled(copy_through(written=index), "linalg.generic", TILE)


def test_negative_tile_size():
    with pytest.raises(rt.Error, match="negative"):
        scheduled(copy_through(), "linalg.generic", TILE.replace("[4]", "[-4]"))


def test_convolution_on_more_threads_than_tiles():
    f = scheduled(
        """func.func @f(%a: tensor<?xi32>, %w: tensor<3xi32>, %o: tensor<?xi32>) -> tensor<?xi32> {
          %r = linalg.conv_1d ins(%a, %w: tensor<?xi32>, tensor<3xi32>) outs(%o: tensor<?xi32>) -> tensor<?xi32>
          return %r : tensor<?xi32>
        }""",
        "linalg.conv_1d",
        f"%t, %l = transform.structured.tile_using_forall %op num_threads [4] : ({OP}) -> ({OP}, {OP})",
    )
    weights = i32([1, -2, 5])
    for size in (3, 7, 10):
        expected = np.correlate(DIGITS[:size], weights)
        same(f(DIGITS[:size], weights, np.zeros_like(expected)), expected)


@pytest.mark.parametrize(
    ("slice_", "index", "lanes"),
    [
        ("[1, 0][1, 3][1, 2]", np.s_[1, 0:5:2], ""),
        ("[0, 1][3, 1][1, 1]", np.s_[0:3, 1], ""),
        ("[2, 1][1, 3][1, 1]", np.s_[2, 1:4], "vector_sizes [4]"),
    ],
)
def test_vectorizing_an_insertion(slice_, index, lanes):
    source = f"""func.func @f(%a: tensor<3xi32>, %o: tensor<4x6xi32>) -> tensor<4x6xi32> {{
      %r = tensor.insert_slice %a into %o{slice_} : tensor<3xi32> into tensor<4x6xi32>
      return %r : tensor<4x6xi32>
    }}"""
    with pytest.warns(rt.CompileWarning, match="not vectorized"):
        alone = scheduled(
            source, "tensor.insert_slice", f"transform.structured.vectorize %op {lanes} : {OP}"
        )
    sevens = np.full((4, 6), 7, np.int32)
    expected = sevens.copy()
    expected[index] = [1, 2, 3]
    for f in (alone, scheduled(source, "func.func", VECTORIZE_ALL)):
        same(f(i32([1, 2, 3]), sevens), expected)


def test_vectorizing_a_low_pad():
    with pytest.warns(rt.CompileWarning, match="not vectorized"):
        f = scheduled(
            """func.func @f(%a: tensor<?xi32>, %v: i32) -> tensor<?xi32> {
              %r = tensor.pad %a low[2] high[1] { ^bb0(%i: index): tensor.yield %v : i32 }
                  : tensor<?xi32> to tensor<?xi32>
              return %r : tensor<?xi32>
            }""",
            "tensor.pad",
            f"transform.structured.vectorize %op vector_sizes [8] : {OP}",
        )
    same(f(i32([1, 2]), 9), i32([9, 9, 1, 2, 9]))


@pytest.mark.parametrize(
    ("index", "expected"),
    [
        ("arith.addi %i, %i : index", [0, 2, 4, 6]),
        ("arith.addi %i, %offset : index", [5, 1, 9, 4]),
        ("affine.apply affine_map<(i) -> (i * 2 + i)>(%i)", [0, 3, 6, 9]),
    ],
)
def test_vectorizing_a_lookup_at_a_sum(index, expected):
    source = f"""func.func @f(%table: tensor<10xi32>, %at: tensor<4xi32>) -> tensor<4xi32> {{
      %r = linalg.generic {{indexing_maps = [affine_map<(i) -> (i)>], iterator_types = ["parallel"]}}
          outs(%at: tensor<4xi32>) {{
        ^bb0(%x: i32):
          %i = linalg.index 0 : index
          %offset = arith.index_cast %x : i32 to index
          %j = {index}
          %v = tensor.extract %table[%j] : tensor<10xi32>
          linalg.yield %v : i32
      }} -> tensor<4xi32>
      return %r : tensor<4xi32>
    }}"""
    same(scheduled(source, "func.func", VECTORIZE_ALL)(DIGITS, i32([5, 0, 7, 1])), i32(expected))


def row_reduction(body):
    return f"""
      func.func @f(%a: tensor<2x?xi32>, %o: tensor<2xi32>) -> tensor<2xi32> {{
        %r = linalg.generic {{indexing_maps = [affine_map<(i, j) -> (i, j)>, affine_map<(i, j) -> (i)>],
                             iterator_types = ["parallel", "reduction"]}}
            ins(%a: tensor<2x?xi32>) outs(%o: tensor<2xi32>) {{
          ^bb0(%x: i32, %y: i32):
            {body}
            linalg.yield %s : i32
        }} -> tensor<2xi32>
        return %r : tensor<2xi32>
      }}"""


PACK = f"%p = transform.structured.pack %op packed_sizes = [0, 4] : ({OP}) -> {OP}"
FOUR_RESULTS = f"({OP}) -> ({OP}, {OP}, {OP}, {OP})"


@pytest.mark.parametrize(
    ("step", "columns"),
    [
        (PACK, "?"),
        (f"split_reduction %op {{split_factor = 4}} : {FOUR_RESULTS}", "12"),
        (f"tile_reduction_using_for %op by tile_sizes = [0, 5] : {FOUR_RESULTS}", "?"),
        (f"tile_reduction_using_forall %op by num_threads = [0, 5] : {FOUR_RESULTS}", "?"),
    ],
)
def test_splitting_a_loop_whose_index_is_used(step, columns):
    source = row_reduction("""%j = linalg.index 1 : index
      %k = arith.index_cast %j : index to i32
      %p = arith.muli %k, %x : i32
      %s = arith.addi %p, %y : i32""").replace("?", columns)
    f = scheduled(
        source, "linalg.generic", step if step == PACK else f"%r:4 = transform.structured.{step}"
    )
    a = np.arange(24, dtype=np.int32).reshape(2, 12)
    same(f(a, i32([1, 2])), i32(a @ np.arange(12) + [1, 2]))


def test_packing_pads_a_sum_but_not_a_maximum():
    a, start = -1 - DIGITS.reshape(2, 5), i32([-99, -99])
    total = scheduled(row_reduction("%s = arith.addi %x, %y : i32"), "linalg.generic", PACK)
    same(total(a, start), i32(a.sum(1) + start))
    largest = scheduled(row_reduction("%s = arith.maxsi %x, %y : i32"), "linalg.generic", PACK)
    same(largest(a[:, :4], start), a[:, 0])
    with pytest.raises(rt.Error, match="zeros would change this reduction"):
        largest(a, start)


def test_padding_a_maximum_needs_its_own_value():
    def padded(how):
        pad = f"%p:3 = transform.structured.pad %op {how} : ({OP}) -> ({OP}, {OP}, {OP})"
        source = row_reduction("%s = arith.maxsi %x, %y : i32").replace("2x?", "2x5")
        return scheduled(source, "linalg.generic", pad)

    a, start = -1 - DIGITS.reshape(2, 5), i32([-99, -99])
    lowest = "padding_values = [-99 : i32, -99 : i32]"
    same(
        padded(f"pad_to_multiple_of [4] {{padding_dimensions = [1], {lowest}}}")(a, start), a[:, 0]
    )
    with pytest.raises(rt.Error, match="zeros would change this reduction"):
        padded("pad_to_multiple_of [4] {padding_dimensions = [1]}")(a, start)
    with pytest.warns(Warning, match="give it other padding_values"):
        padded("{padding_dimensions = [1]}")


@pytest.mark.parametrize("name", PIPELINES)
def test_a_loop_that_counts_down_is_not_dropped(name):
    f = rt.compile(
        """func.func @f(%a: tensor<4xi32>, %n: index) -> tensor<4xi32> {
          %zero = arith.constant 0 : index
          %down = arith.constant -1 : index
          %r = scf.for %i = %n to %zero step %down iter_args(%x = %a) -> tensor<4xi32> {
            %y = arith.addi %x, %x : tensor<4xi32>
            scf.yield %y : tensor<4xi32>
          }
          return %r : tensor<4xi32>
        }""",
        pipeline=PIPELINES[name],
    )["f"]
    with pytest.raises(rt.Error, match="step -1 is not positive"):
        f(DIGITS[:4], 3)


def test_tiling_a_softmax_along_its_rows():
    f = scheduled(
        """func.func @f(%x: tensor<?xf32>) -> tensor<?xf32> {
          %y = linalg.softmax dimension(0) ins(%x : tensor<?xf32>) outs(%x : tensor<?xf32>) -> tensor<?xf32>
          return %y : tensor<?xf32>
        }""",
        "linalg.softmax",
        TILE,
    )
    same(f(np.ones(4, np.float32)), np.full(4, 0.25, np.float32))
    with pytest.raises(rt.Error, match="must stay whole"):
        f(np.ones(5, np.float32))


@pytest.mark.parametrize(
    "step",
    [
        "bufferization.one_shot_bufferize %root {bufferize_function_boundaries = true}",
        "bufferization.one_shot_bufferize %op",
        'apply_registered_pass "one-shot-bufferize" to %root',
    ],
)
def test_bufferizing_in_a_schedule(step):
    f = scheduled(
        """func.func @f(%a: tensor<2xi32>, %n: index) -> (tensor<2xi32>, tensor<2xi32>) {
          %zero = arith.constant 0 : index
          %five = arith.constant 5 : i32
          %b = arith.addi %a, %a : tensor<2xi32>
          %r = scf.index_switch %n -> tensor<2xi32>
            case 1 { scf.yield %b : tensor<2xi32> }
            default { scf.yield %a : tensor<2xi32> }
          %s = tensor.insert %five into %r[%zero] : tensor<2xi32>
          return %s, %b : tensor<2xi32>, tensor<2xi32>
        }""",
        "func.func",
        f"%done = transform.{step} : ({OP}) -> {OP}",
    )
    a = i32([1, 2])
    assert np.array_equal(f(a, 1), [[5, 4], [2, 4]])
    assert np.array_equal(f(a, 0), [[5, 2], [2, 4]])
    same(a, i32([1, 2]))


def test_outlining_a_loop_in_a_loop():
    steps = f"""{TILE}
      %u, %inner = transform.structured.tile_using_for %t tile_sizes [3] : ({OP}) -> ({OP}, {OP})
      %g, %call = transform.loop.outline %inner {{func_name = "inner"}} : ({OP}) -> ({OP}, {OP})"""
    same(scheduled(copy_through(), "linalg.generic", steps)(DIGITS, -DIGITS), DIGITS)


def test_masked_transfers_go_through_convert_vector_to_scf():
    steps = f"{TILE}\n transform.structured.vectorize %t vector_sizes [4] : {OP}"
    pipeline = f"{BUFFERIZE},convert-vector-to-scf,convert-vector-to-llvm,{LLVM}"
    f = scheduled(copy_through(), "linalg.generic", steps, pipeline=pipeline)
    same(f(DIGITS, -DIGITS), DIGITS)


def test_openmp_loop_with_a_loop_inside():
    pipeline = (
        f"{BUFFERIZE},convert-linalg-to-parallel-loops,"
        f"scf-parallel-loop-tiling{{parallel-loop-tile-sizes=4}},convert-scf-to-openmp,{LLVM}"
    )
    same(rt.compile(copy_through(), pipeline=pipeline)["f"](DIGITS, -DIGITS), DIGITS)


@pytest.mark.parametrize("name", PIPELINES)
def test_elements_that_an_op_skips_are_kept(name):
    f = rt.compile(copy_through(written="2 * i"), pipeline=PIPELINES[name])["f"]
    same(f(i32([-1, -2]), DIGITS[:5]), i32([-1, 1, -2, 3, 4]))


@pytest.mark.parametrize("name", PIPELINES)
def test_elementwise_ops_on_unranked_tensors(name):
    f = rt.compile(
        """func.func @f(%a: tensor<*xi32>, %b: tensor<*xi32>) -> tensor<*xi32> {
          %less = arith.cmpi slt, %a, %b : tensor<*xi32>
          %r = arith.select %less, %a, %b : tensor<*xi1>, tensor<*xi32>
          return %r : tensor<*xi32>
        }""",
        pipeline=PIPELINES[name],
    )["f"]
    for a in (DIGITS.reshape(2, 1, 5), i32(7), DIGITS[:0]):
        same(f(a, i32(9 - a)), i32(np.minimum(a, 9 - a)))
    with pytest.raises(rt.Error, match="mismatch"):
        f(DIGITS, DIGITS[:3])


@pytest.mark.parametrize("integer", ["i12", "i24", "i48", "i100"])
def test_vector_of_integers_that_memory_pads(compile_f, integer):
    f = compile_f(f"""func.func @f(%i: index) -> i8 {{
      %zero = arith.constant 0 : index
      %m = memref.alloc() : memref<4x{integer}>
      %v = arith.constant dense<[1, 2, 3, 4]> : vector<4x{integer}>
      vector.store %v, %m[%zero] : memref<4x{integer}>, vector<4x{integer}>
      %x = memref.load %m[%i] : memref<4x{integer}>
      %r = arith.trunci %x : {integer} to i8
      return %r : i8
    }}""")
    assert [f(i) for i in range(4)] == [1, 2, 3, 4]


def test_a_poison_index_does_not_remove_the_checks(compile_f):
    f = compile_f("""func.func @f(%m: memref<4xi32>, %x: i64) -> i32 {
      %far = arith.constant 70 : i64
      %poison = arith.shli %x, %far : i64
      %i = arith.index_cast %poison : i64 to index
      %r = memref.load %m[%i] : memref<4xi32>
      %never = arith.constant false
      cf.assert %never, "bounds held"
      return %r : i32
    }""")
    with pytest.raises(rt.Error, match="bounds"):
        f(DIGITS[:4], 1)


@pytest.mark.parametrize(("counter", "largest"), [("i8", 127), ("index", 2**63 - 1)])
def test_a_counter_that_would_wrap_around(compile_f, counter, largest):
    f = compile_f(f"""func.func @f(%from: {counter}, %to: {counter}, %step: {counter}) -> i32 {{
      %zero = arith.constant 0 : i32
      %one = arith.constant 1 : i32
      %r = scf.for %i = %from to %to step %step iter_args(%n = %zero) -> i32 : {counter} {{
        %m = arith.addi %n, %one : i32
        scf.yield %m : i32
      }}
      return %r : i32
    }}""")
    assert [f(0, 125, 7), f(0, 10, largest), f(5, 0, largest)] == [18, 1, 0]
    with pytest.raises(rt.Error, match="overflow"):
        f(1, 10, largest)


@pytest.mark.parametrize("name", PIPELINES)
def test_a_corner_of_a_dynamic_tensor_crosses_functions(name):
    f = rt.compile(
        """func.func private @middle(%x: tensor<?x?xi32>) -> i32 {
          %one = arith.constant 1 : index
          %r = tensor.extract %x[%one, %one] : tensor<?x?xi32>
          return %r : i32
        }
        func.func @f(%x: tensor<?x?xi32>, %n: index) -> (tensor<?x?xi32>, i32) {
          %r = tensor.extract_slice %x[0, 0] [%n, %n] [1, 1] : tensor<?x?xi32> to tensor<?x?xi32>
          %v = call @middle(%r) : (tensor<?x?xi32>) -> i32
          return %r, %v : tensor<?x?xi32>, i32
        }""",
        pipeline=PIPELINES[name],
    )["f"]
    x = DIGITS.reshape(2, 5)
    corner, middle = f(x, 2)
    same(corner, x[:2, :2])
    assert middle == x[1, 1]


@pytest.mark.parametrize("name", PIPELINES)
def test_a_slice_drops_the_right_one_of_two_unit_dimensions(name):
    f = rt.compile(
        """func.func @f(%x: tensor<?x?x?x?xi32>, %n: index, %step: index) -> tensor<?x?x?xi32> {
          %one = arith.constant 1 : index
          %r = tensor.extract_slice %x[1, 2, 0, 1] [%n, 1, %n, %one] [1, %step, %step, %step]
              : tensor<?x?x?x?xi32> to tensor<?x?x?xi32>
          return %r : tensor<?x?x?xi32>
        }""",
        pipeline=PIPELINES[name],
    )["f"]
    x = np.arange(120, dtype=np.int32).reshape(3, 4, 5, 2)
    same(f(x, 2, 3), x[1:3, 2, 0:4:3, 1:2])


def test_joining_and_padding_empty_tensors(compile_f):
    f = compile_f(
        """func.func @f(%x: tensor<3xi32>, %none: tensor<0xi32>, %k: i32)
            -> (tensor<3xi32>, tensor<0xi32>, tensor<2xi32>) {
          %a = tensor.concat dim(0) %x, %none : (tensor<3xi32>, tensor<0xi32>) -> tensor<3xi32>
          %b = tensor.concat dim(0) %none, %none : (tensor<0xi32>, tensor<0xi32>) -> tensor<0xi32>
          %c = tensor.pad %none low[2] high[0] {
          ^bb0(%i: index):
            tensor.yield %k : i32
          } : tensor<0xi32> to tensor<2xi32>
          return %a, %b, %c : tensor<3xi32>, tensor<0xi32>, tensor<2xi32>
        }"""
    )
    for result, expected in zip(f(DIGITS[:3], DIGITS[:0], 7), [[0, 1, 2], [], [7, 7]], strict=True):
        same(result, i32(expected))
