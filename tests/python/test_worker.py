"""The worker with the real compiler. tests/unit has crashes and odd hosts, around a mock."""

import os
import shutil
import signal
import subprocess
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest

import libruntime as rt

BUILD = Path(os.environ.get("RT_BUILD_DIR", Path(__file__).parents[2] / "build")).resolve()
ANSWER = "func.func @f() -> i32 { %c = arith.constant 42 : i32\n return %c : i32 }"
# Unrolling this takes more time and memory than any machine has.
ENDLESS = {
    "source": """
    func.func @f(%m: memref<1xi32>, %v: i32) {
      affine.for %i = 0 to 2000000000 { affine.store %v, %m[0] : memref<1xi32> }
      return
    }""",
    "pipeline": "func.func(affine-loop-unroll{unroll-factor=-1})",
}


def children():
    found = set()
    for listing in Path("/proc").glob("[0-9]*/stat"):
        try:
            if int(listing.read_text().rpartition(")")[2].split()[1]) == os.getpid():
                found.add(int(listing.parent.name))
        except OSError:
            continue  # it has ended
    return found


@pytest.fixture
def context():
    return rt.Context(cache=False, max_compile_memory="4G")


@pytest.mark.parametrize("limit", [{"max_compile_seconds": 1}, {"max_compile_memory": "100M"}])
def test_a_runaway_compile_names_its_limit(context, limit):
    with pytest.raises(rt.Error, match=next(iter(limit))) as caught:
        context.compile(**ENDLESS, **limit)
    assert caught.value.code == rt.Code.LIMIT
    assert context.compile(ANSWER)["f"]() == 42


def test_a_killed_worker_costs_one_error_at_most(context):
    others = children()
    context.compile(ANSWER)
    [worker] = children() - others
    os.kill(worker, signal.SIGKILL)
    assert context.compile(ANSWER)["f"]() == 42

    [worker] = children() - others
    with ThreadPoolExecutor() as threads:
        compiling = threads.submit(context.compile, **ENDLESS)
        while os.readlink(f"/proc/{worker}/cwd") != os.getcwd():  # it has taken the request
            time.sleep(0.005)
        os.kill(worker, signal.SIGKILL)
        assert compiling.exception().code == rt.Code.COMPILER_CRASH
    assert context.compile(ANSWER)["f"]() == 42


def test_what_a_pass_prints_is_a_warning_every_time(capfd):
    for _ in range(2):
        with pytest.warns(rt.CompileWarning, match=r"arith\.constant"):
            rt.compile(ANSWER, pipeline="print-op-stats")
    assert capfd.readouterr() == ("", "")


def test_both_isolations_give_the_same_module(context):
    assert (
        context.compile(ANSWER, isolation="none").to_bytes() == context.compile(ANSWER).to_bytes()
    )


def run_with_engine_in(folder, *arguments):
    """Runs `rt` on a copy of libruntime.so, named by a relative path."""
    return subprocess.run(
        [BUILD / "bin/rt", "run", *arguments, "--no-cache"],
        cwd=folder,
        env=os.environ | {"LD_LIBRARY_PATH": "."},
        capture_output=True,
        text=True,
    )


@pytest.mark.parametrize(("lib", "tools"), [("package", "package"), ("a é/lib", "a é/bin")])
def test_the_compiler_is_found_from_the_engine(tmp_path, lib, tools):
    lib, tools = tmp_path / lib, tmp_path / tools
    for folder in (lib, tools):
        folder.mkdir(parents=True, exist_ok=True)
    shutil.copy(BUILD / "lib/libruntime.so.0", lib)
    (lib / "f.mlir").write_text(ANSWER)
    rt.compile(ANSWER).save(lib / "f.rtm")

    assert "42" in run_with_engine_in(lib, "f.rtm").stdout
    assert "the compiler is not installed" in run_with_engine_in(lib, "f.mlir").stderr
    (lib / "libruntime_compiler.so").symlink_to(BUILD / "lib/libruntime_compiler.so")
    assert "worker is not installed" in run_with_engine_in(lib, "f.mlir").stderr
    shutil.copy(BUILD / "bin/rt-worker", tools)
    assert "42" in run_with_engine_in(lib, "f.mlir").stdout
