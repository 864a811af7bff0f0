"""What convolutions and pooling share."""

import itertools
from dataclasses import dataclass
from typing import Any

import numpy as np

from .row import Operand, Shape, spelled
from .writer import Size, Value, Writer


@dataclass(frozen=True)
class Window:
    """How a window slides over an image of one to three axes."""

    image: Shape
    taps: int
    stride: int = 1
    dilation: int = 1
    channels_last: bool = False
    padded: bool = True

    @property
    def rank(self) -> int:
        return len(self.image)

    @property
    def reach(self) -> int:
        return (self.taps - 1) * self.dilation + 1

    @property
    def padding(self) -> int:
        return self.reach // 2 if self.padded else 0

    @property
    def outputs(self) -> Shape:
        return tuple((n + 2 * self.padding - self.reach) // self.stride + 1 for n in self.image)

    @property
    def axes(self) -> str:
        return "dhw"[-self.rank :]

    @property
    def layout(self) -> str:
        return f"n{self.axes}c" if self.channels_last else f"nc{self.axes}"

    @property
    def attributes(self) -> str:
        kind = f"vector<{self.rank}xi64>"
        strides, dilations = f"dense<{self.stride}> : {kind}", f"dense<{self.dilation}> : {kind}"
        return f"{{strides = {strides}, dilations = {dilations}}}"

    def arranged(self, batch: Any, channels: Any, image: Any) -> tuple[Any, ...]:
        return (batch, *image, channels) if self.channels_last else (batch, channels, *image)

    def describe(self) -> str:
        text = f"{spelled(self.image)} {self.layout.upper()}"
        text += f", stride {self.stride}" * (self.stride > 1)
        return text + f", dilation {self.dilation}" * (self.dilation > 1)

    def input(self, channels: int) -> Operand:
        return Operand("x", self.arranged(1, channels, self.image), fixed=(self.layout.index("c"),))

    def pad(self, f: Writer, x: Value, number: float | str = 0) -> Value:
        return f.pad(x, self.arranged(0, 0, [self.padding] * self.rank), number)

    def output_sizes(self, f: Writer, x: Value, channels: Size) -> tuple[Size, ...]:
        plus = 2 * self.padding - self.reach + self.stride
        image = [x.sizes[self.layout.index(axis)] for axis in self.axes]
        outputs = [f.size(size, plus=plus, over=self.stride) for size in image]
        return self.arranged(x.sizes[0], channels, outputs)

    def views(self, x: Any, filler: float = 0) -> list[Any]:
        """What each tap sees, with the channels first."""
        x = np.moveaxis(x, -1, 1) if self.channels_last else x
        x = np.pad(x, [(0, 0)] * 2 + [(self.padding,) * 2] * self.rank, constant_values=filler)
        starts = range(0, self.reach, self.dilation)
        along = [
            [slice(start, start + n * self.stride, self.stride) for start in starts]
            for n in self.outputs
        ]
        return [x[(..., *slices)] for slices in itertools.product(*along)]

    def in_layout(self, y: Any) -> Any:
        return np.moveaxis(y, 1, -1) if self.channels_last else y

    def around_torch(self, function: Any) -> Any:
        """PyTorch's ops take the channels first, and see the other layout by its strides."""
        if self.channels_last:
            return lambda x: function(x.movedim(-1, 1)).movedim(1, -1).contiguous()
        return lambda x: function(x).contiguous()

    def around_onnx(self, graph: str) -> str:
        """`graph` computes `result` from `image`, with the channels first."""
        if not self.channels_last:
            return f"image = Identity(x)\n{graph}\ny = Identity(result)"
        first, last = [0, self.rank + 1, *range(1, self.rank + 1)], [0, *range(2, self.rank + 2), 1]
        before, after = f"Transpose<perm = {first}>(x)", f"Transpose<perm = {last}>(result)"
        return f"image = {before}\n{graph}\ny = {after}"

    @property
    def onnx_attributes(self) -> str:
        return (
            f"kernel_shape = {[self.taps] * self.rank}, strides = {[self.stride] * self.rank}, "
            f"dilations = {[self.dilation] * self.rank}, pads = {[self.padding] * 2 * self.rank}"
        )
