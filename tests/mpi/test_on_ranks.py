"""The checks in on_ranks/, all in one launch."""

import re
import sys

import pytest

PROGRAMS = ["dialect", "collectives", "matmul", "partitioned"]


@pytest.mark.parametrize("ranks", [2, 4])
def test_every_check(mpi, ranks, compiled, root):
    folder = root / "tests/mpi/on_ranks"
    output = mpi(
        ranks, sys.executable, "-B", "-m", "mpi4py", folder / "main.py", *map(compiled, PROGRAMS)
    )
    expected = [
        f"{name} {check}"
        for name in PROGRAMS
        for check in re.findall(
            r"^def (check_\w+)", (folder / f"{name}.py").read_text(), re.MULTILINE
        )
    ]
    assert re.findall(r"^\w+ check_\w+$", output, re.MULTILINE) == expected
