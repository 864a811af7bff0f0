"""rt bench, and generated code as gdb and perf show it."""

import json
import os
import re
import subprocess
from pathlib import Path

import pytest

PRODUCT = """func.func @main(%a: tensor<256x256xf32>, %b: tensor<256x256xf32>) -> tensor<256x256xf32> {
  %zero = arith.constant dense<0.0> : tensor<256x256xf32>
  %y = linalg.matmul ins(%a, %b : tensor<256x256xf32>, tensor<256x256xf32>) outs(%zero : tensor<256x256xf32>) -> tensor<256x256xf32>
  return %y : tensor<256x256xf32>
}"""
KERNEL = "rt.contraction.line3"
QUICK = ("--seconds", 0)


def test_the_table_names_each_kernel_and_the_rest(rt, write):
    summary, _, header, *rows = rt("bench", write(PRODUCT), *QUICK).splitlines()
    assert summary.startswith("@main, 3 calls: median ")
    assert header.split() == ["time", "share", "calls", "GFLOP/s", "GB/s", "what", "where"]
    assert any(re.search(r"contraction 256x256x256 f32 +input.mlir:3:8$", row) for row in rows)
    assert rows[-1].endswith(" other")
    assert sum(float(row.split()[2].rstrip("%")) for row in rows) == pytest.approx(100, abs=0.2)


def test_a_compiled_module_shows_kernels_if_it_has_timers(rt, write):
    rt("compile", write(PRODUCT), "-o", "plain.rtm")
    rt("compile", "input.mlir", "--profile", "-o", "timed.rtm")
    assert b"compiled with --profile" in rt.run("bench", "plain.rtm", *QUICK).stderr
    parts = json.loads(rt("bench", "timed.rtm", "-o", "-", *QUICK))["parts"]
    assert sum(part["flops"] for part in parts) == 2 * 256**3


@pytest.mark.parametrize("seconds", ["-1", "nan", "inf", "soon"])
def test_the_time_must_be_a_duration(rt, write, seconds):
    assert "--seconds" in rt.fails(2, "bench", write(PRODUCT), f"--seconds={seconds}")


def product_command(rt, write, repeat):
    arguments = ["random", "random", "-o", "y.npy", "--threads", "1", "--repeat", str(repeat)]
    return [rt.program, "run", write(PRODUCT), *arguments]


def test_gdb_stops_in_a_kernel_and_unwinds_out_of_it(rt, write):
    steps = [
        "set debuginfod enabled off",
        "set breakpoint pending on",
        f"break '{KERNEL}'",
        "run",
        "backtrace",
    ]
    flags = [word for step in steps for word in ("-ex", step)]
    command = ["gdb", "-nx", "-batch", *flags, "--args", *product_command(rt, write, 1)]
    done = subprocess.run(command, capture_output=True, text=True, timeout=300, check=False)
    if "ptrace" in done.stderr:
        pytest.skip("this process may not trace its children")
    frames = re.findall(r"^#\d+ +\w+ in (\S+)", done.stdout, re.MULTILINE)
    assert frames[:1] == [KERNEL], done.stdout + done.stderr
    assert "rt_call" in frames
    assert "??" not in frames[: frames.index("rt_call")]


def run_with_map(command, asked):
    """Where the process would leave its map."""
    environment = os.environ | {"RT_PERF_MAP": asked}
    with subprocess.Popen(command, env=environment, stderr=subprocess.DEVNULL) as process:
        assert process.wait() == 0
    return Path(f"/tmp/perf-{process.pid}.map")


def test_a_map_for_perf_is_written_only_if_asked(rt, write):
    assert not run_with_map(product_command(rt, write, 1), "").exists()
    file = run_with_map(product_command(rt, write, 1), "1")
    lines = file.read_text()
    file.unlink()
    assert re.search(rf"^[0-9a-f]+ [0-9a-f]+ {KERNEL}$", lines, re.MULTILINE)


def test_perf_reports_a_kernel_by_name(rt, write):
    record = [
        "perf",
        "record",
        "--no-buildid",
        "--no-buildid-cache",
        "--no-bpf-event",
        "--output=perf.data",
        "-e",
        "cpu-clock:u",
        "--",
    ]
    command = [*record, *product_command(rt, write, 300)]
    done = subprocess.run(
        command, env=os.environ | {"RT_PERF_MAP": "1"}, capture_output=True, text=True, check=False
    )
    if "calls: median" not in done.stderr:
        pytest.skip(f"perf may not sample here: {done.stderr}")
    report = subprocess.check_output(
        ["perf", "report", "-i", "perf.data", "--stdio", "--sort", "pid,symbol"], text=True
    )
    found = re.search(rf"(\d+):rt +\[\.\] {KERNEL}", report)
    assert found, report
    Path(f"/tmp/perf-{found[1]}.map").unlink()
