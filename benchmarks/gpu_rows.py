"""The GPU benchmark's kernels, as data. Each has a size to time, and a small odd one to check."""

import math
from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import partial

from rows.layers import scaling_of_scores
from rows.row import Shape, spelled
from rows.writer import Size, Value, Writer, listed

SUMS = {"i8": "i32", "f16": "f32", "bf16": "f32"}


@dataclass(frozen=True)
class GpuRow:
    name: str
    element: str
    shapes: tuple[Shape, ...]
    linalg: Callable[..., Value]
    """Takes a Writer and the operands."""
    flops: int = 0
    """Zero for a row that memory bounds."""
    peer: str = "none"
    """What it is timed beside: "blas", or "copy" for a copy of its operand."""
    dynamic: bool = False

    def source(self) -> str:
        f, operands = Writer(), []
        for number, shape in enumerate(self.shapes):
            name = f"%operand{number}"
            sizes: tuple[Size, ...] = shape
            if self.dynamic:
                sizes = tuple(f"{name}_size{axis}" for axis in range(len(shape)))
            operands.append(Value(name, sizes, self.element))
            for axis, size in enumerate(sizes if self.dynamic else ()):
                position = f.scalar(axis, "index")
                f.lines.append(f"{size} = tensor.dim {name}, {position} : {operands[-1].type}")
        result = self.linalg(f, *operands)
        arguments = listed([f"{operand.name}: {operand.type}" for operand in operands])
        lines = "".join(f"  {line}\n" for line in (*f.lines, f"return {result}"))
        return f"func.func @main({arguments}) -> {result.type} {{\n{lines}}}\n"

    def arguments(self) -> list[str]:
        """As the `rt` command takes them."""
        return [f"random:{spelled(shape)}x{self.element}" for shape in self.shapes]


def narrowed(f: Writer, x: Value, element: str) -> Value:
    if element not in ("f16", "bf16"):
        return x
    axes = "abcd"[: len(x.sizes)]
    return f.generic(f"{axes}->{axes}", [x], f"%r = arith.truncf %in0 : f32 to {element}", element)


def sums(f: Writer, op: str, a: Value, b: Value, sizes: list[Size]) -> Value:
    return f.named(op, [a, b], f.fill(sizes, SUMS.get(a.element, a.element)))


def product(f: Writer, a: Value, b: Value) -> Value:
    op = "batch_matmul" if len(a.sizes) == 3 else "matmul"
    return narrowed(f, sums(f, op, a, b, [*a.sizes[:-1], b.sizes[-1]]), a.element)


def matmul(element: str, m: int, n: int, k: int) -> GpuRow:
    name, peer = f"matmul {m}x{n}x{k} {element}", "none" if element == "i8" else "blas"
    return GpuRow(name, element, ((m, k), (k, n)), product, 2 * m * n * k, peer)


def dynamic_matmul(element: str, m: int, n: int, k: int) -> GpuRow:
    row = matmul(element, m, n, k)
    return replace(row, name=f"{row.name}, dynamic", dynamic=True)


def convolution(element: str, layout: str, batch: int, size: int, channels: int) -> GpuRow:
    """Of 3x3 windows over a padded image, to as many channels as it has."""
    channels_last = layout == "nhwc"

    def linalg(f: Writer, x: Value, w: Value) -> Value:
        op = "conv_2d_nhwc_hwcf" if channels_last else "conv_2d_nchw_fchw"
        padded = f.pad(x, [int(axis in "hw") for axis in layout])
        return narrowed(f, sums(f, op, padded, w, list(x.sizes)), element)

    image = tuple({"n": batch, "c": channels}.get(axis, size) for axis in layout)
    filters = (3, 3, channels, channels) if channels_last else (channels, channels, 3, 3)
    name = f"conv 3x3 {layout} {spelled(image)} {element}"
    return GpuRow(name, element, (image, filters), linalg, 18 * channels * math.prod(image))


def attention(element: str, causal: bool, heads: int, length: int, depth: int) -> GpuRow:
    def linalg(f: Writer, q: Value, k: Value, v: Value) -> Value:
        maps = [f"affine_map<(h, i, j, d) -> (h, {axes})>" for axes in ("i, d", "j, d", "i, j")]
        op = f"batch_matmul indexing_maps = [{listed(maps)}]"
        body = scaling_of_scores(f.scalar(1 / math.sqrt(depth), "f32"), causal)
        scores = f.generic("hij->hij", [sums(f, op, q, k, [heads, length, length])], body)
        return product(f, narrowed(f, f.softmax(scores, 2), element), v)

    shape = (heads, length, depth)
    name = f"attention {spelled(shape)} {element}" + ", causal" * causal
    return GpuRow(name, element, (shape,) * 3, linalg, 4 * length * math.prod(shape))


def softmax(rows: int, columns: int) -> GpuRow:
    name = f"softmax {rows}x{columns} f32"
    return GpuRow(name, "f32", ((rows, columns),), lambda f, x: f.softmax(x, 1), peer="copy")


def transpose(rows: int, columns: int) -> GpuRow:
    name = f"transpose {rows}x{columns} f32"
    return GpuRow(name, "f32", ((rows, columns),), lambda f, x: f.transpose(x, [1, 0]), peer="copy")


SIZES: list[tuple[Callable[..., GpuRow], Shape, Shape]] = [
    (partial(matmul, "f16"), (4096, 4096, 4096), (136, 144, 80)),
    (partial(matmul, "bf16"), (4096, 4096, 4096), (70, 131, 45)),
    (partial(matmul, "i8"), (4096, 4096, 4096), (67, 72, 130)),
    (partial(matmul, "f32"), (4096, 4096, 4096), (65, 67, 33)),
    (partial(matmul, "f64"), (2048, 2048, 2048), (33, 65, 19)),
    (partial(matmul, "f16"), (2039, 4093, 1021), (37, 71, 53)),
    (partial(matmul, "f16"), (16, 4096, 8192), (3, 40, 1100)),
    (partial(dynamic_matmul, "f16"), (4096, 4096, 4096), (45, 70, 51)),
    (partial(convolution, "f16", "nhwc"), (32, 56, 128), (2, 7, 24)),
    (partial(convolution, "bf16", "nchw"), (32, 28, 256), (1, 9, 19)),
    (partial(convolution, "i8", "nhwc"), (32, 56, 128), (1, 9, 32)),
    (partial(attention, "f16", False), (32, 2048, 64), (2, 77, 32)),
    (partial(attention, "bf16", True), (16, 2048, 128), (1, 50, 24)),
    (softmax, (16384, 4096), (19, 301)),
    (softmax, (524288, 128), (131, 37)),
    (transpose, (8192, 8192), (70, 45)),
]
LARGE = tuple(make(*large) for make, large, _ in SIZES)
SMALL = tuple(make(*small) for make, _, small in SIZES)
