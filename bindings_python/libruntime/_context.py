"""Compiling and loading."""

import os
import sys
import warnings
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path
from types import FrameType
from typing import Any, TypeAlias

from . import _core, _imports
from ._errors import Code, CompileWarning, Error
from ._module import Module

Source: TypeAlias = str | bytes | bytearray | memoryview | os.PathLike[str]
Imports: TypeAlias = Mapping[str, object]


class Device(str):
    """A device's name, as the `device` option takes it."""

    __module__ = "libruntime"
    architecture: str
    memory: int
    description: str

    @property
    def name(self) -> str:
        return str(self)


class Context:
    """Its own threads and compiler processes. Its options are the defaults for all that it does.

    The package's functions of the same names use one context that the process shares.
    """

    __module__ = "libruntime"

    def __init__(self, **options: Any) -> None:
        self._handle = _core.Context(_with_schedule_read(options))

    def compile(self, source: Source, *, imports: Imports | None = None, **options: Any) -> Module:
        """See `libruntime.compile`."""
        given = os.fsdecode(source) if isinstance(source, os.PathLike) else _ir(source, "source")
        return _open(self._handle.compile, given, _with_schedule_read(options), imports)

    def load(self, path: Source, *, imports: Imports | None = None, **options: Any) -> Module:
        """See `libruntime.load`."""
        given = os.fsdecode(path) if isinstance(path, str | os.PathLike) else _ir(path, "path")
        return _open(self._handle.load, given, options, imports)

    def dump(self, source: Source, after: str, **options: Any) -> str:
        """See `libruntime.dump`."""
        if isinstance(source, os.PathLike):
            options.setdefault("source_name", source)
        ir = _ir(source, "source")
        with _reported() as messages:
            text = self._handle.dump(ir, after, _with_schedule_read(options), messages)
        return text.decode(errors="replace")

    def devices(self) -> list[Device]:
        """See `libruntime.devices`."""
        devices = []
        for name, architecture, memory, description in self._handle.devices():
            device = Device(name)
            device.architecture = architecture
            device.memory = memory
            device.description = description
            devices.append(device)
        return devices

    def backend_problems(self) -> list[str]:
        """See `libruntime.backend_problems`."""
        return self._handle.backend_problems()

    def to_device(self, array: object, device: str) -> _core.DeviceArray:
        """See `libruntime.to_device`."""
        return self._handle.to_device(array, device)


def _open(
    step: Callable[..., _core.Module],
    source: str | bytes,
    options: dict[str, Any],
    imports: Imports | None,
) -> Module:
    kept = dict(imports or {})
    with _reported() as messages:
        return Module(step(source, options, _imports.resolve(kept), messages), kept)


def _ir(source: Source, role: str) -> bytes:
    """The bytes of IR that is given directly or as a file."""
    if isinstance(source, os.PathLike):
        try:
            return Path(source).read_bytes()
        except (OSError, ValueError) as error:
            code = Code.NOT_FOUND if isinstance(error, FileNotFoundError) else Code.IO
            raise Error(f"cannot read the {role}: {error}", code) from error
    if isinstance(source, str):
        if source.endswith((".mlir", ".mlirbc")) and "\n" not in source and "//" not in source:
            raise Error(f"a str is taken as the {role} itself; for a file, pass Path({source!r})")
        return source.encode(errors="backslashreplace")
    if isinstance(source, bytes | bytearray | memoryview):
        return bytes(source)
    raise Error(f"the {role} must be a str, bytes or a path, not {type(source).__name__}")


def _with_schedule_read(options: dict[str, Any]) -> dict[str, Any]:
    schedule = options.get("schedule")
    if schedule is None:
        return options
    name = {"schedule_name": schedule} if isinstance(schedule, os.PathLike) else {}
    return name | options | {"schedule": _ir(schedule, "schedule")}


@contextmanager
def _reported() -> Iterator[list[bytes]]:
    """A list for the compiler's messages, which become warnings at the user's own line."""
    messages: list[bytes] = []
    try:
        yield messages
    finally:
        for message in messages:
            text = message.decode(errors="replace").rstrip("\n")
            warnings.warn(text, CompileWarning, stacklevel=_frames_to_user())


def _frames_to_user() -> int:
    frame: FrameType | None = sys._getframe(1)
    level = 1
    while frame and frame.f_globals.get("__name__", "").split(".")[0] in (
        __package__,
        "contextlib",
    ):
        frame, level = frame.f_back, level + 1
    return level
