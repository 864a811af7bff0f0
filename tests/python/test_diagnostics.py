"""What the compiler says of a mistake, and the limits on a source."""

import shutil
import subprocess
from pathlib import Path

import pytest

import libruntime as rt

FAULTS = Path(__file__).parents[1] / "faults"
WRONG_TYPE = """func.func @f(%x: f32) -> f32 {
  %r = arith.addi %x, %x : f32 LOCATION
  return %r : f32
}
"""
LOOP_OF_BLOCKS = """func.func @f(%c: i1) {
  cf.br ^loop
^loop:
  cf.cond_br %c, ^loop, ^end
^end:
  return
}
"""


def error_of(source, **options):
    with pytest.raises(rt.Error) as caught:
        rt.compile(source, source_name="m.mlir", **options)
    return caught.value


@pytest.mark.parametrize("location", ["", "loc(unknown)", 'loc("named")', 'loc("m.mlir":9:9)'])
def test_error_quotes_the_line(location):
    lines = str(error_of(WRONG_TYPE.replace("LOCATION", location))).splitlines()
    assert lines[0].startswith("m.mlir:2:8: error: 'arith.addi' op operand #0")
    assert lines[1:] == [f"  %r = arith.addi %x, %x : f32 {location}", "       ^", "note: in parse"]


def test_written_location_comes_first_and_its_file_is_not_read(tmp_path):
    model = tmp_path / "model.py"
    model.write_text("private words\n")
    message = str(error_of(WRONG_TYPE.replace("LOCATION", f'loc("{model}":1:1)')))
    assert message.startswith(f"{model}:1:1: error:")
    assert "m.mlir:2:8" in message and "private words" not in message


def test_long_line_is_clipped():
    padding = '{note = "' + "é" * 100_000 + '"}'
    message = str(error_of(f"func.func @f() attributes {padding} {{ oops {padding} }}"))
    _, quoted, caret = message.splitlines()[:3]
    assert len(message) < 1000 and quoted[caret.index("^") :].startswith("oops")


def test_error_names_the_failing_pass():
    message = str(error_of(LOOP_OF_BLOCKS, pipeline="buffer-deallocation-pipeline"))
    assert "m.mlir:1:1: error:" in message and "in ownership-based-buffer-deallocation" in message


def test_crash_names_the_step_and_leaves_a_reproducer(tmp_path):
    source = (FAULTS / "invalid_exp_on_integers.mlir").read_text()
    error = error_of(source, reproducer=tmp_path / "crash.mlir")
    assert "parse" in str(error)
    assert (tmp_path / "crash.mlir").read_text() == source


@pytest.mark.parametrize(
    "options",
    [
        {"pipeline": "func.func(cse),buffer-deallocation-pipeline"},
        {
            "schedule": """transform.named_sequence @__transform_main(%root: !transform.any_op) {
              %r = transform.apply_registered_pass "buffer-deallocation-pipeline" to %root
                  : (!transform.any_op) -> !transform.any_op
              transform.yield
            }"""
        },
    ],
    ids=["pass", "schedule"],
)
def test_reproducer_fails_alike_in_mlir_opt(options, tmp_path):
    mlir_opt = shutil.which("mlir-opt-22") or pytest.skip("mlir-opt-22 is not installed")
    path = tmp_path / "reproducer.mlir"
    words = "Only structured control-flow loops are supported"
    assert words in str(error_of(LOOP_OF_BLOCKS, reproducer=path, **options))
    run = subprocess.run(
        [mlir_opt, "--run-reproducer", path], capture_output=True, text=True, check=False
    )
    assert words in run.stderr


def test_success_leaves_no_reproducer_and_a_bad_path_only_warns(tmp_path):
    rt.compile(LOOP_OF_BLOCKS, reproducer=tmp_path / "r.mlir", cache=False)
    assert not list(tmp_path.iterdir())
    with pytest.warns(rt.CompileWarning, match="cannot write the reproducer"):
        rt.compile(LOOP_OF_BLOCKS, reproducer=tmp_path / "missing" / "r.mlir", cache=False)


@pytest.mark.parametrize(
    "opener", ["module {", "#a = [", "!t = tuple<", "#m = affine_map<(d) -> ("]
)
def test_deep_nesting_is_refused(opener):
    repeated = {"{": "module {", "<": "tuple<"}.get(opener[-1], opener[-1])
    error = error_of(opener + repeated * 1_000_000, isolation="none")
    assert error.code == rt.Code.LIMIT and "max_nesting (500)" in str(error)


def test_only_open_brackets_count_as_nesting():
    constraints = ", ".join(f"d <= {n}, d >= -{n}" for n in range(20))
    source = f"""// {"{" * 20}
    #set = affine_set<(d) : ({constraints})>
    func.func @f() -> i32 attributes {{note = "\\"{"(" * 20}\\\\"}} {{
      %r = arith.constant 7 : i32
      return %r : i32
    }}"""
    assert rt.compile(source, max_nesting=2)["f"]() == 7
    assert "m.mlir:2:23: " in str(error_of(source, max_nesting=1))


def test_large_source_or_schedule_is_refused(tmp_path):
    schedule = tmp_path / "s.mlir"
    schedule.write_text("//" * 1000)
    for options in [
        {"max_source_size": 10},
        {"max_source_size": 1000, "schedule": schedule},
        {"max_source_size": 1000, "pipeline": f"rt-schedule{{file={schedule}}}"},
    ]:
        error = error_of(LOOP_OF_BLOCKS, **options)
        assert error.code == rt.Code.LIMIT and "max_source_size" in str(error)
