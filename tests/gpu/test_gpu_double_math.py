"""Our own f64 and complex functions, which stand for libm's on a GPU."""

import numpy as np
import pytest
from test_gpu_math import mapped

import test_complex
from test_math import BINARY, UNARY

pytestmark = pytest.mark.filterwarnings("ignore::RuntimeWarning")

SPECIAL = np.array([0, 5e-324, 2.3e-308, 0.5, 1, 1.5, 2, 3, 2.0**53 - 1, 1.79e308, np.inf, np.nan])
SPECIAL = np.concatenate([SPECIAL, -SPECIAL])
# The f64 that is nearest to a multiple of pi/2, and where results overflow or vanish.
HARD = [6381956970095103 * 2.0**797, 709.78, 710.47, 745.1, 1023.9, 1074.5, 26.6, 27.2]


def sweep(count):
    random = np.random.default_rng(0)
    magnitudes = [
        2 ** random.uniform(-1074, 1024, count),
        2 ** random.uniform(-8, 10, count),
        2 ** random.uniform(10, 64, count // 4),
        1 + random.choice([-1, 1], count // 4) * 2 ** random.uniform(-52, -1, count // 4),
        np.rint(2 ** random.uniform(0, 40, count // 4)) * (np.pi / 2),
        HARD,
    ]
    x = np.concatenate(magnitudes)
    return np.concatenate([SPECIAL, x, -x])


def inputs_of(name, count):
    x, random = sweep(count), np.random.default_rng(1)
    if name in UNARY:
        return [x]
    if name == "atan2":
        other = [random.permutation(x), x * random.uniform(-3, 3, x.size)]
    else:
        in_range = random.uniform(-1080, 1030, x.size) / np.log2(np.abs(x))
        other = [in_range, np.rint(in_range)]
    first, second = (grid.ravel() for grid in np.meshgrid(SPECIAL, SPECIAL))
    return [np.concatenate([x, x, first]), np.concatenate([*other, second])]


def ulp_errors(name, got, inputs):
    """Against libm in extended precision, or for erf and erfc in f64."""
    exact = (UNARY | BINARY)[name](*(x.astype(np.longdouble) for x in inputs))
    rounded = exact.astype(np.float64)
    errors = abs(got - exact) / np.spacing(abs(rounded))
    errors[got == rounded] = np.fmin(errors, 0.5)[got == rounded]
    errors[np.isnan(errors) | (np.signbit(got) != np.signbit(rounded))] = np.inf
    errors[np.isnan(got) & np.isnan(rounded)] = 0
    return errors


@pytest.fixture(scope="module")
def real(compile_for_gpu):
    return compile_for_gpu(
        "".join(mapped(f"math.{name}", "f64", 1 + (name in BINARY)) for name in UNARY | BINARY)
    )


def test_f64_functions_stay_within_4_ulp(real):
    for name in UNARY | BINARY:
        inputs = inputs_of(name, 2000)
        errors = ulp_errors(name, real[name](*inputs), inputs)
        assert errors.max() <= 4, (name, [x[errors.argmax()] for x in inputs])


def test_exact_cases_are_exact(real):
    n = np.arange(1.0, 23)
    for name, inputs, expected in [
        ("powf", [n, 0 * n + 3], n * n * n),
        ("cbrt", [n * n * n], n),
        ("exp2", [n], np.cumprod(0 * n + 2)),
        ("log2", [np.cumprod(0 * n + 2)], n),
        ("log10", [np.cumprod(0 * n + 10)], n),
    ]:
        assert real[name](*inputs).tolist() == expected.tolist(), name


@pytest.fixture(scope="module")
def complex_f64(compile_for_gpu):
    return compile_for_gpu(test_complex.source("f64"))


def test_complex_functions(complex_f64):
    for name in test_complex.ARITHMETIC:
        test_complex.check_ordinary_values(complex_f64, name, "f64")
    for name in test_complex.OF_WIDE_RANGE:
        test_complex.check_wide_range(complex_f64, name, "f64")
    test_complex.check_special_values(complex_f64, "f64")


def test_complex_functions_treat_zeros_and_infinities_as_c_does(complex_f64):
    parts = [0.0, -0.0, 2.0, -2.0, np.inf, -np.inf, np.nan]
    z = np.array([complex(re, im) for re in parts for im in parts])
    for name in ["exp", "log", "sqrt", "sin", "cos", "tan", "tanh"]:
        got, expected = (
            x.view(np.float64) for x in (complex_f64[name](z, z), getattr(np, name)(z))
        )
        # Beside a NaN, C leaves the sign of an infinity open.
        is_open = np.repeat(np.isnan(expected.reshape(-1, 2)).any(1), 2)
        got, expected = (np.where(is_open, abs(x), x) for x in (got, expected))
        np.testing.assert_allclose(got, expected, rtol=1e-15, err_msg=name)


def test_complex_f32_is_computed_on_the_device(compile_for_gpu):
    names = ["exp", "sqrt", "div"]
    module = compile_for_gpu(test_complex.source("f32", names))
    for name in names:
        test_complex.check_ordinary_values(module, name, "f32")
