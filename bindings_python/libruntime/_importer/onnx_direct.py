"""The ONNX ops that are written as linalg here, and not by torch-mlir."""

import math
from collections.abc import Callable, Iterable

from onnx import NodeProto, TensorProto, TypeProto
from torch_mlir import ir

from . import linalg_ops
from .onnx_graph import attributes_of
from .signature import emit, integer, size_of
from .tensor_ops import transposed

Shape = list[int | str]
"""A dynamic size is its name, which may be empty."""

_FLOATS = (TensorProto.FLOAT, TensorProto.DOUBLE, TensorProto.FLOAT16, TensorProto.BFLOAT16)


def _shape_of(type: TypeProto) -> Shape:
    dims = type.tensor_type.shape.dim
    return [dim.dim_value if dim.HasField("dim_value") else dim.dim_param for dim in dims]


def _is_static(shape: Shape) -> bool:
    return all(isinstance(size, int) for size in shape)


def is_candidate(
    node: NodeProto, type_of: Callable[[str], TypeProto], inputs: Iterable[str]
) -> bool:
    """torch-mlir finds some sizes that ONNX does not, but not through linalg. So it keeps the ops
    whose dynamic sizes might prove static: in a model of static inputs, or in an unnamed batch."""
    if node.domain or node.op_type not in ("MatMul", "Gather", "Reshape"):
        return not node.domain and node.op_type == "DepthToSpace"
    if not all(map(type_of, (*node.input, *node.output))):
        return False
    shapes = [_shape_of(type_of(name)) for name in (*node.input, *node.output)]
    if all(map(_is_static, shapes)):
        return True
    named = {size for name in inputs for size in _shape_of(type_of(name)) if isinstance(size, str)}
    return bool(named) and all(isinstance(size, int) or size in named for size in shapes[-1][:1])


def write_directly(
    node: NodeProto, type_of: Callable[[str], TypeProto], value_of: Callable[[str], ir.Value]
) -> list[ir.Value]:
    """The node's outputs as builtin tensors, or none to leave the node to torch-mlir."""
    if node.op_type == "DepthToSpace":
        return [_depth_to_space(linalg_ops.to_builtin(value_of(node.input[0])), node)]
    first, second, result = (_shape_of(type_of(name)) for name in (*node.input, *node.output))

    def operand(position: int) -> ir.Value:
        return linalg_ops.to_builtin(value_of(node.input[position]))

    if type_of(node.output[0]).tensor_type.elem_type not in _FLOATS:
        return []
    if node.op_type == "MatMul" and _has_plain_batches(first, second):
        return [linalg_ops.product(operand(0), operand(1))]
    if node.op_type == "Gather" and len(first) == 2 and attributes_of(node).get("axis", 0) == 0:
        return [linalg_ops.embedding(operand(0), operand(1), wrap_negative=True)]
    if node.op_type == "Reshape" and (kept := _kept_dimensions(first, result)):
        return [_reshape_rest(operand(0), kept, result)]
    return []


def _depth_to_space(image: ir.Value, node: NodeProto) -> ir.Value:
    """torch-mlir misplaces the elements in the mode CRD, which is PyTorch's pixel shuffle."""
    attributes, type = attributes_of(node), image.type
    block = attributes["blocksize"]
    batch, depth, *area = (
        size_of(image, d) if type.is_dynamic_dim(d) else type.shape[d] for d in range(4)
    )
    if isinstance(depth, int):
        channels = depth // block**2
    else:
        channels = emit("arith.divui", [depth, integer(block**2, depth.type)], depth.type)
    if attributes.get("mode") == b"CRD":
        sizes, order = [channels, block, block], [0, 1, 4, 2, 5, 3]
    else:
        sizes, order = [block, block, channels], [0, 3, 4, 1, 5, 2]
    blocks = linalg_ops.split(image, [[0], [1, 2, 3], [4], [5]], [batch, *sizes, *area])
    return linalg_ops.joined(transposed(blocks, order), [[0], [1], [2, 3], [4, 5]])


def _has_plain_batches(left: Shape, right: Shape) -> bool:
    """Whether there are batches, and none is broadcast except over a whole matrix."""

    def batches(shape: Shape) -> list[int | None]:
        return [size if isinstance(size, int) else None for size in shape[:-2]]

    return len(left) > 2 and (len(right) == 2 or batches(left) == batches(right))


def _kept_dimensions(old: Shape, new: Shape) -> int:
    """How many leading dimensions stay, if they hold all the dynamic ones; otherwise 0."""
    kept = max((d + 1 for d, size in enumerate(old) if isinstance(size, str)), default=0)
    if not (kept < min(len(old), len(new)) and _is_static(new[kept:])):
        return 0
    names = [size for size in old if isinstance(size, str)]
    renamed = [(a, b) for a, b in zip(old[:kept], new, strict=False) if a != b or a == ""]
    # The number of elements leaves no choice for one size.
    certain = len(renamed) <= 1 and len(set(names)) == len(names)
    rests = {math.prod(map(int, shape[kept:])) for shape in (old, new)}
    return kept if certain and len(rests) == 1 and 0 not in rests else 0


def _reshape_rest(tensor: ir.Value, kept: int, shape: Shape) -> ir.Value:
    def groups(rank: int) -> linalg_ops.Groups:
        return [*([d] for d in range(kept)), list(range(kept, rank))]

    type = tensor.type
    sizes = [size_of(tensor, d) if type.is_dynamic_dim(d) else type.shape[d] for d in range(kept)]
    flat = linalg_ops.joined(tensor, groups(type.rank))
    return linalg_ops.split(flat, groups(len(shape)), sizes + shape[kept:])
