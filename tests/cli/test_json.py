"""--json: one line that a strict reader takes, for each command and for errors."""

import json
import os

import numpy as np
import pytest
from test_commands import ACCUMULATE, DIVIDE, SQUARE
from test_values import TYPES, npy, sample

import libruntime


@pytest.fixture
def report(rt):
    def report(*words, **options):
        (line,) = rt("--json", *words, **options).splitlines()
        return json.loads(line, parse_constant=pytest.fail)

    return report


@pytest.mark.parametrize("name", TYPES)
def test_every_element_comes_back(report, identity, name):
    for shape in [(), (2, 0), (3, 400)]:
        array = sample(name, shape)
        (output,) = report("run", identity(f"tensor<*x{name}>"), "-", stdin=npy(array))["outputs"]
        assert output["shape"] == list(shape)
        if array.dtype.kind == "c":
            array = np.stack([array.real, array.imag], axis=-1) if array.size else array.real
        np.testing.assert_array_equal(np.array(output["data"], array.dtype), array, strict=True)


def test_numbers_that_json_lacks(report, identity):
    (output,) = report("run", identity("tensor<5xf32>"), "[nan, inf, -inf, 1e-45, 1e30]")["outputs"]
    assert output["data"] == ["NaN", "Infinity", "-Infinity", 1e-45, 1e30]


def test_saved_and_written_outputs(report, write):
    found = report("run", write(ACCUMULATE), "[1, 2]", "[10, 20]", "-o", "n.npy", "--repeat", 3)
    assert found["function"] == "accumulate"
    assert found["outputs"] == [
        {"name": "result 0", "dtype": "index", "shape": [], "file": "n.npy"},
        {"name": "argument 0", "dtype": "f32", "shape": [2], "data": [11, 22]},
    ]
    assert found["timing"]["calls"] == 3
    assert np.load("n.npy") == 2


def test_sparse_output(report, identity):
    csr = "#sparse_tensor.encoding<{map = (i, j) -> (i : dense, j : compressed)}>"
    (output,) = report("run", identity(f"tensor<2x3xf32, {csr}>"), "[[0, 0, 5], [6, 0, 0]]")[
        "outputs"
    ]
    assert (output["coordinates"], output["data"]) == ([[0, 1], [2, 0]], [5, 6])


def test_what_the_code_prints_goes_to_standard_error(rt, write):
    done = rt.run(
        "run", write("func.func @f(%x: i32) { vector.print %x : i32 return }"), 7, "--json"
    )
    assert json.loads(done.stdout) == {"function": "f", "outputs": []}
    assert done.stderr == b"7\n"


def test_the_other_commands(rt, report, write):
    source = write(SQUARE)
    saved = report("compile", source, "-o", "m.rtm")
    assert saved == {"file": "m.rtm", "bytes": os.path.getsize("m.rtm")}
    dump = ["dump", source, "--after", "parse"]
    assert report(*dump) == {"after": "parse", "text": rt(*dump)}
    assert report(*dump, "-o", "ir") == {"after": "parse", "file": "ir"}
    assert report("check", source)["agrees"] is True
    assert report("bench", source, "--seconds", 0)["parts"][-1]["name"] == "other"
    assert [each["name"] for each in report("devices")["devices"]] == libruntime.devices()
    assert report("--version")["mlir_version"] == libruntime.mlir_version()

    (function,) = report("info", "m.rtm")["functions"]
    unchanged = {"written": False, "donatable": False, "consumed": False}
    vector = {"name": None, "text": "tensor<?xi32>", "dtype": "i32", "shape": [None], **unchanged}
    assert function == {"name": "square", "arguments": [vector], "results": [vector]}


@pytest.mark.parametrize(
    ("words", "kind", "status", "message"),
    [
        (["rnu"], "usage", 2, "did you mean 'run'"),
        (["run", "input.mlir", "--bogus"], "usage", 2, "--bogus"),
        (["compile", "input.mlir", "-o", "-"], "usage", 2, "standard output"),
        (["run", "input.mlir", "--pipeline", "absent"], "compile", 3, "absent"),
        (["run", "input.mlir", 1, 0], "run", 4, "division by zero"),
        (
            ["run", os.fsdecode(b'\xff\xc3\xa9"\xed\xa0\x80')],
            "file",
            5,
            '\ufffdé"\ufffd\ufffd\ufffd',
        ),
        (["run", "input.mlir", "--max-source-size", 1], "limit", 6, "max_source_size"),
    ],
)
def test_errors(report, write, words, kind, status, message):
    write(DIVIDE)
    error = report(*words, status=status)["error"]
    assert (error["kind"], error["status"]) == (kind, status)
    assert message in error["message"]
