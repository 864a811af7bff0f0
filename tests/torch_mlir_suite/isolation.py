"""Runs tests in forked children, so that a crash or a hang costs one verdict."""

import multiprocessing
import multiprocessing.connection
import os
import resource
import signal
import tempfile
import time
from collections import deque

# The limit is on CPU time, which a busy machine does not stretch. This catches a test that sleeps.
WALL_TIME_FACTOR = 10


def _serve(connection, work, output):
    os.setpgid(0, 0)
    resource.setrlimit(resource.RLIMIT_CORE, (0, 0))
    os.dup2(output.fileno(), 1)
    os.dup2(output.fileno(), 2)
    while True:
        test_name, seconds = connection.recv()
        signal.setitimer(signal.ITIMER_PROF, seconds)
        try:
            failure = work(test_name)
        except Exception as error:
            failure = f"{type(error).__name__}: {error}"
        signal.setitimer(signal.ITIMER_PROF, 0)
        connection.send(failure)


class _Child:
    def __init__(self, work):
        context = multiprocessing.get_context("fork")
        self.connection, theirs = context.Pipe()
        self.output = tempfile.TemporaryFile(buffering=0)  # noqa: SIM115 - closed in stop()
        self.process = context.Process(target=_serve, args=(theirs, work, self.output), daemon=True)
        self.process.start()
        theirs.close()
        self.served = 0

    def begin(self, test):
        self.test = test
        self.deadline = time.monotonic() + test.timeout_seconds * WALL_TIME_FACTOR
        self.served += 1
        self.output.seek(0)
        self.output.truncate()
        self.connection.send((test.unique_name, test.timeout_seconds))

    def finish(self):
        """Returns the test's failure, or None, and whether the child can take another."""
        timeout = f"timeout: no result in {self.test.timeout_seconds} s"
        if not self.connection.poll():
            return timeout, False
        try:
            return self.connection.recv(), True
        except (EOFError, OSError):
            self.process.join()
        code = self.process.exitcode
        if code == -signal.SIGPROF:
            return timeout, False
        self.output.seek(0)
        last_words = self.output.read()[-2000:].decode(errors="replace").strip()
        ending = signal.Signals(-code).name if code < 0 else f"exit status {code}"
        return f"crash: {ending}\n{last_words}".strip(), False

    def stop(self):
        try:
            os.killpg(self.process.pid, signal.SIGKILL)
        except ProcessLookupError:
            self.process.kill()
        self.process.join()
        self.connection.close()
        self.output.close()


def run_isolated(tests, work, jobs, tests_per_child):
    """Yields each test's name with `work(name)`, or with the reason why that gave nothing."""
    waiting, busy = deque(tests), []
    try:
        while waiting or busy:
            while waiting and len(busy) < jobs:
                busy.append(_Child(work))
                busy[-1].begin(waiting.popleft())
            patience = max(min(child.deadline for child in busy) - time.monotonic(), 0)
            ready = multiprocessing.connection.wait([child.connection for child in busy], patience)
            for child in list(busy):
                if child.connection not in ready and time.monotonic() < child.deadline:
                    continue
                failure, alive = child.finish()
                yield child.test.unique_name, failure
                if alive and waiting and child.served < tests_per_child:
                    child.begin(waiting.popleft())
                else:
                    busy.remove(child)
                    child.stop()
    finally:
        for child in busy:
            child.stop()
