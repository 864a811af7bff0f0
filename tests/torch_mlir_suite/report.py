"""Sums up the cached verdicts."""

import re
from collections import defaultdict
from pathlib import Path

from verdicts import Verdicts

REQUIRED_SHARE = 0.99
# What differs between two failures of one kind: places, numbers and quoted shapes.
_PARTICULARS = re.compile(r"loc\(.*\): |\S+:\d+:\d+: |0x[0-9a-f]+|(?<![a-zA-Z\d])[-+]?\d[\d.e+-]*")


def cause_of(failure: str) -> str:
    """The line of a failure's text that says most."""
    lines = [line.strip() for line in failure.splitlines() if line.strip()]
    detail = next((line for line in lines if re.search(r"error:|ERROR:", line)), lines[0])
    detail = re.sub(r" ?\((Tensor with|torch.Size)[^)]*\)+", "", detail)
    if lines[0].startswith("crash") and detail != lines[0]:
        detail = f"{lines[0]} after {detail}"
    return _PARTICULARS.sub(lambda found: "" if found[0].endswith(" ") else "N", detail)[:140]


def _print_failures(title: str, verdicts: Verdicts, names: set[str]) -> None:
    groups = defaultdict(list)
    for name in sorted(names):
        groups[cause_of(verdicts[name])].append(name)
    print(f"\n## {title}: {len(names)}\n")
    for cause, members in sorted(groups.items(), key=lambda group: -len(group[1])):
        print(f"- {cause}\n  {len(members)}: {' '.join(members)}")


def write(names: set[str], cache: Path, versions: dict[str, str]) -> int:
    """Prints the report, and returns the exit status: 0 if we keep up with RefBackend."""
    export, theirs, ours = (Verdicts(cache, s) for s in ("export", "refbackend", "libruntime"))
    judged = names & export.passed() & theirs.keys() & ours.keys()
    unexported = names & export.keys() - export.passed()
    we_pass, they_pass = judged & ours.passed(), judged & theirs.passed()

    print("# " + ", ".join(f"{name} {version}" for name, version in versions.items()))
    _print_failures("Fail before any backend", export, unexported)
    _print_failures("Fail on RefBackend alone", theirs, we_pass - they_pass)
    _print_failures("Fail on both, as RefBackend does", theirs, judged - we_pass - they_pass)
    _print_failures("Fail on both, as libruntime does", ours, judged - we_pass - they_pass)
    _print_failures("Fail on libruntime alone", ours, they_pass - we_pass)
    unfinished = names - judged - unexported
    print(f"\n{len(names)} tests, {len(judged)} on both backends, {len(unfinished)} still to run")
    print(f"RefBackend passes {len(they_pass)}")
    print(f"libruntime passes {len(we_pass)}, {len(we_pass & they_pass)} of them RefBackend's too")
    return int(len(we_pass & they_pass) < REQUIRED_SHARE * len(they_pass))
