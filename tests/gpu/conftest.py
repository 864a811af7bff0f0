"""The GPUs to test on: those of tests/with-test-gpus, or the ones that RT_TEST_DEVICES names."""

import ctypes
import os
import types
import warnings

import pytest

import libruntime as rt

TEST_GPUS = os.environ.get("RT_TEST_GPUS", "").split()
CHOSEN = os.environ.get("RT_TEST_DEVICES", "").split()
os.environ["RT_TEST_CUDA_RACES"] = "1"


@pytest.fixture(scope="session", params=CHOSEN or ["rocm:0", "cuda:0", "level_zero:0"])
def device(request):
    if not CHOSEN and request.param.split(":")[0] not in TEST_GPUS:
        pytest.skip("needs tests/with-test-gpus, and for Level Zero, PoCL from `make pocl`")
    return request.param


@pytest.fixture(scope="session")
def compile_for_gpu(device):
    """`rt.compile` for the device. A warning, such as that an op stays on the host, fails."""

    def compile_for_gpu(source, **options):
        with warnings.catch_warnings():
            warnings.simplefilter("error", rt.CompileWarning)
            return rt.Context(device=device, cache=False).compile(source, **options)

    return compile_for_gpu


@pytest.fixture(scope="session")
def measure():
    """`measure(f, *arguments)` gives the result, and what the gfx942 interpreter counted."""
    if "rocm" not in TEST_GPUS:
        pytest.skip("needs tests/with-test-gpus")
    counter = ctypes.CDLL("libamdhip64.so.7").rt_test_gpu_counter
    counter.restype = ctypes.c_int64
    names = ["launches", "workgroups", "waits", "bytes_to_device", "bytes_to_host"]
    names += ["loaded_bytes", "stored_bytes", "load_transactions", "store_transactions"]

    def measure(function, *arguments):
        before = {name: counter(name.encode()) for name in names}
        result = function(*arguments)
        counts = {name: counter(name.encode()) - before[name] for name in names}
        return result, types.SimpleNamespace(**counts)

    return measure
