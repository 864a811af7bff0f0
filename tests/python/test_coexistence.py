"""One process holds us, PyTorch, JAX and Numba, with the copies of LLVM that they bring."""

import importlib.util

import pytest

from helpers import run_python

pytestmark = pytest.mark.skipif(
    not all(map(importlib.util.find_spec, ["torch", "jax", "numba"])),
    reason="needs torch, jax and numba",
)

# Each library compiles a new function whenever it is asked, before and after the others load.
SCRIPT = '''
import itertools
import numpy as np

x = np.arange(64 * 64, dtype=np.float32).reshape(64, 64) % 7
factors = itertools.count(2)

def with_libruntime(factor):
    import libruntime as rt
    results = []
    for isolation in ("process", "none"):
        f = rt.compile(f"""
          func.func @f(%x: tensor<64x64xf32>) -> tensor<64x64xf32> {{
            %zero = arith.constant dense<0.0> : tensor<64x64xf32>
            %factor = arith.constant dense<{factor}.0> : tensor<64x64xf32>
            %product = linalg.matmul ins(%x, %x : tensor<64x64xf32>, tensor<64x64xf32>) outs(%zero : tensor<64x64xf32>) -> tensor<64x64xf32>
            %r = arith.mulf %product, %factor : tensor<64x64xf32>
            return %r : tensor<64x64xf32>
          }}""", isolation=isolation, cache=False)["f"]
        results.append(f(x))
    return results

def with_torch(factor):
    import torch
    # Inductor would spend a minute in a C++ compiler, which is another process anyway.
    f = torch.compile(lambda a: a @ a * factor, backend="aot_eager", fullgraph=True, dynamic=False)
    return [f(torch.from_numpy(x)).numpy()]

def with_jax(factor):
    import jax
    return [np.asarray(jax.jit(lambda a: a @ a * factor)(x))]

def with_numba(factor):
    import numba
    square = x @ x
    return [numba.vectorize(["float32(float32)"])(lambda a: a * factor)(square)]

for run in ORDER * 2:
    factor = next(factors)
    for y in run(factor):
        np.testing.assert_array_equal(y, x @ x * factor)
print("done")
'''


@pytest.mark.parametrize("order", ["libruntime torch jax numba", "numba jax torch libruntime"])
def test_each_library_compiles_and_runs(order, monkeypatch):
    monkeypatch.setenv("JAX_PLATFORMS", "cpu")
    runs = ", ".join(f"with_{name}" for name in order.split())
    assert run_python(SCRIPT.replace("ORDER", f"[{runs}]")) == "done\n"
