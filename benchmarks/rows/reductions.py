"""Reductions along each axis."""

from dataclasses import replace

from .row import Operand, Row, Shape, spelled
from .writer import MINUS_INFINITY, Value, Writer


def reduction(kind: str, shape: Shape, axes: tuple[int, ...]) -> Row:
    """`kind` is "sum" or "max"."""
    is_sum = kind == "sum"

    def linalg(f: Writer, x: Value) -> Value:
        kept = [size for axis, size in enumerate(x.sizes) if axis not in axes]
        out = f.fill(kept, number=0 if is_sum else MINUS_INFINITY)
        op = f"linalg.reduce {{ arith.{'addf' if is_sum else 'maximumf'} }}"
        return replace(out, name=f.define(f"{op} ins({x}) outs({out}) dimensions = {list(axes)}"))

    where = f"axis {axes[0]}" if len(axes) == 1 else f"axes {' and '.join(map(str, axes))}"
    graph = f"""axes = Constant<value_ints = {list(axes)}>()
        y = Reduce{kind.title()}<keepdims = 0>(x, axes)"""
    return Row(
        f"reduce {kind} {spelled(shape)}, {where}",
        (Operand("x", shape, span=(-0.5, 1)),),
        linalg,
        lambda xp, x: getattr(xp, kind)(x, axes),
        torch=(lambda torch: lambda x: x.sum(axes) if is_sum else x.amax(axes),),
        onnx=(graph,),
        tolerance=1e-4 if is_sum else 0,  # a peer may add a million terms in order
    )


def argmax(rows: int, columns: int) -> Row:
    def linalg(f: Writer, x: Value) -> Value:
        best, place = f.fill(x.sizes[:1], number=MINUS_INFINITY), f.fill(x.sizes[:1], "i64")
        by_row = "affine_map<(i, j) -> (i)>"
        f.lines.append(f"""%largest, %places = linalg.generic {{
      indexing_maps = [affine_map<(i, j) -> (i, j)>, {by_row}, {by_row}],
      iterator_types = ["parallel", "reduction"]}}
      ins({x}) outs({best.name}, {place.name} : {best.type}, {place.type}) {{
  ^bb0(%in: f32, %best: f32, %place: i64):
    %j = linalg.index 1 : index
    %here = arith.index_cast %j : index to i64
    %larger = arith.maximumf %in, %best : f32
    %better = arith.cmpf ogt, %in, %best : f32
    %chosen = arith.select %better, %here, %place : i64
    linalg.yield %larger, %chosen : f32, i64
  }} -> ({best.type}, {place.type})""")
        return replace(place, name="%places")

    return Row(
        f"reduce argmax {rows}x{columns}, axis 1",
        (Operand("x", (rows, columns)),),
        linalg,
        lambda xp, x: x.argmax(1),
        torch=(lambda torch: lambda x: x.argmax(1), lambda torch: lambda x: x.max(1).indices),
        onnx=("y = ArgMax<axis = 1, keepdims = 0>(x)",),
        tolerance=0,
    )


ROWS = (
    reduction("sum", (1021, 1027), (0,)),
    reduction("sum", (1021, 1027), (1,)),
    reduction("sum", (1021, 1027), (0, 1)),
    reduction("max", (64, 129, 65), (1,)),
    reduction("sum", (8192, 49), (1,)),
    argmax(256, 1000),
)
