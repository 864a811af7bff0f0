"""Rewrites the paddings that torch-mlir gets wrong or declines, as plain ones and a Slice."""

from collections.abc import Sequence

import numpy as np
from onnx import NodeProto, helper

from .failure import Failure
from .onnx_graph import Editor, Rewrite, attributes_of, describe

_TO_THE_END = np.iinfo(np.int64).max


def _sliced(
    edit: Editor, x: str, starts: Sequence[int], ends: Sequence[int], axes: Sequence[int]
) -> str:
    return edit.add("Slice", x, *(edit.constant(v, np.int64) for v in (starts, ends, axes)))


def _cropped(edit: Editor, x: str, amounts: Sequence[int], axes: Sequence[int]) -> str:
    """`amounts` are laid out as pads are: all the starts, and then all the ends."""
    ends = [-amount or _TO_THE_END for amount in amounts[len(axes) :]]
    return _sliced(edit, x, amounts[: len(axes)], ends, axes)


def _wrapped(edit: Editor, x: str, axis: int, before: int, after: int) -> str:
    """torch-mlir never finishes with this mode."""
    size = edit.add("Gather", edit.add("Shape", x), edit.constant(axis, np.int64))
    end = edit.add("Add", size, edit.constant(after, np.int64))
    places = edit.add("Range", edit.constant(-before, np.int64), end, edit.constant(1, np.int64))
    return edit.add("Gather", x, edit.add("Mod", places, size), axis=axis)


def _pad(edit: Editor, node: NodeProto) -> str | None:
    """A negative amount crops, which tensor.pad cannot do."""
    x, amounts, _, named_axes = [*node.input, "", "", ""][:4]
    pads = edit.computed_value(amounts)
    wraps = attributes_of(node).get("mode") == b"wrap"
    if pads is None and wraps:
        raise Failure(f"{describe(node)}: pads that wrap must be constants")
    if pads is None or not (wraps or (pads < 0).any()):
        return None
    axes = edit.computed_value(named_axes) if named_axes else np.arange(len(pads) // 2)
    if axes is None:
        raise Failure(f"{describe(node)}: these pads need constant axes")
    x = _cropped(edit, x, (-pads).clip(0).tolist(), axes.tolist())
    if wraps:
        for axis, before, after in zip(axes, *np.split(pads.clip(0), 2), strict=True):
            x = _wrapped(edit, x, int(axis), before, after) if before or after else x
        return x
    return edit.add("Pad", x, edit.constant(pads.clip(0)), *node.input[2:], **attributes_of(node))


def _extents(kernel: Sequence[int], dilations: Sequence[int] | None) -> list[int]:
    steps = dilations or [1] * len(kernel)
    return [(size - 1) * step + 1 for size, step in zip(kernel, steps, strict=True)]


def _average_pool(edit: Editor, node: NodeProto) -> str | None:
    """Padding counts towards the divisor, but what a last window overhangs does not."""
    attributes = attributes_of(node)
    if not (attributes.get("ceil_mode") and attributes.pop("count_include_pad", 0)):
        return None
    if attributes.get("auto_pad", b"").startswith(b"SAME"):
        return None  # no window overhangs
    x, rank = node.input[0], len(attributes["kernel_shape"])
    pads = attributes.pop("pads", [0] * 2 * rank)
    if not any(pads):
        return edit.add("AveragePool", x, **attributes)
    padded = edit.add("Pad", x, edit.constant([0, 0, *pads[:rank], 0, 0, *pads[rank:]], np.int64))
    result = edit.add("AveragePool", padded, **attributes)
    extents = _extents(attributes["kernel_shape"], attributes.get("dilations"))
    for axis, stride in enumerate(attributes.get("strides", [1] * rank)):
        # A window that would start in the padding at the end is left out.
        if pads[rank + axis] + stride > extents[axis]:
            if (size := edit.shape(x)[2 + axis]) is None:
                raise Failure(f"{describe(node)}: ceil_mode with these pads needs static sizes")
            result = _sliced(edit, result, [0], [-(-(size + pads[axis]) // stride)], [2 + axis])
    return result


def _conv_transpose(edit: Editor, node: NodeProto) -> str | None:
    """Its pads crop the result. torch-mlir takes only those that are the same at both ends."""
    attributes = attributes_of(node)
    sizes, kernel = (edit.shape(name)[2:] for name in node.input[:2])
    if None in kernel:
        return None
    rank, mode = len(kernel), attributes.pop("auto_pad", b"NOTSET")
    pads, wanted = attributes.pop("pads", [0] * 2 * rank), attributes.pop("output_shape", None)
    if wanted or mode.startswith(b"SAME"):
        extents = _extents([size or 0 for size in kernel], attributes.get("dilations"))
        extras = attributes.get("output_padding", [0] * rank)
        for axis, stride in enumerate(attributes.get("strides", [1] * rank)):
            total = extents[axis] + extras[axis] - stride
            if wanted:
                if (size := sizes[axis]) is None:
                    return None
                total += size * stride - wanted[axis - rank]
            if total < 0:
                return None
            pads[axis] = total // 2 if mode == b"SAME_UPPER" else total - total // 2
            pads[rank + axis] = total - pads[axis]
    elif pads[:rank] == pads[rank:]:
        return None
    whole = edit.add("ConvTranspose", *node.input, **attributes)
    return _cropped(edit, whole, pads, range(2, 2 + rank))


def _local_response_norm(edit: Editor, node: NodeProto) -> str | None:
    """torch-mlir needs static sizes."""
    x, attributes = node.input[0], attributes_of(node)
    if None not in edit.shape(x):
        return None
    size, rank = attributes["size"], len(edit.shape(x))
    pads = np.zeros((2, rank), np.int64)
    pads[:, 1] = (size - 1) // 2, size // 2
    squares = edit.add("Pad", edit.add("Mul", x, x), edit.constant(pads.ravel()))
    total = edit.add("Sum", *(_cropped(edit, squares, [i, size - 1 - i], [1]) for i in range(size)))
    dtype = helper.tensor_dtype_to_np_dtype(edit.element_type(x))
    scaled = edit.add("Mul", total, edit.constant(attributes.get("alpha", 1e-4) / size, dtype))
    base = edit.add("Add", scaled, edit.constant(attributes.get("bias", 1), dtype))
    return edit.add(
        "Div", x, edit.add("Pow", base, edit.constant(attributes.get("beta", 0.75), dtype))
    )


BORDERS: dict[str, Rewrite] = {
    "AveragePool": _average_pool,
    "ConvTranspose": _conv_transpose,
    "LRN": _local_response_norm,
    "Pad": _pad,
}
