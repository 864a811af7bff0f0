"""Each model's inputs, expected result and exported forms, made once and kept on disk.

python -m harness.model_files KEY FORM FOLDER makes one, so that no timed process has the exporters.
"""

import subprocess
import sys
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
from rows.row import Array, aligned

import libruntime as rt

MODELS = {"ResNet-50": "resnet50", "MiniLM": "minilm", "ViT-base": "vit", "GPT-2": "gpt2"}
"""From names to the keys of models.py, which is slow to import."""
TOLERANCE = 2e-4


@dataclass(frozen=True)
class ModelFiles:
    key: str
    folder: Path

    def load(self) -> Any:
        import models

        return models.MODELS[self.key].load()

    def inputs(self) -> list[Array]:
        with np.load(self._made("npz")) as arrays:
            return [aligned(arrays[name]) for name in arrays if name.startswith("input")]

    def expected(self) -> Array:
        """Eager PyTorch's first result."""
        with np.load(self._made("npz")) as arrays:
            return np.asarray(arrays["output0"])

    def linalg(self) -> Path:
        return self._made("mlirbc")

    def onnx(self) -> Path:
        return self._made("onnx")

    def make_shared(self) -> None:
        """The files that several contestants need, and so would each make at once."""
        self._made("npz")
        self.linalg()

    def _made(self, form: str) -> Path:
        file = self.folder / f"{self.key}.{form}"
        if not file.exists():
            self.folder.mkdir(parents=True, exist_ok=True)
            command = [sys.executable, "-m", __name__, self.key, form, str(self.folder)]
            subprocess.run(command, cwd=Path(__file__).parents[1], check=True)
        return file


def export(files: ModelFiles, form: str) -> None:
    import models
    import torch

    model, inputs = files.load(), models.MODELS[files.key].inputs()
    partial = files.folder / f"{files.key}.partial.{form}"
    if form == "npz":
        result = model(*inputs)
        first = result[0] if isinstance(result, tuple) else result
        arrays = {f"input{i}": tensor.numpy() for i, tensor in enumerate(inputs)}
        np.savez(partial, **arrays, output0=first.numpy())
    elif form == "onnx":
        torch.onnx.export(model, inputs, partial, external_data=False, verbose=False)
    else:
        rt.export_mlir(partial, model, inputs)
    partial.replace(files.folder / f"{files.key}.{form}")


if __name__ == "__main__":
    export(ModelFiles(sys.argv[1], Path(sys.argv[3])), sys.argv[2])
