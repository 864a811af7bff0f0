"""Stock MLIR: linalg to loops, and LLVM's -O3 for this CPU. It runs on one thread."""

import ctypes
import math
import subprocess
from dataclasses import replace
from functools import cache, partial
from pathlib import Path
from typing import Any

import numpy as np
from rows import Row
from rows.row import DTYPES, Array

from .peer import Call, Peer, Way

LOWERING = (
    "func.func(llvm-request-c-wrappers),"
    "one-shot-bufferize{bufferize-function-boundaries "
    "function-boundary-type-conversion=identity-layout-map},"
    "buffer-deallocation-pipeline,convert-bufferization-to-memref,convert-linalg-to-loops,"
    "expand-strided-metadata,lower-affine,convert-scf-to-cf,convert-math-to-llvm,"
    "convert-math-to-libm,convert-to-llvm,reconcile-unrealized-casts"
)
# No pass lowers linalg.softmax.
DECOMPOSE_SOFTMAX = """
module attributes {transform.with_named_sequence} {
  transform.named_sequence @__transform_main(%root: !transform.any_op {transform.readonly}) {
    %found = transform.structured.match ops{["linalg.softmax"]} in %root
      : (!transform.any_op) -> !transform.any_op
    transform.foreach %found : !transform.any_op {
    ^bb0(%op: !transform.any_op):
      %parts = transform.structured.decompose_interface %op
        : (!transform.any_op) -> !transform.any_op
    }
    transform.yield
  }
}"""
LIBC = ctypes.CDLL(None)


def piped(command: list[str], text: str = "") -> str:
    done = subprocess.run(command, input=text, capture_output=True, text=True, check=False)
    if done.returncode != 0:
        raise RuntimeError(done.stderr[:1000])
    return done.stdout


@cache
def llvm_config(flag: str) -> str:
    return piped(["llvm-config-22", flag]).strip()


def build_library(source: str, output: Path) -> None:
    schedule = output.with_name("decompose_softmax.mlir")
    schedule.write_text(DECOMPOSE_SOFTMAX)
    preload = f'transform-preload-library{{transform-library-paths="{schedule}"}}'
    pipeline = f"--pass-pipeline=builtin.module({preload},transform-interpreter,{LOWERING})"
    llvm = piped(
        ["mlir-translate-22", "--mlir-to-llvmir"], piped(["mlir-opt-22", pipeline], source)
    )
    folder = llvm_config("--libdir")
    link = [f"-L{folder}", f"-Wl,-rpath,{folder}", "-lmlir_c_runner_utils", "-lm"]
    flags = ["-O3", "-march=native", "-shared", "-fPIC", "-w", "-o", str(output)]
    piped(["clang-22", *flags, "-x", "ir", "-", *link], llvm)


def descriptor(array: Array) -> Any:
    strides = [stride // array.itemsize for stride in array.strides]
    fields = [array.ctypes.data, array.ctypes.data, 0, *array.shape, *strides]
    return (ctypes.c_int64 * len(fields))(*fields)


class Stock(Peer):
    warms_up = False

    def version(self) -> str:
        return llvm_config("--version")

    def kernel(self, row: Row) -> list[Way]:
        return [partial(self._load, row)]

    def to_numpy(self, result: Any) -> Array:
        row, address = result
        dtype = np.dtype(DTYPES[row.result.element])
        data = ctypes.string_at(address, math.prod(row.result.shape) * dtype.itemsize)
        return np.frombuffer(data, dtype).reshape(row.result.shape)

    def _load(self, row: Row) -> Call:
        # Plain loops gain nothing from constant weights, and LLVM takes long over them.
        row = replace(row, operands=tuple(replace(one, constant=False) for one in row.operands))
        source, inputs = row.source(), row.inputs()
        file = self.cached(".so", [source, LOWERING], partial(build_library, source))
        function = ctypes.CDLL(str(file))["_mlir_ciface_main"]
        result = (ctypes.c_void_p * (3 + 2 * len(row.result.shape)))()
        arguments = [result, *map(descriptor, inputs)]

        def call(kept_alive: list[Array] = inputs) -> Any:
            LIBC.free(ctypes.c_void_p(result[0]))  # the result before
            function(*arguments)
            return row, result[1]

        return call
