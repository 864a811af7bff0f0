"""What the tests of the packages share."""

import os
import re
import subprocess
from pathlib import Path

import numpy as np

ROOT = Path(__file__).resolve().parents[2]
BUILD = Path(os.environ.get("RT_BUILD_DIR", ROOT / "build")).resolve()
EXAMPLES = ROOT / "examples"
MODEL = EXAMPLES / "ship_model" / "model.mlir"
VERSION = re.search(r"project\(libruntime VERSION (\S+)", (ROOT / "CMakeLists.txt").read_text())[1]
SONAME = f"libruntime.so.{VERSION.split('.')[0]}"
COMPILER_LICENCES = {"llvm", "xxhash", "unicode", "zstd", "libdeflate", "libgcc"}
ENGINE_LICENCES = COMPILER_LICENCES | {"cli11", "level-zero"}


def run(*words, succeeds=True, **variables):
    """What a command prints: its output if it must succeed, and its messages too if it must fail."""
    environment = os.environ | {name: str(value) for name, value in variables.items()}
    done = subprocess.run(
        list(map(str, words)), capture_output=True, text=True, env=environment, timeout=800
    )
    assert (done.returncode == 0) == succeeds, done.stdout + done.stderr
    return done.stdout if succeeds else done.stdout + done.stderr


def predicted(features):
    """What MODEL computes."""
    weights = [[0.5, -0.25, 0, 0.25], [-0.5, 0.75, 0.25, -0.25], [0.25, 0, -0.5, 0.5]]
    scores = np.exp(np.dot(weights, features) + np.array([0, 0.5, -1]))
    return scores / scores.sum()


def assert_predicts(rt, file):
    """`rt` runs MODEL, as source or compiled, with NumPy's answer."""
    run(rt, "run", file, "[1, -2, 3, 0.5]", "-o", "shares.npy")
    np.testing.assert_allclose(np.load("shares.npy"), predicted([1, -2, 3, 0.5]), rtol=1e-5)
