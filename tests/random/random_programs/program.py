"""Draws a whole program from a seed."""

import textwrap
from dataclasses import dataclass

import numpy as np

from . import contractions, elementwise, reductions, shapes
from .builder import Builder
from .scalars import Unsuitable
from .structured import emit

_WEIGHTS = {
    elementwise.generic: 22,
    elementwise.named: 6,
    elementwise.with_maps: 2,
    elementwise.mapped: 2,
    elementwise.transpose: 5,
    elementwise.named_broadcast: 2,
    reductions.named_reduce: 4,
    reductions.generic_reduce: 8,
    reductions.arg_extreme: 2,
    reductions.not_associative: 1,
    reductions.softmax: 3,
    contractions.named_product: 10,
    contractions.any_product: 6,
    contractions.convolution: 11,
    contractions.pooling: 4,
    shapes.extract_slice: 3,
    shapes.insert_slice: 2,
    shapes.pad: 2,
    shapes.concat: 2,
    shapes.collapse: 3,
    shapes.expand: 3,
}


@dataclass
class Program:
    """A function @f. Each result, and each memref argument's `value`, is as it must be afterwards."""

    seed: int
    steps: int
    text: str
    arguments: list
    results: list
    donatable: list  # positions of the arguments that are marked writable
    has_stock_lowering: bool


def generate(seed, steps=None):
    """With fewer `steps` than the seed draws, the start of the same program."""
    b = Builder(seed)
    drawn = b.rng.choice([1, 1, 2, 2, 3, 3, 4, 5, 6, 8])
    steps = drawn if steps is None else steps
    done = 0
    with np.errstate(all="ignore"):
        while done < steps:
            offered = list(b.values)
            try:
                b.rng.choices(list(_WEIGHTS), list(_WEIGHTS.values()))[0](b)
                done += 1
            except Unsuitable:
                # What it had prepared stays behind as dead code.
                b.values = offered
    results = _results(b)
    donatable = [
        i for i, a in enumerate(b.arguments) if b.on_tensors and a.value and b.chance(0.15)
    ]
    text = _text(b, results, donatable)
    return Program(seed, steps, text, b.arguments, results, donatable, b.has_stock_lowering)


def _results(b):
    """What nothing has read, and some of the rest. A memref function frees some of its others."""
    if b.on_tensors:
        results = [v for v in b.values if v.origin == "computed" and (v.unread or b.chance(0.1))]
        return results + b.rng.sample(b.values, 1 if b.chance(0.05) else 0)
    for value in [v for v in b.values if v.origin in ("stack", "view") and v.unread]:
        copy = b.uninitialized(value.shape, value.element)
        emit(b, "linalg.copy", [value], [copy], [value.as_scalar()])
    results = [v for v in b.allocations if v in b.values and (v.unread or b.chance(0.3))]
    for value in b.allocations:
        if value not in results and b.chance(0.7):
            b.lines.append(f"memref.dealloc {value.name} : {value.type}")
    return results


def _text(b, results, donatable):
    parameters = ", ".join(
        f"{a.name}: {a.type}{' {bufferization.writable = true}' * (i in donatable)}"
        for i, a in enumerate(b.arguments)
    )
    types = ", ".join(value.type for value in results)
    returned = f"return {', '.join(v.name for v in results)} : {types}" if results else "return"
    body = textwrap.indent("\n".join([*b.lines, returned]), "  ")
    lines = [f"func.func @f({parameters}) -> ({types}) {{", body, "}", *b.globals]
    if b.resources:
        lines.append(f"{{-# dialect_resources: {{ builtin: {{ {', '.join(b.resources)} }} }} #-}}")
    return "\n".join(lines) + "\n"
