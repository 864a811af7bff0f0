"""Ops whose loops are all parallel."""

import numpy as np

from . import elements
from .elements import BF16, F16, F64, I1, I32, I64, INDEX
from .expressions import combine, expression
from .scalars import Body, Scalar, require
from .structured import (
    Access,
    bind_extents,
    broadcast,
    destination,
    emit,
    emit_generic,
    initialized_destination,
    maps_attribute,
    region,
    shape_of,
)

LOOPS = "ijklmn"

# A named op's scalar op for floats and for integers.
_NAMED_BINARY = {
    "add": ("arith.addf", "arith.addi"),
    "sub": ("arith.subf", "arith.subi"),
    "mul": ("arith.mulf", "arith.muli"),
    "max": ("arith.maximumf", "arith.maxsi"),
    "min": ("arith.minimumf", "arith.minsi"),
}
_NAMED_UNARY = {"negf": "arith.negf", "abs": "math.absf"} | {
    name: f"math.{name}" for name in ["exp", "tanh", "erf", "floor", "ceil", "round"]
}


def side_operand(b, loops, extents, element):
    """An operand that is whole, permuted or broadcast over `loops`."""
    kind = b.rng.choices(["whole", "permuted", "fewer", "unit"], [40, 15, 35, 10])[0]
    if kind == "permuted" or b.chance(0.1):
        loops = b.shuffled(loops)
    if kind == "fewer":
        loops = [loop for loop in loops if b.chance(0.5)]
    if kind == "unit":
        loops = [loop if b.chance(0.5) else "0" for loop in loops]
    return Access.by(b.operand(shape_of(loops, extents), element), loops)


def loop_index(body, loops, extents, loop):
    """`linalg.index`, over the space of `loops` in the order that the op declares them."""
    axis = loops.index(loop)
    positions = np.indices(shape_of(loops, extents), sparse=True)[axis]
    return body.define(f"linalg.index {axis} : index", INDEX, positions)


def _gather(b, body, table, candidates):
    """An element of `table`, at indices that are brought into range."""
    indices = []
    for size in table.shape:
        index = body.cast(b.rng.choice(candidates), INDEX)
        indices.append(body.apply("arith.remui", index, body.constant(size, INDEX)))
    op = "tensor.extract" if b.on_tensors else "memref.load"
    text = f"{op} {table.name}[{', '.join(i.name for i in indices)}] : {table.type}"
    where = tuple(index.data for index in indices)
    table.unread = False
    return body.define(text, table.element, table.data[where], table.error[where])


def generic(b):
    source = b.source()
    loops = LOOPS[: source.rank]
    extents = bind_extents(loops, source.shape)
    ins = [Access.by(source, loops)]
    if source.rank < 4 and b.chance(0.1):
        extents["z"] = b.size(b.max_elements / max(source.data.size, 1))
        loops += "z"
    out_loops = b.shuffled(loops) if b.chance(0.2) else list(loops)
    for _ in range(b.rng.choice([0, 1, 1, 2, 3])):
        element = b.rng.choice(elements.ALL) if b.chance(0.15) else source.element
        ins.append(side_operand(b, loops, extents, element))
    table = None
    if b.chance(0.12):
        table = b.source((1, 2, 3)) if b.chance(0.5) else b.operand(b.shape(2), source.element)
        require(table.data.size > 0)
        ins.append(side_operand(b, loops, extents, b.rng.choice([I32, I64])))
    loops = b.shuffled(loops) if b.chance(0.2) else list(loops)

    body = Body()
    operands = [access.read(loops, extents, f"%in{i}") for i, access in enumerate(ins)]
    if table:
        candidates = [operands.pop()] + [loop_index(body, loops, extents, loop) for loop in loops]
        operands.append(_gather(b, body, table, candidates[:1] * len(loops) + candidates))
    if loops and b.chance(0.15):
        operands.append(body.cast(loop_index(body, loops, extents, b.rng.choice(loops)), I32))
    yielded = [expression(b, body, operands)]
    if b.chance(0.1):
        yielded.append(expression(b, body, [yielded[0], operands[0]]))

    # A memref is updated in place only where each iteration reads just the element that it writes.
    in_step = Access.by(source, out_loops).axes
    reads = [access.value for access in ins if access.axes != in_step or access.value is not source]
    reads += [table] if table else []
    outs = []
    for i, x in enumerate(yielded):
        shape, updates = shape_of(out_loops, extents), b.chance(0.12)
        out = (initialized_destination if updates else destination)(b, shape, x.element, reads)
        require(b.on_tensors or out is source or not np.may_share_memory(out.data, source.data))
        outs.append(Access.by(out, out_loops))
        reads.append(out)
        if updates:
            yielded[i] = combine(b, body, x, outs[i].read(loops, extents, f"%out{i}"))
    results = [reordered(x, loops, out_loops, extents) for x in yielded]
    emit_generic(b, loops, ins, outs, body, yielded, results)


def reordered(x, loops, order, extents):
    """A value over the space of `loops`, with its axes put in another order."""
    shape, axes = shape_of(loops, extents), [loops.index(loop) for loop in order]
    data, error = (np.broadcast_to(array, shape).transpose(axes) for array in (x.data, x.error))
    return Scalar(x.name, x.element, data, error)


def _emit_in_step(b, op, ins, result, **syntax):
    """For an op whose operands all have identity maps, so that any may be its destination too."""
    out = destination(b, ins[0].shape, result.element, [])
    require(b.on_tensors or all(x is out or not np.may_share_memory(x.data, out.data) for x in ins))
    if op == "linalg.map":
        ins = [b.cast(value, out.static) for value in ins]
    emit(b, op, ins, [out], [result], **syntax)


def named(b):
    source = b.source(elements=elements.INTEGERS + elements.FLOATS)
    element, x = source.element, source.as_scalar()
    kind = b.rng.choices(["binary", "unary", "select", "copy"], [50, 20, 15, 15])[0]
    if kind == "unary" and element.is_float:
        name, op = b.rng.choice(list(_NAMED_UNARY.items()))
        _emit_in_step(b, f"linalg.{name}", [source], Body().apply(op, x))
    elif kind == "select":
        ins = [b.operand(source.shape, I1), source, b.operand(source.shape, element)]
        _emit_in_step(b, "linalg.select", ins, Body().select(*(v.as_scalar() for v in ins)))
    elif kind == "copy":
        to, is_unsigned = b.rng.choice(elements.INTEGERS + elements.FLOATS), b.chance(0.2)
        require({element, to} not in ({F16, BF16}, {F64, BF16}))
        cast = " {cast = #linalg.type_fn<cast_unsigned>}" if is_unsigned else ""
        _emit_in_step(b, f"linalg.copy{cast}", [source], Body().cast(x, to, is_unsigned))
    else:
        name, ops = b.rng.choice(list(_NAMED_BINARY.items()))
        ins = b.shuffled([source, b.operand(source.shape, element)])
        result = Body().apply(ops[not element.is_float], *(v.as_scalar() for v in ins))
        _emit_in_step(b, f"linalg.{name}", ins, result)


def with_maps(b):
    """`linalg.elementwise`, which takes indexing maps."""
    source = b.source((1, 2, 3, 4), elements.INTEGERS + elements.FLOATS)
    loops = LOOPS[: source.rank]
    extents = bind_extents(loops, source.shape)
    other = [loop for loop in b.shuffled(loops) if b.chance(0.7)]
    side = b.operand(shape_of(other, extents), source.element)
    ins = [Access.by(source, loops), Access.by(side, other)]
    name, ops = b.rng.choice(list(_NAMED_BINARY.items()))
    operands = (access.read(loops, extents) for access in ins)
    result = Body().apply(ops[not source.element.is_float], *operands)
    out = destination(b, source.shape, source.element, [source, side])
    kind = f"#linalg.elementwise_kind<{name}{'_signed' if name in ('max', 'min') else ''}>"
    op = f"linalg.elementwise kind={kind} {maps_attribute([*ins, Access.by(out, loops)], loops)}"
    emit(b, op, [source, side], [out], [result])


def mapped(b):
    source = b.source()
    ins = [source] + [b.operand(source.shape, source.element) for _ in range(b.rng.randrange(3))]
    body = Body()
    operands = [value.as_scalar(f"%in{i}") for i, value in enumerate(ins)]
    result = expression(b, body, operands)
    arguments = [(x.name, x.element) for x in operands] + [("%out", result.element)]
    parameters, lines = region(arguments, body, [result])
    _emit_in_step(b, "linalg.map", ins, result, tail=f" ({parameters}) {{\n{lines}}}", arrow=False)


def transpose(b):
    source = b.source((2, 2, 3, 4, 5))
    order = b.shuffled(range(source.rank))
    result = Scalar("", source.element, source.data.transpose(order), source.error.transpose(order))
    out = destination(b, result.data.shape, source.element, [source])
    source = b.cast(source, [out.static[order.index(axis)] for axis in range(source.rank)])
    emit(b, "linalg.transpose", [source], [out], [result], f" permutation = {order}", arrow=False)


def named_broadcast(b):
    source = b.source((0, 1, 1, 2, 2, 3))
    count = b.rng.choice([1, 1, 2])
    added = sorted(b.rng.sample(range(source.rank + count), count))
    shape = list(source.shape)
    for axis in added:
        shape.insert(axis, b.size(b.max_elements / max(np.prod(shape), 1)))
    broadcast(b, source, destination(b, tuple(shape), source.element, [source]), added)
