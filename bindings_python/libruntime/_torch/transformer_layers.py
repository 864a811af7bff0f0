"""Decompositions of the fused ops that `torch.nn`'s attention layers use in inference."""

import math
from typing import Any

import torch
from torch import Tensor
from torch.nn import functional

from .nodes import aten

_PADDING_MASK = 1


def _multi_head_attention(
    query: Tensor,
    key: Tensor,
    value: Tensor,
    width: int,
    heads: int,
    weight: Tensor,
    bias: Tensor,
    output_weight: Tensor,
    output_bias: Tensor,
    mask: Tensor | None = None,
    need_weights: bool = True,
    average_attn_weights: bool = True,
    mask_type: int | None = None,
) -> tuple[Tensor, Tensor]:
    if query is key is value:
        projections = functional.linear(query, weight, bias).chunk(3, -1)
    else:
        parts = zip((query, key, value), weight.chunk(3), bias.chunk(3), strict=True)
        projections = tuple(functional.linear(*part) for part in parts)
    query, key, value = (x.unflatten(-1, (heads, -1)).transpose(1, 2) for x in projections)
    scores = query @ key.mT * (width // heads) ** -0.5
    if mask is not None:
        hidden = mask[:, None, None] if mask_type == _PADDING_MASK else mask
        scores = scores.masked_fill(hidden.bool(), -math.inf)
    weights = scores.softmax(-1)
    mixed = (weights @ value).transpose(1, 2).flatten(2)
    result = functional.linear(mixed, output_weight, output_bias)
    if not need_weights:
        return result, result.new_empty(0)
    return result, weights.mean(1) if average_attn_weights else weights


def _encoder_layer(x: Tensor, *args: Any, **masks: Any) -> Tensor:
    attention, (use_gelu, norm_first, epsilon) = args[:6], args[6:9]
    norms, expansion, contraction = (args[9:11], args[11:13]), args[13:15], args[15:17]
    masks |= dict(zip(("mask", "mask_type"), args[17:], strict=False), need_weights=False)
    activation = functional.gelu if use_gelu else functional.relu

    def attend(x: Tensor) -> Tensor:
        return _multi_head_attention(x, x, x, *attention, **masks)[0]

    def feed_forward(x: Tensor) -> Tensor:
        return functional.linear(activation(functional.linear(x, *expansion)), *contraction)

    for block, norm in zip((attend, feed_forward), norms, strict=True):
        if norm_first:
            x = x + block(torch.layer_norm(x, x.shape[-1:], *norm, epsilon))
        else:
            x = torch.layer_norm(x + block(x), x.shape[-1:], *norm, epsilon)
    return x


DECOMPOSITIONS = {
    aten._native_multi_head_attention.default: _multi_head_attention,
    aten._transformer_encoder_layer_fwd.default: _encoder_layer,
}
