"""Facts about the nodes of an FX graph, and a way to add nodes. None of it adds a guard."""

import operator
import re
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import sympy
import torch
from torch import fx
from torch._ops import OpOverload
from torch._subclasses.fake_tensor import FakeTensor

aten = torch.ops.aten
VIEWS = (aten.view.default, aten._unsafe_view.default, aten.reshape.default)

_TORCH_FOLDER = str(Path(torch.__file__).parent)


def value_of(node: Any) -> Any:
    """The fake tensor or symbolic number that a node stands for. Anything else is itself."""
    return node.meta.get("val") if isinstance(node, fx.Node) else node


def expression_of(size: int | torch.SymInt) -> sympy.Expr:
    return size.node.expr if isinstance(size, torch.SymInt) else sympy.Integer(size)


def shape_of(node: fx.Node) -> list[sympy.Expr]:
    return [expression_of(size) for size in value_of(node).shape]


def is_call(node: Any, *targets: Any) -> bool:
    return isinstance(node, fx.Node) and node.op == "call_function" and node.target in targets


def is_view(node: fx.Node) -> bool:
    if is_call(node, operator.getitem):
        return is_view(node.all_input_nodes[0])
    return isinstance(node.target, OpOverload) and node.target.is_view


def results_of(graph: fx.Graph) -> Sequence[Any]:
    results: Any = graph.output_node().args[0]
    return list(results)


def replace(node: fx.Node, new: Any) -> None:
    """`new` is a node, one node for each result, or None to keep the old one."""
    if new is None:
        return
    if isinstance(new, fx.Node):
        node.replace_all_uses_with(new)
    for item in list(node.users):
        replace(item, new[item.args[1]])
    node.graph.erase_node(node)


def describe(node: fx.Node) -> str:
    """The op as it was before any decomposition, after the user's line: "net.py:12: aten.sort"."""
    op = node.meta.get("original_aten") or node.target
    name = str(op.overloadpacket) if isinstance(op, OpOverload) else getattr(op, "__name__", op)
    frames = re.findall(r'File "([^"]+)", line (\d+)', node.meta.get("stack_trace") or "")
    lines = [f"{Path(f).name}:{n}: " for f, n in frames if not f.startswith(_TORCH_FOLDER)]
    return f"{lines[-1] if lines else ''}{name}"


class Builder:
    """Adds calls before a node, which they take their source line from."""

    def __init__(self, origin: fx.Node) -> None:
        self.origin = origin

    def __call__(self, target: Any, *args: Any, **kwargs: Any) -> fx.Node:
        graph = self.origin.graph
        with graph.inserting_before(self.origin):
            node = graph.call_function(target, args, kwargs)
        fake_args, fake_kwargs = fx.map_arg((args, kwargs), value_of)
        fakes = (value_of(other) for other in graph.nodes)
        mode = next(fake.fake_mode for fake in fakes if isinstance(fake, FakeTensor))
        with mode, torch.no_grad():
            node.meta["val"] = target(*fake_args, **fake_kwargs)
        node.meta["stack_trace"] = self.origin.meta.get("stack_trace")
        node.meta["original_aten"] = self.origin.meta.get("original_aten") or self.origin.target
        return node

    def size(self, tensor: fx.Node, dimension: int) -> int | fx.Node:
        size = shape_of(tensor)[dimension]
        rank = value_of(tensor).ndim
        return int(size) if size.is_Integer else self(aten.sym_size.int, tensor, dimension % rank)

    def cast(self, tensor: fx.Node, dtype: torch.dtype) -> fx.Node:
        if value_of(tensor).dtype == dtype:
            return tensor
        return self(torch.ops.prims.convert_element_type.default, tensor, dtype)

    def shaped(self, shape: Sequence[Any], target: Any, *args: Any) -> fx.Node:
        """For an op whose fake value, computed the usual way, would add guards on strides."""
        node = self(lambda like, *_: like.new_empty(shape), *args)
        node.target = target
        return node

    def product(self, left: fx.Node, right: fx.Node) -> fx.Node:
        shape = (*value_of(left).shape[:-1], value_of(right).shape[-1])
        return self.shaped(shape, aten.matmul.default, left, right)
