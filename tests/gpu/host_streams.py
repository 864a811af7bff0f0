"""Streams that a host makes with the vendor's own API. Each has a `handle`, and can `wait`."""

from contextlib import contextmanager
from ctypes import CDLL, Structure, byref, c_uint32, c_uint64, c_void_p
from types import SimpleNamespace

import libruntime as rt

NON_BLOCKING = 1


class QueueDescription(Structure):
    """`ze_command_queue_desc_t`."""

    _fields_ = [("type", c_uint32), ("next", c_void_p)] + [
        (name, c_uint32) for name in ("group", "index", "flags", "mode", "priority")
    ]


@contextmanager
def owned(handle, wait, destroy):
    try:
        yield SimpleNamespace(handle=handle.value, wait=lambda: wait(handle))
    finally:
        assert (wait(handle), destroy(handle)) == (0, 0)


def on_rocm(driver):
    handle = c_void_p()
    assert driver.hipStreamCreateWithFlags(byref(handle), NON_BLOCKING) == 0
    return owned(handle, driver.hipStreamSynchronize, driver.hipStreamDestroy)


@contextmanager
def on_cuda(driver):
    context, handle = c_void_p(), c_void_p()
    assert driver.cuDevicePrimaryCtxRetain(byref(context), 0) == 0
    assert driver.cuCtxPushCurrent_v2(context) == 0
    try:
        assert driver.cuStreamCreate(byref(handle), NON_BLOCKING) == 0
        with owned(handle, driver.cuStreamSynchronize, driver.cuStreamDestroy_v2) as stream:
            yield stream
    finally:
        driver.cuCtxPopCurrent_v2(byref(context))
        driver.cuDevicePrimaryCtxRelease_v2(0)


def on_level_zero(_):
    loader = CDLL("libze_loader.so.1")
    one, driver, device, handle = c_uint32(1), c_void_p(), c_void_p(), c_void_p()
    assert loader.zeDriverGet(byref(one), byref(driver)) == 0
    assert loader.zeDeviceGet(driver, byref(one), byref(device)) == 0
    context = c_void_p(rt.native_context("level_zero:0"))
    # Asynchronous, and in the test driver's compute group.
    description = QueueDescription(type=0xE, group=1, mode=2)
    assert loader.zeCommandQueueCreate(context, device, byref(description), byref(handle)) == 0

    def wait(queue):
        return loader.zeCommandQueueSynchronize(queue, c_uint64(-1))

    return owned(handle, wait, loader.zeCommandQueueDestroy)


def make(device, driver):
    """A context manager. `driver` is the library of the test GPU behind `device`."""
    return {"rocm:0": on_rocm, "cuda:0": on_cuda, "level_zero:0": on_level_zero}[device](driver)
