"""Generates text with GPT-2. One compiled function reads the prompt and each later token.

PYTHONPATH=benchmarks python examples/generate_text.py "The meaning of life is"
"""

import sys
from collections.abc import Iterator
from typing import Any

import models
import numpy as np
import transformers

import libruntime as rt


def generate(step: rt.Function, cache: Any, prompt: list[int]) -> Iterator[int]:
    """The likeliest token each time, until `cache` is full. See `models.Decoder` for its layout."""
    seen, tokens = 0, prompt
    while seen + len(tokens) <= len(cache):
        # The step reads the filled part of the cache, and writes what follows it.
        new_entries = cache[seen : seen + len(tokens)]
        logits, _ = step(np.array([tokens]), cache[:seen], out=(None, new_entries))
        seen += len(tokens)
        tokens = [int(logits.argmax())]
        yield tokens[0]


def main() -> None:
    text = " ".join(sys.argv[1:]) or "The meaning of life is"
    tokenizer = transformers.AutoTokenizer.from_pretrained(models.GPT2)
    prompt = tokenizer.encode(text)
    decoder: Any = models.MODELS["gpt2"].load()
    examples = models.tokens(1, 5), decoder.empty_past(7)
    step = rt.export(decoder, examples, dynamic_shapes=models.DECODER_SHAPES)["main"]

    print(text, end="")
    for token in generate(step, decoder.empty_past(len(prompt) + 40).numpy(), prompt):
        print(tokenizer.decode(token), end="", flush=True)
    print()


if __name__ == "__main__":
    main()
