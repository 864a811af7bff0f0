"""Makes a manylinux wheel for the Python that runs this, from a finished build.

python tools/packaging/build_wheel.py build dist

That Python needs the build requirements of pyproject.toml. Only the extension module is compiled.
"""

import argparse
import os
import platform
import shutil
import sys
import tempfile
import zipfile
from pathlib import Path

from packaging.tags import sys_tags
from scikit_build_core.build import build_wheel

import portability

ROOT = Path(__file__).resolve().parents[2]


def build(finished: Path, folder: Path) -> Path:
    ours = next(iter(sys_tags()))
    settings: dict[str, list[str] | str] = {
        "build-dir": str(finished / "wheel" / "manylinux-{cache_tag}"),
        "cmake.define.RT_REUSE_BUILD": str(finished),
        "wheel.tags": f"{ours.interpreter}-{ours.abi}-{portability.PLATFORM}_{platform.machine()}",
    }
    os.chdir(ROOT)
    return folder / build_wheel(str(folder), settings)


def main() -> None:
    parser = argparse.ArgumentParser(description="Makes a manylinux wheel from a finished build.")
    parser.add_argument("build", type=Path, help="the build folder")
    parser.add_argument("output", type=Path, help="the folder to put the wheel in")
    arguments = parser.parse_args()
    finished: Path = arguments.build.resolve()
    output: Path = arguments.output.resolve()
    if not (finished / "CMakeCache.txt").is_file():
        parser.error(f"{finished} is not a build folder: run make first")

    with tempfile.TemporaryDirectory() as scratch:
        wheel = build(finished, Path(scratch))
        with zipfile.ZipFile(wheel) as archive:
            archive.extractall(Path(scratch, "contents"))
        if found := portability.problems(Path(scratch, "contents")):
            advice = "'pip wheel .' makes a wheel for this system alone."
            sys.exit("\n".join([f"The wheel is not {portability.PLATFORM}:", *found, advice]))
        output.mkdir(parents=True, exist_ok=True)
        print(shutil.move(wheel, output / wheel.name))


if __name__ == "__main__":
    main()
