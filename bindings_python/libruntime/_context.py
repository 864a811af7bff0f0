"""Compiling and loading."""

import os
from collections.abc import Callable, Mapping
from pathlib import Path
from typing import Any, TypeAlias, TypeVar

from . import _core, _foreign, _imports
from ._errors import Code, Error
from ._module import Module
from ._report import reported

Source: TypeAlias = str | bytes | bytearray | memoryview | os.PathLike[str]
Imports: TypeAlias = Mapping[str, object]
_Result = TypeVar("_Result")


class Device(str):
    """A device's name, as the `device` option takes it."""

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

    def __init__(self, **options: Any) -> None:
        self._handle = _core.Context(_with_schedule_read(options))
        self._defaults = options

    def compile(self, source: Source, *, imports: Imports | None = None, **options: Any) -> Module:
        """See `libruntime.compile`."""

        def compile_linalg(given: str | bytes, options: dict[str, Any]) -> Module:
            return _open(self._handle.compile, given, options, imports)

        return self._on_linalg(compile_linalg, source, options)

    def export(
        self,
        model: Any,
        args: Any = (),
        kwargs: Mapping[str, Any] | None = None,
        *,
        dynamic_shapes: Any = None,
        **options: Any,
    ) -> Module:
        """See `libruntime.export`."""
        with reported(), _foreign.scratch_file() as file:
            settings = self._defaults | options
            _foreign.export_model(model, args, kwargs, dynamic_shapes, file, settings)
            options.setdefault("source_name", "the model")
            return self.compile(Path(file.name), **options)

    def load(self, path: Source, *, imports: Imports | None = None, **options: Any) -> Module:
        """See `libruntime.load`."""
        given = os.fsdecode(path) if isinstance(path, str | os.PathLike) else _ir(path, "path")
        return _open(self._handle.load, given, options, imports)

    def dump(self, source: Source, after: str, **options: Any) -> str:
        """See `libruntime.dump`."""

        def dump_linalg(given: str | bytes, options: dict[str, Any]) -> str:
            if isinstance(given, str):
                options = {"source_name": given} | options
                given = _ir(Path(given), "source")
            with reported() as report:
                return self._handle.dump(given, after, options, report).decode(errors="replace")

        return self._on_linalg(dump_linalg, source, options)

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

    def native_context(self, device: str) -> int | None:
        """See `libruntime.native_context`. It is valid as long as this context."""
        return self._handle.native_context(device)

    def _on_linalg(
        self,
        step: Callable[[str | bytes, dict[str, Any]], _Result],
        source: Source,
        options: dict[str, Any],
    ) -> _Result:
        """Runs `step` on a path or on bytes, which are imported first if they need that."""
        given = os.fsdecode(source) if isinstance(source, os.PathLike) else _ir(source, "source")
        options = _with_schedule_read(options)
        if not _foreign.is_onnx_model(given):
            # Only a failure is worth a search through the whole source.
            try:
                return step(given, options)
            except Error as error:
                if error.code != Code.COMPILE or not _foreign.is_torch_ir(given):
                    raise
        options = {"source_name": given if isinstance(given, str) else "<source>"} | options
        with reported(), _foreign.scratch_file() as file:
            _foreign.import_source(given, file, self._defaults | options)
            return step(file.name, options)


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
        if (
            source.endswith((".mlir", ".mlirbc", ".onnx"))
            and "\n" not in source
            and "//" not in source
        ):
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
