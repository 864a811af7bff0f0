"""Exports a whole model, with its weights, as one linalg function."""

import copy
import re
from collections.abc import Mapping
from typing import IO, Any

import torch
from torch import fx
from torch.export import ExportedProgram
from torch.export.graph_signature import ConstantArgument, InputKind, OutputKind
from torch.fx.experimental import _config as shape_config

from .._importer import signature
from .._importer.failure import Failure
from .._report import warn
from . import decompositions, recurrent
from .nodes import results_of, value_of
from .size_checks import check_sizes
from .to_linalg import main_of, memory_of, to_linalg

_STATE_UPDATES = (OutputKind.BUFFER_MUTATION, OutputKind.PARAMETER_MUTATION)


class _Function(torch.nn.Module):
    def __init__(self, function: Any) -> None:
        super().__init__()
        self.forward = function


def trace(model: Any, args: Any, kwargs: Mapping[str, Any] | None, shapes: Any) -> ExportedProgram:
    """The model as a functional graph of simple ops."""
    # Being oblivious lets a size that is 0 or 1 in the examples be dynamic. But where an op asks
    # whether a size is 1, as many do of their strides, only PyTorch's usual way ignores the answer.
    problems = []
    for oblivious in (True, False):
        try:
            with torch.no_grad(), shape_config.patch(backed_size_oblivious=oblivious):
                program = _with_keywords_unnested(_exported(model, args, kwargs, shapes))
                is_training = _uses_training_mode(program)
                program = program.run_decompositions(decompositions.for_export())
        except Exception as error:
            problems.append(error)
            if "Constraints violated" not in str(error):
                break
        else:
            if is_training:
                warn("the model has dropout or batch norm in training mode: did you forget eval()?")
            return program
    raise Failure(f"PyTorch cannot export the model: {_explain(problems[-1])}") from problems[-1]


def _explain(error: Exception) -> str:
    found = re.match(r"Found <class '(.*?)'> in output, which is not a known type", str(error))
    if not found:
        return str(error)
    is_cache = found[1].startswith("transformers.") and "Cache" in found[1]
    advice = "Pass use_cache=False, or return" if is_cache else "Return"
    return f"a result has the type {found[1]}. {advice} that object's tensors in its place."


def _exported(model: Any, args: Any, kwargs: Mapping[str, Any] | None, shapes: Any) -> Any:
    if isinstance(model, ExportedProgram):
        return model
    module = model if isinstance(model, torch.nn.Module) else _Function(model)
    args = tuple(args) if isinstance(args, tuple | list) else (args,)
    with recurrent.kept_as_loops():
        return torch.export.export(module, args, dict(kwargs or {}), dynamic_shapes=shapes)


def _with_keywords_unnested(program: ExportedProgram) -> ExportedProgram:
    """PyTorch's guards call an input that went into `**kwargs` `L['kwargs']['x']`, and then fail
    with a NameError, since the exported module calls it `L['x']`."""
    names = getattr(program.module_call_graph[0].signature, "forward_arg_names", None) or ()

    def unnest(found: re.Match[str]) -> str:
        return f"L['{found[2]}']" if found[1] not in names and found[2] in names else found[0]

    mended = copy.copy(program)
    mended._guards_code = [
        re.sub(r"L\['(\w+)'\]\['(\w+)'\]", unnest, guard) for guard in program._guards_code
    ]
    return mended


def write_linalg(program: ExportedProgram, file: IO[bytes], seconds: float) -> None:
    """Writes bytecode. Its @main takes the model's inputs, and gives the model's outputs and then
    the new value of each input that the model writes."""
    graph = program.graph
    result_names = _result_names(program)
    updated = _order_results(program)
    weights = _find_weights(program, updated)
    arguments = graph.find_nodes(op="placeholder")
    unsigned = [i for i, result in enumerate(results_of(graph)) if _is_unsigned(result)]

    module, constants = to_linalg(program.graph_module, seconds)
    tensors = constants | {i: weights[node] for i, node in enumerate(arguments) if node in weights}
    states = {i: updated[node] for i, node in enumerate(arguments) if node in updated}
    main = main_of(module)
    check_sizes(main, arguments, program.range_constraints)
    signature.restore_unsigned(main, [i for i in unsigned if i not in states.values()])
    signature.bind_arguments(main, {i: memory_of(t) for i, t in tensors.items()}, states)
    inputs = [node.name for node in arguments if node not in weights]
    signature.set_names(main, inputs, result_names)
    module.operation.write_bytecode(file)


def _uses_training_mode(program: ExportedProgram) -> bool:
    """Whether it draws dropout masks, or normalizes by a batch's own statistics."""
    return any(
        re.search("dropout|batch_norm", name) and _has_training_flag(node)
        for node in program.graph.nodes
        if (name := getattr(node.target, "__name__", ""))
    )


def _has_training_flag(node: fx.Node) -> bool:
    schema = getattr(node.target, "_schema", None)
    given = dict(zip((a.name for a in schema.arguments), node.args, strict=False)) if schema else {}
    drops = given.get("train") and given.get("p")
    return bool(drops or (given.get("training") and given.get("running_mean") is not None))


def _result_names(program: ExportedProgram) -> list[str]:
    """The keys of a dict or its like, and then the inputs that the model writes."""
    specs = zip(program.graph_signature.output_specs, results_of(program.graph), strict=True)
    own = [result for spec, result in specs if spec.kind == OutputKind.USER_OUTPUT]
    tree = program.call_spec.out_spec
    keys = tree.context if isinstance(tree.context, list) else []
    if not len(keys) == tree.num_children == len(own) or not all(isinstance(k, str) for k in keys):
        keys = [""] * len(own)
    written = program.graph_signature.user_inputs_to_mutate.values()
    return [key for key, result in zip(keys, own, strict=True) if result is not None] + [*written]


def _is_unsigned(result: Any) -> bool:
    dtype = getattr(value_of(result), "dtype", None)
    return dtype in (torch.uint8, torch.uint16, torch.uint32, torch.uint64)


def _order_results(program: ExportedProgram) -> dict[fx.Node, int]:
    """Returns, for each buffer that the model writes, which result is its new value."""
    outputs, inputs, states = [], [], {}
    holders = {
        spec.target: node
        for spec, node in zip(
            program.graph_signature.input_specs, program.graph.nodes, strict=False
        )
    }
    specs = program.graph_signature.output_specs
    for spec, result in zip(specs, results_of(program.graph), strict=True):
        if spec.kind in _STATE_UPDATES:
            states[holders[spec.target]] = result
        elif spec.kind == OutputKind.USER_INPUT_MUTATION:
            inputs.append(result)
        elif isinstance(result, fx.Node | int | float):
            outputs.append(result)
        elif result is not None:
            raise Failure(f"the model returns {result!r}, which is neither a tensor nor a number")
    program.graph.output_node().args = ((*outputs, *inputs, *states.values()),)
    return {node: len(outputs) + len(inputs) + i for i, node in enumerate(states)}


def _find_weights(
    program: ExportedProgram, updated: Mapping[fx.Node, int]
) -> dict[fx.Node, torch.Tensor]:
    """Also removes the arguments that tracing fixed, and all but one name of a tied weight."""
    graph = program.graph
    weights: dict[fx.Node, torch.Tensor] = {}
    first_names: dict[Any, fx.Node] = {}
    arguments = graph.find_nodes(op="placeholder")
    for spec, node in zip(program.graph_signature.input_specs, arguments, strict=True):
        if isinstance(spec.arg, ConstantArgument):
            for user in list(node.users):
                user.args = fx.map_arg(user.args, lambda a: spec.arg.value if a is node else a)  # noqa: B023
            graph.erase_node(node)
        elif spec.kind != InputKind.USER_INPUT:
            tensor = program.state_dict.get(spec.target, program.constants.get(spec.target))
            if not _is_dense(tensor):
                raise Failure(f"{spec.target or node.name} is not a dense tensor that holds data")
            key = (tensor.const_data_ptr(), tensor.dtype, tensor.shape, tensor.stride())
            first = node if node in updated else first_names.setdefault(key, node)
            if first is node:
                weights[node] = tensor
            else:
                node.replace_all_uses_with(first)
                graph.erase_node(node)
    return weights


def _is_dense(tensor: Any) -> bool:
    plain = type(tensor) in (torch.Tensor, torch.nn.Parameter)
    return plain and tensor.layout == torch.strided and not tensor.is_meta
