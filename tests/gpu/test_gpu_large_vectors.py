"""A kernel's vectors of thousands of elements become loops."""

import numpy as np
import pytest

import libruntime as rt
import reference
from large_vectors import CASES, check, module_of, row_softmax


def in_one_thread(code):
    return f"""gpu.launch blocks(%bx, %by, %bz) in (%gx = %c1, %gy = %c1, %gz = %c1)
        threads(%tx, %ty, %tz) in (%sx = %c1, %sy = %c1, %sz = %c1) {{
      {code}
      gpu.terminator
    }}"""


@pytest.fixture(scope="module")
def module(compile_for_gpu):
    return compile_for_gpu(module_of(CASES, in_one_thread))


@pytest.mark.parametrize("name", CASES)
def test_large_vector_op(module, name):
    check(module, name, CASES[name][1])


def test_softmax_of_whole_tiles(compile_for_gpu):
    f = compile_for_gpu(row_softmax(9, 35))["f"]
    x = np.random.default_rng(0).normal(size=(9 * 3, 35)).astype(np.float32)
    y = np.zeros_like(x)
    f(x, y, 3)
    np.testing.assert_allclose(y, reference.softmax(x), rtol=1e-5)
    with pytest.raises(rt.Error, match="out of bounds for dimension 0 of size 27"):
        f(x, y, 4)
