"""Random scalar expressions, for the bodies of generic ops."""

from . import elements
from .elements import I1
from .scalars import FLOAT_PREDICATES, INTEGER_PREDICATES, STEP_OPS

_BITWISE = ["arith.andi", "arith.ori", "arith.xori"]
_INTEGER = [
    *["arith.addi", "arith.subi", "arith.muli"] * 3,
    *["arith.maxsi", "arith.minsi", "arith.maxui", "arith.minui"],
    *_BITWISE,
]
_FLOAT = [
    *["arith.addf", "arith.subf", "arith.mulf"] * 4,
    *["arith.maximumf", "arith.minimumf", "arith.maxnumf", "arith.minnumf"],
]


def _leaf(b, body, element):
    if b.chance(0.3):
        return b.scalar(element)
    return body.constant(b.random_data((), element, plain=True)[()], element)


def _at_least_one(body, x):
    return body.apply("arith.addf", body.apply("math.absf", x), body.constant(1, x.element))


def _masked(body, x, mask):
    return body.apply("arith.andi", x, body.constant(mask, x.element))


def combine(b, body, x, y):
    """A value of the type of `x` that depends on both."""
    element = x.element
    y = body.cast(y, element, b.chance(0.2))
    if element is I1:
        return body.apply(b.rng.choice(_BITWISE), x, y)
    kind = b.rng.choices(["plain", "select", "divide", "shift"], [70, 15, 8, 7])[0]
    if kind == "select":
        return body.select(
            compare(b, body, x, y), *b.shuffled([x, b.rng.choice([y, y, _leaf(b, body, element)])])
        )
    if kind == "divide" and element.is_float:
        return body.apply("arith.divf", x, _at_least_one(body, y))
    if kind == "divide":
        divisor = body.apply("arith.addi", _masked(body, y, 15), body.constant(1, element))
        op = b.rng.choice(["divsi", "divui", "remsi", "remui", "floordivsi"])
        return body.apply(f"arith.{op}", x, divisor)
    if kind == "shift" and not element.is_float:
        op = b.rng.choice(["shli", "shrsi", "shrui"])
        return body.apply(f"arith.{op}", x, _masked(body, y, 7))
    return body.apply(b.rng.choice(_FLOAT if element.is_float else _INTEGER), *b.shuffled([x, y]))


def compare(b, body, x, y):
    predicates = FLOAT_PREDICATES if x.element.is_float else INTEGER_PREDICATES
    return body.compare(b.rng.choice(list(predicates)), x, y)


def transform(b, body, x):
    """A function of `x` alone, of the same type."""
    element = x.element
    if element is I1 or b.chance(0.6):
        return combine(b, body, x, _leaf(b, body, element))
    if not element.is_float:
        return body.apply("math.absi", x)
    kind = b.rng.choice(["sign", "step", "relu", "math", "positive"])
    if kind == "relu":
        return body.apply("arith.maximumf", x, body.constant(0, element))
    if kind == "positive":
        op = b.rng.choice(["math.log", "math.sqrt", "math.rsqrt"])
        return body.apply(op, _at_least_one(body, x))
    ops = {
        "sign": ["arith.negf", "math.absf"],
        "step": list(STEP_OPS),
        "math": ["math.exp", "math.tanh", "math.erf"],
    }
    return body.apply(b.rng.choice(ops[kind]), x)


def expression(b, body, operands):
    """A value that depends on all of `operands`: mostly of the first one's type."""
    x = operands[0]
    if x.element is I1 and b.chance(0.6):
        x = body.select(x, _leaf(b, body, b.element), _leaf(b, body, b.element))
    for y in operands[1:]:
        x = combine(b, body, transform(b, body, x) if b.chance(0.2) else x, y)
    for _ in range(b.rng.choice([0, 1, 1, 2] if operands[1:] else [1, 1, 2, 3])):
        x = transform(b, body, x)
    if x.element is not I1 and b.chance(0.04):
        return compare(b, body, x, _leaf(b, body, x.element))
    if b.chance(0.15):
        return body.cast(x, b.rng.choice([*elements.ALL, b.element]), b.chance(0.2))
    return x
