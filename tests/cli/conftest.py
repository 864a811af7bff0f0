"""Runs the programs in the build folder, each test in a scratch folder of its own."""

import os
import subprocess
from pathlib import Path

import pytest

ROOT = Path(__file__).resolve().parents[2]
BUILD = Path(os.environ.get("RT_BUILD_DIR", ROOT / "build")).resolve()


class Command:
    """`rt(...)` must succeed and gives the output; `rt.fails(status, ...)` gives the message."""

    def __init__(self, program):
        self.program = program

    def run(self, *words, stdin=b"", **options):
        options.setdefault("stdout", subprocess.PIPE)
        return subprocess.run(
            [self.program, *map(str, words)],
            input=stdin,
            stderr=subprocess.PIPE,
            timeout=120,
            check=False,
            **options,
        )

    def __call__(self, *words, status=0, **options):
        done = self.run(*words, **options)
        assert done.returncode == status, (done.stdout + done.stderr).decode(errors="replace")
        return done.stdout.decode()

    def fails(self, status, *words, **options):
        done = self.run(*words, **options)
        message = done.stderr.decode(errors="replace")
        assert done.returncode == status, message
        return message


@pytest.fixture(scope="session")
def cache_folder(tmp_path_factory):
    return tmp_path_factory.mktemp("cache")


@pytest.fixture(autouse=True)
def scratch_folder(tmp_path, cache_folder, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("RT_CACHE_DIR", str(cache_folder))


@pytest.fixture(scope="session")
def root():
    return ROOT


@pytest.fixture(scope="session")
def build():
    return BUILD


@pytest.fixture(scope="session")
def program():
    return lambda name: Command(BUILD / "bin" / name)


@pytest.fixture(scope="session")
def rt(program):
    return program("rt")


@pytest.fixture
def write():
    """`write(text)` saves a file in the scratch folder and gives its name."""

    def write(text, name="input.mlir"):
        Path(name).parent.mkdir(parents=True, exist_ok=True)
        Path(name).write_text(text, encoding="utf-8")
        return name

    return write


@pytest.fixture
def identity(write):
    """`identity(type)` is a file with one function, which returns its argument."""
    return lambda type: write(f"func.func @f(%x: {type}) -> {type} {{ return %x : {type} }}")
