"""Decompositions that hold for all sizes, where PyTorch's hold only for some."""

from collections.abc import Sequence
from typing import Any

import torch
from torch import Tensor
from torch._decomp import decomposition_table

from .nodes import aten


def _group_norm(
    x: Tensor, weight: Any, bias: Any, batch: int, channels: int, _: int, groups: int, eps: float
) -> tuple[Tensor, ...]:
    """PyTorch's own uses `as_strided`, which torch-mlir takes only with a static batch."""
    wide = x.to(torch.promote_types(x.dtype, torch.float32)).unflatten(1, (groups, -1))
    variance, mean = torch.var_mean(wide, list(range(2, wide.ndim)), correction=0, keepdim=True)
    factor = torch.rsqrt(variance + eps)
    result = ((wide - mean) * factor).flatten(1, 2)
    along_channels = [channels, *[1] * (x.ndim - 2)]
    if weight is not None:
        result = result * weight.view(along_channels)
    if bias is not None:
        result = result + bias.view(along_channels)
    return result.to(x.dtype), *(y.view(batch, groups).to(x.dtype) for y in (mean, factor))


def _adaptive_average(x: Tensor, sizes: Sequence[int]) -> Any:
    """PyTorch's own depends on whether the example's sizes divide."""
    if all(isinstance(size, int) for size in (*x.shape[-2:], *sizes)):
        return decomposition_table[aten._adaptive_avg_pool2d.default](x, sizes)
    result = x.to(torch.promote_types(x.dtype, torch.float32))
    for dim, count in zip((-2, -1), sizes, strict=True):
        size = x.shape[dim]
        window, place = torch.arange(count)[:, None], torch.arange(size)
        inside = ((place + 1) * count > window * size) & (place * count < (window + 1) * size)
        sums = torch.where(inside, result.movedim(dim, -1).unsqueeze(-2), 0).sum(-1)
        result = (sums / inside.sum(-1)).movedim(-1, dim)
    return result.to(x.dtype)


DECOMPOSITIONS = {
    aten._adaptive_avg_pool2d.default: _adaptive_average,
    aten.native_group_norm.default: _group_norm,
}
