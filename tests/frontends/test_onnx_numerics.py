"""Ops that torch-mlir alone would get wrong, against ONNX Runtime. Each test is one model."""

import numpy as np
import pytest

import libruntime as rt

pytest.importorskip("onnx")
pytest.importorskip("onnxruntime")
pytest.importorskip("torch_mlir")

from onnx_models import model_from, on_onnx_runtime

RANDOM = np.random.default_rng(0)
IMAGE = RANDOM.standard_normal((1, 2, 5, 6), np.float32)


def check(arguments, inputs, results, steps="", **weights):
    """`results` has the type and the expression of each."""
    outputs = ", ".join(f"{type} y{i}" for i, (type, _) in enumerate(results))
    body = "\n".join(f"y{i} = {expression}" for i, (_, expression) in enumerate(results))
    model = model_from(f"g ({arguments}) => ({outputs}) {{ {steps}\n{body} }}", 22, **weights)
    got = rt.compile(model.SerializeToString())["main"](*inputs)
    for result, ours, expected in zip(results, got, on_onnx_runtime(model, *inputs), strict=True):
        np.testing.assert_allclose(ours, expected, 1e-5, 1e-5, err_msg=result[1], strict=True)


def test_negative_pads():
    pads = [
        "Pad (x, shift)",
        "Pad (x, crop, seven)",
        "Pad (x, computed)",
        'Pad <mode = "edge"> (x, shift)',
        "Pad (x, pair, seven, last)",
    ]
    check(
        "float[5, 6] x", [IMAGE[0, 0]], [("float[?, ?]", pad) for pad in pads],
        "computed = Concat <axis = 0> (pair, opposite)",
        shift=[0, -1, 0, 1], crop=[-2, 1, -1, -3], pair=[1, -1], opposite=[-1, 1], last=[-1], seven=np.float32(7),
    )  # fmt: skip


def test_windows_at_the_border():
    pool = "AveragePool <ceil_mode = 1, count_include_pad = {}, strides = [2, 2], kernel_shape = {}, pads = {}> (x)"
    windows = [([2, 2], [0] * 4), ([3, 3], [1] * 4), ([2, 2], [1] * 4), ([3, 3], [0, 1, 1, 0])]
    pools = [pool.format(counted, *window) for window in windows for counted in (0, 1)]
    borders = ['auto_pad = "SAME_UPPER"', 'auto_pad = "SAME_LOWER"', "output_shape = [10, 12]"]
    borders += ["pads = [0, 1, 2, 0]", "pads = [1, 0, 0, 2], output_padding = [1, 1]"]
    transposed = [f"ConvTranspose <strides = [2, 2], {border}> (x, w, b)" for border in borders]
    check(
        "float[1, 2, 5, 6] x", [IMAGE], [("float[?, ?, ?, ?]", op) for op in pools + transposed],
        w=RANDOM.standard_normal((2, 3, 3, 3), np.float32), b=np.float32([1, 2, 3]),
    )  # fmt: skip


def test_nans_remainders_halves_and_bytes():
    a, b = np.float32([1, 1e10, -1, np.nan, 3, -7]), np.float32([0.1, 7, 0.1, 1, np.nan, -2])
    floats = ["Max (a, b)", "Min (a, b)", "Max (b, a)", "Clip (a, low, high)", "Relu (a)"]
    results = [("float[6]", op) for op in [*floats, "Mod <fmod = 1> (a, b)"]]
    results += [("float16[3000]", "CumSum <reverse = 1> (ones, axis)")]
    results += [("uint8[2]", "Identity (top)"), ("int64[2]", "Identity (places)")]
    results += [("uint8[6]", "QuantizeLinear (a, high)")]
    check(
        "float[6] a, float[6] b, float16[3000] ones, uint8[3] bytes",
        [a, b, np.ones(3000, np.float16), np.uint8([3, 200, 100])], results, "top, places = TopK (bytes, two)",
        low=np.float32(0), high=np.float32(2), axis=0, two=[2],
    )  # fmt: skip


@pytest.mark.parametrize("sizes", ["2, 8, 5, 6", "N, 8, H, W"])
def test_norms_shuffles_and_wrapping(sizes):
    ops = [
        "InstanceNormalization <epsilon = 0.1> (x, scale, bias)",
        "LRN <size = 3, alpha = 0.5> (x)",
        'DepthToSpace <blocksize = 2, mode = "CRD"> (x)',
        "DepthToSpace <blocksize = 2> (x)",
        'Pad <mode = "wrap"> (x, pads)',
    ]
    scale, bias = RANDOM.standard_normal((2, 8), np.float32)
    check(
        f"float[{sizes}] x", [RANDOM.standard_normal((2, 8, 5, 6), np.float32)],
        [("float[?, ?, ?, ?]", op) for op in ops], scale=scale, bias=bias, pads=[0, 0, 1, 2, 0, 0, 3, 0],
    )  # fmt: skip


def test_a_rank_that_follows_from_computed_bounds():
    """As PyTorch exports `unflatten`, in each of its attention layers."""
    steps = """axis = Mod (last, rank)
      sizes = Shape (x)
      kept = Slice (sizes, zero, axis)
      shape = Concat <axis = 0> (kept, parts)
      split = Reshape (x, shape)"""
    results = [("float[?, ?, ?]", op) for op in ("Transpose (split)", "Relu (split)")]
    check(
        "float[N, 6] x", [IMAGE[0, 0]], results, steps, last=[-1], rank=[2], zero=[0], parts=[2, 3]
    )
