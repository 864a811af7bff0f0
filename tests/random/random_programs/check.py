"""Runs a program under each pipeline and compares what it gives with NumPy's values.

Two pipelines that both pass agree bit for bit where the bound is zero (but for the sign of a zero
and a NaN's payload), and within twice the bound elsewhere.
"""

import random
import warnings

import numpy as np

import libruntime as rt

from . import stock


def difference(expected, actual):
    """Describes how `actual` departs from the Value `expected`; None if it does not."""
    if (actual.shape, actual.dtype) != (expected.shape, expected.data.dtype):
        return f"is {actual.dtype}{list(actual.shape)}, not {expected.data.dtype}{list(expected.shape)}"
    if expected.element.is_float:
        with np.errstate(invalid="ignore"):
            a, e = actual.astype(np.float64), expected.data.astype(np.float64)
            right = (a == e) | (np.isnan(a) & np.isnan(e)) | (np.abs(a - e) <= expected.error)
    else:
        right = actual.view(f"u{actual.itemsize}") == expected.data.view(f"u{actual.itemsize}")
    if right.all():
        return None
    first = tuple(int(i) for i in np.unravel_index(np.argmin(right), right.shape))
    return (
        f"of shape {list(actual.shape)} differs in {np.sum(~right)} elements; at {list(first)} it is "
        f"{actual[first]}, not {expected.data[first]} +- {expected.error[first]:.3g}"
    )


def _some_view(rng, data):
    """An array with the elements of `data`, in a random layout."""
    if not data.flags.writeable:
        return data
    kind = rng.choices(["dense", "strided", "transposed", "unaligned"], [70, 15, 10, 5])[0]
    if kind == "strided" and data.ndim > 0:
        steps = [rng.choice([1, 1, -1, 2]) if data.size < 50_000 else -1 for _ in data.shape]
        whole = np.ones(
            [n * abs(s) + 1 for n, s in zip(data.shape, steps, strict=True)], data.dtype
        )
        view = whole[tuple(slice(1, None) for _ in steps)][
            tuple(slice(None, None, s) for s in steps)
        ]
    elif kind == "unaligned":
        view = np.empty(data.nbytes + 1, np.uint8)[1:].view(data.dtype).reshape(data.shape)
    else:
        view = np.empty(data.shape, data.dtype, "F" if kind == "transposed" else "C")
    view[...] = data
    return view


def _result_buffers(rng, program, arrays):
    """Now and then a buffer for a result: a new one, or a tensor argument that is donated."""
    buffers = []
    for result in program.results:
        fitting = [
            array
            for i, (argument, array) in enumerate(zip(program.arguments, arrays, strict=True))
            if argument.type.startswith("tensor")
            and (array.shape, array.dtype) == (result.shape, result.data.dtype)
            and array.flags.writeable
            and all(array is not buffer for buffer in buffers)
            and rng.random() < (0.8 if i in program.donatable else 0.05)
        ]
        new = _some_view(rng, np.ones(result.shape, result.data.dtype))
        buffers.append(fitting[0] if fitting else new if rng.random() < 0.15 else None)
    return tuple(buffers)


def _call(program, function, threads):
    rng = random.Random(program.seed)
    arrays = [_some_view(rng, argument.initial) for argument in program.arguments]
    out = _result_buffers(rng, program, arrays)
    results = function(*arrays, out=out, threads=threads)
    results = {0: (), 1: (results,)}.get(len(out), results)
    pairs = list(zip(program.results, results, strict=True))
    for argument, array in zip(program.arguments, arrays, strict=True):
        if argument.value and all(array is not buffer for buffer in out):
            pairs.append((argument.value, array))
    return pairs


def _first_difference(pairs):
    found = ((value, difference(value, actual)) for value, actual in pairs)
    return next((f"{value.name} {text}" for value, text in found if text), None)


def failure(program, runners):
    """What the first of `runners` (pipelines, GPUs, or "stock") to go wrong did, or None.

    A GPU that leaves an op to the host has gone wrong.
    """
    for runner in runners:
        if runner == "stock":
            if stock.applies(program) and (text := _first_difference(stock.run(program))):
                return f"stock: {text}"
            continue
        options = {"opt_level": 0} if runner == "reference" else {}
        if runner == "default" and program.seed % 4 == 3:
            options["target"] = "cpu:x86-64"
        label = " ".join([runner, *(f"{key}={value}" for key, value in options.items())])
        options["device" if ":" in runner else "pipeline"] = runner
        try:
            with warnings.catch_warnings():
                if "device" in options:
                    warnings.filterwarnings("error", "(?s).*runs on the host", rt.CompileWarning)
                function = rt.compile(program.text, cache=False, **options)["f"]
            for threads in (1, 2) if runner == "default" else (1,):
                if text := _first_difference(_call(program, function, threads)):
                    return f"{label} threads={threads}: {text}"
        except (rt.Error, rt.CompileWarning) as error:
            return f"{label}: {error}"
    return None
