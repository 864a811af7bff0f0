"""Resident memory, each figure from a process of its own.

python -m compile_costs.memory (path | bytes) FILE   compiles FILE, with an empty cache
python -m compile_costs.memory modules COUNT         keeps COUNT small modules loaded
"""

import os
import subprocess
import sys
import tempfile
import time
from pathlib import Path

SAMPLE_SECONDS = 0.002


def resident_bytes(process: int) -> int:
    """Of a process and its children, the mapped libraries included."""
    try:
        pages = int(Path(f"/proc/{process}/statm").read_text().split()[1])
        children = [
            int(child)
            for listing in Path(f"/proc/{process}/task").glob("*/children")
            for child in listing.read_text().split()
            # Until it has started its program, a child shows its parent's memory as its own.
            if not Path(f"/proc/{child}/exe").samefile(f"/proc/{process}/exe")
        ]
    except OSError:
        return 0  # it has ended
    return pages * os.sysconf("SC_PAGE_SIZE") + sum(map(resident_bytes, children))


def peak_bytes(*arguments: object) -> int:
    """The most that this module's command and its worker held together."""
    command = [sys.executable, "-m", __name__, *map(str, arguments)]
    with tempfile.TemporaryDirectory() as cache:
        paths = os.pathsep.join([str(Path(__file__).parents[1]), *map(os.path.abspath, sys.path)])
        environment = os.environ | {"RT_CACHE_DIR": cache, "PYTHONPATH": paths}
        with subprocess.Popen(command, env=environment) as child:
            peak = 0
            while child.poll() is None:
                peak = max(peak, resident_bytes(child.pid))
                time.sleep(SAMPLE_SECONDS)
    if child.returncode != 0:
        raise subprocess.CalledProcessError(child.returncode, command)
    return peak


def keep_modules(count: int) -> None:
    import numpy as np

    import libruntime as rt

    from .chains import small_function

    functions = [
        rt.compile(small_function(number), opt_level=0, cache=False)["f"] for number in range(count)
    ]
    ones = np.ones(3, np.float32)
    if any(function(ones, ones)[0] != number + 1 for number, function in enumerate(functions)):
        sys.exit("a module gave a wrong result")


def main(way: str, argument: str) -> None:
    import libruntime as rt

    if way == "modules":
        keep_modules(int(argument))
    else:
        rt.compile(Path(argument) if way == "path" else Path(argument).read_bytes())


if __name__ == "__main__":
    main(*sys.argv[1:])
