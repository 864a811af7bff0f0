"""Makes torch-mlir's maxima and minima keep a NaN, as those of PyTorch and ONNX do.

It writes them as a comparison and a select in one body, which drops a NaN. A model's own `where`
is never mistaken for one, since its comparison is another linalg op.
"""

from torch_mlir import ir

from .signature import emit

# The values of arith.cmpf's predicates.
_OGT, _OLT, _ORD, _UGT, _ULT = 2, 4, 7, 9, 11
# By the predicate, and by whether the select's values are in the comparison's order.
_EXTREMA = {
    (_OGT, True): "arith.maximumf",
    (_OLT, True): "arith.minimumf",
    (_ULT, False): "arith.maximumf",
    (_UGT, False): "arith.minimumf",
}
_OR_UNORDERED = {_OGT: _UGT, _OLT: _ULT}


def keep_nans(module: ir.Module) -> None:
    selects = []

    def collect(op: ir.Operation) -> ir.WalkResult:
        if op.name == "arith.select" and op.parent.name == "linalg.generic":
            selects.append(op)
        return ir.WalkResult.ADVANCE

    module.operation.walk(collect)
    for select in selects:
        comparison = select.operands[0].owner
        if not isinstance(comparison, ir.Block) and comparison.operation.name == "arith.cmpf":
            with module.context, select.location, ir.InsertionPoint(select):
                _repair(select, comparison.operation)


def _repair(select: ir.Operation, comparison: ir.Operation) -> None:
    predicate = ir.IntegerAttr(comparison.attributes["predicate"]).value
    compared, chosen = list(comparison.operands), list(select.operands)[1:]
    if chosen in (compared, compared[::-1]):
        extremum = _EXTREMA.get((predicate, chosen == compared))
        if extremum and not _only_saturates(select.parent):
            select.result.replace_all_uses_with(emit(extremum, compared, select.result.type))
    elif predicate in _OR_UNORDERED and _tracks_an_index(select.parent, compared):
        new, best = compared
        wins = [_compare(_OR_UNORDERED[predicate], new, best), _compare(_ORD, best, best)]
        select.operands[0] = emit("arith.andi", wins, comparison.result.type)


def _body(op: ir.Operation) -> list[ir.OpView]:
    return list(op.regions[0].blocks[0].operations) if op.name == "linalg.generic" else []


def _tracks_an_index(generic: ir.Operation, compared: list[ir.Value]) -> bool:
    return len(generic.results) == 2 and any(
        op.operation.name in _EXTREMA.values() and list(op.operands) == compared
        for op in _body(generic)
    )


def _only_saturates(op: ir.Operation) -> bool:
    """Whether the result only becomes an integer, as in quantizing. No integer can hold a NaN."""
    for use in (use for result in op.results for use in result.uses):
        user = use.owner.operation
        names = {inner.operation.name for inner in _body(user)}
        passes_on = user.name == "tensor.cast" or {"arith.cmpf", "arith.select"} <= names
        if not (names & {"arith.fptosi", "arith.fptoui"} or (passes_on and _only_saturates(user))):
            return False
    return True


def _compare(predicate: int, left: ir.Value, right: ir.Value) -> ir.Value:
    kind = ir.IntegerAttr.get(ir.IntegerType.get_signless(64), predicate)
    return emit("arith.cmpf", [left, right], ir.IntegerType.get_signless(1), predicate=kind)
