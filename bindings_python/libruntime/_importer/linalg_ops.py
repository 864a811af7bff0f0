"""Linalg for the few ops that torch-mlir lowers poorly. Its passes leave such ops alone.

It broadcasts a product's weights and flattens its batches, takes an index with every maximum, tests
an embedding's index at every element, and forgets which dimensions a dynamic view joins or splits.
"""

import math
from collections.abc import Callable, Collection, Sequence

from torch_mlir import ir

from .signature import compare, emit, integer, size_of

Groups = list[list[int]]


def to_builtin(value: ir.Value) -> ir.Value:
    return emit("torch_c.to_builtin_tensor", [value], _builtin_type(value.type))


def from_builtin(tensor: ir.Value, type: ir.Type) -> ir.Value:
    return emit("torch_c.from_builtin_tensor", [_cast(tensor, _builtin_type(type))], type)


def with_shape(tensor: ir.Value, shape: Sequence[int | None]) -> ir.Value:
    """Here and below, None is a dynamic size."""
    return _cast(tensor, _tensor_type(shape, tensor.type.element_type))


def product(left: ir.Value, right: ir.Value, order: Sequence[int] | None = None) -> ir.Value:
    """Of floats. `right`, once permuted by `order`, is a matrix or has `left`'s batches."""
    rank = left.type.rank
    column, inner = rank - 1, rank
    right_index = [*range(right.type.rank - 2), inner, column]
    if order:
        right_index = [right_index[order.index(d)] for d in range(len(order))]
    element = left.type.element_type
    wide = element if element.width >= 32 else ir.F32Type.get()

    def add_product(a: ir.Value, b: ir.Value, total: ir.Value) -> ir.Value:
        factors = [x if element == wide else emit("arith.extf", [x], wide) for x in (a, b)]
        return emit("arith.addf", [total, emit("arith.mulf", factors, wide)], wide)

    def narrow(total: ir.Value, _: ir.Value) -> ir.Value:
        return emit("arith.truncf", [total], element)

    sizes = [*((left, d) for d in range(column)), (right, right_index.index(column))]
    indices = [[*range(column), inner], right_index, range(rank)]
    sums = _generic([left, right], _filled(_empty(sizes, wide), 0.0), indices, add_product)
    if element == wide:
        return sums
    return _generic([sums], _empty(sizes, element), [range(rank)] * 2, narrow)


def maximum(source: ir.Value, reduced: Collection[int], keep_rank: bool) -> ir.Value:
    rank, element = source.type.rank, source.type.element_type
    index = [None if d in reduced else d for d in range(rank) if keep_rank or d not in reduced]
    start = _filled(_empty([None if i is None else (source, i) for i in index], element), -math.inf)
    return _generic(
        [source], start, [range(rank), index], lambda *pair: emit("arith.maximumf", pair, element)
    )


def embedding(table: ir.Value, rows: ir.Value, wrap_negative: bool = False) -> ir.Value:
    rank, element, index = rows.type.rank, table.type.element_type, ir.IndexType.get()
    wide = ir.IntegerType.get_signless(64)
    count, zero = size_of(table, 0), integer(0, index)

    def look_up(written: ir.Value, _: ir.Value) -> ir.Value:
        row = emit("arith.index_cast", [written], index)
        if wrap_negative:
            wrapped = emit("arith.addi", [row, count], index)
            row = emit("arith.select", [compare("slt", row, zero), wrapped, row], index)
        column = emit("linalg.index", [], index, dim=ir.IntegerAttr.get(wide, rank))
        return emit("tensor.extract", [table, row, column], element)

    output = _empty([*((rows, d) for d in range(rank)), (table, 1)], element)
    return _generic([rows], output, [range(rank), range(rank + 1)], look_up)


def joined(tensor: ir.Value, groups: Groups) -> ir.Value:
    old = tensor.type
    if len(groups) == old.rank:
        return tensor
    shape = [
        None if any(map(old.is_dynamic_dim, group)) else math.prod(old.shape[d] for d in group)
        for group in groups
    ]
    type = _tensor_type(shape, old.element_type)
    return emit("tensor.collapse_shape", [tensor], type, reassociation=_attribute(groups))


def split(tensor: ir.Value, groups: Groups, sizes: Sequence[int | ir.Value]) -> ir.Value:
    if len(groups) == len(sizes):
        return tensor
    shape = [size if isinstance(size, int) else None for size in sizes]
    type = _tensor_type(shape, tensor.type.element_type)
    return emit(
        "tensor.expand_shape",
        [tensor, *(size for size in sizes if not isinstance(size, int))],
        type,
        reassociation=_attribute(groups),
        static_output_shape=ir.DenseI64ArrayAttr.get(type.shape),
    )


def _attribute(groups: Groups) -> ir.Attribute:
    return ir.Attribute.parse(str(groups))


def _builtin_type(type: ir.Type) -> ir.RankedTensorType:
    sizes, element = str(type).removeprefix("!torch.vtensor<[")[:-1].split("],")
    dimensions = "".join(f"{size}x" for size in sizes.split(",") if size)
    return ir.Type.parse(f"tensor<{dimensions}{element.lstrip('su')}>")


def _tensor_type(shape: Sequence[int | None], element: ir.Type) -> ir.RankedTensorType:
    dynamic = ir.ShapedType.get_dynamic_size()
    return ir.RankedTensorType.get([dynamic if size is None else size for size in shape], element)


def _cast(tensor: ir.Value, type: ir.Type) -> ir.Value:
    return tensor if tensor.type == type else emit("tensor.cast", [tensor], type)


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
