"""What rt does differently on a terminal."""

import contextlib
import os
import pty
import re
import subprocess

import pytest
from test_commands import SQUARE

ESCAPE = r"\x1b\[[\d;]*m"


@pytest.fixture
def on_terminal(rt):
    """Gives what the terminal gets. Only the `streams` are connected to it."""

    def run(*words, streams=("stdin", "stdout", "stderr"), **environment):
        screen, terminal = pty.openpty()
        inherited = {key: value for key, value in os.environ.items() if key != "NO_COLOR"}
        process = subprocess.Popen(
            [rt.program, *words],
            env=inherited | {"TERM": "xterm"} | environment,
            **dict.fromkeys(["stdin", "stdout", "stderr"], subprocess.DEVNULL)
            | dict.fromkeys(streams, terminal),
        )
        os.close(terminal)
        shown = b""
        with contextlib.suppress(OSError):  # how a terminal says that its other end is closed
            while chunk := os.read(screen, 4096):
                shown += chunk
        os.close(screen)
        process.wait()
        # A slow compile shows its progress, and erases it.
        return re.sub(r"\r[^\r\n]*\x1b\[K", "", shown.decode()).replace("\r\n", "\n")

    return run


def test_diagnostics_are_coloured_only_there(rt, on_terminal, write):
    plain = rt.fails(3, "run", write("nonsense"))
    coloured = on_terminal("run", "input.mlir")
    assert "\x1b" not in plain
    assert "\x1b[1;31merror:\x1b[0m" in coloured
    assert "\x1b[1;32m^\x1b[0m" in coloured
    assert re.sub(ESCAPE, "", coloured) == plain
    assert on_terminal("run", "input.mlir", NO_COLOR="1") == plain
    assert on_terminal("run", "input.mlir", TERM="dumb") == plain
    assert on_terminal("run", "input.mlir", NO_COLOR="") == coloured


def test_each_stream_is_judged_alone(on_terminal, write):
    assert on_terminal("check", write(SQUARE), streams=["stdout"]).endswith("\x1b[1;32mOK\x1b[0m\n")
    assert "\x1b" in on_terminal("rnu", streams=["stderr"])
    assert "\x1b" not in on_terminal("check", "input.mlir", "--json")


def test_a_terminal_is_no_source_and_takes_no_binary(on_terminal, write):
    assert "FILE is required" in on_terminal("run")
    assert "is a terminal" in on_terminal("compile", write(SQUARE), "-o", "-")
