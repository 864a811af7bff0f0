"""Takes the weights out of an ONNX model, so that no later step copies them."""

import math
import os
from pathlib import Path
from typing import Any

import numpy as np
from onnx import GraphProto, TensorProto, helper, numpy_helper

from .failure import IO, Failure
from .onnx_graph import graphs_in

Array = np.ndarray[Any, Any]

# Shape inference and torch-mlir read constants such as shapes, axes and scales.
_MOST_INLINE_ELEMENTS = 4096
# MLIR gives each element of these a byte, as it does these wider types.
WIDENED: dict[int, int] = {TensorProto.INT4: TensorProto.INT8, TensorProto.UINT4: TensorProto.UINT8}


def take_weights(graph: GraphProto, folder: Path | None) -> dict[str, Array]:
    """Large constants become inputs, after the others. Small ones all become plain initializers."""
    for each in list(graphs_in(graph)):
        _initializers_for_constant_nodes(each)
    given = {tensor.name for tensor in graph.initializer}
    _keep(graph.input, lambda value: value.name not in given)

    weights = {}
    for each in graphs_in(graph):
        for tensor in each.initializer:
            array = _read(tensor, folder)
            if each is graph and array.size > _MOST_INLINE_ELEMENTS:
                type = tensor.data_type
                graph.input.append(helper.make_tensor_value_info(tensor.name, type, array.shape))
                wide = helper.tensor_dtype_to_np_dtype(WIDENED.get(type, type))
                weights[tensor.name] = array.astype(wide, copy=False).reshape(-1).view(np.uint8)
            else:
                tensor.CopyFrom(numpy_helper.from_array(array, tensor.name))
    _keep(graph.initializer, lambda tensor: tensor.name not in weights)
    return weights


def _keep(items: Any, condition: Any) -> None:
    for index in reversed(range(len(items))):
        if not condition(items[index]):
            del items[index]


def _initializers_for_constant_nodes(graph: GraphProto) -> None:
    def is_tensor_constant(node: Any) -> bool:
        return node.op_type == "Constant" and [a.name for a in node.attribute] == ["value"]

    for node in filter(is_tensor_constant, graph.node):
        graph.initializer.append(node.attribute[0].t)
        graph.initializer[-1].name = node.output[0]
    _keep(graph.node, lambda node: not is_tensor_constant(node))


def _read(tensor: TensorProto, folder: Path | None) -> Array:
    try:
        if tensor.data_type == TensorProto.STRING:
            raise ValueError("strings are not supported")
        if tensor.data_location != TensorProto.EXTERNAL:
            return numpy_helper.to_array(tensor)
        data = _map_external(tensor, folder)
        if tensor.data_type in WIDENED:
            packed = TensorProto(dims=tensor.dims, data_type=tensor.data_type, raw_data=bytes(data))
            return numpy_helper.to_array(packed)
        return data.view(helper.tensor_dtype_to_np_dtype(tensor.data_type)).reshape(tensor.dims)
    except OSError as error:
        raise Failure(f"cannot read the weight '{tensor.name}': {error}", IO) from None
    except (ValueError, KeyError, TypeError) as error:
        raise Failure(f"the weight '{tensor.name}' cannot be used: {error}") from None


def _map_external(tensor: TensorProto, folder: Path | None) -> Array:
    entries = {entry.key: entry.value for entry in tensor.external_data}
    location = entries.get("location", "")
    if folder is None:
        raise ValueError(f"it is in the file '{location}', so give the model by its path")
    # Links are followed, since a model hub's cache is made of them.
    if os.path.isabs(location) or os.path.normpath(location).split(os.sep)[0] == os.pardir:
        raise ValueError(f"'{location}' is outside the model's folder")
    path, offset = folder / location, int(entries.get("offset", 0))
    count = math.prod(tensor.dims)
    size = count * helper.tensor_dtype_to_np_dtype(tensor.data_type).itemsize
    if tensor.data_type in WIDENED:
        size = (count + 1) // 2
    if int(entries.get("length", size)) != size:
        raise ValueError(f"its shape needs {size} bytes, not {entries['length']}")
    if not 0 <= offset <= path.stat().st_size - size:
        raise ValueError(f"'{location}' is too short to hold it")
    return np.memmap(path, np.uint8, "r", offset, (size,)) if size else np.empty(0, np.uint8)
