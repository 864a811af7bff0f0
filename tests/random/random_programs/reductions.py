"""Reductions over any axes, and softmax."""

import numpy as np

from . import elements
from .elements import I32, I64, INDEX
from .elementwise import LOOPS, reordered, side_operand
from .expressions import expression
from .folds import combiners, fold
from .scalars import MATH_ULPS, Body, Scalar, require, rounded
from .structured import (
    Access,
    accumulator,
    bind_extents,
    destination,
    emit,
    emit_generic,
    region,
    shape_of,
    stand_in,
)

_RANKS = (1, 2, 2, 2, 3, 3, 4, 5)
_LONGEST_EVALUATED_IN_ORDER = 600


def _combiner(b, element):
    """A combiner and its neutral value: the sum more often than any other."""
    choices = list(combiners(element).items())
    return choices[0] if b.chance(0.4) else b.rng.choice(choices)


def _split_loops(b, source):
    loops = LOOPS[: source.rank]
    reduced = sorted(b.rng.sample(loops, min(b.rng.choice([1, 1, 1, 2, 2, 3, 5]), len(loops))))
    return loops, [loop for loop in loops if loop not in reduced], reduced


def _combine_text(b, body, combiner, term, out):
    operands = b.shuffled([stand_in(term.name, term.element), stand_in(out, term.element)])
    return body.apply(combiner, *operands)


def named_reduce(b):
    source = b.source(_RANKS)
    element = source.element
    loops, kept, reduced = _split_loops(b, source)
    extents = bind_extents(loops, source.shape)
    combiner, neutral = _combiner(b, element)
    out = accumulator(b, shape_of(kept, extents), element, neutral, [source])
    term = Access.by(source, loops).read(kept + reduced, extents, "%in")
    result = fold(combiner, term, out.as_scalar())
    body = Body()
    yielded = _combine_text(b, body, combiner, term, "%out")
    parameters, lines = region([("%in", element), ("%out", element)], body, [yielded])
    tail = f" dimensions = {[loops.index(loop) for loop in reduced]} ({parameters}) {{\n{lines}}}"
    static = dict(zip(loops, source.static, strict=True)) | dict(zip(kept, out.static, strict=True))
    source = b.cast(source, static.values())
    emit(b, "linalg.reduce", [source], [out], [result], tail, arrow=False)


def generic_reduce(b):
    """One or two reductions of expressions."""
    source = b.source(_RANKS)
    loops, kept, reduced = _split_loops(b, source)
    extents = bind_extents(loops, source.shape)
    ins = [Access.by(source, loops)]
    ins += [side_operand(b, loops, extents, source.element) for _ in range(b.rng.choice([0, 0, 1]))]
    loops = b.shuffled(loops) if b.chance(0.3) else list(loops)
    kept = b.shuffled(kept) if b.chance(0.2) else kept

    body = Body()
    operands = [access.read(loops, extents, f"%in{i}") for i, access in enumerate(ins)]
    reads = [access.value for access in ins]
    outs, yielded, results = [], [], []
    for i in range(b.rng.choice([1, 1, 1, 2])):
        term = expression(b, body, operands) if ins[1:] or b.chance(0.4) else operands[0]
        combiner, neutral = _combiner(b, term.element)
        reads.append(accumulator(b, shape_of(kept, extents), term.element, neutral, reads))
        outs.append(Access.by(reads[-1], kept))
        terms = reordered(term, loops, kept + reduced, extents)
        results.append(fold(combiner, terms, reads[-1].as_scalar()))
        yielded.append(_combine_text(b, body, combiner, term, f"%out{i}"))
    emit_generic(b, loops, ins, outs, body, yielded, results)


def _in_order(b, source, states, step):
    """A reduction of one axis whose result depends on the order. `states` are (type, neutral)."""
    loops = list(LOOPS[: source.rank])
    extents = bind_extents(loops, source.shape)
    axis = b.rng.randrange(source.rank)
    require(source.shape[axis] <= _LONGEST_EVALUATED_IN_ORDER and not source.error.any())
    kept = loops[:axis] + loops[axis + 1 :]
    outs = []
    for element, neutral in states:
        outs.append(accumulator(b, shape_of(kept, extents), element, neutral, [source, *outs]))

    results = [out.as_scalar() for out in outs]
    for position in range(source.shape[axis]):
        x = Scalar("", source.element, np.asarray(source.data.take(position, axis)))
        results = step(Body(), x, Scalar("", INDEX, np.array(position)), *results)
    body = Body()
    index = body.define(f"linalg.index {axis} : index", INDEX, [])
    olds = [stand_in(f"%out{i}", out.element) for i, out in enumerate(outs)]
    yielded = step(body, stand_in("%in0", source.element), index, *olds)
    accesses = [Access.by(out, kept) for out in outs]
    emit_generic(b, loops, [Access.by(source, loops)], accesses, body, yielded, results)


def arg_extreme(b):
    """argmax or argmin, with either rule for ties."""
    source = b.source(_RANKS, elements.INTEGERS + elements.FLOATS)
    element, position_type = source.element, b.rng.choice([I32, I64])
    largest, selects = b.chance(0.7), b.chance(0.5)
    order = ("g" if largest else "l") + b.rng.choice("tte")
    predicate = ("o" if element.is_float else "s") + order
    combiner = f"arith.{'max' if largest else 'min'}{'imumf' if element.is_float else 'si'}"

    def step(body, x, index, best, position):
        better = body.compare(predicate, x, best)
        best = body.select(better, x, best) if selects else body.apply(combiner, x, best)
        return [best, body.select(better, body.cast(index, position_type), position)]

    _in_order(b, source, [(element, combiners(element)[combiner]), (position_type, 0)], step)


def not_associative(b):
    """A combiner that must not be reordered: `acc * 3 + x`, `x - acc` or the last element."""
    source = b.source(_RANKS, elements.INTEGERS)
    kind = b.rng.choice(["horner", "alternating", "last"])

    def step(body, x, _index, total):
        if kind == "horner":
            scaled = body.apply("arith.muli", total, body.constant(3, x.element))
            return [body.apply("arith.addi", scaled, x)]
        return [x if kind == "last" else body.apply("arith.subi", x, total)]

    _in_order(b, source, [(source.element, 0)], step)


def softmax(b):
    source = b.source(_RANKS, elements.FLOATS)
    element, axis = source.element, b.rng.randrange(source.rank)
    x = source.as_scalar().wide
    require(np.isfinite(x).all())
    shifted = x - x.max(axis, keepdims=True, initial=-np.inf)
    value = np.exp(shifted) / np.exp(shifted).sum(axis, keepdims=True)
    # Rounding `x - max` costs exp that many ULP. An online softmax rescales once for each term.
    ulps = np.abs(shifted) + (source.shape[axis] + 2) * (MATH_ULPS + 2)
    if element.bits == 16:
        ulps = np.abs(shifted) + source.shape[axis] / 2 + 3
    spread = np.expm1(2 * source.error.max(axis, keepdims=True, initial=0))
    deviation = value * (spread + ulps * element.ulp) + element.tiny
    result = Scalar("", element, *rounded(element, value, deviation, 1))
    out = destination(b, source.shape, element, [source])
    emit(b, f"linalg.softmax dimension({axis})", [source], [out], [result])
    b.has_stock_lowering = False
