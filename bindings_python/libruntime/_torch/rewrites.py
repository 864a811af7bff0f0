"""Rewrites a functional ATen graph so that it becomes good linalg: no reshapes around products,
no detours through f64, and attention as product, softmax, product."""

import math
import operator
from collections.abc import Callable, Sequence
from typing import Any

import torch
from torch import fx
from torch.fx import Node

from .nodes import VIEWS, Builder, aten, is_call, replace, shape_of, value_of

_COPIES = (
    aten.clone.default,
    aten.alias.default,
    aten.detach.default,
    aten.lift_fresh_copy.default,
)
_RESIZES = (*VIEWS, aten.expand.default, aten.slice.Tensor)
_HINTS = (
    aten._assert_tensor_metadata.default,
    aten.sym_constrain_range.default,
    aten.sym_constrain_range_for_size.default,
)
# What torch-mlir's importer lacks for arithmetic on sizes.
_SIZE_OPS = {
    operator.mod: aten.remainder.int,
    torch.sym_max: torch.ops.prim.max.int,
    torch.sym_min: torch.ops.prim.min.int,
    torch.sym_float: aten.Float.Scalar,
    torch.sym_not: aten.__not__.default,
    operator.and_: aten.__and__.bool,
    operator.or_: aten.__or__.bool,
}


def simplify(graph: fx.Graph) -> None:
    for node in list(graph.nodes):
        if is_call(node, operator.getitem):
            continue  # it may have gone with its tuple
        if is_call(node, *_HINTS):
            graph.erase_node(node)
        elif is_call(node, *_SIZE_OPS):
            node.target = _SIZE_OPS[node.target]
        elif is_call(node, *EXPANSIONS):
            replace(node, EXPANSIONS[node.target](Builder(node), *node.args, **node.kwargs))
        elif is_call(node, *_COPIES):
            replace(node, node.args[0])
        elif is_call(node, *_RESIZES):
            replace(node, _simpler_resize(node))
    graph.eliminate_dead_code()


def _simpler_resize(node: Node) -> Node | None:
    source = node.all_input_nodes[0]
    if is_call(node, *VIEWS):
        source = _unviewed(source)
        node.update_arg(0, source)
        if product := _unflattened_product(node, source):
            return product
    return source if shape_of(source) == shape_of(node) else None


def _unviewed(node: Any) -> Any:
    return node.args[0] if is_call(node, *VIEWS) else node


def _unflattened_product(view: Node, product: Node) -> Node | None:
    """PyTorch flattens a product's leading dimensions, and restores them with `view`."""
    if not is_call(product, aten.mm.default, aten.addmm.default, aten.bmm.default):
        return None
    operands: Any = product.args
    *bias, flat_left, flat_right = operands
    shape = shape_of(view)
    if len(shape) < 3 or product.kwargs or not value_of(view).is_floating_point():
        return None
    if shape[-1] != shape_of(product)[-1] or any(value_of(vector).ndim != 1 for vector in bias):
        return None
    view.meta["original_aten"] = product.target
    build = Builder(view)
    left, right = _unviewed(flat_left), flat_right
    inner = shape_of(flat_left)[-1]
    if product.target == aten.bmm.default:
        right = _unviewed(flat_right)
        fitting = [*shape[:-1], inner], [*shape[:-2], inner, shape[-1]]
        if (shape_of(left), shape_of(right)) != fitting:
            return None
    elif shape_of(left) != [*shape[:-1], inner]:
        if left is flat_left:
            return None
        written: Any = view.args[1]
        fake = (*value_of(view).shape[:-1], value_of(flat_left).shape[-1])
        left = build.shaped(fake, aten.view.default, left, [*written[:-1], build.size(right, 0)])
    result = build.product(left, right)
    return build(aten.add.Tensor, result, *bias) if bias else result


def _wide(dtype: torch.dtype) -> torch.dtype:
    return torch.promote_types(dtype, torch.float32)


def _softmax_parts(build: Builder, scores: Node, dim: int, masked: bool) -> tuple[Node, Node, Node]:
    """The weights, the maximum and the sum. A row that is all masked gets zeros, as in PyTorch."""
    limits = torch.finfo(value_of(scores).dtype)
    top = build(aten.amax.default, scores, [dim], True)
    if masked:
        top = build(aten.clamp_min.default, top, limits.min)
    powers = build(aten.exp.default, build(aten.sub.Tensor, scores, top))
    total = build(aten.sum.dim_IntList, powers, [dim], True)
    if masked:
        total = build(aten.clamp_min.default, total, limits.tiny)
    return build(aten.div.Tensor, powers, total), top, total


def _safe_softmax(build: Builder, x: Node, dim: int, dtype: torch.dtype | None = None) -> Node:
    dtype = dtype or value_of(x).dtype
    return build.cast(_softmax_parts(build, build.cast(x, _wide(dtype)), dim, True)[0], dtype)


def _attention(
    build: Builder,
    query: Node,
    key: Node,
    value: Node,
    dropout_p: float = 0.0,
    is_causal: bool = False,
    *,
    attn_mask: Node | None = None,
    scale: Any = None,
) -> Sequence[Node]:
    """The result and the log of each row's sum. PyTorch picks this op only without dropout."""
    dtype = value_of(query).dtype
    heads = build.size(query, 1)
    query, key, value = (
        _with_heads(build, build.cast(x, _wide(dtype)), heads) for x in (query, key, value)
    )
    scores = build.product(query, build(aten.permute.default, key, [0, 1, 3, 2]))
    if scale is None:
        features = build.size(query, -1)
        if isinstance(features, Node):
            size = build(aten.scalar_tensor.default, features, dtype=_wide(dtype))
            scale = build(aten.rsqrt.default, size)
        else:
            scale = 1 / math.sqrt(features)
    scores = build(aten.mul.Tensor, scores, scale)
    if attn_mask is not None:
        scores = build(aten.add.Tensor, scores, attn_mask)
    if is_causal:
        rows, columns = (build(aten.arange.default, build.size(x, 2)) for x in (query, key))
        hidden = build(aten.gt.Tensor, columns, build(aten.unsqueeze.default, rows, 1))
        scores = build(aten.masked_fill.Scalar, scores, hidden, -math.inf)
    weights, top, total = _softmax_parts(build, scores, 3, masked=attn_mask is not None)
    log_total = build(aten.add.Tensor, build(aten.log.default, total), top)
    return build.cast(build.product(weights, value), dtype), build(aten.squeeze.dim, log_total, 3)


def _with_heads(build: Builder, x: Node, heads: Any) -> Node:
    """Repeats each head that a group of queries shares."""
    batch, own, *rest = (build.size(x, dimension) for dimension in range(4))
    if isinstance(own, Node) or own == heads:
        return x
    x = build(aten.unsqueeze.default, x, 2)
    x = build(aten.expand.default, x, [batch, own, heads // own, *rest])
    return build(aten.reshape.default, x, [batch, heads, *rest])


def _variance_and_mean(
    build: Builder,
    x: Node,
    dim: Sequence[int] | None = None,
    *,
    correction: float | None = None,
    keepdim: bool = False,
) -> Sequence[Node] | None:
    dtype, rank = value_of(x).dtype, value_of(x).ndim
    if dtype.is_complex or rank == 0:
        return None
    dims = [d % rank for d in dim or range(rank)]
    x = build.cast(x, _wide(dtype))
    mean = build(aten.mean.dim, x, dims, True)
    centered = build(aten.sub.Tensor, x, mean)
    squares = build(aten.mul.Tensor, centered, centered)
    if correction == 0:
        variance = build(aten.mean.dim, squares, dims, keepdim)
    else:
        count = build(aten.scalar_tensor.default, 1, dtype=_wide(dtype))
        for d in dims:
            count = build(aten.mul.Tensor, count, build.size(x, d))
        freedom = build(aten.relu.default, build(aten.sub.Tensor, count, correction or 1))
        variance = build(aten.sum.dim_IntList, squares, dims, keepdim)
        variance = build(aten.div.Tensor, variance, freedom)
    if not keepdim:
        mean = build(aten.mean.dim, x, dims, False)
    return build.cast(variance, dtype), build.cast(mean, dtype)


def _variance(build: Builder, *args: Any, **kwargs: Any) -> Node | None:
    both = _variance_and_mean(build, *args, **kwargs)
    return both[0] if both else None


def _split(build: Builder, x: Node, sizes: Sequence[Any], dim: int = 0) -> Sequence[Node]:
    pieces: list[Node] = []
    start: Any = 0
    for size in sizes:
        known = isinstance(start, int) and isinstance(size, int)
        end = start + size if known else build(operator.add, start, size)
        pieces.append(build(aten.slice.Tensor, x, dim, start, end))
        start = end
    return pieces


EXPANSIONS: dict[Any, Callable[..., Any]] = {
    aten._scaled_dot_product_flash_attention_for_cpu.default: _attention,
    aten._safe_softmax.default: _safe_softmax,
    aten.var_mean.correction: _variance_and_mean,
    aten.var.correction: _variance,
    aten.split_with_sizes.default: _split,
}
