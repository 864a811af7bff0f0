"""Each file of tests/faults gives the outcome that its header states, under every pipeline.

Where a header allows either the value or an error, the value is required.
"""

import itertools
import math

import numpy as np
import pytest

import libruntime as rt
from helpers import TESTS, f32, i32, same

BUFFERIZE = "one-shot-bufferize{bufferize-function-boundaries function-boundary-type-conversion=identity-layout-map}"
STACK = "scf-forall-to-for,func.func(buffer-loop-hoisting,promote-buffers-to-stack{max-alloc-size-in-bytes=8192})"
SPARSE = "linalg-generalize-named-ops,sparsification-and-bufferization,sparse-storage-specifier-to-llvm,expand-realloc{emit-deallocs=false}"
FREE = "buffer-deallocation-pipeline,convert-bufferization-to-memref"
LOOPS = "scf-forall-to-for,convert-linalg-to-loops"
LLVM = "func.func(llvm-request-c-wrappers),expand-strided-metadata,lower-affine,convert-scf-to-cf,convert-to-llvm,reconcile-unrealized-casts"
PIPELINES = {
    "default": "default",
    "reference": "reference",
    "stock": f"builtin.module({BUFFERIZE},{FREE},{LOOPS},{LLVM})",
    "stock-stack": f"builtin.module({BUFFERIZE},{STACK},{FREE},{LOOPS},{LLVM})",
    "stock-sparse": f"builtin.module({SPARSE},{FREE},{LOOPS},{LLVM})",
}


@pytest.fixture(params=PIPELINES)
def build(request):
    """Compiles the file that the test is named after."""
    path = TESTS / "faults" / f"{request.node.originalname.removeprefix('test_')}.mlir"
    pipeline = PIPELINES[request.param]
    if "memref.dealloc" in path.read_text():
        pipeline = pipeline.replace(f"{FREE},", "")  # it refuses input that frees its own memory
    return lambda **options: rt.compile(path, pipeline=pipeline, **options)["f"]


@pytest.fixture
def f(build):
    return build()


def fails(pattern):
    """The message must match apart from the file's name, which often has the same words."""
    return pytest.raises(rt.Error, match=rf"(?i)(?:{pattern})(?!\w*\.mlir)")


def test_every_file_has_a_test():
    files = {f"test_{path.stem}" for path in (TESTS / "faults").glob("*.mlir")}
    assert files and files <= set(globals())


def test_alloca_in_loop(f):
    assert f(10, 3) == 45
    assert f(1_000_000, 3, max_call_memory=1 << 20) == 499_999_500_000


def test_assert_fails(f):
    with fails("count must not be negative"):
        f(-1)
    assert f(3) == 3


def test_big_alloca(f):
    assert f(7, 5) == 7


def test_bool_vector_read(f):
    assert f(np.array([1, 1, 0, 1, 0, 0, 1, 1], bool)) == 5


def test_complex_abs_range(f):
    for arguments in [(3.0, -4.0, 1.0), (3e25, -4e25, 1e25), (-3e-25, 4e-25, 1e-25)]:
        assert f(*arguments) == pytest.approx(5, rel=4 * 2**-23)
    assert f(0.0, 0.0, 1.0) == 0


def test_deep_recursion(f):
    with fails("recursion|stack"):
        f(-1)
    assert (f(0), f(3)) == (1, 15)


def test_expand_two_dynamic_sizes(f):
    x = i32([1, 2, 3, 4, 5, 6])
    same(f(x, 2, 3), x.reshape(2, 3))
    for rows, columns in [(4, 2), (-2, -3)]:
        with fails("size|shape|dimension"):
            f(x, rows, columns)
    same(f(x, 3, 2), x.reshape(3, 2))


def test_function_named_like_libm(f):
    assert f(0.0, 3.0) == (1.0, 6.0)


def test_huge_allocation(f):
    for count in [2**50, 2**61 + 1, -1]:
        with fails("alloc|size"):
            f(count)
    same(f(3), np.ones(3))


def test_int_division(f):
    with fails("division by zero"):
        f(1, 0)
    with fails("overflow"):
        f(-(2**31), -1)
    assert f(-7, 2) == -3


def test_invalid_exp_on_integers(build):
    with fails(r"pars|linalg\.elementwise"):
        build()


def test_load_out_of_bounds(f):
    for index in [3, -1, 2**40]:
        with fails(f"{index} is out of bounds"):
            f(i32([10, 20, 30]), index)
    assert f(i32([10, 20, 30]), 2) == 30


def test_loop_rotates_tensors(f):
    a, b = np.array([0, 2, -1]), np.array([1, 1, 5])
    same(np.array(f(a, b, 0)), [[0, 2, -1], [1, 1, 5]])
    same(np.array(f(a, b, 1)), [[1, 1, 5], [1, 3, 4]])
    same(np.array(f(a, b, 10)), [[55, 123, 241], [89, 199, 390]])


def test_map_reads_destination(f):
    same(np.array(f(i32([1, 2, 3]), i32([10, 20, 30]))), i32([[21, 42, 63], [20, 40, 60]]))


def test_masked_max_negative(f):
    assert f(f32([-4, -2, -8, 100]), 3) == -2
    assert math.isnan(f(f32([-4, math.nan, -8, 100]), 3))


def test_matmul_dim_mismatch(f):
    for a, b in [([[1, 2]], [[3], [4], [5]]), ([[1, 2, 3]], [[3], [4]])]:
        with fails("dimension"):
            f(f32(a), f32(b), f32([[0]]))
    same(f(f32([[1, 2]]), f32([[3], [4]]), f32([[0]])), f32([[11]]))


def test_mixed_results(f):
    positive, square, index, tensor, empty = f(1 + 2j, np.array(5))
    assert positive is True and (square, index) == (-3 + 4j, 5)
    same(tensor, np.array(5))
    same(empty, np.empty((0, 3), np.float32))


def test_narrow_floats(f):
    assert f(1.01171875) == (1.015625, 1.01171875)


def test_result_ownership(f):
    x = i32([1, 2])
    for order in itertools.permutations(range(4)):
        results = list(f(x))
        same(np.array(results), i32([[7, 8], [1, 2], [2, 4], [2, 4]]))
        assert not any(np.shares_memory(*pair) for pair in itertools.combinations([x, *results], 2))
        for i in order:
            results[i][:] = -1
            results[i] = None
    same(x, i32([1, 2]))


def test_scalable_vector(build):
    with fails("scalable|code generation"):
        build()


def test_schedule_vector_too_short(f):
    assert f(i32([1, 2, 3])) == 6
    # The one exception: the schedule's vector cannot hold the data, and a schedule is kept as it is.
    try:
        assert f(i32([1, 2, 3, 4, 5, 6])) == 21
    except rt.Error as error:
        assert "vector size" in str(error)


@pytest.mark.filterwarnings("ignore:.*nothing is tiled")
def test_schedule_zero_tiles(f):
    same(f(i32([1, 2, 3])), i32([2, 4, 6]))


def test_softmax_named_op(f):
    same(f(f32([3] * 4)), f32([0.25] * 4))


def test_store_to_constant(build):
    with fails("@table"):
        build()(1, 9)


def test_strided_copy(f):
    same(f(i32([1, 2, 3, 4, 5, 6])), i32([1, 3, 5]))


def test_temporary_in_loop(f):
    assert f(1000, 5, max_call_memory=1 << 16) == 499_500


def test_tensor_argument_unchanged(f):
    x = i32([1, 2, 3])
    same(f(x), i32([9, 2, 3]))
    same(x, i32([1, 2, 3]))


def test_unresolved_symbol(build):
    with fails("host_scale"):
        build()
    assert build(imports={"host_scale": lambda x: 2 * x})(1.5) == 3


def test_view_argument(f):
    storage = i32([1, 2, 4, 8, 16, 32])
    assert [f(storage[::2]), f(storage[3:]), f(storage[:2:-1]), f(storage[:0])] == [21, 56, 56, 0]
