"""Computes on unsigned, byte and bool tensors in a wider, signed type.

torch-mlir reads most of them as signed, and crashes on a byte with a Python number. So an op is
widened unless it is known to be right.
"""

import operator
from typing import Any

import torch
from torch import fx
from torch._ops import OpOverload
from torch.fx import Node

from .._importer.failure import Failure
from .nodes import Builder, aten, describe, is_view, replace, value_of

_WIDER = {
    torch.bool: torch.int32,
    torch.int8: torch.int32,
    torch.uint8: torch.int32,
    torch.uint16: torch.int32,
    torch.uint32: torch.int64,
}
_SELECTORS = ("attn_mask", "condition", "index", "indices", "mask")
_SHAPE_READERS = (
    *(aten.sym_numel, aten.sym_size, aten.sym_storage_offset, aten.sym_stride),
    *(aten.empty_like, aten.full_like),
)
# Right if they convert nothing.
_MOVES = (
    *(aten._unsafe_view, aten.cat, aten.clone, aten.copy, aten.embedding, aten.flip, aten.gather),
    *(aten.index, aten.index_select, aten.repeat, aten.roll, aten.slice_scatter),
)
# Those that take a value to store would, if widened, store 0.5 as false.
_RIGHT_FOR_BOOLS = (
    *_MOVES,
    *(aten._local_scalar_dense, aten.all, aten.any, aten.constant_pad_nd, aten.fill),
    *(aten.bitwise_and, aten.bitwise_not, aten.bitwise_or, aten.bitwise_xor),
    *(aten.logical_and, aten.logical_not, aten.logical_or, aten.logical_xor, aten.masked_fill),
    *(aten.nonzero, aten.where, torch.ops.prims.convert_element_type),
)


def widen(graph: fx.Graph) -> None:
    for node in list(graph.nodes):
        op = node.target
        if not isinstance(op, OpOverload) or op.namespace not in ("aten", "prims"):
            continue
        if not is_view(node) and op.overloadpacket not in _SHAPE_READERS:
            _widen_operands(node)


def _dtype_of(node: Any) -> Any:
    return getattr(value_of(node), "dtype", None)


def _is_misread(node: Node, dtype: Any) -> bool:
    if dtype == torch.bool:
        return node.target.overloadpacket not in _RIGHT_FOR_BOOLS
    if dtype == torch.int8:
        return torch.Tag.pointwise in node.target.tags
    return dtype in _WIDER and (
        node.target.overloadpacket not in _MOVES or dtype != _dtype_of(node)
    )


def _widen_operands(node: Node) -> None:
    if not any(_dtype_of(x) in _WIDER for x in node.all_input_nodes):
        return
    build = Builder(node)

    def operand(x: Node) -> Node:
        return build.cast(x, _WIDER[_dtype_of(x)]) if _is_misread(node, _dtype_of(x)) else x

    def selector(x: Node) -> Node:
        return build.cast(x, torch.bool) if _dtype_of(x) == torch.uint8 else x

    def widened(name: str, value: Any) -> Any:
        return fx.map_arg(value, selector if name in _SELECTORS else operand)

    names = (argument.name for argument in node.target._schema.arguments)
    args = tuple(widened(name, value) for name, value in zip(names, node.args, strict=False))
    kwargs = {name: widened(name, value) for name, value in node.kwargs.items()}
    if (args, kwargs) == (node.args, node.kwargs):
        return
    old = value_of(node)
    if not isinstance(old, torch.Tensor | tuple | list):
        node.args, node.kwargs = args, kwargs
        return
    try:
        new = build(node.target, *args, **kwargs)
    except RuntimeError as error:
        raise Failure(f"{describe(node)}: it is not supported on unsigned or bool data") from error
    if isinstance(old, torch.Tensor):
        replace(node, build.cast(new, old.dtype))
    else:
        items = (build(operator.getitem, new, position) for position in range(len(old)))
        replace(node, [build.cast(item, was.dtype) for item, was in zip(items, old, strict=True)])
