"""Sources and schedules as editors, shells and other tools save them."""

import shutil
import subprocess

import numpy as np
import pytest

import libruntime as rt

SOURCE = """// Doubles each élément.
func.func @f(%v: tensor<6xi32>) -> tensor<6xi32> {
  %r = linalg.add ins(%v, %v : tensor<6xi32>, tensor<6xi32>)
                  outs(%v : tensor<6xi32>) -> tensor<6xi32>
  return %r : tensor<6xi32>
}
"""
SCHEDULE = """// Tiles by three.
module attributes {transform.with_named_sequence} {
  transform.named_sequence @__transform_main(%root: !transform.any_op {transform.readonly}) {
    %add = transform.structured.match ops{["linalg.add"]} in %root
        : (!transform.any_op) -> !transform.any_op
    %tiled, %loop = transform.structured.tile_using_for %add tile_sizes [3]
        : (!transform.any_op) -> (!transform.any_op, !transform.any_op)
    transform.yield
  }
}
"""


def through_mlir_opt(*flags):
    def save(text):
        tool = shutil.which("mlir-opt-22") or pytest.skip("mlir-opt-22 is not installed")
        return subprocess.check_output([tool, *flags], input=text.encode())

    return save


FORMS = {
    "utf-8 with a mark": lambda text: text.encode("utf-8-sig"),
    "latin-1": lambda text: text.encode("latin-1"),
    "utf-16 from PowerShell": lambda text: text.replace("\n", "\r\n").encode("utf-16"),
    "utf-16 big-endian": lambda text: ("\ufeff" + text).encode("utf-16-be"),
    "utf-16 without a mark": lambda text: text.encode("utf-16-le"),
    "utf-32": lambda text: text.encode("utf-32"),
    "crlf": lambda text: text.replace("\n", "\r\n"),
    "cr": lambda text: text.replace("\n", "\r"),
    "no final newline": lambda text: text + "// end",
    "dos end of file": lambda text: text + "\x1a",
    "no-break spaces": lambda text: text.replace("  ", "\u00a0 "),
    "outer modules": lambda text: f"module {{ module @inner {{\n{text}}} }}",
    "lit comments": lambda text: f"// RUN: mlir-opt %s | FileCheck %s\n// CHECK: {{{{.*\n{text}",
    "split marker": lambda text: f"// -----\n{text}// -----\n",
    "unused aliases": lambda text: f'#a = #hal.target<"x">\n!t = !torch.vtensor<[2],f32>\n{text}',
    "generic": through_mlir_opt("--mlir-print-op-generic"),
    "locations": through_mlir_opt("--mlir-print-debuginfo"),
    "unknown locations": through_mlir_opt("--strip-debuginfo", "--mlir-print-debuginfo"),
    "bytecode": through_mlir_opt("--emit-bytecode"),
    "old bytecode format": through_mlir_opt("--emit-bytecode", "--emit-bytecode-version=1"),
}


@pytest.mark.parametrize("form", FORMS)
def test_every_form_gives_the_clean_result(form):
    source, schedule = FORMS[form](SOURCE), FORMS[form](SCHEDULE)
    clean = rt.dump(SOURCE, "schedule", schedule=SCHEDULE)
    assert "tensor<3xi32>" in clean
    assert rt.dump(source, "schedule", schedule=schedule) == clean
    v = np.arange(6, dtype=np.int32)
    np.testing.assert_array_equal(rt.compile(source, schedule=schedule)["f"](v), 2 * v)


@pytest.mark.parametrize("form", ["utf-8 with a mark", "utf-16 from PowerShell", "cr"])
def test_errors_keep_their_line(form):
    with pytest.raises(rt.Error, match=":5:10: error: .*\n  return %q : tensor<6xi32>\n {9}\\^"):
        rt.compile(FORMS[form](SOURCE.replace("return %r", "return %q")))


@pytest.mark.parametrize(
    ("source", "message"),
    [
        ('func.func @f() { "stablehlo.after_all"() : () -> ()\n return }', "legalize-to-linalg"),
        ("func.func @f() { toy.print\n return }", "'toy' dialect.*lower it to linalg"),
        ("func.func @f() { linalg.frobnicate\n return }", "(?s)frobnicate.*MLIR 22"),
        ('func.func @f() { "linalg.frobnicate"() : () -> ()\n return }', "frobnicate"),
        (f"{SOURCE}// -----\n{SOURCE}", "(?s)redefinition.*split with '// -----'"),
        (b"\x1f\x8b\x08\x00\x00\x00\x00\x00", "neither MLIR text nor MLIR bytecode"),
        (b"ML\xefR\x0dMLIR22.1.8\x00\x01", "error"),
    ],
    ids=lambda _: "",
)
def test_what_cannot_run_says_why(source, message):
    with pytest.raises(rt.Error, match=message) as caught:
        rt.compile(source)
    assert caught.value.code == rt.Code.COMPILE


def test_parts_of_a_split_file_run_together():
    second = SOURCE.replace("@f", "@g")
    assert list(rt.compile(f"module {{\n{SOURCE}}}\n// -----\nmodule {{\n{second}}}")) == ["f", "g"]
