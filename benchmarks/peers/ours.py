"""libruntime, through its Python package."""

from functools import partial
from pathlib import Path
from typing import Any

from harness.model_files import ModelFiles
from rows import Row
from rows.row import Array

import libruntime as rt

from .peer import Call, Peer, Way


class Ours(Peer):
    dynamic = False
    target: str | None = None

    def version(self) -> str:
        return rt.__version__

    def kernel(self, row: Row) -> list[Way]:
        return [partial(self._compile, row.source(self.dynamic), row.inputs())]

    def model(self, files: ModelFiles) -> list[Way]:
        return [partial(self._compile, files.linalg(), files.inputs())]

    def _compile(self, source: str | Path, inputs: list[Array]) -> Call:
        options: dict[str, Any] = {"threads": self.threads, "target": self.target}
        return partial(rt.compile(source, cache_dir=self.cache, **options)["main"], *inputs)


class Dynamic(Ours):
    dynamic = True


class Avx2(Ours):
    target = "cpu:x86-64-v3"
