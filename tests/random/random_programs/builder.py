"""The function being generated: its values, its arguments and its text."""

import itertools
import math
import random
from dataclasses import dataclass, replace

import numpy as np

from .elements import BF16, F16, F32, F64, I1, I8, I16, I32, I64, INDEX, Element
from .scalars import Scalar, require

SMALL_SIZES = [1, 1, 2, 2, 3, 3, 4, 5, 7, 8, 9]
MEDIUM_SIZES = [*SMALL_SIZES, 12, 13, 15, 16, 16, 17, 24, 31, 32, 33, 48, 49, 64, 65]
LARGE_SIZES = [1, 3, 14, 17, 64, 96, 127, 128, 131, 200, 256, 257, 300, 389, 520, 777, 1100]


def _spell(number):
    return "?" if number is None else str(number)


@dataclass(frozen=True)
class Layout:
    """A strided layout, with None for what is dynamic."""

    strides: tuple
    offset: int | None

    def __str__(self):
        return f"strided<[{', '.join(map(_spell, self.strides))}], offset: {_spell(self.offset)}>"


@dataclass(eq=False)
class Value:
    """A tensor or a memref. A view's `data` and `error` are NumPy views of its source's."""

    name: str
    container: str
    element: Element
    data: np.ndarray
    error: np.ndarray
    static: tuple  # the sizes in its type
    layout: Layout | None = None
    origin: str = "computed"  # or argument, constant, stack, view
    writable: bool = True
    unread: bool = True

    @property
    def shape(self):
        return self.data.shape

    @property
    def rank(self):
        return self.data.ndim

    @property
    def type(self):
        sizes = "".join(f"{_spell(size)}x" for size in self.static)
        return f"{self.container}<{sizes}{self.element}{f', {self.layout}' if self.layout else ''}>"

    def as_scalar(self, name=""):
        return Scalar(name, self.element, self.data, self.error)


@dataclass
class Argument:
    name: str
    type: str
    element: Element
    initial: np.ndarray
    value: Value | None = None  # None for a scalar


class Builder:
    """Draws a program's character from its seed, then hands out operands that suit it."""

    def __init__(self, seed):
        self.rng = rng = random.Random(seed)
        self.numbers = np.random.default_rng(seed)
        self.container = "memref" if self.chance(0.25) else "tensor"
        self.element = rng.choices(
            [F32, F64, F16, BF16, I32, I8, I16, I64, I1], [40, 8, 6, 6, 15, 10, 5, 7, 3]
        )[0]
        self.sizes, self.max_elements, self.max_work = rng.choices(
            [
                (SMALL_SIZES, 3_000, 100_000),
                (MEDIUM_SIZES, 20_000, 1_000_000),
                (LARGE_SIZES, 300_000, 20_000_000),
            ],
            [40, 50, 10],
        )[0]
        self.dynamic_odds = rng.choice([0, 0, 0, 0, 0.3, 0.6, 1])
        self.empty_odds = 0.2 if self.chance(0.07) else 0
        self.constant_odds = rng.choice([0, 0.3, 0.8])
        self.floats = rng.choices(["integers", "quarters", "reals", "special"], [65, 15, 10, 10])[0]
        self.has_stock_lowering = True
        self.arguments, self.values, self.allocations = [], [], []
        self.lines, self.globals, self.resources = [], [], []
        self._numbering = itertools.count()

    @property
    def on_tensors(self):
        return self.container == "tensor"

    def chance(self, odds):
        return self.rng.random() < odds

    def shuffled(self, items):
        return self.rng.sample(list(items), len(items))

    def new_name(self, prefix="%v"):
        return f"{prefix}{next(self._numbering)}"

    def define(self, text):
        name = self.new_name()
        self.lines.append(f"{name} = {text}")
        return name

    def size(self, limit=math.inf):
        if self.chance(self.empty_odds):
            return 0
        return self.rng.choice([size for size in self.sizes if size <= max(limit, 1)])

    def shape(self, rank):
        sizes = []
        for _ in range(rank):
            sizes.append(self.size(self.max_elements / max(math.prod(sizes), 1)))
        return tuple(self.shuffled(sizes))

    def static_sizes(self, shape):
        return tuple(None if self.chance(self.dynamic_odds) else size for size in shape)

    def index(self, number):
        """An index that the compiler cannot know, or seldom a constant."""
        sources = [
            (value, axis)
            for value in self.values
            for axis in range(value.rank)
            if value.static[axis] is None and value.shape[axis] == number
        ]
        if sources and self.chance(0.9):
            value, axis = sources[-1]
            position = self.define(f"arith.constant {axis} : index")
            return self.define(f"{self.container}.dim {value.name}, {position} : {value.type}")
        if self.chance(0.2):
            return self.define(f"arith.constant {number} : index")
        return self._scalar_argument(number, INDEX).name

    def scalar(self, element, value=None):
        """A scalar defined outside any region."""
        if value is None:
            value = self.random_data((), element, plain=True)[()]
        if self.chance(0.2):
            return self._scalar_argument(value, element)
        name = self.define(f"arith.constant {element.literal(value)}")
        return Scalar(name, element, np.array(value, element.dtype))

    def _scalar_argument(self, value, element):
        scalar = Scalar(self.new_name("%a"), element, np.array(value, element.dtype))
        self.arguments.append(Argument(scalar.name, element.name, element, scalar.data))
        return scalar

    def random_data(self, shape, element, plain=False):
        """`plain` data is finite and has few digits."""
        draw = self.numbers
        if element is I1:
            data = draw.random(shape) < self.rng.choice([0.1, 0.5, 0.9])
        elif not element.is_float:
            wide = self.chance(0.7 if element is I8 else 0.2)
            low, high = (element.limits.min, element.limits.max) if wide else (-9, 9)
            data = draw.integers(low, high, shape, endpoint=True)
        elif self.floats == "reals" and not plain:
            data = draw.standard_normal(shape)
        else:
            reach = 2 if element.bits == 16 else 4
            data = draw.integers(-reach, reach, shape, endpoint=True) * 1.0
            if self.floats == "quarters":
                data = data / 4
            if self.floats == "special" and not plain:
                special = draw.choice([np.nan, np.inf, -np.inf], shape)
                data = np.where(draw.random(shape) * math.prod(shape) < 1, special, data)
        return np.array(data).astype(element.dtype)

    def value(self, element, data, static, error=None, **fields):
        """A value that has no name yet."""
        error = np.zeros(data.shape) if error is None else error
        return Value("", self.container, element, data, error, tuple(static), **fields)

    def add(self, value, text):
        """Defines `value` by an op, and offers it to later ones."""
        value.name = self.define(text)
        self.values.append(value)
        return value

    def argument(self, shape, element, written=False):
        require(math.prod(shape) <= 2 * self.max_elements)
        data = self.random_data(shape, element)
        repeats = bool(shape) and not written and data.size > 0 and self.chance(0.05)
        if repeats:
            data = np.broadcast_to(data.take([0], self.rng.randrange(len(shape))), shape)
        static = self.static_sizes(shape)
        value = self.value(element, data.copy(), static, origin="argument", writable=not repeats)
        if not self.on_tensors and shape and self.chance(0.3):
            value.layout = Layout((None,) * (len(shape) - 1) + (self.rng.choice([None, 1]),), None)
        value.name = self.new_name("%a")
        self.arguments.append(Argument(value.name, value.type, element, data, value))
        self.values.append(value)
        return value

    def constant(self, shape, element):
        require(math.prod(shape) <= 2 * self.max_elements)
        data = self.random_data(shape, element, plain=self.floats == "special")
        if self.chance(0.1):
            data[...] = data.flat[0]
        value = self.value(element, data, shape, origin="constant", writable=False)
        attribute = element.dense(data)
        if element is not I1 and self.chance(0.25):
            key = self.new_name("blob")
            self.resources.append(f'{key}: "0x08000000{data.tobytes().hex().upper()}"')
            attribute = f"dense_resource<{key}>"
        if self.on_tensors:
            return self.add(value, f"arith.constant {attribute} : {value.type}")
        symbol = self.new_name("@table")
        self.globals.append(
            f'memref.global "private" constant {symbol} : {value.type} = {attribute}'
        )
        return self.add(value, f"memref.get_global {symbol} : {value.type}")

    def uninitialized(self, shape, element):
        """A destination that the caller must write in full."""
        require(math.prod(shape) <= 2 * self.max_elements)
        value = self.value(element, np.zeros(shape, element.dtype), self.static_sizes(shape))
        pairs = zip(shape, value.static, strict=True)
        sizes = ", ".join(self.index(size) for size, static in pairs if static is None)
        op = "tensor.empty" if self.on_tensors else "memref.alloc"
        if not self.on_tensors and value.data.size < 1000 and self.chance(0.1):
            op, value.origin = "memref.alloca", "stack"
        value.name = self.define(f"{op}({sizes}) : {value.type}")
        if op == "memref.alloc":
            self.allocations.append(value)
        return value

    def cast(self, value, static):
        """`value` with other static sizes, for the ops whose operands' types must agree."""
        if value.static == tuple(static):
            return value
        value.unread = False
        cast = replace(value, static=tuple(static))
        cast.name = self.define(f"{self.container}.cast {value.name} : {value.type} to {cast.type}")
        return cast

    def matching(self, shape, element):
        return [v for v in self.values if v.shape == tuple(shape) and v.element is element]

    def operand(self, shape, element):
        """An earlier value, a constant or a new argument."""
        if (earlier := self.matching(shape, element)) and self.chance(0.4):
            return self.rng.choice(earlier)
        if 0 not in shape and self.chance(self.constant_odds):
            return self.constant(shape, element)
        return self.argument(shape, element)

    def source(self, ranks=(0, 1, 1, 2, 2, 2, 2, 3, 3, 4, 4, 5), elements=None):
        """What the next op works on: mostly the latest value, so that ops form chains."""
        fitting = [
            v for v in self.values if v.rank in ranks and (not elements or v.element in elements)
        ]
        if not fitting or self.chance(0.05):
            usual = not elements or self.element in elements
            element = self.element if usual else self.rng.choice(elements)
            return self.argument(self.shape(self.rng.choice(ranks)), element)
        return fitting[-1] if self.chance(0.75) else self.rng.choice(fitting)
