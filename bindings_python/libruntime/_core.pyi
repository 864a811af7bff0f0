from collections.abc import Mapping
from threading import Event
from typing import Any

import numpy as np

from ._encoding import Encoding, Parts
from ._parameter import Parameter
from ._report import Report

version: str

def mlir_version() -> str: ...
def mark_bfloat16(capsule: object, /) -> None: ...
def options() -> list[tuple[str, str, str, str, str]]: ...
def as_array(array: object, /) -> np.ndarray[Any, Any]: ...

class OwnedSparse:
    def parts(self) -> Parts: ...

class Context:
    def __init__(self, options: dict[str, Any], /) -> None: ...
    def compile(
        self,
        source: str | bytes,
        options: dict[str, Any],
        imports: dict[str, object],
        report: Report,
        /,
    ) -> Module: ...
    load = compile
    def dump(
        self, source: bytes, after: str, options: dict[str, Any], report: Report, /
    ) -> bytes: ...
    def devices(self) -> list[tuple[str, str, int, str]]: ...
    def backend_problems(self) -> list[str]: ...
    def convert_sparse(self, tensor: Parts | OwnedSparse, to: Encoding, /) -> OwnedSparse: ...
    def native_context(self, device: str, /) -> int | None: ...
    def to_device(self, array: object, device: str, /) -> DeviceArray: ...

class DeviceArray:
    @property
    def shape(self) -> tuple[int, ...]: ...
    @property
    def dtype(self) -> np.dtype[Any]: ...
    @property
    def device(self) -> str: ...
    def numpy(self) -> np.ndarray[Any, Any]: ...
    def __dlpack__(
        self,
        *,
        stream: Any = None,
        max_version: tuple[int, int] | None = None,
        dl_device: tuple[int, int] | None = None,
        copy: bool | None = None,
    ) -> Any: ...
    def __dlpack_device__(self) -> tuple[int, int]: ...

class Pending:
    @property
    def results(self) -> Any:
        """What the call returns. Further calls take it at once."""
    def wait(self, *, timeout_ms: int | None = None, cancel: Event | None = None) -> Any:
        """Returns the results once the call is over, or raises its failure."""
    def done(self) -> bool:
        """Whether the call is over. Raises its failure if it is."""

class Module:
    def functions(self) -> list[Function]: ...
    def find(self, name: str, /) -> Function: ...
    def take_profile(self) -> list[tuple[str, str, int, float, float, float]]: ...
    def to_bytes(self) -> bytes: ...
    def save(self, path: str, /) -> None: ...

class Function:
    _imports: Mapping[str, object]
    @property
    def name(self) -> str: ...
    @property
    def arguments(self) -> tuple[Parameter, ...]: ...
    @property
    def results(self) -> tuple[Parameter, ...]: ...
    def __call__(
        self, *args: Any, out: Any = None, cancel: Event | None = None, **options: Any
    ) -> Any:
        """Returns None, one value or a tuple. `out` supplies the results' buffers."""
    def enqueue(
        self, *args: Any, out: Any = None, cancel: Event | None = None, **options: Any
    ) -> Pending:
        """As a call, but it does not wait for the device."""
