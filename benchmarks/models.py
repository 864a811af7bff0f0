"""The pretrained models that are tested and timed. Weights come from huggingface.co on first use.

Each takes plain tensors and gives one, except GPT-2, which also gives its new cache entries.
"""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import torch
import transformers
from torch import Tensor
from torch.export import Dim

TOKENS = 128
MINILM = "sentence-transformers/all-MiniLM-L6-v2"
GPT2 = "openai-community/gpt2"


class Classifier(torch.nn.Module):
    """From images to logits."""

    def __init__(self, model: Any) -> None:
        super().__init__()
        self.model = model

    def forward(self, images: Tensor) -> Tensor:
        logits: Tensor = self.model(images).logits
        return logits


class Encoder(torch.nn.Module):
    """From tokens, and a mask that is 0 on padding, to one vector for each token."""

    def __init__(self, model: Any) -> None:
        super().__init__()
        self.model = model

    def forward(self, tokens: Tensor, mask: Tensor) -> Tensor:
        vectors: Tensor = self.model(input_ids=tokens, attention_mask=mask).last_hidden_state
        return vectors


class Decoder(torch.nn.Module):
    """One step of generation, for a whole prompt or for one token.

    `past` is [position, layer, key or value, batch, head, feature]. Positions come first, so the
    filled part of a longer buffer is contiguous. The results are the logits of the next token and
    the entries to append to `past`.
    """

    def __init__(self, model: Any) -> None:
        super().__init__()
        self.model = model

    def empty_past(self, positions: int, batch: int = 1) -> Tensor:
        config = self.model.config
        features = config.n_embd // config.n_head
        return torch.zeros(positions, config.n_layer, 2, batch, config.n_head, features)

    def forward(self, tokens: Tensor, past: Tensor) -> tuple[Tensor, Tensor]:
        seen, count = past.shape[0], tokens.shape[1]
        positions = torch.arange(seen, seen + count)
        visible = torch.arange(seen + count) <= positions[:, None]
        cache = _Cache(past)
        hidden = self.model.transformer(
            tokens, cache, attention_mask=visible[None, None], position_ids=positions[None]
        ).last_hidden_state
        entries = torch.stack(cache.entries, dim=1).unflatten(1, (-1, 2))
        return self.model.lm_head(hidden[:, -1]), entries


class _Cache(transformers.DynamicCache):
    """Reads from one tensor, and keeps only what is new."""

    def __init__(self, past: Tensor) -> None:
        super().__init__()
        self.past = past
        self.entries: list[Tensor] = []

    def update(self, keys: Tensor, values: Tensor, layer: int, *_: Any, **__: Any) -> Any:
        self.entries += [keys.permute(2, 0, 1, 3), values.permute(2, 0, 1, 3)]
        return tuple(
            torch.cat([self.past[:, layer, kind].permute(1, 2, 0, 3), new], dim=2)
            for kind, new in enumerate((keys, values))
        )


@dataclass(frozen=True)
class Model:
    name: str
    hub_name: str
    wrapper: type[torch.nn.Module]
    loader: Any
    inputs: Callable[[], tuple[Tensor, ...]]
    """At the benchmark's shapes: a batch of one, and TOKENS tokens."""
    dynamic_inputs: Callable[[], tuple[Tensor, ...]] | None = None
    """Examples for `dynamic_shapes`, in which no dynamic size is 0 or 1."""
    dynamic_shapes: Any = None

    def load(self) -> torch.nn.Module:
        return self.wrapper(self.loader.from_pretrained(self.hub_name)).eval().requires_grad_(False)


def images(batch: int = 1, size: int = 224) -> tuple[Tensor]:
    return (torch.randn(batch, 3, size, size, generator=torch.Generator().manual_seed(0)),)


def tokens(batch: int = 1, length: int = TOKENS, vocabulary: int = 30000) -> Tensor:
    return torch.randint(vocabulary, (batch, length), generator=torch.Generator().manual_seed(0))


def sentences(batch: int = 1, length: int = TOKENS) -> tuple[Tensor, Tensor]:
    """Tokens and their mask. Each sentence is one token shorter than the one before."""
    lengths = (length - torch.arange(batch)).clamp(min=1)
    return tokens(batch, length), (torch.arange(length) < lengths[:, None]).long()


def gpt2_step(length: int = TOKENS, seen: int = 0) -> tuple[Tensor, Tensor]:
    past = torch.randn(seen, 12, 2, 1, 12, 64, generator=torch.Generator().manual_seed(0))
    return tokens(1, length), past


_SENTENCES = {0: Dim("batch"), 1: Dim("length", max=512)}
ENCODER_SHAPES = (_SENTENCES, _SENTENCES)
DECODER_SHAPES = ({1: Dim.DYNAMIC}, {0: Dim.DYNAMIC})
_CLASSIFIER = transformers.AutoModelForImageClassification

MODELS = {
    "resnet50": Model("ResNet-50", "microsoft/resnet-50", Classifier, _CLASSIFIER, images),
    "minilm": Model(
        "MiniLM",
        MINILM,
        Encoder,
        transformers.AutoModel,
        sentences,
        lambda: sentences(3, 17),
        ENCODER_SHAPES,
    ),
    "vit": Model("ViT-base", "google/vit-base-patch16-224", Classifier, _CLASSIFIER, images),
    "gpt2": Model(
        "GPT-2",
        GPT2,
        Decoder,
        transformers.AutoModelForCausalLM,
        gpt2_step,
        lambda: gpt2_step(5, 7),
        DECODER_SHAPES,
    ),
}
