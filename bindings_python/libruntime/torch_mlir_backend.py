"""A backend for torch-mlir's linalg-on-tensors output, with the interface of its RefBackend.

backend = LinalgOnTensorsBackend()
invoker = backend.load(backend.compile(module))
y = invoker.main(x)
"""

import io
from typing import Any

from . import Function, Module, compile, load
from . import options as option_table

__all__ = ["Invoker", "LinalgOnTensorsBackend"]

# From version 5 on, bytecode stores an op's attributes by position, which only the same MLIR reads.
_PORTABLE_BYTECODE_VERSION = 4


class Invoker:
    """Has each public function of a program as a method, which takes and returns NumPy arrays."""

    def __init__(self, module: Module) -> None:
        self._module = module

    def __getattr__(self, name: str) -> Function:
        try:
            function: Function = vars(self)["_module"][name]
        except KeyError as error:
            raise AttributeError(str(error)) from None
        return function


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
