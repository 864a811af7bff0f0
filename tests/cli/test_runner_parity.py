"""`rt run` prints what stock mlir-runner prints for the same file, lowered by mlir-opt."""

import re
import subprocess

import pytest

LOWERING = """builtin.module(one-shot-bufferize{bufferize-function-boundaries},
  convert-linalg-to-loops, convert-vector-to-scf, expand-strided-metadata, lower-affine,
  convert-scf-to-cf, convert-vector-to-llvm, convert-to-llvm, reconcile-unrealized-casts)"""


@pytest.fixture(scope="module")
def shared_libs():
    folder = subprocess.check_output(["llvm-config-22", "--libdir"], text=True).strip()
    return f"-shared-libs={folder}/libmlir_runner_utils.so,{folder}/libmlir_c_runner_utils.so"


@pytest.fixture
def assert_parity(rt, write, shared_libs):
    def without_addresses(text):
        return re.sub(r"base@ = \S+", "base@", text)

    def assert_parity(source, *flags):
        flags = [*flags, shared_libs]
        lowered = subprocess.check_output(
            ["mlir-opt-22", write(source), f"--pass-pipeline={LOWERING}"]
        )
        expected = subprocess.check_output(["mlir-runner-22", *flags], input=lowered).decode()
        assert expected
        assert without_addresses(rt("run", "input.mlir", *flags)) == without_addresses(expected)

    return assert_parity


@pytest.mark.parametrize(
    ("type", "value"), [("f32", "-1.25e-3"), ("i32", "-7"), ("i64", "5000000000")]
)
def test_entry_point_result(assert_parity, type, value):
    source = f"func.func @entry() -> {type} {{ %x = arith.constant {value} : {type} return %x : {type} }}"
    assert_parity(source, "-e", "entry", f"-entry-point-result={type}")
    assert_parity(source, "-e=entry", "--entry-point-result", type, "-O2")


def test_a_wrong_entry_point_result(rt, identity):
    assert "-> f32" in rt.fails(2, "run", identity("f32"), 1, "-entry-point-result=void")


def test_vector_print(assert_parity):
    constants = [
        "true",
        "-3 : i8",
        "7 : index",
        "1.0e10 : f32",
        "0.1 : f64",
        "1.5 : f16",
        "2.5 : bf16",
        "0x7FC00000 : f32",
        "dense<[[1.5, 2.0], [3.0, -0.0]]> : vector<2x2xf32>",
        "dense<[true, false]> : vector<2xi1>",
    ]
    body = ""
    for n, constant in enumerate(constants):
        type = constant.partition(" : ")[2] or "i1"
        body += f"%{n} = arith.constant {constant}\nvector.print %{n} : {type}\n"
    source = f'func.func @main() {{\n{body} vector.print str "done\\n"\n return }}'
    assert_parity(source, "-entry-point-result=void")


@pytest.mark.parametrize("type", ["f32", "f64", "i32", "i64"])
def test_printing_a_matmul(assert_parity, type):
    point = ".5" if type.startswith("f") else ""
    helper = f"printMemref{type.upper()}"
    source = f"""
    !t = tensor<2x2x{type}>
    func.func private @{helper}(tensor<*x{type}>) attributes {{llvm.emit_c_interface}}
    func.func private @printNewline()
    func.func @main() {{
      %a = arith.constant dense<[[1{point}, -2{point}], [3{point}, 4{point}]]> : !t
      %product = linalg.matmul ins(%a, %a : !t, !t) outs(%a : !t) -> !t
      %unranked = tensor.cast %product : !t to tensor<*x{type}>
      call @{helper}(%unranked) : (tensor<*x{type}>) -> ()
      call @printNewline() : () -> ()
      return
    }}"""
    assert_parity(source, "-entry-point-result=void")


def test_printed_text_comes_before_the_result(assert_parity):
    source = """
    func.func private @printMemrefF32(memref<*xf32>)
    func.func private @printI64(i64)
    func.func private @printComma()
    func.func private @rtclock() -> f64
    func.func @main() -> i32 {
      %start = call @rtclock() : () -> f64
      %buffer = memref.alloc() : memref<2x3x4xf32>
      %half = arith.constant 0.5 : f32
      linalg.fill ins(%half : f32) outs(%buffer : memref<2x3x4xf32>)
      %unranked = memref.cast %buffer : memref<2x3x4xf32> to memref<*xf32>
      call @printMemrefF32(%unranked) : (memref<*xf32>) -> ()
      memref.dealloc %buffer : memref<2x3x4xf32>
      %end = call @rtclock() : () -> f64
      %later = arith.cmpf oge, %end, %start : f64
      %result = arith.extui %later : i1 to i32
      return %result : i32
    }"""
    assert_parity(source, "-entry-point-result=i32")


def test_shared_libs_supply_other_functions(rt, write):
    write("int triple(int x) { return 3 * x; }", "triple.c")
    subprocess.run(["cc", "-shared", "-fPIC", "triple.c", "-o", "libtriple.so"], check=True)
    source = """
    func.func private @triple(i32) -> i32
    func.func @main(%x: i32) -> i32 {
      %y = call @triple(%x) : (i32) -> i32
      return %y : i32
    }"""
    libraries = "-shared-libs=/absent/libmlir_runner_utils.so,./libtriple.so"
    assert rt("run", write(source), 5, libraries) == "15\n"
    assert rt("run", "input.mlir", 5, "--libraries", "./libtriple.so") == "15\n"
