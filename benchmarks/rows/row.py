"""One computation, as linalg and as each peer would spell it."""

import math
import zlib
from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import ml_dtypes
import numpy as np
from numpy.typing import NDArray

from .writer import Size, Value, Writer, listed

Array = NDArray[Any]
Shape = tuple[int, ...]
Recipe = Callable[..., Callable[..., Any]]
"""Takes the peer's module and the constants, and gives a function of the other operands."""

DTYPES: dict[str, Any] = {
    "f32": np.float32,
    "f64": np.float64,
    "bf16": ml_dtypes.bfloat16,
    "i8": np.int8,
    "i32": np.int32,
    "i64": np.int64,
}
CACHE_LINE = 64


def aligned(array: Array) -> Array:
    """A copy that starts on a cache line, as the peers' own arrays do."""
    room = np.empty(array.nbytes + CACHE_LINE, np.uint8)
    start = -room.ctypes.data % CACHE_LINE
    copy = room[start : start + array.nbytes].view(array.dtype).reshape(array.shape)
    copy[...] = array
    return copy


def spelled(shape: Shape) -> str:
    return "x".join(map(str, shape))


@dataclass(frozen=True)
class Operand:
    name: str
    shape: Shape
    element: str = "f32"
    constant: bool = False
    """Weights: every peer knows them when it compiles, and may repack them."""
    fixed: tuple[int, ...] = ()
    """The axes that stay static among dynamic shapes, since the weights fix them."""
    span: tuple[float, float] = (-1, 1)
    """Values are uniform within it."""

    def values(self) -> Array:
        random = np.random.default_rng(zlib.crc32(self.name.encode()))
        low, high = self.span
        if self.element.startswith("i"):
            return aligned(random.integers(int(low), int(high), self.shape, DTYPES[self.element]))
        uniform = random.random(self.shape, np.float32)
        uniform *= high - low
        uniform += low
        return aligned(uniform.astype(DTYPES[self.element], copy=False))


def weights(name: str, shape: Shape, fan_in: int = 1) -> Operand:
    bound = math.sqrt(3 / fan_in)
    return Operand(name, shape, constant=True, span=(-bound, bound))


@dataclass(frozen=True)
class Row:
    name: str
    operands: tuple[Operand, ...]
    linalg: Callable[..., Value]
    """Takes a Writer and the operands."""
    formula: Callable[..., Any]
    """Takes `numpy` or `jax.numpy`, and the operands. In f64 it gives the expected result."""
    torch: tuple[Recipe, ...]
    """Eager PyTorch is given the fastest of these, and Inductor the first."""
    onnx: tuple[str, ...]
    """Graphs in ONNX's text syntax that define y. The fastest counts."""
    jax: Recipe | None = None
    """For where the formula is not the best that XLA can do."""
    flops: int = 0
    """Zero for a row that memory bounds."""
    bytes_read: int | None = None
    """For where that is not all of the operands."""
    tolerance: float = 2e-5
    """The largest error allowed, as a share of the largest result."""
    on_tensors: Callable[..., Value] | None = None
    """Set if `linalg` works on memrefs: the same for a peer that takes only tensors."""

    def inputs(self) -> list[Array]:
        return [operand.values() for operand in self.operands if not operand.constant]

    def constants(self) -> list[Array]:
        return [operand.values() for operand in self.operands if operand.constant]

    def expected(self) -> Array:
        values = [operand.values() for operand in self.operands]
        wide = [v if v.dtype == np.int64 else v.astype(np.float64) for v in values]
        return np.asarray(self.formula(np, *wide))

    @cached_property
    def result(self) -> Operand:
        value = self._write(dynamic=False, tensors_only=False)[1]
        return Operand("y", tuple(map(int, value.sizes)), value.element)

    @property
    def bytes_moved(self) -> int:
        """The least traffic: each operand read once, and the result written once."""
        sizes = [
            math.prod(operand.shape) * int(np.dtype(DTYPES[operand.element]).itemsize)
            for operand in (*self.operands, self.result)
        ]
        return (self.bytes_read or sum(sizes[:-1])) + sizes[-1]

    def source(self, dynamic: bool = False, tensors_only: bool = False) -> str:
        """A module whose function @main takes the inputs. Its weights follow it."""
        alignment = CACHE_LINE.to_bytes(4, "little").hex()
        blobs = ",\n".join(
            f'  {operand.name}: "0x{alignment}{operand.values().tobytes().hex()}"'
            for operand in self.operands
            if operand.constant
        )
        resources = f"{{-# dialect_resources: {{ builtin: {{\n{blobs}\n}} }} #-}}\n"
        return self._write(dynamic, tensors_only)[0] + (resources if blobs else "")

    def _write(self, dynamic: bool, tensors_only: bool) -> tuple[str, Value]:
        body = (self.on_tensors if tensors_only else None) or self.linalg
        container = "memref" if self.on_tensors and not tensors_only else "tensor"
        writer = Writer()
        values = [_declare(writer, operand, dynamic, container) for operand in self.operands]
        result = body(writer, *values)
        arguments = [
            f"{value.name}: {value.type}"
            for value, operand in zip(values, self.operands, strict=True)
            if not operand.constant
        ]
        lines = "".join(f"  {line}\n" for line in (*writer.lines, f"return {result}"))
        return f"func.func @main({listed(arguments)}) -> {result.type} {{\n{lines}}}\n", result


def _declare(writer: Writer, operand: Operand, dynamic: bool, container: str) -> Value:
    name = f"%{operand.name}"
    if operand.constant:
        value = Value(name, operand.shape, operand.element)
        writer.lines.append(f"{name} = arith.constant dense_resource<{name[1:]}> : {value.type}")
        return value
    sizes: list[Size] = [
        f"{name}_size{axis}" if dynamic and axis not in operand.fixed else size
        for axis, size in enumerate(operand.shape)
    ]
    value = Value(name, tuple(sizes), operand.element, container)
    for axis, size in enumerate(sizes):
        if isinstance(size, str):
            position = writer.scalar(axis, "index")
            writer.lines.append(f"{size} = {container}.dim {name}, {position} : {value.type}")
    return value
