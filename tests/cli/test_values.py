"""How `rt run` reads, saves and prints values. NumPy is the oracle."""

import io
from pathlib import Path

import ml_dtypes
import numpy as np
import pytest

TYPES = {
    "i1": np.bool_,
    "i8": np.int8,
    "i16": np.int16,
    "i32": np.int32,
    "i64": np.int64,
    "ui8": np.uint8,
    "ui16": np.uint16,
    "ui32": np.uint32,
    "ui64": np.uint64,
    "f16": np.float16,
    "f32": np.float32,
    "f64": np.float64,
    "complex<f32>": np.complex64,
    "complex<f64>": np.complex128,
}
FLOATS = ["f16", "f32", "f64"]


def sample(name, shape, seed=0):
    dtype, generator = np.dtype(TYPES[name]), np.random.default_rng(seed)
    if dtype.kind in "iu":
        limits = np.iinfo(dtype)
        return np.asarray(generator.integers(limits.min, limits.max, shape, dtype, endpoint=True))
    numbers = np.asarray(generator.normal(size=shape))
    if dtype.kind == "c":
        numbers = numbers + 1j * generator.normal(size=shape)
    return np.asarray(numbers > 0 if dtype.kind == "b" else numbers, dtype)


def npy(array, **options):
    stream = io.BytesIO()
    np.lib.format.write_array(stream, array, **options)
    return stream.getvalue()


def with_header(header, data=b""):
    return b"\x93NUMPY\x01\x00" + len(header).to_bytes(2, "little") + header.encode() + data


@pytest.fixture
def echo(rt, identity):
    """The array that a function gets for this ARG."""

    def echo(type, *words, stdin=b""):
        rt("run", identity(type), *words, "-o", "out.npy", stdin=stdin)
        return np.load("out.npy")

    return echo


def assert_same(actual, expected):
    np.testing.assert_array_equal(actual, expected, strict=True)


@pytest.mark.parametrize("name", TYPES)
def test_npy_in_every_order_and_shape(echo, name):
    for shape in [(), (5,), (2, 3, 4), (3, 0, 2)]:
        array = sample(name, shape)
        swapped = array.astype(array.dtype.newbyteorder(">"))
        for saved in [array, swapped, swapped.copy(order="F")]:
            assert_same(echo(f"tensor<*x{name}>", "-", stdin=npy(saved)), array)


@pytest.mark.parametrize("version", [(1, 0), (2, 0), (3, 0)])
def test_npy_versions(echo, version):
    array = sample("f32", (2, 3))
    assert_same(echo("tensor<*xf32>", "-", stdin=npy(array, version=version)), array)


def test_npy_from_other_writers(echo):
    header = '{"shape":(2L,1L),"fortran_order":False,"descr":"=i2"}'
    array = echo("tensor<*xi16>", "-", stdin=with_header(header, b"\1\0\xff\xff"))
    assert_same(array, np.int16([[1], [-1]]))


def test_npy_bools_other_than_one_are_true(echo):
    saved = np.uint8([0, 1, 2, 255]).view(bool)
    assert echo("tensor<*xi1>", "-", stdin=npy(saved)).view(np.uint8).tolist() == [0, 1, 1, 1]


def test_npy_bf16(echo):
    array = np.array([[1.5, -3e38], [1e-40, 0.1]], ml_dtypes.bfloat16)
    assert_same(echo("tensor<*xbf16>", "-", stdin=npy(array)).view(array.dtype), array)


def test_npy_as_a_scalar_and_under_any_name(echo):
    Path("scalar").write_bytes(npy(np.array(7, np.int32)))
    assert_same(echo("i32", "scalar"), np.int32(7))


def test_a_literal_in_a_file(echo):
    assert_same(echo("i32", "-", stdin=b"7\n"), np.int32(7))
    Path("x.json").write_text("[\r\n [1, 2.5],\r\n [NaN, -Infinity]\r\n]\r\n", "utf-8-sig")
    assert_same(echo("tensor<?x2xf32>", "x.json"), np.float32([[1, 2.5], [np.nan, -np.inf]]))


def test_what_is_printed_can_be_piped_back(rt, identity, echo):
    array = sample("i16", (2, 3, 40))
    printed = rt.run("run", identity("tensor<*xi16>"), "-", stdin=npy(array)).stdout
    assert_same(echo("tensor<*xi16>", "-", stdin=printed), array)
    cut = str(np.arange(2000.0)).encode()
    assert "'...'" in rt.fails(5, "run", identity("tensor<*xf32>"), "-", stdin=cut)


GOOD = npy(np.zeros(4, np.float32))
HEADER = "{'descr': '<f4', 'fortran_order': False, 'shape': %s}"


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        (b"", "empty"),
        (b"1,2,3\n4,5,6\n", "not a .npy file"),
        (b"PK\3\4 and more", "truncated or damaged"),
        (GOOD[:4], "truncated"),
        (GOOD[:40], "truncated"),
        (GOOD[:-1], "16 bytes of data, and there are 15"),
        (GOOD + GOOD, "several arrays"),
        (GOOD[:6] + b"\x09" + GOOD[7:], "version 9"),
        (npy(np.array([{}])), "Python objects"),
        (npy(np.array(["text"])), "strings"),
        (npy(np.zeros(2, "M8[s]")), "dates"),
        (npy(np.zeros(2, [("x", "f4")])), "named fields"),
        (npy(np.zeros(2, np.longdouble)), "<f16"),
        (with_header("{'descr': '<f4'}"), "lacks"),
        (with_header(HEADER % "(-1,)"), "damaged at '-1"),
        (with_header(HEADER % f"({2**40}, {2**40})"), "overflows"),
        (with_header(HEADER % f"({2**40},)"), "truncated"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_bad_npy(rt, identity, content, cause):
    Path("x.npy").write_bytes(content)
    message = rt.fails(5, "run", identity("tensor<*xf32>"), "x.npy")
    assert "argument 0" in message
    assert "x.npy" in message
    assert cause in message


@pytest.mark.parametrize(
    ("type", "literal", "expected"),
    [
        ("i32", "-7", np.int32(-7)),
        ("i32", "+0x1F", np.int32(31)),
        ("i8", "255", np.int8(-1)),
        ("si8", "-128", np.int8(-128)),
        ("index", str(-(2**63)), np.int64(-(2**63))),
        ("ui64", str(2**64 - 1), np.uint64(2**64 - 1)),
        ("i1", "true", np.True_),
        ("f32", "-.5e1", np.float32(-5)),
        ("f32", "-inf", np.float32("-inf")),
        ("f32", "-NaN", np.float32("nan")),
        ("f32", "1e-45", np.float32(1e-45)),
        ("f32", "1.00000005960464477540", np.nextafter(np.float32(1), np.float32(2))),
        ("f64", "0.1", np.float64(0.1)),
        ("complex<f32>", "-1.5-2j", np.complex64(-1.5 - 2j)),
        ("complex<f32>", "1e+2j", np.complex64(100j)),
        ("complex<f32>", "complex(1.0, 2.0)", np.complex64(1 + 2j)),
        ("tensor<*xcomplex<f64>>", "[(1, 2), (3+4j), 5]", np.array([1 + 2j, 3 + 4j, 5])),
        ("tensor<*xi32>", "5", np.int32(5)),
        ("tensor<*xi32>", " [ [1, -2],\n[3, 4,] ] ", np.int32([[1, -2], [3, 4]])),
        ("tensor<*xi32>", "i32([1,2])", np.int32([1, 2])),
        ("tensor<*xf32>", "[[1.  2.5]\n [3.  nan]]", np.float32([[1, 2.5], [3, np.nan]])),
        ("tensor<*xi1>", "[True, false, 1]", np.array([True, False, True])),
        ("tensor<*xi32>", "[[], []]", np.zeros((2, 0), np.int32)),
        ("tensor<?x3xi32>", "[]", np.zeros((0, 3), np.int32)),
        ("tensor<?x3xi32>", "ones:2x3", np.ones((2, 3), np.int32)),
        ("tensor<2xf32>", "zeros", np.zeros(2, np.float32)),
    ],
)
def test_literal(echo, type, literal, expected):
    assert_same(echo(type, literal), expected)


@pytest.mark.parametrize(("name", "dtype"), [("f16", np.float16), ("bf16", ml_dtypes.bfloat16)])
def test_literals_round_to_narrow_floats(echo, name, dtype):
    top = np.array(np.inf, dtype).view(np.uint16)
    low = np.r_[0:40, 40 : top - 1 : 61, top - 2].astype(np.uint16)
    below, above = (bits.view(dtype).astype(float) for bits in (low, low + 1))
    numbers = np.concatenate([below, -(below + above) / 2, (below + 3 * above) / 4])
    actual = echo(f"tensor<*x{name}>", numbers.tolist())
    assert_same(actual.view(np.uint16), numbers.astype(dtype).view(np.uint16))


@pytest.mark.parametrize(
    ("type", "literal", "cause"),
    [
        ("i8", "256", "out of range for i8 (-128 to 255)"),
        ("i8", "-129", "out of range"),
        ("si8", "128", "(-128 to 127)"),
        ("ui64", "-1", "out of range"),
        ("ui64", str(2**64), "out of range"),
        ("i32", "1.5", "not an integer"),
        ("i32", "", "expected a number"),
        ("i1", "2", "not true, false"),
        ("f32", "1e39", "out of range for f32"),
        ("f64", "1e999", "out of range"),
        ("tensor<*xf16>", "65520", "out of range for f16"),
        ("f32", "1,5", "at ',5'"),
        ("f32", "2j", "not a number"),
        ("f32", "[1]", "argument 0"),
        ("tensor<*xi32>", "[[1], [2, 3]]", "ragged"),
        ("tensor<*xi32>", "[[1], 2]", "ragged"),
        ("tensor<*xi32>", "[1, [2]]", "ragged"),
        ("tensor<*xi32>", "[[], [[]]]", "ragged"),
        ("tensor<*xi32>", "[1, 2", "']' at the end"),
        ("tensor<*xi32>", "[1,,2]", "expected a number"),
        pytest.param("tensor<*xi32>", "[" * 100_000, "nested", id="deep"),
        ("tensor<*xi32>", "f32([1])", "f32"),
        ("tensor<*xi32>", "random", "random:2x3xf32"),
        ("tensor<*xi32>", "randon:3", "did you mean 'random'"),
        ("tensor<*xi32>", "random:2xf33", "not a shape and type"),
        ("tensor<*xi32>", "random:2:5..1", "not a range"),
    ],
)
def test_bad_literal(rt, identity, type, literal, cause):
    assert cause in rt.fails(2, "run", identity(type), literal)


def test_random(echo):
    first = echo("tensor<*xf32>", "random:50x40xf32")
    assert (first.shape, first.dtype) == ((50, 40), np.float32)
    assert -1 <= first.min() < -0.9 < 0.9 < first.max() <= 1
    assert_same(echo("tensor<50x40xf32>", "random"), first)
    assert (echo("tensor<*xf32>", "random:50x40", "--seed", 1) != first).all()
    assert set(echo("tensor<*xi32>", "random:500:-2..3")) == set(range(-2, 4))
    assert set(echo("tensor<*xi1>", "random:100")) == {False, True}


def test_random_arguments_differ(rt, write):
    source = "func.func @f(%a: f64, %b: f64) -> (f64, f64) { return %a, %b : f64, f64 }"
    first, second = rt("run", write(source), "random", "random").split()
    assert first != second


@pytest.mark.parametrize("shape", [f"{2**40}x{2**40}", str(2**60)])
def test_random_too_large(rt, identity, shape):
    rt.fails(6, "run", identity("tensor<*xf32>"), f"random:{shape}")


def assert_prints_as_numpy(rt, identity, name, array):
    assert rt("run", identity(f"tensor<*x{name}>"), "-", stdin=npy(array)) == f"{array!s}\n"


@pytest.mark.parametrize("name", TYPES)
def test_layout_of_printed_arrays(rt, identity, name):
    for shape in [(), (1,), (40,), (0, 2), (3, 30), (2, 2, 1, 3), (1001,), (7, 6, 30)]:
        assert_prints_as_numpy(rt, identity, name, sample(name, shape))


SPECIAL = [
    [0, -0.0, 1, 20],
    [0.1, 0.25, 100],
    [0.1, 0.25, 101],
    [1e-4, 1e-3],
    [9e-5, 1e-3],
    [999, 2],
    [1000, 2048],
    [np.nan, 1],
    [-np.inf, 1e-7, 1.5],
    [np.nan, np.inf],
    [999_999, 5e5],
    [1e6, 1.5e6],
    [1e8, 1e7],
    [1e-300, 1 / 3, 1e30],
    [0.999999999, 2 / 3],
    [5e-324, 1e-45, 6e-8, 0.015625],
]


@pytest.mark.filterwarnings("ignore:overflow")
@pytest.mark.parametrize("name", [*FLOATS, "complex<f32>"])
def test_notation_of_printed_floats(rt, identity, name):
    for numbers in SPECIAL:
        array = np.array(numbers).astype(TYPES[name])
        if name not in FLOATS:
            array.imag = array.real[::-1]
        assert_prints_as_numpy(rt, identity, name, array)
    for number in [0, -0.0, 3, 0.1, 1e-4, 1e-5, 999, 1000, 1e6, 1e15, 1e16, np.nan, -np.inf]:
        assert_prints_as_numpy(rt, identity, name, np.array(number).astype(TYPES[name])[()])


@pytest.mark.filterwarnings("ignore:overflow")
@pytest.mark.parametrize("name", [*FLOATS, "complex<f32>", "complex<f64>"])
def test_random_floats_print_as_numpy(rt, write, name):
    generator = np.random.default_rng(1)

    def numbers(shape):
        spread = generator.choice([0, 1, 4, 30])
        exponents = generator.integers(-6, 10) + generator.uniform(-spread, spread, shape)
        digits = np.round(generator.normal(size=shape), generator.choice([0, 1, 3, 17]))
        values = digits * 10.0 ** np.round(exponents)
        odd = generator.choice([np.nan, np.inf, -np.inf, -0.0], shape)
        return np.where(generator.random(shape) < 0.03, odd, values)

    arrays = []
    for i in range(100):
        shape = tuple(generator.integers(1, 14, generator.integers(0, 4)))
        arrays.append(numbers(shape).astype(TYPES[name]))
        if name not in FLOATS:
            arrays[-1].imag = numbers(shape)
        np.save(f"{i}.npy", arrays[-1])
    types = [f"tensor<{'?x' * array.ndim}{name}>" for array in arrays]
    names = [f"%x{i}" for i in range(len(arrays))]
    arguments = ", ".join(map(": ".join, zip(names, types, strict=True)))
    types = ", ".join(types)
    source = f"func.func @f({arguments}) -> ({types}) {{ return {', '.join(names)} : {types} }}"
    printed = rt("run", write(source), "-O0", *(f"{i}.npy" for i in range(len(arrays))))
    assert printed == "".join(f"{array[()]!s}\n" for array in arrays)
