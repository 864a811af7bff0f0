"""Calls that do not wait for their device, the host's streams, and GPU tensors by DLPack."""

import ctypes
import gc
import os
import random
import types
from concurrent.futures import ThreadPoolExecutor

import host_streams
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
func.func @mix(%x: tensor<?xi32>, %y: tensor<?xi32>) -> tensor<?xi32> {
  %twice = arith.addi %x, %x : tensor<?xi32>
  %thrice = arith.addi %twice, %x : tensor<?xi32>
  %z = arith.subi %thrice, %y : tensor<?xi32>
  return %z : tensor<?xi32>
}
func.func @accumulate(%sum: memref<?xi32>, %x: tensor<?xi32>) {
  %buffer = bufferization.to_buffer %x read_only : tensor<?xi32> to memref<?xi32>
  linalg.add ins(%sum, %buffer : memref<?xi32>, memref<?xi32>) outs(%sum : memref<?xi32>)
  return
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
def stream(device, driver):
    with host_streams.make(device, driver) as stream:
        yield stream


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


@pytest.mark.parametrize("seed", range(int(os.environ.get("RT_ASYNC_SEEDS", "2"))))
def test_any_mix_of_calls_and_streams_acts_as_if_in_order(device, module, driver, stream, seed):
    """A test GPU runs nothing until it must, so each missing order gives a wrong number."""
    dice = random.Random(seed)
    shares = not device.startswith("level_zero")
    expected = [X * i for i in range(1, 6)]
    arrays = [rt.to_device(x, device) for x in expected]
    pending = []

    def argument(i):
        way = dice.random()
        if way < 0.15:
            return expected[i]
        return Tensor(arrays[i]) if shares and way < 0.3 else arrays[i]

    def run(name, *arguments, **options):
        options["stream"] = dice.choice([None, None, stream.handle, other.handle])
        if dice.random() < 0.1:
            return module[name](*arguments, **options)
        pending.append(module[name].enqueue(*arguments, **options))
        del pending[:-3]
        return pending[-1].results

    with host_streams.make(device, driver) as other:
        for _ in range(150):
            i, j, k = (dice.randrange(len(arrays)) for _ in range(3))
            action = dice.choice(["new", "overwrite", "accumulate"] * 4 + ["read", "poll", "wait"])
            if action == "new":
                arrays[k] = run("mix", arrays[i], argument(j))
                expected[k] = 3 * expected[i] - expected[j]
            elif action == "overwrite":
                run("mix", argument(i), argument(j), out=arrays[k])
                expected[k] = 3 * expected[i] - expected[j]
            elif action == "accumulate":
                run("accumulate", arrays[k], argument(i))
                expected[k] = expected[k] + expected[i]
            elif action == "read":
                np.testing.assert_array_equal(arrays[k].numpy(), expected[k])
            elif pending:
                (rt.Pending.done if action == "poll" else rt.Pending.wait)(dice.choice(pending))
        np.testing.assert_array_equal([array.numpy() for array in arrays], expected)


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


def test_only_level_zero_has_a_context_for_queues(device, driver):
    assert (rt.native_context(device) is not None) == device.startswith("level_zero")
    assert rt.native_context("cpu") is None


def test_a_wrong_stream_is_refused(device, module, stream, sharing):
    with pytest.raises(rt.Error, match="expected the address of a stream"):
        module["step"](X, stream=object())
    other = rt.load(module.to_bytes(), device.replace(":0", ":1"))
    with pytest.raises(rt.Error, match="stream") as raised:
        other["step"](X, stream=stream.handle)
    assert raised.value.code == rt.Code.INVALID_ARGUMENT


@pytest.mark.parametrize("versioned", [True, False])
def test_a_gpu_tensor_is_asked_for_on_the_calls_stream(device, module, stream, sharing, versioned):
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


def test_a_consumers_stream_waits_for_the_result(module, driver, stream, sharing):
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
