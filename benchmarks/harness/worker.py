"""One contestant's process. It answers each request that comes over its connection."""

import gc
import importlib
import itertools
import os
import sys
import time
from contextlib import suppress
from multiprocessing.connection import Connection
from pathlib import Path

import numpy as np
from peers import CONTESTANTS
from peers.peer import Call, Peer
from rows import ROWS
from rows.row import Array

from .model_files import MODELS, ModelFiles

ALL_CORES = os.sched_getaffinity(0)
BATCH_SECONDS = 0.001
KEPT_WITHIN = 1.3
"""A way stays in the race if it takes at most this many times as long as the peer's best."""


def time_turn(call: Call, seconds: float) -> float:
    """The time of one call, from the fastest batch. A first call may be slow, so two are made."""
    end = time.perf_counter() + seconds
    best, count, batches = float("inf"), 1, 0
    while batches < 2 or time.perf_counter() < end:
        start = time.perf_counter()
        for _ in range(count):
            call()
        best = min(best, (time.perf_counter() - start) / count)
        count, batches = max(1, int(BATCH_SECONDS / best)), batches + 1
    return best


def spread_threads(cores: list[int], caller_works: bool) -> None:
    """Threads that resume together may land on one core, and spin there for most of a turn.

    The threads of a pool have consecutive ids, so each gets a core of its own.
    """
    pool = cores[1:] if caller_works and len(cores) > 1 else cores
    threads = sorted(set(map(int, os.listdir("/proc/self/task"))) - {os.getpid()})
    for thread, core in zip(threads, itertools.cycle(pool)):
        with suppress(ProcessLookupError):
            os.sched_setaffinity(thread, [core])
    os.sched_setaffinity(0, cores[:1] if caller_works else cores)


def summary(error: Exception) -> str:
    return (str(error).strip() or type(error).__name__).splitlines()[0][:200]


class Worker:
    def __init__(self, peer: Peer, cores: list[int], models: Path) -> None:
        self.peer = peer
        self.cores = cores
        self.models = models
        self.calls: list[Call] = []

    def version(self) -> str:
        return self.peer.version()

    def prepare(self, name: str) -> None:
        """Compiles. This is not timed, so all contestants may do it at once."""
        self.calls = []
        gc.collect(1)
        os.sched_setaffinity(0, self.cores if self.peer.counts_cores else ALL_CORES)
        if name in MODELS:
            ways = self.peer.model(ModelFiles(MODELS[name], self.models))
        else:
            ways = self.peer.kernel(next(row for row in ROWS if row.name == name))
        problem = ""
        for way in ways:
            try:
                call = way()
                if self.peer.warms_up:
                    call()
                self.calls.append(call)
            except Exception as error:
                problem = summary(error)
        if not self.calls:
            raise RuntimeError(problem)

    def check(self, expected_file: Path, tolerance: float) -> float:
        """Drops the ways that give a wrong result, and returns the time of one right call."""
        expected = np.load(expected_file, mmap_mode="r")
        spread_threads(self.cores, self.peer.caller_works)
        right, fastest, error = [], float("inf"), 0.0
        for call in self.calls:
            start = time.perf_counter()
            result = call()
            seconds = time.perf_counter() - start
            error = relative_error(self.peer.to_numpy(result), expected)
            if error <= tolerance:
                right.append(call)
                fastest = min(fastest, seconds)
        self.calls = right
        if not right:
            raise RuntimeError(f"wrong result: off by {error:.1e} of the largest element")
        return fastest

    def turn(self, seconds: float) -> float:
        times = [time_turn(call, seconds) for call in self.calls]
        limit = min(times) * KEPT_WITHIN
        self.calls = [call for call, taken in zip(self.calls, times, strict=True) if taken <= limit]
        return min(times)


def relative_error(actual: Array, expected: Array) -> float:
    if actual.shape != expected.shape:
        return float("inf")
    difference = np.subtract(actual, expected, dtype=np.float64)
    return float(np.abs(difference).max() / np.abs(expected).max())


def main() -> None:
    name, listed_cores, cache, models, descriptor = sys.argv[1:]
    cores = [int(core) for core in listed_cores.split(",")]
    os.sched_setaffinity(0, cores)
    module, _, runner = CONTESTANTS[name].runner.partition(":")
    folder = Path(cache) / module
    folder.mkdir(mode=0o700, parents=True, exist_ok=True)
    peer = getattr(importlib.import_module(f"peers.{module}"), runner)(len(cores), folder)
    worker = Worker(peer, cores, Path(models))
    with Connection(int(descriptor)) as connection:
        while True:
            try:
                method, arguments = connection.recv()
            except EOFError:
                return
            try:
                connection.send((getattr(worker, method)(*arguments), None))
            except Exception as error:
                connection.send((None, summary(error)))


if __name__ == "__main__":
    main()
