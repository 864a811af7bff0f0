"""Sparse tensors."""

import operator
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np

from . import _core, _sparse_formats
from ._encoding import (
    DENSE,
    FORMATS,
    NONORDERED,
    NONUNIQUE,
    Array,
    Encoding,
    Level,
    Parts,
    as_array,
    in_batches,
    make_parts,
)
from ._errors import Error
from ._parameter import Parameter


class Sparse:
    """A sparse tensor, as its levels and values. It views the arrays that it is given.

    `levels` has one entry for each level: None if it is dense, else `(positions, coordinates)`,
    with None for a singleton's positions. `order` gives each level's dimension, and `blocks` each
    dimension's block size or None; the levels inside blocks come last. Coordinates must be as
    ordered and unique as the function's encoding says, unless `ordered` or `unique` is False.
    """

    def __init__(
        self,
        shape: Sequence[int],
        levels: Sequence[tuple[Any, Any] | None],
        values: Any,
        *,
        order: Sequence[int] | None = None,
        blocks: Sequence[int | None] | None = None,
        ordered: bool | None = None,
        unique: bool | None = None,
    ) -> None:
        sizes = tuple(operator.index(size) for size in shape)
        parts = make_parts(sizes, levels, as_array(values), order, blocks)
        flags = NONORDERED * (ordered is False) | NONUNIQUE * (unique is False)
        encoding = parts.encoding.with_flags([flags] * len(parts.encoding.levels))
        self._parts = parts._replace(encoding=encoding)
        self._owner: _core.OwnedSparse | None = None
        self._open_flags = NONORDERED * (ordered is None) | NONUNIQUE * (unique is None)
        self._has_open_type = isinstance(values, list | tuple)

    @staticmethod
    def from_array(array: Any) -> "Sparse":
        """A view of a sparse array of SciPy or PyTorch; or a dense array's nonzero elements."""
        if isinstance(array, Sparse):
            return array
        given = _sparse_formats.describe(array) or _sparse_formats.nonzeros(as_array(array))
        return Sparse(**given, ordered=False, unique=False)

    @property
    def shape(self) -> tuple[int, ...]:
        return self._parts.shape

    @property
    def levels(self) -> list[tuple[Array | None, Array] | None]:
        parts = self._parts
        return [
            None
            if stored is None
            else (None if starts is None else in_batches(parts, starts), in_batches(parts, stored))
            for starts, stored in zip(parts.positions, parts.coordinates, strict=True)
        ]

    @property
    def values(self) -> Array:
        """One for each position of the last level, in one dimension after those of any batches."""
        return in_batches(self._parts, self._parts.values)

    @property
    def dtype(self) -> np.dtype[Any]:
        dtype: np.dtype[Any] = self._parts.values.dtype
        return dtype

    @property
    def order(self) -> tuple[int, ...]:
        return tuple(level.dimension for level in self._levels)

    @property
    def blocks(self) -> tuple[int | None, ...]:
        sizes = {level.dimension: level.block for level in self._levels}
        return tuple(sizes[dimension] or None for dimension in range(len(self.shape)))

    @property
    def ordered(self) -> bool:
        return not any(level.flags & NONORDERED for level in self._levels)

    @property
    def unique(self) -> bool:
        stored = [level for level in self._levels if level.format != DENSE]
        return not (stored and stored[-1].flags & NONUNIQUE)

    @property
    def formats(self) -> tuple[str, ...]:
        """Each level's, as MLIR names it."""
        return tuple(FORMATS[level.format] for level in self._levels)

    @property
    def _levels(self) -> tuple[Level, ...]:
        return self._parts.encoding.levels

    def validated(self, like: Parameter | None = None) -> "Sparse":
        """A sorted copy that calls do not validate again, in the encoding of `like` if given.

        Its positions and coordinates are read-only. Its values may be changed.
        """
        if like is None:
            return self._converted(self._parts.encoding.canonical())
        if like._encoding is None:
            raise Error(f"{like} is not a sparse tensor")
        return self._converted(like._encoding, like.dtype)

    def to_dense(self) -> Array:
        levels = tuple(Level(DENSE, 0, dimension) for dimension in range(len(self.shape)))
        return self._converted(Encoding(levels)).values.reshape(self.shape)

    def to_scipy(self) -> Any:
        """A CSR, CSC or BSR array if it is one of those, and otherwise a COO array."""
        return _sparse_formats.to_scipy(self._exported())

    def to_torch(self) -> Any:
        """A CSR, CSC or BSR tensor if it is one of those, and otherwise a COO tensor."""
        return _sparse_formats.to_torch(self._exported())

    def __repr__(self) -> str:
        return (
            f"<libruntime.Sparse {'x'.join(map(str, self.shape))} {self.dtype}, "
            f"({', '.join(self.formats)}), {self._parts.values.size} values>"
        )

    def __reduce__(self) -> tuple[Any, ...]:
        return _restore, (self._parts, self._open_flags)

    def _exported(self) -> Parts:
        encoding = _sparse_formats.exported_encoding(self._parts)
        is_ready = self._owner is not None and encoding == self._parts.encoding
        return (self if is_ready else self._converted(encoding))._parts

    def _converted(self, encoding: Encoding, dtype: np.dtype[Any] | None = None) -> "Sparse":
        from . import _shared_context

        handle = _shared_context()._handle
        return adopt(handle.convert_sparse(self._argument(encoding, dtype), encoding))

    def _argument(
        self, wanted: Encoding, dtype: np.dtype[Any] | None
    ) -> "Parts | _core.OwnedSparse":
        if self._owner is not None:
            return self._owner
        parts = self._parts
        if self._has_open_type and dtype is not None:
            values = parts.values.astype(dtype)
            if np.can_cast(parts.values.dtype, dtype, "same_kind") and (
                dtype.kind not in "iu" or np.array_equal(values, parts.values)
            ):
                parts = parts._replace(values=values)
        if self._open_flags and len(wanted.levels) == len(self._levels):
            pairs = zip(self._levels, wanted.levels, strict=True)
            flags = [own.flags | other.flags & self._open_flags for own, other in pairs]
            parts = parts._replace(encoding=parts.encoding.with_flags(flags))
        return parts


def _wrap(parts: Parts, owner: _core.OwnedSparse | None, open_flags: int = 0) -> Sparse:
    tensor = Sparse.__new__(Sparse)
    tensor._parts, tensor._owner = parts, owner
    tensor._open_flags, tensor._has_open_type = open_flags, False
    return tensor


def _restore(parts: Parts, open_flags: int) -> Sparse:
    # An array that is unpickled or copied has lost its stride.
    levels = tuple(level._replace(stride=0) for level in parts.encoding.levels)
    coordinates = tuple(c if c is None else np.ascontiguousarray(c) for c in parts.coordinates)
    encoding = parts.encoding._replace(levels=levels)
    return _wrap(parts._replace(encoding=encoding, coordinates=coordinates), None, open_flags)


def adopt(owner: _core.OwnedSparse) -> Sparse:
    """For the extension, as is `as_argument`."""
    return _wrap(owner.parts(), owner)


def as_argument(
    given: object, wanted: Encoding, dtype: np.dtype[Any]
) -> "Parts | _core.OwnedSparse | None":
    if not isinstance(given, Sparse):
        described = _sparse_formats.describe(given)
        if described is None:
            return None
        given = Sparse(**described, ordered=False, unique=False)
    return given._argument(wanted, dtype)


def save_if_sparse(given: object, file: Path) -> bool:
    """As an .npz of coordinates, for the command line."""
    if not isinstance(given, Sparse) and _sparse_formats.describe(given) is None:
        return False
    tensor = Sparse.from_array(given)
    parts = tensor._converted(_sparse_formats.list_encoding(len(tensor.shape)))._parts
    np.savez(file, shape=parts.shape, coords=np.array(parts.coordinates), data=parts.values)
    return True
