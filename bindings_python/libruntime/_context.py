"""Compiling and loading."""

import os
from collections.abc import Callable, Mapping
from pathlib import Path
from typing import Any, TypeAlias

from . import _core, _imports
from ._errors import Code, Error
from ._module import Module
from ._report import reported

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
        with reported() as report:
            text = self._handle.dump(ir, after, _with_schedule_read(options), report)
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
    with reported() as report:
        return Module(step(source, options, _imports.resolve(kept), report), kept)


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
