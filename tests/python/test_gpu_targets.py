"""The images that the GPU targets write, as the formats' own tools see them. No device is needed."""

import os
import platform
import re
import subprocess
from pathlib import Path

import pytest

import libruntime as rt

ROOT = Path(__file__).resolve().parents[2]
RT = Path(os.environ.get("RT_BUILD_DIR", ROOT / "build")) / "bin/rt"
WORKLOADS = ROOT / "tests/workloads"
WAVE_SIZES = {"gfx90a": 64, "gfx942": 64, "gfx1100": 32, "gfx1201": 32}
# ELF for AMD's HSA with code object version 5, and SPIR-V.
MAGIC = {"rocm": b"\x7fELF\x02\x01\x01\x40\x03", "level_zero": b"\x03\x02\x23\x07"}


def run(*words, status=0, **options):
    done = subprocess.run(
        [*map(str, words)], capture_output=True, text=True, timeout=300, check=False, **options
    )
    assert done.returncode == status, done.stdout + done.stderr
    return done.stdout + done.stderr


@pytest.fixture
def compile_for(tmp_path):
    """`compile_for(target, source)` gives the files of the images, and what the compiler said."""

    def compile_for(target, source, *options):
        module = tmp_path / "module.rtm"
        said = run(RT, "compile", "-", "--target", target, "-o", module, *options, input=source)
        data = module.read_bytes()
        files = []
        for found in re.finditer(re.escape(MAGIC[target.split(":")[0]]), data):
            start = found.start()
            size = int.from_bytes(data[start - 8 : start], "little")
            files.append(tmp_path / f"image{len(files)}")
            files[-1].write_bytes(data[start : start + size])
        return files, said

    return compile_for


def check_code_object(file, chip):
    text = run("llvm-readelf-22", "--file-header", "--notes", "--dyn-symbols", file)
    assert "DYN (Shared object file)" in text
    assert re.search(rf"amdhsa.target: +'?amdgcn-amd-amdhsa--{chip}\b", text)
    assert set(re.findall(r"\.wavefront_size: +(\d+)", text)) == {str(WAVE_SIZES[chip])}
    assert "global_buffer" in text
    assert "hidden_hostcall_buffer" not in text
    assert not re.search(r"UND +\S", text)


@pytest.fixture(params=["level_zero:pvc", *(f"rocm:{chip}" for chip in WAVE_SIZES)])
def target(request):
    return request.param


@pytest.fixture
def check(compile_for):
    """`check(target, source)` requires valid images, and that nothing is left to the host."""

    def check(target, source, *options):
        files, said = compile_for(target, source, *options)
        assert files and "on the host" not in said, said
        for file in files:
            if target.startswith("rocm"):
                check_code_object(file, target.split(":")[1])
            else:
                run("spirv-val", file)
        return files

    return check


def elementwise(source, body, result=None, name="f"):
    """A function that computes %y from %x."""
    a, b = f"memref<?x{source}>", f"memref<?x{result or source}>"
    return f"""
    func.func @{name}(%a: {a}, %b: {b}) {{
      linalg.map ins(%a : {a}) outs(%b : {b}) (%x: {source}, %old: {result or source}) {{
        {body}
        linalg.yield %y : {result or source}
      }}
      return
    }}"""


def launch(parameters, body, threads=16):
    return f"""
    func.func @f({parameters}) {{
      %c0 = arith.constant 0 : index
      %c1 = arith.constant 1 : index
      %threads = arith.constant {threads} : index
      gpu.launch blocks(%bx, %by, %bz) in (%gx = %c1, %gy = %c1, %gz = %c1)
                 threads(%t, %ty, %tz) in (%sx = %threads, %sy = %c1, %sz = %c1) {{
        {body}
        gpu.terminator
      }}
      return
    }}"""


def workload(name):
    return (WORKLOADS / f"{name}.mlir").read_text()


@pytest.mark.parametrize("target", ["level_zero:pvc", "rocm:gfx942"])
@pytest.mark.parametrize("name", ["conv1d_transposed_unranked", "matmul_i32", "qdq_grouped_conv"])
def test_dense_workloads(check, target, name):
    check(target, workload(name))


def test_softmax(check, target):
    check(target, workload("softmax_gpu"))


def test_every_element_type(check, target):
    functions = [elementwise("complex<f32>", "%y = complex.mul %x, %x : complex<f32>")]
    for kind in ["i1", "i8", "i16", "i32", "i64"]:
        body = f"%s = arith.muli %x, %x : {kind}\n%y = arith.addi %s, %x : {kind}"
        functions.append(elementwise(kind, body, name=f"of_{kind}"))
    for kind in ["f16", "bf16", "f32", "f64"]:
        body = f"""%n = arith.negf %x : {kind}
            %r = math.floor %n : {kind}
            %m = arith.maximumf %r, %x : {kind}
            %y = arith.fptosi %m : {kind} to i8"""
        functions.append(elementwise(kind, body, "i8", name=f"of_{kind}"))
    check(target, "\n".join(functions))


def test_f32_math_needs_no_library(check, target):
    body = """%0 = math.sin %x : f32
        %1 = math.tan %0 : f32
        %2 = math.erf %1 : f32
        %3 = math.tanh %2 : f32
        %y = math.powf %3, %x : f32"""
    check(target, elementwise("f32", body))


@pytest.mark.parametrize("target", ["rocm:gfx90a", "rocm:gfx1201", "level_zero:pvc"])
def test_f64_and_complex_math_need_no_library(check, target):
    body = """%0 = complex.pow %x, %x : complex<f64>
        %1 = complex.abs %0 : complex<f64>
        %y = math.erf %1 : f64"""
    check(target, elementwise("complex<f64>", body, "f64"))


def test_odd_vectors_atomics_and_reductions(check, target):
    body = """%zero = arith.constant 0.0 : f32
        %v = vector.transfer_read %a[%t], %zero : memref<?xf32>, vector<37xf32>
        %r = vector.reduction <maximumf>, %v : vector<37xf32> into f32
        %s = gpu.subgroup_reduce add %r : (f32) -> f32
        %w = gpu.all_reduce mul %s uniform {} : (f32) -> f32
        %old = memref.atomic_rmw addf %w, %b[%c0] : (f32, memref<?xf32>) -> f32"""
    check(target, launch("%a: memref<?xf32>, %b: memref<?xf32>", body))


def test_spirv_does_not_depend_on_what_was_compiled_before():
    context = rt.Context(target="level_zero:pvc", cache=False)
    store = "memref.store %t, %a[] : memref<index>"
    kernels = [launch("%a: memref<index>", store).replace("@f", f"@f{n}") for n in range(60)]
    counts = [60, 47, 60, 53, 60, 41, 60]
    texts = [context.dump("".join(kernels[:count]), "asm") for count in counts]
    assert len(set(texts[::2])) == 1


def test_xegpu(check):
    a, b, c = "8x16xf16", "16x16xf16", "8x16xf32"
    body = f"""%ta = xegpu.create_nd_tdesc %a : memref<{a}> -> !xegpu.tensor_desc<{a}>
        %tb = xegpu.create_nd_tdesc %b : memref<{b}> -> !xegpu.tensor_desc<{b}>
        %tc = xegpu.create_nd_tdesc %c : memref<{c}> -> !xegpu.tensor_desc<{c}>
        %va = xegpu.load_nd %ta[%c0, %c0] : !xegpu.tensor_desc<{a}> -> vector<{a}>
        %vb = xegpu.load_nd %tb[%c0, %c0] : !xegpu.tensor_desc<{b}> -> vector<{b}>
        %vc = xegpu.dpas %va, %vb : vector<{a}>, vector<{b}> -> vector<{c}>
        xegpu.store_nd %vc, %tc[%c0, %c0] : vector<{c}>, !xegpu.tensor_desc<{c}>"""
    source = launch(f"%a: memref<{a}>, %b: memref<{b}>, %c: memref<{c}>", body)
    (file,) = check("level_zero:pvc", source)
    assert re.search("matrix_mad|MatrixMultiplyAccumulate", run("spirv-dis", file))


def test_xegpu_with_workgroup_layouts(check):
    def layout(data, instruction):
        return f"#xegpu.layout<sg_layout = [2, 2], sg_data = [{data}], inst_data = [{instruction}]>"

    la, lb, lc = layout("16, 32", "8, 16"), layout("32, 32", "16, 16"), layout("16, 32", "8, 16")
    a, b, c = "32x32xf16", "32x64xf16", "32x64xf32"
    ta, tb, tc = (f"!xegpu.tensor_desc<{t}, {at}>" for t, at in [(a, la), (b, lb), (c, lc)])
    ma, mb, mc = "memref<32x128xf16>", "memref<128x64xf16>", f"memref<{c}>"
    body = f"""%c32 = arith.constant 32 : index
        %c128 = arith.constant 128 : index
        %ta = xegpu.create_nd_tdesc %a : {ma} -> {ta}
        %tb = xegpu.create_nd_tdesc %b : {mb} -> {tb}
        %tc = xegpu.create_nd_tdesc %c : {mc} -> {tc}
        %start = xegpu.load_nd %tc[%c0, %c0] {{layout = {lc}}} : {tc} -> vector<{c}>
        %r = scf.for %k = %c0 to %c128 step %c32 iter_args(%sum = %start) -> vector<{c}> {{
          %va = xegpu.load_nd %ta[%c0, %k] {{layout = {la}}} : {ta} -> vector<{a}>
          %vb = xegpu.load_nd %tb[%k, %c0] {{layout = {lb}}} : {tb} -> vector<{b}>
          %next = xegpu.dpas %va, %vb, %sum {{layout_a = {la}, layout_b = {lb}, layout_cd = {lc}}}
              : vector<{a}>, vector<{b}>, vector<{c}> -> vector<{c}>
          scf.yield %next : vector<{c}>
        }}
        xegpu.store_nd %r, %tc[%c0, %c0] {{layout = {lc}}} : vector<{c}>, {tc}"""
    (file,) = check("level_zero:pvc", launch(f"%a: {ma}, %b: {mb}, %c: {mc}", body, threads=64))
    # A subgroup's 16x32x32 is 2x2x2 instructions.
    assert len(re.findall(r"OpFunctionCall .*matrix_mad", run("spirv-dis", file))) == 8


@pytest.mark.skipif(platform.machine() != "x86_64", reason="ocloc is packaged for x86-64 only")
@pytest.mark.parametrize(("chip", "device"), [("pvc", "pvc"), ("dg2", "acm-g10")])
def test_intel_compiler_accepts(check, tmp_path, chip, device):
    for file in check(f"level_zero:{chip}", workload("softmax_gpu")):
        words = ["-spirv_input", "-file", file, "-device", device, "-out_dir", "built"]
        assert "Build succeeded" in run("ocloc", "compile", *words, cwd=tmp_path)
    binaries = list((tmp_path / "built").glob("*.bin"))
    assert binaries
    for binary in binaries:
        assert not re.search(r"UND +(_Z|__)", run("llvm-readelf-22", "--symbols", binary))


def in_a_launch(kind, body):
    return launch(
        f"%a: memref<16x{kind}>",
        f"""%x = memref.load %a[%t] : memref<16x{kind}>
        {body}
        memref.store %y, %a[%t] : memref<16x{kind}>""",
    )


@pytest.mark.parametrize("program", [in_a_launch, elementwise])
@pytest.mark.parametrize(
    ("target", "kind", "body", "lacking"),
    [
        ("rocm:gfx942", "i128", "%y = arith.muli %x, %x : i128", "i128"),
        ("rocm:gfx1100", "f80", "%y = arith.mulf %x, %x : f80", "f80"),
        ("level_zero:dg2", "f64", "%y = arith.mulf %x, %x : f64", "f64"),
        (
            "level_zero:pvc",
            "i64",
            """%wide = arith.extsi %x : i64 to i128
            %square = arith.muli %wide, %wide : i128
            %third = arith.divui %square, %wide : i128
            %y = arith.trunci %third : i128 to i64""",
            "i128",
        ),
    ],
)
def test_a_type_that_a_chip_lacks_is_an_error(program, target, kind, body, lacking):
    with pytest.raises(
        rt.Error, match=f"the type '?{lacking}'?, which the target {target} does not"
    ):
        rt.compile(program(kind, body), target=target, load=False)


def test_the_host_may_use_a_type_that_the_chip_lacks(check):
    host = """func.func @square(%x: f64) -> f64 {
      %y = arith.mulf %x, %x : f64
      return %y : f64
    }"""
    check("level_zero:dg2", host + elementwise("f32", "%y = arith.mulf %x, %x : f32"))


@pytest.mark.parametrize("program", [in_a_launch, elementwise])
def test_an_op_that_a_chip_lacks_is_named(compile_for, program):
    files, said = compile_for("level_zero:dg2", program("f32", "%y = math.tan %x : f32"))
    assert not files
    assert "runs on the host: 'math.tan' is computed in f64" in said


@pytest.mark.parametrize(
    ("name", "known"),
    [("rocm:gfx9000", "gfx1201"), ("hsaco:", "gfx90a"), ("level_zero:gfx942", "pvc")],
)
def test_unknown_chip_lists_the_known_ones(name, known):
    done = subprocess.run(
        [RT, "compile", "-", "--target", name, "-o", "-"],
        input=workload("matmul_i32"),
        capture_output=True,
        text=True,
        check=False,
    )
    assert done.returncode > 0
    assert "unknown chip" in done.stderr and known in done.stderr
