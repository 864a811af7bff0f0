"""What several test files need besides fixtures."""

import subprocess
import sys
import textwrap
from pathlib import Path

import numpy as np

TESTS = Path(__file__).resolve().parent.parent
NAMES = {"float32": "f32", "float64": "f64", "float16": "f16", "int32": "i32", "int8": "i8"}


def data(shape, dtype=np.float32, seed=0):
    """Small integers, so that every order of summation gives the same bits."""
    return np.random.default_rng([seed, *shape]).integers(-3, 4, shape).astype(dtype)


def type_of(array, dynamic=False, kind="tensor"):
    sizes = ["?" if dynamic else str(size) for size in array.shape]
    return f"{kind}<{'x'.join([*sizes, NAMES[array.dtype.name]])}>"


def same(actual, expected):
    """Equal in type, shape and value."""
    assert isinstance(actual, np.ndarray)
    np.testing.assert_array_equal(actual, expected, strict=True)


def i32(values):
    return np.array(values, np.int32)


def f32(values):
    return np.array(values, np.float32)


def run_python(script):
    """What a new interpreter prints. It must exit cleanly, with nothing on stderr."""
    command = [sys.executable, "-W", "ignore::DeprecationWarning", "-c", textwrap.dedent(script)]
    done = subprocess.run(command, capture_output=True, text=True, timeout=300)
    assert (done.returncode, done.stderr) == (0, "")
    return done.stdout
