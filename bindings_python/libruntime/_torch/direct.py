"""The ATen ops that are written as linalg here, and not by torch-mlir."""

import math
from collections.abc import Callable, Sequence
from typing import Any

import sympy
from torch import fx
from torch_mlir import ir

from .._importer import linalg_ops
from .._importer.linalg_ops import Groups
from .._importer.signature import emit, integer, size_of
from .nodes import VIEWS, aten, is_call, shape_of, value_of

Resolve = Callable[[fx.Node], ir.Value]


def write_directly(node: fx.Node, resolve: Resolve, type: ir.Type) -> ir.Value | None:
    """The node's value, of the torch dialect's `type`, or None to leave the node to torch-mlir."""
    args: Any = node.args
    if is_call(node, aten.matmul.default):
        result = _product(args[0], args[1], resolve)
    elif is_call(node, aten.amax.default) and value_of(node).is_floating_point():
        result = _maximum(node, resolve)
    elif is_call(node, aten.embedding.default):
        result = linalg_ops.embedding(operand_of(args[0], resolve), operand_of(args[1], resolve))
    elif is_call(node, *VIEWS) and any(size.free_symbols for size in shape_of(node)):
        result = _view(node, resolve)
    else:
        result = None
    return None if result is None else linalg_ops.from_builtin(result, type)


def _known(shape: Sequence[sympy.Expr]) -> list[int | None]:
    return [int(size) if size.is_Integer else None for size in shape]


def operand_of(node: Any, resolve: Resolve) -> ir.Value:
    return linalg_ops.with_shape(linalg_ops.to_builtin(resolve(node)), _known(shape_of(node)))


def _product(left: fx.Node, right: Any, resolve: Resolve) -> ir.Value:
    order = []
    if is_call(right, aten.permute.default):
        right, order = right.args
    order = [dimension % len(order) for dimension in order]
    return linalg_ops.product(operand_of(left, resolve), operand_of(right, resolve), order)


def _maximum(node: fx.Node, resolve: Resolve) -> ir.Value | None:
    rank = value_of(node.args[0]).ndim
    if rank == 0:
        return None
    dims: Any = node.args[1] if len(node.args) > 1 else node.kwargs.get("dim")
    reduced = {dimension % rank for dimension in dims or range(rank)}
    return linalg_ops.maximum(
        operand_of(node.args[0], resolve), reduced, value_of(node).ndim == rank
    )


def _matching_groups(old: list[sympy.Expr], new: list[sympy.Expr]) -> tuple[Groups, Groups]:
    """Cuts both shapes wherever the sizes so far have the same product."""

    def cuts(shape: list[sympy.Expr]) -> dict[sympy.Expr, int]:
        counts = [sympy.expand(math.prod(shape[:end])) for end in range(len(shape) + 1)]
        return {count: end for end, count in enumerate(counts) if count not in (1, counts[-1])}

    def groups(rank: int, ends: list[int]) -> Groups:
        return [list(range(a, b)) for a, b in zip([0, *ends], [*ends, rank], strict=True)]

    old_cuts, new_cuts = cuts(old), cuts(new)
    shared = [count for count in old_cuts if count in new_cuts]
    return (
        groups(len(old), [old_cuts[count] for count in shared]),
        groups(len(new), [new_cuts[count] for count in shared]),
    )


def _view(node: fx.Node, resolve: Resolve) -> ir.Value | None:
    old, new = shape_of(node.all_input_nodes[0]), shape_of(node)
    if not old or 0 in new:
        return None
    old_groups, groups = _matching_groups(old, new)
    flat = linalg_ops.joined(operand_of(node.args[0], resolve), old_groups)
    flat = linalg_ops.with_shape(flat, _known([math.prod(new[d] for d in g) for g in groups]))

    written: Any = node.args[1]
    sizes: list[Any] = _known(new)
    index = ir.IndexType.get()
    for position, group in enumerate(groups):
        dynamic = [d for d in group if sizes[d] is None]
        # A size that was written as -1, or that stands alone, follows from the others.
        derived = [d for d in dynamic if len(dynamic) == 1 or not isinstance(written[d], fx.Node)]
        others = integer(math.prod(sizes[d] for d in group if d not in dynamic), index)
        for d in (d for d in dynamic if d not in derived):
            sizes[d] = _index(resolve(written[d]))
            others = emit("arith.muli", [others, sizes[d]], index)
        for d in derived:
            sizes[d] = emit("arith.divui", [size_of(flat, position), others], index)
    return linalg_ops.split(flat, groups, sizes)


def _index(size: ir.Value) -> ir.Value:
    wide = emit("torch_c.to_i64", [size], ir.IntegerType.get_signless(64))
    return emit("arith.index_cast", [wide], ir.IndexType.get())
