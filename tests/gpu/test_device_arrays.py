"""Listing devices, and arrays that stay on them."""

from concurrent.futures import ThreadPoolExecutor

import ml_dtypes
import numpy as np
import pytest

import libruntime as rt

SQUARE = """
func.func @square(%x: tensor<?xf32>) -> tensor<?xf32> {
  %y = arith.mulf %x, %x : tensor<?xf32>
  return %y : tensor<?xf32>
}
func.func @square_into(%x: memref<?xf32>, %y: memref<?xf32>) {
  linalg.square ins(%x : memref<?xf32>) outs(%y : memref<?xf32>)
  return
}
"""


def test_devices_are_described(device):
    (found,) = [listed for listed in rt.devices() if listed == device]
    assert found.architecture and found.description and found.memory > 0
    assert not any(why.startswith(device.split(":")[0]) for why in rt.backend_problems())


@pytest.mark.parametrize(
    "array",
    [
        np.arange(24, dtype=np.float32).reshape(2, 3, 4)[::-1, :, ::2].T,
        np.arange(5, dtype=">i4"),
        np.arange(5).astype(ml_dtypes.bfloat16),
        np.array([0, 1, 7], np.uint8).view(bool),
        np.zeros((0, 3), np.complex64),
        np.float64(2.5),
        [[1, 2], [3, 4]],
    ],
)
def test_arrays_go_there_and_back(device, array):
    there = rt.to_device(rt.to_device(array, device), device)
    assert (there.device, there.shape) == (device, np.shape(array))
    assert there.dtype == np.asarray(array).dtype.newbyteorder("=")
    assert there.numpy().tolist() == np.asarray(array).tolist()


def test_nothing_is_converted_silently(device):
    with pytest.raises(TypeError, match="numpy"):
        np.asarray(rt.to_device([1.0], device))
    with pytest.raises(rt.Error, match="expected an array of numbers"):
        rt.to_device(["one"], device)


def test_results_follow_their_arguments(device, compile_for_gpu):
    module = compile_for_gpu(SQUARE)
    square = module["square"]
    x = np.arange(9, dtype=np.float32)
    np.testing.assert_array_equal(square(x), x**2)
    there = rt.to_device(x, device)
    np.testing.assert_array_equal(square(square(there)).numpy(), x**4)
    assert square(x + 1, out=there) is there
    np.testing.assert_array_equal(there.numpy(), (x + 1) ** 2)
    module["square_into"](x, there)
    np.testing.assert_array_equal(there.numpy(), x**2)


def test_the_cpu_refuses_a_device_array(device):
    with pytest.raises(rt.Error, match=f"device cpu, got one on the device {device}"):
        rt.compile(SQUARE)["square"](rt.to_device(np.ones(2, np.float32), device))


def test_threads_share_a_device(device, compile_for_gpu):
    square = compile_for_gpu(SQUARE)["square"]
    inputs = [np.arange(n, 2 * n, dtype=np.float32) for n in range(1, 33)]
    with ThreadPoolExecutor(4) as pool:
        outputs = pool.map(lambda x: square(rt.to_device(x, device)).numpy(), inputs)
        assert [y.tolist() for y in outputs] == [(x * x).tolist() for x in inputs]


def test_the_loader_picks_the_devices_variant(device):
    targets = ["cpu:x86-64", "rocm:gfx90a", "rocm:gfx942", "rocm:gfx1100", "rocm:gfx1201"]
    saved = rt.compile(
        SQUARE, target=[*targets, "cuda:sm_80", "level_zero:generic"], load=False
    ).to_bytes()
    for where in ["cpu", device]:
        assert rt.load(saved, where)["square"]([3.0]).tolist() == [9.0]
    with pytest.raises(rt.Error, match=f"no code for {device}, whose target is"):
        rt.load(rt.compile(SQUARE).to_bytes(), device)
