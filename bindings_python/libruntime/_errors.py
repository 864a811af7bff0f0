"""What the package raises and warns of."""

import enum


class Code(enum.IntEnum):
    """The kind of an error: `rt_code` of the C ABI."""

    INVALID_ARGUMENT = 1
    NOT_FOUND = 2
    COMPILE = 3
    COMPILER_CRASH = 4
    ARTIFACT = 5
    CHECK = 6
    OUT_OF_MEMORY = 7
    LIMIT = 8
    HOST = 9
    IO = 10
    UNAVAILABLE = 11
    INTERNAL = 12
    DEVICE = 13
    MPI = 14
    CANCELLED = 15


class Error(Exception):
    """Any failure to compile, load or call."""

    def __init__(self, message: str, code: int = Code.INVALID_ARGUMENT) -> None:
        super().__init__(message)
        self.code = Code(code)

    def __str__(self) -> str:
        return str(self.args[0])


class FunctionNotFoundError(Error, KeyError):
    """Also a KeyError, because a module is a mapping."""


class CompileWarning(UserWarning):
    """A warning or a report from the compiler."""
