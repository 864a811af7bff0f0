"""Sources that are not linalg yet: PyTorch models, ONNX models and torch-dialect IR."""

import mmap
import os
import subprocess
import sys
from collections.abc import Iterator, Mapping
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path
from tempfile import NamedTemporaryFile
from typing import IO, Any

from . import _core
from ._errors import Code, Error
from ._importer import failure
from ._importer.formats import is_onnx, is_torch_dialect
from ._report import reported


@contextmanager
def as_errors() -> Iterator[None]:
    try:
        yield
    except failure.Failure as error:
        raise Error(str(error), error.code) from error.__cause__


def compile_seconds(options: Mapping[str, Any]) -> int:
    key = "max_compile_seconds"
    default = next(default for name, _, _, default, _ in _core.options() if name == key)
    given = str(options.get(key))
    # The compile that follows says what is wrong with any other value.
    return int(given if given.isdecimal() else default)


@contextmanager
def scratch_file() -> Iterator[IO[bytes]]:
    """For bytecode on its way to the compiler. With weights, it is too large for memory."""
    try:
        with NamedTemporaryFile(prefix="libruntime-", suffix=".mlirbc") as file:
            yield file
    except OSError as error:
        raise Error(f"cannot write a temporary file: {error}", Code.IO) from error


@contextmanager
def replacing(path: str | os.PathLike[str]) -> Iterator[IO[bytes]]:
    """A file that takes the place of `path` once it is complete."""
    partial = Path(f"{os.fspath(path)}.{os.getpid()}.partial")
    try:
        with partial.open("wb") as file:
            yield file
        partial.replace(path)
    except OSError as error:
        raise Error(f"cannot write '{os.fspath(path)}': {error.strerror}", Code.IO) from error
    finally:
        with suppress(OSError):
            partial.unlink()


def is_onnx_model(source: str | bytes) -> bool:
    """Here and below, `source` is a path or the bytes themselves."""
    with _contents(source) as data:
        return data is not None and is_onnx(source if isinstance(source, str) else "", data)


def is_torch_ir(source: str | bytes) -> bool:
    with _contents(source) as data:
        return data is not None and is_torch_dialect(data)


@contextmanager
def _contents(source: str | bytes) -> Iterator[bytes | mmap.mmap | None]:
    """None for a pipe, which can be read only once, and for what the compile will fail to read."""
    data: bytes | mmap.mmap | None = source if isinstance(source, bytes) else None
    with ExitStack() as stack:
        if isinstance(source, str) and os.path.isfile(source):
            with suppress(OSError), open(source, "rb") as file:
                data = file.read(1) and stack.enter_context(
                    mmap.mmap(file.fileno(), 0, prot=mmap.PROT_READ)
                )
        yield data


def import_source(source: str | bytes, output: IO[bytes], options: Mapping[str, Any]) -> None:
    """Writes linalg. A damaged model can crash ONNX's own code, so this takes another process."""
    path = os.path.abspath(source) if isinstance(source, str) else "-"
    name = os.fsdecode(options["source_name"])
    command = [sys.executable, str(Path(failure.__file__).with_name("__main__.py"))]
    with reported() as report:
        report.step("torch-mlir")
        try:
            ending = subprocess.run(
                [*command, path, name, str(compile_seconds(options))],
                input=source if isinstance(source, bytes) else b"",
                stdout=output,
                stderr=subprocess.PIPE,
                env=os.environ | {"PYTHONPATH": os.pathsep.join(filter(None, sys.path))},
            )
        except OSError as error:
            raise Error(f"cannot start the importer: {error}", Code.UNAVAILABLE) from error
    if ending.returncode == 0:
        return
    message = ending.stderr.decode(errors="replace").strip()
    if (code := ending.returncode - failure.STATUS_BASE) in map(int, Code):
        raise Error(message, code)
    how = failure.describe_ending(ending.returncode)
    raise Error(f"{name}: the importer crashed ({how})\n{message}".strip(), Code.COMPILER_CRASH)


def export_model(
    model: Any,
    args: Any,
    kwargs: Mapping[str, Any] | None,
    dynamic_shapes: Any,
    output: IO[bytes],
    options: Mapping[str, Any],
) -> None:
    """Writes linalg."""
    with as_errors(), reported() as report:
        failure.require("exporting a model", "torch", "torch", "torch_mlir")
        from ._torch import export

        report.step("tracing")
        program = export.trace(model, args, kwargs, dynamic_shapes)
        report.step("torch-mlir")
        export.write_linalg(program, output, compile_seconds(options))
        output.flush()
