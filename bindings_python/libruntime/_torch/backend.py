"""The backend of `torch.compile(model, backend="libruntime")`."""

import functools
from collections.abc import Callable, Mapping, Sequence
from typing import Any

import torch
from torch import fx
from torch._dynamo.backends.common import aot_autograd
from torch._dynamo.exc import TorchDynamoException
from torch._functorch import config as autograd_config
from torch._functorch.aot_autograd import make_boxed_func
from torch._functorch.partitioners import min_cut_rematerialization_partition
from torch._guards import TracingContext

from .._errors import Code, Error
from .._foreign import as_errors, compile_seconds
from .._importer.failure import Failure, require
from .._report import reported, warn
from .nodes import describe, results_of, value_of
from .split import with_core_compiled

_DECLINED = (Code.COMPILE, Code.COMPILER_CRASH)


def compile_graph(
    graph: fx.GraphModule,
    examples: Sequence[Any],
    *,
    options: Mapping[str, Any] | None = None,
    mode: str | None = None,
    name: str | None = None,
) -> Callable[..., Any]:
    """`options` are those of `libruntime.compile`. `mode` tunes PyTorch's own backend, not this."""
    with as_errors():
        require("torch.compile", "torch", "torch_mlir")
    from . import decompositions

    defaults = {"threads": torch.get_num_threads(), "source_name": name or "the model"}
    tracer = aot_autograd(
        fw_compiler=functools.partial(_compile_forward, options=defaults | dict(options or {})),
        bw_compiler=lambda backward, _: make_boxed_func(backward.forward),
        partition_fn=min_cut_rematerialization_partition,
        decompositions=decompositions.for_compile(),
    )
    try:
        # With gradients on, the forward pass saves nothing: a backward pass, if one ever comes,
        # computes what it needs again. So forgetting `torch.no_grad()` costs a call nothing.
        with reported() as report, autograd_config.patch(activation_memory_budget=0.0):
            report.step("tracing")
            compiled = tracer(graph, examples)
    except TorchDynamoException:
        raise
    except Exception as error:
        _warn_of_eager(error)
        return graph.forward

    def run(*args: Any) -> Any:
        # Weights are compiled in at a call, which has had no effect yet if that fails.
        nonlocal compiled
        try:
            return compiled(*args)
        except Error as error:
            if error.code not in _DECLINED:
                raise
            _warn_of_eager(error)
        compiled = graph.forward
        return compiled(*args)

    return run


def _warn_of_eager(error: Exception) -> None:
    reason = str(error) if isinstance(error, Failure | Error) else repr(error)
    warn(f"libruntime leaves a graph to run eagerly: {reason}")


def _compile_forward(graph: fx.GraphModule, _: Any, options: Mapping[str, Any]) -> Any:
    from .compiled_graph import CompiledGraph
    from .to_linalg import to_linalg

    for node in graph.graph.nodes:
        _check_node(node)

    def compile_core(core: fx.GraphModule) -> Callable[..., list[torch.Tensor]]:
        result_types = [value_of(result).dtype for result in results_of(core.graph)]
        with reported() as report:
            report.step("torch-mlir")
            module, constants = to_linalg(core, compile_seconds(options))
        return CompiledGraph(module, constants, _weights_of(core), result_types, options).run

    return make_boxed_func(with_core_compiled(graph, compile_core).forward)


def _check_node(node: fx.Node) -> None:
    value = value_of(node)
    if isinstance(value, torch.Tensor):
        if value.device.type != "cpu":
            raise Failure(f"{describe(node)}: a tensor is on {value.device}, not on the CPU")
        if value.layout != torch.strided:
            raise Failure(f"{describe(node)}: a tensor's layout is {value.layout}")
    is_random = torch.Tag.nondeterministic_seeded in getattr(node.target, "tags", ())
    if is_random and "scaled_dot_product" not in str(node.target):
        raise Failure(f"{describe(node)}: it draws from PyTorch's random numbers")


def _weights_of(graph: fx.GraphModule) -> list[int]:
    """The arguments that are parameters or buffers, unless the graph itself writes them."""
    facts = TracingContext.get().fw_metadata
    if not facts:
        return []
    arguments = graph.graph.find_nodes(op="placeholder")
    return [
        position
        for position in facts.static_input_indices
        if position not in facts.mutated_inp_runtime_indices
        and isinstance(value_of(arguments[position]), torch.Tensor)
        and all(isinstance(size, int) for size in value_of(arguments[position]).shape)
    ]
