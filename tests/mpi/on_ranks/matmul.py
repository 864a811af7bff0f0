"""A sharded matmul gives the one-rank answer, which is NumPy's: its numbers are whole."""

import numpy as np
from mpi4py import MPI
from raising import raises
from world import RANK, SIZE, integers, same, share

from libruntime import Code


def operands(k):
    shapes = [(37, k), (k, 19), (37, 19)]
    return [integers(*shape, seed=seed, dtype=np.float32) for seed, shape in enumerate(shapes)]


def check_parts_and_wholes(module):
    for k in (53, 1, 0):
        a, b, c = operands(k)
        alone = module["matmul"](a, b, c, communicator=MPI.COMM_SELF)
        same(alone, c + a @ b)
        same(module["matmul"](share(a, 1), share(b), c), share(alone))
        same(module["matmul.whole"](a, b, c), alone)


def check_wrong_parts(module):
    a, b, c = operands(2 * SIZE + 1)
    backwards = SIZE - 1 - RANK
    with raises(f"argument 0: dimension 1 is ., but this rank's part of {len(b)} is .", Code.CHECK):
        module["matmul"](share(a, 1, me=backwards), share(b, me=backwards), c)
    with raises(f"loop 2 is {len(b)} in one operand and {len(b) - 1} in another", Code.CHECK):
        module["matmul"](share(a, 1), share(b[1:]), c)
