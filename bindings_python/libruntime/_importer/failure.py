"""Why a model could not be imported."""

import importlib.util
import signal
import sys

# The values of `rt_code`.
COMPILE, COMPILER_CRASH, OUT_OF_MEMORY, LIMIT, IO, UNAVAILABLE = 3, 4, 7, 8, 10, 11
# The importer's process exits with this plus the code.
STATUS_BASE = 100
# A longer time limit would overflow poll().
MOST_SECONDS = 1e6


class Failure(Exception):
    def __init__(self, message: str, code: int = COMPILE) -> None:
        super().__init__(message)
        self.code = code


def require(purpose: str, extra: str, *modules: str) -> None:
    """Fails, saying what to install, unless all the modules are there."""
    if missing := [name for name in modules if not importlib.util.find_spec(name)]:
        names = " and ".join(name.replace("_", "-") for name in missing)
        raise Failure(
            f"{purpose} needs {names}, which {sys.executable} does not have: "
            f"pip install 'libruntime[{extra}]'",
            UNAVAILABLE,
        )


def describe_ending(status: int) -> str:
    """A process's return code, as "SIGSEGV" or "exit status 3"."""
    if -status in map(int, signal.Signals):
        return signal.Signals(-status).name
    return f"exit status {status}"
