"""Splits a graph into the part to compile and the little that must stay in PyTorch.

Compiled code gives new, row-major tensors. PyTorch expects a result that is a view to share its
base's memory, and every result to have the strides that it had in tracing.
"""

import operator
from collections.abc import Callable
from typing import Any

import torch
from torch import fx

from .nodes import Builder, aten, is_view, results_of, value_of

Compile = Callable[[fx.GraphModule], Callable[..., list[torch.Tensor]]]


def with_core_compiled(module: fx.GraphModule, compile: Compile) -> fx.GraphModule:
    """`compile` gets a graph with the same arguments, whose results are all dense tensors."""
    outer = fx.Graph()
    arguments = module.graph.find_nodes(op="placeholder")
    copies = {node: outer.placeholder(node.name) for node in arguments}
    core_call = outer.call_function(_no_results, tuple(copies.values()))
    core_results: list[tuple[fx.Node, list[int]]] = []

    def in_outer(node: fx.Node) -> fx.Node:
        if node in copies:
            return copies[node]
        if is_view(node) or not isinstance(value_of(node), torch.Tensor):
            copy = outer.node_copy(node, in_outer)
        else:
            order = _memory_order(value_of(node))
            copy = outer.call_function(operator.getitem, (core_call, len(core_results)))
            core_results.append((node, order))
            if order != sorted(order):
                inverse = [order.index(dimension) for dimension in range(len(order))]
                copy = outer.call_function(torch.permute, (copy, inverse))
        copies[node] = copy
        return copy

    outer.output(fx.map_arg(results_of(module.graph), in_outer))
    if core_results:
        core_call.target = compile(_core(module, core_results))
    return fx.GraphModule(module, outer)


def _no_results(*_: Any) -> list[torch.Tensor]:
    return []


def _memory_order(tensor: torch.Tensor) -> list[int]:
    """Its dimensions from the outermost in memory to the innermost."""
    strides = [s.node.hint if isinstance(s, torch.SymInt) else s for s in tensor.stride()]
    if None in strides:
        return list(range(tensor.ndim))
    # The stride of a dimension of size 1 means nothing, so such a one stays where it is.
    moving = [d for d, size in enumerate(tensor.shape) if not (isinstance(size, int) and size == 1)]
    ordered = iter(sorted(moving, key=lambda dimension: -strides[dimension]))
    return [next(ordered) if d in moving else d for d in range(tensor.ndim)]


def _core(module: fx.GraphModule, results: list[tuple[fx.Node, list[int]]]) -> fx.GraphModule:
    graph = fx.Graph()
    copies: dict[fx.Node, fx.Node] = {}
    graph.graph_copy(module.graph, copies)
    outputs = []
    for node, order in results:
        output = copies[node]
        if order != sorted(order):
            permuted = Builder(output)(aten.permute.default, output, order)
            output.append(permuted)
            output = permuted
        outputs.append(output)
    graph.output(tuple(outputs))
    return fx.GraphModule(module, graph)
