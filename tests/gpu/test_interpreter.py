"""The gfx942 interpreter judges our kernels, so here it is judged itself, without our compiler:
LLVM's own tools compile the kernels, and NumPy gives the answers."""

import ctypes
import os
import subprocess
import sys
from ctypes import byref, c_size_t, c_void_p

import numpy as np
import pytest

pytestmark = [
    pytest.mark.skipif("RT_TEST_GPUS" not in os.environ, reason="needs tests/with-test-gpus"),
    pytest.mark.filterwarnings("ignore::RuntimeWarning"),
]

COUNT = 512
INTEGERS = {"i8": np.int8, "i16": np.int16, "i32": np.int32, "i64": np.int64}
FLOATS = {"half": np.float16, "float": np.float32, "double": np.float64}
DTYPES = INTEGERS | FLOATS


def unsigned(x):
    return x.view(f"u{x.itemsize}")


# From %a and %b of type {t}, to %r.
INTEGER_OPS = {
    "%r = sub {t} %a, %b": np.subtract,
    "%c = mul {t} %a, %b\n%r = add {t} %c, %a": lambda a, b: a * b + a,
    "%c = or {t} %b, {one}\n%r = udiv {t} %a, %c": lambda a, b: unsigned(a) // unsigned(b | 1),
    "%c = or {t} %b, {one}\n%r = srem {t} %a, %c": lambda a, b: np.fmod(a, b | 1),
    "%c = and {t} %b, {one}\n%r = ashr {t} %a, %c": lambda a, b: a >> (b & 1),
    "%r = call {t} @llvm.smax({t} %a, {t} %b)": np.maximum,
    "%r = call {t} @llvm.usub.sat({t} %a, {t} %b)": lambda a, b: (
        unsigned(a) - np.minimum(unsigned(a), unsigned(b))
    ),
    "%r = call {t} @llvm.ctlz({t} %a, i1 0)": lambda a, b: np.array(
        [8 * a.itemsize - int(x).bit_length() for x in unsigned(a)], a.dtype
    ),
}
FLOAT_OPS = {
    "%r = fsub {t} %a, %b": np.subtract,
    "%r = fmul {t} %a, %b": np.multiply,
    "%r = fdiv {t} %a, %b": np.divide,
    "%r = call {t} @llvm.sqrt({t} %a)": lambda a, b: np.sqrt(a),
    "%r = call {t} @llvm.roundeven({t} %a)": lambda a, b: np.rint(a),
    "%r = call {t} @llvm.maximum({t} %a, {t} %b)": np.maximum,
    "%r = call {t} @llvm.copysign({t} %a, {t} %b)": np.copysign,
}


def kernel(body, t, result, position="workitem"):
    return f"""
    define amdgpu_kernel void @f(ptr addrspace(1) noalias %as, ptr addrspace(1) noalias %bs,
                                 ptr addrspace(1) noalias %rs) {{
      %i = call i32 @llvm.amdgcn.{position}.id.x()
      %pa = getelementptr {t}, ptr addrspace(1) %as, i32 %i
      %pb = getelementptr {t}, ptr addrspace(1) %bs, i32 %i
      %pr = getelementptr {result}, ptr addrspace(1) %rs, i32 %i
      %a = load {t}, ptr addrspace(1) %pa
      %b = load {t}, ptr addrspace(1) %pb
      {body}
      store {result} %r, ptr addrspace(1) %pr
      ret void
    }}"""


class Gpu:
    def __init__(self, folder):
        self.folder, self.hip, self.module = folder, ctypes.CDLL("libamdhip64.so.7"), c_void_p()

    def load(self, kernels, *flags):
        """Names the kernels by their positions. Gives HIP's status."""
        source = "".join(text.replace("@f(", f"@f{i}(") for i, text in enumerate(kernels))
        target = ["-mtriple=amdgcn-amd-amdhsa", "-mcpu=gfx942", "-O1", "-filetype=obj", *flags]
        subprocess.run(
            ["llc-22", *target, "-o", "o"], input=source.encode(), cwd=self.folder, check=True
        )
        subprocess.run(["ld.lld-22", "-shared", "o", "-o", "hsaco"], cwd=self.folder, check=True)
        return self.hip.hipModuleLoadData(byref(self.module), (self.folder / "hsaco").read_bytes())

    def run(self, index, arrays, groups=1, threads=COUNT):
        """Updates the arrays. Gives HIP's status."""
        hip, stream, function = self.hip, c_void_p(), c_void_p()
        hip.hipStreamCreateWithFlags(byref(stream), 0)
        assert hip.hipModuleGetFunction(byref(function), self.module, f"f{index}".encode()) == 0
        buffers = [(c_void_p(), c_void_p(x.ctypes.data), c_size_t(x.nbytes)) for x in arrays]
        for device, host, size in buffers:
            hip.hipMalloc(byref(device), size)
            hip.hipMemcpyAsync(device, host, size, 1, stream)
        arguments = (c_void_p * 3)(*(ctypes.addressof(device) for device, _, _ in buffers))
        hip.hipModuleLaunchKernel(function, groups, 1, 1, threads, 1, 1, 0, stream, arguments, None)
        for device, host, size in buffers:
            hip.hipMemcpyAsync(host, device, size, 2, stream)
        status = hip.hipStreamSynchronize(stream)
        hip.hipStreamDestroy(stream)
        for device, _, _ in buffers:
            hip.hipFree(device)
        return status


@pytest.fixture
def gpu(tmp_path):
    gpu = Gpu(tmp_path)
    yield gpu
    if gpu.module:
        gpu.hip.hipModuleUnload(gpu.module)


def operands(dtype):
    rng = np.random.default_rng(0)
    x = rng.integers(0, 256, (2, COUNT * np.dtype(dtype).itemsize), np.uint8).view(dtype)
    x[:, :100] = (30 * rng.standard_normal((2, 100))).astype(dtype)
    if x.dtype.kind == "f":
        info = np.finfo(dtype)
        edges = [0, -0.0, 1, 3, np.inf, -np.inf, np.nan, info.max, info.tiny, info.tiny / 7]
        x[:, 100:300] = rng.choice(edges, (2, 200))
    return x


def shape_for(unit):
    return lambda element: f"<2 x {element}>" if unit == "packed" else element


def arithmetic_cases(t, unit):
    """Each is a body, the type of its result, and an oracle."""
    shaped = shape_for(unit)
    one = f"splat ({t} 1)" if unit == "packed" else "1"
    ops = INTEGER_OPS if t in INTEGERS else FLOAT_OPS
    cases = [(body.format(t=shaped(t), one=one), t, oracle) for body, oracle in ops.items()]
    for other in [name for name in FLOATS if name != t]:
        widens = np.dtype(DTYPES[other]).itemsize > np.dtype(DTYPES[t]).itemsize
        op = "sitofp" if t in INTEGERS else "fpext" if widens else "fptrunc"
        body = f"%r = {op} {shaped(t)} %a to {shaped(other)}"
        cases.append((body, other, lambda a, b, other=other: a.astype(DTYPES[other])))
    return cases


@pytest.mark.parametrize("t", DTYPES)
@pytest.mark.parametrize("unit", ["vector", "packed", "scalar"])
def test_arithmetic_and_conversions(gpu, t, unit):
    cases, shaped = arithmetic_cases(t, unit), shape_for(unit)
    position = "workgroup" if unit == "scalar" else "workitem"
    assert gpu.load(kernel(body, shaped(t), shaped(r), position) for body, r, _ in cases) == 0
    grid = {"vector": (1, COUNT), "packed": (1, COUNT // 2), "scalar": (COUNT, 1)}[unit]
    for index, (body, r, oracle) in enumerate(cases):
        (a, b), result = operands(DTYPES[t]), np.zeros(COUNT, DTYPES[r])
        assert gpu.run(index, [a, b, result], *grid) == 0
        np.testing.assert_array_equal(result, oracle(a, b).view(result.dtype), err_msg=body)


@pytest.mark.parametrize("strategy", ["None", "Iterative", "DPP"])
@pytest.mark.parametrize(("op", "oracle"), [("add", np.add), ("max", np.maximum)])
def test_atomics_give_each_thread_the_running_total(gpu, op, oracle, strategy):
    body = f"%r = atomicrmw {op} ptr addrspace(1) %bs, i32 %a monotonic"
    source = kernel(body, "i32", "i32")
    assert gpu.load([source], f"-amdgpu-atomic-optimizer-strategy={strategy}") == 0
    (a, b), result = operands(np.int32), np.zeros(COUNT, np.int32)
    totals = oracle.accumulate(np.append(b[0], a), dtype=np.int32)
    assert gpu.run(0, [a, b, result]) == 0
    np.testing.assert_array_equal(np.append(result, b[0]), totals)


LANE = np.arange(COUNT)
EXCHANGES = {
    "%at = shl i32 %b, 2\n%r = call i32 @llvm.amdgcn.ds.bpermute(i32 %at, i32 %a)": (
        lambda a, b: a[LANE & ~63 | b & 63]
    ),
    "%r = call i32 @llvm.amdgcn.ds.swizzle(i32 %a, i32 16415)": lambda a, b: a[LANE ^ 16],
    # An element that the workgroup's index picks from a vector in registers
    """%g = call i32 @llvm.amdgcn.workgroup.id.x()
       %k = add i32 %g, 21
       %v = load volatile <32 x i32>, ptr addrspace(1) %as
       %r = extractelement <32 x i32> %v, i32 %k""": lambda a, b: np.full(COUNT, a[21]),
    # Private memory
    """%own = alloca [2 x i32], addrspace(5)
       %k = and i32 %b, 1
       %slot = getelementptr i32, ptr addrspace(5) %own, i32 %k
       store volatile <2 x i32> zeroinitializer, ptr addrspace(5) %own
       store volatile i32 %a, ptr addrspace(5) %slot
       %r = load volatile i32, ptr addrspace(5) %own""": lambda a, b: np.where(b & 1, 0, a),
    # Workgroup memory, written through a flat address
    """%own = getelementptr i32, ptr addrspace(3) @shared, i32 %i
       %flat = addrspacecast ptr addrspace(3) %own to ptr
       store volatile i32 %a, ptr %flat
       call void @llvm.amdgcn.s.barrier()
       %k = and i32 %b, 511
       %other = getelementptr i32, ptr addrspace(3) @shared, i32 %k
       %r = load volatile i32, ptr addrspace(3) %other""": lambda a, b: a[b & 511],
}


def test_values_move_between_lanes_and_memories(gpu):
    shared = "\n@shared = internal addrspace(3) global [512 x i32] poison\n"
    assert gpu.load([*(kernel(body, "i32", "i32") for body in EXCHANGES), shared]) == 0
    for index, (body, oracle) in enumerate(EXCHANGES.items()):
        (a, b), result = operands(np.int32), np.zeros(COUNT, np.int32)
        assert gpu.run(index, [a, b, result]) == 0
        np.testing.assert_array_equal(result, oracle(a, b), err_msg=body)


def test_an_access_past_the_end_fails_and_names_the_instruction(gpu, capfd):
    assert gpu.load([kernel("%r = add i32 %a, %b", "i32", "i32")]) == 0
    assert gpu.run(0, [*operands(np.int32), np.zeros(COUNT - 1, np.int32)]) != 0
    assert "global_store_dword" in capfd.readouterr().err


def test_an_unknown_instruction_fails_and_is_named(gpu, capfd):
    body = "%r = call i32 @llvm.amdgcn.lerp(i32 %a, i32 %b, i32 %b)"
    assert gpu.load([kernel(body, "i32", "i32")]) != 0
    assert "v_lerp_u8" in capfd.readouterr().err


def test_a_leak_fails_the_process():
    script = (
        "from ctypes import *; CDLL('libamdhip64.so.7').hipMalloc(byref(c_void_p()), c_size_t(8))"
    )
    done = subprocess.run([sys.executable, "-c", script], capture_output=True, text=True)
    assert done.returncode != 0
    assert "leaked 1 allocations" in done.stderr
