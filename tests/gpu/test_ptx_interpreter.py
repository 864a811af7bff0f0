"""The PTX interpreter is judged as the gfx942 one is: without our compiler."""

import ctypes
import os
import subprocess
import sys
from ctypes import byref, c_size_t, c_uint64, c_void_p

import ml_dtypes
import numpy as np
import pytest
from test_interpreter import COUNT, DTYPES, LANE, arithmetic_cases, operands, unsigned
from test_interpreter import kernel as amd_kernel

pytestmark = [
    pytest.mark.skipif("RT_TEST_GPUS" not in os.environ, reason="needs tests/with-test-gpus"),
    pytest.mark.filterwarnings("ignore::RuntimeWarning"),
]

INVALID_PTX, ILLEGAL_ADDRESS, MISALIGNED_ADDRESS = 218, 700, 716
SHARED = "\n@shared = internal addrspace(3) global [512 x i32] poison, align 4\n"


def kernel(body, t="i32", result="i32"):
    text = amd_kernel(body, t, result).replace("amdgpu_kernel", "ptx_kernel")
    return text.replace("amdgcn.workitem.id.x", "nvvm.read.ptx.sreg.tid.x")


class Gpu:
    def __init__(self):
        self.cu, self.module, context = ctypes.CDLL("libcuda.so.1"), c_void_p(), c_void_p()
        self.log = ctypes.create_string_buffer(500)
        self.cu.cuInit(0)
        self.cu.cuDevicePrimaryCtxRetain(byref(context), 1)
        self.cu.cuCtxPushCurrent_v2(context)

    def close(self):
        if self.module:
            self.cu.cuModuleUnload(self.module)
        self.cu.cuCtxPopCurrent_v2(None)
        self.cu.cuDevicePrimaryCtxRelease_v2(1)

    def load(self, kernels, chip="sm_90"):
        """Names the kernels by their positions. Gives CUDA's status."""
        source = "".join(text.replace("@f(", f"@f{i}(") for i, text in enumerate(kernels))
        command = ["llc-22", "-mtriple=nvptx64-nvidia-cuda", f"-mcpu={chip}"]
        ptx = subprocess.check_output(command, input=(source + SHARED).encode())
        options = (ctypes.c_int * 2)(5, 6)
        values = (c_void_p * 2)(ctypes.addressof(self.log), len(self.log))
        return self.cu.cuModuleLoadDataEx(byref(self.module), ptx, 2, options, values)

    def run(self, index, arrays, threads=COUNT):
        """Updates the arrays. Gives CUDA's status."""
        cu, function, addresses = self.cu, c_void_p(), [c_uint64() for _ in arrays]
        assert cu.cuModuleGetFunction(byref(function), self.module, f"f{index}".encode()) == 0
        for address, x in zip(addresses, arrays, strict=True):
            cu.cuMemAlloc_v2(byref(address), c_size_t(x.nbytes))
            cu.cuMemcpyHtoDAsync_v2(address, x.ctypes, c_size_t(x.nbytes), None)
        arguments = (c_void_p * 3)(*map(ctypes.addressof, addresses))
        cu.cuLaunchKernel(function, 1, 1, 1, threads, 1, 1, 0, None, arguments, None)
        for address, x in zip(addresses, arrays, strict=True):
            cu.cuMemcpyDtoHAsync_v2(x.ctypes, address, c_size_t(x.nbytes), None)
        status = cu.cuStreamSynchronize(None)
        for address in addresses:
            cu.cuMemFree_v2(address)
        return status

    def check(self, t, cases):
        assert self.load(kernel(body, t, r) for body, r, _ in cases) == 0, self.log.value
        for index, (body, r, oracle) in enumerate(cases):
            (a, b), result = operands(DTYPES[t]), np.zeros(COUNT, DTYPES[r])
            assert self.run(index, [a, b, result]) == 0
            np.testing.assert_array_equal(result, oracle(a, b).view(result.dtype), err_msg=body)


@pytest.fixture
def gpu():
    gpu = Gpu()
    yield gpu
    gpu.close()


@pytest.mark.parametrize("t", DTYPES)
def test_arithmetic_and_conversions(gpu, t):
    gpu.check(t, arithmetic_cases(t, "vector"))


def shuffle(mask):
    return f"call i32 @llvm.nvvm.shfl.sync.idx.i32(i32 {mask}, i32 %a, i32 %b, i32 31)"


WORD_OPS = {
    "%r = call i32 @llvm.bswap(i32 %a)": lambda a, b: a.byteswap(),
    "%r = call i32 @llvm.fshl(i32 %a, i32 %b, i32 5)": lambda a, b: (
        unsigned(a) << 5 | unsigned(b) >> 27
    ),
    "%s = lshr i32 %a, 7\n%r = and i32 %s, 1023": lambda a, b: a >> 7 & 1023,
    "%s = shl i32 %a, 9\n%r = ashr i32 %s, 20": lambda a, b: a << 9 >> 20,
    "%r = sdiv i32 %a, 7": lambda a, b: np.trunc(a / 7).astype(np.int32),
    f"%r = {shuffle(-1)}": lambda a, b: a[LANE & ~31 | b & 31],
    "%c = icmp slt i32 %a, 0\n%r = call i32 @llvm.nvvm.vote.ballot.sync(i32 -1, i1 %c)": (
        lambda a, b: np.packbits(a < 0, bitorder="little").view(np.int32).repeat(32)
    ),
    """%own = alloca [2 x i32], align 8
       %k = and i32 %b, 1
       %slot = getelementptr i32, ptr %own, i32 %k
       store volatile i64 0, ptr %own
       store volatile i32 %a, ptr %slot
       %r = load volatile i32, ptr %own""": lambda a, b: np.where(b & 1, 0, a),
    """%own = getelementptr i32, ptr addrspace(3) @shared, i32 %i
       store i32 %a, ptr addrspace(3) %own
       call void @llvm.nvvm.barrier.cta.sync.aligned.all(i32 0)
       %k = and i32 %b, 511
       %other = getelementptr i32, ptr addrspace(3) @shared, i32 %k
       %r = load i32, ptr addrspace(3) %other""": lambda a, b: a[b & 511],
}


def test_bits_lanes_and_memories(gpu):
    gpu.check("i32", [(body, "i32", oracle) for body, oracle in WORD_OPS.items()])


def fragments(matrix, packed):
    """Each lane's elements of a row-major matrix, as the figures of the PTX ISA draw them: tiles
    of 8 rows and 4 registers, taken down first."""
    rows, columns = matrix.shape
    tiles = matrix.reshape(rows // 8, 8, columns // (4 * packed), 4, packed)
    return np.ascontiguousarray(tiles.transpose(1, 3, 2, 0, 4)).reshape(32, -1)


@pytest.mark.parametrize(
    ("name", "dtype", "register", "total"),
    [
        ("m16n8k8.row.col.f32.f32", np.float16, "<2 x half>", "float"),
        ("m16n8k16.row.col.f32.f32", np.float16, "<2 x half>", "float"),
        ("m16n8k16.row.col.bf16", ml_dtypes.bfloat16, "i32", "float"),
        ("m16n8k32.row.col.s8", np.int8, "i32", "i32"),
        ("m8n8k4.row.col.f64", np.float64, "double", "double"),
    ],
)
def test_mma_multiplies_matrices(gpu, name, dtype, register, total):
    m, k = int(name[1 : name.index("n")]), int(name[name.index("k") + 1 : name.index(".")])
    rng, packed = np.random.default_rng(0), max(4 // np.dtype(dtype).itemsize, 1)
    a, b, c = (rng.integers(-99, 100, shape) for shape in [(m, k), (k, 8), (m, 8)])
    arrays = [fragments(x.astype(dtype), packed) for x in (a, b.T)]
    arrays.append(fragments(c.astype(DTYPES[total]), 2))

    lines, arguments = [], []
    for x, array, t in zip("abr", arrays, [register, register, total], strict=True):
        count = array.shape[1] // (1 if x == "r" else packed)
        lines.append(f"%{x}at = getelementptr [{count} x {t}], ptr addrspace(1) %{x}s, i32 %i")
        lines.append(f"%{x}all = load [{count} x {t}], ptr addrspace(1) %{x}at")
        lines += [f"%{x}{i} = extractvalue [{count} x {t}] %{x}all, {i}" for i in range(count)]
        arguments += [f"{t} %{x}{i}" for i in range(count)]
    sums = "{" + ", ".join([total] * count) + "}"
    lines.append(f"%r = call {sums} @llvm.nvvm.mma.{name}({', '.join(arguments)})")
    assert gpu.load([kernel("\n".join(lines), "i8", sums)]) == 0, gpu.log.value
    assert gpu.run(0, arrays, threads=32) == 0
    np.testing.assert_array_equal(arrays[2], fragments(a @ b + c, 2))


FAULTS = {
    "past the end": (
        "%p = getelementptr i32, ptr addrspace(1) %pa, i32 1\n%r = load i32, ptr addrspace(1) %p",
        ILLEGAL_ADDRESS,
        "ld.global",
    ),
    "past shared memory": (
        """%p = getelementptr i64, ptr addrspace(3) @shared, i32 %i
           %r = load volatile i32, ptr addrspace(3) %p""",
        ILLEGAL_ADDRESS,
        "outside their shared variable",
    ),
    "misaligned": (
        "%v = load volatile <4 x i32>, ptr addrspace(1) %pa\n%r = extractelement <4 x i32> %v, i32 1",
        MISALIGNED_ADDRESS,
        "16 bytes",
    ),
    "wider than a variable's alignment": (
        """%v = load volatile i64, ptr addrspace(3) @shared, align 8
           %r = trunc i64 %v to i32""",
        MISALIGNED_ADDRESS,
        "8 bytes",
    ),
    "a shuffle that some lanes miss": (
        f"""%c = icmp slt i32 %a, 0
            br i1 %c, label %some, label %all
            some: %s = {shuffle(-1)}
            br label %all
            all: %r = phi i32 [%s, %some], [0, %0]
            call void @llvm.nvvm.barrier.cta.sync.aligned.all(i32 0)""",
        ILLEGAL_ADDRESS,
        "lanes that never come",
    ),
}


@pytest.mark.parametrize(("body", "status", "message"), FAULTS.values(), ids=FAULTS)
def test_what_a_gpu_would_not_survive_fails(gpu, capfd, body, status, message):
    assert gpu.load([kernel(body)]) == 0, gpu.log.value
    assert gpu.run(0, [*operands(np.int32), np.zeros(COUNT, np.int32)]) == status
    assert message in capfd.readouterr().err


BARRIER = "call void @llvm.nvvm.barrier.cta.sync.aligned.all(i32 0)"


SHARED_BASE, GLOBAL_BASE = "ptr addrspace(3) @shared", "ptr addrspace(1) %as"
STORE, LOAD = "store i32 %i, PTR %own", "%r = load i32, PTR %other"
OVERWRITE = "store i32 %i, PTR %other\n%r = or i32 %i, %i"


def run_two_steps(gpu, monkeypatch, base, distance, steps):
    """Each thread has a word of its own, and reaches that of another."""
    body = f"""{BARRIER}
        %j = xor i32 %i, {distance}
        %own = getelementptr i32, {base}, i32 %i
        %other = getelementptr i32, {base}, i32 %j
        """ + "\n".join(steps).replace("PTR", base.rpartition(" ")[0])
    monkeypatch.setenv("RT_TEST_CUDA_RACES", "1")
    assert gpu.load([kernel(body)]) == 0, gpu.log.value
    result = np.zeros(COUNT, np.int32)
    return gpu.run(0, [*operands(np.int32), result]), result


@pytest.mark.parametrize("between", ["", BARRIER], ids=["race", "barrier"])
@pytest.mark.parametrize("distance", [1, 64])
@pytest.mark.parametrize(
    ("base", "first", "second"),
    [
        (SHARED_BASE, STORE, LOAD),
        (SHARED_BASE, LOAD, STORE),
        (SHARED_BASE, STORE, OVERWRITE),
        (GLOBAL_BASE, STORE, OVERWRITE),
    ],
)
def test_a_race_is_found(gpu, capfd, monkeypatch, base, distance, first, between, second):
    status, _ = run_two_steps(gpu, monkeypatch, base, distance, [first, between, second])
    assert status == (0 if between else ILLEGAL_ADDRESS)
    assert ("a race" in capfd.readouterr().err) == (not between)


@pytest.mark.parametrize("between", ["", BARRIER], ids=["race", "barrier"])
def test_a_load_that_races_in_device_memory_gets_garbage(gpu, monkeypatch, between):
    status, result = run_two_steps(gpu, monkeypatch, GLOBAL_BASE, 1, [STORE, between, LOAD])
    assert status == 0 and ((result == LANE ^ 1) == bool(between)).all()


def test_an_unknown_instruction_and_a_later_chip_are_refused(gpu):
    assert (
        gpu.load([kernel("%r = call i32 @llvm.nvvm.sad.i(i32 %a, i32 %b, i32 %b)")]) == INVALID_PTX
    )
    assert b"sad.s32" in gpu.log.value
    assert gpu.load([kernel("%r = add i32 %a, %b")], chip="sm_100") == INVALID_PTX
    assert b"sm_100" in gpu.log.value


def test_a_leak_fails_the_process():
    script = "from ctypes import *; cu = CDLL('libcuda.so.1'); cu.cuInit(0)\n"
    script += "cu.cuDevicePrimaryCtxRetain(byref(c_void_p()), 0)"
    done = subprocess.run([sys.executable, "-c", script], capture_output=True, text=True)
    assert done.returncode != 0
    assert "1 uses of a context" in done.stderr
