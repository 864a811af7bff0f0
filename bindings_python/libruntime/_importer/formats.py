"""Recognizes what needs importing. `tools/rt/program/importer.cpp` applies the same tests."""

from mmap import mmap

_BYTECODE_MAGIC = b"ML\xefR"
# Bytecode spells the torch dialect's types as text too.
_TORCH_TYPE = b"!torch."


def is_onnx(name: str, data: bytes | mmap) -> bool:
    """The format has no magic number, but starts with the tag of its version, as no text does."""
    return data[:1] == b"\x08" or name.lower().endswith(".onnx")


def is_torch_dialect(data: bytes | mmap) -> bool:
    position = data.find(_TORCH_TYPE)
    while position >= 0 and data[:4] != _BYTECODE_MAGIC:
        line = data.rfind(b"\n", 0, position) + 1
        if data.find(b"//", line, position) < 0:
            break
        position = data.find(_TORCH_TYPE, position + 1)
    return position >= 0
