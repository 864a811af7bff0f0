"""From a functional ATen graph to one linalg function."""

import ctypes
import functools
import operator
from typing import Any

import torch
from torch import fx
from torch._ops import HigherOrderOperator, OpOverload
from torch._subclasses.fake_tensor import unset_fake_temporarily
from torch_mlir import ir
from torch_mlir.extras.fx_importer import FxImporter, GraphNodeImporter

from .._importer import lowering
from .._importer.failure import Failure
from .._importer.linalg_ops import from_builtin
from .._importer.nans import keep_nans
from .direct import write_directly
from .narrow_types import widen
from .nodes import Builder, aten, describe, expression_of, value_of
from .recurrent import RECUR, write_recurrence
from .repairs import repair
from .rewrites import simplify


def to_linalg(graph: fx.GraphModule, seconds: float) -> tuple[ir.Module, dict[int, torch.Tensor]]:
    """@main, and the graph's own constants, by their place after its other arguments."""
    constants = _lift_constants(graph)
    _share_sizes(graph.graph)
    repair(graph.graph)
    simplify(graph.graph)
    widen(graph.graph)
    graph.graph.eliminate_dead_code()
    with lowering.new_context() as context, lowering.place("the model"), unset_fake_temporarily():
        importer = FxImporter(context=context, graph_node_importer_cls=_NodeImporter)
        try:
            function = importer.import_graph_module(graph).operation
        except Failure:
            raise
        except Exception as error:
            raise Failure(f"torch-mlir cannot import the graph: {_summary(error)}") from error
        # PyTorch has made every broadcast explicit, so no dynamic size needs a test for 1.
        function.attributes["torch.assume_strict_symbolic_shapes"] = ir.UnitAttr.get()
        function.location = ir.Location.current
    module = lowering.lower(importer.module, lowering.FROM_FX, seconds)
    keep_nans(module)
    return module, constants


def main_of(module: ir.Module) -> ir.Operation:
    return ir.SymbolTable(module.operation)["main"].operation


def memory_of(tensor: torch.Tensor) -> Any:
    """The tensor's elements as a buffer, with no copy if it is contiguous.

    Unlike `numpy()`, this takes any type, and does not count as a write.
    """
    tensor = tensor.detach().cpu().resolve_conj().resolve_neg().contiguous()
    memory: Any = (ctypes.c_uint8 * tensor.nbytes).from_address(tensor.const_data_ptr())
    memory.owner = tensor
    return memory


def _lift_constants(module: fx.GraphModule) -> dict[int, torch.Tensor]:
    graph = module.graph
    constants = {}
    for node in graph.find_nodes(op="get_attr"):
        tensor = operator.attrgetter(node.target)(module)
        if isinstance(tensor, torch.Tensor):
            constants[len(graph.find_nodes(op="placeholder"))] = tensor
            with graph.inserting_before(next(n for n in graph.nodes if n.op != "placeholder")):
                argument = graph.placeholder(f"constant{len(constants)}")
            argument.meta["val"] = value_of(node)
            node.replace_all_uses_with(argument)
            graph.erase_node(node)
    return constants


def _share_sizes(graph: fx.Graph) -> None:
    """Reads each size from the first argument that has it, so that equal sizes are one value."""
    sources: dict[Any, tuple[fx.Node, int]] = {}
    for argument in graph.find_nodes(op="placeholder"):
        if isinstance(value_of(argument), torch.Tensor):
            for dimension, size in enumerate(value_of(argument).shape):
                sources.setdefault(expression_of(size), (argument, dimension))
    first = next(node for node in graph.nodes if node.op != "placeholder")
    read = functools.cache(lambda size: Builder(first)(aten.sym_size.int, *sources[size]))
    for node in list(graph.nodes):
        if isinstance(value_of(node), torch.SymInt):
            size = expression_of(value_of(node))
            if size.free_symbols and size in sources:
                node.replace_all_uses_with(read(size))


def _summary(error: Exception) -> str:
    return (str(error).strip() or type(error).__name__).splitlines()[0][:200]


class _NodeImporter(GraphNodeImporter):
    """Gives each op and each failure the name that its user knows."""

    def import_nodes(self, nodes: Any, **options: Any) -> None:
        current = None

        def tracked() -> Any:
            nonlocal current
            for node in nodes:
                current = node
                yield node

        try:
            super().import_nodes(tracked(), **options)
        except Failure:
            raise
        except Exception as error:
            assert current
            raise Failure(
                f"{describe(current)}: torch-mlir cannot import it: {_summary(error)}"
            ) from error

    def _import_torch_op_overload(
        self, _: ir.Location, node: fx.Node, concrete_target: OpOverload | None = None
    ) -> None:
        with lowering.place(describe(node)) as location:
            if node.target is RECUR:
                self._multi_result_nodes.add(node)
                for i, result in enumerate(write_recurrence(node, self.resolve_node_value)):
                    type = self._cc.value_info_to_type(value_of(node)[i])
                    self.bind_node_value(node, from_builtin(result, type), i)
                return
            if isinstance(value_of(node), torch.Tensor):
                type = self._cc.node_val_to_type(node)
                if result := write_directly(node, self.resolve_node_value, type):
                    self.bind_node_value(node, result)
                    return
            super()._import_torch_op_overload(location, node, concrete_target)

    def _import_hop(self, location: ir.Location, node: fx.Node, op: HigherOrderOperator) -> None:
        # It hides the op that matters: one of the user's own, which writes to an argument.
        if op.name().startswith(("auto_functionalized", "with_effects")):
            inner = next(arg for arg in node.args if isinstance(arg, OpOverload))
            raise Failure(f"torch-mlir cannot lower {inner.overloadpacket}")
        super()._import_hop(location, node, op)
