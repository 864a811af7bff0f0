"""Walking and editing ONNX graphs."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from typing import Any

import numpy as np
import onnx
from onnx import GraphProto, NodeProto, TensorProto, helper, numpy_helper

_ON_LISTS = (
    *("Cast", "Concat", "Constant", "ConstantOfShape", "Gather", "Identity", "Neg", "Reshape"),
    *("Slice", "Squeeze", "Transpose", "Unsqueeze", "Add", "Mod", "Mul", "Sub"),
)


def graphs_in(graph: GraphProto) -> Iterator[GraphProto]:
    """The graph, and the branches and loop bodies inside it."""
    yield graph
    for node in graph.node:
        for attribute in node.attribute:
            if attribute.HasField("g"):
                yield from graphs_in(attribute.g)


def describe(node: NodeProto) -> str:
    """As "Conv 'stem'". A node that stands for another carries that one's description."""
    if node.doc_string:
        return node.doc_string
    op = f"{node.domain}.{node.op_type}" if node.domain else node.op_type
    return f"{op} '{node.name or next(iter(node.output), '')}'"


def attributes_of(node: NodeProto) -> dict[str, Any]:
    return {attribute.name: helper.get_attribute_value(attribute) for attribute in node.attribute}


class Editor:
    """Collects the nodes that take the place of one node."""

    def __init__(self, graph: GraphProto, outer: "Editor | None") -> None:
        self.graph = graph
        self.nodes: list[NodeProto] = []
        self.replaced = NodeProto()
        self._constants: dict[str, TensorProto] = {t.name: t for t in graph.initializer}
        self._types: dict[str, onnx.TypeProto.Tensor] = {
            value.name: value.type.tensor_type
            for value in (*graph.input, *graph.output, *graph.value_info)
        }
        self._producers = {name: node for node in graph.node for name in node.output}
        if outer:
            self._constants = outer._constants | self._constants
            self._types = outer._types | self._types

    def producer(self, name: str) -> NodeProto:
        """An empty node, if no node of this graph makes the value."""
        return self._producers.get(name, NodeProto())

    def element_type(self, name: str) -> int:
        if name in self._constants:
            return self._constants[name].data_type
        return self._types[name].elem_type if name in self._types else TensorProto.UNDEFINED

    def shape(self, name: str) -> list[int | None]:
        if name in self._constants:
            return list(self._constants[name].dims)
        dims = self._types[name].shape.dim
        return [dim.dim_value if dim.HasField("dim_value") else None for dim in dims]

    def value(self, name: str) -> np.ndarray[Any, Any] | None:
        tensor = self._constants.get(name)
        return None if tensor is None else numpy_helper.to_array(tensor)

    def computed_value(self, name: str) -> np.ndarray[Any, Any] | None:
        """Also of what follows from constants alone, as exporters write a Pad's amounts."""
        node = self.producer(name)
        if name in self._constants or node.op_type not in _ON_LISTS:
            return self.value(name)
        inputs = {input: self.computed_value(input) for input in filter(None, node.input)}
        if any(value is None for value in inputs.values()):
            return None
        from onnx.reference import ReferenceEvaluator  # slow to import, and seldom needed

        return ReferenceEvaluator(node).run(None, inputs)[0]

    def constant(self, value: Any, dtype: Any = None) -> str:
        name = f"{self.replaced.output[0]}#constant{len(self._constants)}"
        self.graph.initializer.append(numpy_helper.from_array(np.asarray(value, dtype), name))
        self._constants[name] = self.graph.initializer[-1]
        return name

    def add(self, op: str, *inputs: str, **attributes: Any) -> str:
        name = f"{self.replaced.output[0]}#{len(self.nodes)}"
        description = describe(self.replaced)
        self.nodes.append(helper.make_node(op, inputs, [name], None, description, **attributes))
        return name


Rewrite = Callable[[Editor, NodeProto], str | Sequence[str] | None]
"""Returns what takes the place of the node's outputs, or None to keep the node."""


def rewrite(graph: GraphProto, rules: Mapping[str, Rewrite], outer: Editor | None = None) -> bool:
    """Applies the rule for each node's op, if there is one. Tells whether any applied."""
    editor = Editor(graph, outer)
    changed = False
    for node in graph.node:
        for attribute in node.attribute:
            if attribute.HasField("g"):
                changed |= rewrite(attribute.g, rules, editor)
        editor.replaced = node
        rule = rules.get(f"{node.domain}.{node.op_type}" if node.domain else node.op_type)
        results = rule(editor, node) if rule else None
        if results is None:
            editor.nodes.append(node)
            continue
        changed = True
        for old, new in zip(
            node.output, [results] if isinstance(results, str) else results, strict=False
        ):
            if old:
                editor.nodes.append(
                    helper.make_node("Identity", [new], [old], None, describe(node))
                )
    if changed:
        nodes = GraphProto(node=editor.nodes)
        graph.ClearField("node")
        graph.node.extend(nodes.node)
    return changed
