"""Turns what the host offers to a module into addresses and callables."""

import ctypes
import operator
from collections.abc import Mapping
from typing import Any

import numpy as np

from ._errors import Error

_C_POINTERS = (ctypes.c_void_p, ctypes.c_char_p, ctypes._Pointer, ctypes._CFuncPtr)  # type: ignore[attr-defined]
_C_VARIABLES = (ctypes._SimpleCData, ctypes.Array, ctypes.Structure, ctypes.Union)


def address_of(value: Any) -> int:
    """The address that `value` stands for. A ValueError describes a value that has none."""
    if value is None:
        return 0
    if isinstance(value, _C_POINTERS):
        return ctypes.cast(value, ctypes.c_void_p).value or 0
    if isinstance(value, _C_VARIABLES):
        return ctypes.addressof(value)
    if isinstance(value, np.ndarray):
        flags = value.flags
        if not (flags.c_contiguous and flags.aligned and flags.writeable and value.dtype.isnative):
            raise ValueError("an array that is not contiguous, aligned, writable and native-endian")
        return int(value.ctypes.data)
    if isinstance(value, bool) or not isinstance(value, int | np.integer):
        raise ValueError(f"a value of type {type(value).__name__}")
    if not 0 <= value < 2**64:
        raise ValueError(f"{value}, which is out of range")
    return operator.index(value)


def resolve(imports: Mapping[str, object]) -> dict[str, object]:
    """Each import as an address, or as a callable to call back."""
    resolved: dict[str, object] = {}
    for name, value in imports.items():
        is_callback = callable(value) and not isinstance(value, _C_POINTERS)
        try:
            resolved[name] = value if is_callback else address_of(value)
        except ValueError as error:
            raise Error(
                f"import @{name}: expected a callable, a ctypes object, an address or an array, "
                f"got {error}"
            ) from None
    return resolved
