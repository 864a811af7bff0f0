"""Which of PyTorch's own decompositions are applied while a model is traced."""

import functools
from collections.abc import Callable
from typing import Any

import torch
from torch._decomp import decomposition_table, get_decompositions
from torch._ops import OpOverload
from torch_mlir.extras.fx_decomp_util import get_decomposition_table

from .._importer.lowering import new_context
from . import any_size, recurrent, transformer_layers
from .nodes import aten
from .rewrites import EXPANSIONS

Table = dict[Any, Callable[..., Any]]

# torch-mlir takes a softmax's maximum together with its index.
_BETTER_IN_PYTORCH = [aten._softmax]
# These come apart into ops that torch-mlir lacks, or into more work.
_KEPT_WHOLE = ("aten::fft_", "aten::stft", "aten::istft", "aten::addmm", "aten::upsample_nearest")


def mlir_name(op: OpOverload) -> str:
    return "torch." + str(op).removesuffix(".default")


@functools.cache
def for_compile() -> Table:
    """torch-mlir's choice, and whatever PyTorch has for the ops that torch-mlir does not know."""
    context = new_context()
    unknown = {
        op: decomposition
        for op, decomposition in decomposition_table.items()
        if isinstance(op, OpOverload)
        and op.namespace == "aten"
        and not context.is_registered_operation(mlir_name(op))
        and not op.name().startswith(("aten::sym_", "aten::_assert", "aten::lift_fresh"))
        and op not in (aten._local_scalar_dense.default, aten._unsafe_index_put.default)
    }
    chosen = get_decomposition_table() | get_decompositions(_BETTER_IN_PYTORCH)
    return _without_kept(
        unknown | chosen | any_size.DECOMPOSITIONS | transformer_layers.DECOMPOSITIONS
    )


def for_export() -> Table:
    """torch.export keeps composite ops, such as `linear`, unless they are listed."""
    composite = {
        op: decomposition
        for op, decomposition in torch.export.default_decompositions().items()
        if op._can_decompose()
    }
    return _without_kept(composite) | for_compile() | recurrent.DECOMPOSITIONS


def _without_kept(table: Table) -> Table:
    return {
        op: decomposition
        for op, decomposition in table.items()
        if op not in EXPANSIONS and not op.name().startswith(_KEPT_WHOLE)
    }
