"""The benchmark's rows and harness, without the peers. Nothing here depends on a time."""

import json
import math
import os
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest

import libruntime as rt

BENCHMARKS = Path(__file__).resolve().parents[2] / "benchmarks"
sys.path.insert(0, str(BENCHMARKS))

from harness.contest import Contest, Folders  # noqa: E402
from harness.results import Measured, Results  # noqa: E402
from harness.verdicts import LARGE_MATMUL, verdicts  # noqa: E402
from harness.worker import relative_error  # noqa: E402
from rows import ROWS  # noqa: E402

TINY = "matmul 13x7x29"


def test_rows_are_known_by_name():
    names = [row.name for row in ROWS]
    assert len(set(names)) == len(names) >= 40
    assert LARGE_MATMUL in names


@pytest.mark.parametrize("row", ROWS, ids=lambda row: row.name)
def test_a_row_with_dynamic_shapes_gives_what_numpy_does(row):
    function = rt.compile(row.source(dynamic=True), opt_level=1)["main"]
    assert relative_error(function(*row.inputs()), row.expected()) <= row.tolerance


def test_a_wrong_result_is_not_timed(tmp_path):
    row = next(row for row in ROWS if row.name == TINY)
    with Contest(["ours"], 1, Folders(tmp_path, tmp_path)) as contest:
        for expected in (row.expected() + 1, np.full((13, 7), np.nan), row.expected().T):
            outcome = contest.prepare(TINY)
            contest.race(outcome, expected, row.tolerance, turn=0, rounds=1)
            assert outcome.seconds == {}
            assert "wrong result" in outcome.problems["ours"]


def test_a_run_keeps_the_saved_times_of_peers(tmp_path):
    saved = Results(cases=[Measured(TINY, 1, seconds={"ours": 7.0, "torch": 5.0})])
    saved.peaks["1"] = {"flops": 1e9, "bytes": 1e9}
    saved.write(tmp_path / "old.json")
    flags = [
        "--rows",
        TINY,
        "--peers",
        "stock",
        "--threads",
        "1",
        "--rounds",
        "1",
        "--cache",
        "cache",
    ]
    command = [
        sys.executable,
        BENCHMARKS / "run.py",
        *flags,
        "--saved",
        "old.json",
        "--json",
        "new.json",
    ]
    environment = os.environ | {"PYTHONPATH": str(Path(rt.__file__).resolve().parents[1])}
    subprocess.run(command, cwd=tmp_path, env=environment, check=True)
    (case,) = json.loads((tmp_path / "new.json").read_text())["cases"]
    assert case["problems"] == {}
    assert set(case["seconds"]) == {"ours", "torch", "stock"}
    assert case["seconds"]["torch"] == 5.0
    assert case["seconds"]["ours"] != 7.0


def test_verdicts_hold_each_row_against_its_fastest_peer():
    cases = [
        Measured("a", 1, seconds={"ours": 1.0, "torch": 8.0, "xla": 4.0, "torch-avx2": 0.1}),
        Measured("b", 1, seconds={"ours": 2.0, "torch": 1.0, "dynamic": 4.0}),
        Measured("MiniLM", 1, seconds={"ours": 1.0, "onnxruntime": 0.95}),
    ]
    found = {
        verdict.figure: (verdict.value, verdict.met)
        for _, verdict in verdicts(Results(cases=cases))
    }
    assert found == {
        "Kernels against the fastest peer, mean": (pytest.approx(math.sqrt(2)), True),
        "Kernels against the fastest peer, worst row": (0.5, False),
        "Dynamic against static shapes, mean": (pytest.approx(0.5), False),
        "Models against ONNX Runtime, worst": (0.95, True),
    }


def test_a_row_that_we_fail_is_the_worst():
    case = Measured("a", 1, seconds={"torch": 1.0}, problems={"ours": "wrong result"})
    assert [(verdict.value, verdict.met) for _, verdict in verdicts(Results(cases=[case]))] == [
        (0, False)
    ] * 2
