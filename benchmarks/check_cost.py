"""Times loops with run-time checks and without: python benchmarks/check_cost.py."""

import time
from collections.abc import Callable

import numpy as np

import libruntime as rt

COUNT = 1 << 16
ROUNDS = 300

SOURCE = """
func.func @indirect_sum(%table: memref<?xf32>, %at: memref<?xi32>, %out: memref<?xf32>) {
  %zero = arith.constant 0 : index
  %one = arith.constant 1 : index
  %start = arith.constant 0.0 : f32
  %n = memref.dim %at, %zero : memref<?xi32>
  %sum = scf.for %i = %zero to %n step %one iter_args(%so_far = %start) -> f32 {
    %narrow = memref.load %at[%i] : memref<?xi32>
    %index = arith.index_cast %narrow : i32 to index
    %x = memref.load %table[%index] : memref<?xf32>
    %next = arith.addf %so_far, %x : f32
    scf.yield %next : f32
  }
  memref.store %sum, %out[%zero] : memref<?xf32>
  return
}
func.func @indirect_integer_sum(%table: memref<?xf32>, %at: memref<?xi32>, %out: memref<?xf32>) {
  %zero = arith.constant 0 : index
  %one = arith.constant 1 : index
  %start = arith.constant 0 : i32
  %n = memref.dim %at, %zero : memref<?xi32>
  %sum = scf.for %i = %zero to %n step %one iter_args(%so_far = %start) -> i32 {
    %narrow = memref.load %at[%i] : memref<?xi32>
    %index = arith.index_cast %narrow : i32 to index
    %x = memref.load %table[%index] : memref<?xf32>
    %bits = arith.bitcast %x : f32 to i32
    %next = arith.addi %so_far, %bits : i32
    scf.yield %next : i32
  }
  %result = arith.sitofp %sum : i32 to f32
  memref.store %result, %out[%zero] : memref<?xf32>
  return
}
func.func @indirect_copy(%table: memref<?xf32>, %at: memref<?xi32>, %out: memref<?xf32>) {
  %zero = arith.constant 0 : index
  %one = arith.constant 1 : index
  %n = memref.dim %at, %zero : memref<?xi32>
  scf.for %i = %zero to %n step %one {
    %narrow = memref.load %at[%i] : memref<?xi32>
    %index = arith.index_cast %narrow : i32 to index
    %x = memref.load %table[%index] : memref<?xf32>
    memref.store %x, %out[%i] : memref<?xf32>
  }
  return
}
func.func @linalg_lookup(%table: memref<?xf32>, %at: memref<?xi32>, %out: memref<?xf32>) {
  linalg.map ins(%at : memref<?xi32>) outs(%out : memref<?xf32>) (%narrow: i32, %unused: f32) {
    %index = arith.index_cast %narrow : i32 to index
    %x = memref.load %table[%index] : memref<?xf32>
    linalg.yield %x : f32
  }
  return
}
func.func @stencil(%table: memref<?xf32>, %at: memref<?xi32>, %out: memref<?xf32>) {
  %zero = arith.constant 0 : index
  %n = memref.dim %at, %zero : memref<?xi32>
  affine.for %i = 1 to %n {
    %a = affine.load %table[%i - 1] : memref<?xf32>
    %b = affine.load %table[%i] : memref<?xf32>
    %x = arith.addf %a, %b : f32
    affine.store %x, %out[%i] : memref<?xf32>
  }
  return
}
"""
LOOPS = ["indirect_sum", "indirect_integer_sum", "indirect_copy", "linalg_lookup", "stencil"]


def best_times(functions: list[Callable[..., object]], *arguments: object) -> list[float]:
    """The least time of each. They take turns, so that noise reaches all alike."""
    best = [float("inf")] * len(functions)
    for _ in range(ROUNDS):
        for position, function in enumerate(functions):
            start = time.perf_counter()
            function(*arguments)
            best[position] = min(best[position], time.perf_counter() - start)
    return best


def main() -> None:
    modules = [rt.compile(SOURCE, threads=1, checks=checks) for checks in (False, True)]
    random = np.random.default_rng(0)
    out = np.zeros(COUNT, np.float32)
    print(f"{'loop':22} {'table':>8} {'unchecked':>12} {'checked':>12} {'cost':>6}")
    for name in LOOPS:
        for size in [COUNT] if name == "stencil" else [1 << 10, 1 << 20]:
            table = random.random(size, np.float32)
            at = random.integers(0, size, COUNT, np.int32)
            plain, checked = best_times([module[name] for module in modules], table, at, out)
            print(
                f"{name:22} {size:8} {plain * 1e6:9.1f} us {checked * 1e6:9.1f} us"
                f" {checked / plain - 1:6.0%}"
            )


if __name__ == "__main__":
    main()
