"""Runs a program on stock MLIR's ExecutionEngine, which shares no code with libruntime."""

import re
import subprocess
from pathlib import Path

import numpy as np

PIPELINE = (
    "builtin.module(one-shot-bufferize{bufferize-function-boundaries "
    "function-boundary-type-conversion=identity-layout-map},convert-bufferization-to-memref,"
    "convert-linalg-to-loops,arith-expand,convert-math-to-llvm,convert-math-to-libm,"
    "expand-strided-metadata,lower-affine,convert-scf-to-cf,convert-to-llvm,"
    "reconcile-unrealized-casts)"
)
_MOST_ELEMENTS = 50_000


def applies(program):
    """Whether stock passes lower the program, and its data is small enough to print."""
    elements = sum(value.data.size for value in _outputs(program))
    return program.has_stock_lowering and elements <= _MOST_ELEMENTS


def run(program):
    """Each result, then each memref argument, paired with the value that it must have."""
    libraries = Path(_output_of(["llvm-config-22", "--libdir"]).strip())
    lowered = _output_of(
        ["mlir-opt-22", f"--pass-pipeline={PIPELINE}"],
        _main(program) + _without_resources(program.text),
    )
    helpers = f"--shared-libs={libraries / 'libmlir_c_runner_utils.so'}"
    printed = _output_of(["mlir-runner-22", "--entry-point-result=void", helpers], lowered)
    words = np.array(printed.split(), np.int64)
    outputs = _outputs(program)
    parts = np.split(words, np.cumsum([value.data.size for value in outputs]))
    return [
        (value, part.astype(f"u{value.data.itemsize}").view(value.data.dtype).reshape(value.shape))
        for value, part in zip(outputs, parts, strict=False)
    ]


def _output_of(command, text=None):
    done = subprocess.run(command, input=text, capture_output=True, text=True, timeout=120)
    if done.returncode != 0:
        raise RuntimeError(f"{command[0]} failed: {done.stderr[:1500]}")
    return done.stdout


def _without_resources(text):
    """Stock passes crash on some `dense_resource` constants."""
    blobs = dict(re.findall(r'(blob\d+): "0x08000000(\w+)"', text))
    return re.sub(r"dense_resource<(\w+)>", lambda key: f'dense<"0x{blobs[key[1]]}">', text)


def _outputs(program):
    buffers = [a.value for a in program.arguments if a.value and a.value.container == "memref"]
    return program.results + buffers


def _main(program):
    """A @main that calls @f and prints the bits of each element of its outputs."""
    symbols = ["func.func private @printI64(i64)", "func.func private @printNewline()"]
    lines = ["%zero = arith.constant 0 : index", "%one = arith.constant 1 : index"]
    for a in program.arguments:
        sizes = "".join(f"{size}x" for size in a.initial.shape)
        dense = a.element.dense(a.initial)
        if not a.value:
            lines.append(f"{a.name} = arith.constant {a.element.literal(a.initial[()])}")
            continue
        static = f"{a.value.container}<{sizes}{a.element}>"
        if a.value.container == "tensor":
            lines.append(f"{a.name}_static = arith.constant {dense} : {static}")
        else:
            symbols.append(f'memref.global "private" @{a.name[1:]} : {static} = {dense}')
            lines.append(f"{a.name}_static = memref.get_global @{a.name[1:]} : {static}")
        lines.append(f"{a.name} = {a.value.container}.cast {a.name}_static : {static} to {a.type}")

    names = [f"%r{i}" for i in range(len(program.results))]
    arguments, types = (
        ", ".join(getattr(a, key) for a in program.arguments) for key in ("name", "type")
    )
    call = f"call @f({arguments}) : ({types}) -> ({', '.join(v.type for v in program.results)})"
    lines.append(f"{', '.join(names)} = {call}" if names else call)
    for i, value in enumerate(_outputs(program)):
        lines += _print(names[i] if i < len(names) else value.name, value, f"%p{i}")
    return "\n".join([*symbols, "func.func @main() {", *lines, "return", "}", ""])


def _print(name, value, prefix):
    indices = [f"{prefix}_i{axis}" for axis in range(value.rank)]
    lines = []
    for index, size in zip(indices, value.shape, strict=True):
        lines.append(f"{index}_end = arith.constant {size} : index")
        lines.append(f"scf.for {index} = %zero to {index}_end step %one {{")
    load = "tensor.extract" if value.container == "tensor" else "memref.load"
    bits = value.element.bits
    widen = "arith.bitcast" if bits == 64 else "arith.extui"
    return [
        *lines,
        f"{prefix}_x = {load} {name}[{', '.join(indices)}] : {value.type}",
        f"{prefix}_bits = arith.bitcast {prefix}_x : {value.element} to i{bits}",
        f"{prefix}_word = {widen} {prefix}_bits : i{bits} to i64",
        f"func.call @printI64({prefix}_word) : (i64) -> ()",
        "func.call @printNewline() : () -> ()",
        "}" * value.rank,
    ]
