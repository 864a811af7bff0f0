"""Pooling."""

from typing import Any

import numpy as np

from .row import Row
from .window import Window
from .writer import MINUS_INFINITY, Value, Writer


def pool(kind: str, channels: int, window: Window) -> Row:
    """`kind` is "max" or "average"."""
    is_max, share = kind == "max", 1 / window.taps**2

    def linalg(f: Writer, x: Value) -> Value:
        start = MINUS_INFINITY if is_max else 0
        op = f"pooling_{window.layout}_{'max' if is_max else 'sum'} {window.attributes}"
        inputs = [window.pad(f, x, start), f.empty([window.taps] * 2)]
        y = f.named(op, inputs, f.fill(window.output_sizes(f, x, channels), number=start))
        if is_max:
            return y
        return f.generic("abcd->abcd", [y], f"%r = arith.mulf %in0, {f.scalar(share, 'f32')} : f32")

    def formula(xp: Any, x: Any) -> Any:
        views = window.views(x, -np.inf if is_max else 0)
        return window.in_layout(np.max(views, 0) if is_max else np.mean(views, 0))

    def in_torch(torch: Any) -> Any:
        op = torch.nn.functional.max_pool2d if is_max else torch.nn.functional.avg_pool2d
        return window.around_torch(lambda x: op(x, window.taps, window.stride, window.padding))

    def in_jax(jax: Any) -> Any:
        taps = window.arranged(1, 1, [window.taps] * 2)
        strides = window.arranged(1, 1, [window.stride] * 2)
        padding = window.arranged((0, 0), (0, 0), [(window.padding,) * 2] * 2)
        if is_max:
            return lambda x: jax.lax.reduce_window(x, -np.inf, jax.lax.max, taps, strides, padding)
        return lambda x: jax.lax.reduce_window(x, 0.0, jax.lax.add, taps, strides, padding) * share

    op = "MaxPool<" if is_max else "AveragePool<count_include_pad = 1, "
    return Row(
        f"pool {kind} {window.taps}x{window.taps} of {channels}, {window.describe()}",
        (window.input(channels),),
        linalg,
        formula,
        torch=(in_torch,),
        onnx=(window.around_onnx(f"result = {op}{window.onnx_attributes}>(image)"),),
        jax=in_jax,
    )


ROWS = (
    pool("max", 64, Window((112, 112), 3, stride=2)),
    pool("max", 96, Window((54, 54), 2, stride=2, channels_last=True, padded=False)),
    pool("average", 190, Window((35, 35), 3, channels_last=True)),
)
