"""Gives each value of an ONNX model its type and shape."""

import onnx
from onnx import GraphProto, ModelProto, NodeProto, numpy_helper

from .failure import Failure
from .onnx_graph import Editor, attributes_of, describe, rewrite

_MOST_ROUNDS = 8


def with_types(model: ModelProto) -> ModelProto:
    for value in (*model.graph.input, *model.graph.output, *model.graph.value_info):
        for dim in value.type.tensor_type.shape.dim:
            if dim.dim_value < 0:  # how some exporters write a dynamic size
                dim.ClearField("dim_value")
    rewrite(model.graph, dict.fromkeys(["Expand", "Pad", "Reshape", "Slice"], _with_constants))
    try:
        model = _inferred(model)
    except Failure:
        # Editing a model often leaves its declared shapes behind. Only the inputs' are binding.
        model.graph.ClearField("value_info")
        for value in model.graph.output:
            if value.type.HasField("tensor_type"):
                value.type.tensor_type.ClearField("shape")
        model = _inferred(model)
    for _ in range(_MOST_ROUNDS):
        if not _complete_slices(model.graph):
            break
        model = _inferred(model)
    _require_ranks(model.graph)
    return model


def _with_constants(edit: Editor, node: NodeProto) -> str | None:
    """Exporters compute bounds and amounts from constants, and inference does not follow that."""
    data, *others = node.input
    values = {
        name: edit.computed_value(name) for name in others if name and edit.value(name) is None
    }
    known = {name: edit.constant(value) for name, value in values.items() if value is not None}
    if not known:
        return None
    return edit.add(node.op_type, data, *(known.get(n, n) for n in others), **attributes_of(node))


def _inferred(model: ModelProto) -> ModelProto:
    try:
        return onnx.shape_inference.infer_shapes(model, strict_mode=True, data_prop=True)
    except onnx.shape_inference.InferenceError as error:
        raise Failure(f"its shapes or types do not agree: {str(error).splitlines()[0]}") from None


def _complete_slices(graph: GraphProto) -> bool:
    """With a bound that is computed, ONNX forgets even the sizes that a Slice leaves alone.

    A forgotten 1 would not broadcast. Tells whether anything was added.
    """
    shapes = {v.name: v.type.tensor_type.shape.dim for v in (*graph.input, *graph.value_info)}
    constants = {tensor.name: tensor for tensor in graph.initializer}
    added = False
    for node in graph.node:
        if node.op_type != "Slice" or len(node.input) < 4 or node.input[3] not in constants:
            continue
        source, result = node.input[0], shapes.get(node.output[0], ())
        sizes = constants[source].dims if source in constants else shapes.get(source, ())
        if not result or len(sizes) != len(result):
            continue
        axes = {axis % len(result) for axis in numpy_helper.to_array(constants[node.input[3]]).flat}
        for axis, (size, dim) in enumerate(zip(sizes, result, strict=True)):
            known = type(dim)(dim_value=size) if isinstance(size, int) else size
            if axis not in axes and _is_invented(dim) and not _is_invented(known):
                dim.CopyFrom(known)
                added = True
    if added:
        _forget_invented_names(graph)
    return added


def _is_invented(dim: onnx.TensorShapeProto.Dimension) -> bool:
    return not dim.WhichOneof("value") or dim.dim_param.startswith("unk__")


def _forget_invented_names(graph: GraphProto) -> None:
    """Inference names each size that it does not know, and keeps that name over a better one."""
    for value in graph.value_info:
        for dim in value.type.tensor_type.shape.dim:
            if _is_invented(dim):
                dim.ClearField("dim_param")


def _require_ranks(graph: GraphProto) -> None:
    """torch-mlir would take a value of unknown rank for a scalar."""
    types = {value.name: value.type for value in (*graph.value_info, *graph.output)}
    used = {name for node in graph.node for name in node.input} | {v.name for v in graph.output}
    for node in graph.node:
        for name in filter(None, used.intersection(node.output)):
            type = types.get(name)
            if type is None and node.domain:
                raise Failure(f"{describe(node)}: the op is not supported")
            if type is None or (
                type.HasField("tensor_type") and not type.tensor_type.HasField("shape")
            ):
                raise Failure(f"{describe(node)}: the rank of its output '{name}' is not known")
