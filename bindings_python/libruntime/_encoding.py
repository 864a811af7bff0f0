"""A sparse tensor's encoding and arrays, as `runtime/sparse.h` has them."""

import math
from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np

from . import _core
from ._errors import Error

Array = np.ndarray[Any, Any]

FORMATS = ("dense", "compressed", "singleton", "loose_compressed", "structured", "batch")
DENSE, COMPRESSED, SINGLETON, LOOSE, STRUCTURED, BATCH = range(len(FORMATS))
NONUNIQUE, NONORDERED, IN_BLOCK = 1, 2, 4


class Level(NamedTuple):
    format: int
    flags: int
    dimension: int
    block: int = 0
    kept: int = 0
    stride: int = 0

    def size_in(self, shape: Sequence[int]) -> int:
        if self.flags & IN_BLOCK:
            return self.block
        return shape[self.dimension] // (self.block or 1)


class Encoding(NamedTuple):
    levels: tuple[Level, ...]
    position_bits: int = 64
    coordinate_bits: int = 64

    def with_flags(self, flags: Sequence[int]) -> "Encoding":
        """Each level that has coordinates is as ordered and unique as its entry in `flags` says."""
        levels = list(self.levels)
        for index, (level, wanted) in enumerate(zip(self.levels, flags, strict=True)):
            if level.format in (DENSE, BATCH):
                continue
            if any(below.format == SINGLETON for below in self.levels[index + 1 : index + 2]):
                wanted |= NONUNIQUE
            levels[index] = level._replace(flags=level.flags & IN_BLOCK | wanted & ~IN_BLOCK)
        return self._replace(levels=tuple(levels))

    def canonical(self) -> "Encoding":
        """Ordered and unique, with an array of its own for each level."""
        levels = tuple(level._replace(stride=0) for level in self.levels)
        return self._replace(levels=levels).with_flags([0] * len(levels))


class Parts(NamedTuple):
    """Each array has one dimension, and only coordinates may have a stride."""

    encoding: Encoding
    shape: tuple[int, ...]
    positions: tuple[Array | None, ...]
    coordinates: tuple[Array | None, ...]
    values: Array


def as_array(given: object) -> Array:
    return np.asarray(given) if isinstance(given, list | tuple | range) else _core.as_array(given)


def _native(array: Array) -> Array:
    if not (array.dtype.isnative and array.flags.c_contiguous and array.flags.aligned):
        array = np.array(
            array, array.dtype if array.dtype.isnative else array.dtype.newbyteorder(), order="C"
        )
    return array.reshape(-1)


def _index_arrays(
    given: Sequence[Array | None], name: str, shape: Sequence[int], strided: bool
) -> tuple[tuple[Array | None, ...], int]:
    """With one width, which is returned too. The engine reads them as unsigned."""
    present = [array for array in given if array is not None]
    for array in present:
        if array.dtype.kind not in "iu" and array.size:
            raise Error(f"a sparse tensor's {name} must be integers, not {array.dtype}")
    width = max((array.itemsize for array in present if array.dtype.kind in "iu"), default=8)
    may_wrap = width < 4 or (width == 4 and max(shape) >= 2**31)
    if may_wrap and any(array.size and array.min() < 0 for array in present):
        width = 8

    def prepare(array: Array) -> Array:
        if array.dtype.kind not in "iu" or array.itemsize != width:
            array = array.astype(f"i{width}")
        keeps_stride = strided and array.ndim == 1 and array.strides[0] > 0 and array.flags.aligned
        return array if keeps_stride and array.dtype.isnative else _native(array)

    return tuple(None if array is None else prepare(array) for array in given), 8 * width


def _axes(rank: int, order: Sequence[int] | None, blocks: Sequence[int | None]) -> list[Level]:
    """Each level's dimension and block. The second level of a dimension is inside its blocks."""
    dimensions = list(range(rank) if order is None else order)
    if len(dimensions) == rank:
        dimensions += [dimension for dimension, block in enumerate(blocks) if block]
    expected = sorted([*range(rank), *(d for d, block in enumerate(blocks) if block)])
    if len(blocks) != rank or sorted(dimensions) != expected:
        raise Error(
            f"for a tensor of rank {rank}, `blocks` needs a size or None for each dimension, "
            "and `order` must name each dimension once, or twice if it has blocks"
        )
    if any(block is not None and block < 1 for block in blocks):
        raise Error(f"a sparse tensor's block sizes must be positive, not {tuple(blocks)}")
    return [
        Level(
            DENSE, IN_BLOCK * (dimension in dimensions[:index]), dimension, blocks[dimension] or 0
        )
        for index, dimension in enumerate(dimensions)
    ]


def _pairs(levels: Sequence[object]) -> tuple[list[Array | None], list[Array | None]]:
    positions: list[Array | None] = []
    coordinates: list[Array | None] = []
    for index, level in enumerate(levels):
        if level is None:
            level = (None, None)
        elif not isinstance(level, tuple | list) or len(level) != 2 or level[1] is None:
            raise Error(
                f"level {index} of a sparse tensor must be None or (positions, coordinates)"
            )
        positions.append(None if level[0] is None else as_array(level[0]))
        coordinates.append(None if level[1] is None else as_array(level[1]))
    return positions, coordinates


def make_parts(
    shape: tuple[int, ...],
    given: Sequence[object],
    values: Array,
    order: Sequence[int] | None,
    blocks: Sequence[int | None] | None,
) -> Parts:
    """Each level's format shows in which arrays it has, and in how long they are."""
    if not shape or not all(0 <= size < 2**63 for size in shape):
        raise Error(f"a sparse tensor needs at least one size, and none negative, not {shape}")
    levels = _axes(len(shape), order, [None] * len(shape) if blocks is None else blocks)
    if len(given) != len(levels):
        raise Error(f"this sparse tensor needs {len(levels)} levels, but has {len(given)}")
    positions, coordinates = _pairs(given)
    batches = max((array.ndim - 1 for array in coordinates if array is not None), default=0)
    batch_shape = tuple(level.size_in(shape) for level in levels[:batches])
    for array in (*positions, *coordinates):
        if array is not None and (array.ndim == 0 or array.shape[:-1] != batch_shape):
            raise Error(
                f"an index array of a sparse tensor has the shape {array.shape}, "
                "but needs one dimension, after those of any batch levels"
            )

    parents = 1
    for index, (starts, stored) in enumerate(zip(positions, coordinates, strict=True)):
        level = levels[index]
        if stored is None:
            levels[index] = level._replace(format=BATCH if index < batches else DENSE)
            parents *= 1 if index < batches else level.size_in(shape)
            continue
        count = stored.shape[-1]
        if starts is not None:
            loose = parents != 1 and starts.shape[-1] == 2 * parents
            levels[index] = level._replace(format=LOOSE if loose else COMPRESSED)
        elif level.flags & IN_BLOCK and count > parents > 0 and count % parents == 0:
            levels[index] = level._replace(format=STRUCTURED, kept=count // parents)
        else:
            levels[index] = level._replace(format=SINGLETON)
        parents = count

    flat_positions, position_bits = _index_arrays(positions, "positions", shape, strided=False)
    flat_coordinates, coordinate_bits = _index_arrays(coordinates, "coordinates", shape, True)
    for index, array in enumerate(flat_coordinates):
        if array is not None and array.size > 1 and array.strides[0] != array.itemsize:
            levels[index] = levels[index]._replace(stride=array.strides[0] // array.itemsize)
    encoding = Encoding(tuple(levels), position_bits, coordinate_bits).with_flags([0] * len(levels))
    return Parts(encoding, shape, flat_positions, flat_coordinates, _native(values))


def in_batches(parts: Parts, array: Array) -> Array:
    """With a dimension for each batch level."""
    levels = parts.encoding.levels
    sizes = [level.size_in(parts.shape) for level in levels if level.format == BATCH]
    return array.reshape(*sizes, array.size // max(math.prod(sizes), 1)) if sizes else array
