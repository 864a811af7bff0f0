"""Times contestants in turn, so that a machine's changing speed falls on all alike.

Each has a process, which is stopped between its turns: idle threads then cannot spin through
another's turn, and each keeps its own best settings for them.
"""

import os
import signal
import subprocess
import sys
import tempfile
from collections.abc import Iterable
from contextlib import suppress
from dataclasses import dataclass, field
from multiprocessing import Pipe
from pathlib import Path
from typing import Any, Self

import numpy as np
from peers import CONTESTANTS
from rows.row import Array

import libruntime as rt

from .machine import cores

HOPELESS = 10
"""A contestant that takes this many times as long as the fastest gets no further turn."""
LONG_CALL_SECONDS = 0.1
# Otherwise glibc gives each large result back to the kernel, and the next call faults it in again.
KEEP_FREED_MEMORY = {"MALLOC_MMAP_THRESHOLD_": str(1 << 25), "MALLOC_TRIM_THRESHOLD_": str(1 << 30)}


class RefusedError(Exception):
    """A contestant cannot run a case, or gets it wrong."""


@dataclass(frozen=True)
class Folders:
    cache: Path
    models: Path


@dataclass
class Outcome:
    seconds: dict[str, float] = field(default_factory=dict)
    problems: dict[str, str] = field(default_factory=dict)


class Process:
    def __init__(self, name: str, threads: int, folders: Folders) -> None:
        self.connection, theirs = Pipe()
        own_cores = ",".join(map(str, cores(threads)))
        words = [name, own_cores, folders.cache, folders.models, theirs.fileno()]
        paths = [Path(__file__).resolve().parents[1], Path(rt.__file__).resolve().parents[1]]
        environment = {
            "HF_HUB_DISABLE_PROGRESS_BARS": "1",
            "OMP_NUM_THREADS": str(threads),
            "OPENBLAS_NUM_THREADS": "1",
            "PYTHONPATH": os.pathsep.join(map(str, paths)),
        }
        self.child = subprocess.Popen(
            [sys.executable, "-m", "harness.worker", *map(str, words)],
            env=os.environ | KEEP_FREED_MEMORY | environment | CONTESTANTS[name].environment,
            pass_fds=[theirs.fileno()],
            # A stopped group that loses its parent is ended by the kernel.
            process_group=0,
            stdin=subprocess.DEVNULL,
        )
        theirs.close()

    def request(self, method: str, *arguments: object) -> None:
        self.child.send_signal(signal.SIGCONT)
        with suppress(BrokenPipeError):
            self.connection.send((method, arguments))

    def answer(self) -> Any:
        try:
            value, problem = self.connection.recv()
        except (EOFError, ConnectionResetError):
            raise RefusedError(f"its process ended with status {self.child.wait()}") from None
        self.child.send_signal(signal.SIGSTOP)
        if problem:
            raise RefusedError(problem)
        return value

    def ask(self, method: str, *arguments: object) -> Any:
        self.request(method, *arguments)
        return self.answer()

    def close(self) -> None:
        self.connection.close()
        if self.child.poll() is None:
            os.killpg(self.child.pid, signal.SIGKILL)
        self.child.wait()


class Contest:
    def __init__(self, names: Iterable[str], threads: int, folders: Folders) -> None:
        self.threads = threads
        self.folders = folders
        self.processes = {name: Process(name, threads, folders) for name in names}

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        for process in self.processes.values():
            process.close()

    def versions(self) -> dict[str, str]:
        try:
            return {name: process.ask("version") for name, process in self.processes.items()}
        except RefusedError as error:
            sys.exit(f"a contestant cannot start, for the reason above: {error}")

    def prepare(self, case: str) -> Outcome:
        outcome = Outcome()
        for name, process in self.processes.items():
            if process.child.poll() is not None:
                self.processes[name] = Process(name, self.threads, self.folders)
            self.processes[name].request("prepare", case)
        for name, process in self.processes.items():
            try:
                process.answer()
                outcome.seconds[name] = float("inf")
            except RefusedError as error:
                outcome.problems[name] = str(error)
        return outcome

    def race(
        self, outcome: Outcome, expected: Array, tolerance: float, turn: float, rounds: int
    ) -> None:
        with tempfile.NamedTemporaryFile(suffix=".npy") as file:
            np.save(file.name, expected)
            self._round(outcome, list(outcome.seconds), "check", Path(file.name), tolerance)
        for done in range(rounds):
            # One call says little, unless it is very long.
            least = turn if done else LONG_CALL_SECONDS
            limit = max(HOPELESS * min(outcome.seconds.values(), default=0), least)
            hopeful = [name for name, seconds in outcome.seconds.items() if seconds <= limit]
            self._round(outcome, hopeful, "turn", turn)

    def _round(self, outcome: Outcome, names: list[str], method: str, *arguments: object) -> None:
        for name in names:
            try:
                seconds = self.processes[name].ask(method, *arguments)
                outcome.seconds[name] = min(outcome.seconds[name], seconds)
            except RefusedError as error:
                del outcome.seconds[name]
                outcome.problems[name] = str(error)
