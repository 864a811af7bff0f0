"""PyTorch, eager and through torch.compile."""

import os
from functools import partial
from pathlib import Path
from typing import Any

import ml_dtypes
import numpy as np
import torch
from harness.model_files import ModelFiles
from rows import Row
from rows.row import Array, Recipe

from .peer import Call, Peer, Way


def to_torch(arrays: list[Array]) -> list[torch.Tensor]:
    return [
        torch.from_numpy(array.view(np.int16)).view(torch.bfloat16)
        if array.dtype == ml_dtypes.bfloat16
        else torch.from_numpy(array)
        for array in arrays
    ]


class Eager(Peer):
    def __init__(self, threads: int, cache: Path) -> None:
        super().__init__(threads, cache)
        torch.set_num_threads(threads)
        torch.set_grad_enabled(False)

    def version(self) -> str:
        return str(torch.__version__)

    def kernel(self, row: Row) -> list[Way]:
        constants, inputs = to_torch(row.constants()), to_torch(row.inputs())

        def bind(recipe: Recipe) -> Call:
            return partial(recipe(torch, *constants), *inputs)

        return [partial(bind, recipe) for recipe in row.torch]

    def model(self, files: ModelFiles) -> list[Way]:
        inputs = to_torch(files.inputs())

        def channels_last() -> Call:
            model: Any = files.load()
            return partial(model.to(memory_format=torch.channels_last), *inputs)

        takes_images = inputs[0].dim() == 4
        return [lambda: partial(files.load(), *inputs), *[channels_last] * takes_images]

    def to_numpy(self, result: Any) -> Array:
        tensor = result[0] if isinstance(result, tuple) else result
        if not tensor.is_contiguous():
            raise RuntimeError("the result is not in row-major order")
        return np.asarray(tensor.float() if tensor.dtype == torch.bfloat16 else tensor)


class Inductor(Eager):
    """With freezing, which packs the weights and picks the layouts."""

    def __init__(self, threads: int, cache: Path) -> None:
        os.environ["TORCHINDUCTOR_CACHE_DIR"] = str(cache)
        super().__init__(threads, cache)

    def kernel(self, row: Row) -> list[Way]:
        from torch.fx.experimental.proxy_tensor import make_fx

        function, inputs = row.torch[0](torch, *to_torch(row.constants())), to_torch(row.inputs())

        def as_module() -> Any:
            # Only a module's tensors are frozen, and tracing makes one of the closure.
            return make_fx(lambda *operands: function(*operands))(*inputs)

        return [lambda: self._compile(as_module(), inputs)]

    def model(self, files: ModelFiles) -> list[Way]:
        return [lambda: self._compile(files.load(), to_torch(files.inputs()))]

    def _compile(self, module: Any, inputs: list[torch.Tensor]) -> Call:
        from torch._inductor import config

        torch.compiler.reset()
        config.freezing = True
        config.compile_threads = 1  # a pool of processes would outlive its turn
        return partial(torch.compile(module, dynamic=False), *inputs)
