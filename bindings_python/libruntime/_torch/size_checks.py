"""An exported graph is right only for the sizes that it was exported for, so a call tests them."""

import functools
from collections.abc import Mapping, Sequence
from typing import Any

import sympy
import torch
from torch import fx
from torch.utils._sympy.functions import Mod, PythonMod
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
_PREDICATES = {"==": "eq", "!=": "ne", "<": "slt", "<=": "sle", ">": "sgt", ">=": "sge"}

Symbols = dict[sympy.Symbol, tuple[ir.Value, str]]  # each one's value, and whose size it is


def check_sizes(
    main: ir.Operation, arguments: Sequence[fx.Node], ranges: Mapping[Any, Any]
) -> None:
    body = main.regions[0].blocks[0]
    symbols: Symbols = {}
    with main.context, lowering.place("@main"), ir.InsertionPoint.at_block_begin(body):
        for node, argument in zip(arguments, body.arguments, strict=False):
            shape = shape_of(node) if hasattr(value_of(node), "shape") else []
            for dimension, expression in enumerate(shape):
                if len(expression.free_symbols) == 1:
                    name = f"dimension {dimension} of {node.name}"
                    size = size_of(argument, dimension)
                    _check_form(size, name, expression, symbols)
                    _check_range(size, name, ranges.get(expression))
        for fact in sorted(_assumptions(arguments), key=str):
            _check_assumption(fact, symbols)


def _check_form(size: ir.Value, name: str, form: sympy.Expr, symbols: Symbols) -> None:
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


def _assumptions(arguments: Sequence[fx.Node]) -> set[sympy.Rel]:
    """What tracing found true of the example's sizes and then relied on, as that one divides."""
    sizes = (size for node in arguments for size in getattr(value_of(node), "shape", ()))
    environments = {size.node.shape_env for size in sizes if isinstance(size, torch.SymInt)}
    facts = (each.replace(guard.expr) for each in environments for guard in each.guards)
    return {f for f in facts if isinstance(f, sympy.Rel) and not _only_excludes_one(f)}


def _only_excludes_one(fact: sympy.Rel) -> bool:
    """Ops ask whether a size is 0 or 1 to take a shortcut, so their graph suits those sizes too."""
    if isinstance(fact, sympy.Eq) or fact.has(Mod, PythonMod):
        return False
    ordered = fact.reversed if fact.lhs.is_Integer else fact
    if (ordered.rel_op, ordered.rhs) in [("!=", 0), ("!=", 1), (">", 1), (">=", 2)]:
        return len(fact.free_symbols) == 1 or not ordered.lhs.is_Add  # as a - b is no size
    at_least_two = {s: sympy.Dummy(integer=True, nonnegative=True) + 2 for s in fact.free_symbols}
    return bool(fact.func((fact.lhs - fact.rhs).subs(at_least_two).expand(), 0) == sympy.true)


def _check_assumption(fact: sympy.Rel, symbols: Symbols) -> None:
    def is_known(form: sympy.Expr) -> bool:
        if form.is_Atom:
            return form in symbols or (form.is_Integer and abs(form) < 2**63)
        if form.is_Pow:
            return bool(form.exp.is_Integer and form.exp > 0 and is_known(form.base))
        return type(form).__name__ in _INDEX_OPS and all(map(is_known, form.args))

    def value(form: sympy.Expr) -> ir.Value:
        index = ir.IndexType.get()
        if form.is_Atom:
            return integer(int(form), index) if form.is_Integer else symbols[form][0]
        op = _INDEX_OPS["Mul" if form.is_Pow else type(form).__name__]
        operands = [form.base] * int(form.exp) if form.is_Pow else form.args
        return functools.reduce(lambda *pair: emit(op, pair, index), map(value, operands))

    if all(map(is_known, fact.args)):
        meanings = ", ".join(f"{s} is {symbols[s][1]}" for s in sorted(fact.free_symbols, key=str))
        rule = f"the model was exported for sizes with {fact.lhs} {fact.rel_op} {fact.rhs}"
        holds = compare(_PREDICATES[fact.rel_op], *map(value, fact.args))
        _demand(holds, f"{rule}, where {meanings}")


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
