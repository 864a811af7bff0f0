"""What torch-mlir makes of PyTorch models in TOSA, against PyTorch."""

import numpy as np
import pytest

import libruntime as rt

torch = pytest.importorskip("torch")
fx = pytest.importorskip("torch_mlir.fx")
nn = torch.nn


def convolutional():
    layers = [
        nn.Conv2d(3, 8, 3, 2, 1),
        nn.BatchNorm2d(8),
        nn.ReLU(),
        nn.MaxPool2d(3, 2, 1),
        nn.Conv2d(8, 8, 3, 1, 1, groups=8),
        nn.Hardswish(),
        nn.ConvTranspose2d(8, 6, 3, 2, 1),
        nn.Upsample(scale_factor=2, mode="bilinear"),
        nn.AvgPool2d(2),
        nn.Flatten(),
        nn.Linear(6 * 9 * 9, 5),
    ]
    return nn.Sequential(*layers), torch.randn(2, 3, 20, 20)


def transformer():
    block = nn.TransformerEncoderLayer(32, 4, 64, 0.0, "gelu", batch_first=True)
    return nn.Sequential(nn.Embedding(50, 32), block), torch.randint(0, 50, (2, 7))


@pytest.mark.parametrize("make", [convolutional, transformer])
def test_model(make):
    torch.manual_seed(0)
    model, x = make()
    source = str(fx.export_and_import(model.eval(), x, output_type="tosa"))
    assert "tosa." in source and "linalg." not in source
    np.testing.assert_allclose(rt.compile(source)["main"](x), model(x).detach(), atol=1e-5)
