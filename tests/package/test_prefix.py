"""The examples, built against a prefix that was moved after it was installed."""

import re
import shutil
import sys
from pathlib import Path

import numpy as np
import pytest

import portability
from outside import BUILD, EXAMPLES, MODEL, ROOT, SONAME, VERSION, assert_predicts, predicted, run


def install_and_move(folder, *options):
    run("cmake", "--install", BUILD, "--prefix", folder / "first", "--strip", *options)
    (folder / "deeper").mkdir()
    return (folder / "first").rename(folder / "deeper" / "moved")


def library_in(prefix):
    (library,) = prefix.rglob(SONAME)
    return library


@pytest.fixture(scope="module")
def prefix(tmp_path_factory):
    prefix = install_and_move(tmp_path_factory.mktemp("all"))
    yield prefix
    shutil.rmtree(prefix)


@pytest.fixture(scope="module")
def engine(tmp_path_factory):
    return install_and_move(tmp_path_factory.mktemp("engine"), "--component", "engine")


@pytest.fixture(scope="module")
def pkg_config(prefix):
    folder = library_in(prefix).parent / "pkgconfig"
    return lambda *words: run("pkg-config", *words, "libruntime", PKG_CONFIG_PATH=folder).strip()


def configure(source, prefix, **how):
    return run("cmake", "-GNinja", "-S", source, "-Bout", f"-DCMAKE_PREFIX_PATH={prefix}", **how)


def build_copy_of(example, prefix):
    configure(shutil.copytree(example, "source"), prefix)
    run("cmake", "--build", "out", "-j", 1)


def find_package(prefix, arguments, **how):
    Path("CMakeLists.txt").write_text(
        "cmake_minimum_required(VERSION 3.16)\nproject(outside NONE)\n"
        f"find_package(libruntime {arguments} PATHS {library_in(prefix).parent}/cmake NO_DEFAULT_PATH)\n"
    )
    shutil.rmtree("out", ignore_errors=True)
    return configure(".", prefix, **how)


def test_the_binaries_load_on_older_systems(prefix):
    assert len(portability.binaries(prefix)) == 4
    assert portability.problems(prefix) == []


def test_no_description_names_a_place(prefix):
    descriptions = [*prefix.rglob("*.cmake"), *prefix.rglob("*.pc")]
    assert len(descriptions) >= 4
    for file in descriptions:
        assert not re.search(f"{re.escape(str(ROOT))}|/first/", file.read_text()), file


def test_the_command_compiles(prefix):
    assert_predicts(prefix / "bin" / "rt", MODEL)


def test_a_pkg_config_one_liner(pkg_config):
    assert pkg_config("--modversion") == VERSION
    run("cc", EXAMPLES / "minimal.c", *pkg_config("--cflags", "--libs").split())
    assert run("./a.out") == "1 4 9\n"
    assert f"[{SONAME}]" in run("readelf", "--dynamic", "a.out")


def test_c_and_cpp_from_an_outside_cmake_project(prefix):
    build_copy_of(EXAMPLES, prefix)
    assert run("out/minimal") == "1 4 9\n"
    assert run("out/checked_calls").startswith("row 1: 15\ncolumn 2: 9\nerror: ")
    assert "With a pixel missing:\n  @classify" in run("out/demo")
    total = (2 + 10 + 10 + 4) * 1.25
    assert re.fullmatch(f"total: {total}\nerror: .*no such item\n", run("out/host_function"))


def test_find_package_checks_the_version(prefix):
    find_package(prefix, f"{VERSION} REQUIRED COMPONENTS engine compiler")
    assert VERSION in find_package(prefix, "99 REQUIRED", succeeds=False)


def test_find_package_knows_whether_there_is_a_compiler(tmp_path):
    prefix = install_and_move(tmp_path, "--component", "engine")
    run("cmake", "--install", BUILD, "--prefix", prefix, "--component", "dev")
    find_package(prefix, "REQUIRED")
    message = find_package(prefix, "REQUIRED COMPONENTS compiler", succeeds=False)
    assert "'compiler' is not installed" in message


def test_ctypes(prefix):
    output = run(sys.executable, "-I", "-S", EXAMPLES / "with_ctypes.py", library_in(prefix))
    assert re.fullmatch(r"\[2.5, 5.0, 7.5\]\nerror: @scale: expected 2 arguments.*\n", output)


def test_rust(pkg_config):
    linking = f"link-args={pkg_config('--libs')}"
    run("rustc", "--edition", 2021, "-D", "warnings", EXAMPLES / "from_rust.rs", "-C", linking)
    assert re.fullmatch(r"\[11.0, 22.0, 33.0\]\nerror: .+\n", run("./from_rust"))


def test_a_host_with_its_own_mlir(prefix):
    build_copy_of(EXAMPLES / "own_mlir", prefix)
    assert "libMLIR" in run("readelf", "--dynamic", "out/own_mlir")
    assert run("out/own_mlir") == "-8 -> -2\n-1 -> -0.25\n0 -> 0\n3 -> 3\n"


def test_a_model_shipped_with_the_engine_alone(prefix, engine):
    build_copy_of(EXAMPLES / "ship_model", prefix)
    alone = {"LD_LIBRARY_PATH": library_in(engine).parent}
    assert str(library_in(engine)) in run("ldd", "out/predict", **alone)
    shares = run("out/predict", "out/model.rtm", 1, 2, 3, 4, **alone).split()
    np.testing.assert_allclose(np.float64(shares), predicted([1, 2, 3, 4]), atol=0.6e-4)

    assert_predicts(engine / "bin" / "rt", "out/model.rtm")
    message = run(engine / "bin" / "rt", "run", MODEL, "[1, 2, 3, 4]", succeeds=False)
    assert "the compiler is not installed" in message


def test_a_backend_plugin(prefix):
    build_copy_of(EXAMPLES / "opencl_plugin", prefix)
    assert run("nm", "-D", "--defined-only", "-j", "out/librt_opencl.so") == "rt_backend_entry\n"
