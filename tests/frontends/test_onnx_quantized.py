"""Quantized ONNX models against ONNX Runtime."""

import re

import numpy as np
import pytest

import libruntime as rt

onnx = pytest.importorskip("onnx")
pytest.importorskip("onnxruntime")
pytest.importorskip("torch_mlir")

import ml_dtypes  # noqa: E402
import onnx_models  # noqa: E402
from onnx_models import model_from, on_onnx_runtime  # noqa: E402
from onnxruntime.quantization import QuantFormat, QuantType  # noqa: E402

import reference  # noqa: E402


def integer_products(source):
    """How many of the program's sums of products are in i32, and how many in f32."""
    text = rt.dump(source, "rt-graph")
    bodies = re.findall(r'"reduction"\].*?linalg.yield', text, re.DOTALL)
    return [sum(op in body for body in bodies) for op in ("arith.muli", "arith.mulf")]


@pytest.mark.parametrize(
    "options",
    [
        {},
        {"per_channel": True, "activation_type": QuantType.QUInt8},
        {"quant_format": QuantFormat.QOperator, "activation_type": QuantType.QUInt8, "weight_type": QuantType.QUInt8},
    ],
    ids=["int8", "uint8 by channel", "operators"],
)  # fmt: skip
def test_a_resnet_from_the_quantizer(options, tmp_path):
    images = np.random.default_rng(1).standard_normal((4, 5, 3, 15, 15), np.float32)
    onnx.save(onnx_models.small_resnet(), tmp_path / "float.onnx")
    path = tmp_path / "int8.onnx"
    step = onnx_models.quantize(tmp_path / "float.onnx", path, images[1:], **options)
    got, (expected,) = rt.compile(path)["main"](images[0]), on_onnx_runtime(path, images[0])
    assert np.abs(got - expected).max() <= 2.01 * step
    assert (got.argmax(1) == expected.argmax(1)).all()
    assert integer_products(path) == [4, 0]


@pytest.mark.parametrize("device", ["cpu", "rocm:0"])
def test_qdq_grouped_conv(device):
    if device not in rt.devices():
        pytest.skip("needs tests/with-test-gpus")
    random = np.random.default_rng(0)
    x = random.standard_normal((1, 1024, 14, 14), np.float32)
    w1, w2 = (
        random.integers(-127, 128, s, np.int8) for s in [(1024, 32, 3, 3), (2048, 1024, 1, 1)]
    )
    b1, b2 = (random.integers(-5000, 5000, n, np.int32) for n in (1024, 2048))
    model = onnx_models.qdq_grouped_conv(w1, b1, w2, b2)
    got = rt.compile(model.SerializeToString(), device=device)["main"](x)
    np.testing.assert_array_equal(got, reference.qdq_grouped_conv(x, w1, b1, w2, b2))
    np.testing.assert_array_equal(got, on_onnx_runtime(model, x)[0])


def test_rounding_saturation_axes_blocks_and_dynamic_ranges():
    random = np.random.default_rng(0)
    model = model_from(
        """g (float[N, 6] x) => (uint8[N, 6] a, int8[N, 6] b, float[6, 900] c, int32[N, 4] d, float scale) {
          a = QuantizeLinear (x, half, middle)
          b = QuantizeLinear <axis = 1> (x, scales, zeros)
          c = DequantizeLinear <axis = 0, block_size = 4> (nibbles, blocks)
          q, scale, zero = DynamicQuantizeLinear (x)
          d = MatMulInteger (q, w, zero, middle)
        }""",
        half=np.float32(0.5), middle=np.uint8(200), w=random.integers(0, 256, (6, 4), np.uint8),
        scales=np.float32([1, 2, 0.5, 4, 0.25, 8]), zeros=np.int8([0, -128, 127, 5, -5, 1]),
        nibbles=random.integers(-8, 8, (6, 900)).astype(ml_dtypes.int4), blocks=random.random((2, 900), np.float32),
    )  # fmt: skip
    x = np.float32([[0.25, 0.75, -0.25, 1.25, 300, -300], [2.5, 3, -70, -2, 0.125, 12]])
    results = rt.compile(model.SerializeToString())["main"](x)
    for got, expected in zip(results, on_onnx_runtime(model, x), strict=True):
        np.testing.assert_array_equal(got, expected, strict=True)
