"""RNN, GRU and LSTM layers, for any batch and length, against PyTorch and ONNX Runtime."""

import numpy as np
import pytest

import libruntime as rt

torch = pytest.importorskip("torch")
pytest.importorskip("torch_mlir")
pytest.importorskip("onnxruntime")
from onnx_models import model_from, on_onnx_runtime  # noqa: E402

nn, Dim = torch.nn, torch.export.Dim


def assert_as_eager(module, layer, *inputs):
    flatten = torch.utils._pytree.tree_leaves
    with torch.no_grad():
        expected = flatten(layer(*inputs))
    got = [torch.from_dlpack(y) for y in module["main"](*flatten(inputs))]
    torch.testing.assert_close(got, expected)


@pytest.mark.filterwarnings("error:The tensor attribute", "ignore:LSTM with projections")
@pytest.mark.parametrize(
    "make",
    [
        lambda: nn.GRU(5, 7, num_layers=2, bidirectional=True, batch_first=True, dropout=0.5),
        lambda: nn.LSTM(5, 7, bidirectional=True, proj_size=3, bias=False),
        lambda: nn.RNN(5, 7, nonlinearity="relu", dtype=torch.float64),
    ],
    ids=["gru", "lstm", "rnn"],
)
def test_one_export_takes_any_batch_and_length(make):
    torch.manual_seed(0)
    layer = make().eval()
    dtype = layer.weight_hh_l0.dtype
    shapes = [{0: Dim("first"), 1: Dim("second")}]
    module = rt.export(layer, torch.randn(2, 3, 5, dtype=dtype), dynamic_shapes=shapes)
    for sizes in [(1, 1), (4, 19)]:
        assert_as_eager(module, layer, torch.randn(*sizes, 5, dtype=dtype))


def test_a_program_that_its_user_exported_with_given_states():
    torch.manual_seed(0)
    layer = nn.LSTM(5, 7).eval()
    inputs = torch.randn(4, 5), (torch.randn(1, 7), torch.randn(1, 7))
    assert_as_eager(rt.export(torch.export.export(layer, inputs)), layer, *inputs)


def recurrent_model(op, attributes, inputs, batch_first=False):
    random = np.random.default_rng(0)
    directions = 2 if "bidirectional" in attributes else 1
    rows = 7 * {"RNN": 1, "GRU": 3, "LSTM": 4}[op]
    shapes = {"w": (rows, 5), "r": (rows, 7), "b": (2 * rows,), "p": (21,)}
    weights = {
        name: random.normal(0, 0.5, (directions, *shape)).astype(np.float32)
        for name, shape in shapes.items()
        if name in inputs.split(", ")
    }
    axes, state = ("T, N", f"{directions}, N") if not batch_first else ("N, T", f"N, {directions}")
    types = {"x": f"float[{axes}, 5]", "n": "int32[N]", "h": f"float[{state}, 7]"}
    types["c"] = types["h"]
    given = [name for name in inputs.split(", ") if name in types]
    outputs = ["y", "last", "memory"] if op == "LSTM" else ["y", "last"]
    graph = f"""g ({", ".join(f"{types[name]} {name}" for name in given)})
      => (float[?, ?, ?, ?] y, {", ".join(f"float[?, ?, ?] {name}" for name in outputs[1:])}) {{
      {", ".join(outputs)} = {op} <hidden_size = 7, layout = {int(batch_first)}, {attributes}> ({inputs})
    }}"""
    values = {name: random.normal(size=(directions, 3, 7)).astype(np.float32) for name in "hc"}
    values |= {"x": random.normal(size=(6, 3, 5)).astype(np.float32), "n": np.int32([6, 1, 4])}
    return model_from(graph, **weights), [values[name] for name in given]


BOTH = 'direction = "bidirectional"'


@pytest.mark.parametrize(
    ("op", "attributes", "inputs"),
    [
        ("GRU", f"{BOTH}, linear_before_reset = 1", "x, w, r, b, n, h"),
        ("GRU", 'direction = "reverse", clip = 0.7', "x, w, r, b"),
        ("LSTM", f"{BOTH}, clip = 0.7", "x, w, r, b, n, h, c, p"),
        (
            "LSTM",
            'input_forget = 1, activations = ["HardSigmoid", "Elu", "ScaledTanh"],'
            " activation_alpha = [0.3, 0.8, 1.5], activation_beta = [0.4, 0.6]",
            "x, w, r",
        ),
        (
            "LSTM",
            f'{BOTH}, activations = ["Softsign", "Softplus", "LeakyRelu", "Sigmoid", "Affine", "ThresholdedRelu"],'
            " activation_alpha = [0.1, 0.5, 0.2], activation_beta = [0.3]",
            "x, w, r, b",
        ),
        ("RNN", f'{BOTH}, activations = ["Relu", "Tanh"]', "x, w, r, b, n"),
    ],
)
def test_onnx(op, attributes, inputs):
    model, values = recurrent_model(op, attributes, inputs)
    got = rt.compile(model.SerializeToString())["main"](*values)
    for actual, expected in zip(got, on_onnx_runtime(model, *values), strict=True):
        np.testing.assert_allclose(actual, expected, rtol=1e-4, atol=1e-5, strict=True)


def test_onnx_with_the_batch_first():
    """ONNX Runtime lacks this layout, so it gets the other."""
    usual, values = recurrent_model("GRU", BOTH, "x, w, r, b, n, h")
    turned, _ = recurrent_model("GRU", BOTH, "x, w, r, b, n, h", batch_first=True)
    y, last = rt.compile(turned.SerializeToString())["main"](
        *(v.swapaxes(0, min(1, v.ndim - 1)) for v in values)
    )
    expected = on_onnx_runtime(usual, *values)
    np.testing.assert_allclose(y.transpose(1, 2, 0, 3), expected[0], rtol=1e-4, atol=1e-5)
    np.testing.assert_allclose(last.swapaxes(0, 1), expected[1], rtol=1e-4, atol=1e-5)
