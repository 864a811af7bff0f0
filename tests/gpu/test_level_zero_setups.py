"""The Level Zero backend on machines with no loader, no device, or several drivers; and the plugin."""

import os
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

ROOT = Path(__file__).parents[2]
BUILD = Path(os.environ.get("RT_BUILD_DIR", ROOT / "build")).absolute()

needs_pocl = pytest.mark.skipif(
    "level_zero" not in os.environ.get("RT_TEST_GPUS", ""),
    reason="needs tests/with-test-gpus, and PoCL from `make pocl`",
)

# The loader reads its environment once, so each setup needs a process.
PROGRAM = """
import sys
import numpy as np
import libruntime as rt

kind, backends, *devices = sys.argv[1:]
t = f"tensor<?x{kind}>"
source = f'''
  func.func @f(%a: {t}, %b: {t}) -> {t} {{
    %r = linalg.add ins(%a, %b : {t}, {t}) outs(%a : {t}) -> {t}
    return %r : {t}
  }}'''
context = rt.Context(backends=backends or None, cache=False)
x = np.arange(1000, dtype=kind.replace("f", "float"))
for device in devices:
    try:
        np.testing.assert_array_equal(context.compile(source, device=device)["f"](x, x), 2 * x)
        print("right")
    except rt.Error as error:
        print(str(error).replace("\\n", " "))
"""


def add_on(*devices, kind="f32", backends="", **environment):
    """For each device, "right" or the error. A variable that is None is removed."""
    environment = {k: str(v) for k, v in (os.environ | environment).items() if v is not None}
    command = [sys.executable, "-c", PROGRAM, kind, backends, *devices]
    run = subprocess.run(command, env=environment, capture_output=True, text=True, timeout=600)
    assert run.returncode == 0, run.stderr
    return run.stdout.splitlines()


@pytest.mark.parametrize(
    ("library", "reason"),
    [
        ("/missing/libze_loader.so.1", "the Level Zero loader cannot be opened: /missing/"),
        ("libm.so.6", "libm.so.6 is not a Level Zero loader: it lacks zeInit"),
    ],
)
def test_without_a_loader(library, reason):
    gpu, cpu = add_on("level_zero:0", "cpu", RT_LEVEL_ZERO_LIBRARY=library)
    assert reason in gpu
    assert cpu == "right"


@pytest.mark.skipif(Path("/dev/dri").exists(), reason="this machine may have an Intel GPU")
def test_the_real_loader_without_a_device():
    gpu, cpu = add_on("level_zero:0", "cpu", ZE_ENABLE_ALT_DRIVERS=None)
    assert "found no driver with a GPU (zeInit: ZE_RESULT_ERROR_UNINITIALIZED)" in gpu
    assert cpu == "right"


@needs_pocl
def test_devices_are_numbered_across_drivers(tmp_path):
    first = os.environ["ZE_ENABLE_ALT_DRIVERS"]
    second = shutil.copy(first, tmp_path / "libsecond_driver.so")
    *present, absent = add_on(
        "level_zero:0", "level_zero:3", "level_zero:4", ZE_ENABLE_ALT_DRIVERS=f"{first},{second}"
    )
    assert present == ["right", "right"]
    assert "level_zero:4" in absent


@needs_pocl
def test_f64_on_a_device_that_lacks_it_is_an_error():
    gpu, cpu = add_on("level_zero:0", "cpu", kind="f64", RT_TEST_LEVEL_ZERO_NO_F64=1)
    assert "uses the type 'f64', which the target spirv:dg2 does not support" in gpu
    assert cpu == "right"


def test_the_plugin_builds_from_the_installed_headers(tmp_path):
    prefix, build = tmp_path / "prefix", tmp_path / "build"
    source = shutil.copytree(ROOT / "examples/opencl_plugin", tmp_path / "source")
    for arguments in (
        ["--install", BUILD, "--prefix", prefix, "--component", "dev"],
        ["-S", source, "-B", build, "-G", "Ninja", f"-DCMAKE_PREFIX_PATH={prefix}"],
        ["--build", build],
    ):
        subprocess.run(["cmake", *arguments], check=True, timeout=600)
    plugin = str(build / "librt_opencl.so")

    (tmp_path / "no-drivers").mkdir()
    [gpu] = add_on("opencl:0", backends=plugin, OCL_ICD_VENDORS=tmp_path / "no-drivers")
    assert "no OpenCL driver" in gpu
    if "opencl" not in os.environ.get("RT_TEST_GPUS", ""):
        pytest.skip("running the plugin needs tests/with-test-gpus, and PoCL from `make pocl`")
    assert add_on("opencl:0", "opencl:1", backends=plugin) == ["right", "right"]
    command = [BUILD / "bin/rt", "devices", "--backends", plugin]
    assert "\nopencl:1\t" in subprocess.check_output(command, text=True, timeout=300)
