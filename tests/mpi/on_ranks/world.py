"""What the checks that run on every rank share."""

import numpy as np
from mpi4py import MPI

WORLD = MPI.COMM_WORLD
RANK, SIZE = WORLD.rank, WORLD.size
# On the grid @plane, of shape ?x2.
ROW, COLUMN = divmod(RANK, 2)
ROWS = SIZE // 2


def bounds(size, members=SIZE, me=RANK):
    """Where a member's share starts and ends: the last ones get one more."""
    least, extra = divmod(size, members)
    sizes = [least] * (members - extra) + [least + 1] * extra
    return sum(sizes[:me]), sum(sizes[: me + 1])


def share(array, axis=0, members=SIZE, me=RANK):
    return array.take(range(*bounds(array.shape[axis], members, me)), axis)


def integers(*shape, seed=0, dtype=np.int32):
    """The same on every rank."""
    return np.random.default_rng(seed).integers(-99, 100, shape).astype(dtype)


def each_rank(*shape, dtype=np.int32):
    return integers(SIZE, *shape, dtype=dtype)


def same(actual, expected):
    assert actual.shape == np.shape(expected), (actual.shape, np.shape(expected))
    np.testing.assert_array_equal(actual, expected)
