"""What all linalg ops share: indexing maps, destinations and their text."""

from dataclasses import dataclass, replace

import numpy as np

from .builder import Value
from .scalars import Scalar, require


@dataclass
class Access:
    """An operand and its indexing map. Each axis is a sum of loops: {letter: coefficient}."""

    value: Value
    axes: list

    @classmethod
    def by(cls, value, loops):
        """One loop for each axis; "0" stands for the constant."""
        return cls(value, [{} if loop == "0" else {loop: 1} for loop in loops])

    @property
    def loops(self):
        return "".join(dict.fromkeys(loop for axis in self.axes for loop in axis))

    def map(self, loops):
        sums = (
            " + ".join(loop if step == 1 else f"{loop} * {step}" for loop, step in axis.items())
            for axis in self.axes
        )
        return f"affine_map<({', '.join(loops)}) -> ({', '.join(s or '0' for s in sums)})>"

    def spread(self, array, loops, extents):
        """`array`, of the operand's shape, as a view with one axis for each of `loops`."""
        array = np.broadcast_to(array, self.value.shape)
        pairs = list(zip(self.axes, array.strides, strict=True))
        strides = [sum(axis.get(loop, 0) * stride for axis, stride in pairs) for loop in loops]
        shape = [extents[loop] for loop in loops]
        # as_strided does not know bf16.
        bits = array.view(f"u{array.itemsize}")
        return np.lib.stride_tricks.as_strided(bits, shape, strides).view(array.dtype)

    def read(self, loops, extents, name=""):
        value = self.value
        error = self.spread(value.error, loops, extents) if value.error.any() else 0.0
        return Scalar(name, value.element, self.spread(value.data, loops, extents), error)


def maps_attribute(accesses, loops):
    return f"indexing_maps = [{', '.join(access.map(loops) for access in accesses)}]"


def _operands(keyword, operands):
    if not operands:
        return ""
    types = (x.type if isinstance(x, Value) else x.element.name for x in operands)
    return f" {keyword}({', '.join(x.name for x in operands)} : {', '.join(types)})"


def emit(b, op, ins, outs, results, tail="", arrow=True):
    """Writes a destination-style op whose `results` are Scalars, and returns the new values."""
    for value in ins + outs:
        if isinstance(value, Value):
            value.unread = False
    text = f"{op}{_operands('ins', ins)}{_operands('outs', outs)}{tail}"
    computed = [(np.array(r.data), np.array(r.error)) for r in results]
    if b.on_tensors:
        outs = [
            b.value(out.element, np.empty(out.shape, out.data.dtype), out.static) for out in outs
        ]
        for out in outs:
            out.name = b.new_name()
        text = f"{', '.join(out.name for out in outs)} = {text}"
        if arrow:
            text += (
                f" -> {', '.join(out.type for out in outs).join('()' if outs[1:] else ['', ''])}"
            )
    b.lines.append(text)
    for out, (data, error) in zip(outs, computed, strict=True):
        out.data[...], out.error[...], out.unread = data, error, True
        b.values = [value for value in b.values if value is not out] + [out]
    return outs


def region(arguments, body, yielded):
    """A region's block arguments, and its lines with the terminator."""
    parameters = ", ".join(f"{name}: {element}" for name, element in arguments)
    names, types = ", ".join(x.name for x in yielded), ", ".join(x.element.name for x in yielded)
    return parameters, "".join(
        f"  {line}\n" for line in [*body.lines, f"linalg.yield {names} : {types}"]
    )


def emit_generic(b, loops, ins, outs, body, yielded, results):
    """In `body`, the operands' elements are %in0, %in1, ... and %out0, %out1, ..."""
    kinds = ", ".join('"parallel"' if loop in outs[0].loops else '"reduction"' for loop in loops)
    arguments = [(f"%in{i}", access.value.element) for i, access in enumerate(ins)]
    arguments += [(f"%out{i}", access.value.element) for i, access in enumerate(outs)]
    parameters, lines = region(arguments, body, yielded)
    return emit(
        b,
        f"linalg.generic {{{maps_attribute(ins + outs, loops)}, iterator_types = [{kinds}]}}",
        [access.value for access in ins],
        [access.value for access in outs],
        results,
        f" {{\n^bb0({parameters}):\n{lines}}}",
    )


def stand_in(name, element):
    """An element with no data, for a body that is written here and evaluated elsewhere."""
    return Scalar(name, element, np.zeros(0, element.dtype))


def _may_write(b, value, reads):
    return b.on_tensors or (
        value.writable and not any(np.may_share_memory(value.data, x.data) for x in reads)
    )


def initialized_destination(b, shape, element, reads):
    """An operand that holds values. A memref must not overlap `reads`."""
    earlier = [value for value in b.matching(shape, element) if _may_write(b, value, reads)]
    if earlier and b.chance(0.7):
        return b.rng.choice(earlier)
    return b.operand(shape, element) if b.on_tensors else b.argument(shape, element, written=True)


def destination(b, shape, element, reads):
    """An operand whose values do not matter."""
    if b.chance(0.1 if b.on_tensors else 0.4):
        return initialized_destination(b, shape, element, reads)
    return b.uninitialized(shape, element)


def filled(b, shape, scalar):
    return emit(b, "linalg.fill", [scalar], [b.uninitialized(shape, scalar.element)], [scalar])[0]


def broadcast(b, source, out, added):
    """`added` lists the axes of `out` that `source` lacks."""
    source = b.cast(source, [size for axis, size in enumerate(out.static) if axis not in added])
    value = source.as_scalar()
    value = replace(
        value, data=np.expand_dims(value.data, added), error=np.expand_dims(value.error, added)
    )
    return emit(b, "linalg.broadcast", [source], [out], [value], f" dimensions = {added}", False)[0]


def accumulator(b, shape, element, neutral, reads):
    """The initial value of a reduction."""
    kind = b.rng.choices(["neutral", "filled", "bias", "any"], [55, 10, 15, 20])[0]
    if kind == "any":
        return initialized_destination(b, shape, element, reads)
    if kind == "bias" and len(shape) > 1:
        axis = b.rng.randrange(len(shape))
        bias = b.operand(shape[axis : axis + 1], element)
        added = [i for i in range(len(shape)) if i != axis]
        return broadcast(b, bias, b.uninitialized(shape, element), added)
    return filled(b, shape, b.scalar(element, neutral if kind == "neutral" else None))


def bind_extents(loops, shape):
    require(len(loops) == len(shape))
    return dict(zip(loops, shape, strict=True))


def shape_of(loops, extents):
    return tuple(1 if loop == "0" else extents[loop] for loop in loops)
