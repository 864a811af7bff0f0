"""A long compile shows a line on a terminal, and can be interrupted."""

import os
import pty
import signal
import subprocess
import sys
import threading
from contextlib import suppress

import pytest

import libruntime as rt
from test_worker import ANSWER, BUILD, ENDLESS

SCRIPT = f"""
import contextlib, libruntime
with contextlib.suppress(libruntime.Error):
    libruntime.compile(**{ENDLESS!r}, max_compile_seconds=2)
"""
COMMANDS = {
    "python": [sys.executable, "-c", SCRIPT],
    "rt": [
        BUILD / "bin/rt",
        "run",
        "-",
        "--pipeline",
        ENDLESS["pipeline"],
        "--max-compile-seconds=2",
    ],
}


@pytest.mark.parametrize("name", COMMANDS)
def test_a_terminal_gets_a_line_that_is_erased(name):
    screen, terminal = pty.openpty()
    environment = os.environ | {"TERM": "xterm"}
    subprocess.run(
        COMMANDS[name], input=ENDLESS["source"].encode(), stderr=terminal, env=environment
    )
    os.close(terminal)
    shown = b""
    with suppress(OSError):
        while text := os.read(screen, 4096):
            shown += text
    os.close(screen)
    progress, erased, rest = shown.rpartition(b"\r\033[K")
    assert b"compiling, 1 s: " in progress
    assert erased
    assert b"compiling," not in rest


@pytest.mark.parametrize("name", COMMANDS)
def test_a_pipe_gets_none(name):
    done = subprocess.run(COMMANDS[name], input=ENDLESS["source"].encode(), capture_output=True)
    assert b"\r" not in done.stderr


def test_ctrl_c_stops_a_compile():
    context = rt.Context(cache=False, max_compile_memory="8G")
    previous = signal.signal(signal.SIGINT, signal.default_int_handler)
    try:
        with pytest.raises(KeyboardInterrupt) as caught:
            threading.Timer(0.3, os.kill, (os.getpid(), signal.SIGINT)).start()
            context.compile(**ENDLESS)
    finally:
        signal.signal(signal.SIGINT, previous)
    assert caught.value.__context__ is None  # the compile did not first run into a limit
    assert context.compile(ANSWER)["f"]() == 42
