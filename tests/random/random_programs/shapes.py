"""Ops that move or regroup elements: slices, padding, concatenation and reshapes."""

import math

import numpy as np

from .builder import Layout
from .scalars import require
from .structured import emit, filled

_RANKS = (1, 2, 2, 3, 3, 4, 5)


def _times(a, b):
    return 0 if 0 in (a, b) else None if None in (a, b) else a * b


def _plus(a, b):
    return None if None in (a, b) else a + b


def _layout(value):
    if value.layout:
        return value.layout
    strides, stride = [], 1
    for size in reversed(value.static):
        strides.insert(0, stride)
        stride = _times(stride, size or None)
    return Layout(tuple(strides), 0)


def _mixed(b, numbers, static):
    """A list of operands, in which what is not static is an index value."""
    pairs = zip(numbers, static, strict=True)
    return f"[{', '.join(b.index(n) if s is None else str(n) for n, s in pairs)}]"


def _derived(b, source, change, static):
    """A value with the elements that `change` picks from `source`, and for a memref its memory."""
    source.unread = source.unread and not b.on_tensors
    view = {} if b.on_tensors else {"origin": "view", "writable": source.writable}
    return b.value(source.element, change(source.data), static, change(source.error), **view)


class Window:
    """Offsets, sizes and strides into a value, each perhaps dynamic."""

    def __init__(self, b, offsets, sizes, strides, static=None):
        self.slices = tuple(
            slice(offset, offset + size * stride, stride)
            for offset, size, stride in zip(offsets, sizes, strides, strict=True)
        )
        self.static = static or b.static_sizes(sizes)
        self.offsets = b.static_sizes(offsets) if b.chance(0.5) else offsets
        self.strides = b.static_sizes(strides) if b.chance(0.2) else strides
        parts = [(offsets, self.offsets), (sizes, self.static), (strides, self.strides)]
        self.text = " ".join(_mixed(b, *part) for part in parts)

    def of(self, b, source, dropped=None):
        """The slice, without the axis `dropped`, whose size is 1."""
        where = tuple(s.start if axis == dropped else s for axis, s in enumerate(self.slices))
        kept = [axis for axis in range(source.rank) if axis != dropped]
        value = _derived(
            b, source, lambda array: array[(*where, ...)], [self.static[i] for i in kept]
        )
        if not b.on_tensors:
            layout = _layout(source)
            offset = layout.offset
            for start, stride in zip(self.offsets, layout.strides, strict=True):
                offset = _plus(offset, _times(start, stride))
            strides = tuple(_times(layout.strides[i], self.strides[i]) for i in kept)
            value.layout = Layout(strides, offset)
        op = "tensor.extract_slice" if b.on_tensors else "memref.subview"
        return b.add(value, f"{op} {source.name}{self.text} : {source.type} to {value.type}")


def extract_slice(b):
    source = b.source(_RANKS)
    require(source.data.size > 0)
    offsets, sizes, strides = [], [], []
    for size in source.shape:
        whole = b.chance(0.45)
        offsets.append(0 if whole else b.rng.randrange((size + 1) // 2))
        strides.append(1 if whole else b.rng.choice([1, 1, 1, 2, 3]))
        room = (size - offsets[-1] - 1) // strides[-1] + 1
        sizes.append(room if whole else b.rng.choice([1, room, b.rng.randint(1, room)]))
    window = Window(b, offsets, sizes, strides)
    units = [axis for axis, size in enumerate(window.static) if size == 1]
    window.of(b, source, units[0] if len(units) == 1 and b.chance(0.5) else None)


def _insert(b, source, into, offsets, strides):
    """Returns the updated tensor, or the memref."""
    window = Window(b, offsets, source.shape, strides, source.static)
    if not b.on_tensors:
        view = window.of(b, into)
        if b.chance(0.5):
            emit(b, "linalg.copy", [source], [view], [source.as_scalar()])
        else:
            b.lines.append(f"memref.copy {source.name}, {view.name} : {source.type} to {view.type}")
            view.data[...], view.error[...] = source.data, source.error
        b.values = [value for value in b.values if value not in (view, into)] + [into]
        into.unread = True
        return into
    value = _derived(b, into, np.copy, into.static)
    value.data[window.slices], value.error[window.slices] = source.data, source.error
    source.unread = False
    operands = f"{source.name} into {into.name}{window.text}"
    return b.add(value, f"tensor.insert_slice {operands} : {source.type} into {into.type}")


def insert_slice(b):
    source = b.source(_RANKS)
    require(source.data.size > 0)
    offsets = [b.rng.choice([0, 0, 1, 3]) for _ in source.shape]
    strides = [b.rng.choice([1, 1, 1, 2]) for _ in source.shape]
    ends = [o + (n - 1) * s + 1 for o, n, s in zip(offsets, source.shape, strides, strict=True)]
    larger = [
        value
        for value in b.values
        if (value.rank, value.element) == (source.rank, source.element)
        and all(size >= end for size, end in zip(value.shape, ends, strict=True))
        and (b.on_tensors or (value.writable and not np.may_share_memory(value.data, source.data)))
    ]
    shape = tuple(end + b.rng.choice([0, 0, 2]) for end in ends)
    into = b.rng.choice(larger) if larger else b.argument(shape, source.element, written=True)
    _insert(b, source, into, offsets, strides)


def padded(b, source, widths, number=None):
    scalar = b.scalar(source.element, number)
    lows, highs = zip(*widths, strict=True)
    shape = tuple(size + sum(width) for size, width in zip(source.shape, widths, strict=True))
    require(math.prod(shape) <= 2 * b.max_elements)
    if not b.on_tensors or b.chance(0.15):
        require(source.data.size > 0)
        return _insert(b, source, filled(b, shape, scalar), lows, [1] * source.rank)
    static_lows = b.static_sizes(lows) if b.chance(0.3) else lows
    static = [
        _plus(_plus(*sizes), n) for *sizes, n in zip(source.static, static_lows, highs, strict=True)
    ]
    value = b.value(
        source.element, np.full(shape, scalar.data), static, np.pad(source.error, widths)
    )
    inner = tuple(slice(low, low + size) for low, size in zip(lows, source.shape, strict=True))
    value.data[inner] = source.data
    source.unread = False
    b.has_stock_lowering &= source.data.size > 0
    indices = ", ".join(f"%i{axis}: index" for axis in range(source.rank))
    return b.add(
        value,
        f"tensor.pad {source.name} low{_mixed(b, lows, static_lows)} high{list(highs)} {{\n"
        f"^bb0({indices}):\n  tensor.yield {scalar.name} : {source.element}\n"
        f"}} : {source.type} to {value.type}",
    )


def pad(b):
    source = b.source(_RANKS)
    padded(b, source, [tuple(b.rng.choices([0, 0, 0, 1, 2, 5], k=2)) for _ in source.shape])


def concat(b):
    require(b.on_tensors)
    source = b.source(_RANKS)
    axis = b.rng.randrange(source.rank)
    parts = [source]
    for _ in range(b.rng.choice([1, 1, 2])):
        size = source.shape[axis] if b.chance(0.5) else b.size(source.shape[axis])
        parts.append(
            b.operand((*source.shape[:axis], size, *source.shape[axis + 1 :]), source.element)
        )
    parts = b.shuffled(parts)
    data = np.concatenate([part.data for part in parts], axis)
    require(data.size <= 2 * b.max_elements)
    known = [[part.static[i] is not None for part in parts] for i in range(source.rank)]
    static = [
        n if (all if i == axis else any)(known[i]) else None for i, n in enumerate(data.shape)
    ]
    value = b.value(source.element, data, static, np.concatenate([p.error for p in parts], axis))
    for part in parts:
        part.unread = False
        b.has_stock_lowering &= part.data.size > 0
    names, types = ", ".join(p.name for p in parts), ", ".join(p.type for p in parts)
    b.add(value, f"tensor.concat dim({axis}) {names} : ({types}) -> {value.type}")


def _reshapable(b, ranks):
    source = b.source(ranks)
    require(not source.layout and (b.on_tensors or source.data.size > 0))
    return source


def collapse(b):
    source = _reshapable(b, (2, 3, 4, 5, 6))
    groups = [[0]]
    for axis in range(1, source.rank):
        if b.chance(0.5):
            groups.append([])
        groups[-1].append(axis)
    require(len(groups) < source.rank)
    shape = [math.prod(source.shape[axis] for axis in group) for group in groups]
    dynamic = [any(source.static[axis] is None for axis in group) for group in groups]
    static = [None if unknown else size for size, unknown in zip(shape, dynamic, strict=True)]
    value = _derived(b, source, lambda array: array.reshape(shape), static)
    op = f"{b.container}.collapse_shape"
    b.add(value, f"{op} {source.name} {groups} : {source.type} into {value.type}")


def expand(b):
    source = _reshapable(b, (1, 2, 3, 4))
    split = b.rng.randrange(source.rank)
    groups, shape, static = [], [], []
    for axis, size in enumerate(source.shape):
        factors = [size]
        if axis == split or (source.rank < 4 and len(shape) == axis and b.chance(0.2)):
            factor = b.rng.choice([n for n in range(1, 17) if size % n == 0])
            factors = b.shuffled([factor, size // factor])
        groups.append([len(shape) + i for i in range(len(factors))])
        shape += factors
        static += factors
        if source.static[axis] is None:
            static[groups[-1][factors.index(0)] if size == 0 else b.rng.choice(groups[-1])] = None
    value = _derived(b, source, lambda array: array.reshape(shape), static)
    operands = f"{source.name} {groups} output_shape {_mixed(b, shape, static)}"
    b.add(value, f"{b.container}.expand_shape {operands} : {source.type} into {value.type}")
