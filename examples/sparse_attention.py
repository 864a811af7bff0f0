"""Sparse attention with its rows spread over the ranks.

mpirun -n 4 python examples/sparse_attention.py [RESULT.npy]
"""

import sys
from pathlib import Path

import numpy as np
from mpi4py import MPI
from numpy.typing import NDArray

import libruntime as rt

TOKENS, DEPTH = 301, 24


def make_problem() -> tuple[NDArray[np.float32], ...]:
    """The mask, the queries, the keys and the values. A real job would read only its own rows."""
    rng = np.random.default_rng(0)
    distance = abs(np.arange(TOKENS)[:, None] - np.arange(TOKENS))
    sees = (distance < 4) | (rng.random((TOKENS, TOKENS)) < 0.02)
    sees[::50] = False  # padding tokens
    mask = (sees / np.sqrt(DEPTH)).astype(np.float32)
    return mask, *rng.standard_normal((3, TOKENS, DEPTH), np.float32)


def own_rows(world: MPI.Comm) -> slice:
    """Even shares, with one more row for each of the last ranks."""
    least, extra = divmod(TOKENS, world.size)
    start, end = (
        r * least + max(r - (world.size - extra), 0) for r in (world.rank, world.rank + 1)
    )
    return slice(start, end)


def to_csr(matrix: NDArray[np.float32]) -> rt.Sparse:
    rows, columns = matrix.nonzero()
    positions = np.searchsorted(rows, np.arange(len(matrix) + 1))
    return rt.Sparse(matrix.shape, [None, (positions, columns)], matrix[rows, columns])


def main() -> None:
    world = MPI.COMM_WORLD
    attention = rt.compile(Path(__file__).with_suffix(".mlir"))["attention"]
    mask, queries, keys, values = (array[own_rows(world)] for array in make_problem())
    part = attention(to_csr(mask), queries, keys, values, communicator=world)

    if parts := world.gather(part):
        result = np.vstack(parts)
        norm = np.linalg.norm(result)
        print(f"{TOKENS} tokens on {world.size} ranks; the result's norm is {norm:.4f}")
        if len(sys.argv) > 1:
            np.save(sys.argv[1], result)


if __name__ == "__main__":
    main()
