"""The dense programs of tests/workloads on each GPU, against reference.py."""

from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest

import libruntime as rt
import reference
from helpers import TESTS, same
from test_workloads import integers, normal

WORKLOADS = TESTS / "workloads"


@pytest.fixture
def workload(compile_for_gpu):
    def workload(name, **options):
        (function,) = compile_for_gpu(WORKLOADS / f"{name}.mlir", **options).values()
        return function

    return workload


def test_conv1d_transposed(workload):
    f = workload("conv1d_transposed_unranked")
    for batch, channels, length, filters, taps in [(1, 1, 2, 1, 1), (3, 17, 41, 19, 4)]:
        x, w = normal(batch, channels, length), normal(channels, filters, taps)
        np.testing.assert_allclose(f(x, w), reference.conv1d_transposed(x, w), rtol=0, atol=1e-5)


@pytest.mark.parametrize(
    "options",
    [{}, {"schedule": WORKLOADS / "matmul_i32_pad_promote.schedule.mlir"}],
    ids=["default", "schedule"],
)
def test_matmul_i32_wraps(workload, options):
    a, b = integers(np.int32, 128, 256), integers(np.int32, 256, 512)
    same(workload("matmul_i32", **options)(a, b), reference.matmul_i32(a, b))


def test_qdq_grouped_conv_is_bit_exact(workload):
    b1, b2 = (integers(np.int32, n) % 10000 - 5000 for n in (1024, 2048))
    w1, w2 = integers(np.int8, 1024, 32, 3, 3), integers(np.int8, 2048, 1024, 1, 1)
    arguments = 2 * normal(1, 1024, 14, 14), w1, b1, w2, b2
    y = workload("qdq_grouped_conv")(*arguments)
    same(y.view(np.uint32), reference.qdq_grouped_conv(*arguments).view(np.uint32))


def assert_is_softmax(function, x):
    y = np.empty_like(x)
    function(x, y)
    np.testing.assert_allclose(y, reference.softmax(x), rtol=1e-5)


def test_softmax(workload):
    assert_is_softmax(workload("softmax_gpu"), 3 * normal(1024, 64))


def test_eight_threads_compile_and_run_the_outlined_softmax(device):
    context = rt.Context(device=device, cache=False)
    schedule = WORKLOADS / "softmax_gpu_outline.schedule.mlir"

    def work(x):
        module = context.compile(WORKLOADS / "softmax_gpu.mlir", schedule=schedule)
        assert_is_softmax(module["softmax"], x)

    with ThreadPoolExecutor(8) as threads:
        list(threads.map(work, 3 * normal(8, 1024, 64)))
