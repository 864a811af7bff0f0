"""Runs torch-mlir's passes. They crash on some programs, so they get a process of their own."""

import bisect
import re
import subprocess
import tempfile
import time
from pathlib import Path
from typing import IO

from torch_mlir import _mlir_libs, ir
from torch_mlir.dialects import torch as torch_dialect
from torch_mlir.passmanager import PassManager

from .failure import COMPILER_CRASH, LIMIT, MOST_SECONDS, UNAVAILABLE, Failure, describe_ending

FROM_ONNX = "torch-onnx-to-torch-backend-pipeline"
FROM_FX = "func.func(torch-match-quantized-custom-ops),torchdynamo-export-to-torch-backend-pipeline"
FROM_TORCHSCRIPT = "torch-function-to-torch-backend-pipeline"
_TO_LINALG = "torch-backend-to-linalg-on-tensors-backend-pipeline"

_OPT = Path(_mlir_libs.__file__).with_name("torch-mlir-opt")
_ERROR = re.compile(r"^(.*?)(?::0:0)?: error: (.*)", re.MULTILINE)
_ILLEGAL = re.compile(r"failed to legalize operation '(?:torch\.)?([^']*)'")
_MOST_MESSAGE_CHARACTERS = 400


def new_context() -> ir.Context:
    context = ir.Context()
    torch_dialect.register_dialect(context)
    # The bindings have no way to load tm_tensor, other than a pass that needs it.
    empty = ir.Module.create(ir.Location.unknown(context))
    loader = PassManager.parse("builtin.module(func.func(convert-torch-to-tmtensor))", context)
    loader.run(empty.operation)
    return context


def place(description: str) -> ir.Location:
    """A location for an op that has no line in an MLIR file."""
    return ir.Location.file(" ".join(description.split()), 0, 0)


def functions_of(module: ir.Module) -> list[ir.Operation]:
    ops = (op.operation for op in module.body.operations)
    return [op for op in ops if op.name == "func.func" and len(op.regions[0].blocks) > 0]


def lower(module: ir.Module, first_passes: str, seconds: float) -> ir.Module:
    """The module in linalg on tensors. `first_passes` bring it to torch-mlir's backend form."""
    # These have no names, so nothing is left behind however the process ends.
    with tempfile.TemporaryFile() as input, tempfile.TemporaryFile() as output:
        run = _Run(f"builtin.module({first_passes},{_TO_LINALG})", input, output, seconds)
        ending = run.on(module.operation)
        if ending.returncode == 0:
            return ir.Module.parseFile(f"/proc/self/fd/{output.fileno()}", module.context)
        if ending.returncode > 0 and (error := _ERROR.search(ending.stderr)):
            raise Failure(_reworded(*error.groups()))
        culprit = _first_op_that_crashes(module, run)
        crash = f"torch-mlir crashed ({describe_ending(ending.returncode)})"
        raise Failure(f"{culprit}: {crash}" if culprit else crash, COMPILER_CRASH)


class _Run:
    def __init__(self, pipeline: str, input: IO[bytes], output: IO[bytes], seconds: float) -> None:
        self.input, self.output = input, output
        self.deadline = time.monotonic() + min(seconds, MOST_SECONDS)
        self.command = [
            str(_OPT),
            f"--pass-pipeline={pipeline}",
            "--mlir-disable-threading",
            "--mlir-print-op-on-diagnostic=false",
            "--disable-symbolication",
            "--emit-bytecode",
            "/proc/self/fd/0",
        ]

    def on(self, module: ir.Operation) -> "subprocess.CompletedProcess[str]":
        self.input.seek(0)
        module.write_bytecode(self.input)
        self.input.truncate()
        self.input.flush()
        try:
            return subprocess.run(
                self.command,
                stdin=self.input,
                stdout=self.output,
                stderr=subprocess.PIPE,
                errors="replace",
                timeout=self.deadline - time.monotonic(),
            )
        except subprocess.TimeoutExpired:
            message = "torch-mlir took longer than max_compile_seconds, and was stopped"
            raise Failure(message, LIMIT) from None
        except OSError as error:
            raise Failure(f"torch-mlir could not start: {error}", UNAVAILABLE) from None


def _reworded(where: str, message: str) -> str:
    if illegal := _ILLEGAL.match(message):
        named = re.search(r'name = "([^"]*)"', message)
        op = (named[1] if named else illegal[1]).removeprefix("torch.")
        message = f"torch-mlir cannot lower {'it' if where.endswith(op) else op}"
    message = message[:_MOST_MESSAGE_CHARACTERS]
    return message if where.startswith("<unknown>") else f"{where}: {message}"


def _first_op_that_crashes(module: ir.Module, run: _Run) -> str | None:
    """Found by cutting the first function short at ever closer points."""
    if not (functions := functions_of(module)):
        return None
    ops = list(functions[0].regions[0].blocks[0].operations)[:-1]

    def crashes_up_to(last: int) -> bool:
        copy = module.operation.clone(ip=False)
        _cut_short(copy, ir.StringAttr(functions[0].attributes["sym_name"]).value, last)
        return run.on(copy).returncode < 0

    first = bisect.bisect_left(range(len(ops)), True, key=crashes_up_to)
    if first == len(ops):
        return None
    op, location = ops[first].operation, ops[first].location
    if not isinstance(location, ir.FileLineColLoc):
        return str(op.name)
    if location.start_line == 0:
        return str(location.filename)
    return f"{location.filename}:{location.start_line}: {op.name}"


def _cut_short(module: ir.Operation, name: str, last: int) -> None:
    """Ends a function after its op `last`, and returns each tensor that later ops needed."""
    function = ir.SymbolTable(module)[name].operation
    block = function.regions[0].blocks[0]
    ops = list(block.operations)
    for op in reversed(ops[last + 1 :]):
        op.erase()
    kept = [
        result
        for op in ops[: last + 1]
        for result in op.results
        if str(result.type).startswith("!torch.vtensor") and not any(True for _ in result.uses)
    ]
    with module.context, function.location, ir.InsertionPoint(block):
        ir.Operation.create("func.return", operands=kept)
        update_type(function)


def update_type(function: ir.Operation) -> None:
    """Makes a function's type say what its body takes and returns."""
    body = function.regions[0].blocks[0]
    results = [value.type for value in body.operations[-1].operands]
    function_type = ir.FunctionType.get(list(body.arguments.types), results)
    function.attributes["function_type"] = ir.TypeAttr.get(function_type)
