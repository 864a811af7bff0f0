"""`rt check` and `rt bench` as functions.

They run the command, so code that crashes while a schedule is being tuned takes only a child along.
"""

import json
import os
import signal
import subprocess
import sys
import tempfile
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np

from ._context import Source, _ir
from ._errors import Code, Error
from ._module import ProfileEntry
from ._report import warn
from ._sparse import save_if_sparse

_MISMATCH_STATUS = 1
_CODES = {2: Code.INVALID_ARGUMENT, 3: Code.COMPILE, 4: Code.CHECK, 5: Code.IO, 6: Code.LIMIT}


@dataclass(frozen=True)
class Comparison:
    """A result or a written argument, compared with the reference's."""

    name: str
    agrees: bool
    largest_difference: float
    """Among floats. It is zero for integers, which agree only if they are equal."""
    summary: str


@dataclass(frozen=True)
class Check:
    """True if all outputs agree."""

    agrees: bool
    outputs: tuple[Comparison, ...]
    report: str
    """What `rt check` prints."""

    def __bool__(self) -> bool:
        return self.agrees

    def __str__(self) -> str:
        return self.report


@dataclass(frozen=True)
class Timing:
    """Times are in seconds."""

    calls: int
    median: float
    fastest: float
    slowest: float
    parts: tuple[ProfileEntry, ...]
    """Means for one call: the slowest first, and last the time outside all of them."""


def check(source: Source, *arguments: object, function: str | None = None, **options: Any) -> Check:
    """Compares a pipeline, schedule or device with the reference, as `rt check` does.

    An argument is an array, a number, a list, or a word such as "random:8x8". With none, all are
    random. The command's flags are keywords: `rtol`, `atol`, `locate`, `seed`, `dynamic_size`.
    """
    found = _run("check", source, arguments, {"function": function, **options})
    outputs = tuple(
        Comparison(each["name"], each["agrees"], float(each["largest_difference"]), each["summary"])
        for each in found["outputs"]
    )
    return Check(found["agrees"], outputs, found["report"])


def bench(
    source: Source, *arguments: object, function: str | None = None, **options: Any
) -> Timing:
    """Times a function and its kernels, as `rt bench` does.

    Arguments are as for `check`. The command's flags are keywords: `seconds`, `seed`,
    `dynamic_size`.
    """
    found = _run("bench", source, arguments, {"function": function, **options})
    parts = tuple(ProfileEntry(**part) for part in found["parts"])
    return Timing(found["calls"], found["median"], found["fastest"], found["slowest"], parts)


def _run(command: str, source: Source, arguments: Sequence[object], options: dict[str, Any]) -> Any:
    options = {key: value for key, value in options.items() if value is not None}
    if "imports" in options:
        raise Error(f"{command} runs in another process, so it takes libraries but not imports")
    with tempfile.TemporaryDirectory(prefix="libruntime-") as scratch:
        folder = Path(scratch)
        file = _as_file(source, "source", folder, options)
        if "schedule" in options:
            options["schedule"] = _as_file(options["schedule"], "schedule", folder, options)
        flags = [f"--{key.replace('_', '-')}={_flag_text(value)}" for key, value in options.items()]
        words = [_argument_word(value, folder / f"{i}.npy") for i, value in enumerate(arguments)]
        findings = folder / "findings.json"
        _execute([command, *flags, "--output", str(findings), "--", file, *words])
        return json.loads(findings.read_text(encoding="utf-8", errors="replace"))


def _execute(words: list[str]) -> None:
    package = Path(__file__).resolve().parent
    # A wheel's package is a prefix. In a build tree, the package is in python/.
    prefix = package if (package / "bin").exists() else package.parents[1]
    program = prefix / "bin" / "rt"
    try:
        done = subprocess.run(
            [program, *words],
            stdin=subprocess.DEVNULL,
            stderr=subprocess.PIPE,
            check=False,
            env={"RT_PYTHON": sys.executable, **os.environ},
        )
    except ValueError as error:
        raise Error(f"cannot pass the arguments on: {error}") from error
    except OSError as error:
        raise Error(f"cannot start {program}: {error}", Code.UNAVAILABLE) from error
    messages = done.stderr.decode(errors="replace").strip()
    if done.returncode < 0:
        reason = signal.strsignal(-done.returncode)
        raise Error(f"the code crashed: {reason}\n{messages}".strip(), Code.INTERNAL)
    if done.returncode > _MISMATCH_STATUS:
        message = messages.removeprefix("rt: error: ").partition("\nSee 'rt ")[0]
        raise Error(message, _CODES.get(done.returncode, Code.INTERNAL))
    if messages:
        warn(messages)


def _as_file(source: Source, role: str, folder: Path, options: dict[str, Any]) -> str:
    if isinstance(source, os.PathLike):
        options.setdefault(f"{role}_name", source)
        return os.path.abspath(source)
    options.setdefault(f"{role}_name", f"<{role}>")
    (folder / role).write_bytes(_ir(source, role))
    return str(folder / role)


def _flag_text(value: object) -> str:
    if isinstance(value, bool | np.bool_):
        return str(value).lower()
    if isinstance(value, list | tuple):
        return ",".join(map(_flag_text, value))
    return os.fsdecode(value) if isinstance(value, os.PathLike | bytes) else str(value)


def _literal(value: object) -> str:
    """The command gives a literal its type from the signature, as a call does."""
    if isinstance(value, np.ndarray | np.generic):
        value = value.tolist()
    if isinstance(value, list | tuple):
        return f"[{','.join(map(_literal, value))}]"
    return str(value).lower().strip("()")


def _argument_word(value: Any, file: Path) -> str:
    if isinstance(value, str):
        return value
    if isinstance(value, os.PathLike):
        return str(Path(value).absolute())
    if isinstance(value, int | float | complex | np.generic | list | tuple):
        return _literal(value)
    if save_if_sparse(value, file.with_suffix(".npz")):
        return str(file.with_suffix(".npz"))
    try:
        is_foreign = hasattr(value, "__dlpack__") and not isinstance(value, np.ndarray)
        array = np.from_dlpack(value) if is_foreign else np.asarray(value)
        np.save(file, array, allow_pickle=False)
    except (BufferError, RuntimeError, TypeError, ValueError) as error:
        raise Error(f"argument {file.stem} cannot be taken as an array: {error}") from error
    return str(file)
