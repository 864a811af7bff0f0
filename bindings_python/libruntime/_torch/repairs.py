"""Rewrites the ATen ops for which torch-mlir would give wrong numbers."""

import operator
from collections.abc import Callable, Sequence
from typing import Any

import torch
from torch import fx
from torch.fx import Node
from torch.fx.experimental.symbolic_shapes import statically_known_true

from .nodes import Builder, aten, is_call, replace, value_of

_HALVES = (torch.float16, torch.bfloat16)


def repair(graph: fx.Graph) -> None:
    for node in list(graph.nodes):
        if is_call(node, *_REPAIRS):
            replace(node, _REPAIRS[node.target](Builder(node), *node.args, **node.kwargs))


def _on_sizes(build: Builder, op: Callable[..., Any], *sizes: Any) -> Any:
    return build(op, *sizes) if any(isinstance(size, Node) for size in sizes) else op(*sizes)


def _may_be_negative(size: Any) -> bool:
    return not statically_known_true(value_of(size) >= 0)


def _size_remainder(build: Builder, size: Any, divisor: Any) -> Node | None:
    """torch-mlir's has the sign of the dividend."""
    if not (_may_be_negative(size) or _may_be_negative(divisor)):
        return None
    rest = build(operator.mod, size, divisor)
    return build(operator.mod, build(operator.add, rest, divisor), divisor)


def _pad(build: Builder, x: Node, pads: Sequence[Any], value: Any = 0) -> Node | None:
    """A negative amount crops, which tensor.pad cannot do."""
    if not any(map(_may_be_negative, pads)):
        return None
    added = [_on_sizes(build, torch.sym_max, pad, 0) for pad in pads]
    shape = list(value_of(x).shape)
    for position, amount in enumerate(added):
        shape[-1 - position // 2] += value_of(amount)
    result = build.shaped(shape, aten.constant_pad_nd.default, x, added, value)
    for position in range(0, len(pads), 2):
        before, after = pads[position : position + 2]
        if _may_be_negative(before) or _may_be_negative(after):
            dim = len(shape) - 1 - position // 2
            start = _on_sizes(build, operator.sub, added[position], before)
            end = _on_sizes(build, operator.add, build.size(x, dim), added[position])
            end = _on_sizes(build, operator.add, end, after)
            shape[dim] = value_of(build.origin).shape[dim]
            result = build.shaped(shape, aten.slice.Tensor, result, dim, start, end)
    return result


def _roll(build: Builder, x: Node, shifts: Sequence[Any], dims: Sequence[int] = ()) -> Node:
    """torch-mlir needs dimensions, and shifts that are less than their sizes."""
    fake = value_of(x)
    if fake.ndim == 0:
        return x
    if not dims:
        flat = build.shaped([fake.numel()], aten.view.default, x, [-1])
        sizes = [build.size(x, dim) for dim in range(fake.ndim)]
        return build.shaped(fake.shape, aten.view.default, _roll(build, flat, shifts, [0]), sizes)
    for shift, dim in zip(shifts, dims, strict=True):
        size = _on_sizes(build, torch.sym_max, build.size(x, dim), 1)
        # A remainder of either sign will do.
        if rest := _on_sizes(build, operator.mod, shift, size):
            x = build.shaped(fake.shape, aten.roll.default, x, [rest], [dim])
    return x


def _scan(build: Builder, x: Node, dim: int, dtype: torch.dtype | None = None) -> Node | None:
    """PyTorch accumulates halves in f32."""
    dtype = value_of(build.origin).dtype
    if dtype not in _HALVES:
        return None
    wide = build.cast(build.cast(x, dtype), torch.float32)
    return build.cast(build(build.origin.target, wide, dim), dtype)


def _as_tensor(build: Builder, x: Any, dtype: torch.dtype) -> Node:
    if isinstance(value_of(x), torch.Tensor):
        return build.cast(x, dtype)
    return build(aten.scalar_tensor.default, x, dtype=dtype)


def _exact_fmod(build: Builder, a: Node, b: Node) -> Node:
    """torch-mlir's fmod rounds a quotient. Its remainder is exact."""
    rest = build(aten.remainder.Tensor, build(aten.abs.default, a), build(aten.abs.default, b))
    return build(
        aten.where.self, build(aten.lt.Scalar, a, 0.0), build(aten.neg.default, rest), rest
    )


def _fmod(build: Builder, a: Node, b: Any) -> Node | None:
    dtype = value_of(build.origin).dtype
    if not dtype.is_floating_point:
        return None
    return _exact_fmod(build, _as_tensor(build, a, dtype), _as_tensor(build, b, dtype))


def _divide(build: Builder, a: Any, b: Any, *, rounding_mode: str | None = None) -> Node | None:
    """The floor of a rounded quotient can be one too many, as in `1.0 // 0.1`."""
    dtype = value_of(build.origin).dtype
    if rounding_mode != "floor" or not dtype.is_floating_point:
        return None
    a, b = (_as_tensor(build, x, torch.promote_types(dtype, torch.float32)) for x in (a, b))
    rest = _exact_fmod(build, a, b)
    whole = build(aten.round.default, build(aten.div.Tensor, build(aten.sub.Tensor, a, rest), b))
    signs = (build(aten.lt.Scalar, x, 0.0) for x in (rest, b))
    signs_differ = build(aten.logical_xor.default, *signs)
    below = build(aten.logical_and.default, signs_differ, build(aten.ne.Scalar, rest, 0.0))
    floor = build(aten.where.self, below, build(aten.sub.Tensor, whole, 1), whole)
    by_zero = build(aten.eq.Scalar, b, 0.0)
    return build.cast(build(aten.where.self, by_zero, build(aten.div.Tensor, a, b), floor), dtype)


def _compare(build: Builder, x: Node, number: Any) -> Node | None:
    """torch-mlir folds a constant's comparison with a number of the other kind wrongly."""
    is_real = value_of(x).is_floating_point()
    if is_real and isinstance(number, int):
        return build(build.origin.target, x, float(number))
    if not is_real and not value_of(x).is_complex() and isinstance(number, float):
        return build(build.origin.target, build.cast(x, torch.get_default_dtype()), number)
    return None


def _index_put(
    build: Builder, x: Node, indices: Sequence[Node | None], *rest: Any, **options: Any
) -> Node:
    """A negative index counts from the end."""
    wrapped, dim = [], 0
    for index in indices:
        is_mask = index is not None and value_of(index).dtype in (torch.bool, torch.uint8)
        if index is not None and not is_mask:
            from_end = build(aten.add.Tensor, index, build.size(x, dim))
            index = build(aten.where.self, build(aten.lt.Scalar, index, 0), from_end, index)
        wrapped.append(index)
        dim += value_of(index).ndim if is_mask else 1
    return build(aten.index_put.default, x, wrapped, *rest, **options)


_REPAIRS: dict[Any, Callable[..., Node | None]] = {
    **{op.Scalar: _compare for op in (aten.eq, aten.ne, aten.lt, aten.le, aten.gt, aten.ge)},
    operator.mod: _size_remainder,
    aten.constant_pad_nd.default: _pad,
    aten.roll.default: _roll,
    aten.cumsum.default: _scan,
    aten.cumprod.default: _scan,
    aten.logcumsumexp.default: _scan,
    aten.fmod.Tensor: _fmod,
    aten.fmod.Scalar: _fmod,
    aten.div.Tensor_mode: _divide,
    aten.div.Scalar_mode: _divide,
    aten.index_put.default: _index_put,
}
