"""The benchmark's kernels: each as MLIR and as the PyTorch call that computes the same."""

from collections.abc import Callable
from dataclasses import dataclass

import torch

Shape = tuple[int, ...]


@dataclass(frozen=True)
class Kernel:
    name: str
    source: str
    """A module with one function, @main."""
    shapes: tuple[Shape, ...]
    peer: Callable[..., torch.Tensor]
    goal: float
    """The least acceptable ratio of our speed to PyTorch's."""


def tensor(shape: Shape) -> str:
    return f"tensor<{'x'.join(map(str, shape))}xf32>"


def function(arguments: dict[str, Shape], result: Shape, body: str) -> str:
    """Wraps a body that defines %y, and may use %empty and %zeros of the result's shape."""
    declared = ", ".join(f"%{name}: {tensor(shape)}" for name, shape in arguments.items())
    out = tensor(result)
    return f"""
func.func @main({declared}) -> {out} {{
  %zero = arith.constant 0.0 : f32
  %empty = tensor.empty() : {out}
  %zeros = linalg.fill ins(%zero : f32) outs(%empty : {out}) -> {out}
  {body}
  return %y : {out}
}}"""


def matmul(m: int, n: int, k: int) -> Kernel:
    a, b, y = (m, k), (k, n), (m, n)
    body = f"""%y = linalg.matmul ins(%a, %b : {tensor(a)}, {tensor(b)})
      outs(%zeros : {tensor(y)}) -> {tensor(y)}"""
    source = function({"a": a, "b": b}, y, body)
    return Kernel(f"matmul M={m} N={n} K={k}", source, (a, b), torch.matmul, goal=0.85)


def split_groups(name: str, shape: Shape, axis: int, groups: int) -> tuple[str, Shape]:
    """Defines %<name>_groups, in which `axis` is split into groups."""
    split = (*shape[:axis], groups, shape[axis] // groups, *shape[axis + 1 :])
    parts = [[i] for i in range(axis)] + [[axis, axis + 1]] + [[i + 1] for i in range(axis + 1, 4)]
    op = f"""%{name}_groups = tensor.expand_shape %{name} {parts} output_shape {list(split)}
      : {tensor(shape)} into {tensor(split)}\n"""
    return op, split


def convolution(
    channels: int, filters: int, size: int, taps: int = 3, stride: int = 1, groups: int = 1
) -> Kernel:
    """NCHW, padded by half the window. The filters are an argument, packed on each call."""
    pad = taps // 2
    side = (size + 2 * pad - taps) // stride + 1
    x, w = (1, channels, size, size), (filters, channels // groups, taps, taps)
    padded, y = (1, channels, size + 2 * pad, size + 2 * pad), (1, filters, side, side)
    window = f"{{strides = dense<{stride}> : vector<2xi64>, dilations = dense<1> : vector<2xi64>}}"
    body = f"""%padded = tensor.pad %x low[0, 0, {pad}, {pad}] high[0, 0, {pad}, {pad}] {{
    ^bb0(%n: index, %c: index, %i: index, %j: index):
      tensor.yield %zero : f32
    }} : {tensor(x)} to {tensor(padded)}\n"""
    if groups == 1:
        body += f"""%y = linalg.conv_2d_nchw_fchw {window}
          ins(%padded, %w : {tensor(padded)}, {tensor(w)})
          outs(%zeros : {tensor(y)}) -> {tensor(y)}"""
    else:
        split_x, x_groups = split_groups("padded", padded, 1, groups)
        split_w, w_groups = split_groups("w", w, 0, groups)
        y_groups = tensor((1, groups, filters // groups, side, side))
        body += f"""{split_x}{split_w}
          %room = tensor.empty() : {y_groups}
          %start = linalg.fill ins(%zero : f32) outs(%room : {y_groups}) -> {y_groups}
          %sums = linalg.conv_2d_ngchw_gfchw {window}
            ins(%padded_groups, %w_groups : {tensor(x_groups)}, {tensor(w_groups)})
            outs(%start : {y_groups}) -> {y_groups}
          %y = tensor.collapse_shape %sums [[0], [1, 2], [3], [4]] : {y_groups} into {tensor(y)}"""

    def peer(image: torch.Tensor, weights: torch.Tensor) -> torch.Tensor:
        return torch.conv2d(image, weights, stride=stride, padding=pad, groups=groups)

    name = f"conv {taps}x{taps} {channels} to {filters}, {size}x{size}"
    name += f", stride {stride}" * (stride > 1) + f", {groups} groups" * (groups > 1)
    return Kernel(name, function({"x": x, "w": w}, y, body), (x, w), peer, goal=0.7)


def softmax(rows: int, columns: int) -> Kernel:
    x = (rows, columns)
    body = f"""%y = linalg.softmax dimension(1) ins(%x : {tensor(x)})
      outs(%empty : {tensor(x)}) -> {tensor(x)}"""
    source = function({"x": x}, x, body)
    return Kernel(f"softmax {rows}x{columns}", source, (x,), lambda v: v.softmax(1), goal=0.7)


KERNELS = (
    matmul(1024, 1024, 1024),
    matmul(128, 3072, 768),
    matmul(32, 32, 32),
    matmul(1, 4096, 4096),
    matmul(1021, 1019, 1023),
    matmul(127, 3001, 771),
    matmul(33, 31, 29),
    matmul(1, 4093, 4099),
    matmul(5, 2047, 1531),
    matmul(2049, 37, 515),
    matmul(511, 513, 17),
    convolution(64, 64, 56),
    convolution(1024, 1024, 14, stride=2, groups=32),
    convolution(61, 67, 53),
    convolution(957, 899, 15, stride=2, groups=29),
    convolution(3, 33, 113, taps=7, stride=2),
    convolution(255, 129, 27, taps=1),
    convolution(97, 97, 55, groups=97),
    softmax(1024, 64),
    softmax(1023, 67),
    softmax(4099, 7),
    softmax(37, 10001),
)
