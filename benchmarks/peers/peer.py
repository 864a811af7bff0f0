"""What the harness asks of each contestant."""

import hashlib
from collections.abc import Callable
from pathlib import Path
from typing import Any

import numpy as np
from harness.model_files import ModelFiles
from rows import Row
from rows.row import Array

Call = Callable[[], Any]
Way = Callable[[], Call]
"""Compiles or sets up one way of computing a case. It raises if the peer cannot."""


class Peer:
    """Of a case's ways, the fastest one that gives the right result counts."""

    warms_up = True
    """Whether a call is made before any is timed."""
    caller_works = True
    """Whether the calling thread takes a share of the work, rather than wait for a pool."""
    counts_cores = False
    """Whether it compiles for as many threads as the process has cores."""

    def __init__(self, threads: int, cache: Path) -> None:
        self.threads = threads
        self.cache = cache

    def version(self) -> str:
        raise NotImplementedError

    def kernel(self, row: Row) -> list[Way]:
        raise NotImplementedError

    def model(self, files: ModelFiles) -> list[Way]:
        raise NotImplementedError

    def to_numpy(self, result: Any) -> Array:
        """The first of a call's results."""
        return np.asarray(result[0] if isinstance(result, tuple | list) else result)

    def cached(self, suffix: str, key: list[str], make: Callable[[Path], None]) -> Path:
        """The file that `make` writes for this key. A failure is kept too, as it may take long."""
        digest = hashlib.sha256("\0".join([self.version(), *key]).encode()).hexdigest()[:24]
        file = self.cache / f"{digest}{suffix}"
        failure, partial = file.with_suffix(".failed"), file.with_suffix(f".partial{suffix}")
        if failure.exists():
            raise RuntimeError(failure.read_text())
        if not file.exists():
            try:
                make(partial)
            except RuntimeError as error:
                failure.write_text(str(error))
                raise
            partial.replace(file)
        return file
