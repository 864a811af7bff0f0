"""rt run, compile, dump and devices: files, flags, messages and exit statuses."""

import os
import re
import resource
import stat
import subprocess
from pathlib import Path

import numpy as np
import pytest

import libruntime

SQUARE = """
func.func @square(%x: tensor<?xi32>) -> tensor<?xi32> {
  %y = arith.muli %x, %x : tensor<?xi32>
  return %y : tensor<?xi32>
}
"""
DIVIDE = """
func.func @divide(%a: i32, %b: i32) -> i32 {
  %q = arith.divsi %a, %b : i32
  return %q : i32
}
"""
ACCUMULATE = """
func.func @accumulate(%sum: memref<2xf32>, %x: memref<2xf32>) -> index {
  linalg.add ins(%sum, %x : memref<2xf32>, memref<2xf32>) outs(%sum : memref<2xf32>)
  %two = arith.constant 2 : index
  return %two : index
}
"""


def test_choice_of_function(rt, write):
    both = write(SQUARE + DIVIDE)
    assert rt("run", both, "-f", "divide", -7, 2) == "-3\n"
    assert rt("run", "--function=@square", both, "[2, 3]") == "[4 9]\n"
    assert "@divide(i32, i32) -> i32" in rt.fails(2, "run", both)
    assert "divide" in rt.fails(2, "run", both, "-f", "divid")
    assert rt("run", write(SQUARE + DIVIDE.replace("@divide", "@main")), 6, 2) == "3\n"
    assert rt("run", write(SQUARE + DIVIDE.replace("@divide", "private @d")), "[5]") == "[25]\n"
    assert "no public function" in rt.fails(2, "run", write("module {}"))


def test_outputs_are_results_then_written_arguments(rt, write):
    command = ["run", write(ACCUMULATE), "[1, 2]", "[10, 20]"]
    assert rt(*command) == "2\nargument 0:\n[11. 22.]\n"
    assert rt(*command, "-o", "count.npy") == "argument 0:\n[11. 22.]\n"
    assert rt("run", "-o", "count.npy", "-o", "sum.npy", *command[1:]) == ""
    assert np.load("count.npy") == 2
    assert np.load("sum.npy").tolist() == [11, 22]
    assert "3 output files" in rt.fails(2, *command, "-o", "a", "-o", "b", "-o", "c")
    assert "twice" in rt.fails(2, *command, "-o", "a", "-o", "a")


def test_repeat_starts_each_call_from_the_inputs(rt, write):
    source = """
    func.func @f(%flag: memref<i1>, %consumed: memref<2xf32>) {
      %fresh = memref.load %flag[] : memref<i1>
      cf.assert %fresh, "the last call's write is still there"
      %false = arith.constant false
      memref.store %false, %flag[] : memref<i1>
      memref.dealloc %consumed : memref<2xf32>
      return
    }"""
    done = rt.run("run", write(source), "true", "zeros", "--repeat", 5)
    assert done.stdout == b"argument 0:\nFalse\n"
    assert re.fullmatch(rb"5 calls: median [\d.]+ .?s, fastest .*, slowest .*\n", done.stderr)


def test_an_array_can_stand_behind_a_pointer(rt, write):
    source = "func.func @f(%p: !llvm.ptr) -> i16 { %x = llvm.load %p : !llvm.ptr -> i16 return %x : i16 }"
    assert rt("run", write(source), "i16([-3, 4])") == "-3\n"


def test_source_as_bytecode_and_on_standard_input(rt, write):
    subprocess.run(["mlir-opt-22", write(SQUARE), "--emit-bytecode", "-o", "code"], check=True)
    assert rt("run", "code", "[3]") == "[9]\n"
    assert rt("run", "-", "[3]", stdin=SQUARE.encode()) == "[9]\n"
    assert (
        rt("run", stdin=b"func.func @main() -> i8 { %0 = arith.constant 7 : i8 return %0 : i8 }")
        == "7\n"
    )
    assert rt.fails(3, "run", "-", stdin=b"\n nonsense").startswith("<stdin>:2:2: error")
    assert "only one input" in rt.fails(2, "run", "-", "-")


def test_a_compiled_module_is_known_by_its_content(rt, write):
    assert rt("compile", write(SQUARE), "-o", "module.bin") == ""
    module = Path("module.bin").read_bytes()
    assert rt.run("compile", "input.mlir", "-o", "-").stdout == module
    assert rt("run", "module.bin", "[3]") == "[9]\n"
    assert rt("run", "-", "[3]", stdin=module) == "[9]\n"
    assert rt("run", write(SQUARE, "source.rtm"), "[3]") == "[9]\n"
    assert "no effect" in rt.fails(0, "run", "module.bin", "[3]", "--strict-fp")
    for words in [("dump", "--after", "llvm"), ("check",), ("compile", "-o", "again")]:
        assert "needs the MLIR" in rt.fails(2, *words, "module.bin")
    for damaged in [b"", module[:-1], module[1:]]:
        Path("damaged.rtm").write_bytes(damaged)
        assert "damaged.rtm: " in rt.fails(5, "run", "damaged.rtm", "[3]")


def test_compile_for_several_targets_and_with_unbound_imports(rt, write, root):
    targets = ["cpu:x86-64", "cpu:x86-64-v4"]
    rt("compile", write(SQUARE), "-o", "one.rtm", "--target", targets[1])
    rt("compile", "--target", targets[0], "--target", targets[1], "input.mlir", "-o", "two.rtm")
    assert Path("two.rtm").stat().st_size > Path("one.rtm").stat().st_size
    assert rt("run", "two.rtm", "[3]") == "[9]\n"
    rt("compile", root / "tests/faults/unresolved_symbol.mlir", "-o", "imports.rtm")
    assert "host_scale" in rt.fails(2, "run", "imports.rtm", 1)


def test_info(rt, write):
    listed = (
        "@square(tensor<?xi32>) -> tensor<?xi32>\n"
        "@accumulate(memref<2xf32>, memref<2xf32>) -> index\n"
        "  argument 0 is written\n"
    )
    assert rt("info", write(SQUARE + ACCUMULATE)) == listed
    rt("compile", "input.mlir", "-o", "arm.rtm", "--target", "cpu:aarch64")
    assert rt("info", "arm.rtm") == listed


def test_dump(rt, write):
    assert "arith.muli" in rt("dump", write(SQUARE), "--after", "parse")
    assert "define" in rt("dump", "input.mlir", "--after", "llvm")
    assert rt("dump", "input.mlir", "--after", "asm", "-o", "code.s") == ""
    assert ".text" in Path("code.s").read_text()
    assert "rt-lower" in rt.fails(2, "dump", "input.mlir", "--after", "lowr")


def test_every_stage_in_the_help_can_be_dumped(rt, write):
    listed = re.search(r"--after STAGE\s+(.*?)\n  -o", rt("dump", "--help"), re.DOTALL)[1]
    for stage in re.split(r",\s+|\s+or\s+", listed):
        assert rt("dump", write(SQUARE), "--after", stage)


def test_schedule_is_a_file(rt, write, root):
    payload = root / "tests/workloads/matmul_i32.mlir"
    schedule = root / "tests/workloads/matmul_i32_pad_promote.schedule.mlir"
    assert "scf.for" not in rt("dump", payload, "--after", "schedule")
    assert "scf.for" in rt("dump", payload, "--after", "schedule", "--schedule", schedule)
    broken = write("\nnonsense", "my schedule.mlir")
    assert "my schedule.mlir:2:1" in rt.fails(3, "run", payload, "--schedule", broken)


def test_awkward_paths(rt, write):
    folder = Path("données, 数据 $(x) 'q'")
    source = write(SQUARE, folder / "mödel [1].mlir")
    np.save("[ä b].npy", np.int32([4]))
    rt("compile", source, "-o", folder / "mödel 2.rtm", "--cache-dir", folder / "ca ché")
    rt("run", folder / "mödel 2.rtm", "[ä b].npy", "-o", "[é, f]")
    assert np.load("[é, f]").tolist() == [16]
    assert f"{source}:1:1" in rt.fails(3, "run", write("nonsense", source))
    assert rt("run", "--", write(SQUARE, "./--x_y.mlir"), "[2]") == "[4]\n"


def test_a_failed_write_keeps_the_old_file(rt, write):
    def limit_file_size():
        resource.setrlimit(resource.RLIMIT_FSIZE, (1000, 1000))

    rt("compile", write(SQUARE), "-o", "module.rtm")
    Path("out.npy").write_text("old")
    command = ["run", "module.rtm", "random:1000", "-o", "out.npy"]
    assert "cannot write 'out.npy'" in rt.fails(5, *command, preexec_fn=limit_file_size)
    assert Path("out.npy").read_text() == "old"
    assert sorted(os.listdir()) == ["input.mlir", "module.rtm", "out.npy"]


def test_writing_keeps_links_and_modes(rt, write):
    Path(write("old", "real/out.npy")).chmod(0o640)
    Path("link.npy").symlink_to("real/out.npy")
    rt("run", write(SQUARE), "[2]", "-o", "link.npy")
    assert np.load("real/out.npy").tolist() == [4]
    assert stat.S_IMODE(os.stat("real/out.npy").st_mode) == 0o640


def test_files_that_cannot_be_used(rt, write):
    source = write(SQUARE)
    assert "'absent.mlir': No such file" in rt.fails(5, "run", "absent.mlir")
    assert "'absent.npy': No such file" in rt.fails(5, "run", source, "absent.npy")
    assert "did you mean 'input.mlir'" in rt.fails(5, "run", "input.mlr")
    assert "'absent.bin': No such file" in rt.fails(5, "run", source, "absent.bin")
    assert "Is a directory" in rt.fails(5, "run", ".")
    assert "No such file" in rt.fails(5, "compile", source, "-o", "absent/out.rtm")
    assert "overwrite the input" in rt.fails(2, "compile", source, "-o", f"./{source}")
    assert "max_source_size" in rt.fails(6, "run", "/dev/zero", "--max-source-size", "1M")
    with open("/dev/full", "wb") as full:
        assert "No space" in rt.fails(5, "run", source, "[1]", stdout=full)


def test_failures_while_calling(rt, write):
    assert "expected 2 arguments, got 1" in rt.fails(2, "run", write(DIVIDE), 1)
    assert "input.mlir:3:8" in rt.fails(4, "run", "input.mlir", 1, 0)
    assert "tensor<?xi32>" in rt.fails(2, "run", write(SQUARE), "[[1]]")
    limited = ["run", "input.mlir", "zeros:1000000", "--max-call-memory", "1M"]
    assert "max_call_memory" in rt.fails(6, *limited)


def test_a_call_that_never_ends_times_out(rt, write):
    endless = write("func.func @f() { cf.br ^again ^again: cf.br ^again }")
    assert "timeout_ms" in rt.fails(6, "run", endless, "--timeout-ms", 20)


def test_warnings_go_to_standard_error(rt, write):
    done = rt.run("run", write(SQUARE), "[2]", "--time-passes")
    assert done.stdout == b"[4]\n"
    assert b"rt-lower" in done.stderr


def test_every_option_is_a_flag(rt):
    help = rt("run", "--help")
    for option in [
        option for option in libruntime.options() if option.key not in ("stream", "load")
    ]:
        assert re.search(rf"^  --{option.key.replace('_', '-')}\b", help, re.MULTILINE)
        assert option.help in " ".join(help.split())


def test_spellings_of_flags(rt, write):
    def is_checked(*flags):
        return "division by zero" in rt("dump", write(DIVIDE), "--after", "rt-lower", *flags)

    assert is_checked()
    assert is_checked("--no-checks", "--checks")
    assert not is_checked("--no-checks")
    assert not is_checked("-no-checks", "-opt-level", "1")
    assert not is_checked("--checks=false", "--opt_level=1")


@pytest.mark.parametrize(
    ("words", "message"),
    [
        ([], "a command is required"),
        (["rnu", "x"], "did you mean 'run'"),
        (["./x"], "did you mean 'rt run ./x'"),
        (["version"], "did you mean '--version'"),
        (["help", "rnu"], "did you mean 'run'"),
        (["run", "x", "3xi32"], "did you mean 'random:3xi32'"),
        (["run", "x", "random"], "as in random:8xi32"),
        (["run", "x", "[1]", "-o", "y.csv"], "would be a NumPy file"),
        (["run"], "FILE is required"),
        (["run", "x", "--func", "f"], "did you mean '--function'"),
        (["run", "x", "--num-threads=2"], "did you mean '--threads'"),
        (["run", "x", "--isolation", "proces"], "did you mean 'process'"),
        (["run", "x", "-f", "sqare"], "did you mean 'square'"),
        (["run", "x", "--rtol", "1"], "not for this command, but for 'rt check'"),
        (["run", "x", "--stream", "1"], "unknown option"),
        (["run", "x", "--no-load"], "unknown option"),
        (["run", "x", "--thread=2"], "did you mean '--threads'"),
        (["run", "x", "--threads", "-1"], "got '-1'"),
        (["run", "x", "--threads"], "--threads"),
        (["run", "x", "--strict-fp=maybe"], "--strict-fp"),
        (["run", "x", "--repeat", "0"], "--repeat"),
        (["check", "x", "--rtol", "-1"], "zero or more"),
        (["dump", "x", "--afte", "llvm"], "did you mean '--after'"),
        (["compile", "x"], "--output is required"),
        (["compile", "x", "y", "-o", "z"], "unexpected argument 'y'"),
        (["compile", "x", "-o", "y", "-o", "z"], "--output"),
        (["--threads", "2", "run", "x"], "after the command"),
    ],
)
def test_mistakes_on_the_command_line(rt, write, words, message):
    write(SQUARE, "x")
    assert message in rt.fails(2, *words)


def test_help_version_and_devices(rt):
    assert "Exit status" in rt("--help")
    assert rt("help", "run") == rt("run", "-h")
    for command in ["run", "compile", "check", "bench", "dump", "info", "devices"]:
        help = rt(command, "--help")
        assert f"  rt {command} " in help
        assert max(map(len, help.splitlines())) <= 100
    assert re.fullmatch(r"rt \d+\.\d+\.\d+ \(MLIR 22\.[\d.]+\)\n", rt("--version"))
    assert rt("devices").startswith("cpu\t")
    assert all(
        re.match(r"(\S+\t){2}\d+ MiB\t.|# no device of \w+: .", line)
        for line in rt("devices").splitlines()
    )


LOOKUP = """func.func @at(%t: tensor<1xf32> {rt.name = "table"}, %i: tensor<9xi64>) -> (f32 {rt.name = "item"}) {
  %c0 = arith.constant 0 : index
  %first = tensor.extract %i[%c0] : tensor<9xi64>
  %at = arith.index_cast %first : i64 to index
  %far = arith.constant 100 : index
  %beyond = arith.addi %at, %far : index
  %item = tensor.extract %t[%beyond] : tensor<1xf32>
  return %item : f32
}"""


def test_info_shows_names(rt, write):
    assert "@at(table: tensor<1xf32>, tensor<9xi64>) -> (item: f32)" in rt("info", write(LOOKUP))


def test_a_newcomers_mistakes_get_hints(rt, write):
    assert "arguments are random" in rt.fails(4, "bench", write(LOOKUP))
    assert "needs brackets" in rt.fails(2, "run", write(LOOKUP), "1,2", "zeros")
    assert "did you mean" not in rt.fails(2, "run", write(LOOKUP), "--device", "gpu")
