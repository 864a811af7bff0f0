"""Sparse encodings, with a writer and a reader of each that share nothing with the library's."""

import itertools
import re
from dataclasses import dataclass

import numpy as np

import libruntime as rt


@dataclass(frozen=True)
class Form:
    """`levels` is the right side of MLIR's map, over the dimensions i, j and k."""

    levels: str
    widths: tuple[int, int] = (0, 0)

    @property
    def parsed(self):
        """Each level's dimension, operator, block size and format."""
        pattern = r"([ijk])(?: (floordiv|mod) (\d+))? ?: (\w+(?:\(.*?\)|\[.*?\])?)"
        found = re.findall(pattern, self.levels)
        return [("ijk".index(d), op, int(block or 0), kind) for d, op, block, kind in found]

    @property
    def rank(self):
        return 1 + max(level[0] for level in self.parsed)

    def __str__(self):
        dimensions = ", ".join("ijk"[: self.rank])
        return (
            f"#sparse_tensor.encoding<{{map = ({dimensions}) -> ({self.levels}), "
            f"posWidth = {self.widths[0]}, crdWidth = {self.widths[1]}}}>"
        )

    def of(self, shape="", element="f32"):
        return f"tensor<{shape or 'x'.join('?' * self.rank)}x{element}, {self}>"


CSR = Form("i: dense, j: compressed")
CSR32 = Form("i: dense, j: compressed", (32, 32))
CSC = Form("j: dense, i: compressed")
COO = Form("i: compressed(nonunique), j: singleton")
VECTOR = Form("i: compressed")
BSR = Form("i floordiv 2: dense, j floordiv 4: compressed, i mod 2: dense, j mod 4: dense")
TWO_OF_FOUR = Form("i: dense, j floordiv 4: dense, j mod 4: structured[2, 4]", (0, 8))
FORMS = {
    "vector": VECTOR,
    "narrow vector": Form("i: compressed", (8, 8)),
    "unordered vector": Form("i: compressed(nonordered)"),
    "blocked vector": Form("i floordiv 4: compressed, i mod 4: dense"),
    "csr": CSR,
    "csr32": CSR32,
    "csc": CSC,
    "dcsr": Form("i: compressed, j: compressed", (16, 8)),
    "dcsc": Form("j: compressed, i: compressed", (32, 16)),
    "coo": COO,
    "coo soa": Form("i: compressed(nonunique), j: singleton(soa)", (32, 32)),
    "unordered coo": Form("i: compressed(nonunique, nonordered), j: singleton(nonordered)"),
    "dense rows": Form("i: compressed, j: dense"),
    "all dense": Form("j: dense, i: dense"),
    "loose": Form("i: dense, j: loose_compressed"),
    "bsr": BSR,
    "bsc": Form("j floordiv 2: dense, i floordiv 4: compressed, j mod 2: dense, i mod 4: dense"),
    "two of four": TWO_OF_FOUR,
    "csf": Form("i: compressed, j: compressed, k: compressed"),
    "permuted csf": Form("k: dense, i: compressed, j: compressed", (32, 32)),
    "heads": Form("i: dense, j: compressed, k: dense"),
    "dense middle": Form("i: compressed, j: dense, k: compressed"),
    "stacked csr": Form("i: dense, j: dense, k: compressed"),
    "batched csr": Form("i: batch, j: dense, k: compressed", (32, 32)),
    "coo3": Form("i: compressed(nonunique), j: singleton(nonunique), k: singleton"),
    "batched coo": Form("i: dense, j: loose_compressed(nonunique), k: singleton"),
}


def _key(level, point):
    dimension, operator, block, _ = level
    return divmod(point[dimension], block)[operator == "mod"] if block else point[dimension]


def _size(level, shape):
    dimension, operator, block, _ = level
    return block if operator == "mod" else shape[dimension] // (block or 1)


def _write(levels, shape, entries):
    """`entries` are sorted pairs of keys and value. Each level splits each parent's into groups."""
    groups, arrays = [entries], []
    for depth, level in enumerate(levels):
        kind, children, positions, coordinates = level[3], [], [0], []
        for group in groups:
            keys = sorted({entry[0][depth] for entry in group})
            if kind == "dense":
                keys = range(_size(level, shape))
            elif kind.startswith("structured"):
                keys = sorted([*keys, *(k for k in range(4) if k not in keys)][:2])
            if "nonunique" in kind:
                parts = [(entry[0][depth], [entry]) for entry in group]
            else:
                parts = [(key, [e for e in group if e[0][depth] == key]) for key in keys]
            for key, part in reversed(parts) if "nonordered" in kind else parts:
                coordinates.append(key)
                children.append(part)
            positions.append(len(coordinates))
        groups = children
        if kind.startswith("loose"):
            positions = [bound for pair in itertools.pairwise(positions) for bound in pair]
        arrays.append(
            None if kind == "dense" else (positions * ("compressed" in kind), coordinates)
        )
    return arrays, [group[0][1] if group else 0 for group in groups]


def encode(form, dense, mask=None):
    """An `rt.Sparse` in exactly this form, with the elements that are not zero, or in `mask`."""
    levels, shape = form.parsed, dense.shape
    points = map(tuple, np.argwhere(dense if mask is None else mask))
    entries = sorted(([_key(level, p) for level in levels], dense[p]) for p in points)
    position_type, coordinate_type = (f"u{width // 8}" if width else "i8" for width in form.widths)

    def join(lists, dtype):
        longest = max(map(len, lists))
        array = np.array([[*items, *[0] * (longest - len(items))] for items in lists], dtype)
        return array if levels[0][3] == "batch" else array[0]

    if levels[0][3] == "batch":
        batches = [[(k[1:], v) for k, v in entries if k[0] == b] for b in range(shape[0])]
        written = [_write(levels[1:], shape, batch) for batch in batches]
    else:
        written = [_write(levels, shape, entries)]
    given = [None] * (levels[0][3] == "batch")
    for arrays in zip(*(arrays for arrays, _ in written), strict=True):
        if arrays[0] is None:
            given.append(None)
        else:
            positions, stored = zip(*arrays, strict=True)
            starts = join(positions, position_type) if positions[0] else None
            given.append((starts, join(stored, coordinate_type)))
    blocks = {dimension: block or None for dimension, _, block, _ in levels}
    return rt.Sparse(
        shape,
        given,
        join([values for _, values in written], dense.dtype),
        order=[level[0] for level in levels],
        blocks=[blocks[dimension] for dimension in range(len(shape))],
        ordered=False if "nonordered" in form.levels else None,
    )


def entries_of(tensor):
    """Each stored point with its value, in the order of storage."""
    order, blocks, levels, values = tensor.order, tensor.blocks, tensor.levels, tensor.values

    def descend(depth, batch, parent, point):
        if depth == len(order):
            yield tuple(point), values[batch][parent]
            return
        dimension, kind, block = order[depth], tensor.formats[depth], blocks[order[depth]] or 1
        inside = dimension in order[:depth]
        size = block if inside else tensor.shape[dimension] // block
        positions, coordinates = (
            a if a is None else a[batch] for a in levels[depth] or (None,) * 2
        )
        if kind in ("dense", "batch"):
            children = [(parent * size + c, c) for c in range(size)]
        else:
            begin, end = {
                "compressed": lambda: positions[parent : parent + 2],
                "loose_compressed": lambda: positions[2 * parent : 2 * parent + 2],
                "singleton": lambda: (parent, parent + 1),
                "structured": lambda: (2 * parent, 2 * parent + 2),
            }[kind]()
            children = [(p, int(coordinates[p])) for p in range(begin, end)]
        for position, coordinate in children:
            moved = list(point)
            moved[dimension] += coordinate * (1 if inside else block)
            if kind == "batch":
                yield from descend(depth + 1, (*batch, coordinate), 0, moved)
            else:
                yield from descend(depth + 1, batch, position, moved)

    return list(descend(0, (), 0, [0] * len(tensor.shape)))


def decode(tensor):
    dense = np.zeros(tensor.shape, tensor.dtype)
    for point, value in entries_of(tensor):
        dense[point] += value
    return dense


def sample(rng, shape, density=0.3, form=None, dtype=np.float32):
    """Small integers, whose sums are exact in any order. Some rows are empty."""
    mask = rng.random(shape) < density
    if len(shape) > 1:
        mask[rng.random(shape[0]) < 0.25] = False
    if form is TWO_OF_FOUR:
        groups = mask.reshape(shape[0], shape[1] // 4, 4)
        mask = (groups & (groups.cumsum(axis=2) <= 2)).reshape(shape)
    return (mask * rng.choice([-3, -2, -1, 1, 2, 3], shape)).astype(dtype)
