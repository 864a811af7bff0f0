"""The sections of the benchmark that are programs of their own."""

import json
import subprocess
import sys
from collections.abc import Callable
from pathlib import Path

from .contest import Folders
from .tables import markdown
from .verdicts import duration

Findings = tuple[dict[str, float], str]
"""Figures by the names that verdicts.py knows, and a table."""
BENCHMARKS = Path(__file__).resolve().parents[1]


def output_of(*command: object) -> str:
    words = list(map(str, command))
    return subprocess.run(words, stdout=subprocess.PIPE, text=True, check=True).stdout


def calls(build: Path, _: Folders) -> Findings:
    flags = ["--benchmark_format=json", "--benchmark_repetitions=9", "--benchmark_min_time=0.03"]
    flags.append("--benchmark_enable_random_interleaving=true")
    runs = json.loads(output_of(build / "bin" / "bench-calls", *flags))["benchmarks"]
    figures: dict[str, float] = {}
    for run in runs:
        if run.get("error_occurred"):
            sys.exit(f"{run['name']}: {run['error_message']}")
        if run["run_type"] == "iteration":
            name, seconds = run["run_name"], run["real_time"] * 1e-9
            figures[name] = min(figures.get(name, seconds), seconds)
    figures = dict(sorted(figures.items(), key=lambda figure: figure[1]))
    figures |= json.loads(output_of(sys.executable, BENCHMARKS / "calls" / "from_python.py"))
    rows = ([name, duration(seconds)] for name, seconds in figures.items())
    return figures, markdown(["Call", "Time"], "lr", rows)


def compiling(build: Path, folders: Folders) -> Findings:
    from compiling import findings

    return findings(build, folders)


def sparse(*_: object) -> Findings:
    found = json.loads(output_of(sys.executable, BENCHMARKS / "sparse.py", "--json"))
    return found["figures"], found["table"]


OTHERS: dict[str, Callable[[Path, Folders], Findings]] = {
    "calls": calls,
    "compiling": compiling,
    "sparse": sparse,
}
