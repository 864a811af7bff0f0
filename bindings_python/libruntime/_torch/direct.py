"""Writes linalg for the few ops that torch-mlir lowers poorly. Its passes leave such ops alone.

It broadcasts a product's weights and flattens its batches, takes an index with every maximum, tests
an embedding's index for every element, and forgets which dimensions a dynamic view joins or splits.
"""

import math
from collections.abc import Callable, Sequence
from typing import Any

import sympy
from torch import fx
from torch_mlir import ir

from .._importer.signature import emit, integer, size_of
from .nodes import VIEWS, aten, is_call, shape_of, value_of

Resolve = Callable[[fx.Node], ir.Value]
Groups = list[list[int]]


def write_directly(node: fx.Node, resolve: Resolve, type: ir.Type) -> ir.Value | None:
    """The node's value, of the torch dialect's `type`, or None to leave the node to torch-mlir."""
    if is_call(node, aten.matmul.default):
        result = _product(node, resolve)
    elif is_call(node, aten.amax.default) and value_of(node).is_floating_point():
        result = _maximum(node, resolve)
    elif is_call(node, aten.embedding.default):
        result = _embedding(node, resolve)
    elif is_call(node, *VIEWS) and any(size.free_symbols for size in shape_of(node)):
        result = _view(node, resolve)
    else:
        return None
    if result is None:
        return None
    return emit("torch_c.from_builtin_tensor", [_cast(result, _builtin_type(type))], type)


def _builtin_type(type: ir.Type) -> ir.RankedTensorType:
    sizes, element = str(type).removeprefix("!torch.vtensor<[")[:-1].split("],")
    dimensions = "".join(f"{size}x" for size in sizes.split(",") if size)
    return ir.Type.parse(f"tensor<{dimensions}{element.lstrip('su')}>")


def _tensor_type(shape: Sequence[sympy.Expr], element: ir.Type) -> ir.RankedTensorType:
    dynamic = ir.ShapedType.get_dynamic_size()
    return ir.RankedTensorType.get([int(s) if s.is_Integer else dynamic for s in shape], element)


def _cast(tensor: ir.Value, type: ir.Type) -> ir.Value:
    return tensor if tensor.type == type else emit("tensor.cast", [tensor], type)


def _operand(node: Any, resolve: Resolve) -> ir.Value:
    value = resolve(node)
    tensor = emit("torch_c.to_builtin_tensor", [value], _builtin_type(value.type))
    return _cast(tensor, _tensor_type(shape_of(node), tensor.type.element_type))


def _empty(sizes: Sequence[tuple[ir.Value, int] | None], element: ir.Type) -> ir.Value:
    """Each size is a dimension of another tensor, or None for 1."""
    shape = [size[0].type.shape[size[1]] if size else 1 for size in sizes]
    dynamic = [size_of(*size) for size in sizes if size and size[0].type.is_dynamic_dim(size[1])]
    return emit("tensor.empty", dynamic, ir.RankedTensorType.get(shape, element))


def _generic(
    inputs: Sequence[ir.Value],
    output: ir.Value,
    indices: Sequence[Sequence[int | None]],
    body: Callable[..., ir.Value],
) -> ir.Value:
    """`indices` has, for each operand, the loop of each dimension, or None for index 0."""
    loops = len({loop for index in indices for loop in index} - {None})
    maps = [
        ir.AffineMap.get(
            loops,
            0,
            [ir.AffineConstantExpr.get(0) if i is None else ir.AffineDimExpr.get(i) for i in index],
        )
        for index in indices
    ]
    kinds = ("parallel" if loop in indices[-1] else "reduction" for loop in range(loops))
    attributes = {
        "indexing_maps": ir.ArrayAttr.get([ir.AffineMapAttr.get(map) for map in maps]),
        "iterator_types": ir.ArrayAttr.get(
            [ir.Attribute.parse(f"#linalg.iterator_type<{kind}>") for kind in kinds]
        ),
        "operandSegmentSizes": ir.DenseI32ArrayAttr.get([len(inputs), 1]),
    }
    operands = [*inputs, output]
    op = ir.Operation.create("linalg.generic", [output.type], operands, attributes, regions=1)
    block = op.regions[0].blocks.append(*(operand.type.element_type for operand in operands))
    with ir.InsertionPoint(block):
        ir.Operation.create("linalg.yield", operands=[body(*block.arguments)])
    return op.result


def _filled(tensor: ir.Value, value: float) -> ir.Value:
    element = tensor.type.element_type
    constant = emit("arith.constant", [], element, value=ir.FloatAttr.get(element, value))
    return _generic([], tensor, [range(tensor.type.rank)], lambda _: constant)


def _product(node: fx.Node, resolve: Resolve) -> ir.Value:
    """The right operand is a matrix, or has the left one's batch dimensions."""
    rank = value_of(node).ndim
    row, column, inner = rank - 2, rank - 1, rank
    right_node: Any = node.args[1]
    right_index = [*range(value_of(right_node).ndim - 2), inner, column]
    if is_call(right_node, aten.permute.default):
        right_node, order = right_node.args
        order = [dimension % len(order) for dimension in order]
        right_index = [right_index[order.index(d)] for d in range(len(order))]
    left, right = _operand(node.args[0], resolve), _operand(right_node, resolve)
    element = left.type.element_type
    wide = element if element.width >= 32 else ir.F32Type.get()

    def add_product(a: ir.Value, b: ir.Value, total: ir.Value) -> ir.Value:
        factors = [x if element == wide else emit("arith.extf", [x], wide) for x in (a, b)]
        return emit("arith.addf", [total, emit("arith.mulf", factors, wide)], wide)

    sizes = [*((left, d) for d in range(column)), (right, right_index.index(column))]
    indices = [[*range(row + 1), inner], right_index, range(rank)]
    sums = _generic([left, right], _filled(_empty(sizes, wide), 0.0), indices, add_product)
    if element == wide:
        return sums
    narrow = _empty(sizes, element)
    return _generic(
        [sums], narrow, [range(rank)] * 2, lambda x, _: emit("arith.truncf", [x], element)
    )


def _maximum(node: fx.Node, resolve: Resolve) -> ir.Value | None:
    rank = value_of(node.args[0]).ndim
    if rank == 0:
        return None
    dims: Any = node.args[1] if len(node.args) > 1 else node.kwargs.get("dim")
    reduced = {dimension % rank for dimension in dims or range(rank)}
    index = [None if loop in reduced else loop for loop in range(rank)]
    if value_of(node).ndim < rank:
        index = [loop for loop in index if loop is not None]
    source = _operand(node.args[0], resolve)
    element = source.type.element_type
    start = _filled(_empty([None if i is None else (source, i) for i in index], element), -math.inf)
    return _generic(
        [source], start, [range(rank), index], lambda *pair: emit("arith.maximumf", pair, element)
    )


def _embedding(node: fx.Node, resolve: Resolve) -> ir.Value:
    table, rows = (_operand(operand, resolve) for operand in node.args[:2])
    rank, element, index = rows.type.rank, table.type.element_type, ir.IndexType.get()

    def look_up(row: ir.Value, _: ir.Value) -> ir.Value:
        last = ir.IntegerAttr.get(ir.IntegerType.get_signless(64), rank)
        position = emit("arith.index_cast", [row], index), emit("linalg.index", [], index, dim=last)
        return emit("tensor.extract", [table, *position], element)

    output = _empty([*((rows, d) for d in range(rank)), (table, 1)], element)
    return _generic([rows], output, [range(rank), range(rank + 1)], look_up)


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
    joined, split = _matching_groups(old, new)
    tensor = _operand(node.args[0], resolve)
    element, index = tensor.type.element_type, ir.IndexType.get()

    def reassociation(groups: Groups) -> ir.Attribute:
        return ir.Attribute.parse(str(groups))

    def flat_type(shape: list[sympy.Expr], groups: Groups) -> ir.Type:
        return _tensor_type([math.prod(shape[d] for d in group) for group in groups], element)

    if len(joined) < len(old):
        type = flat_type(old, joined)
        tensor = emit("tensor.collapse_shape", [tensor], type, reassociation=reassociation(joined))
    tensor = _cast(tensor, flat_type(new, split))
    if len(split) == len(new):
        return tensor

    written: Any = node.args[1]
    sizes: list[ir.Value] = []
    for position, group in enumerate(split):
        dynamic = [d for d in group if not new[d].is_Integer]
        # One size follows from the others, and it has to be the one that was written as -1.
        derived = next((d for d in dynamic if not isinstance(written[d], fx.Node)), None)
        if len(dynamic) == 1:
            derived = dynamic[0]
        given = {d: _index(resolve(written[d])) for d in dynamic if d != derived}
        if derived is not None:
            others = integer(int(math.prod(new[d] for d in group if d not in dynamic)), index)
            for size in given.values():
                others = emit("arith.muli", [others, size], index)
            given[derived] = emit("arith.divui", [size_of(tensor, position), others], index)
        sizes += [given[d] for d in dynamic]
    type = _tensor_type(new, element)
    return emit(
        "tensor.expand_shape",
        [tensor, *sizes],
        type,
        reassociation=reassociation(split),
        static_output_shape=ir.DenseI64ArrayAttr.get(type.shape),
    )


def _index(size: ir.Value) -> ir.Value:
    wide = emit("torch_c.to_i64", [size], ir.IntegerType.get_signless(64))
    return emit("arith.index_cast", [wide], ir.IndexType.get())
