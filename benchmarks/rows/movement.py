"""Transposes, gathers, elementwise chains and stencils."""

import math
from typing import Any

from .row import Operand, Row, Shape, spelled
from .writer import Value, Writer


def transpose(shape: Shape, order: tuple[int, ...]) -> Row:
    return Row(
        f"transpose {spelled(shape)} to {''.join(map(str, order))}",
        (Operand("x", shape),),
        lambda f, x: f.transpose(x, order),
        lambda xp, x: x.transpose(order),
        torch=(lambda torch: lambda x: x.permute(order).contiguous(),),
        onnx=(f"y = Transpose<perm = {list(order)}>(x)",),
        tolerance=0,
    )


def gather_rows(entries: int, width: int, count: int) -> Row:
    def linalg(f: Writer, table: Value, at: Value) -> Value:
        body = f"""%row = arith.index_cast %in0 : i64 to index
            %column = linalg.index 1 : index
            %r = tensor.extract {table.name}[%row, %column] : {table.type}"""
        return f.generic("i->ij", [at], body, out=f.empty([at.sizes[0], table.sizes[1]]))

    return Row(
        f"gather {count} rows of {entries}x{width}",
        (Operand("table", (entries, width)), Operand("at", (count,), "i64", span=(0, entries))),
        linalg,
        lambda xp, table, at: table[at],
        torch=(lambda torch: torch.embedding,),
        onnx=("y = Gather(table, at)",),
        bytes_read=count * (4 * width + 8),
        tolerance=0,
    )


def gather_elements(rows: int, columns: int) -> Row:
    def linalg(f: Writer, table: Value, at: Value) -> Value:
        body = f"""%row = linalg.index 0 : index
            %column = arith.index_cast %in0 : i64 to index
            %r = tensor.extract {table.name}[%row, %column] : {table.type}"""
        return f.generic("ij->ij", [at], body)

    shape = (rows, columns)
    return Row(
        f"gather within the rows of {spelled(shape)}",
        (Operand("table", shape), Operand("at", shape, "i64", span=(0, columns))),
        linalg,
        lambda xp, table, at: xp.take_along_axis(table, at, 1),
        torch=(lambda torch: lambda table, at: table.gather(1, at),),
        onnx=("y = GatherElements<axis = 1>(table, at)",),
        tolerance=0,
    )


def apply(f: Writer, op: str, *vectors: Value) -> Value:
    """As a generic, since IREE's MLIR has no linalg.add or linalg.exp."""
    operands = ", ".join(f"%in{i}" for i in range(len(vectors)))
    return f.generic(f"{','.join('i' * len(vectors))}->i", vectors, f"%r = {op} {operands} : f32")


def add(count: int) -> Row:
    return Row(
        f"elementwise add {count}",
        (Operand("a", (count,)), Operand("b", (count,))),
        lambda f, a, b: apply(f, "arith.addf", a, b),
        lambda xp, a, b: a + b,
        torch=(lambda torch: torch.add,),
        onnx=("y = Add(a, b)",),
    )


def broadcast(rows: int, columns: int) -> Row:
    def linalg(f: Writer, x: Value, by_row: Value, by_column: Value) -> Value:
        y = f.generic("ij,i->ij", [x, by_row], "%r = arith.mulf %in0, %in1 : f32")
        y = f.generic("ij,j->ij", [y, by_column], "%r = arith.addf %in0, %in1 : f32")
        return f.generic("ij->ij", [y], f"%r = arith.maximumf %in0, {f.scalar(0, 'f32')} : f32")

    graph = """axes = Constant<value_ints = [1]>()
        upright = Unsqueeze(by_row, axes)
        scaled = Mul(x, upright)
        shifted = Add(scaled, by_column)
        y = Relu(shifted)"""
    return Row(
        f"elementwise broadcast chain {rows}x{columns}",
        (
            Operand("x", (rows, columns)),
            Operand("by_row", (rows,)),
            Operand("by_column", (columns,)),
        ),
        linalg,
        lambda xp, x, by_row, by_column: xp.maximum(x * by_row[:, None] + by_column, 0),
        torch=(lambda torch: lambda x, r, c: torch.addcmul(c, x, r[:, None]).relu_(),),
        onnx=(graph,),
    )


def gelu(rows: int, columns: int) -> Row:
    body = f"""%half = arith.constant 0.5 : f32
        %one = arith.constant 1.0 : f32
        %root = arith.constant {math.sqrt(0.5)} : f32
        %scaled = arith.mulf %in0, %root : f32
        %erf = math.erf %scaled : f32
        %sum = arith.addf %erf, %one : f32
        %share = arith.mulf %sum, %half : f32
        %r = arith.mulf %in0, %share : f32"""
    return Row(
        f"elementwise GELU {rows}x{columns}",
        (Operand("x", (rows, columns), span=(-4, 4)),),
        lambda f, x: f.generic("ij->ij", [x], body),
        lambda xp, x: x * (1 + xp.vectorize(math.erf)(x * math.sqrt(0.5))) / 2,
        torch=(lambda torch: torch.nn.functional.gelu,),
        onnx=("y = Gelu(x)",),
        jax=lambda jax: lambda x: jax.nn.gelu(x, approximate=False),
    )


def math_chain(count: int) -> Row:
    def linalg(f: Writer, a: Value, b: Value) -> Value:
        damped = apply(f, "arith.mulf", apply(f, "math.exp", a), apply(f, "math.tanh", b))
        ratio = apply(f, "arith.divf", apply(f, "math.log", b), apply(f, "math.sqrt", b))
        return apply(f, "arith.addf", damped, ratio)

    def formula(xp: Any, a: Any, b: Any) -> Any:
        return xp.exp(a) * xp.tanh(b) + xp.log(b) / xp.sqrt(b)

    graph = """power = Exp(a)
        slope = Tanh(b)
        logarithm = Log(b)
        root = Sqrt(b)
        damped = Mul(power, slope)
        ratio = Div(logarithm, root)
        y = Add(damped, ratio)"""
    return Row(
        f"elementwise exp, tanh, log and sqrt {count}",
        (Operand("a", (count,), span=(-2, 2)), Operand("b", (count,), span=(0.1, 4))),
        linalg,
        formula,
        torch=(lambda torch: lambda a, b: formula(torch, a, b),),
        onnx=(graph,),
    )


def stencil(shape: Shape) -> Row:
    """The mean of each inner point and its nearest neighbours."""
    rank, inner = len(shape), [size - 2 for size in shape]
    offsets = [[1] * rank] + [
        [side if axis == moved else 1 for axis in range(rank)]
        for moved in range(rank)
        for side in (0, 2)
    ]
    count = len(offsets)
    ends = [[start + size for start, size in zip(at, inner, strict=True)] for at in offsets]
    windows = [tuple(map(slice, at, end)) for at, end in zip(offsets, ends, strict=True)]

    def linalg(f: Writer, x: Value) -> Value:
        sizes = [f.size(size, plus=-2) for size in x.sizes]
        body = "%sum1 = arith.addf %in0, %in1 : f32\n"
        body += "".join(
            f"%sum{i} = arith.addf %sum{i - 1}, %in{i} : f32\n" for i in range(2, count)
        )
        body += f"%r = arith.mulf %sum{count - 1}, {f.scalar(1 / count, 'f32')} : f32"
        loops = "ijk"[:rank]
        views = [f.slice(x, at, sizes) for at in offsets]
        return f.generic(f"{','.join([loops] * count)}->{loops}", views, body)

    def formula(xp: Any, x: Any) -> Any:
        total = x[windows[0]] + x[windows[1]]
        for window in windows[2:]:
            total += x[window]
        total *= 1 / count
        return total

    graph = "".join(
        f"""starts{i} = Constant<value_ints = {offsets[i]}>()
        ends{i} = Constant<value_ints = {ends[i]}>()
        view{i} = Slice(x, starts{i}, ends{i})\n"""
        for i in range(count)
    )
    return Row(
        f"stencil {count} points, {spelled(shape)}",
        (Operand("x", shape),),
        linalg,
        formula,
        torch=(lambda torch: lambda x: formula(torch, x),),
        onnx=(graph + f"y = Mean({', '.join(f'view{i}' for i in range(count))})",),
    )


ROWS = (
    transpose((1024, 1024), (1, 0)),
    transpose((1, 61, 57, 59), (0, 2, 3, 1)),
    transpose((4, 197, 12, 64), (0, 2, 1, 3)),
    gather_rows(10007, 384, 1024),
    gather_elements(509, 1021),
    add(1 << 22),
    broadcast(1021, 509),
    gelu(128, 3072),
    math_chain(262147),
    stencil((1026, 1026)),
    stencil((99, 101, 103)),
)
