"""The wheel, installed into a new environment."""

import platform
import re
import shutil
import sys
import sysconfig
import zipfile
from pathlib import Path

import pytest

from outside import BUILD, ENGINE_LICENCES, EXAMPLES, MODEL, ROOT, VERSION, assert_predicts, run


@pytest.fixture(scope="module")
def wheel(tmp_path_factory):
    folder = tmp_path_factory.mktemp("dist")
    run(sys.executable, ROOT / "tools" / "packaging" / "build_wheel.py", BUILD, folder)
    (wheel,) = folder.iterdir()
    yield wheel
    wheel.unlink()


@pytest.fixture(scope="module")
def python(wheel, tmp_path_factory):
    """It borrows the dependencies from this environment, so nothing is downloaded."""
    folder = tmp_path_factory.mktemp("with a space")
    python = folder / "bin" / "python"
    run(sys.executable, "-m", "venv", "--without-pip", folder)
    run(
        sys.executable, "-m", "pip", "--python", python, "install", "--no-index", "--no-deps", wheel
    )
    (packages,) = folder.glob("lib/python*/site-packages")
    (packages / "borrowed.pth").write_text(sysconfig.get_path("platlib"))
    yield python
    shutil.rmtree(folder)


def test_its_tag_and_contents(wheel):
    version = f"cp{sys.version_info.major}{sys.version_info.minor}"
    tag = f"{version}-{version}-manylinux_2_34_{platform.machine()}"
    assert wheel.name == f"libruntime-{VERSION}-{tag}.whl"
    with zipfile.ZipFile(wheel) as archive:
        assert f"Tag: {tag}\n" in archive.read(f"libruntime-{VERSION}.dist-info/WHEEL").decode()
        names = archive.namelist()
    assert {"libruntime/py.typed", "libruntime/_core.pyi"} <= set(names)
    licences = {Path(name).name for name in names if "/licences/" in name}
    assert licences >= ENGINE_LICENCES | {"nanobind", "robin-map", "numpy"}
    assert all("libruntime" in Path(name).parts[0] and "__pycache__" not in name for name in names)


def test_it_compiles_with_its_own_binaries(python):
    script = f"""
import pathlib, libruntime
libruntime.compile(pathlib.Path({str(MODEL)!r}), isolation="none", cache=False)
print(open("/proc/self/maps").read())"""
    mapped = {line.split(maxsplit=5)[-1] for line in run(python, "-c", script).splitlines() if line}
    ours = {path for path in mapped if "libruntime" in Path(path).name or "LLVM" in path}
    assert len(ours) == 2 and all(path.startswith(str(python.parents[1])) for path in ours)


def test_a_type_checker_sees_its_types(python):
    Path("user.py").write_text(
        "import libruntime as rt\n"
        "module: rt.Module = rt.load('model.rtm')\n"
        "name: int = module['predict'].name\n"
    )
    mypy = [sys.executable, "-m", "mypy", "--strict", "--python-executable", python, "user.py"]
    (error,) = re.findall("(?m)^.* error: .*", run(*mypy, succeeds=False))
    assert error.startswith("user.py:3:") and 'expression has type "str"' in error


def test_the_command(python):
    rt = python.with_name("rt")
    assert VERSION in run(rt, "--version")
    assert_predicts(rt, MODEL)


def test_the_command_finds_its_importer(python):
    Path("model.onnx").write_bytes(b"\x08")
    message = run(python.with_name("rt"), "run", "model.onnx", succeeds=False)
    assert "model.onnx" in message and "ONNX" in message and "crashed" not in message


def test_pytorch_would_find_the_backend(python):
    script = """
import importlib.metadata, importlib.util
(entry,) = importlib.metadata.entry_points(group="torch_dynamo_backends", name="libruntime")
path = importlib.metadata.distribution("libruntime").locate_file(entry.module.replace(".", "/"))
print(f"def {entry.attr}(" in path.with_suffix(".py").read_text())"""
    assert run(python, "-c", script) == "True\n"


def test_the_dense_layer_example(python):
    assert run(python, EXAMPLES / "dense_layer.py").startswith("[[14.  0.]\n [ 0. 77.]]\n")


def test_the_schedule_example(python):
    output = run(python, EXAMPLES / "schedule.py")
    assert "scf.forall" in output and "vector<4x16" in output and "linalg.matmul" not in output
    assert output.endswith("Agrees with NumPy: True\nAgrees with the reference: True\n")


def test_pip_says_what_to_install_where_there_is_no_llvm():
    as_under_pip = ["-DSKBUILD=2", "-DRT_REUSE_BUILD=absent"]
    without_llvm = "-DCMAKE_FIND_USE_SYSTEM_ENVIRONMENT_PATH=OFF"
    message = run("cmake", "-S", ROOT, "-B", "out", *as_under_pip, without_llvm, succeeds=False)
    assert "apt-get install" in message and "libmlir-22-dev" in message
