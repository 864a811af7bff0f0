"""The CUDA backend, as NVIDIA's own header and assembler see it, and on devices of several ages."""

import os
import re
import sys

import numpy as np
import pytest
from gpu_kernels import nvidia_file, nvidia_usage
from gpu_rows import SMALL

import libruntime as rt
from helpers import same
from test_gpu_targets import ROOT, RT, elementwise, launch, run, workload

needs_test_gpus = pytest.mark.skipif(
    "RT_TEST_GPUS" not in os.environ, reason="needs tests/with-test-gpus"
)
DEVICE_HALF = ROOT / "backends/cuda/device"

# Two types are passed alike if they are as large, and are floats or point at the same kind.
COMPARISON = """
#include "driver.h"
#include <cuda.h>
#include <string_view>
#include <type_traits>
using namespace rt::backends::cuda;
template <typename A, typename B> constexpr bool alike() {
  if constexpr (std::is_pointer_v<A> && std::is_pointer_v<B>) {
    using To = std::remove_pointer_t<A>;
    if constexpr (std::is_void_v<To>) return !std::is_scalar_v<std::remove_pointer_t<B>>;
    else return alike<To, std::remove_pointer_t<B>>();
  } else {
    return sizeof(A) == sizeof(B) && std::is_pointer_v<A> == std::is_pointer_v<B> &&
           std::is_floating_point_v<A> == std::is_floating_point_v<B>;
  }
}
template <typename... A, typename... B> constexpr bool alike(Status (*)(A...), CUresult (*)(B...)) {
  return (alike<A, B>() && ...);
}
#define TEXT(name) #name
#define SYMBOL(name) std::string_view(TEXT(name))
"""


def test_each_number_and_function_is_that_of_cuda_h():
    text = "".join((DEVICE_HALF / name).read_text() for name in ("driver.h", "driver_calls.cpp"))
    numbers = re.findall(r"(\d+)[;,] +// (CU\w+)", text)
    functions = re.findall(r'(\w+)\{"(cu\w+)"\}', text)
    assert len(numbers) > text.count("constexpr") and len(functions) >= 35
    checks = [f"{number} == {name}" for number, name in numbers]
    for axis, step in (("Y", 1), ("Z", 2)):
        checks.append(f"kMaxBlockSizeX + {step} == CU_DEVICE_ATTRIBUTE_MAX_BLOCK_DIM_{axis}")
        checks.append(f"kMaxGridSizeX + {step} == CU_DEVICE_ATTRIBUTE_MAX_GRID_DIM_{axis}")
    for member, symbol in functions:
        name = symbol.removesuffix("_v2")
        checks.append(f"alike(decltype(Driver::{member}.address)(), decltype(&{name})())")
        if name != "cuEventElapsedTime":  # its second version is too new for most drivers
            checks.append(f'SYMBOL({name}) == "{symbol}"')
    source = COMPARISON + "".join(f"static_assert({check});\n" for check in checks)
    include = nvidia_file("nvidia-cuda-runtime", "cuda.h").parent
    flags = ["-std=c++20", "-fsyntax-only", f"-I{DEVICE_HALF}", f"-I{include}"]
    run("c++", *flags, "-x", "c++", "-", input=source)


ODD_OPS = """%zero = arith.constant 0.0 : f32
    %v = vector.transfer_read %a[%t], %zero : memref<?xf32>, vector<5xf32>
    %r = vector.reduction <maximumf>, %v : vector<5xf32> into f32
    %q = arith.remf %r, %r : f32
    %w = gpu.all_reduce mul %q uniform {} : (f32) -> f32
    %old = memref.atomic_rmw addf %w, %a[%c0] : (f32, memref<?xf32>) -> f32
    %own = memref.alloca() : memref<9xi64>
    %n = memref.load %b[%c0] : memref<?xi64>
    %mine = memref.atomic_rmw addi %n, %own[%t] : (i64, memref<9xi64>) -> i64
    %count = memref.atomic_rmw maxs %mine, %b[%t] : (i64, memref<?xi64>) -> i64"""
MATH = """%0 = math.erf %x : f64
    %1 = math.sin %0 : f64
    %2 = arith.truncf %1 : f64 to f16
    %y = math.powf %2, %2 : f16"""
SAMPLE = launch("%a: memref<?xf32>, %b: memref<?xi64>", ODD_OPS)
SAMPLE += elementwise("f64", MATH, "f16", name="math")
SAMPLE += SMALL[0].source()


@pytest.mark.parametrize("chip", ["sm_75", "sm_80", "sm_90", "sm_120"])
def test_ptxas_accepts_our_ptx(chip):
    context = rt.Context(target=f"cuda:{chip}")
    dense = ["conv1d_transposed_unranked", "matmul_i32", "qdq_grouped_conv", "softmax_gpu"]
    for source in [SAMPLE, *map(workload, dense if chip == "sm_90" else [])]:
        ptx = context.dump(source, "asm")
        assert f".target {chip}\n" in ptx and ".extern .func" not in ptx
        # The interpreter computes these exactly, which a GPU need not.
        assert not re.findall(r"\b(?:add|sub|mul)\.f\d+|\S+\.(?:approx|full|ftz)\S+", ptx)
        assert len(nvidia_usage(ptx, chip)) == ptx.count(".entry") > 0


@needs_test_gpus
@pytest.mark.parametrize(
    ("capability", "architecture", "chosen"),
    [(90, "sm_90", "sm_90"), (87, "sm_86", "sm_80"), (130, "sm_120", "sm_90"), (70, "sm_70", None)],
)
def test_a_device_takes_the_newest_ptx_that_it_can_run(tmp_path, capability, architecture, chosen):
    module = tmp_path / "module.rtm"
    source = elementwise("i32", "%y = arith.addi %x, %x : i32")
    chips = ["sm_75", "sm_90", "sm_80"]
    targets = [f"--target=cuda:{chip}" for chip in chips]
    run(RT, "compile", "-", *targets, "-o", module, input=source)
    environment = os.environ | {"RT_TEST_CUDA_CAPABILITY": str(capability)}
    assert re.search(rf"cuda:0\s+{architecture}\s", run(RT, "devices", env=environment))
    script = f"""import ctypes, libruntime as rt
rt.load({str(module)!r}, device="cuda:0")
print(ctypes.CDLL("libcuda.so.1").rt_test_gpu_counter(b"loaded_capability"))"""
    said = run(sys.executable, "-c", script, env=environment, status=0 if chosen else 1)
    assert f"sm_{said}" == f"{chosen}\n" if chosen else "no code for cuda:0" in said


@needs_test_gpus
def test_the_matrix_unit_of_sm_75_gives_the_product():
    a, b = (np.random.default_rng(n).integers(-3, 4, n).astype(np.float16) for n in SMALL[0].shapes)
    context = rt.Context(device="cuda:0", target="cuda:sm_75")
    assert "mma.sync.aligned.m16n8k8" in context.dump(SMALL[0].source(), "asm")
    same(context.compile(SMALL[0].source())["main"](a, b), a @ b)


def through_workgroup_memory(count):
    """Reverses 16 numbers, through the ends of two buffers of `count` each."""
    t = f"memref<{count}xi32, #gpu.address_space<workgroup>>"
    body = f"""%first = memref.alloc() : {t}
        %second = memref.alloc() : {t}
        %last = arith.constant {count - 1} : index
        %fifteen = arith.constant 15 : index
        %back = arith.subi %last, %t : index
        %opposite = arith.subi %fifteen, %t : index
        %x = memref.load %a[%t] : memref<16xi32>
        memref.store %x, %first[%back] : {t}
        gpu.barrier
        %y = memref.load %first[%back] : {t}
        memref.store %y, %second[%t] : {t}
        gpu.barrier
        %z = memref.load %second[%opposite] : {t}
        memref.store %z, %a[%t] : memref<16xi32>"""
    return launch("%a: memref<16xi32>", body)


@needs_test_gpus
def test_a_kernel_may_have_more_workgroup_memory_than_ptx_can_declare():
    context, a = rt.Context(device="cuda:0"), np.arange(16, dtype=np.int32)
    source = through_workgroup_memory(20000)
    context.compile(source)["f"](a)
    assert a.tolist() == list(range(15, -1, -1))
    assert nvidia_usage(context.dump(source, "asm"), "sm_90")[0].workgroup_bytes == 160000
    with pytest.raises(rt.Error, match="240000 bytes of workgroup memory, and sm_90 has 232448"):
        context.compile(through_workgroup_memory(30000))


@needs_test_gpus
def test_a_later_device_with_less_workgroup_memory_says_what_the_kernel_needs(tmp_path):
    module = tmp_path / "module.rtm"
    run(
        RT,
        "compile",
        "-",
        "--target=cuda:sm_90",
        "-o",
        module,
        input=through_workgroup_memory(20000),
    )
    environment = os.environ | {"RT_TEST_CUDA_CAPABILITY": "120"}
    said = run(RT, "run", module, "--device=cuda:0", "zeros", env=environment, status=4)
    assert "needs 160000 bytes of workgroup memory" in said


def test_the_toolkits_stub_is_not_taken_for_a_driver(tmp_path):
    names = re.findall(r'"(cu\w+)"', (DEVICE_HALF / "driver.h").read_text())
    stub = "".join(f"int {name}(void) {{ return 34; }}\n" for name in names)
    run("cc", "-shared", "-x", "c", "-", "-o", tmp_path / "libcuda.so.1", input=stub)
    assert "toolkit's stub" in run(
        RT, "devices", env=os.environ | {"LD_LIBRARY_PATH": str(tmp_path)}
    )
