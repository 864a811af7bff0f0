"""A reader's folder and environment, as if the build were installed."""

import os
import shutil
import subprocess
import sys
import sysconfig
from pathlib import Path

import numpy as np
import onnx
import pytest
from pages import ROOT

BUILD = Path(os.environ.get("RT_BUILD_DIR", ROOT / "build")).resolve()

ONNX_MODEL = """
<ir_version: 9, opset_import: ["" : 20]>
model (float[rows, 4] x) => (float[rows, 3] y) <float[4, 3] w = {1, 0, -1, 0, 1, 0, 2, 0, 0, 0, -1, 1}> {
  product = MatMul(x, w)
  y = Relu(product)
}"""


@pytest.fixture
def readers_folder(tmp_path, monkeypatch):
    shutil.copytree(Path(__file__).with_name("files"), tmp_path, dirs_exist_ok=True)
    (tmp_path / "examples").symlink_to(ROOT / "examples")
    np.save(tmp_path / "x.npy", np.arange(1, 9, dtype=np.float32).reshape(2, 4))
    onnx.save(onnx.parser.parse_model(ONNX_MODEL), tmp_path / "model.onnx")
    monkeypatch.chdir(tmp_path)
    llvm = Path(subprocess.check_output(["llvm-config-22", "--prefix"], text=True).strip())
    for name, folder in [
        ("PATH", llvm / "bin"),
        ("PATH", Path(sys.executable).parent),
        ("PATH", BUILD / "bin"),
        ("PATH", Path(__file__).with_name("bin")),
        ("PYTHONPATH", BUILD / "python"),
        ("CPATH", ROOT / "include"),
        ("CPLUS_INCLUDE_PATH", llvm / "include"),
        ("C_INCLUDE_PATH", Path("/usr/include", sysconfig.get_config_var("MULTIARCH"), "mpich")),
        ("LIBRARY_PATH", BUILD / "lib"),
        ("LD_LIBRARY_PATH", BUILD / "lib"),
    ]:
        monkeypatch.setenv(name, str(folder), prepend=os.pathsep)
