"""A backend for torch-mlir's linalg-on-tensors output, with the interface of its RefBackend.

backend = LinalgOnTensorsBackend()
invoker = backend.load(backend.compile(module))
y = invoker.main(x)
"""

import functools
import io
from collections.abc import Callable
from typing import Any

import numpy as np

from . import Function, Module, compile, load
from . import options as option_table

__all__ = ["Invoker", "LinalgOnTensorsBackend"]

# From version 5 on, bytecode stores an op's attributes by position, which only the same MLIR reads.
_PORTABLE_BYTECODE_VERSION = 4


def _dtype_of(value: object) -> object:
    return value.dtype if isinstance(value, np.ndarray) else None


def _call(function: Function, *arguments: Any) -> Any:
    results = function(*arguments)
    # torch-mlir writes both int8 and uint8 as i8, so only the arguments can tell which is meant.
    given = set(map(_dtype_of, arguments))
    if np.dtype(np.uint8) not in given or np.dtype(np.int8) in given:
        return results

    def unsigned(result: Any) -> Any:
        return result.view(np.uint8) if _dtype_of(result) == np.int8 else result

    return tuple(map(unsigned, results)) if isinstance(results, tuple) else unsigned(results)


class Invoker:
    """Has each public function of a program as a method, which takes and returns NumPy arrays."""

    def __init__(self, module: Module) -> None:
        self._module = module

    def __getattr__(self, name: str) -> Callable[..., Any]:
        try:
            return functools.partial(_call, vars(self)["_module"][name])
        except KeyError as error:
            raise AttributeError(str(error)) from None


class LinalgOnTensorsBackend:
    """Stands in for `RefBackendLinalgOnTensorsBackend`. The other keywords are our options."""

    def __init__(self, generate_runtime_verification: bool = True, **options: Any) -> None:
        self._options = {"checks": generate_runtime_verification, **options}

    def compile(self, module: Any) -> bytes:
        """Turns a `torch_mlir.ir.Module`, which stays as it is, into the bytes of a .rtm file."""
        bytecode = io.BytesIO()
        module.operation.write_bytecode(bytecode, desired_version=_PORTABLE_BYTECODE_VERSION)
        return compile(bytecode.getvalue(), load=False, **self._options).to_bytes()

    def load(self, artifact: bytes) -> Invoker:
        """Each load has its own globals, such as the seed of the random numbers."""
        applied = {option.key for option in option_table() if option.phase == "compile"}
        rest = {key: value for key, value in self._options.items() if key not in applied}
        return Invoker(load(artifact, **rest))
