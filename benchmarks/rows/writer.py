"""Writes a function in linalg, with static or dynamic sizes."""

from collections.abc import Sequence
from dataclasses import dataclass

Size = int | str
"""A number, or the name of an index value."""
MINUS_INFINITY = "0xFF800000"


@dataclass(frozen=True)
class Value:
    name: str
    sizes: tuple[Size, ...]
    element: str = "f32"
    container: str = "tensor"

    @property
    def type(self) -> str:
        sizes = "".join(f"{size}x" if isinstance(size, int) else "?x" for size in self.sizes)
        return f"{self.container}<{sizes}{self.element}>"

    def __str__(self) -> str:
        return typed(self)


def typed(*values: Value) -> str:
    return f"{listed([value.name for value in values])} : {listed([v.type for v in values])}"


def listed(items: Sequence[object]) -> str:
    return ", ".join(map(str, items))


def dynamic_sizes(sizes: Sequence[Size]) -> str:
    return listed([size for size in sizes if isinstance(size, str)])


class Writer:
    """The body of a function. Each method appends ops, and returns what they compute."""

    def __init__(self) -> None:
        self.lines: list[str] = []

    def define(self, text: str) -> str:
        name = f"%{len(self.lines)}"
        self.lines.append(f"{name} = {text}")
        return name

    def op(self, text: str, sizes: Sequence[Size], element: str) -> Value:
        """`text` is the op up to its result's type."""
        result_type = Value("", tuple(sizes), element).type
        return Value(self.define(f"{text} {result_type}"), tuple(sizes), element)

    def scalar(self, number: float | str, element: str) -> str:
        if not isinstance(number, str):
            number = int(number) if element.startswith("i") else f"{number:.9e}"
        return self.define(f"arith.constant {number} : {element}")

    def size(self, size: Size, times: int = 1, plus: int = 0, over: int = 1) -> Size:
        if isinstance(size, int) or (times, plus, over) == (1, 0, 1):
            return size if isinstance(size, str) else (size * times + plus) // over
        formula = f"(n * {times} + {plus}) floordiv {over}"
        return self.define(f"affine.apply affine_map<()[n] -> ({formula})>()[{size}]")

    def as_float(self, size: Size) -> str:
        if isinstance(size, int):
            return self.scalar(size, "f32")
        integer = self.define(f"arith.index_cast {size} : index to i64")
        return self.define(f"arith.sitofp {integer} : i64 to f32")

    def empty(self, sizes: Sequence[Size], element: str = "f32") -> Value:
        return self.op(f"tensor.empty({dynamic_sizes(sizes)}) :", sizes, element)

    def fill(self, sizes: Sequence[Size], element: str = "f32", number: float | str = 0) -> Value:
        start, empty = self.scalar(number, element), self.empty(sizes, element)
        return self.op(f"linalg.fill ins({start} : {element}) outs({empty}) ->", sizes, element)

    def named(self, op: str, inputs: Sequence[Value], out: Value) -> Value:
        return self.op(f"linalg.{op} ins({typed(*inputs)}) outs({out}) ->", out.sizes, out.element)

    def generic(
        self,
        indices: str,
        inputs: Sequence[Value],
        body: str,
        element: str = "f32",
        out: Value | None = None,
    ) -> Value:
        """`indices` is as for einsum. The body reads %in0, %in1... and %out, and defines %r."""
        *read, written = indices.replace("->", ",").split(",")
        loops = list(dict.fromkeys(written + "".join(read)))
        if out is None:
            sizes: dict[str, Size] = {}
            for letters, value in zip(read, inputs, strict=True):
                sizes = dict(zip(letters, value.sizes, strict=True)) | sizes
            out = self.empty([sizes[letter] for letter in written], element)
        maps = [f"affine_map<({listed(loops)}) -> ({listed(used)})>" for used in (*read, written)]
        kinds = ['"parallel"' if loop in written else '"reduction"' for loop in loops]
        arguments = [f"%in{i}: {value.element}" for i, value in enumerate(inputs)]
        statements = "\n".join(f"    {line.strip()}" for line in body.strip().splitlines())
        text = f"""linalg.generic {{indexing_maps = [{listed(maps)}],
      iterator_types = [{listed(kinds)}]}}
      ins({typed(*inputs)}) outs({out}) {{
  ^bb0({listed(arguments)}, %out: {out.element}):
{statements}
    linalg.yield %r : {out.element}
  }} ->"""
        return self.op(text, out.sizes, out.element)

    def pad(self, x: Value, widths: Sequence[int], number: float | str = 0) -> Value:
        if not any(widths):
            return x
        sizes = [self.size(n, plus=2 * width) for n, width in zip(x.sizes, widths, strict=True)]
        filler = self.scalar(number, x.element)
        text = f"""tensor.pad {x.name} low{list(widths)} high{list(widths)} {{
  ^bb0({listed([f"%i{axis}: index" for axis in range(len(sizes))])}):
    tensor.yield {filler} : {x.element}
  }} : {x.type} to"""
        return self.op(text, sizes, x.element)

    def slice(self, x: Value, offsets: Sequence[int], sizes: Sequence[Size]) -> Value:
        window = f"{list(offsets)} [{listed(sizes)}] {[1] * len(sizes)}"
        return self.op(f"tensor.extract_slice {x.name}{window} : {x.type} to", sizes, x.element)

    def split(self, x: Value, axis: int, groups: int) -> Value:
        sizes = [*x.sizes[:axis], groups, self.size(x.sizes[axis], over=groups)]
        sizes += x.sizes[axis + 1 :]
        text = f"tensor.expand_shape {x.name} {_pairing(axis, len(sizes))}"
        return self.op(f"{text} output_shape [{listed(sizes)}] : {x.type} into", sizes, x.element)

    def merge(self, x: Value, axis: int) -> Value:
        """Undoes `split`, of a static size."""
        merged = int(x.sizes[axis]) * int(x.sizes[axis + 1])
        text = f"tensor.collapse_shape {x.name} {_pairing(axis, len(x.sizes))} : {x.type} into"
        return self.op(text, [*x.sizes[:axis], merged, *x.sizes[axis + 2 :]], x.element)

    def transpose(self, x: Value, order: Sequence[int]) -> Value:
        out = self.empty([x.sizes[axis] for axis in order], x.element)
        name = self.define(f"linalg.transpose ins({x}) outs({out}) permutation = {list(order)}")
        return Value(name, out.sizes, x.element)

    def softmax(self, x: Value, axis: int) -> Value:
        return self.named(f"softmax dimension({axis})", [x], self.empty(x.sizes))


def _pairing(axis: int, rank: int) -> list[list[int]]:
    return [[i, i + 1] if i == axis else [i] for i in range(rank) if i != axis + 1]
