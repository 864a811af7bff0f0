"""Compiles linalg and memref MLIR, and calls it with NumPy arrays.

module = libruntime.compile(source)
y = module["name"](x, 3)
"""

import functools
import os
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

from . import _core, _foreign
from ._context import Context, Device, Imports, Source
from ._core import DeviceArray, Function, Pending
from ._errors import Code, CompileWarning, Error
from ._module import Module, ProfileEntry
from ._parameter import Parameter
from ._sparse import Sparse
from ._tuning import Check, Comparison, Timing, bench, check

__all__ = [
    "Check",
    "Code",
    "Comparison",
    "CompileWarning",
    "Context",
    "Device",
    "DeviceArray",
    "Error",
    "Function",
    "Module",
    "Option",
    "Parameter",
    "Pending",
    "ProfileEntry",
    "Sparse",
    "Timing",
    "backend_problems",
    "bench",
    "check",
    "compile",
    "devices",
    "dump",
    "export",
    "export_mlir",
    "load",
    "mlir_version",
    "native_context",
    "options",
    "to_device",
]
__version__: str = _core.version


@dataclass(frozen=True)
class Option:
    """A row of the option table. Its key is a keyword wherever its phase applies."""

    key: str
    phase: str
    type: str
    default: str
    help: str


@functools.cache
def _shared_context() -> Context:
    return Context()


def compile(
    source: Source,
    device: str = "cpu",
    pipeline: str = "default",
    schedule: Source | None = None,
    threads: int | None = None,
    *,
    imports: Imports | None = None,
    **options: Any,
) -> Module:
    """Compiles MLIR or an ONNX model, and loads it.

    `source` and `schedule` are IR (`str` or `bytes`) or a file (`os.PathLike`). `imports` binds
    each declared function or global to a callable, a ctypes object, an address or an array.
    """
    options.update(device=device, pipeline=pipeline, schedule=schedule, threads=threads)
    return _shared_context().compile(source, imports=imports, **options)


def export(
    model: Any,
    args: Any = (),
    kwargs: Mapping[str, Any] | None = None,
    *,
    dynamic_shapes: Any = None,
    **options: Any,
) -> Module:
    """Compiles a PyTorch model, with its weights as they are now, to a module with one function.

    The first four parameters are those of `torch.export.export`, whose result will do as `model`.
    `options` are those of `compile`.
    """
    return _shared_context().export(model, args, kwargs, dynamic_shapes=dynamic_shapes, **options)


def export_mlir(
    path: str | os.PathLike[str],
    model: Any,
    args: Any = (),
    kwargs: Mapping[str, Any] | None = None,
    *,
    dynamic_shapes: Any = None,
) -> None:
    """Writes the linalg that `export` would compile, as MLIR bytecode."""
    with _foreign.replacing(path) as file:
        _foreign.export_model(model, args, kwargs, dynamic_shapes, file, {})


def load(
    path: Source, device: str = "cpu", *, imports: Imports | None = None, **options: Any
) -> Module:
    """Loads a saved module from a file or from bytes. It is trusted, like any machine code."""
    return _shared_context().load(path, device=device, imports=imports, **options)


def dump(source: Source, after: str, **options: Any) -> str:
    """The program after a stage of the compiler, or as "llvm" or "asm"."""
    return _shared_context().dump(source, after, **options)


def devices() -> list[Device]:
    """The devices of this machine, the CPU first."""
    return _shared_context().devices()


def backend_problems() -> list[str]:
    """For each backend that has no device, its name and why."""
    return _shared_context().backend_problems()


def to_device(array: object, device: str) -> DeviceArray:
    """A copy of an array, from the host or any device, that calls take with no further copy."""
    return _shared_context().to_device(array, device)


def native_context(device: str) -> int | None:
    """The vendor's context in which to make a queue for `stream`; None if any stream will do."""
    return _shared_context().native_context(device)


def mlir_version() -> str:
    """The version of the bundled MLIR, as "22.1.8"."""
    return _core.mlir_version()


def options() -> list[Option]:
    """Every option."""
    return [Option(*row) for row in _core.options()]


# So that tracebacks and pickles name no private module.
for _public in map(globals().get, __all__):
    if isinstance(_public, type):
        _public.__module__ = __name__
