"""A stage's verdicts, in a file that only grows, so that an interrupted run loses nothing."""

import json
from pathlib import Path


class Verdicts(dict):
    """Maps a test's name to the cause of its failure, or to None if it passed."""

    def __init__(self, cache: Path, stage: str):
        self.path = cache / f"{stage}.jsonl"
        lines = self.path.read_text().splitlines() if self.path.exists() else []
        super().__init__(map(json.loads, lines))

    def record(self, name: str, failure: str | None) -> None:
        self[name] = failure
        with self.path.open("a") as file:
            file.write(json.dumps([name, failure]) + "\n")

    def passed(self) -> set[str]:
        return {name for name, failure in self.items() if failure is None}
