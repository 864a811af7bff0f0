"""The importer's process."""

import os
import sys
import threading
from pathlib import Path
from typing import IO, NoReturn

from . import failure
from .failure import Failure, require
from .formats import is_onnx

# torch-mlir's own process is stopped on time. This is for a hang anywhere else.
_GRACE_SECONDS = 2


def main(source: str, name: str, seconds: str) -> NoReturn:
    output, messages = os.fdopen(os.dup(1), "wb"), os.dup(2)
    # Whatever the libraries print must reach neither the bytecode nor the user.
    for descriptor in (1, 2):
        os.dup2(os.open(os.devnull, os.O_WRONLY), descriptor)

    def fail(message: str, code: int) -> NoReturn:
        os.write(messages, f"{name}: {message}\n".encode(errors="surrogateescape"))
        os._exit(failure.STATUS_BASE + code)

    too_long = ("importing took longer than max_compile_seconds", failure.LIMIT)
    limit = min(float(seconds), failure.MOST_SECONDS)
    watchdog = threading.Timer(limit + _GRACE_SECONDS, fail, too_long)
    watchdog.daemon = True
    watchdog.start()
    try:
        _convert(source, name, limit, output)
        output.flush()
    except Failure as error:
        fail(str(error).removeprefix(f"{name}:").lstrip(), error.code)
    except MemoryError:
        fail("out of memory while importing", failure.OUT_OF_MEMORY)
    except OSError as error:
        fail(str(error), failure.IO)
    except Exception as error:
        fail(f"cannot import it: {str(error)[:400] or repr(error)}", failure.COMPILE)
    os._exit(0)


def _convert(source: str, name: str, seconds: float, output: IO[bytes]) -> None:
    folder = None if source == "-" else Path(source).parent
    # In a list, so that the reader can let go of the bytes once they are parsed.
    data = [sys.stdin.buffer.read() if source == "-" else Path(source).read_bytes()]
    if is_onnx(source, data[0]):
        require("an ONNX model", "onnx", "onnx", "torch_mlir")
        from .from_onnx import onnx_to_linalg

        module = onnx_to_linalg(data, folder, seconds)
    else:
        require("IR of the torch dialect", "onnx", "torch_mlir")
        from .from_torch_ir import torch_ir_to_linalg

        module = torch_ir_to_linalg(data, name, seconds)
    module.operation.write_bytecode(output)
