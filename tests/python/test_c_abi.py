"""libruntime.so as a C host meets it."""

import os
import re
import runpy
import shutil
import subprocess
from pathlib import Path

import numpy as np
import pytest

import libruntime as rt

ROOT = Path(__file__).parents[2]
BUILD = Path(os.environ.get("RT_BUILD_DIR", ROOT / "build"))
LIBRARY = BUILD / "lib" / "libruntime.so"
PROGRAM = BUILD / "tests" / "engine" / "call_from_c"
WORKLOADS = ROOT / "tests" / "workloads"
REFERENCE = runpy.run_path(str(WORKLOADS / "reference.py"))


def output_of(*command, **options):
    return subprocess.run(
        command, check=True, stdout=subprocess.PIPE, timeout=600, **options
    ).stdout


@pytest.fixture
def call_from_c(tmp_path):
    def call(file, pipeline, arrays, expected, **options):
        arguments = []
        for i, array in enumerate(arrays):
            array.tofile(tmp_path / str(i))
            element = f"{array.dtype.kind}{8 * array.itemsize}"
            arguments += [element, ",".join(map(str, array.shape)), tmp_path / str(i)]
        output = output_of(PROGRAM, file, pipeline, *arguments, **options)
        return np.frombuffer(output, expected.dtype).reshape(expected.shape)

    return call


@pytest.fixture
def random():
    return np.random.default_rng(0)


def test_conv1d_transposed(call_from_c, pipeline, random):
    x, w = (random.standard_normal(shape, np.float32) for shape in [(2, 5, 37), (5, 7, 4)])
    expected = REFERENCE["conv1d_transposed"](x, w)
    actual = call_from_c(WORKLOADS / "conv1d_transposed_unranked.mlir", pipeline, [x, w], expected)
    np.testing.assert_allclose(actual, expected, rtol=1e-5, atol=1e-5)


def test_matmul_i32(call_from_c, pipeline, random):
    a, b = (random.integers(-(2**31), 2**31, shape, np.int32) for shape in [(128, 256), (256, 512)])
    expected = REFERENCE["matmul_i32"](a, b)
    actual = call_from_c(WORKLOADS / "matmul_i32.mlir", pipeline, [a, b], expected)
    np.testing.assert_array_equal(actual, expected)


def test_qdq_grouped_conv(call_from_c, pipeline, random):
    arrays = [
        random.standard_normal((1, 1024, 14, 14), np.float32),
        random.integers(-128, 128, (1024, 32, 3, 3), np.int8),
        random.integers(-5000, 5000, 1024, np.int32),
        random.integers(-128, 128, (2048, 1024, 1, 1), np.int8),
        random.integers(-5000, 5000, 2048, np.int32),
    ]
    expected = REFERENCE["qdq_grouped_conv"](*arrays)
    actual = call_from_c(WORKLOADS / "qdq_grouped_conv.mlir", pipeline, arrays, expected)
    assert actual.tobytes() == expected.tobytes()


def test_softmax(call_from_c, pipeline, random):
    x = 5 * random.standard_normal((1024, 64), np.float32)
    expected = REFERENCE["softmax"](x)
    actual = call_from_c(WORKLOADS / "softmax_gpu.mlir", pipeline, [x, np.zeros_like(x)], expected)
    np.testing.assert_allclose(actual, expected, rtol=1e-5)


def test_the_library_alone_runs_a_saved_module(call_from_c, tmp_path, capfd):
    source = WORKLOADS / "matmul_i32.mlir"
    rt.compile(source).save(tmp_path / "matmul.rtm")
    shutil.copy(LIBRARY, tmp_path)
    alone = {"LD_PRELOAD": str(tmp_path / LIBRARY.name)}
    arrays = [np.ones((128, 256), np.int32), np.ones((256, 512), np.int32)]
    expected = np.full((128, 512), 256, np.int32)
    actual = call_from_c(tmp_path / "matmul.rtm", "default", arrays, expected, env=alone)
    np.testing.assert_array_equal(actual, expected)
    with pytest.raises(subprocess.CalledProcessError):
        call_from_c(source, "default", arrays, expected, env=alone)
    assert "the compiler is not installed" in capfd.readouterr().err


def test_it_exports_what_the_header_declares_and_nothing_else():
    header = "".join(file.read_text() for file in (ROOT / "include/runtime").glob("*.h"))
    declared = set(re.findall(r"^RT_API [^(]*?(\w+)\(", header, re.MULTILINE))
    exported = output_of("nm", "-D", "--defined-only", "-j", LIBRARY, text=True).split()
    assert set(exported) == declared - {"rt_backend_entry"}  # which a plugin defines
    assert all(name.startswith("rt_") for name in exported)


def test_it_is_small_and_needs_no_llvm(tmp_path):
    output_of("strip", "-o", tmp_path / "stripped", LIBRARY)
    assert (tmp_path / "stripped").stat().st_size < 15_000_000
    needed = re.findall(r"NEEDED.*\[(.*)\]", output_of("readelf", "-d", LIBRARY, text=True))
    assert "libc.so.6" in needed
    assert not [name for name in needed if re.search("LLVM|MLIR|compiler", name)]
