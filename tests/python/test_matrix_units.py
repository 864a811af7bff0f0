"""The machine code of the tiled kernels uses each GPU's matrix unit, and spills nothing."""

import platform
import re

import pytest

import libruntime as rt
from test_gpu_targets import check, compile_for, run, workload  # noqa: F401
from tiled_programs import MATMUL, NCHW, NHWC, Product, attention

# ruff: noqa: F811

LARGE = dict.fromkeys("mnk", 4096)
IMAGES = {"n": 32, "y": 56, "x": 56, "r": 3, "s": 3, "c": 64, "f": 128}
INSTRUCTIONS = {
    "gfx942": {
        "f16": "v_mfma_f32_16x16x16_f16",
        "bf16": "v_mfma_f32_16x16x16_bf16",
        "i8": "v_mfma_i32_16x16x32_i8",
        "f32": "v_mfma_f32_16x16x4_f32",
        "f64": "v_mfma_f64_16x16x4_f64",
    },
    "gfx90a": {
        "f16": "v_mfma_f32_16x16x16f16",
        "bf16": "v_mfma_f32_16x16x16bf16_1k",
        "i8": "v_mfma_i32_16x16x16i8",
        "f32": "v_mfma_f32_16x16x4f32",
        "f64": "v_mfma_f64_16x16x4f64",
    },
    "gfx1100": {
        "f16": "v_wmma_f32_16x16x16_f16",
        "bf16": "v_wmma_f32_16x16x16_bf16",
        "i8": "v_wmma_i32_16x16x16_iu8",
    },
}
INSTRUCTIONS["gfx1201"] = INSTRUCTIONS["gfx1100"]
PROGRAMS = {
    "matmul": ("f16", Product(MATMUL, "f16").source(LARGE)),
    "matmul of bytes": ("i8", Product("m k, n k -> m n", "u8", "i8").source(LARGE)),
    "matmul of f32": ("f32", Product(MATMUL, "f32").source(LARGE)),
    "matmul of f64": ("f64", Product(MATMUL, "f64").source(dict.fromkeys("mnk", 500))),
    "convolution": ("bf16", Product(NCHW, "bf16").source(IMAGES)),
    "dynamic convolution": ("f16", Product(NHWC, "f16").source(IMAGES, dynamic=True)),
    "attention": ("f16", attention((32, 2048, 2048, 64, 64), "f16", mask="i1")),
}


def matrix_instructions(text):
    return set(re.findall(r"\bv_(?:mfma|wmma)\w+", text))


@pytest.mark.parametrize("name", PROGRAMS)
@pytest.mark.parametrize("chip", INSTRUCTIONS)
def test_amd_kernels_use_the_unit_and_spill_nothing(chip, name):
    element, source = PROGRAMS[name]
    text = rt.dump(source, "asm", target=f"rocm:{chip}", matrix_units="all")
    assert matrix_instructions(text) == {INSTRUCTIONS[chip].get(element)} - {None}
    for field in ["vgpr_spill_count", "sgpr_spill_count", "private_segment_fixed_size"]:
        assert set(re.findall(rf"\.{field}: +(\d+)", text)) == {"0"}, field
    assert re.search("global_load_(dwordx4|b128)", text) or name == "convolution"


@pytest.mark.parametrize(
    ("target", "element", "is_verified"),
    [
        ("rocm:gfx942", "i8", True),
        ("rocm:gfx90a", "f16", True),
        ("rocm:gfx90a", "i8", False),
        ("rocm:gfx1100", "f16", False),
        ("rocm:gfx1201", "bf16", False),
        ("level_zero:pvc", "f16", False),
    ],
)
def test_an_unverified_unit_must_be_asked_for(target, element, is_verified):
    source = Product(MATMUL, element).source(dict.fromkeys("mnk", 32))

    def uses_unit(**options):
        return "rt.matrix_multiply" in rt.dump(source, "rt-gpu", target=target, **options)

    assert uses_unit(matrix_units="all")
    assert uses_unit() == is_verified
    assert not uses_unit(matrix_units="none")
    assert uses_unit(matrix_units="all", strict_fp=True) == (element == "i8")


def test_the_quantized_workload_uses_the_unit_twice():
    text = rt.dump(workload("qdq_grouped_conv"), "rt-gpu", target="rocm:gfx942")
    assert sum("rt.matrix_multiply" in function for function in text.split("func.func")) == 2


def test_floats_that_are_widened_first_still_use_the_narrow_unit():
    narrow, wide, split = "tensor<?x32xf16>", "tensor<?x32xf32>", "tensor<2x16x32x{}>"
    source = f"""
      func.func @f(%a: {narrow}, %b: {split.format("f16")}, %c: {wide}) -> {wide} {{
        %x = arith.extf %a : {narrow} to {wide}
        %halves = arith.extf %b : {split.format("f16")} to {split.format("f32")}
        %y = tensor.collapse_shape %halves [[0, 1], [2]] : {split.format("f32")} into tensor<32x32xf32>
        %r = linalg.matmul ins(%x, %y : {wide}, tensor<32x32xf32>) outs(%c : {wide}) -> {wide}
        return %r : {wide}
      }}"""
    text = rt.dump(source, "asm", target="rocm:gfx942")
    assert matrix_instructions(text) == {"v_mfma_f32_16x16x16_f16"}


@pytest.mark.parametrize(
    "source",
    [
        Product(MATMUL, "bf16").source({"m": 40, "n": 64, "k": 70}),
        Product(NHWC, "i8").source(IMAGES | {"n": 1, "y": 4, "x": 4, "f": 16}),
        attention((2, 30, 30, 16, 16), "f16"),
    ],
    ids=["matmul", "convolution", "attention"],
)
def test_dpas(check, tmp_path, source):
    (file,) = check("level_zero:pvc", source, "--matrix-units", "all")
    assert re.search(r"OpFunctionCall .*matrix_mad", run("spirv-dis", file))
    if platform.machine() != "x86_64":
        return  # ocloc is packaged for x86-64 only
    words = ["-spirv_input", "-file", file, "-device", "pvc", "-out_dir", "built"]
    assert "Build succeeded" in run("ocloc", "compile", *words, cwd=tmp_path)
    (binary,) = (tmp_path / "built").glob("*.bin")
    assert not re.search(r"UND +(_Z|__)", run("llvm-readelf-22", "--symbols", binary))
