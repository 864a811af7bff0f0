"""Textual pipelines, dumps, targets and LLVM's code."""

import re
import warnings

import numpy as np
import pytest

import libruntime as rt

MATMUL = """
func.func @f(%a: tensor<?x?xi32>, %b: tensor<?x?xi32>, %c: tensor<?x?xi32>) -> tensor<?x?xi32> {
  %r = linalg.matmul ins(%a, %b : tensor<?x?xi32>, tensor<?x?xi32>)
                     outs(%c : tensor<?x?xi32>) -> tensor<?x?xi32>
  return %r : tensor<?x?xi32>
}
"""
ASSERTING = """
func.func @f(%x: i32) -> i32 {
  %zero = arith.constant 0 : i32
  %positive = arith.cmpi sgt, %x, %zero : i32
  cf.assert %positive, "x must be positive"
  %r = arith.addi %x, %x : i32
  return %r : i32
}
"""
SCALE = """
func.func @f(%m: memref<1024xf32>, %a: f32, %b: f32) {
  affine.for %i = 0 to 1024 {
    %x = affine.load %m[%i] : memref<1024xf32>
    %p = arith.mulf %x, %a : f32
    %s = arith.addf %p, %b : f32
    affine.store %s, %m[%i] : memref<1024xf32>
  }
  return
}
"""
BUFFERIZE = (
    "one-shot-bufferize{bufferize-function-boundaries "
    "function-boundary-type-conversion=identity-layout-map}"
)
STOCK = (
    f"{BUFFERIZE},buffer-deallocation-pipeline,convert-bufferization-to-memref,"
    "scf-forall-to-for,convert-linalg-to-loops,func.func(llvm-request-c-wrappers),"
    "expand-strided-metadata,lower-affine,convert-scf-to-cf,convert-to-llvm,"
    "reconcile-unrealized-casts"
)


@pytest.mark.parametrize(
    "passes",
    [
        "",
        "builtin.module()",
        "rt-import,rt-graph,rt-cpu",
        "builtin.module(canonicalize, func.func(linalg-generalize-named-ops, cse), rt-graph)",
        "any(\n  cse,\r\n  any(canonicalize{max-iterations=2\n top-down=false}),\n)",
        f"{BUFFERIZE},convert-linalg-to-affine-loops,affine-loop-tile{{tile-size=2}}",
        f"{BUFFERIZE},convert-linalg-to-parallel-loops,convert-scf-to-openmp",
        "tosa-to-linalg,rt-bufferize,convert-linalg-to-loops",
        "rt-lower,canonicalize",
        STOCK,
        f"builtin.module({STOCK})",
    ],
)
def test_any_pipeline_computes_and_checks(passes):
    f = rt.compile(MATMUL, pipeline=passes)["f"]
    a, b = np.arange(15, dtype=np.int32).reshape(3, 5), np.arange(35, dtype=np.int32).reshape(5, 7)
    c = np.ones((3, 7), np.int32)
    np.testing.assert_array_equal(f(a, b, c), a @ b + 1)
    assert (c == 1).all()
    with pytest.raises(rt.Error, match="linalg.matmul"):
        f(a, b[:4], c)


@pytest.mark.parametrize(
    "passes",
    [
        "convert-to-llvm",
        "convert-cf-to-llvm",
        "func.func(cse,convert-arith-to-llvm),convert-cf-to-llvm,convert-func-to-llvm",
        "sparsifier{enable-runtime-library=false}",
        "composite-fixed-point-pass{name=lower pipeline=convert-to-llvm}",
    ],
)
def test_assertion_survives_a_conversion_to_llvm(passes):
    f = rt.compile(ASSERTING, pipeline=passes)["f"]
    with pytest.raises(rt.Error, match="x must be positive"):
        f(-1)
    assert f(4) == 8


@pytest.mark.parametrize(
    ("passes", "message"),
    [
        ("canonicalise", "'canonicalise' is not a pass"),
        ("defaults", "default, reference"),
        ("func.func(cse", "missing '\\)'"),
        ("cse)", "unbalanced"),
        ("cse canonicalize", "expected ',' after 'cse'"),
        ("--cse --canonicalize", "no leading dashes"),
        ("canonicalize{top-down", "missing '}'"),
        ("canonicalize(top-down)", "options go in braces"),
        ("canonicalize{sideways=1}", "no such option sideways"),
        ("canonicalize{max-iterations=many}", "many"),
        ("func.func(rt-graph)", "rt-graph"),
        ("func.func(one-shot-bufferize)", "one-shot-bufferize"),
        ("arith.addi(cse)", "arith.addi"),
        ("canonicalize{help}", "help"),
    ],
)
@pytest.mark.parametrize("isolation", ["process", "none"])
def test_bad_pipeline_is_an_error(passes, message, isolation, capfd):
    with pytest.raises(rt.Error, match=message) as caught:
        rt.compile(ASSERTING, pipeline=passes, isolation=isolation)
    assert caught.value.code == rt.Code.COMPILE
    assert capfd.readouterr() == ("", "")


@pytest.mark.parametrize(
    ("name", "printed"),
    [
        ("print-ir", "cf.assert"),
        ("print-op-stats{json}", '"arith.addi"'),
        ("view-op-graph", "digraph"),
    ],
)
def test_a_pass_that_prints_warns_instead(name, printed, capfd):
    with pytest.warns(rt.CompileWarning, match=printed):
        assert rt.compile(ASSERTING, pipeline=name, isolation="none")["f"](1) == 2
    assert capfd.readouterr() == ("", "")


def test_dump_follows_the_named_pass_on_every_function():
    source = MATMUL + MATMUL.replace("@f", "@g")
    passes = f"func.func(linalg-generalize-named-ops,cse),{BUFFERIZE},convert-linalg-to-loops"

    def after(step):
        return rt.dump(source, step, pipeline=passes)

    assert after("parse").count("= linalg.matmul") == 2
    assert after("linalg-generalize-named-ops").count("= linalg.generic") == 2
    assert "memref<" not in after("cse")
    assert after("one-shot-bufferize").count("linalg.generic {") == 2
    assert after("pipeline").count("scf.for") == 6
    assert "func.func" not in after("rt-lower")
    assert re.search("^define ", after("llvm"), re.MULTILINE)
    assert ".cfi_startproc" in after("asm")


def test_dump_of_an_unknown_stage_lists_the_known():
    with pytest.raises(rt.Error, match="'middle'.*parse, .*rt-graph, .*llvm, asm"):
        rt.dump(ASSERTING, "middle")
    with pytest.raises(rt.Error, match="did you mean 'rt-graph'"):
        rt.dump(ASSERTING, "rt-grahp")


def test_dump_elides_large_constants():
    values = ", ".join(map(str, range(5000)))
    source = f"""func.func @f() -> tensor<5000xi32> {{
      %c = arith.constant dense<[{values}]> : tensor<5000xi32>
      return %c : tensor<5000xi32>
    }}"""
    assert len(rt.dump(source, "parse")) < 1000


def test_times_are_reported_but_not_stored():
    with pytest.warns(rt.CompileWarning, match=r"(?s)ms +parse.*ms +cse.*ms +total"):
        module = rt.compile(ASSERTING, pipeline="cse", time_passes=True)
    assert b"time of each pass" not in module.to_bytes()
    with warnings.catch_warnings(action="error"):
        rt.compile(ASSERTING, pipeline="cse")


@pytest.mark.parametrize(
    ("cpu", "register"), [("x86-64", "%xmm"), ("x86-64-v3", "%ymm"), ("skylake-avx512", "%zmm")]
)
def test_scalar_loop_is_vectorized_and_not_contracted(cpu, register):
    assembly = rt.dump(SCALE, "asm", target=f"cpu:{cpu}")
    assert re.search(f"mulps.*{register}", assembly)
    assert "vfmadd" not in assembly


def test_written_fma_is_one_instruction():
    source = """func.func @f(%m: memref<8xf32>) {
      %c0 = arith.constant 0 : index
      %v = vector.load %m[%c0] : memref<8xf32>, vector<8xf32>
      %r = vector.fma %v, %v, %v : vector<8xf32>
      vector.store %r, %m[%c0] : memref<8xf32>, vector<8xf32>
      return
    }"""
    assert "vfmadd" in rt.dump(source, "asm", target="cpu:x86-64-v3")


@pytest.mark.parametrize("level", range(4))
def test_every_level_and_several_targets_agree(level):
    x = np.linspace(-1, 1, 1024, dtype=np.float32)
    expected = x * np.float32(1.1) + np.float32(0.3)
    rt.compile(SCALE, opt_level=level, target="cpu:x86-64,cpu:x86-64-v4")["f"](x, 1.1, 0.3)
    np.testing.assert_array_equal(x, expected)


@pytest.mark.parametrize("target", ["cpu:znver99", "cpu:i686", "cpu:", "znver3", "tpu:v5"])
def test_unknown_target_is_an_error(target, capfd):
    with pytest.raises(rt.Error, match=f"unknown target '{target}'"):
        rt.compile(ASSERTING, target=target, isolation="none")
    assert capfd.readouterr() == ("", "")


@pytest.mark.parametrize(
    ("statement", "message"),
    [
        ('llvm.inline_asm has_side_effects "frobnicate", "" : () -> ()', "frobnicate"),
        ('llvm.inline_asm has_side_effects "call getpid", "" : () -> ()', "needs getpid"),
        ('llvm.call_intrinsic "llvm.x86.tilerelease"() : () -> ()', "code generation"),
        ("%s = vector.vscale\n vector.print %s : index", "scalable vectors"),
    ],
)
@pytest.mark.parametrize("isolation", ["process", "none"])
def test_failure_in_llvm_is_an_error(statement, message, isolation, capfd):
    source = f"func.func @f() {{\n {statement}\n return\n}}"
    with pytest.raises(rt.Error, match=message):
        rt.compile(source, target="cpu:x86-64", isolation=isolation)
    assert rt.compile(ASSERTING, isolation=isolation, cache=False)["f"](2) == 4
    assert capfd.readouterr() == ("", "")
