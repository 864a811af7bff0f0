"""Matrix products, convolutions and pooling: named, or as generic ops in any layout."""

import math

import numpy as np

from . import elements, shapes
from .elements import BF16, F16, F32, F64, I8, I16, I32, I64
from .folds import combiners, fold, sum_of_products
from .scalars import Body, require
from .structured import (
    Access,
    accumulator,
    bind_extents,
    emit,
    emit_generic,
    maps_attribute,
    shape_of,
    stand_in,
)

_NUMBERS = elements.INTEGERS + elements.FLOATS
_WIDER = {I8: [I32, I32, I16, F32], I16: [I32], I32: [I64], F16: [F32], BF16: [F32], F32: [F64]}

# The loops of each operand. Those that take indexing maps list them in the order of their loops.
_PRODUCTS = {
    "matmul": "mk,kn,mn",
    "batch_matmul": "bmk,bkn,bmn",
    "batch_reduce_matmul": "bmk,bkn,mn",
    "quantized_matmul": "mk,kn,mn",
    "quantized_batch_matmul": "bmk,bkn,bmn",
    "matvec": "mk,k,m",
    "vecmat": "k,kn,n",
    "batch_matvec": "bmk,bk,bm",
    "batch_vecmat": "bk,bkn,bn",
    "dot": "k,k,",
    "mmt4d": "mkac,nkbc,mnab",
}
_LOOP_ORDER = {"matmul": "mnk", "batch_matmul": "bmnk", "batch_reduce_matmul": "bmnk"}

# d, h and w are spatial; in the second operand they are the window's loops D, H and W.
_WINDOWED = {
    "conv_1d": "w,w,w",
    "conv_2d": "hw,hw,hw",
    "conv_3d": "dhw,dhw,dhw",
    "conv_1d_nwc_wcf": "nwc,wcf,nwf",
    "conv_1d_ncw_fcw": "ncw,fcw,nfw",
    "conv_2d_nhwc_hwcf": "nhwc,hwcf,nhwf",
    "conv_2d_nhwc_fhwc": "nhwc,fhwc,nhwf",
    "conv_2d_nchw_fchw": "nchw,fchw,nfhw",
    "conv_2d_ngchw_fgchw": "ngchw,fgchw,ngfhw",
    "conv_2d_ngchw_gfchw": "ngchw,gfchw,ngfhw",
    "conv_2d_nhwgc_gfhwc": "nhwgc,gfhwc,nhwgf",
    "conv_3d_ndhwc_dhwcf": "ndhwc,dhwcf,ndhwf",
    "conv_3d_ncdhw_fcdhw": "ncdhw,fcdhw,nfdhw",
    "depthwise_conv_1d_nwc_wc": "nwc,wc,nwc",
    "depthwise_conv_1d_ncw_cw": "ncw,cw,ncw",
    "depthwise_conv_1d_nwc_wcm": "nwc,wcm,nwcm",
    "depthwise_conv_2d_nhwc_hwc": "nhwc,hwc,nhwc",
    "depthwise_conv_2d_nchw_chw": "nchw,chw,nchw",
    "depthwise_conv_2d_nhwc_hwcm": "nhwc,hwcm,nhwcm",
    "depthwise_conv_3d_ndhwc_dhwc": "ndhwc,dhwc,ndhwc",
    "depthwise_conv_3d_ncdhw_cdhw": "ncdhw,cdhw,ncdhw",
    "depthwise_conv_3d_ndhwc_dhwcm": "ndhwc,dhwcm,ndhwcm",
}
_QUANTIZED = [
    *(f"conv_2d_{layout}" for layout in ["nhwc_hwcf", "nhwc_fhwc", "nchw_fchw"]),
    *["conv_2d_ngchw_gfchw", "conv_2d_nhwgc_gfhwc", "conv_3d_ndhwc_dhwcf"],
    *["depthwise_conv_2d_nhwc_hwc", "depthwise_conv_2d_nhwc_hwcm"],
]
_POOLING = {
    "nwc": ["sum", "max", "min", "max_unsigned", "min_unsigned"],
    "nhwc": ["sum", "max", "min", "max_unsigned", "min_unsigned"],
    "ndhwc": ["sum", "max", "min"],
    "ncw": ["sum", "max"],
    "nchw": ["sum", "max"],
}
_POOLING_COMBINERS = {
    "sum": ("arith.addf", "arith.addi"),
    "max": ("arith.maximumf", "arith.maxsi"),
    "min": ("arith.minimumf", "arith.minsi"),
    "max_unsigned": (None, "arith.maxui"),
    "min_unsigned": (None, "arith.minui"),
}


def _draw_extents(b, extents, *operands):
    """Gives a size to each loop that has none, within the budgets for work and memory."""
    for loop in b.shuffled(sorted(set("".join(operands)) - set(extents))):
        limit = b.max_work / max(math.prod(extents.values()), 1)
        for loops in (loops for loops in operands if loop in loops):
            known = math.prod(extents.get(other, 1) for other in loops)
            limit = min(limit, b.max_elements / max(known, 1))
        extents[loop] = b.size(limit)
    require(math.prod(extents.values()) <= 2 * b.max_work)


def _accumulator_type(b, element):
    widens = element in _WIDER and b.chance(0.05 if element in (F32, I32) else 0.7)
    return b.rng.choice(_WIDER[element]) if widens else element


def _contract(b, op, ins, out_loops, extents, *, quantized=False, is_unsigned=False):
    """`out += lhs * rhs`. `op` gives the named op's text from the accesses, or is None."""
    element = I32 if quantized else _accumulator_type(b, ins[0].value.element)
    zeros = [b.scalar(I32, b.rng.choice([0, 0, 3, -5, 127, -128])) for _ in ins if quantized]
    reads = [access.value for access in ins]
    out = Access.by(accumulator(b, shape_of(out_loops, extents), element, 0, reads), out_loops)

    def factors(body, operands):
        casts = [body.cast(x, element, is_unsigned) for x in operands]
        return [
            body.apply("arith.subi", *pair) for pair in zip(casts, zeros, strict=False)
        ] or casts

    evaluated = factors(Body(), [value.as_scalar() for value in reads])
    equation = f"{ins[0].loops},{ins[1].loops}->{out.loops}"

    def total(*arrays):
        views = [x.spread(array, x.loops, extents) for x, array in zip(ins, arrays, strict=True)]
        # A faster order of evaluation would move `0 * infinity`.
        return np.einsum(equation, *views, optimize=all(np.isfinite(a).all() for a in arrays))

    count = math.prod(size for loop, size in extents.items() if loop not in out_loops)
    result = sum_of_products(total, evaluated, out.value.as_scalar(), count)
    if op:
        emit(b, op([*ins, out]), reads + zeros, [out.value], [result])
        return
    body, suffix = Body(), "f" if element.is_float else "i"
    operands = [stand_in(f"%in{i}", value.element) for i, value in enumerate(reads)]
    product = body.apply(f"arith.mul{suffix}", *b.shuffled(factors(body, operands)))
    yielded = body.apply(f"arith.add{suffix}", *b.shuffled([product, stand_in("%out0", element)]))
    emit_generic(b, b.shuffled(extents), ins, [out], body, [yielded], [result])


def _product_operands(b, source, lhs, rhs, out):
    """`source` takes one side; the other is made to fit."""
    flipped = len(rhs) == source.rank and (len(lhs) != source.rank or b.chance(0.25))
    mine, other = (rhs, lhs) if flipped else (lhs, rhs)
    extents = bind_extents(mine, source.shape)
    _draw_extents(b, extents, other, out)
    element = source.element
    if element in (I16, F16) and b.chance(0.2):
        element = I8
    ins = [Access.by(source, mine), Access.by(b.operand(shape_of(other, extents), element), other)]
    return (ins[::-1] if flipped else ins), extents


def named_product(b):
    name = b.rng.choice([*_PRODUCTS, *["matmul"] * 8, *["batch_matmul"] * 3])
    lhs, rhs, out = _PRODUCTS[name].split(",")
    quantized = name.startswith("quantized")
    transposes = name in _LOOP_ORDER and b.chance(0.4)
    if transposes:
        lhs, rhs = (x[:-2] + "".join(b.shuffled(x[-2:])) for x in (lhs, rhs))
    source = b.source((len(lhs),), [I8] if quantized else _NUMBERS)
    ins, extents = _product_operands(b, source, lhs, rhs, out)
    is_unsigned = name == "matmul" and source.element is I8 and b.chance(0.3)

    def op(accesses):
        maps = f" {maps_attribute(accesses, _LOOP_ORDER[name])}" if transposes else ""
        return f"linalg.{name}{maps}{' {cast = #linalg.type_fn<cast_unsigned>}' * is_unsigned}"

    _contract(b, op, ins, out, extents, quantized=quantized, is_unsigned=is_unsigned)


def any_product(b):
    """`linalg.contract` or a generic op, with any number of each kind of loop."""
    source = b.source((1, 2, 2, 3, 3, 4), _NUMBERS)
    lhs = "abcd"[: source.rank]
    roles = b.shuffled(
        ["summed", *b.rng.choices(["summed", "row", "row", "batch"], k=len(lhs) - 1)]
    )
    columns = list("xy"[: b.rng.choice([0, 1, 1, 1, 2])])
    rhs = b.shuffled([x for x, role in zip(lhs, roles, strict=True) if role != "row"] + columns)
    out = b.shuffled([x for x, role in zip(lhs, roles, strict=True) if role != "summed"] + columns)
    ins, extents = _product_operands(b, source, lhs, "".join(rhs), "".join(out))

    def op(accesses):
        return f"linalg.contract {maps_attribute(accesses, b.shuffled(extents))}"

    _contract(b, op if b.chance(0.4) else None, ins, out, extents)


def _window(b, source, loops, has_steps):
    """Draws a window that fits `source`, perhaps padded: its access, the extents, the attributes."""
    spatial = [axis for axis, loop in enumerate(loops) if loop in "dhw"]
    if b.chance(0.4):
        widths = [(0, 0)] * source.rank
        for axis in spatial:
            widths[axis] = b.rng.choice([(1, 1), (1, 1), (2, 2), (0, 1), (3, 3), (2, 0)])
        source = shapes.padded(b, source, widths, 0 if b.chance(0.7) else None)
    access, extents = Access.by(source, loops), bind_extents(loops, source.shape)
    strides, dilations = [], []
    for axis in spatial:
        loop, size = loops[axis], source.shape[axis]
        require(size > 0)
        strides.append(b.rng.choice([1, 1, 1, 2, 2, 3]) if has_steps else 1)
        dilations.append(b.rng.choice([1, 1, 1, 1, 2, 3]) if has_steps else 1)
        taps = b.rng.choice([n for n in (1, 2, 3, 3, 3, 5, 7) if (n - 1) * dilations[-1] < size])
        extents[loop.upper()] = taps
        extents[loop] = (size - (taps - 1) * dilations[-1] - 1) // strides[-1] + 1
        access.axes[axis] = {loop: strides[-1], loop.upper(): dilations[-1]}
    vector = f"tensor<{len(spatial)}xi64>"
    steps = f" {{strides = dense<{strides}> : {vector}, dilations = dense<{dilations}> : {vector}}}"
    return access, extents, steps if has_steps else ""


def _window_loops(loops):
    return loops.translate(str.maketrans("dhw", "DHW"))


def convolution(b):
    name = b.rng.choice([*_WINDOWED, *["conv_2d_nhwc_hwcf", "conv_2d_nchw_fchw"] * 4])
    layouts = _WINDOWED[name].split(",")
    has_steps, is_generic = len(name) > len("conv_1d"), b.chance(0.2)
    if is_generic and b.chance(0.5):
        layouts = ["".join(b.shuffled(loops)) for loops in layouts]
    image, kernel, out = layouts[0], _window_loops(layouts[1]), layouts[2]
    source = b.source((len(image),), [I8] if b.chance(0.1) else _NUMBERS)
    quantized = source.element is I8 and (is_generic or name in _QUANTIZED) and b.chance(0.7)
    access, extents, steps = _window(b, source, image, has_steps)
    _draw_extents(b, extents, kernel, out)
    weights = Access.by(b.operand(shape_of(kernel, extents), source.element), kernel)
    op = None if is_generic else lambda _: f"linalg.{name}{'_q' * quantized}{steps}"
    _contract(b, op, [access, weights], out, extents, quantized=quantized)


def pooling(b):
    layout = b.rng.choice(list(_POOLING))
    kind = b.rng.choice(_POOLING[layout])
    source = b.source((len(layout),), elements.INTEGERS if "unsigned" in kind else _NUMBERS)
    element = source.element
    combiner = _POOLING_COMBINERS[kind][not element.is_float]
    access, extents, steps = _window(b, source, layout, has_steps=True)
    require(math.prod(extents.values()) <= 8 * b.max_elements)
    taps = [loop for loop in extents if loop.isupper()]
    window = Access.by(b.uninitialized(shape_of(taps, extents), element), taps)
    neutral = combiners(element)[combiner]
    out = accumulator(b, shape_of(layout, extents), element, neutral, [access.value])
    result = fold(combiner, access.read([*layout, *taps], extents), out.as_scalar())
    if b.chance(0.8):
        op = f"linalg.pooling_{layout}_{kind}{steps}"
        emit(b, op, [access.value, window.value], [out], [result])
        return
    body = Body()
    yielded = body.apply(combiner, stand_in("%out0", element), stand_in("%in0", element))
    outs = [Access.by(out, layout)]
    emit_generic(b, list(extents), [access, window], outs, body, [yielded], [result])
