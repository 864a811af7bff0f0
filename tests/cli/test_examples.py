"""The programs in examples/ do what they say."""

import re
import subprocess
import sys

import numpy as np


def test_demo(program):
    output = program("demo")()
    assert re.search(r"^ +0 +1 +2 +3 +4 +5 +6 +7 +8 +9 *$", output, re.MULTILINE)
    assert int(re.search(r"Read (\d+) of 10000", output)[1]) > 9500
    assert re.search(r"takes [\d.]+ ms", output)
    assert re.search(r"@classify argument 0: .*35.*34", output)


def test_minimal(program):
    assert program("minimal")() == "1 4 9\n"


def test_minimal_builds_as_c99_with_one_library(root, build):
    flags = ["-std=c99", "-pedantic", "-Wall", "-Werror", f"-I{root}/include"]
    linking = [f"-L{build}/lib", f"-Wl,-rpath,{build}/lib", "-lruntime"]
    subprocess.run(["cc", *flags, root / "examples/minimal.c", *linking], check=True)
    assert subprocess.check_output("./a.out") == b"1 4 9\n"


def test_cpp(program):
    assert re.fullmatch(
        "row 1: 15\ncolumn 2: 9\nerror: .*the total is negative\n", program("checked_calls")()
    )


def test_python(root, build, monkeypatch):
    monkeypatch.setenv("PYTHONPATH", str(build / "python"))
    output = subprocess.check_output([sys.executable, root / "examples/dense_layer.py"], text=True)
    x = np.float32([[1, -2, 3], [4, 5, -6]])
    expected = np.maximum(x @ x.T, 0)
    assert output.startswith(f"{expected}\nA mistake is an error: ")
    assert output.endswith(f"{expected[:1]}\n")
