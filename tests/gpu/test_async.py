"""Calls that do not wait for their device, the host's streams, and GPU tensors by DLPack."""

import ctypes
import gc
import os
import types
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest

import libruntime as rt

SOURCE = """
func.func @step(%x: tensor<?xi32>) -> tensor<?xi32> {
  %square = arith.muli %x, %x : tensor<?xi32>
  %y = arith.addi %square, %x : tensor<?xi32>
  return %y : tensor<?xi32>
}
func.func @divide(%x: tensor<?xi32>, %by: tensor<?xi32>) -> tensor<?xi32> {
  %y = arith.divsi %x, %by : tensor<?xi32>
  return %y : tensor<?xi32>
}
func.func @first(%x: tensor<?xi32>) -> (i32, tensor<?xi32>) {
  %y = arith.addi %x, %x : tensor<?xi32>
  %zero = arith.constant 0 : index
  %first = tensor.extract %y[%zero] : tensor<?xi32>
  return %first, %y : i32, tensor<?xi32>
}
"""
X = np.arange(1, 71, dtype=np.int32)


def stepped(x, times=1):
    for _ in range(times):
        x = x * x + x
    return x


@pytest.fixture(scope="module")
def module(compile_for_gpu):
    return compile_for_gpu(SOURCE)


@pytest.fixture(scope="module")
def driver(device, module):
    """The library of the test GPU behind the device."""
    backend = device.split(":")[0]
    if backend not in os.environ.get("RT_TEST_GPUS", "").split():
        pytest.skip("needs tests/with-test-gpus")
    names = {"rocm": "libamdhip64.so.7", "cuda": "libcuda.so.1"}
    library = ctypes.CDLL(names.get(backend) or os.environ["ZE_ENABLE_ALT_DRIVERS"])
    library.rt_test_gpu_counter.restype = ctypes.c_int64
    library.rt_test_gpu_failed.restype = ctypes.c_char_p
    return library


@pytest.fixture
def sharing(device):
    if device.startswith("level_zero"):
        pytest.skip("Level Zero shares no tensors")


@pytest.fixture
def stream(device, driver, sharing):
    """One that the host has made: its `handle`, and a way to `wait` for it."""
    handle = ctypes.c_void_p()
    if device.startswith("rocm"):
        assert driver.hipStreamCreateWithFlags(ctypes.byref(handle), 1) == 0
        wait, destroy = driver.hipStreamSynchronize, driver.hipStreamDestroy
    else:
        context = ctypes.c_void_p()
        assert driver.cuDevicePrimaryCtxRetain(ctypes.byref(context), 0) == 0
        assert driver.cuCtxPushCurrent_v2(context) == 0
        assert driver.cuStreamCreate(ctypes.byref(handle), 1) == 0
        wait, destroy = driver.cuStreamSynchronize, driver.cuStreamDestroy_v2
    yield types.SimpleNamespace(handle=handle.value, wait=lambda: wait(handle))
    assert (wait(handle), destroy(handle)) == (0, 0)
    if device.startswith("cuda"):
        driver.cuCtxPopCurrent_v2(ctypes.byref(context))
        driver.cuDevicePrimaryCtxRelease_v2(0)


class Tensor:
    """Another library's array. It notes the streams that it is asked for."""

    def __init__(self, array, versioned=True):
        self.array, self.versioned, self.streams = array, versioned, []

    def __dlpack_device__(self):
        return self.array.__dlpack_device__()

    def __dlpack__(self, *, stream, **keywords):
        if keywords and not self.versioned:
            raise TypeError("unexpected keyword")
        self.streams.append(stream)
        return self.array.__dlpack__(stream=stream, **keywords)


def test_a_chain_needs_no_wait(device, module, driver):
    waits = driver.rt_test_gpu_counter(b"waits")
    x = X.copy()
    pending = module["step"].enqueue(x)
    x[:] = 0
    for _ in range(4):
        pending = module["step"].enqueue(pending.results)
    assert not pending.done()
    assert driver.rt_test_gpu_counter(b"waits") == waits
    y = pending.wait()
    assert pending.done() and y is pending.results and y.device == device
    np.testing.assert_array_equal(y.numpy(), stepped(X, 5))


def test_polling_ends(module):
    pending = module["step"].enqueue(X)
    while not pending.done():
        pass
    np.testing.assert_array_equal(pending.results.numpy(), stepped(X))


def test_a_failed_check_arrives_at_the_wait(module):
    failing = module["divide"].enqueue(X, X - 9)
    dependent = module["step"].enqueue(failing.results)
    unrelated = module["divide"].enqueue(X, X)
    for wait in (dependent.wait, failing.wait, failing.done, dependent.results.numpy):
        with pytest.raises(rt.Error, match=r"<source>:8:8: .*zero") as raised:
            wait()
        assert raised.value.code == rt.Code.CHECK
    assert unrelated.wait().numpy().tolist() == [1] * len(X)


def test_what_the_host_gets_is_ready_at_once(module):
    first, y = module["first"].enqueue(X).results
    assert first == 2
    out = np.zeros_like(X)
    assert module["step"].enqueue(y, out=out).results is out
    np.testing.assert_array_equal(out, stepped(2 * X))


def test_the_cpu_has_finished_already():
    module = rt.compile(SOURCE)
    pending = module["step"].enqueue(X, stream=0)
    assert pending.done()
    np.testing.assert_array_equal(pending.wait(), stepped(X))
    with pytest.raises(rt.Error, match="zero"):
        module["divide"].enqueue(X, 0 * X)


def test_a_result_outlives_all_else(device, module):
    y = rt.Context().load(module.to_bytes(), device=device)["step"].enqueue(X).results
    gc.collect()
    np.testing.assert_array_equal(y.numpy(), stepped(X))


@pytest.mark.parametrize("enqueued", [False, True])
def test_a_steady_call_allocates_nothing(module, driver, enqueued):
    def run():
        if not enqueued:
            return module["step"](X)
        return module["step"].enqueue(module["step"].enqueue(X).results).wait()

    run(), run()
    allocations = driver.rt_test_gpu_counter(b"allocations")
    for _ in range(5):
        run()
    assert driver.rt_test_gpu_counter(b"allocations") == allocations


def test_threads_pass_pending_results_on(module):
    step = module["step"]
    with ThreadPoolExecutor(4) as pool:
        arrays = [X + i for i in range(12)]
        for _ in range(3):
            arrays = list(pool.map(lambda x: step.enqueue(x).results, arrays))
        outputs = [y.tolist() for y in pool.map(rt.DeviceArray.numpy, arrays)]
    assert outputs == [stepped(X + i, 3).tolist() for i in range(12)]


def test_each_vendor_call_may_fail(module, driver):
    def run():
        quotient = module["divide"].enqueue(3 * X, X).results
        assert module["step"].enqueue(quotient).wait().numpy().tolist() == [12] * len(X)

    for nth in range(1, 1000):
        driver.rt_test_gpu_fail(None, ctypes.c_int64(nth))
        try:
            run()
            message = None
        except rt.Error as error:
            message = str(error)
        failed = driver.rt_test_gpu_failed()
        driver.rt_test_gpu_fail(None, ctypes.c_int64(0))
        assert message is None or failed.decode() in message
        run()
        if not failed:
            break
    assert 15 < nth < 999


@pytest.mark.parametrize(
    "given",
    [
        lambda handle: handle,
        hex,
        ctypes.c_void_p,
        lambda handle: types.SimpleNamespace(cuda_stream=handle),
        lambda handle: types.SimpleNamespace(ptr=handle),
        lambda handle: types.SimpleNamespace(__cuda_stream__=lambda: (0, handle)),
    ],
)
def test_work_goes_on_the_hosts_stream(module, stream, given):
    pending = module["step"].enqueue(X, stream=given(stream.handle))
    assert stream.wait() == 0
    assert pending.done()
    np.testing.assert_array_equal(pending.results.numpy(), stepped(X))


def test_a_wrong_stream_is_refused(device, module, stream):
    with pytest.raises(rt.Error, match="expected the address of a stream"):
        module["step"](X, stream=object())
    other = rt.load(module.to_bytes(), device.replace(":0", ":1"))
    with pytest.raises(rt.Error, match="stream") as raised:
        other["step"](X, stream=stream.handle)
    assert raised.value.code == rt.Code.INVALID_ARGUMENT


@pytest.mark.parametrize("versioned", [True, False])
def test_a_gpu_tensor_is_asked_for_on_the_calls_stream(device, module, stream, versioned):
    tensor = Tensor(module["step"].enqueue(X).results, versioned)
    on_stream = rt.load(module.to_bytes(), device, stream=stream.handle)
    results = [
        module["step"].enqueue(tensor, stream=stream.handle).results,
        on_stream["step"](tensor),
        module["step"](tensor),
    ]
    assert tensor.streams == [stream.handle, stream.handle, int(device.startswith("cuda"))]
    del tensor
    for y in results:
        np.testing.assert_array_equal(y.numpy(), stepped(X, 2))


def test_a_gpu_tensor_is_written_in_place(device, module, sharing):
    array = rt.to_device(X, device)
    tensor = Tensor(array)
    assert module["step"].enqueue(X + 1, out=tensor).results is tensor
    np.testing.assert_array_equal(array.numpy(), stepped(X + 1))
    np.testing.assert_array_equal(rt.to_device(tensor, "cpu").numpy(), stepped(X + 1))
    with pytest.raises(rt.Error, match="read-only"):
        module["step"](X, out=Tensor(array, versioned=False))


def test_a_consumers_stream_waits_for_the_result(module, driver, stream):
    waits = driver.rt_test_gpu_counter(b"waits")
    pending = module["step"].enqueue(X)
    capsule = pending.results.__dlpack__(stream=stream.handle, max_version=(1, 0))
    assert "dltensor_versioned" in repr(capsule)
    assert driver.rt_test_gpu_counter(b"waits") == waits
    assert stream.wait() == 0
    assert pending.done()


def test_a_tensor_on_the_wrong_device_is_refused(device, module, driver, sharing):
    other = device.replace(":0", ":1")
    tensor = Tensor(rt.to_device(X, other))
    assert tensor.__dlpack_device__() == (2 if device.startswith("cuda") else 10, 1)
    with pytest.raises(rt.Error, match=f"device {device}, got one on the device {other}"):
        module["step"](tensor)
    with pytest.raises(rt.Error, match=f"device cpu, got one on the device {other}"):
        rt.compile(SOURCE)["step"](tensor)


def test_dlpack_copies_to_the_host_only_when_asked(device):
    array = rt.to_device(X, device)
    assert "dltensor" in repr(array.__dlpack__(dl_device=(1, 0)))
    for keywords in ({"dl_device": (1, 0), "copy": False}, {"copy": True}):
        with pytest.raises(BufferError):
            array.__dlpack__(**keywords)
    np.testing.assert_array_equal(np.from_dlpack(rt.to_device(X, "cpu")), X)
