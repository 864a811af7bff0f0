"""Affine loops on memrefs, as a C or Fortran front end emits them. Peers get the operation."""

from collections.abc import Sequence
from dataclasses import replace

from .matmuls import matmul, product
from .movement import stencil
from .row import Row
from .writer import Size, Value, Writer, dynamic_sizes


def allocate(f: Writer, sizes: Sequence[Size]) -> Value:
    y = Value("%y", tuple(sizes), container="memref")
    f.lines.append(f"%y = memref.alloc({dynamic_sizes(sizes)}) : {y.type}")
    return y


def affine_matmul(m: int, n: int, k: int) -> Row:
    def loops(f: Writer, a: Value, b: Value) -> Value:
        y, zero = allocate(f, [a.sizes[0], b.sizes[1]]), f.scalar(0, "f32")
        f.lines.append(f"""affine.for %i = 0 to {y.sizes[0]} {{
    affine.for %j = 0 to {y.sizes[1]} {{
      affine.store {zero}, %y[%i, %j] : {y.type}
      affine.for %k = 0 to {a.sizes[1]} {{
        %left = affine.load %a[%i, %k] : {a.type}
        %right = affine.load %b[%k, %j] : {b.type}
        %so_far = affine.load %y[%i, %j] : {y.type}
        %term = arith.mulf %left, %right : f32
        %sum = arith.addf %so_far, %term : f32
        affine.store %sum, %y[%i, %j] : {y.type}
      }}
    }}
  }}""")
        return y

    row = matmul(m, n, k)
    return replace(row, name=f"affine loops: {row.name}", linalg=loops, on_tensors=product)


def affine_stencil(rows: int, columns: int) -> Row:
    def loops(f: Writer, x: Value) -> Value:
        y, fifth = allocate(f, [f.size(size, plus=-2) for size in x.sizes]), f.scalar(0.2, "f32")
        f.lines.append(f"""affine.for %i = 0 to {y.sizes[0]} {{
    affine.for %j = 0 to {y.sizes[1]} {{
      %centre = affine.load %x[%i + 1, %j + 1] : {x.type}
      %up = affine.load %x[%i, %j + 1] : {x.type}
      %down = affine.load %x[%i + 2, %j + 1] : {x.type}
      %left = affine.load %x[%i + 1, %j] : {x.type}
      %right = affine.load %x[%i + 1, %j + 2] : {x.type}
      %two = arith.addf %centre, %up : f32
      %three = arith.addf %two, %down : f32
      %four = arith.addf %three, %left : f32
      %five = arith.addf %four, %right : f32
      %mean = arith.mulf %five, {fifth} : f32
      affine.store %mean, %y[%i, %j] : {y.type}
    }}
  }}""")
        return y

    row = stencil((rows, columns))
    return replace(row, name=f"affine loops: {row.name}", linalg=loops, on_tensors=row.linalg)


ROWS = (affine_matmul(200, 220, 240), affine_stencil(700, 900))
