"""The `profile` option on a device."""

import os

import numpy as np
import pytest

import libruntime as rt

SOURCE = """func.func @main(%a: tensor<9x17xf32>, %b: tensor<17x5xf32>) -> tensor<9x5xf32> {
  %zeros = arith.constant dense<0.0> : tensor<9x5xf32>
  %y = linalg.matmul ins(%a, %b : tensor<9x17xf32>, tensor<17x5xf32>) outs(%zeros : tensor<9x5xf32>) -> tensor<9x5xf32>
  return %y : tensor<9x5xf32>
}"""


def test_a_kernel_on_a_device_is_counted(compile_for_gpu):
    module = compile_for_gpu(SOURCE, profile=True)
    y = module["main"](np.ones((9, 17), np.float32), np.ones((17, 5), np.float32))
    np.testing.assert_array_equal(y, np.full((9, 5), 17))
    (kernel,) = [entry for entry in module.take_profile() if entry.flops]
    assert (kernel.location, kernel.calls, kernel.flops) == ("<source>:3:8", 1, 2 * 9 * 17 * 5)


def test_kernels_are_timed_by_the_devices_clock(device, compile_for_gpu):
    if device.split(":")[0] not in os.environ.get("RT_TEST_GPUS", "").split():
        pytest.skip("only on a test GPU does a launch take exactly a millisecond")
    module = compile_for_gpu(SOURCE, profile=True)
    arguments = np.ones((9, 17), np.float32), np.ones((17, 5), np.float32)
    module["main"](*arguments)
    module["main"].enqueue(*arguments).wait()
    (kernel,) = [entry for entry in module.take_profile() if entry.flops]
    assert (kernel.calls, kernel.seconds) == (2, pytest.approx(0.002))
    (kernel,) = [part for part in rt.bench(SOURCE, device=device, seconds=0).parts if part.flops]
    assert (kernel.calls, kernel.seconds) == (1, pytest.approx(0.001))
