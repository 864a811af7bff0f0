"""Transform-dialect schedules, wherever they are and whatever they leave."""

import os
import warnings
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np
import pytest

import libruntime as rt

WORKLOADS = Path(__file__).parents[1] / "workloads"
FAULTS = Path(__file__).parents[1] / "faults"

PAYLOAD = """
func.func @f(%a: tensor<12x20xi32>, %b: tensor<20x16xi32>, %c: tensor<12x16xi32>)
    -> tensor<12x16xi32> {
  %r = linalg.matmul ins(%a, %b : tensor<12x20xi32>, tensor<20x16xi32>)
                     outs(%c : tensor<12x16xi32>) -> tensor<12x16xi32>
  return %r : tensor<12x16xi32>
}
"""
OP = "!transform.any_op"


def sequence(body, name="__transform_main", argument="{transform.readonly}"):
    return f"""transform.named_sequence @{name}(%root: {OP} {argument}) {{
      {body}
      transform.yield
    }}"""


def module(*sequences):
    return "module attributes {transform.with_named_sequence} {\n" + "\n".join(sequences) + "\n}"


def match(op="linalg.matmul", result="%op", inside="%root"):
    return f'{result} = transform.structured.match ops{{["{op}"]}} in {inside} : ({OP}) -> {OP}\n'


def tile(sizes):
    return match() + (
        f"%tiled, %loop = transform.structured.tile_using_for %op tile_sizes {sizes}"
        f" : ({OP}) -> ({OP}, {OP})\n"
    )


def assert_multiplies(f):
    random = np.random.default_rng(1)
    a, b, c = (
        random.integers(-99, 99, shape, np.int32) for shape in [(12, 20), (20, 16), (12, 16)]
    )
    np.testing.assert_array_equal(f(a, b, c), a @ b + c)


def assert_scheduled(source, tile_type, **options):
    assert tile_type in rt.dump(source, "schedule", **options)
    assert_multiplies(rt.compile(source, **options)["f"])


def test_padded_and_promoted_matmul_is_exact_and_keeps_its_schedule():
    source = WORKLOADS / "matmul_i32.mlir"
    schedule = WORKLOADS / "matmul_i32_pad_promote.schedule.mlir"
    random = np.random.default_rng(0)
    a, b = (random.integers(-(2**31), 2**31, shape, np.int32) for shape in [(128, 256), (256, 512)])
    result = rt.compile(source, schedule=schedule)["matmul_i32"](a, b)
    np.testing.assert_array_equal(result, (a.astype(np.int64) @ b).astype(np.int32))

    for stage in ["schedule", "rt-cpu"]:
        ir = rt.dump(source, stage, schedule=schedule)
        assert "#gpu.block<y>" in ir and "#gpu.thread<y>" in ir
        assert "memref<8x256xi32, 1>" in ir and "memref<256x8xi32, 1>" in ir
        assert "<4x4xi32" in ir


ROWS = sequence(tile([3]))
UNNAMED = f"transform.sequence failures(propagate) {{\n^bb0(%root: {OP}):\n{tile([3])}}}"


@pytest.mark.parametrize(
    ("source", "schedule"),
    [
        (PAYLOAD, module(ROWS)),
        (PAYLOAD, ROWS),
        (PAYLOAD, UNNAMED),
        (PAYLOAD, module(sequence(tile([3]), argument=""))),
        (PAYLOAD, module(sequence(tile([3]), argument="{transform.read_only}"))),
        (module(PAYLOAD, ROWS), None),
        (PAYLOAD + ROWS, None),
        (PAYLOAD + UNNAMED, None),
        (PAYLOAD + module(ROWS), None),
        (f"module {{ {PAYLOAD} {module(ROWS)} }}", None),
        (f"module {{ {PAYLOAD} }} {module(ROWS)}", None),
        (f"{module(ROWS)} module @model {{ {PAYLOAD} }}", None),
    ],
    ids=lambda _: "",
)
@pytest.mark.parametrize("passes", ["default", "builtin.module(cse,transform-interpreter)"])
def test_schedule_is_applied_once_wherever_it_is(source, schedule, passes):
    ir = rt.dump(source, "schedule", schedule=schedule, pipeline=passes)
    assert ir.count("scf.for") == 1 and "tensor<3x20xi32>" in ir and "transform." not in ir
    assert_multiplies(rt.compile(source, schedule=schedule, pipeline=passes)["f"])


def test_reference_ignores_schedules():
    options = {"schedule": module(ROWS), "pipeline": "reference"}
    assert "scf.for" not in rt.dump(PAYLOAD + ROWS, "pipeline", **options)


def test_option_takes_the_place_of_an_embedded_schedule():
    with pytest.warns(rt.CompileWarning, match="not applied"):
        f = rt.compile(PAYLOAD + ROWS, schedule=sequence(tile([4])))["f"]
    assert_multiplies(f)
    assert "tensor<4x20xi32>" in rt.dump(PAYLOAD + ROWS, "schedule", schedule=sequence(tile([4])))


@pytest.mark.parametrize(
    "step",
    [
        'rt-schedule{file="FILE"}',
        'transform-preload-library{transform-library-paths="FILE"},transform-interpreter',
    ],
)
def test_schedules_as_steps_are_read_each_time(step, tmp_path):
    rows, columns = tmp_path / "rows é.mlir", tmp_path / "columns.mlir"
    columns.write_text(module(sequence(tile([0, 8]))), encoding="utf-16")
    passes = ",canonicalize,".join(step.replace("FILE", str(file)) for file in [rows, columns])
    for size in [3, 6]:
        rows.write_text(module(sequence(tile([size]))))
        assert_scheduled(PAYLOAD, f"tensor<{size}x8xi32>", pipeline=passes)
    rows.unlink()
    with pytest.raises(rt.Error, match="rows é.mlir"):
        rt.compile(PAYLOAD, pipeline=passes)


def test_entry_points_and_declarations(tmp_path):
    library = tmp_path / "library.mlir"
    library.write_text(module(sequence(tile([0, 8]), "columns")))
    schedule = module(
        f"transform.named_sequence private @columns({OP} {{transform.readonly}})",
        sequence(tile([3]), "first"),
        sequence(
            f"transform.include @columns failures(propagate) (%root) : ({OP}) -> ()", "second"
        ),
    )
    passes = (
        f"transform-preload-library{{transform-library-paths={library}}},"
        "rt-schedule{entry-point=first},cse,transform-interpreter{entry-point=second}"
    )
    assert_scheduled(PAYLOAD + schedule, "tensor<3x8xi32>", pipeline=passes)
    assert_scheduled(PAYLOAD, "tensor<3x8xi32>", pipeline=passes, schedule=schedule)


@pytest.mark.parametrize(
    ("argument", "passes"),
    [
        (OP, "transform-interpreter{debug-bind-trailing-args=linalg.matmul,#4}"),
        ('!transform.op<"linalg.matmul">', "default"),
    ],
)
def test_entry_point_with_more_arguments(argument, passes):
    parameter = ", %size: !transform.param<i64>" if "#4" in passes else ""
    schedule = f"""transform.named_sequence @__transform_main(%root: {OP}, %op: {argument}{parameter}) {{
      %tiled, %loop = transform.structured.tile_using_for %op tile_sizes [{"%size" if parameter else 4}]
          : ({argument}{parameter.replace("%size:", "")}) -> ({OP}, {OP})
      transform.yield
    }}"""
    assert_scheduled(PAYLOAD, "tensor<4x20xi32>", schedule=schedule, pipeline=passes)


def pad(attribute):
    return sequence(
        match()
        + f"""%padded, %pads, %copy = transform.structured.pad %op {{
          padding_values = [0 : i32, 0 : i32, 0 : i32], padding_dimensions = [0, 1, 2],
          {attribute} = [1, 1, 0]}} : ({OP}) -> ({OP}, {OP}, {OP})"""
    )


def test_renamed_attribute_is_honoured():
    with warnings.catch_warnings(action="error"):
        assert rt.dump(PAYLOAD, "schedule", schedule=pad("pack_paddings")).count("nofold") == 2


@pytest.mark.parametrize(
    ("schedule", "warning"),
    [
        (pad("nofold_flag"), "ignores the attribute 'nofold_flag'; did you mean 'nofold_flags'"),
        (sequence(match("linalg.matvec")), "s.mlir:2:.*match matched nothing"),
        (sequence(tile([3]).replace("matmul", "dot")), "s.mlir:2:.*match matched nothing"),
        (
            sequence(match() + f'transform.print %op {{name = "seen"}} : {OP}'),
            "(?s)s.mlir:3.*seen.*linalg.matmul",
        ),
        (sequence(match() + f'transform.debug.emit_remark_at %op, "here" : {OP}'), "remark: here"),
    ],
    ids=lambda _: "",
)
def test_schedule_warns_also_from_the_cache(schedule, warning, capfd):
    for _ in range(2):
        with pytest.warns(rt.CompileWarning, match=warning):
            f = rt.compile(PAYLOAD, schedule=schedule, schedule_name="s.mlir", isolation="none")[
                "f"
            ]
    assert_multiplies(f)
    assert capfd.readouterr() == ("", "")


@pytest.mark.parametrize(
    ("schedule", "message"),
    [
        (PAYLOAD, "s.mlir: the schedule holds no transform ops"),
        (sequence("", "main"), "@__transform_main"),
        (sequence("transform.structured.frobnicate"), "s.mlir:2:7: error: .*frobnicate"),
        (sequence(tile([3]).replace("linalg.matmul", "func.return")), "tile_using_for at s.mlir:3"),
        (sequence(tile([3]) + f"transform.structured.vectorize %op : {OP}"), "invalidated"),
        (
            sequence(
                f'%r = transform.apply_registered_pass "csee" to %root : ({OP}) -> {OP}',
                argument="",
            ),
            "csee",
        ),
    ],
    ids=lambda _: "",
)
def test_bad_schedule_is_an_error(schedule, message):
    with pytest.raises(rt.Error, match=message) as caught:
        rt.compile(PAYLOAD, schedule=schedule, schedule_name="s.mlir", isolation="none")
    assert caught.value.code == rt.Code.COMPILE


@pytest.mark.parametrize("sizes", ["tile_sizes [0]", "num_threads [0]"])
def test_tiling_by_zero_changes_nothing(sizes):
    source = (FAULTS / "schedule_zero_tiles.mlir").read_text().replace("tile_sizes [0]", sizes)
    with pytest.warns(rt.CompileWarning, match="nothing is tiled"):
        f = rt.compile(source)["f"]
    np.testing.assert_array_equal(f(np.int32([1, 2, 3])), [2, 4, 6])


CONVERT_PATTERNS = f"""transform.apply_conversion_patterns to %func {{
  transform.apply_conversion_patterns.dialect_to_llvm "arith"
  transform.apply_conversion_patterns.dialect_to_llvm "cf"
}} with type_converter {{
  transform.apply_conversion_patterns.memref.memref_to_llvm_type_converter
}} {{legal_dialects = ["llvm"], partial_conversion}} : {OP}
"""


@pytest.mark.parametrize(
    "conversion",
    [
        f'%r = transform.apply_registered_pass "convert-to-llvm" to %root : ({OP}) -> {OP}',
        f'%r = transform.apply_registered_pass "convert-arith-to-llvm" to %func : ({OP}) -> {OP}',
        CONVERT_PATTERNS,
        f"transform.foreach %func : {OP} {{\n^bb0(%one: {OP}):\n"
        + CONVERT_PATTERNS.replace("%func", "%one")
        + "}",
    ],
    ids=lambda _: "",
)
def test_checks_survive_a_schedule_that_converts_to_llvm(conversion):
    source = """func.func @f(%x: i32, %y: i32) -> i32 {
      %r = arith.divsi %x, %y : i32
      return %r : i32
    }"""
    schedule = sequence(
        match("func.func", "%func") + match("arith.divsi") + conversion, argument=""
    )
    assert "llvm.sdiv" in rt.dump(source, "schedule", schedule=schedule)
    f = rt.compile(source, schedule=schedule)["f"]
    with pytest.raises(rt.Error, match="zero"):
        f(1, 0)
    assert f(7, 2) == 3


def test_no_dialect_loads_after_set_up():
    """Outlining needs dlti, which no op of the input brings. The compiler counts its dialects
    before and after each compile, and fails as an internal error if they differ."""
    schedule = WORKLOADS / "softmax_gpu_outline.schedule.mlir"
    assert "gpu.module" in rt.dump(WORKLOADS / "softmax_gpu.mlir", "schedule", schedule=schedule)


@pytest.mark.parametrize("isolation", ["process", "none"])
@pytest.mark.parametrize("shared", [True, False], ids=["one context", "many contexts"])
def test_eight_threads_compile_schedules_and_call(isolation, shared):
    """RT_TEST_ROUNDS=200 makes this a soak test."""
    rounds = int(os.environ.get("RT_TEST_ROUNDS", "2"))
    common = rt.Context(isolation=isolation, cache=False)

    def work(thread):
        for turn in range(rounds):
            context = common if shared else rt.Context(isolation=isolation, cache=False)
            schedule = sequence(tile([1 + (thread + turn) % 12]))
            if turn % 10 == 0:
                outline = WORKLOADS / "softmax_gpu_outline.schedule.mlir"
                ir = context.dump(WORKLOADS / "softmax_gpu.mlir", "schedule", schedule=outline)
                assert "gpu.module" in ir
            quick = {} if turn % 10 == 0 else {"pipeline": "cse", "opt_level": 0}
            assert_multiplies(context.compile(PAYLOAD, schedule=schedule, **quick)["f"])

    with ThreadPoolExecutor(8) as threads:
        list(threads.map(work, range(8)))
