"""Fits the polynomials of the f32 math functions, and prints coefficients.h.

python fit_coefficients.py | clang-format-22 > coefficients.h
"""

import math
from collections.abc import Callable

import numpy as np
from numpy.typing import NDArray

Array = NDArray[np.float64]
Function = Callable[[Array], Array]

erf = np.vectorize(math.erf)
erfc = np.vectorize(math.erfc)


def fit(
    name: str,
    meaning: str,
    degree: int,
    interval: tuple[float, float],
    target: Function,
    weight: Function,
    single: bool = True,
) -> None:
    """Minimizes the largest weighted error by Lawson's iteration.

    With `single`, each coefficient in turn is rounded to f32 and the higher ones make up for it.
    """
    low, high = interval
    x = (low + high) / 2 + (high - low) / 2 * np.cos(np.pi * (np.arange(2000) + 0.5) / 2000)
    basis = np.vander(x, degree + 1, increasing=True) * weight(x)[:, None]
    rest = target(x) * weight(x)
    coefficients = []
    for first in range(degree + 1):
        emphasis = np.ones_like(x)
        for _ in range(60):
            root = np.sqrt(emphasis)
            free = np.linalg.lstsq(basis[:, first:] * root[:, None], rest * root, rcond=None)[0]
            emphasis *= np.abs(basis[:, first:] @ free - rest) + 1e-30
            emphasis /= emphasis.sum()
        coefficients.append(float(np.float32(free[0]) if single else free[0]))
        rest = rest - coefficients[-1] * basis[:, first]
    digits = ", ".join(f"{c:.{9 if single else 15}g}" for c in coefficients)
    print(f"/// {meaning} on [{low:.3g}, {high:.3g}], to {np.abs(rest).max():.1e}.")
    print(f"inline constexpr std::array k{name}{{{digits}}};\n")


def main() -> None:
    print("// Made by fit_coefficients.py. Each P lists its constant term first.")
    print("#pragma once\n\n#include <array>\n\nnamespace rt::coefficients {\n")
    octave = (-0.3467, 0.3467)
    quadrant = (0.0, 0.8**2)
    sqrt = np.sqrt

    fit("Exp", "exp(x) = 1 + x P(x)", 4, octave,
        lambda x: np.expm1(x) / x, lambda x: np.abs(x) / np.exp(x))  # fmt: skip
    fit("Exp2", "2^x = 1 + x P(x)", 5, (-0.5, 0.5),
        lambda x: np.expm1(x * math.log(2)) / x, lambda x: np.abs(x) / np.exp2(x))  # fmt: skip
    for name, degree, single in (("Expm1", 4, True), ("WideExp", 5, False)):
        fit(name, "expm1(x) = x + x^2 P(x)", degree, octave,
            lambda x: (np.expm1(x) - x) / x**2, lambda x: np.abs(x**2 / np.expm1(x)),
            single)  # fmt: skip
    fit("Log", "log1p(x) = x + x^2 P(x)", 7, (-0.293, 0.4143),
        lambda x: (np.log1p(x) - x) / x**2, lambda x: np.abs(x**2 / np.log1p(x)))  # fmt: skip
    fit("WideLog", "2 atanh(x) = x P(x^2)", 4, (0.0, 0.0295),
        lambda z: 2 * np.arctanh(sqrt(z)) / sqrt(z), lambda z: np.full_like(z, 0.5),
        single=False)  # fmt: skip
    fit("ErfNear", "erf(x) = x + x P(x^2)", 5, (0.0, 1.0),
        lambda z: erf(sqrt(z)) / sqrt(z) - 1, lambda z: sqrt(z) / erf(sqrt(z)))  # fmt: skip
    fit("ErfFar", "erfc(1 + x) = P(x)^4", 7, (0.0, 3.0),
        lambda x: erfc(1 + x) ** 0.25, lambda x: 4 * erfc(1 + x) ** 0.75)  # fmt: skip

    def scaled_erfc(t: Array) -> Array:
        x = 2.5 / t - 2.5
        return np.asarray(erfc(x) * np.exp(x * x) / t)

    fit("WideErfc", "erfc(x) exp(x^2) = t P(t), t = 2.5 / (2.5 + x),", 9, (2.5 / 13, 1.0),
        scaled_erfc, lambda t: 1 / scaled_erfc(t), single=False)  # fmt: skip
    for name, degree, interval, function in (
        ("Sin", 2, quadrant, np.sin),
        ("Atan", 7, (0.0, 1.0), np.arctan),
        ("Asin", 4, (0.0, 0.25), np.arcsin),
    ):
        fit_odd(name, degree, interval, function)
    fit("Cos", "cos(x) = 1 + x^2 P(x^2)", 3, quadrant,
        lambda z: -2 * np.sin(sqrt(z) / 2) ** 2 / z, lambda z: z / np.cos(sqrt(z)))  # fmt: skip
    print("} // namespace rt::coefficients")


def fit_odd(name: str, degree: int, interval: tuple[float, float], function: Function) -> None:
    fit(
        name,
        f"{name.lower()}(x) = x + x^3 P(x^2)",
        degree,
        interval,
        lambda z: (function(np.sqrt(z)) / np.sqrt(z) - 1) / z,
        lambda z: z * np.sqrt(z) / function(np.sqrt(z)),
    )


if __name__ == "__main__":
    main()
