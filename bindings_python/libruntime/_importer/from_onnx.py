"""From the bytes of an ONNX model to one linalg function, @main."""

import contextlib
from pathlib import Path

import onnx
import onnx.inliner
from google.protobuf.message import DecodeError
from onnx import ModelProto, NodeProto, numpy_helper
from torch_mlir import ir
from torch_mlir.extras import onnx_importer

from . import linalg_ops, lowering, onnx_direct, onnx_quantization, onnx_recurrent, signature
from .failure import Failure
from .nans import keep_nans
from .onnx_borders import BORDERS
from .onnx_graph import describe, graphs_in, rewrite
from .onnx_repairs import REPAIRS
from .onnx_types import with_types
from .onnx_weights import WIDENED, Array, take_weights

# From here on, shape inference follows sizes through Shape, Gather and Concat into Reshape.
_LEAST_OPSET = 17


def onnx_to_linalg(data: list[bytes], folder: Path | None, seconds: float) -> ir.Module:
    model, weights = _read(data, folder)
    model = _prepared(model)
    module = _import(model)
    unsigned = signature.unsigned_results(ir.SymbolTable(module.operation)["main"].operation)
    module = lowering.lower(module, lowering.FROM_ONNX, seconds)
    keep_nans(module)
    main = ir.SymbolTable(module.operation)["main"].operation
    signature.restore_unsigned(main, unsigned)
    inputs = enumerate(model.graph.input)
    signature.bind_arguments(main, {i: weights[v.name] for i, v in inputs if v.name in weights})
    arguments = [value.name for value in model.graph.input if value.name not in weights]
    signature.set_names(main, arguments, [value.name for value in model.graph.output])
    return module


def _read(data: list[bytes], folder: Path | None) -> tuple[ModelProto, dict[str, Array]]:
    try:
        model = onnx.load_model_from_string(data.pop())
    except DecodeError:
        raise Failure("this is not an ONNX model, or it is cut short or damaged") from None
    if not model.graph.output or not model.opset_import:
        raise Failure(
            "this is not an ONNX model, or it is cut short: it has no outputs or no opset"
        )
    weights = take_weights(model.graph, folder)
    # A message keeps the memory of what was removed from it.
    return onnx.load_model_from_string(model.SerializeToString()), weights


def _prepared(model: ModelProto) -> ModelProto:
    model.graph.name = "main"
    for entry in model.opset_import:
        entry.domain = "" if entry.domain == "ai.onnx" else entry.domain
    if model.functions:
        model = onnx.inliner.inline_local_functions(model)
    for graph in graphs_in(model.graph):
        for node in graph.node:
            node.domain = "" if node.domain == "ai.onnx" else node.domain
            node.ClearField("doc_string")
            node.doc_string = describe(node)
    _check(model)
    rewrite(model.graph, onnx_quantization.PAIRS)
    if next((e.version for e in model.opset_import if not e.domain), _LEAST_OPSET) < _LEAST_OPSET:
        with contextlib.suppress(RuntimeError, onnx.version_converter.ConvertError):
            model = onnx.version_converter.convert_version(model, _LEAST_OPSET)
    model = with_types(model)
    if rewrite(model.graph, onnx_quantization.ARITHMETIC | REPAIRS | BORDERS):
        _widen_nibbles(model)
        model = with_types(model)
    return model


def _check(model: ModelProto) -> None:
    """Node by node, since whole models often break rules that do not matter here."""
    context = onnx.checker.C.CheckerContext()
    context.ir_version = model.ir_version
    context.opset_imports = {entry.domain: entry.version for entry in model.opset_import}
    known = {value.name for value in (*model.graph.input, *model.graph.initializer)} | {""}
    for node in model.graph.node:
        if missing := [name for name in node.input if name not in known]:
            raise Failure(f"{describe(node)}: nothing before it makes its input '{missing[0]}'")
        known.update(node.output)
        if not any(attribute.HasField("g") for attribute in node.attribute):
            try:
                onnx.checker.check_node(node, context)
            except onnx.checker.ValidationError as error:
                raise Failure(f"{describe(node)}: {str(error).splitlines()[0]}") from None
    for value in model.graph.input:
        if not value.type.tensor_type.HasField("shape"):
            raise Failure(f"the input '{value.name}' is not a tensor of known rank")


def _widen_nibbles(model: ModelProto) -> None:
    for graph in graphs_in(model.graph):
        for value in (*graph.input, *graph.output, *graph.value_info):
            if (type := value.type.tensor_type.elem_type) in WIDENED:
                value.type.tensor_type.elem_type = WIDENED[type]
        for tensor in graph.initializer:
            if tensor.data_type in WIDENED:
                wide = onnx.helper.tensor_dtype_to_np_dtype(WIDENED[tensor.data_type])
                array = numpy_helper.to_array(tensor).astype(wide)
                tensor.CopyFrom(numpy_helper.from_array(array, tensor.name))


def _import(model: ModelProto) -> ir.Module:
    info = onnx_importer.ModelInfo(model)
    module = info.create_module(lowering.new_context())
    importer = onnx_importer.NodeImporter.define_function(info.main_graph, module.operation)
    importer.__class__ = _NodeImporter
    with module.context:
        importer.import_all()
    return module


class _NodeImporter(onnx_importer.NodeImporter):
    """Gives each op and each failure the name of its node."""

    __slots__ = ()

    def import_node(self, node: NodeProto) -> None:
        try:
            if not self._write_directly(node):
                super().import_node(node)
        except Exception as error:
            reason = (str(error) or repr(error)).splitlines()[0]
            raise Failure(f"{describe(node)}: {reason}") from None
        if (made := next((self._nv_map[n] for n in node.output if n), None)) is not None:
            made.owner.location = lowering.place(describe(node))

    def _write_directly(self, node: NodeProto) -> bool:
        type_of = self._gi.find_type_proto_for_name
        if onnx_recurrent.is_candidate(node, type_of):
            write = onnx_recurrent.write_directly
        elif onnx_direct.is_candidate(node, type_of, self._gi.input_map):
            write = onnx_direct.write_directly
        else:
            return False
        with ir.InsertionPoint(self._b), lowering.place(describe(node)):
            results = write(node, type_of, self._nv_map.__getitem__)
            for name, result in zip(node.output, results, strict=False):
                if name:
                    type = self._cc.type_proto_to_type(type_of(name))
                    self._nv_map[name] = linalg_ops.from_builtin(result, type)
        return bool(results)
