"""Keeps the layers of `nn.RNN`, `nn.GRU` and `nn.LSTM` from being unrolled while they are traced.

Each direction of a layer becomes one op of ours, which is then written as a loop.
"""

import contextlib
import functools
import warnings
from collections.abc import Iterator, Sequence
from typing import Any

import torch
from torch import Tensor, fx
from torch.overrides import TorchFunctionMode
from torch_mlir import ir

from .._importer.recurrence import Cell, relu, run_over, sigmoid, tanh
from .direct import Resolve, operand_of
from .nodes import aten

# By the name of PyTorch's op: the order of the gates, and the activations.
_KINDS = {
    "rnn_tanh": ("n", [tanh]),
    "rnn_relu": ("n", [relu]),
    "gru": ("rzn", [sigmoid, tanh]),
    "lstm": ("ifno", [sigmoid, tanh, tanh]),
}

_LIBRARY = torch.library.Library("libruntime", "DEF")
_LIBRARY.define(
    "recur(str kind, Tensor sequence, Tensor[] states, Tensor[] weights, bool has_biases,"
    " bool reverse) -> (Tensor, Tensor, Tensor)"
)
RECUR = torch.ops.libruntime.recur.default
"""Gives each step's output, the last one, and the last of the `states`."""


def _fake_results(_: str, sequence: Tensor, states: list[Tensor], *__: Any) -> tuple[Tensor, ...]:
    outputs = sequence.new_empty(*sequence.shape[:2], states[0].shape[-1])
    return outputs, *(state.new_empty(state.shape) for state in (states[0], states[-1]))


torch.library.register_fake(RECUR, _fake_results, lib=_LIBRARY)


def _layers(
    kind: str,
    sequence: Tensor,
    start: Any,
    weights: Sequence[Tensor],
    has_biases: bool,
    layers: int,
    dropout: float,
    train: bool,
    bidirectional: bool,
    batch_first: bool,
) -> tuple[Tensor, ...]:
    starts = list(start) if kind == "lstm" else [start]
    directions = 2 if bidirectional else 1
    each = len(weights) // (layers * directions)
    sequence = sequence.transpose(0, 1) if batch_first else sequence
    ends = []
    for layer in range(layers):
        if layer > 0 and train and dropout:
            sequence = torch.dropout(sequence, dropout, train)
        outputs = []
        for direction in range(directions):
            i = layer * directions + direction
            states, own = [s[i] for s in starts], list(weights[i * each : (i + 1) * each])
            output, *end = RECUR(kind, sequence, states, own, has_biases, direction == 1)
            outputs.append(output)
            ends.append(end)
        sequence = torch.cat(outputs, 2)
    last = [torch.stack([end[i] for end in ends]) for i in range(len(starts))]
    return sequence.transpose(0, 1) if batch_first else sequence, *last


DECOMPOSITIONS = {getattr(aten, kind).input: functools.partial(_layers, kind) for kind in _KINDS}
"""For a program that its user has exported."""


class _Substitution(TorchFunctionMode):
    def __torch_function__(self, func: Any, _: Any, args: Any = (), kwargs: Any = None) -> Any:
        kind = next((kind for kind in _KINDS if func is getattr(torch, kind)), None)
        # The overload for packed sequences has its weights in this place.
        if kind and not kwargs and isinstance(args[3], bool):
            return _layers(kind, *args)
        return func(*args, **(kwargs or {}))


@contextlib.contextmanager
def kept_as_loops() -> Iterator[None]:
    with _Substitution(), warnings.catch_warnings():
        # PyTorch warns of what its own layers do.
        warnings.filterwarnings("ignore", r"The tensor attributes? \S*_flat_weights")
        yield


def write_recurrence(node: fx.Node, resolve: Resolve) -> list[ir.Value]:
    """The results of a call of RECUR, as builtin tensors."""
    args: Any = fx.map_arg(node.args, lambda tensor: operand_of(tensor, resolve))
    kind, sequence, states, weights, has_biases, reverse = args
    input_weights, state_weights, *others = weights
    input_bias, state_bias = (others.pop(0), others.pop(0)) if has_biases else (None, None)
    gates, activations = _KINDS[kind]
    cell = Cell(
        gates,
        activations,
        input_weights,
        state_weights,
        input_bias,
        state_bias,
        projection=others[0] if others else None,
    )
    outputs, *ends = run_over(cell, sequence, states, reverse)
    return [outputs, ends[0], ends[-1]]
