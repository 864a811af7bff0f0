"""Text and bytecode as other versions of MLIR wrote them; other_versions/save.py made the files."""

import functools
from pathlib import Path

import numpy as np
import pytest
from numpy.testing import assert_array_equal

import libruntime as rt

SAVED = sorted((Path(__file__).parent / "other_versions" / "saved").iterdir())
compiled = functools.cache(rt.compile)


def saved_until(version):
    files = [path for path in SAVED if int(path.name[:2]) <= version]
    return pytest.mark.parametrize("path", files, ids=lambda path: path.name)


def numbers(*shape, dtype=np.float32):
    return np.random.default_rng(shape).integers(-9, 10, shape).astype(dtype)


@saved_until(99)
def test_ops_that_every_version_has(path):
    module = compiled(path)
    assert module["scalars"](True, 3.0, 0) == 6
    assert module["scalars"](False, 3.0, -1) == 1.5 + 255

    source, out = np.arange(16, dtype=np.float32)[::-2], np.arange(8, dtype=np.float32)
    module["buffers"](source, out)
    assert_array_equal(out, [4, 5, 6, 7, 4, 5, source[6], 7])

    a, b, c = numbers(2, 3, 4), numbers(2, 4, 5), numbers(2, 3, 5)
    each, total = module["products"](a, b, c)
    assert_array_equal(each, c + a @ b)
    assert_array_equal(total, c[0] + (a @ b).sum(0))

    square, line = numbers(2, 2), numbers(3)
    mapped, contracted = module["maps"](square, line)
    assert_array_equal(mapped, square.T + np.outer(line[::2], [1, 2]))
    assert_array_equal(contracted, square @ square + square)

    assert_array_equal(module["mask"](), np.arange(105).reshape(7, 15) % 3 == 0)


@pytest.mark.parametrize(
    "path", [path for path in SAVED if path.name[:2] == "24"], ids=lambda path: path.name
)
def test_ops_of_torch_mlir(path):
    scan, scatter, sort, top, attention = compiled(path)["tm_tensor"](
        [3, 1, 4, 2], [[0], [0], [3], [1]]
    )
    assert_array_equal(scan, [10, 13, 14, 18])
    assert_array_equal(scatter, [7, 3, 4, 6])
    assert_array_equal(sort, [1, 2, 3, 4])
    assert_array_equal(top, [2, 0])
    assert_array_equal(attention, [[[3.5, 1.5], [3.5, 1.5]]])


@saved_until(21)
def test_ops_of_mlir_21(path):
    module = compiled(path)
    a, b, c = (
        numbers(4, 3, dtype=np.int8),
        numbers(3, 4, dtype=np.int8),
        numbers(3, 3, dtype=np.int32),
    )
    x, y = module["transposed"](a, b, c)
    unsigned = b.view(np.uint8).astype(np.int32)
    assert_array_equal(x, c + a.T.astype(np.int32) @ a)
    assert_array_equal(y, c + unsigned @ unsigned.T)

    a, x, y = numbers(2, 4, 3), np.zeros((2, 3, 3), np.float32), np.zeros((2, 4, 4), np.float32)
    module["batches"](a, x, y)
    assert_array_equal(x, a.swapaxes(1, 2) @ a)
    assert_array_equal(y, a @ a.swapaxes(1, 2))

    a, b = np.float32([1, 2, 3, 4]), numbers(4)
    assert_array_equal(module["map"](a, b), a * a - b)

    module["lanes"](a, 2, 1)
    matrix = np.float32([3, 9, 3, 3]).reshape(2, 2, order="F")
    assert_array_equal(a, (matrix.T @ matrix).ravel(order="F"))


@saved_until(20)
def test_ops_of_mlir_20(path):
    module = compiled(path)
    n, a = np.int32([-1, 2, -3, 4]), np.float32([-2, -1, 1, 2])
    x, y = module["elemwise"](n, a, 0.5)
    assert_array_equal(x, abs(n))
    assert_array_equal(y, np.maximum(a, 0.5) + a)

    a = np.arange(6, dtype=np.float32)
    packed, unpacked, second = module["relayout"](a)
    assert_array_equal(packed, [[0, 1, 2, 3], [4, 5, -1, -1]])
    assert_array_equal(unpacked, a)
    assert second == 1


PAYLOAD = """func.func @f(%v: tensor<8xi32>) -> tensor<8xi32> {
  %r = linalg.add ins(%v, %v : tensor<8xi32>, tensor<8xi32>) outs(%v : tensor<8xi32>) -> tensor<8xi32>
  return %r : tensor<8xi32>
}"""
FUSE = "%tiled, %loop = transform.structured.fuse %add SIZES : (!op) -> (!op, !op)"


@pytest.mark.parametrize(
    ("step", "expected"),
    [
        (FUSE.replace("SIZES", "[2]"), "tensor<2xi32>"),
        (FUSE.replace("SIZES", "[2] interchange [0] apply_cleanup = true"), "tensor<2xi32>"),
        (FUSE.replace("SIZES", "{tile_sizes = [2], tile_interchange = [0]}"), "tensor<2xi32>"),
        (
            """%r = transform.apply_registered_pass "one-shot-bufferize" to %root
                {options = "bufferize-function-boundaries function-boundary-type-conversion=identity-layout-map"}
                : (!op) -> !op""",
            "@f(%arg0: memref<8xi32>",
        ),
    ],
    ids=lambda _: "",
)
def test_older_schedule_syntax(step, expected):
    schedule = f"""!op = !transform.any_op
    transform.named_sequence @__transform_main(%root: !op) {{
      %add = transform.structured.match ops{{["linalg.add"]}} in %root : (!op) -> !op
      {step}
      transform.yield
    }}"""
    assert expected in rt.dump(PAYLOAD, "schedule", schedule=schedule)
    v = np.arange(8, dtype=np.int32)
    assert_array_equal(rt.compile(PAYLOAD, schedule=schedule)["f"](v), 2 * v)


def test_newer_hint_is_dropped():
    source = """func.func @f(%x: i8) -> i32 {
      %r = arith.extui %x nneg : i8 to i32
      return %r : i32
    }"""
    assert rt.compile(source)["f"](5) == 5


def test_unreadable_bytecode_names_its_version():
    with pytest.raises(rt.Error, match="bytecode of MLIR 20.*as text"):
        rt.compile(next(path for path in SAVED if path.name == "20.mlirbc").read_bytes()[:-20])


@pytest.mark.parametrize(
    "op",
    [
        "linalg.elemwise_unary ins(%m : memref<2xi32>) outs(%m : memref<2xi32>)",
        "linalg.elemwise_binary ins(%m : memref<2xi32>) outs(%m : memref<2xi32>)",
        "linalg.elemwise_binary {fun = #linalg.binary_fn<powf>}"
        " ins(%m, %m : memref<2xi32>, memref<2xi32>) outs(%m : memref<2xi32>)",
        "linalg.matmul_transpose_a ins(%m, %m : memref<2xi32>, memref<2xi32>) outs(%m : memref<2xi32>)",
    ],
)
def test_wrong_use_of_an_older_op_is_an_error(op):
    with pytest.raises(rt.Error, match=":2:1: error") as caught:
        rt.compile(f"func.func @f(%m: memref<2xi32>) {{\n{op}\nreturn }}")
    assert caught.value.code == rt.Code.COMPILE
