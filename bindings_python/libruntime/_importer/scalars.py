"""Elementwise ops on float tensors, written as Python formulas."""

from collections.abc import Callable

from torch_mlir import ir

from .signature import emit
from .tensor_ops import empty, generic

_ORDERED_LESS = 4  # arith.cmpf's predicate


class Scalar:
    """A float in the body of a linalg op. Arithmetic on it writes ops."""

    def __init__(self, value: ir.Value) -> None:
        self.value = value

    def apply(self, op: str, *others: "Operand") -> "Scalar":
        return Scalar(emit(op, [self.value, *map(self._value_of, others)], self.value.type))

    def __add__(self, other: "Operand") -> "Scalar":
        return self.apply("arith.addf", other)

    def __sub__(self, other: "Operand") -> "Scalar":
        return self.apply("arith.subf", other)

    def __mul__(self, other: "Operand") -> "Scalar":
        return self.apply("arith.mulf", other)

    def __truediv__(self, other: "Operand") -> "Scalar":
        return self.apply("arith.divf", other)

    def __neg__(self) -> "Scalar":
        return self.apply("arith.negf")

    def constant(self, number: float) -> "Scalar":
        """Of this one's type."""
        type = self.value.type
        return Scalar(emit("arith.constant", [], type, value=ir.FloatAttr.get(type, number)))

    def clamped(self, low: float, high: float) -> "Scalar":
        return self.apply("arith.maximumf", low).apply("arith.minimumf", high)

    def if_below(self, bound: "Operand", then: "Operand", otherwise: "Operand") -> "Scalar":
        predicate = ir.IntegerAttr.get(ir.IntegerType.get_signless(64), _ORDERED_LESS)
        compared = [self.value, self._value_of(bound)]
        below = emit("arith.cmpf", compared, ir.IntegerType.get_signless(1), predicate=predicate)
        choices = map(self._value_of, (then, otherwise))
        return Scalar(emit("arith.select", [below, *choices], self.value.type))

    def _value_of(self, operand: "Operand") -> ir.Value:
        return (operand if isinstance(operand, Scalar) else self.constant(operand)).value


Operand = Scalar | float


def elementwise(formula: Callable[..., Scalar], *tensors: ir.Value) -> ir.Value:
    """The result is like the first tensor. The others may lack leading dimensions.

    Floats narrower than f32 are computed as f32.
    """
    first, rank = tensors[0], tensors[0].type.rank
    element = first.type.element_type
    wide = element if element.width >= 32 else ir.F32Type.get()

    def body(*values: ir.Value) -> ir.Value:
        widened = (x if element == wide else emit("arith.extf", [x], wide) for x in values[:-1])
        result = formula(*map(Scalar, widened)).value
        return result if element == wide else emit("arith.truncf", [result], element)

    indices = [range(rank - tensor.type.rank, rank) for tensor in (*tensors, first)]
    return generic(tensors, empty([(first, d) for d in range(rank)], element), indices, body)
