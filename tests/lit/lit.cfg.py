"""Runs the RUN lines of the .mlir files below this folder: `lit tests/lit [-D build=FOLDER]`."""

# ruff: noqa: F821  (lit provides `config` and `lit_config`)

import os
from pathlib import Path

import lit.formats

here = Path(__file__).resolve().parent
build = Path(lit_config.params.get("build", here.parents[1] / "build")).resolve()
llvm_tools = lit_config.params.get("llvm_tools", "/usr/lib/llvm-22/bin")

config.name = "libruntime"
config.test_format = lit.formats.ShTest()
config.suffixes = [".mlir"]
config.excludes = ["Inputs"]
config.test_source_root = str(here)
config.test_exec_root = str(build / "tests" / "lit")

# rt comes from the first folder; FileCheck, not, split-file and mlir-opt from the second.
config.environment["PATH"] = os.pathsep.join([str(build / "bin"), llvm_tools, os.environ["PATH"]])
config.environment["XDG_CACHE_HOME"] = str(build / "tests" / "scratch")
