"""A slice of `make gpu-bundle`, moved elsewhere and run on the test GPUs with no compiler."""

import os
import re
import shutil
import sys

import pytest

from test_gpu_targets import ROOT, RT, run

pytestmark = pytest.mark.skipif(
    "RT_TEST_GPUS" not in os.environ, reason="needs tests/with-test-gpus"
)


@pytest.fixture(scope="module")
def bundle(tmp_path_factory):
    folder = tmp_path_factory.mktemp("bundle")
    words = ["--build", RT.parents[1], "--out", folder / "built", "--jobs", 1]
    words += ["--targets", "cuda:sm_75", "cuda:sm_80", "rocm:gfx942", "level_zero:pvc"]
    words += ["-k", r"^small\|verified\|(matmul 70x131x45|softmax 19x|conv1d|histogram)"]
    environment = os.environ | {"PYTHONPATH": str(ROOT / "benchmarks")}
    run(sys.executable, ROOT / "tools/gpu_bundle/build.py", *words, env=environment)
    return (folder / "built").rename(folder / "it's moved")


def test_the_script_passes_and_writes_its_report(bundle, tmp_path):
    printed = run(bundle / "run.sh", cwd=tmp_path)
    assert printed == (tmp_path / "gpu-report.md").read_text()
    sections = dict(re.findall(r"## (\w+):0 ([^#]*)", printed))
    assert sections.keys() == set(os.environ["RT_TEST_GPUS"].split()) - {"opencl"}
    for section in sections.values():
        assert re.search(r"Conformance suite: \d\d tests passed", section)
        assert section.count("| yes |") == 4
        assert re.search(r"softmax.* 1\.000 ms .* GB/s \| a copy ", section)
    assert "TFLOP/s | cuBLAS |" in sections["cuda"] and "TFLOP/s | rocBLAS |" in sections["rocm"]


def test_a_failure_is_reported_and_the_rest_still_runs(bundle, tmp_path):
    damaged = shutil.copytree(bundle, tmp_path / "damaged", symlinks=True)
    (module,) = damaged.glob("modules/matmul*")
    module.write_bytes(module.read_bytes()[:-100])
    printed = run(damaged / "run.sh", "-o", "a report", "cuda:0", cwd=tmp_path, status=1)
    assert printed.count("**FAILED**") == 1 and printed.count("| yes |") == 3
    assert "### cuda:0: check of matmul" in (tmp_path / "a report").read_text()


def test_a_blas_that_refuses_costs_only_its_own_time(bundle, tmp_path):
    without_bf16 = os.environ | {"RT_TEST_CUDA_CAPABILITY": "75"}
    printed = run(bundle / "run.sh", "cuda:0", cwd=tmp_path, env=without_bf16)
    assert "TFLOP/s | cublasGemmEx gave status 15 | | |" in printed


def test_a_device_that_is_not_there_is_a_failure(bundle, tmp_path):
    assert "no such device" in run(bundle / "run.sh", "cuda:7", cwd=tmp_path, status=1)
