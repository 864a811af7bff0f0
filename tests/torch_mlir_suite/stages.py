"""The two halves of a test. `export` runs the suite's fx_importer configuration up to the backend and
saves what a backend would be given; `judge` gives that to one, and applies the suite's comparison.

The suite must be importable first: see checkout.py.
"""

import io
from pathlib import Path

import torch
from torch_mlir import ir
from torch_mlir.dialects import torch as torch_dialect
from torch_mlir.passmanager import PassManager
from torch_mlir_e2e_test import framework, reporting
from torch_mlir_e2e_test.configs.fx_importer_backend import FxImporterTestConfig, refine_result_type
from torch_mlir_e2e_test.configs.utils import recursively_convert_to_numpy


class _Recorder:
    """A backend that keeps each module. Its functions return their results' positions, so what the
    configuration hands on says which results are the user's."""

    def __init__(self):
        self.programs = []

    def compile(self, module):
        return module

    def load(self, module):
        self._module = module
        return self

    def __getattr__(self, name):
        def call(*_):
            bytecode = io.BytesIO()
            self._module.operation.write_bytecode(bytecode)
            self.programs.append((bytecode.getvalue(), name))
            function = ir.SymbolTable(self._module.operation)[name]
            count = len(ir.FunctionType(function.attributes["function_type"].value).results)
            return 0 if count == 1 else tuple(range(count))

        return call


def export(test, path: Path) -> None:
    recorder = _Recorder()
    config = FxImporterTestConfig(recorder)
    golden = framework.generate_golden_trace(test)
    positions = config.run(config.compile(test.program_factory()), golden)
    calls = [
        {"bytecode": bytecode, "function": name, "kept": kept.output, "golden": tuple(item)}
        for (bytecode, name), kept, item in zip(
            recorder.programs, positions, framework.clone_trace(golden), strict=True
        )
    ]
    torch.save(calls, path)


def load_calls(path: Path) -> list[dict]:
    return torch.load(path, weights_only=False)


def parse(bytecode: bytes) -> ir.Module:
    context = ir.Context()
    torch_dialect.register_dialect(context)
    # Python can load tm_tensor only through a pass that needs it.
    passes = PassManager.parse("builtin.module(func.func(convert-torch-to-tmtensor))", context)
    passes.run(ir.Module.parse("", context).operation)
    return ir.Module.parse(bytecode, context)


def judge(backend, path: Path) -> str | None:
    """Returns why `backend` fails the test that was exported to `path`, or None if it passes."""
    trace, golden = [], []
    for call in load_calls(path):
        expected = framework.TraceItem(*call["golden"])
        invoker = backend.load(backend.compile(parse(call["bytecode"])))
        with torch.no_grad():
            inputs = recursively_convert_to_numpy(expected.inputs)
        output = refine_result_type(getattr(invoker, call["function"])(*inputs))
        if isinstance(output, tuple):
            output = tuple(output[position] for position in call["kept"])
        golden.append(expected)
        trace += framework.clone_trace([expected._replace(output=output)])
    result = framework.TestResult(path.stem, None, None, trace, golden)
    report = reporting.SingleTestReport(result, reporting.ErrorContext.empty())
    return f"wrong result: {report.error_str()}" if report.failed else None
