"""IREE for the host's CPU, with data tiling and without."""

import importlib.metadata
import subprocess
from functools import partial
from pathlib import Path
from typing import Any

import ml_dtypes
import numpy as np
from harness.model_files import ModelFiles
from iree import runtime
from iree.compiler.tools.binaries import find_tool
from rows import Row
from rows.row import Array

from .peer import Call, Peer, Way

FLAGS = [
    "--iree-hal-target-device=local",
    "--iree-hal-local-target-device-backends=llvm-cpu",
    "--iree-llvmcpu-target-cpu=host",
    "--iree-opt-level=O3",
    "--iree-input-demote-f64-to-f32=false",
]
ROOMY_STACK = "--iree-llvmcpu-stack-allocation-limit=131072"
"""By default it refuses some layer norms. The code of the rest is the same."""
TILINGS = ("--iree-opt-data-tiling=false", "--iree-opt-data-tiling=true")


def compile_with_iree(source: str | Path, tiling: str, output: Path) -> None:
    file, text = (source, None) if isinstance(source, Path) else ("-", source)
    command = [find_tool("iree-compile"), file, *FLAGS, ROOMY_STACK, tiling, "-o", output]
    done = subprocess.run(command, input=text, capture_output=True, text=True, check=False)
    if done.returncode != 0:
        raise RuntimeError(done.stderr[:1000] or f"iree-compile ended with {done.returncode}")


class Iree(Peer):
    caller_works = False

    def __init__(self, threads: int, cache: Path) -> None:
        super().__init__(threads, cache)
        runtime.flags.parse_flags(
            f"--task_topology_group_count={threads}", "--device_allocator=caching"
        )
        self.instance = runtime.VmInstance()
        self.device = runtime.get_device("local-sync" if threads == 1 else "local-task")

    def version(self) -> str:
        return importlib.metadata.version("iree-base-compiler")

    def kernel(self, row: Row) -> list[Way]:
        source, inputs = row.source(tensors_only=True), row.inputs()
        return [partial(self._load, source, source, tiling, inputs) for tiling in TILINGS]

    def model(self, files: ModelFiles) -> list[Way]:
        source = files.linalg()
        key = f"{source.name} {source.stat().st_size} {source.stat().st_mtime}"
        return [partial(self._load, source, key, tiling, files.inputs()) for tiling in TILINGS]

    def to_numpy(self, result: Any) -> Array:
        view = result.get_as_object(0, runtime.HalBufferView)
        dtype: Any = ml_dtypes.bfloat16
        if view.element_type != int(runtime.HalElementType.BFLOAT_16):
            dtype = runtime.HalElementType.map_to_dtype(view.element_type)
        return np.frombuffer(
            view.map().asarray([view.byte_length], np.dtype(np.uint8)), dtype
        ).reshape(view.shape)

    def _to_device(self, array: Array) -> Any:
        if array.dtype == ml_dtypes.bfloat16:
            element, array = runtime.HalElementType.BFLOAT_16, array.view(np.int16)
        else:
            element = runtime.array_interop.map_dtype_to_element_type(array.dtype)
        return self.device.allocator.allocate_buffer_copy(
            memory_type=runtime.MemoryType.DEVICE_LOCAL,
            allowed_usage=runtime.BufferUsage.DEFAULT | runtime.BufferUsage.MAPPING,
            device=self.device,
            buffer=array,
            element_type=element,
        )

    def _load(self, source: str | Path, key: str, tiling: str, inputs: list[Array]) -> Call:
        """The call goes straight to the VM, past the package's conversions in Python."""
        file = self.cached(
            ".vmfb", [key, *FLAGS, tiling], partial(compile_with_iree, source, tiling)
        )
        module = runtime.VmModule.mmap(self.instance, str(file))
        hal = runtime.create_hal_module(self.instance, self.device)
        context = runtime.VmContext(self.instance, [hal, module])
        function = module.lookup_function("main")
        arguments = runtime.VmVariantList(len(inputs))
        for array in inputs:
            arguments.push_ref(self._to_device(array))

        def call() -> Any:
            results = runtime.VmVariantList(2)
            context.invoke(function, arguments, results)
            return results

        return call
