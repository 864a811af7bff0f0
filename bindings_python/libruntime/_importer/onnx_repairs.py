"""Rewrites around what torch-mlir or ONNX's version converter would do wrongly or slowly."""

from collections.abc import Sequence

import numpy as np
from onnx import NodeProto, TensorProto, helper

from .onnx_graph import Editor, Rewrite, attributes_of

_BYTES = (TensorProto.UINT8, TensorProto.INT8)
_HALVES = (TensorProto.FLOAT16, TensorProto.BFLOAT16)
_FLOATS = (*_HALVES, TensorProto.FLOAT, TensorProto.DOUBLE)


def _in_type(wide: int) -> Rewrite:
    """torch-mlir loses track of a byte's sign, as in the MaxPool of a quantized model."""

    def rule(edit: Editor, node: NodeProto) -> str | None:
        if edit.element_type(node.input[0]) not in _BYTES or any(node.output[1:]):
            return None
        inputs = [
            edit.add("Cast", name, to=wide) if name and edit.element_type(name) in _BYTES else name
            for name in node.input
        ]
        result = edit.add(node.op_type, *inputs, **attributes_of(node))
        type = edit.element_type(node.output[0])
        return edit.add("Cast", result, to=type) if type in _BYTES else result

    return rule


def _cumulative_sum(edit: Editor, node: NodeProto) -> str | None:
    """A sum of halves would soon stop growing."""
    if (type := edit.element_type(node.input[0])) not in _HALVES:
        return None
    wide = edit.add("Cast", node.input[0], to=TensorProto.FLOAT)
    return edit.add("Cast", edit.add("CumSum", wide, node.input[1], **attributes_of(node)), to=type)


def _mod(edit: Editor, node: NodeProto) -> str | Sequence[str] | None:
    """torch-mlir's fmod rounds a quotient. Its other remainder is exact."""
    type = edit.element_type(node.input[0])
    if type not in _FLOATS or not attributes_of(node).get("fmod"):
        return _in_type(TensorProto.INT32)(edit, node)
    rest = edit.add("Mod", *(edit.add("Abs", name) for name in node.input))
    zero = edit.constant(0, helper.tensor_dtype_to_np_dtype(type))
    return edit.add("Where", edit.add("Less", node.input[0], zero), edit.add("Neg", rest), rest)


def _instance_norm(edit: Editor, node: NodeProto) -> str | None:
    """torch-mlir takes a dynamic size for a number, and gives NaN."""
    x, scale, bias = node.input
    shape, type = edit.shape(x), edit.element_type(x)
    if None not in shape[1:]:
        return None
    wide = TensorProto.FLOAT if type in _HALVES else type
    axes = edit.constant(range(2, len(shape)), np.int64)
    sizes = edit.add("Cast", edit.add("Shape", x), to=wide)

    def mean(values: str) -> str:
        total = edit.add("ReduceSum", values, axes)
        for axis in range(2, len(shape)):
            total = edit.add("Div", total, edit.add("Gather", sizes, edit.constant(axis, np.int64)))
        return total

    x, scale, bias = (edit.add("Cast", name, to=wide) for name in (x, scale, bias))
    inner = edit.constant(range(1, len(shape) - 1), np.int64)
    scale, bias = (edit.add("Unsqueeze", name, inner) for name in (scale, bias))
    centered = edit.add("Sub", x, mean(x))
    epsilon = attributes_of(node).get("epsilon", 1e-5)
    variance = mean(edit.add("Mul", centered, centered))
    spread = edit.add(
        "Add", variance, edit.constant(epsilon, helper.tensor_dtype_to_np_dtype(wide))
    )
    scaled = edit.add("Mul", centered, edit.add("Div", scale, edit.add("Sqrt", spread)))
    return edit.add("Cast", edit.add("Add", scaled, bias), to=type)


def _top_k(edit: Editor, node: NodeProto) -> Sequence[str] | None:
    if edit.element_type(node.input[0]) != TensorProto.UINT8:
        return None
    wide = edit.add("Cast", node.input[0], to=TensorProto.INT32)
    values = edit.add("TopK", wide, *node.input[1:], **attributes_of(node))
    edit.nodes[-1].output.append(indices := f"{values}#indices")
    return edit.add("Cast", values, to=TensorProto.UINT8), indices


def _unflatten_softmax(edit: Editor, node: NodeProto) -> str | None:
    """The converter wraps an old Softmax in Flatten and Reshape, even over the last axis."""
    softmax, shape = (edit.producer(name) for name in node.input[:2])
    if softmax.op_type not in ("Softmax", "LogSoftmax") or shape.op_type != "Shape":
        return None
    flatten = edit.producer(softmax.input[0])
    if flatten.op_type != "Flatten" or flatten.input[0] != shape.input[0] or shape.attribute:
        return None
    last = len(edit.shape(flatten.input[0])) - 1
    if attributes_of(flatten).get("axis", 1) not in (-1, last):
        return None
    if attributes_of(softmax).get("axis", -1) not in (-1, 1):
        return None
    return edit.add(softmax.op_type, flatten.input[0], axis=-1)


_SIGN_MATTERS = [
    *("Abs", "Add", "ArgMax", "ArgMin", "Clip", "Div", "Equal", "Greater", "GreaterOrEqual"),
    *("Less", "LessOrEqual", "Max", "Min", "Mul", "ReduceMax", "ReduceMin", "Relu", "Sub"),
]

REPAIRS: dict[str, Rewrite] = {
    **dict.fromkeys(_SIGN_MATTERS, _in_type(TensorProto.INT32)),
    "CumSum": _cumulative_sum,
    "InstanceNormalization": _instance_norm,
    "Mod": _mod,
    "TopK": _top_k,
    "MaxPool": _in_type(TensorProto.FLOAT),
    "Reshape": _unflatten_softmax,
}
"""These need each value's type and rank."""
