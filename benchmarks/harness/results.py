"""What a run found, as it is kept in JSON."""

import json
from dataclasses import asdict, dataclass, field
from pathlib import Path
from typing import Self

from peers import RIVALS


@dataclass
class Measured:
    """One kernel or model, with one number of threads."""

    name: str
    threads: int
    flops: int = 0
    bytes: int = 0
    seconds: dict[str, float] = field(default_factory=dict)
    """By contestant."""
    problems: dict[str, str] = field(default_factory=dict)
    """Why a contestant has no time."""

    def fastest_rival(self) -> str | None:
        rivals = [name for name in RIVALS if name in self.seconds]
        return min(rivals, key=self.seconds.__getitem__, default=None)

    def speed(self, of: str = "ours", against: str | None = None) -> float | None:
        """Above 1 if `of` is the faster, and 0 if it fails. The default is the fastest peer."""
        against = against or self.fastest_rival()
        if against is None or against not in self.seconds:
            return None
        if of not in self.seconds:
            return 0 if of in self.problems else None
        return self.seconds[against] / self.seconds[of]


@dataclass
class Results:
    machine: str = ""
    versions: dict[str, str] = field(default_factory=dict)
    peaks: dict[str, dict[str, float]] = field(default_factory=dict)
    """By the number of threads: "flops" and "bytes" a second."""
    cases: list[Measured] = field(default_factory=list)
    figures: dict[str, float] = field(default_factory=dict)
    """What the other sections measured, mostly in seconds."""
    tables: dict[str, str] = field(default_factory=dict)
    """What they printed."""

    @classmethod
    def read(cls, file: Path) -> Self:
        stored = json.loads(file.read_text(encoding="utf-8"))
        return cls(**stored | {"cases": [Measured(**case) for case in stored["cases"]]})

    def write(self, file: Path) -> None:
        file.parent.mkdir(parents=True, exist_ok=True)
        partial = file.with_name(f"{file.name}.partial")
        partial.write_text(json.dumps(asdict(self), indent=1) + "\n", encoding="utf-8")
        partial.replace(file)

    def case(self, name: str, threads: int) -> Measured:
        """It is added if it is new."""
        for case in self.cases:
            if (case.name, case.threads) == (name, threads):
                return case
        self.cases.append(Measured(name, threads))
        return self.cases[-1]
