"""One direction of an RNN, GRU or LSTM layer, as a loop over the sequence.

PyTorch unrolls such a layer, which fixes its length, and torch-mlir lacks most forms of ONNX's.
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass

from torch_mlir import ir

from .linalg_ops import product, with_shape
from .scalars import Scalar, elementwise
from .signature import compare, emit, integer, size_of
from .tensor_ops import empty, generic, part, with_part

Activation = Callable[[Scalar], Scalar]
_TRANSPOSED = (1, 0)


def sigmoid(x: Scalar) -> Scalar:
    return x.constant(1) / ((-x).apply("math.exp") + 1)


def tanh(x: Scalar) -> Scalar:
    return x.apply("math.tanh")


def relu(x: Scalar) -> Scalar:
    return x.apply("arith.maximumf", 0)


@dataclass(frozen=True)
class Cell:
    """Each weight and bias has a block of rows for each gate."""

    gates: str
    """Their order. "n" is the new state. A GRU also has "r" and "z", an LSTM "i", "f" and "o"."""
    activations: Sequence[Activation]
    """An RNN has one. The others have the gates' and the new state's, and an LSTM its output's."""
    input_weights: ir.Value
    state_weights: ir.Value
    input_bias: ir.Value | None = None
    state_bias: ir.Value | None = None
    resets_before_product: bool = False
    """Of a GRU."""
    forgets_as_it_learns: bool = False
    """Of an LSTM: "f" is one less "i"."""
    peepholes: ir.Value | None = None
    """Of an LSTM: the weights of its memory in the first three gates."""
    projection: ir.Value | None = None
    """Of an LSTM: a matrix that is applied to its output."""

    @property
    def width(self) -> int:
        return int(self.state_weights.type.shape[0]) // len(self.gates)

    def rows_of(self, gate: str) -> range:
        start = self.gates.index(gate) * self.width
        return range(start, start + self.width)


def run_over(
    cell: Cell,
    sequence: ir.Value,
    states: Sequence[ir.Value],
    reverse: bool,
    lengths: ir.Value | None = None,
) -> list[ir.Value]:
    """Gives the output of each step, and then the last states: the output, and an LSTM's memory.

    `sequence` is steps x batch x features. Past its length, an entry of the batch keeps its states
    and gives zeros.
    """
    index = ir.IndexType.get()
    batch = None if sequence.type.is_dynamic_dim(1) else sequence.type.shape[1]
    shapes = [[batch, cell.state_weights.type.shape[1]], [batch, cell.width]][: len(states)]
    states = [with_shape(state, shape) for state, shape in zip(states, shapes, strict=True)]
    # The inputs' share of the gates needs no state, so it is one product for all steps.
    from_inputs = _affine(sequence, cell.input_weights, cell.input_bias)
    outputs = empty([(sequence, 0), (sequence, 1), (states[0], 1)], sequence.type.element_type)

    count, zero, one = size_of(sequence, 0), integer(0, index), integer(1, index)
    types = [value.type for value in (outputs, *states)]
    loop = ir.Operation.create("scf.for", types, [zero, count, one, outputs, *states], regions=1)
    body = loop.regions[0].blocks.append(index, *types)
    with ir.InsertionPoint(body):
        step, outputs, *states = body.arguments
        if reverse:
            step = emit("arith.subi", [emit("arith.subi", [count, one], index), step], index)
        new = _STEPS[len(cell.gates)](cell, part(from_inputs, [step]), *states)
        output = new[0]
        if lengths is not None:
            output = _unless_ended(step, lengths, output, None)
            new = [_unless_ended(step, lengths, *pair) for pair in zip(new, states, strict=True)]
        ir.Operation.create("scf.yield", operands=[with_part(outputs, [step], output), *new])
    return list(loop.results)


def _affine(x: ir.Value, weights: ir.Value, bias: ir.Value | None) -> ir.Value:
    result = product(x, weights, _TRANSPOSED)
    return result if bias is None else elementwise(Scalar.__add__, result, bias)


def _gate(cell: Cell, name: str, activation: Activation, *terms: ir.Value) -> ir.Value:
    columns = [part(term, [None, cell.rows_of(name)]) for term in terms]
    return elementwise(lambda a, b: activation(a + b), *columns)


def _rnn_step(cell: Cell, from_input: ir.Value, state: ir.Value) -> list[ir.Value]:
    from_state = _affine(state, cell.state_weights, cell.state_bias)
    return [_gate(cell, "n", cell.activations[0], from_input, from_state)]


def _gru_step(cell: Cell, from_input: ir.Value, state: ir.Value) -> list[ir.Value]:
    opens, squashes = cell.activations
    from_state = _affine(state, cell.state_weights, cell.state_bias)
    reset, update = (_gate(cell, name, opens, from_input, from_state) for name in "rz")
    rows = cell.rows_of("n")
    if cell.resets_before_product:
        bias = None if cell.state_bias is None else part(cell.state_bias, [rows])
        kept = elementwise(Scalar.__mul__, reset, state)
        recalled = _affine(kept, part(cell.state_weights, [rows]), bias)
    else:
        recalled = elementwise(Scalar.__mul__, reset, part(from_state, [None, rows]))

    def blend(z: Scalar, old: Scalar, x: Scalar, r: Scalar) -> Scalar:
        return (-z + 1) * squashes(x + r) + z * old

    return [elementwise(blend, update, state, part(from_input, [None, rows]), recalled)]


def _lstm_step(
    cell: Cell, from_input: ir.Value, state: ir.Value, memory: ir.Value
) -> list[ir.Value]:
    opens, squashes, shows = cell.activations
    from_state = _affine(state, cell.state_weights, cell.state_bias)

    def gate(name: str, seen: ir.Value) -> ir.Value:
        if cell.peepholes is None:
            return _gate(cell, name, opens, from_input, from_state)
        total = _gate(cell, name, lambda x: x, from_input, from_state)
        weights = part(cell.peepholes, [cell.rows_of(name)])
        return elementwise(lambda x, c, p: opens(x + p * c), total, seen, weights)

    learn = gate("i", memory)
    keep = elementwise(lambda i: -i + 1, learn) if cell.forgets_as_it_learns else gate("f", memory)
    new = _gate(cell, "n", squashes, from_input, from_state)
    memory = elementwise(lambda f, c, i, n: f * c + i * n, keep, memory, learn, new)
    output = elementwise(lambda o, c: o * shows(c), gate("o", memory), memory)
    return [output if cell.projection is None else _affine(output, cell.projection, None), memory]


_STEPS: dict[int, Callable[..., list[ir.Value]]] = {1: _rnn_step, 3: _gru_step, 4: _lstm_step}
"""By the number of gates."""


def _unless_ended(
    step: ir.Value, lengths: ir.Value, new: ir.Value, old: ir.Value | None
) -> ir.Value:
    """`new` in the rows whose sequence goes on, and `old` or zeros in the others."""
    element = new.type.element_type

    def choose(length: ir.Value, fresh: ir.Value, stale: ir.Value, _: ir.Value) -> ir.Value:
        goes_on = compare("slt", step, emit("arith.index_cast", [length], step.type))
        stale = Scalar(fresh).constant(0).value if old is None else stale
        return emit("arith.select", [goes_on, fresh, stale], element)

    operands = [lengths, new, new if old is None else old]
    return generic(operands, empty([(new, 0), (new, 1)], element), [[0], *[[0, 1]] * 3], choose)
