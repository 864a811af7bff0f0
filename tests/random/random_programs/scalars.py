"""The ops of a linalg body, each evaluated over the whole iteration space at once."""

import itertools
import math
from dataclasses import dataclass

import numpy as np

from .elements import BF16, F16, F32, F64, I1, I64, INDEX, Element


class Unsuitable(Exception):
    """The op that was drawn has no defined result on this data, or none that can be checked."""


def require(condition):
    if not condition:
        raise Unsuitable


@dataclass
class Scalar:
    """An SSA value in a body. A correct result is within `error` of `data`."""

    name: str
    element: Element
    data: np.ndarray
    error: np.ndarray | float = 0.0

    @property
    def exact(self):
        return not np.any(self.error)

    @property
    def wide(self):
        return np.asarray(self.data, np.float64)


def rounded(element, value, deviation, ulps):
    """The data and the error of a result that is within `deviation` of `value` until rounded."""
    finite = np.isfinite(value)
    size = np.where(finite, np.abs(value), 0)
    require(np.all(size < float(element.limits.max) / 4))
    error = np.where(
        finite, deviation + ulps * (element.ulp * (size + deviation) + element.tiny), 0
    )
    # A bound near the size of the data would accept anything.
    require(np.max(error, initial=0) <= np.max(size, initial=0) / 16)
    return np.asarray(value).astype(element.dtype), error


def require_finite_or_exact(*scalars):
    """A bound says nothing about the sign of `infinity * nearly zero`."""
    require(all(s.exact for s in scalars) or all(np.isfinite(s.wide).all() for s in scalars))


def unsigned(data):
    return data if data.dtype == bool else data.astype(f"u{data.itemsize}")


def _on_unsigned(function):
    return lambda a, b: function(unsigned(a), unsigned(b))


def _truncating_division(a, b):
    return (a - np.fmod(a, b)) // b


def _round_half_away(x):
    return np.where(np.abs(x - np.trunc(x)) == 0.5, np.trunc(x) + np.sign(x), np.rint(x))


INTEGER_OPS = {
    "arith.addi": np.add,
    "arith.subi": np.subtract,
    "arith.muli": np.multiply,
    "arith.andi": np.bitwise_and,
    "arith.ori": np.bitwise_or,
    "arith.xori": np.bitwise_xor,
    "arith.maxsi": np.maximum,
    "arith.minsi": np.minimum,
    "arith.maxui": _on_unsigned(np.maximum),
    "arith.minui": _on_unsigned(np.minimum),
    "arith.divsi": _truncating_division,
    "arith.floordivsi": np.floor_divide,
    "arith.remsi": np.fmod,
    "arith.divui": _on_unsigned(np.floor_divide),
    "arith.remui": _on_unsigned(np.remainder),
    "arith.shli": np.left_shift,
    "arith.shrsi": np.right_shift,
    "arith.shrui": _on_unsigned(np.right_shift),
    "math.absi": np.abs,
}
# Correctly rounded. Computing them in f64 and rounding again gives the same for narrower types.
IEEE_OPS = {
    "arith.addf": np.add,
    "arith.subf": np.subtract,
    "arith.mulf": np.multiply,
    "arith.divf": np.divide,
    "arith.maximumf": np.maximum,
    "arith.minimumf": np.minimum,
    "arith.maxnumf": np.fmax,
    "arith.minnumf": np.fmin,
    "arith.negf": np.negative,
    "math.absf": np.abs,
    "math.sqrt": np.sqrt,
}
STEP_OPS = {
    "math.floor": np.floor,
    "math.ceil": np.ceil,
    "math.roundeven": np.rint,
    "math.round": _round_half_away,
}
MATH_OPS = {
    "math.exp": np.exp,
    "math.log": np.log,
    "math.tanh": np.tanh,
    "math.erf": np.vectorize(math.erf, otypes=[float]),
    "math.rsqrt": lambda x: 1 / np.sqrt(x),
}
MATH_ULPS = 4

_ORDERS = {
    "lt": np.less,
    "le": np.less_equal,
    "gt": np.greater,
    "ge": np.greater_equal,
}
INTEGER_PREDICATES = (
    {"eq": np.equal, "ne": np.not_equal}
    | {f"s{name}": order for name, order in _ORDERS.items()}
    | {f"u{name}": _on_unsigned(order) for name, order in _ORDERS.items()}
)
FLOAT_PREDICATES = (
    {"oeq": np.equal, "une": np.not_equal}
    | {f"o{name}": order for name, order in _ORDERS.items()}
    | {"ugt": lambda a, b: ~(a <= b), "ult": lambda a, b: ~(a >= b)}
)


def _evaluate_float(op, element, operands):
    function = (IEEE_OPS | STEP_OPS | MATH_OPS)[op]
    value = function(*(x.wide for x in operands))
    exact = all(x.exact for x in operands)
    if exact and op not in MATH_OPS:
        return np.asarray(value).astype(element.dtype), 0.0
    require(op not in STEP_OPS)
    require_finite_or_exact(*operands)
    deviation = 0.0
    if not exact:
        # Each function is monotonic in each operand, or `abs`, so the corners are the extremes.
        require(op != "arith.divf" or np.all(np.abs(operands[1].wide) > operands[1].error))
        for corner in itertools.product(*((x.wide - x.error, x.wide + x.error) for x in operands)):
            deviation = np.maximum(deviation, np.abs(function(*corner) - value))
        require(np.isfinite(deviation).all())
    return rounded(element, value, deviation, 1 + MATH_ULPS * (op in MATH_OPS))


class Body:
    """Collects the lines of a region. A named op uses one only for the values."""

    def __init__(self):
        self.lines = []

    def define(self, text, element, data, error=0.0):
        name = f"%s{len(self.lines)}"
        self.lines.append(f"{name} = {text}")
        return Scalar(name, element, np.asarray(data).astype(element.dtype, copy=False), error)

    def constant(self, value, element):
        return self.define(f"arith.constant {element.literal(value)}", element, value)

    def apply(self, op, *operands):
        element = operands[0].element
        text = f"{op} {', '.join(x.name for x in operands)} : {element}"
        if element.is_float:
            return self.define(text, element, *_evaluate_float(op, element, operands))
        return self.define(text, element, INTEGER_OPS[op](*(x.data for x in operands)))

    def compare(self, predicate, a, b):
        require(a.exact and b.exact)
        if a.element.is_float:
            op, data = "arith.cmpf", FLOAT_PREDICATES[predicate](a.wide, b.wide)
        else:
            op, data = "arith.cmpi", INTEGER_PREDICATES[predicate](a.data, b.data)
        return self.define(f"{op} {predicate}, {a.name}, {b.name} : {a.element}", I1, data)

    def select(self, condition, a, b):
        return self.define(
            f"arith.select {condition.name}, {a.name}, {b.name} : {a.element}",
            a.element,
            np.where(condition.data, a.data, b.data),
            np.where(condition.data, a.error, b.error),
        )

    def cast(self, x, to, is_unsigned=False):
        source = x.element
        if source is to:
            return x
        if INDEX in (source, to) and I64 not in (source, to):
            return self.cast(self.cast(x, I64, is_unsigned), to, is_unsigned)
        if {source, to} in ({F16, BF16}, {F64, BF16}):
            return self.cast(self.cast(x, F32), to)
        op, data, error = _evaluate_cast(x, to, is_unsigned or source is I1)
        return self.define(f"arith.{op} {x.name} : {source} to {to}", to, data, error)


def _evaluate_cast(x, to, is_unsigned):
    source = x.element
    sign = "u" if is_unsigned else "s"
    if source.is_float and to.is_float:
        op = "extf" if to.bits > source.bits else "truncf"
        if x.exact or op == "extf":
            return op, x.wide, x.error
        return op, *rounded(to, x.wide, x.error, 1)
    if source.is_float:
        lowest = 0 if is_unsigned else -(2 ** (to.bits - 1))
        require(to is not I1 and x.exact)
        require(np.all((x.wide >= lowest) & (x.wide < 2 ** (to.bits - 1))))
        return f"fpto{sign}i", x.wide, 0.0
    data = unsigned(x.data) if is_unsigned else x.data
    if to.is_float:
        # NumPy reaches the 16-bit types through f32, which would round twice.
        require(to.bits > 16 or np.all(np.abs(data.astype(float)) < 2**24))
        return f"{sign}itofp", data, 0.0
    if INDEX in (source, to):
        return "index_cast", data, 0.0
    if to.bits > source.bits:
        return f"ext{sign}i", data, 0.0
    return "trunci", data & 1 if to is I1 else data, 0.0
