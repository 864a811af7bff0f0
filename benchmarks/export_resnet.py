"""Exports pretrained ResNet-18 to linalg on tensors, with an input and PyTorch's logits for it.

python benchmarks/export_resnet.py FOLDER
rt run FOLDER/resnet18.mlir FOLDER/input.npy
"""

import argparse
from pathlib import Path

import numpy as np
import timm
import torch
from torch_mlir import fx

MODEL = "timm/resnet18.a1_in1k"
INPUT_SHAPE = (1, 3, 224, 224)


def load_model() -> torch.nn.Module:
    """The model in inference mode. Its weights are downloaded on first use."""
    model: torch.nn.Module = timm.create_model(f"hf_hub:{MODEL}", pretrained=True)
    return model.eval()


def export_resnet(folder: Path) -> None:
    """Writes resnet18.mlir (one function, @main), input.npy and logits.npy."""
    model = load_model()
    image = torch.randn(INPUT_SHAPE, generator=torch.Generator().manual_seed(0))
    with torch.no_grad():
        logits = model(image)
    module = fx.export_and_import(model, image, output_type="linalg-on-tensors", func_name="main")

    folder.mkdir(parents=True, exist_ok=True)
    np.save(folder / "input.npy", image.numpy())
    np.save(folder / "logits.npy", logits.numpy())
    # Last and in one step, so that its presence means a complete export.
    partial = folder / "resnet18.mlir.partial"
    partial.write_text(str(module), encoding="utf-8")
    partial.replace(folder / "resnet18.mlir")


def main() -> None:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("folder", type=Path, help="where the three files go")
    export_resnet(parser.parse_args().folder)


if __name__ == "__main__":
    main()
