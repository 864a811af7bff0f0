"""Vectors of thousands of elements become loops."""

import numpy as np
import pytest

import libruntime as rt
import reference
from large_vectors import CASES, A, B, check, module_of, row_softmax

WITHOUT_LOOPS = {
    "an_op_that_has_no_loops": (
        """%sum = arith.addf %a, %b : $V
        %bits = vector.bitcast %sum : $V to vector<37x82xi16>
        %back = vector.bitcast %bits : vector<37x82xi16> to $V
        %r = arith.mulf %back, %a : $V""",
        (A + B) * A,
    )
}
ALL = CASES | WITHOUT_LOOPS


@pytest.fixture(scope="module")
def module():
    return rt.compile(module_of(ALL))


@pytest.mark.parametrize("name", ALL)
def test_large_vector_op(module, name):
    check(module, name, ALL[name][1])


def test_each_thread_has_its_own_vectors_and_accesses_are_checked(compile_f):
    f = compile_f(row_softmax(48, 70))
    x = np.random.default_rng(0).normal(size=(48 * 30, 70)).astype(np.float32)
    y = np.zeros_like(x)
    f(x, y, 30, threads=2)
    np.testing.assert_allclose(y, reference.softmax(x), rtol=1e-5)
    with pytest.raises(rt.Error, match="out of bounds for dimension 0 of size 1440"):
        f(x, y, 31)


@pytest.mark.parametrize("target", ["cpu", "rocm:gfx942", "level_zero:pvc"])
def test_the_code_does_not_grow_with_the_vectors(target):
    small, large = (
        rt.Context().dump(row_softmax(rows, 67), "llvm", target=target, opt_level=0).count("\n")
        for rows in (37, 148)
    )
    assert large < 1.5 * small
