"""Convolutions with constant filters, padded by half the window."""

import math
from dataclasses import dataclass, replace
from functools import partial
from typing import Any

import numpy as np

from .row import Row, spelled, weights
from .window import Window
from .writer import Value, Writer, listed


@dataclass(frozen=True)
class Convolution:
    """The filters are stored as PyTorch and ONNX have them, and transposed where linalg differs."""

    window: Window
    channels: int
    filters: int
    groups: int = 1
    relu: bool = False
    """With a bias before it."""

    def sums(self, f: Writer, x: Value, w: Value) -> Value:
        window, axes = self.window, self.window.axes
        element = "i32" if x.element == "i8" else "f32"
        sizes, padded = window.output_sizes(f, x, self.filters), window.pad(f, x)
        if self.groups == self.channels:
            w = f.merge(w, 0)
            op, stored = "depthwise_conv", f"c{axes}"
            wanted = f"{axes}c" if window.channels_last else stored
        elif self.groups > 1:
            grouped = [f.split(padded, 1, self.groups), f.split(w, 0, self.groups)]
            out = f.fill([sizes[0], self.groups, self.filters // self.groups, *sizes[2:]])
            return f.merge(f.named(f"conv_2d_ngchw_gfchw {window.attributes}", grouped, out), 1)
        else:
            op, stored = "conv", f"fc{axes}"
            wanted = f"{axes}cf" if window.channels_last else stored
        if wanted != stored:
            w = f.transpose(w, [stored.index(letter) for letter in wanted])
        op += f"_{window.rank}d_{window.layout}_{wanted} {window.attributes}"
        return f.named(op, [padded, w], f.fill(sizes, element))

    def linalg(self, f: Writer, x: Value, w: Value, bias: Value | None = None) -> Value:
        y = self.sums(f, x, w)
        if bias is None:
            return y
        body = """%zero = arith.constant 0.0 : f32
            %sum = arith.addf %in0, %in1 : f32
            %r = arith.maximumf %sum, %zero : f32"""
        return f.generic(f"{self.window.layout},c->{self.window.layout}", [y, bias], body)

    def formula(self, xp: Any, x: Any, w: Any, bias: Any = None) -> Any:
        w = w.reshape(self.groups, self.filters // self.groups, w.shape[1], -1)
        y: Any = sum(
            np.ascontiguousarray(w[..., tap]) @ view.reshape(self.groups, w.shape[2], -1)
            for tap, view in enumerate(self.window.views(x))
        )
        y = y if bias is None else np.maximum(y.reshape(self.filters, -1) + bias[:, None], 0)
        return self.window.in_layout(y.reshape(1, self.filters, *self.window.outputs))

    def torch(self, channels_last: bool, torch: Any, w: Any, bias: Any = None) -> Any:
        window = self.window
        if channels_last:
            w = w.movedim(1, -1).contiguous().movedim(-1, 1)
        op = getattr(torch.nn.functional, f"conv{window.rank}d")
        settings = (window.stride, window.padding, window.dilation, self.groups)
        if self.relu:
            return window.around_torch(lambda x: op(x, w, bias, *settings).relu_())
        return window.around_torch(lambda x: op(x, w, None, *settings))

    def jax(self, jax: Any, w: Any, bias: Any = None) -> Any:
        window, layout = self.window, self.window.layout.upper()
        w = np.ascontiguousarray(np.moveaxis(w, (0, 1), (-1, -2)))

        def function(x: Any) -> Any:
            y = jax.lax.conv_general_dilated(
                x,
                w,
                window_strides=[window.stride] * window.rank,
                padding=[(window.padding,) * 2] * window.rank,
                rhs_dilation=[window.dilation] * window.rank,
                dimension_numbers=(layout, f"{window.axes.upper()}IO", layout),
                feature_group_count=self.groups,
                preferred_element_type="int32" if w.dtype == np.int8 else None,
            )
            if bias is None:
                return y
            return jax.nn.relu(y + bias.reshape(window.arranged(1, -1, [1] * window.rank)))

        return function

    def row(self) -> Row:
        window, taps = self.window, (self.window.taps,) * self.window.rank
        fan_in = self.channels // self.groups * math.prod(taps)
        operands = [
            window.input(self.channels),
            weights("w", (self.filters, self.channels // self.groups, *taps), fan_in),
        ]
        name = f"conv {spelled(taps)} {self.channels} to {self.filters}, {window.describe()}"
        if self.groups > 1:
            name += ", depthwise" if self.groups == self.channels else f", {self.groups} groups"
        op = f"Conv<{window.onnx_attributes}, group = {self.groups}>"
        graph = f"result = {op}(image, w)"
        if self.relu:
            operands.append(weights("bias", (self.filters,)))
            graph = f"sums = {op}(image, w, bias)\nresult = Relu(sums)"
        layouts = (window.channels_last, not window.channels_last)
        return Row(
            name + ", ReLU" * self.relu,
            tuple(operands),
            self.linalg,
            self.formula,
            torch=tuple(partial(self.torch, channels_last) for channels_last in layouts),
            onnx=(window.around_onnx(graph),),
            jax=self.jax,
            flops=2 * fan_in * self.filters * math.prod(window.outputs),
        )


def quantized(channels: int, size: int) -> Row:
    """Activations are 0 to 127, so that a peer may read the same bytes as signed or unsigned."""
    window = Window((size, size), 3, channels_last=True)
    convolution = Convolution(window, channels, channels)
    scale = 1 / (256 * math.sqrt(9 * channels))

    def linalg(f: Writer, x: Value, w: Value) -> Value:
        body = f"""%scale = arith.constant {scale:.9e} : f32
            %low = arith.constant 0.0 : f32
            %high = arith.constant 127.0 : f32
            %real = arith.sitofp %in0 : i32 to f32
            %scaled = arith.mulf %real, %scale : f32
            %rounded = math.roundeven %scaled : f32
            %above = arith.maximumf %rounded, %low : f32
            %within = arith.minimumf %above, %high : f32
            %r = arith.fptosi %within : f32 to i8"""
        return f.generic("nhwc->nhwc", [convolution.sums(f, x, w)], body, "i8")

    def requantize(xp: Any, sums: Any) -> Any:
        return xp.clip(xp.round(sums * scale), 0, 127).astype("int8")

    def in_torch(torch: Any, w: Any) -> Any:
        scales, zeros = torch.ones(channels), torch.zeros(channels, dtype=torch.int64)
        settings = ([1, 1], [1, 1], [1, 1], 1)
        shape = [1, channels, size, size]
        packed = torch.ops.onednn.qconv_prepack(w, scales, 1.0, 0, *settings, shape)
        output = (1 / scale, 0, torch.uint8)
        rest: Any = (1.0, 0, packed, scales, zeros, None, *settings, *output, "none", [], "")
        op = torch.ops.onednn.qconv_pointwise
        return window.around_torch(lambda x: op(x.view(torch.uint8), *rest).view(torch.int8))

    def in_jax(jax: Any, w: Any) -> Any:
        sums = convolution.jax(jax, w)
        return lambda x: requantize(jax.numpy, sums(x))

    graph = f"""
        one = Constant<value = float {{1}}>()
        step = Constant<value = float {{{1 / scale}}}>()
        zero = Constant<value = uint8 {{0}}>()
        w_zero = Constant<value = int8 {{0}}>()
        unsigned = Cast<to = 2>(image)
        sums = QLinearConv<{window.onnx_attributes}>(
            unsigned, one, zero, w, one, w_zero, step, zero)
        result = Cast<to = 3>(sums)"""
    row = convolution.row()
    x, w = row.operands
    return replace(
        row,
        name=f"{row.name}, i8",
        operands=(
            replace(x, element="i8", span=(0, 128)),
            replace(w, element="i8", span=(-63, 64)),
        ),
        linalg=linalg,
        formula=lambda xp, x, w: requantize(xp, convolution.formula(xp, x, w)),
        torch=(in_torch,),
        onnx=(window.around_onnx(graph),),
        jax=in_jax,
        tolerance=0.03,  # one step, where a product rounds the other way
    )


def transposed(channels: int, filters: int, size: int) -> Row:
    """Doubles an image with 4x4 filters. In linalg, front ends spread the image out with zeros."""
    spread_size = 2 * size + 3
    window = Window((spread_size, spread_size), 4, padded=False)
    convolution = Convolution(window, channels, filters)

    def linalg(f: Writer, x: Value, w: Value) -> Value:
        zeros = f.fill([*x.sizes[:2], *(f.size(n, times=2, plus=3) for n in x.sizes[2:])])
        where = f"[0, 0, 2, 2] [{listed(x.sizes)}] [1, 1, 2, 2]"
        text = f"tensor.insert_slice {x.name} into {zeros.name}{where} : {x.type} into"
        return convolution.sums(f, f.op(text, zeros.sizes, "f32"), w)

    def formula(xp: Any, x: Any, w: Any) -> Any:
        spread = np.zeros((1, channels, *window.image))
        spread[..., 2:-2:2, 2:-2:2] = x
        return convolution.formula(xp, spread, w)

    def in_torch(channels_last: bool, torch: Any, w: Any) -> Any:
        layout = torch.channels_last if channels_last else torch.contiguous_format
        w = w.flip(2, 3).transpose(0, 1).contiguous(memory_format=layout)
        return lambda x: torch.nn.functional.conv_transpose2d(x, w, None, 2, 1).contiguous()

    def in_jax(jax: Any, w: Any) -> Any:
        return lambda x: jax.lax.conv_general_dilated(x, w, (1, 1), [(2, 2)] * 2, (2, 2))

    graph = """
        starts = Constant<value_ints = [3, 3]>()
        ends = Constant<value_ints = [-5, -5]>()
        axes = Constant<value_ints = [2, 3]>()
        steps = Constant<value_ints = [-1, -1]>()
        flipped = Slice(w, starts, ends, axes, steps)
        turned = Transpose<perm = [1, 0, 2, 3]>(flipped)
        y = ConvTranspose<strides = [2, 2], pads = [1, 1, 1, 1]>(x, turned)"""
    return Row(
        f"conv 4x4 {channels} to {filters}, {size}x{size} NCHW, stride 2, transposed",
        (Window((size, size), 4).input(channels), convolution.row().operands[1]),
        linalg,
        formula,
        torch=(partial(in_torch, False), partial(in_torch, True)),
        onnx=(graph,),
        jax=in_jax,
        flops=2 * 16 * channels * filters * size * size,
    )


ROWS = (
    Convolution(Window((56, 56), 1), 256, 64).row(),
    Convolution(Window((27, 27), 1, channels_last=True), 255, 129).row(),
    Convolution(Window((56, 56), 3), 64, 64).row(),
    Convolution(Window((53, 53), 3), 61, 67, relu=True).row(),
    Convolution(Window((28, 28), 3, channels_last=True), 128, 128, relu=True).row(),
    Convolution(Window((7, 7), 3), 384, 512).row(),
    Convolution(Window((224, 224), 7, stride=2), 3, 64).row(),
    Convolution(Window((29, 29), 3, stride=2, channels_last=True), 128, 256).row(),
    Convolution(Window((33, 33), 3, dilation=2), 96, 96).row(),
    Convolution(Window((14, 14), 3, stride=2), 1024, 1024, groups=32).row(),
    Convolution(Window((55, 55), 3), 97, 97, groups=97).row(),
    Convolution(Window((28, 28), 5, channels_last=True), 240, 240, groups=240).row(),
    Convolution(Window((1500,), 5), 80, 192).row(),
    Convolution(Window((8, 28, 28), 3), 16, 32).row(),
    transposed(128, 64, 28),
    quantized(128, 28),
)
