"""Whole models against PyTorch and ONNX Runtime.

`make test-models` sets RT_PRETRAINED, and downloads the real ones. Otherwise they are tiny models
of the same classes, with random weights.
"""

import os

import numpy as np
import pytest

import libruntime as rt

torch = pytest.importorskip("torch")
transformers = pytest.importorskip("transformers")
pytest.importorskip("torch_mlir")
pytest.importorskip("onnxruntime")

import models  # noqa: E402
import onnx_models  # noqa: E402
from generate_text import generate  # noqa: E402

PRETRAINED = bool(os.environ.get("RT_PRETRAINED"))
IMAGE_SIZE = 224 if PRETRAINED else 32
only_pretrained = pytest.mark.skipif(not PRETRAINED, reason="run by `make test-models`")

SMALL = {
    "hidden_size": 24,
    "num_hidden_layers": 1,
    "num_attention_heads": 3,
    "intermediate_size": 40,
}
TINY = {
    "resnet50": transformers.ResNetConfig(embedding_size=8, hidden_sizes=[16, 24], depths=[1, 1], num_labels=7),
    "vit": transformers.ViTConfig(**SMALL, image_size=IMAGE_SIZE, num_labels=7),
    "minilm": transformers.BertConfig(**SMALL),
    "gpt2": transformers.GPT2Config(n_embd=24, n_layer=2, n_head=3, initializer_range=0.5),
}  # fmt: skip


def load(name):
    model = models.MODELS[name]
    if PRETRAINED:
        return model.load()
    torch.manual_seed(0)
    return model.wrapper(model.loader.from_config(TINY[name])).eval().requires_grad_(False)


def assert_matches(got, expected):
    got, expected = np.asarray(got), np.asarray(expected)
    assert got.shape == expected.shape
    error = np.abs(got - expected).max() / np.abs(expected).max()
    print(f"the largest error is {error:.1e} of the scale")
    assert error <= (1e-3 if PRETRAINED else 1e-5)


@pytest.mark.parametrize("name", ["resnet50", "vit"])
def test_classifier(name):
    model, images = load(name), models.images(size=IMAGE_SIZE)
    assert_matches(rt.export(model, images)["main"](*images), model(*images))


def test_minilm_at_any_batch_and_length():
    model = load("minilm")
    main = rt.export(model, models.sentences(3, 17), dynamic_shapes=models.ENCODER_SHAPES)["main"]
    for shape in [(1, 1), (1, 128), (5, 37)]:
        inputs = models.sentences(*shape)
        assert_matches(main(*inputs), model(*inputs))


@pytest.mark.filterwarnings("error::libruntime.CompileWarning")
def test_minilm_through_torch_compile():
    model = load("minilm")
    compiled = torch.compile(model, backend="libruntime", dynamic=True, fullgraph=True)
    for shape in [(2, 19), (5, 37)]:
        inputs = models.sentences(*shape)
        assert_matches(compiled(*inputs), model(*inputs))


def test_gpt2_generates_what_pytorch_does():
    decoder, count = load("gpt2"), 20
    examples = models.tokens(1, 5), decoder.empty_past(7)
    step = rt.export(decoder, examples, dynamic_shapes=models.DECODER_SHAPES)["main"]
    all_logits = []

    def recorded(*args, **options):
        results = step(*args, **options)
        all_logits.append(results[0][0])
        return results

    prompt = [464, 3616, 286, 1204, 318]  # "The meaning of life is"
    cache = decoder.empty_past(len(prompt) + count - 1).numpy()
    text = prompt + list(generate(recorded, cache, prompt))
    expected = decoder.model(torch.tensor([text[:-1]])).logits[0, -count:]
    assert_matches(all_logits, expected)
    assert text[-count:] == expected.argmax(1).tolist()


@only_pretrained
def test_onnx_minilm():
    from pathlib import Path

    from huggingface_hub import hf_hub_download

    path = Path(hf_hub_download("Xenova/all-MiniLM-L6-v2", "onnx/model.onnx"))
    main = rt.compile(path)["main"]
    for shape in [(1, 1), (1, 128), (5, 37)]:
        tokens, mask = (x.numpy() for x in models.sentences(*shape))
        inputs = tokens, mask, np.zeros_like(tokens)
        assert_matches(main(*inputs), onnx_models.on_onnx_runtime(path, *inputs)[0])


@only_pretrained
def test_int8_resnet(tmp_path):
    random = torch.Generator().manual_seed(0)
    blobs = torch.randn(12, 3, 14, 14, generator=random)
    images = torch.nn.functional.interpolate(blobs, size=224, mode="bicubic").split(1)
    torch.onnx.export(load("resnet50"), images[:1], tmp_path / "float.onnx", verbose=False)
    path, images = tmp_path / "int8.onnx", [image.numpy() for image in images]
    step = onnx_models.quantize(tmp_path / "float.onnx", path, images[4:], per_channel=True)
    main = rt.compile(path)["main"]
    for image in images[:4]:
        got, (expected,) = main(image), onnx_models.on_onnx_runtime(path, image)
        steps = round(np.abs(got - expected).max() / step)
        print(f"the largest error is {steps} steps")
        assert steps <= 4
        assert got.argmax() == expected.argmax()
