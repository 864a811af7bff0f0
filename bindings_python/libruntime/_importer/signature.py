"""Edits the signature of a function that has been lowered to linalg.

Weights go through torch-mlir as arguments and become constants only here, so that nothing copies
them before they are written out.
"""

import math
from collections.abc import Mapping, Sequence
from typing import Any

from torch_mlir import ir

from .lowering import update_type

_WEIGHT_ALIGNMENT = 64


def emit(name: str, operands: Sequence[ir.Value], result: ir.Type, **attributes: Any) -> ir.Value:
    return ir.Operation.create(name, [result], list(operands), attributes).result


def integer(value: int, type: ir.Type) -> ir.Value:
    return emit("arith.constant", [], type, value=ir.IntegerAttr.get(type, value))


def compare(predicate: str, left: ir.Value, right: ir.Value) -> ir.Value:
    number = ["eq", "ne", "slt", "sle", "sgt", "sge"].index(predicate)
    kind = ir.IntegerAttr.get(ir.IntegerType.get_signless(64), number)
    return emit("arith.cmpi", [left, right], ir.IntegerType.get_signless(1), predicate=kind)


def size_of(tensor: ir.Value, dimension: int) -> ir.Value:
    index = ir.IndexType.get()
    return emit("tensor.dim", [tensor, integer(dimension, index)], index)


def bind_arguments(
    function: ir.Operation, contents: Mapping[int, Any], updates: Mapping[int, int] | None = None
) -> None:
    """Replaces arguments by their `contents`: buffers, which are borrowed and not copied.

    `updates` maps some of those arguments to the result that is their next value. Each such pair
    becomes a variable of the module.
    """
    body = function.regions[0].blocks[0]
    terminator = body.operations[-1]
    updates = updates or {}
    with function.context, function.location:
        for position in sorted(contents, reverse=True):
            argument = body.arguments[position]
            if position in updates:
                initial = _elements(contents[position], argument.type, f"state{position}")
                next_value = terminator.operands[updates[position]]
                _make_variable(function, argument, f"state{position}", initial, next_value)
            elif any(True for _ in argument.uses):
                value = _elements(contents[position], argument.type, f"weight{position}")
                with ir.InsertionPoint.at_block_begin(body):
                    constant = emit("arith.constant", [], argument.type, value=value)
                argument.replace_all_uses_with(constant)
            body.erase_argument(position)
        stored = set(updates.values())
        _set_results(function, [v for i, v in enumerate(terminator.operands) if i not in stored])


def set_names(function: ir.Operation, arguments: Sequence[str], results: Sequence[str]) -> None:
    """An empty name is none, and so is one that repeats or cannot be printed."""

    def attributes(names: Sequence[str]) -> ir.Attribute:
        firsts = [n if n.isprintable() and n not in names[:i] else "" for i, n in enumerate(names)]
        return ir.ArrayAttr.get(
            [ir.DictAttr.get({"rt.name": ir.StringAttr.get(n)} if n else {}) for n in firsts]
        )

    with function.context:
        function.attributes["arg_attrs"] = attributes(arguments)
        function.attributes["res_attrs"] = attributes(results)


def unsigned_results(function: ir.Operation) -> list[int]:
    """Their positions in a function of the torch dialect. Lowering forgets signs."""
    results = ir.TypeAttr(function.attributes["function_type"]).value.results
    return [i for i, type in enumerate(results) if ",ui" in str(type)]


def restore_unsigned(function: ir.Operation, positions: Sequence[int]) -> None:
    terminator = function.regions[0].blocks[0].operations[-1]
    results = list(terminator.operands)
    with function.context, function.location, ir.InsertionPoint(terminator):
        for position in positions:
            type = results[position].type
            element = ir.IntegerType.get_unsigned(type.element_type.width)
            unsigned = ir.RankedTensorType.get(type.shape, element)
            results[position] = emit("tensor.bitcast", [results[position]], unsigned)
        _set_results(function, results)


def _elements(buffer: Any, type: ir.RankedTensorType, name: str) -> ir.Attribute:
    count = math.prod(type.shape)
    if count == 0:
        return ir.Attribute.parse(f"dense<> : {type}")
    if count == 1 and not isinstance(type.element_type, ir.ComplexType):
        return ir.DenseElementsAttr.get(buffer, type=type.element_type, shape=type.shape)
    return ir.DenseResourceElementsAttr.get_from_buffer(buffer, name, type, _WEIGHT_ALIGNMENT)


def _make_variable(
    function: ir.Operation, argument: ir.Value, name: str, initial: ir.Attribute, update: ir.Value
) -> None:
    body = function.regions[0].blocks[0]
    symbol = {"global": ir.FlatSymbolRefAttr.get(name)}
    declaration = {
        "sym_name": ir.StringAttr.get(name),
        "sym_visibility": ir.StringAttr.get("private"),
        "type": ir.TypeAttr.get(argument.type),
        "is_mutable": ir.UnitAttr.get(),
        "value": initial,
    }
    ir.Operation.create("ml_program.global", attributes=declaration, ip=ir.InsertionPoint(function))
    with ir.InsertionPoint(body.operations[-1]):
        ir.Operation.create("ml_program.global_store", operands=[update], attributes=symbol)
    with ir.InsertionPoint.at_block_begin(body):
        argument.replace_all_uses_with(emit("ml_program.global_load", [], argument.type, **symbol))


def _set_results(function: ir.Operation, values: list[ir.Value]) -> None:
    terminator = function.regions[0].blocks[0].operations[-1]
    ir.Operation.create("func.return", operands=values, ip=ir.InsertionPoint(terminator))
    terminator.erase()
    update_type(function)
