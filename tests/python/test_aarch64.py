"""Artifacts for AArch64, run under QEMU with tests/aarch64/host.c in the engine's place."""

import platform
import re
import shutil
import struct
import subprocess

import ml_dtypes
import numpy as np
import pytest

import libruntime as rt
from helpers import TESTS, same

pytestmark = pytest.mark.skipif(platform.machine() != "x86_64", reason="this is no cross-compile")

RANDOM = np.random.default_rng(0)
FILTERS = RANDOM.integers(-4, 5, (7, 5, 3, 3)).astype(np.float32)
NARROW = {"f16": np.float16, "bf16": ml_dtypes.bfloat16}


def matmul(name, element, result):
    a, b, c = f"tensor<13x29x{element}>", f"tensor<29x23x{element}>", f"tensor<13x23x{result}>"
    return f"""
    func.func @{name}(%a: {a}, %b: {b}, %c: {c}) -> {c} {{
      %r = linalg.matmul ins(%a, %b : {a}, {b}) outs(%c : {c}) -> {c}
      return %r : {c}
    }}"""


def narrow_arithmetic(element):
    vector = f"tensor<37x{element}>"
    return f"""
    func.func @{element}(%a: {vector}, %b: {vector}) -> {vector} {{
      %p = arith.mulf %a, %b : {vector}
      %r = arith.addf %p, %a : {vector}
      return %r : {vector}
    }}"""


FUNCTIONS = [
    matmul("matmul", "f32", "f32"),
    matmul("matmul_i8", "i8", "i32"),
    matmul("matmul_bf16", "bf16", "f32"),
    *map(narrow_arithmetic, NARROW),
    f"""
    func.func @conv(%x: tensor<1x5x11x13xf32>) -> tensor<1x7x9x11xf32> {{
      %w = arith.constant dense<"0x{FILTERS.tobytes().hex()}"> : tensor<7x5x3x3xf32>
      %z = arith.constant dense<0.0> : tensor<1x7x9x11xf32>
      %r = linalg.conv_2d_nchw_fchw ins(%x, %w : tensor<1x5x11x13xf32>, tensor<7x5x3x3xf32>)
                                    outs(%z : tensor<1x7x9x11xf32>) -> tensor<1x7x9x11xf32>
      return %r : tensor<1x7x9x11xf32>
    }}""",
    """
    func.func @softmax(%x: tensor<?x?xf32>) -> tensor<?x?xf32> {
      %r = linalg.softmax dimension(1) ins(%x : tensor<?x?xf32>) outs(%x : tensor<?x?xf32>)
           -> tensor<?x?xf32>
      return %r : tensor<?x?xf32>
    }""",
    """
    func.func @divide(%a: tensor<?xi32>, %b: tensor<?xi32>) -> tensor<?xi32> {
      %r = arith.divsi %a, %b : tensor<?xi32>
      return %r : tensor<?xi32>
    }""",
]
SOURCE = "".join(FUNCTIONS)
NAMES = re.findall(r"func\.func @(\w+)", SOURCE)


def sections(artifact, wanted):
    """The payloads of one type, as docs/rtm-format.md lays them out."""
    position = 24
    while position < len(artifact):
        kind, _, size = struct.unpack_from("<4sIQ", artifact, position)
        position += 16 + size
        if kind == wanted:
            yield artifact[position - size : position]


@pytest.fixture(
    scope="module",
    params=[("aarch64", "cortex-a53", 3), ("neoverse-v2", "max", 3), ("aarch64", "cortex-a53", 0)],
    ids=str,
)
def run(request, tmp_path_factory):
    """`run(name, arguments, like)` gives the one result, whose shape and type are those of `like`."""
    target, emulated, level = request.param
    qemu = shutil.which("qemu-aarch64") or pytest.skip("qemu-user is not installed")
    folder = tmp_path_factory.mktemp("aarch64")
    artifact = rt.compile(SOURCE, target=f"cpu:{target}", opt_level=level, load=False).to_bytes()
    for number, code in enumerate(sections(artifact, b"OBJT")):
        (folder / f"{number}.o").write_bytes(code)
    (folder / "constants").write_bytes(b"".join(sections(artifact, b"CNST")))
    entries = ", ".join(f"rt.entry.{number}" for number in range(len(NAMES)))
    (folder / "tables.s").write_text(
        '.data\n.globl entries, rt.constants\n.balign 64\nrt.constants: .incbin "constants"\n'
        f".balign 8\nentries: .quad {entries}\n"
    )
    inputs = [TESTS / "aarch64/host.c", "tables.s", *folder.glob("*.o"), "-lm"]
    link = ["clang-22", "--target=aarch64-linux-gnu", "-fuse-ld=lld", "-static", "-o", "host"]
    subprocess.run(link + inputs, cwd=folder, check=True)

    def run(name, arguments, like):
        given = np.int64([NAMES.index(name), len(arguments), 1]).tobytes()
        for array in arguments:
            given += np.int64([array.ndim, *array.shape, array.nbytes]).tobytes() + array.tobytes()
        given += np.int64([like.ndim, like.itemsize]).tobytes()
        command = [qemu, "-cpu", emulated, folder / "host"]
        done = subprocess.run(command, input=given, capture_output=True, timeout=120)
        if done.returncode != 0:
            raise RuntimeError(f"{done.returncode}: {done.stderr.decode()}")
        return np.frombuffer(done.stdout, like.dtype).reshape(like.shape)

    return run


def whole_numbers(shape, dtype):
    return RANDOM.integers(-8, 9, shape).astype(dtype)


@pytest.mark.parametrize(
    ("name", "element", "result"),
    [
        ("matmul", np.float32, np.float32),
        ("matmul_i8", np.int8, np.int32),
        ("matmul_bf16", ml_dtypes.bfloat16, np.float32),
    ],
)
def test_matmul(run, name, element, result):
    a, b = whole_numbers((13, 29), element), whole_numbers((29, 23), element)
    c = whole_numbers((13, 23), result)
    same(run(name, [a, b, c], c), a.astype(result) @ b.astype(result) + c)


def test_convolution_with_constant_filters(run):
    x = whole_numbers((1, 5, 11, 13), np.float32)
    windows = np.lib.stride_tricks.sliding_window_view(x, (3, 3), axis=(2, 3))
    expected = np.einsum("nchwij,fcij->nfhw", windows, FILTERS)
    same(run("conv", [x], expected), expected)


def test_softmax(run):
    x = RANDOM.normal(0, 3, (67, 301)).astype(np.float32)
    powers = np.exp(x.astype(np.float64))
    np.testing.assert_allclose(run("softmax", [x], x), powers / powers.sum(1, keepdims=True), 1e-5)


@pytest.mark.parametrize("name", NARROW)
def test_narrow_floats_round_after_each_op(run, name):
    a, b = RANDOM.normal(0, 3, (2, 37)).astype(NARROW[name])
    same(run(name, [a, b], a).view(np.uint16), (a * b + a).view(np.uint16))


def test_checks_fail(run):
    a = np.int32([7, -9, 11])
    same(run("divide", [a, np.int32([2, 2, -3])], a), np.int32([3, -4, -3]))
    with pytest.raises(RuntimeError, match=r"1: <source>:\d+:\d+: .*by zero"):
        run("divide", [a, np.int32([2, 0, 1])], a)
    with pytest.raises(RuntimeError, match=r"1: <source>:\d+:\d+: .*(3.*2|2.*3)"):
        run("divide", [a, np.int32([2, 1])], a)


def test_kernels_use_neon_and_no_sve():
    code = rt.dump(FUNCTIONS[0], "asm", target="cpu:neoverse-v2")
    assert len(set(re.findall(r"fmla\s+(v\d+)\.4s", code))) > 16
    assert not re.search(r"\bz\d+\.", code)


def test_loading_here_says_what_the_module_is_for():
    with pytest.raises(rt.Error, match="its code for aarch64 is for aarch64-.*, not x86_64"):
        rt.compile(FUNCTIONS[-1], target="cpu:aarch64")


def test_one_artifact_serves_both_architectures():
    module = rt.compile(FUNCTIONS[-1], target=["cpu:neoverse-n1", "cpu:x86-64", "cpu:aarch64"])
    same(module["divide"](np.int32([9]), np.int32([2])), np.int32([4]))
    machines = [code[18] for code in sections(module.to_bytes(), b"OBJT")]
    assert machines == [183, 62, 183]  # ELF's numbers for AArch64 and x86-64


def test_an_x86_intrinsic_is_an_error():
    source = """func.func @f() {
      llvm.call_intrinsic "llvm.x86.sse2.pause"() : () -> ()
      return
    }"""
    with pytest.raises(rt.Error, match=r"'llvm\.x86\.sse2\.pause' does not exist on aarch64"):
        rt.compile(source, target="cpu:aarch64", load=False)
