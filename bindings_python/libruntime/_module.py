"""A compiled module."""

import os
from collections.abc import Iterator, Mapping
from dataclasses import dataclass

from . import _core
from ._errors import Error, FunctionNotFoundError


@dataclass(frozen=True)
class ProfileEntry:
    """A kernel, loop or copy. Work that was not counted is zero."""

    name: str
    location: str
    calls: float
    seconds: float
    flops: float
    bytes: float


class Module(Mapping[str, _core.Function]):
    """The public functions of a compiled program, by name and in the source's order."""

    # A module has state, so two with the same functions are not equal.
    __eq__ = object.__eq__
    __hash__ = object.__hash__

    def __init__(self, handle: _core.Module, imports: Mapping[str, object]) -> None:
        self._handle = handle
        self._functions = {function.name: function for function in handle.functions()}
        for function in self._functions.values():
            # The extension only borrows the imports, and a function may outlive this object.
            function._imports = imports

    def __getitem__(self, name: str) -> _core.Function:
        try:
            return self._functions[name]
        except KeyError:
            pass
        try:
            return self._functions[self._handle.find(str(name)).name]
        except Error as error:
            raise FunctionNotFoundError(str(error), error.code) from None

    def __iter__(self) -> Iterator[str]:
        return iter(self._functions)

    def __len__(self) -> int:
        return len(self._functions)

    def __repr__(self) -> str:
        return (
            f"<libruntime.Module with {', '.join(f'@{name}' for name in self) or 'no functions'}>"
        )

    def save(self, path: str | os.PathLike[str]) -> None:
        """Writes a .rtm file, which `load` runs without the compiler."""
        self._handle.save(os.fsdecode(path))

    def take_profile(self) -> list[ProfileEntry]:
        """What has run since this was last called, if the module has the `profile` option."""
        return [ProfileEntry(*entry) for entry in self._handle.take_profile()]

    def to_bytes(self) -> bytes:
        """The contents of a .rtm file."""
        return self._handle.to_bytes()
