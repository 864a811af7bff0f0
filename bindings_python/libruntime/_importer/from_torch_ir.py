"""Lowers IR of the torch dialect, as any of torch-mlir's importers writes it."""

import re

from torch_mlir import ir

from . import lowering, signature
from .failure import Failure
from .nans import keep_nans

_DEFAULT_OPSET = 21


def torch_ir_to_linalg(data: list[bytes], name: str, seconds: float) -> ir.Module:
    module = _parse(data.pop(), name)
    functions = lowering.functions_of(module)
    unsigned = {_name_of(f): signature.unsigned_results(f) for f in functions if _is_public(f)}
    module = lowering.lower(module, _first_passes(module), seconds)
    keep_nans(module)
    for function in lowering.functions_of(module):
        if positions := unsigned.get(_name_of(function)):
            signature.restore_unsigned(function, positions)
    return module


def _name_of(function: ir.Operation) -> str:
    return str(ir.StringAttr(function.attributes["sym_name"]).value)


def _is_public(function: ir.Operation) -> bool:
    return "sym_visibility" not in function.attributes


def _parse(source: bytes, name: str) -> ir.Module:
    try:
        module = ir.Module.parse(source.removeprefix(b"\xef\xbb\xbf"), lowering.new_context())
    except ir.MLIRError as error:
        first = error.error_diagnostics[0]
        position = re.search(r":(\d+:\d+)", str(first.location))
        raise Failure(f"{position[1] + ': ' if position else ''}{first.message}") from None

    def rename_file(op: ir.Operation) -> ir.WalkResult:
        at = op.location
        if isinstance(at, ir.FileLineColLoc) and at.filename in ("-", ""):
            op.location = ir.Location.file(name, at.start_line, at.start_col, context=op.context)
        return ir.WalkResult.ADVANCE

    module.operation.walk(rename_file)
    return module


def _first_passes(module: ir.Module) -> str:
    """Each importer has its own. ONNX's take a function only if it names its opset."""
    passes = lowering.FROM_FX

    def visit(op: ir.Operation) -> ir.WalkResult:
        nonlocal passes
        if op.name == "torch.operator" and str(op.attributes["name"]).startswith('"onnx.'):
            passes = lowering.FROM_ONNX
            return ir.WalkResult.INTERRUPT
        types = [str(value.type) for value in op.results]
        if any(t.startswith("!torch.tensor") or t == "!torch.vtensor" for t in types):
            passes = lowering.FROM_TORCHSCRIPT
        return ir.WalkResult.ADVANCE

    module.operation.walk(visit)
    if passes == lowering.FROM_ONNX:
        with module.context:
            opset = ir.IntegerAttr.get(ir.IntegerType.get_signed(64), _DEFAULT_OPSET)
        for function in lowering.functions_of(module):
            if "torch.onnx_meta.opset_version" not in function.attributes:
                function.attributes["torch.onnx_meta.opset_version"] = opset
    return passes
