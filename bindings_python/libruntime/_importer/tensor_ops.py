"""Writes ops on builtin tensors. In a shape, None is a dynamic size."""

from collections.abc import Callable, Sequence

from torch_mlir import ir

from .signature import emit, size_of

Size = int | tuple[ir.Value, int]
"""A number, or a dimension of another tensor."""
Position = Sequence[int | ir.Value | range | None]
"""For each leading dimension, as in NumPy: an index, which drops it; a range; or None for all."""


def tensor_type(shape: Sequence[int | None], element: ir.Type) -> ir.RankedTensorType:
    dynamic = ir.ShapedType.get_dynamic_size()
    return ir.RankedTensorType.get([dynamic if size is None else size for size in shape], element)


def cast(tensor: ir.Value, type: ir.Type) -> ir.Value:
    return tensor if tensor.type == type else emit("tensor.cast", [tensor], type)


def empty(sizes: Sequence[Size], element: ir.Type) -> ir.Value:
    shape = [size if isinstance(size, int) else size[0].type.shape[size[1]] for size in sizes]
    type = ir.RankedTensorType.get(shape, element)
    borrowed = [size for size in sizes if not isinstance(size, int)]
    dynamic = [size_of(tensor, d) for tensor, d in borrowed if tensor.type.is_dynamic_dim(d)]
    return emit("tensor.empty", dynamic, type)


def generic(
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


def filled(tensor: ir.Value, value: float) -> ir.Value:
    element = tensor.type.element_type
    constant = emit("arith.constant", [], element, value=ir.FloatAttr.get(element, value))
    return generic([], tensor, [range(tensor.type.rank)], lambda _: constant)


def transposed(tensor: ir.Value, order: Sequence[int]) -> ir.Value:
    output = empty([(tensor, d) for d in order], tensor.type.element_type)
    return generic([tensor], output, [range(len(order)), order], lambda element, _: element)


def part(tensor: ir.Value, position: Position) -> ir.Value:
    shape, operands, attributes = _slice(tensor, position, tensors=1)
    type = tensor_type(shape, tensor.type.element_type)
    return emit("tensor.extract_slice", [tensor, *operands], type, **attributes)


def with_part(tensor: ir.Value, position: Position, new: ir.Value) -> ir.Value:
    shape, operands, attributes = _slice(tensor, position, tensors=2)
    new = cast(new, tensor_type(shape, tensor.type.element_type))
    return emit("tensor.insert_slice", [new, tensor, *operands], tensor.type, **attributes)


def stacked(tensors: Sequence[ir.Value], axis: int) -> ir.Value:
    first = tensors[0]
    sizes: list[Size] = [(first, d) for d in range(first.type.rank)]
    whole = empty([*sizes[:axis], len(tensors), *sizes[axis:]], first.type.element_type)
    for index, tensor in enumerate(tensors):
        whole = with_part(whole, [*[None] * axis, index], tensor)
    return whole


def _slice(
    tensor: ir.Value, position: Position, tensors: int
) -> tuple[list[int | None], list[ir.Value], dict[str, ir.Attribute]]:
    """The part's shape, and the operands and attributes that place it."""
    type = tensor.type
    offsets: list[int | ir.Value] = []
    sizes: list[int | ir.Value] = []
    shape: list[int | None] = []
    for d, entry in enumerate([*position, *[None] * (type.rank - len(position))]):
        if entry is None:
            offsets.append(0)
            sizes.append(size_of(tensor, d) if type.is_dynamic_dim(d) else type.shape[d])
            shape.append(None if type.is_dynamic_dim(d) else type.shape[d])
        elif isinstance(entry, range):
            offsets.append(entry.start)
            sizes.append(len(entry))
            shape.append(len(entry))
        else:
            offsets.append(entry)
            sizes.append(1)

    def static(numbers: Sequence[int | ir.Value]) -> ir.Attribute:
        dynamic = ir.ShapedType.get_dynamic_size()
        return ir.DenseI64ArrayAttr.get([n if isinstance(n, int) else dynamic for n in numbers])

    values = [[n for n in numbers if not isinstance(n, int)] for numbers in (offsets, sizes)]
    attributes = {
        "static_offsets": static(offsets),
        "static_sizes": static(sizes),
        "static_strides": static([1] * type.rank),
        "operandSegmentSizes": ir.DenseI32ArrayAttr.get([*[1] * tensors, *map(len, values), 0]),
    }
    return shape, [*values[0], *values[1]], attributes
