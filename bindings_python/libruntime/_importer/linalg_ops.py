"""Linalg for the few ops that torch-mlir lowers poorly. Its passes leave such ops alone.

It broadcasts a product's weights and flattens its batches, takes an index with every maximum, tests
an embedding's index at every element, and forgets which dimensions a dynamic view joins or splits.
"""

import math
from collections.abc import Collection, Sequence

from torch_mlir import ir

from .signature import compare, emit, integer, size_of
from .tensor_ops import cast, empty, filled, generic, tensor_type

Groups = list[list[int]]


def to_builtin(value: ir.Value) -> ir.Value:
    return emit("torch_c.to_builtin_tensor", [value], _builtin_type(value.type))


def from_builtin(tensor: ir.Value, type: ir.Type) -> ir.Value:
    return emit("torch_c.from_builtin_tensor", [cast(tensor, _builtin_type(type))], type)


def with_shape(tensor: ir.Value, shape: Sequence[int | None]) -> ir.Value:
    """None is a dynamic size."""
    return cast(tensor, tensor_type(shape, tensor.type.element_type))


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
    sums = generic([left, right], filled(empty(sizes, wide), 0.0), indices, add_product)
    if element == wide:
        return sums
    return generic([sums], empty(sizes, element), [range(rank)] * 2, narrow)


def maximum(source: ir.Value, reduced: Collection[int], keep_rank: bool) -> ir.Value:
    rank, element = source.type.rank, source.type.element_type
    index = [None if d in reduced else d for d in range(rank) if keep_rank or d not in reduced]
    start = filled(empty([1 if i is None else (source, i) for i in index], element), -math.inf)
    return generic(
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

    output = empty([*((rows, d) for d in range(rank)), (table, 1)], element)
    return generic([rows], output, [range(rank), range(rank + 1)], look_up)


def joined(tensor: ir.Value, groups: Groups) -> ir.Value:
    old = tensor.type
    if len(groups) == old.rank:
        return tensor
    shape = [
        None if any(map(old.is_dynamic_dim, group)) else math.prod(old.shape[d] for d in group)
        for group in groups
    ]
    type = tensor_type(shape, old.element_type)
    return emit("tensor.collapse_shape", [tensor], type, reassociation=_attribute(groups))


def split(tensor: ir.Value, groups: Groups, sizes: Sequence[int | ir.Value]) -> ir.Value:
    if len(groups) == len(sizes):
        return tensor
    shape = [size if isinstance(size, int) else None for size in sizes]
    type = tensor_type(shape, tensor.type.element_type)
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
