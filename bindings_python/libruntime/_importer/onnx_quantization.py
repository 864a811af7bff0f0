"""Spells out ONNX's quantized ops as the arithmetic that the standard defines them by.

torch-mlir's own quantized types then never appear. Its fusion of them assumes one scale for each
tensor and a bias in the accumulator's units. Our compiler finds the integer kernels in the
arithmetic, and only where they give the same result.
"""

from collections.abc import Sequence
from typing import Any

import numpy as np
from onnx import NodeProto, TensorProto

from .failure import Failure
from .onnx_graph import Editor, Rewrite, attributes_of, describe
from .onnx_weights import WIDENED

Shape = Sequence[int | None]

_FLOAT, _INT32 = TensorProto.FLOAT, TensorProto.INT32
_RANGES: dict[int, tuple[int, int]] = {
    TensorProto.INT4: (-8, 7),
    TensorProto.UINT4: (0, 15),
    TensorProto.INT8: (-128, 127),
    TensorProto.UINT8: (0, 255),
    TensorProto.INT16: (-32768, 32767),
    TensorProto.UINT16: (0, 65535),
}


def _inputs(node: NodeProto, count: int) -> list[str]:
    return [*node.input, *[""] * count][:count]


def _as_type(edit: Editor, name: str, type: int) -> str:
    return name if edit.element_type(name) == type else edit.add("Cast", name, to=type)


def _parameter(edit: Editor, name: str, shape: Shape, axis: int, type: int, block: int = 0) -> str:
    """A scale or a zero point, as `type`, in a shape that broadcasts against `shape`."""
    own = edit.shape(name)
    if all(size == 1 for size in own):
        new_shape = []
    elif len(own) == 1 and not block:
        new_shape = [-1] + [1] * (len(shape) - 1 - axis % len(shape))
    else:
        new_shape = None
    if (value := edit.value(name)) is not None:
        value = value.astype(np.float32 if type == _FLOAT else np.int32)
        name = edit.constant(value if new_shape is None else value.reshape(new_shape))
    else:
        name = _as_type(edit, name, type)
        if new_shape is not None and len(new_shape) != len(own):
            name = edit.add("Reshape", name, edit.constant(new_shape, np.int64))
    if new_shape is None and block:
        if (size := shape[axis]) is None:
            raise Failure(f"{describe(edit.replaced)}: blocks need a static size along their axis")
        name = edit.add("Gather", name, edit.constant(np.arange(size) // block), axis=axis)
    return name


def _scale_and_zero(edit: Editor, node: NodeProto, shape: Shape) -> tuple[str, str | None]:
    _, scale, zero = _inputs(node, 3)
    attributes = attributes_of(node)
    layout = shape, attributes.get("axis", 1), _FLOAT, attributes.get("block_size", 0)
    return _parameter(edit, scale, *layout), _parameter(edit, zero, *layout) if zero else None


def _dequantize(edit: Editor, node: NodeProto) -> str:
    x, shape = node.input[0], edit.shape(node.input[0])
    # torch-mlir indexes a channel's scale by each loop of size 1 too, as in a 1x1 convolution's
    # weights. The scale would then seem to vary within a sum, which rules out an integer kernel.
    attributes, scales = attributes_of(node), edit.shape(node.input[1])
    by_channel = attributes.get("axis") == 0 and len(scales) == 1 and scales != [1]
    units = [d for d in range(1, len(shape)) if shape[d] == 1] if by_channel else []
    if units:
        x = edit.add("Squeeze", x, edit.constant(units, np.int64))
    scale, zero = _scale_and_zero(edit, node, [s for d, s in enumerate(shape) if d not in units])
    steps = edit.add("Cast", x, to=_FLOAT)
    real = edit.add("Mul", edit.add("Sub", steps, zero) if zero else steps, scale)
    if units:
        real = edit.add("Unsqueeze", real, edit.constant(units, np.int64))
    type = edit.element_type(node.output[0])
    return real if type == _FLOAT else edit.add("Cast", real, to=type)


def _quantize(edit: Editor, node: NodeProto) -> str:
    type = edit.element_type(node.output[0])
    if type not in _RANGES:
        raise Failure(f"{describe(node)}: {TensorProto.DataType.Name(type)} is not supported")
    scale, zero = _scale_and_zero(edit, node, edit.shape(node.input[0]))
    return _rounded(edit, _as_type(edit, node.input[0], _FLOAT), scale, zero, type)


def _rounded(edit: Editor, real: str, scale: str, zero: str | None, type: int) -> str:
    steps = edit.add("Round", edit.add("Div", real, scale))
    return _saturated(edit, edit.add("Add", steps, zero) if zero else steps, type)


def _saturated(edit: Editor, steps: str, type: int) -> str:
    lowest, highest = (edit.constant(limit, np.float32) for limit in _RANGES[type])
    clamped = edit.add("Min", edit.add("Max", steps, lowest), highest)
    # torch-mlir would convert straight to a signed type, which cannot hold 255.
    return edit.add("Cast", edit.add("Cast", clamped, to=_INT32), to=WIDENED.get(type, type))


def _quantize_dynamically(edit: Editor, node: NodeProto) -> Sequence[str]:
    x = node.input[0]
    zero, one, levels = (edit.constant(number, np.float32) for number in (0, 1, 255))
    lowest = edit.add("Min", edit.add("ReduceMin", x, keepdims=0), zero)
    highest = edit.add("Max", edit.add("ReduceMax", x, keepdims=0), zero)
    scale = edit.add("Div", edit.add("Sub", highest, lowest), levels)
    scale = edit.add("Where", edit.add("Greater", scale, zero), scale, one)
    offset = edit.add("Round", edit.add("Div", edit.add("Neg", lowest), scale))
    byte = TensorProto.UINT8
    return _rounded(edit, x, scale, offset, byte), scale, _saturated(edit, offset, byte)


def _integer_product(op: str, axes: tuple[int, int]) -> Rewrite:
    def rule(edit: Editor, node: NodeProto) -> str:
        names = _inputs(node, 4)
        factors = []
        for x, zero, axis in zip(names[:2], names[2:], axes, strict=True):
            wide = edit.add("Cast", x, to=_INT32)
            factors.append(
                edit.add("Sub", wide, _parameter(edit, zero, edit.shape(x), axis, _INT32))
                if zero
                else wide
            )
        return edit.add(op, *factors, **attributes_of(node))

    return rule


ARITHMETIC: dict[str, Rewrite] = {
    "DequantizeLinear": _dequantize,
    "QuantizeLinear": _quantize,
    "DynamicQuantizeLinear": _quantize_dynamically,
    "MatMulInteger": _integer_product("MatMul", (-2, -1)),
    "ConvInteger": _integer_product("Conv", (1, 0)),
}
"""These need each value's type and rank."""


def _real(edit: Editor, names: Sequence[str], axis: int = 1) -> str:
    return edit.add("DequantizeLinear", *names, axis=axis)


def _real_bias(edit: Editor, bias: str, left_scale: str, right_scale: str) -> str:
    return edit.add(
        "Mul", edit.add("Cast", bias, to=_FLOAT), edit.add("Mul", left_scale, right_scale)
    )


def _convolution(edit: Editor, node: NodeProto) -> str:
    names = _inputs(node, 9)
    operands = [_real(edit, names[0:3]), _real(edit, names[3:6], axis=0)]
    if names[8]:
        operands.append(_real_bias(edit, names[8], names[1], names[4]))
    return edit.add(
        "QuantizeLinear", edit.add("Conv", *operands, **attributes_of(node)), *names[6:8]
    )


def _gemm(edit: Editor, node: NodeProto) -> str:
    names, attributes = _inputs(node, 9), attributes_of(node)
    columns = 0 if attributes.get("transB") else 1
    operands = [_real(edit, names[0:3]), _real(edit, names[3:6], columns)]
    if names[6]:
        operands.append(_real_bias(edit, names[6], names[1], names[4]))
    real = edit.add("Gemm", *operands, **attributes, beta=attributes.get("alpha", 1.0))
    return edit.add("QuantizeLinear", real, *names[7:9]) if names[7] else real


def _between_pairs(op: str, *axes: int) -> Rewrite:
    """An op whose inputs are each a tensor, a scale and a zero point, and then the output's two."""

    def rule(edit: Editor, node: NodeProto) -> str | None:
        attributes: dict[str, Any] = attributes_of(node)
        if attributes.pop("channels_last", 0):
            return None
        attributes.pop("opset", None)
        names = _inputs(node, 3 * len(axes) + 2)
        operands = [_real(edit, names[3 * i : 3 * i + 3], axis) for i, axis in enumerate(axes)]
        return edit.add("QuantizeLinear", edit.add(op, *operands, **attributes), *names[-2:])

    return rule


def _standard(edit: Editor, node: NodeProto) -> str:
    return edit.add(node.op_type, *node.input, **attributes_of(node))


PAIRS: dict[str, Rewrite] = {
    "QLinearConv": _convolution,
    "QLinearMatMul": _between_pairs("MatMul", -2, -1),
    "com.microsoft.QGemm": _gemm,
    "com.microsoft.QLinearAdd": _between_pairs("Add", 1, 1),
    "com.microsoft.QLinearMul": _between_pairs("Mul", 1, 1),
    "com.microsoft.QLinearAveragePool": _between_pairs("AveragePool", 1),
    "com.microsoft.QLinearGlobalAveragePool": _between_pairs("GlobalAveragePool", 1),
    "com.microsoft.QLinearLeakyRelu": _between_pairs("LeakyRelu", 1),
    "com.microsoft.QLinearSigmoid": _between_pairs("Sigmoid", 1),
    "com.microsoft.QuantizeLinear": _standard,
    "com.microsoft.DequantizeLinear": _standard,
}
"""These turn whole quantized ops into float ops between the standard pairs, and need no types."""
