"""The check of what binaries need from the system: ours pass it, and each kind of mistake fails."""

import platform
import sys
from pathlib import Path

import pytest

import portability
from outside import BUILD, ROOT, SONAME, run

WAIT = """#include <condition_variable>
void f(std::condition_variable &c, std::unique_lock<std::mutex> &l) { c.wait(l); }"""
NOTHING = "int x; int *pointers[] = {&x, &x, &x, &x};"
MISTAKES = {
    "newer glibc": ("#include <stdlib.h>\nint f() { return arc4random(); }", [], "GLIBC_2.36 for arc4random"),
    "newer libm": ("#include <math.h>\ndouble f(double x) { return hypot(x, x); }", [], "GLIBC_2.35 for hypot"),
    "newer libstdc++": (WAIT, [], "GLIBCXX_3.4.30"),
    "newer libgcc": ("float f(_Float16 x) { return x; }", ["-shared-libgcc"], "GCC_12.0.0"),
    "another library": (NOTHING, ["-Wl,--no-as-needed", "-lzstd"], "library libzstd.so"),
    "packed relocations": (NOTHING, ["-fvisibility=hidden", "-Wl,-z,pack-relative-relocs"], "DT_RELR"),
    "a fixed path": (NOTHING, ["-Wl,-rpath,/opt/build"], "'/opt/build'"),
    "the working folder": (NOTHING, ["-Wl,-rpath,$ORIGIN:"], "in ''"),
}  # fmt: skip


def test_the_libraries_and_tools_pass():
    for name in [f"lib/{SONAME}", "lib/libruntime_compiler.so", "bin/rt", "bin/rt-worker"]:
        assert portability.binaries(BUILD / name)
        assert portability.problems(BUILD / name) == []


@pytest.mark.skipif(platform.machine() != "x86_64", reason="the symbols' versions are x86-64's")
@pytest.mark.parametrize("mistake", MISTAKES)
def test_a_mistake_fails(mistake):
    source, flags, message = MISTAKES[mistake]
    Path("library.cpp").write_text(source)
    run("c++", "-shared", "-fPIC", "library.cpp", "-o", "library.so", *flags)
    checker = ROOT / "tools" / "packaging" / "portability.py"
    assert message in run(sys.executable, checker, ".", succeeds=False)
