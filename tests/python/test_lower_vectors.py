"""Vector ops that a user or a schedule wrote."""

import numpy as np
import pytest

import libruntime as rt
from lowering import INDICES, any_lowering

DTYPES = {"i1": np.bool_, "i32": np.int32, "f32": np.float32}
RANDOM = np.random.default_rng(0)


def shaped(kind, array):
    element = next(name for name, dtype in DTYPES.items() if dtype == array.dtype)
    return f"{kind}<{''.join(f'{size}x' for size in array.shape)}{element}>"


def transfer_indices(array):
    return ", ".join(["%c0"] * array.ndim)


def evaluate(body, inputs, like, **options):
    """Runs `body`, which makes the vector %r from the vectors %v0, %v1, ... of types $0, $1, ..."""
    reads = ""
    for n, x in enumerate(inputs):
        reads += f"""
          %pad{n} = ub.poison : {shaped("", x).split("x")[-1].strip("<>")}
          %v{n} = vector.transfer_read %m{n}[{transfer_indices(x)}], %pad{n}
              : {shaped("memref", x)}, {shaped("vector", x)}"""
        body = body.replace(f"${n}", shaped("vector", x))
    arguments = "".join(f"%m{n}: {shaped('memref', x)}, " for n, x in enumerate(inputs))
    source = f"""
    func.func @f({arguments} %out: {shaped("memref", like)}) {{ {INDICES} {reads}
      {body.replace("$r", shaped("vector", like))}
      vector.transfer_write %r, %out[{transfer_indices(like)}]
          : {shaped("vector", like)}, {shaped("memref", like)}
      return
    }}"""
    out = np.zeros_like(like)
    rt.compile(source, **options)["f"](*inputs, out)
    return out


A = RANDOM.integers(-9, 9, (3, 4)).astype(np.float32)
B = RANDOM.integers(-9, 9, (4, 5)).astype(np.float32)
C = RANDOM.integers(-9, 9, (3, 5)).astype(np.float32)
BITS = RANDOM.integers(0, 2, (3, 4)).astype(np.bool_)
MATMUL = """vector.contract {iterator_types = ["parallel", "parallel", "reduction"],
  indexing_maps = [affine_map<(i, j, k) -> (i, k)>, affine_map<(i, j, k) -> (k, j)>,
                   affine_map<(i, j, k) -> (i, j)>]} %v0, %v1, %v2 : $0, $1 into $r"""

CASES = {
    "contract": (f"%r = {MATMUL}", [A, B, C], A @ B + C),
    "masked contract": (
        f"""%n = arith.constant 9 : index
        %mask = vector.create_mask %n, %n, %c2 : vector<3x5x4xi1>
        %r = vector.mask %mask {{ {MATMUL} }} : vector<3x5x4xi1> -> $r""",
        [A, B, C],
        A[:, :2] @ B[:2] + C,
    ),
    "transpose": ("%r = vector.transpose %v0, [1, 0] : $0 to $r", [A], A.T.copy()),
    "booleans": ("%r = vector.transpose %v0, [1, 0] : $0 to $r", [BITS], BITS.T.copy()),
    "reshape": ("%r = vector.shape_cast %v0 : $0 to $r", [A], A.reshape(2, 3, 2)),
    "broadcast": ("%r = vector.broadcast %v0 : $0 to $r", [A[0]], np.tile(A[0], (2, 3, 1))),
    "fma": ("%r = vector.fma %v0, %v0, %v0 : $0", [A], A * A + A),
    "outer product": ("%r = vector.outerproduct %v0, %v1 : $0, $1", [A[0], B[0]], np.outer(A[0], B[0])),
    "multi reduction": (
        "%r = vector.multi_reduction <add>, %v0, %v1 [1] : $0 to $r",
        [A, C[0, :3]],
        A.sum(1) + C[0, :3],
    ),
    "scan": (
        """%r, %last = vector.scan <add>, %v0, %v1 {inclusive = true, reduction_dim = 0 : i64}
            : $0, $1""",
        [A, A[0] * 0],
        A.cumsum(0),
    ),
    "slice": (
        """%r = vector.extract_strided_slice %v0 {offsets = [1, 1], sizes = [2, 3], strides = [1, 1]}
            : $0 to $r""",
        [A],
        A[1:, 1:].copy(),
    ),
    "load": ("%r = vector.load %m0[%c1, %c2] : memref<3x4xi1>, $r", [BITS], BITS[1:, 2:].copy()),
    "masked load": (
        "%r = vector.maskedload %m0[%c0, %c0], %v1, %v2 : memref<3x4xf32>, $1, $r into $r",
        [A, BITS, -A],
        np.where(BITS, A, -A),
    ),
    "gather": (
        "%r = vector.gather %m0[%c0] [%v1], %v2, %v3 : memref<5xf32>, $1, $2, $r into $r",
        [B[0], np.int32(abs(A) % 5), BITS, A],
        np.where(BITS, B[0][np.int32(abs(A) % 5)], A),
    ),
    "padded transposing read": (
        """%r = vector.transfer_read %m0[%c1, %c2], %one {permutation_map = affine_map<(i, j) -> (j, i)>}
            : memref<3x4xf32>, $r""".replace("%r =", "%one = arith.constant 1.0 : f32\n%r ="),
        [A],
        np.pad(A[1:, 2:], ((0, 1), (0, 2)), constant_values=1).T.copy(),
    ),
    "rank 0": ("%r = arith.negf %v0 : $0", [A[0, 0, ...]], np.array(-A[0, 0])),
}  # fmt: skip


@any_lowering
@pytest.mark.parametrize(("body", "inputs", "expected"), CASES.values(), ids=CASES)
def test_vector_op(lowering, body, inputs, expected):
    np.testing.assert_array_equal(evaluate(body, inputs, expected, pipeline=lowering), expected)


@pytest.mark.parametrize("case", ["contract", "masked contract"])
def test_a_strict_contraction(case):
    body, inputs, expected = CASES[case]
    np.testing.assert_array_equal(evaluate(body, inputs, expected, strict_fp=True), expected)


@pytest.mark.parametrize(
    ("kind", "combine", "dtype", "sign"),
    [
        ("maximumf", np.maximum, np.float32, -1),
        ("minimumf", np.minimum, np.float32, 1),
        ("maxnumf", np.fmax, np.float32, -1),
        ("minnumf", np.fmin, np.float32, 1),
        ("mul", np.multiply, np.float32, 1),
        ("maxsi", np.maximum, np.int32, -1),
        ("minui", np.minimum, np.int32, 1),
        ("and", np.bitwise_and, np.int32, -1),
    ],
)
def test_masked_lanes_take_no_part(kind, combine, dtype, sign):
    x = (sign * (abs(A) + 2)).astype(dtype)
    start = np.full(3, sign * 64, dtype)
    body = f"""%r = vector.mask %v2 {{ vector.multi_reduction <{kind}>, %v0, %v1 [1] : $0 to $r }}
               : $2 -> $r"""
    expected = [
        combine.reduce(row[bits], initial=start[0]) for row, bits in zip(x, BITS, strict=True)
    ]
    assert evaluate(body, [x, start, BITS], start).tolist() == expected


def test_a_mask_bound_beyond_32_bits(compile_f):
    f = compile_f(f"""
    func.func @f(%n: index, %out: memref<4xi1>) {{ {INDICES}
      %mask = vector.create_mask %n : vector<4xi1>
      vector.store %mask, %out[%c0] : memref<4xi1>, vector<4xi1>
      return
    }}""")
    out = np.zeros(4, np.bool_)
    for bound in 2**32 + 1, -(2**32) + 1, 3, 0:
        f(bound, out)
        np.testing.assert_array_equal(out, np.arange(4) < bound)


def test_floats_are_computed_as_written():
    x = np.full(8, 1 + 2.0**-12, np.float32)
    body = "%p = arith.mulf %v0, %v0 : $0\n%r = arith.subf %p, %v1 : $0"
    assert not evaluate(body, [x, x * x], x).any()


def test_a_contraction_of_another_kind():
    body = f"%r = {MATMUL.replace('{iterator', '{kind = #vector.kind<maxnumf>, iterator')}"
    expected = np.maximum((A[:, :, None] * B).max(1), C)
    np.testing.assert_array_equal(evaluate(body, [A, B, C], C), expected)


def test_a_contraction_into_a_wider_type():
    body = f"""%a = arith.trunci %v0 : $0 to vector<3x4xi8>
               %b = arith.trunci %v1 : $1 to vector<4x5xi8>
               %r = {MATMUL.replace("%v0, %v1, %v2 : $0, $1", "%a, %b, %v2 : vector<3x4xi8>, vector<4x5xi8>")}"""
    a, b, c = np.int32(A * 10), np.int32(B * 10), np.int32(C)
    np.testing.assert_array_equal(evaluate(body, [a, b, c], c), a @ b + c)


def test_dynamic_positions(compile_f):
    f = compile_f(f"""
    func.func @f(%m: memref<2x3x4xf32>, %i: index, %j: index) {{ {INDICES}
      %v = vector.load %m[%c0, %c0, %c0] : memref<2x3x4xf32>, vector<2x3x4xf32>
      %x = vector.extract %v[1, %j, %i] : f32 from vector<2x3x4xf32>
      %row = vector.extract %v[%i, 0] : vector<4xf32> from vector<2x3x4xf32>
      %u = vector.insert %x, %v[%i, %j, %j] : f32 into vector<2x3x4xf32>
      %w = vector.insert %row, %u[0, %j] : vector<4xf32> into vector<2x3x4xf32>
      vector.store %w, %m[%c0, %c0, %c0] : memref<2x3x4xf32>, vector<2x3x4xf32>
      return
    }}""")
    m = np.arange(24, dtype=np.float32).reshape(2, 3, 4)
    expected = m.copy()
    expected[1, 2, 2], expected[0, 2] = m[1, 2, 1], m[1, 0]
    f(m, 1, 2)
    np.testing.assert_array_equal(m, expected)


def test_gather_and_scatter_through_a_stride(compile_f):
    view = "memref<?xf32, strided<[?], offset: ?>>"
    types = f"{view}, vector<2xi32>, vector<2xi1>, vector<2xf32>"
    f = compile_f(f"""
    func.func @f(%m: {view}) {{ {INDICES}
      %all = arith.constant dense<true> : vector<2xi1>
      %at = arith.constant dense<[3, 0]> : vector<2xi32>
      %zero = arith.constant dense<0.0> : vector<2xf32>
      %v = vector.gather %m[%c1] [%at], %all, %zero : {types} into vector<2xf32>
      vector.scatter %m[%c0] [%at], %all, %v : {types}
      return
    }}""")
    m = np.arange(10, dtype=np.float32)[::-2]
    f(m)
    assert m.tolist() == [7, 7, 5, 1, 1]
