"""What a compile tells its user: warnings, and its progress if there is a terminal."""

import os
import sys
import threading
import time
import warnings
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from contextvars import ContextVar
from types import FrameType

from ._errors import CompileWarning

_QUIET_SECONDS = 1.0
_REDRAW_SECONDS = 0.2


class Report:
    """The extension and the front ends write to it."""

    def __init__(self) -> None:
        self.warnings: list[bytes] = []
        self.current_step = ""

    def step(self, name: str | bytes) -> None:
        self.current_step = name if isinstance(name, str) else name.decode(errors="replace")


_current: ContextVar[Report | None] = ContextVar("report", default=None)


@contextmanager
def reported() -> Iterator[Report]:
    """Nested uses share the outermost report, so that an import and its compile have one clock."""
    if report := _current.get():
        yield report
        return
    report = Report()
    token = _current.set(report)
    try:
        with _progress_line(report):
            yield report
    finally:
        _current.reset(token)
        for message in report.warnings:
            warn(message.decode(errors="replace").rstrip("\n"))


def warn(text: str) -> None:
    """Warns at the user's own line."""
    frame: FrameType | None = sys._getframe()
    level = 1
    passed_over = (__package__, "contextlib", "torch")
    while frame and frame.f_globals.get("__name__", "").split(".")[0] in passed_over:
        frame, level = frame.f_back, level + 1
    warnings.warn(text, CompileWarning, stacklevel=level)


def _terminal() -> int | None:
    """The descriptor of standard error, if it is a terminal that this job may draw on."""
    try:
        descriptor = sys.stderr.fileno()
    except (AttributeError, OSError, ValueError):
        return None
    if not os.isatty(descriptor) or os.environ.get("TERM") == "dumb":
        return None
    with suppress(OSError):
        if 0 < os.tcgetpgrp(descriptor) != os.getpgrp():
            return None
    return descriptor


@contextmanager
def _progress_line(report: Report) -> Iterator[None]:
    terminal = _terminal()
    if terminal is None:
        yield
        return
    done = threading.Event()
    painter = threading.Thread(target=_paint, args=(report, terminal, done), daemon=True)
    painter.start()
    try:
        yield
    finally:
        done.set()
        painter.join()


def _paint(report: Report, terminal: int, done: threading.Event) -> None:
    start = time.monotonic()
    if done.wait(_QUIET_SECONDS):
        return
    with suppress(OSError):
        while not done.is_set():
            seconds = int(time.monotonic() - start)
            line = f"libruntime: compiling, {seconds} s: {report.current_step}".rstrip(": ")
            # A line that wraps could not be erased.
            width = os.get_terminal_size(terminal).columns or 80
            os.write(terminal, f"\r{line[: width - 1]}\033[K".encode())
            done.wait(_REDRAW_SECONDS)
        os.write(terminal, b"\r\033[K")
