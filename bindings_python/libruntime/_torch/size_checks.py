"""An exported graph is right only for the sizes that it was exported for, so a call tests them."""

import functools
from collections.abc import Mapping, Sequence
from typing import Any

import sympy
import torch
from torch import fx
from torch_mlir import ir

from .._importer import lowering
from .._importer.signature import compare, emit, integer, size_of
from .nodes import shape_of, value_of

# By the name of SymPy's or PyTorch's class. Sizes are not negative.
_INDEX_OPS = {
    "Add": "arith.addi",
    "Mul": "arith.muli",
    "FloorDiv": "arith.floordivsi",
    "Mod": "arith.remsi",
    "PythonMod": "arith.remsi",
    "Max": "arith.maxsi",
    "Min": "arith.minsi",
}


def check_sizes(
    main: ir.Operation, arguments: Sequence[fx.Node], ranges: Mapping[Any, Any]
) -> None:
    body = main.regions[0].blocks[0]
    symbols: dict[sympy.Symbol, tuple[ir.Value, str]] = {}
    with main.context, lowering.place("@main"), ir.InsertionPoint.at_block_begin(body):
        for node, argument in zip(arguments, body.arguments, strict=False):
            shape = shape_of(node) if hasattr(value_of(node), "shape") else []
            for dimension, expression in enumerate(shape):
                if len(expression.free_symbols) == 1:
                    name = f"dimension {dimension} of {node.name}"
                    size = size_of(argument, dimension)
                    _check_form(size, name, expression, symbols)
                    _check_range(size, name, ranges.get(expression))
        for equation in sorted(_assumed_equations(arguments), key=str):
            _check_equation(equation, symbols)


def _check_form(
    size: ir.Value, name: str, form: sympy.Expr, symbols: dict[sympy.Symbol, tuple[ir.Value, str]]
) -> None:
    """`form` is `factor * symbol + offset`. The first size with a symbol gives it its value."""
    offset, term = form.as_coeff_Add()
    factor, symbol = term.as_coeff_Mul()
    if not (symbol.is_Symbol and factor.is_Integer):
        return
    step = integer(int(factor), size.type)
    shifted = emit("arith.subi", [size, integer(int(offset), size.type)], size.type)
    written = form.subs(symbol, sympy.Symbol("n"))
    if symbol in symbols:
        rule = "match" if form == symbol else f"be {written}, for the n of"
        rule += f" {symbols[symbol][1]}"
    else:
        symbols[symbol] = emit("arith.divsi", [shifted, step], size.type), name
        rule = f"be {written} for some n"
    expected = emit("arith.muli", [symbols[symbol][0], step], size.type)
    _demand(compare("eq", shifted, expected), f"{name} must {rule}")


def _assumed_equations(arguments: Sequence[fx.Node]) -> set[sympy.Eq]:
    """What tracing found true of the example's sizes and then relied on, as that one divides."""
    sizes = (size for node in arguments for size in getattr(value_of(node), "shape", ()))
    environments = {size.node.shape_env for size in sizes if isinstance(size, torch.SymInt)}
    facts = (guard.expr for each in environments for guard in each.guards)
    return {fact for fact in facts if isinstance(fact, sympy.Eq)}


def _check_equation(equation: sympy.Eq, symbols: dict[sympy.Symbol, tuple[ir.Value, str]]) -> None:
    def value(form: sympy.Expr) -> ir.Value:
        index = ir.IndexType.get()
        if form.is_Atom:
            return integer(int(form), index) if form.is_Integer else symbols[form][0]
        op = _INDEX_OPS[type(form).__name__]
        return functools.reduce(lambda *pair: emit(op, pair, index), map(value, form.args))

    parts = (part for side in equation.args for part in sympy.preorder_traversal(side))
    if all(p.is_Integer or p in symbols or type(p).__name__ in _INDEX_OPS for p in parts):
        meanings = ", ".join(
            f"{s} is {symbols[s][1]}" for s in sorted(equation.free_symbols, key=str)
        )
        rule = f"the model was exported for sizes with {equation.lhs} = {equation.rhs}"
        _demand(compare("eq", *map(value, equation.args)), f"{rule}, where {meanings}")


def _check_range(size: ir.Value, name: str, limits: Any) -> None:
    # PyTorch often reports 2 as the least size, and then lets 0 and 1 pass.
    if limits is not None and limits.lower > 2:
        least = integer(int(limits.lower), size.type)
        _demand(compare("sge", size, least), f"{name} must be at least {limits.lower}")
    if limits is not None and limits.upper < 2**62:
        most = integer(int(limits.upper), size.type)
        _demand(compare("sle", size, most), f"{name} must be at most {limits.upper}")


def _demand(condition: ir.Value, message: str) -> None:
    ir.Operation.create("cf.assert", [], [condition], {"msg": ir.StringAttr.get(message)})
