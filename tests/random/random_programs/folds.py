"""Evaluates reductions and contractions, with bounds that hold for any order of the terms."""

import math

import numpy as np

from .elements import I1
from .scalars import IEEE_OPS, INTEGER_OPS, Scalar, require, require_finite_or_exact, rounded


def combiners(element):
    """Each combiner of a type, with its neutral value."""
    if element is I1:
        return {"arith.andi": True, "arith.ori": False, "arith.xori": False}
    if element.is_float:
        largest = dict.fromkeys(["arith.maximumf", "arith.maxnumf"], -math.inf)
        smallest = dict.fromkeys(["arith.minimumf", "arith.minnumf"], math.inf)
        return {"arith.addf": 0, "arith.mulf": 1} | largest | smallest
    return (
        dict.fromkeys(["arith.addi", "arith.ori", "arith.xori", "arith.maxui"], 0)
        | dict.fromkeys(["arith.andi", "arith.minui"], -1)
        | {"arith.muli": 1, "arith.maxsi": element.limits.min, "arith.minsi": element.limits.max}
    )


def _magnitude(data):
    return np.abs(np.where(np.isfinite(data), data, 0))


def _quantum(data):
    """The largest power of two that divides every finite value."""
    mantissas, exponents = np.frexp(data[np.isfinite(data) & (data != 0)])
    integers = np.ldexp(mantissas, 53).astype(np.int64)
    return np.ldexp((integers & -integers).astype(float), exponents - 53).min(initial=2.0**64)


def sum_of_products(total, factors, init, count):
    """`init + total(*factors)`, where `total` sums `count` products of arrays for each element."""
    element = init.element
    if not element.is_float:
        data = init.data + total(*(x.data.astype(np.int64) for x in factors))
        return Scalar("", element, np.asarray(data).astype(element.dtype))
    require_finite_or_exact(init, *factors)
    value = init.wide + total(*(x.wide for x in factors))
    size = _magnitude(init.wide) + total(*(_magnitude(x.wide) for x in factors))
    require(np.all(size < float(element.limits.max) / 4))
    deviation = 0.0
    if all(x.exact for x in (init, *factors)):
        quantum = min(_quantum(init.wide), math.prod(_quantum(x.wide) for x in factors))
        # Every partial sum is then a multiple of the quantum that the type holds exactly.
        if quantum >= element.limits.smallest_normal and np.all(size <= 2 * quantum / element.ulp):
            return Scalar("", element, np.asarray(value).astype(element.dtype))
    else:
        widest = total(*(np.abs(x.wide) + x.error for x in factors))
        deviation = np.abs(widest + np.abs(init.wide) + init.error - size)
    deviation = deviation + (count + 2) * (element.ulp * (size + deviation) + element.tiny)
    return Scalar("", element, *rounded(element, value, deviation, 1))


def fold(combiner, terms, init):
    """Combines `init` with `terms`, whose trailing axes beyond those of `init` are reduced."""
    element = init.element
    axes = tuple(range(init.data.ndim, terms.data.ndim))
    count = math.prod(terms.data.shape[init.data.ndim :])
    if combiner == "arith.addf":
        return sum_of_products(lambda x: x.sum(axes), [terms], init, count)

    def in_rows(first, rest):
        rest = np.broadcast_to(rest, terms.data.shape).reshape(*init.data.shape, count)
        return np.concatenate([np.broadcast_to(first, init.data.shape)[..., None], rest], axis=-1)

    if not element.is_float:
        rows = in_rows(init.data, terms.data)
        while (width := rows.shape[-1]) > 1:
            half = width // 2
            pairs = INTEGER_OPS[combiner](rows[..., :half], rows[..., half : 2 * half])
            rows = np.concatenate([pairs.astype(element.dtype), rows[..., 2 * half :]], axis=-1)
        return Scalar("", element, rows[..., 0])

    rows, errors = in_rows(init.wide, terms.wide), in_rows(init.error, terms.error)
    value = np.asarray(IEEE_OPS[combiner].reduce(rows, axis=-1))
    if combiner != "arith.mulf":
        error = np.where(np.isfinite(value), errors.max(axis=-1), 0)
        return Scalar("", element, value.astype(element.dtype), error)
    # No partial product may leave the normal range, in any order.
    octaves = _magnitude(np.log2(np.abs(rows))).sum(axis=-1)
    require(not errors.any() and np.all(octaves < -element.limits.minexp))
    return Scalar("", element, *rounded(element, value, 0.0, count + 1))
