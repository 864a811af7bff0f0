"""ONNX's RNN, GRU and LSTM, with all their attributes."""

from collections.abc import Callable, Iterator
from typing import Any

from onnx import NodeProto, TypeProto
from torch_mlir import ir

from .linalg_ops import to_builtin
from .onnx_graph import attributes_of
from .recurrence import Activation, Cell, relu, run_over, sigmoid, tanh
from .scalars import Scalar
from .tensor_ops import empty, filled, part, stacked, transposed

_GATES = {"RNN": "n", "GRU": "zrn", "LSTM": "iofn"}
_USUAL_ACTIVATIONS = {
    "RNN": [b"Tanh"],
    "GRU": [b"Sigmoid", b"Tanh"],
    "LSTM": [b"Sigmoid", b"Tanh", b"Tanh"],
}
_BACKWARDS = {b"forward": [False], b"reverse": [True], b"bidirectional": [False, True]}
_INPUTS = 8


def _softplus(x: Scalar) -> Scalar:
    return relu(x) + (-x.apply("math.absf")).apply("math.exp").apply("math.log1p")


# With the defaults of alpha and beta, for those that take them.
_ACTIVATIONS: dict[str, tuple[Callable[..., Scalar], list[float]]] = {
    "affine": (lambda x, a, b: x * a + b, [1, 0]),
    "elu": (lambda x, a: x.if_below(0, x.apply("math.expm1") * a, x), [1]),
    "hardsigmoid": (lambda x, a, b: (x * a + b).clamped(0, 1), [0.2, 0.5]),
    "leakyrelu": (lambda x, a: x.if_below(0, x * a, x), [0.01]),
    "relu": (relu, []),
    "scaledtanh": (lambda x, a, b: tanh(x * b) * a, [1, 1]),
    "sigmoid": (sigmoid, []),
    "softplus": (_softplus, []),
    "softsign": (lambda x: x / (x.apply("math.absf") + 1), []),
    "tanh": (tanh, []),
    "thresholdedrelu": (lambda x, a: x.constant(a).if_below(x, x, 0), [1]),
}


def is_candidate(node: NodeProto, type_of: Callable[[str], TypeProto]) -> bool:
    if node.domain or node.op_type not in _GATES:
        return False
    return all(dim.HasField("dim_value") for dim in type_of(node.input[2]).tensor_type.shape.dim)


def write_directly(
    node: NodeProto, type_of: Callable[[str], TypeProto], value_of: Callable[[str], ir.Value]
) -> list[ir.Value]:
    """The node's outputs as builtin tensors."""
    attributes = attributes_of(node)
    names = [*node.input, *[""] * (_INPUTS - len(node.input))]
    inputs: list[Any] = [to_builtin(value_of(name)) if name else None for name in names]
    sequence, input_weights, state_weights, biases, lengths, *starts, peepholes = inputs
    starts = starts[: 2 if node.op_type == "LSTM" else 1]
    batch_first = attributes.get("layout", 0)
    if batch_first:
        sequence = transposed(sequence, [1, 0, 2])

    directions = _BACKWARDS.get(attributes.get("direction", b"forward"), [])
    count, rows, width = state_weights.type.shape
    if count != len(directions) or rows != width * len(_GATES[node.op_type]):
        raise ValueError("the shape of its weights does not suit its direction and its gates")
    activations = _activations(node.op_type, attributes, count)
    zeros = filled(empty([(sequence, 1), width], sequence.type.element_type), 0.0)
    runs = []
    for d, backwards in enumerate(directions):
        cell = Cell(
            _GATES[node.op_type],
            activations[d],
            part(input_weights, [d]),
            part(state_weights, [d]),
            None if biases is None else part(biases, [d, range(rows)]),
            None if biases is None else part(biases, [d, range(rows, 2 * rows)]),
            resets_before_product=not attributes.get("linear_before_reset"),
            forgets_as_it_learns=bool(attributes.get("input_forget")),
            peepholes=None if peepholes is None else part(peepholes, [d]),
        )
        position = [None, d] if batch_first else [d]
        states = [zeros if start is None else part(start, position) for start in starts]
        runs.append(run_over(cell, sequence, states, backwards, lengths))

    outputs, *ends = zip(*runs, strict=True)
    whole = stacked(outputs, 1)
    return [
        transposed(whole, [2, 0, 1, 3]) if batch_first else whole,
        *(stacked(end, 1 if batch_first else 0) for end in ends),
    ]


def _activations(op: str, attributes: dict[str, Any], directions: int) -> list[list[Activation]]:
    each = len(_USUAL_ACTIVATIONS[op])
    names = attributes.get("activations") or _USUAL_ACTIVATIONS[op] * directions
    if len(names) < each * directions:
        raise ValueError(f"it has {len(names)} activations, and needs {each * directions}")
    parameters = [iter(attributes.get(f"activation_{name}", [])) for name in ("alpha", "beta")]
    # The clip is for the gates, and not for an LSTM's memory on its way out.
    made = [
        _activation(name.decode(), parameters, attributes.get("clip") if i % each < 2 else None)
        for i, name in enumerate(names)
    ]
    return [made[d * each : (d + 1) * each] for d in range(directions)]


def _activation(name: str, parameters: list[Iterator[float]], clip: float | None) -> Activation:
    if name.lower() not in _ACTIVATIONS:
        raise ValueError(f"the activation '{name}' is not known")
    formula, defaults = _ACTIVATIONS[name.lower()]
    taken = [next(values, default) for values, default in zip(parameters, defaults, strict=False)]
    return lambda x: formula(x if clip is None else x.clamped(-clip, clip), *taken)
