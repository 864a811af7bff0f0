"""Checks that binaries load on the oldest systems that we support: RHEL 9 and Ubuntu 22.04.

python tools/packaging/portability.py PATH...

A path is a binary or a folder. The limits are those of manylinux_2_34.
"""

import argparse
import os
import re
import subprocess
import sys
from collections.abc import Iterator
from pathlib import Path

PLATFORM = "manylinux_2_34"
NEWEST = {
    "GLIBC": (2, 34),
    "GLIBCXX": (3, 4, 29),
    "CXXABI": (1, 3, 13),
    "GCC": (7, 0, 0),
    "ZLIB": (1, 2, 9),
}
LIBRARIES = re.compile(
    r"libc\.so\.6|libm\.so\.6|libgcc_s\.so\.1|libstdc\+\+\.so\.6|libz\.so\.1|ld-linux-.*"
    r"|libruntime\.so\.\d+"
)


def is_binary(path: Path) -> bool:
    if path.is_symlink() or not path.is_file():
        return False
    with path.open("rb") as file:
        return file.read(4) == b"\x7fELF"


def binaries(path: Path) -> list[Path]:
    """The ELF files at or under a path."""
    return sorted(filter(is_binary, path.rglob("*") if path.is_dir() else [path.resolve()]))


def is_too_new(version: str) -> bool:
    family, _, number = version.partition("_")
    if family not in NEWEST or not re.fullmatch(r"\d+(\.\d+)*", number):
        return True  # such as GLIBC_ABI_DT_RELR and GLIBC_PRIVATE
    return tuple(map(int, number.split("."))) > NEWEST[family]


def problems_of(binary: Path) -> Iterator[str]:
    """What would keep a binary from loading, or tie it to the machine that built it."""
    command = ["readelf", "--wide", "--dynamic", "--dyn-syms", "--version-info", str(binary)]
    text = subprocess.check_output(command, text=True, env={**os.environ, "LC_ALL": "C"})
    for library in re.findall(r"\(NEEDED\).*\[(.*)\]", text):
        if not LIBRARIES.fullmatch(library):
            yield f"needs the library {library}"
    for version in filter(is_too_new, re.findall(r"Name: (\S+) +Flags: \S+ +Version:", text)):
        symbols = re.findall(rf"UND (\S+)@{re.escape(version)} ", text)
        yield f"needs {version}" + (f" for {', '.join(symbols)}" if symbols else "")
    if "(RELR)" in text:
        yield "has packed relocations (DT_RELR), which glibc reads from 2.36 on"
    for folders in re.findall(r"\(R(?:UN)?PATH\).*\[(.*)\]", text):
        for folder in folders.split(":"):
            if not folder.startswith("$ORIGIN"):
                yield f"looks for libraries in '{folder}', which is outside the package"


def problems(path: Path) -> list[str]:
    return [f"{file.name} {problem}" for file in binaries(path) for problem in problems_of(file)]


def main() -> None:
    parser = argparse.ArgumentParser(description=f"Checks binaries against {PLATFORM}.")
    parser.add_argument("paths", metavar="PATH", nargs="+", type=Path)
    paths: list[Path] = parser.parse_args().paths
    for path in paths:
        if not binaries(path):
            parser.error(f"there is no binary at {path}")
    if found := [problem for path in paths for problem in problems(path)]:
        sys.exit("\n".join([f"These would not load on {PLATFORM}:", *found]))


if __name__ == "__main__":
    main()
