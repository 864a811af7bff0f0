"""The ops of the mpi dialect, against NumPy and beside the host's own MPI calls."""

import ml_dtypes
import numpy as np
from mpi4py import MPI
from raising import raises
from world import RANK, SIZE, WORLD, each_rank, same

from libruntime import Code

NEXT, PREVIOUS = (RANK + 1) % SIZE, (RANK - 1) % SIZE
NOBODY, ANY_RANK, ANY_TAG = -1, -2, -1


def check_init_and_finalize_leave_the_hosts_mpi_alone(module):
    assert module["place"]() == module["place"]() == (RANK, SIZE)
    assert not MPI.Is_finalized()


def check_strided_messages_to_and_from_the_host(module):
    data = each_rank(6, 10, dtype=np.int16)
    partner = RANK ^ 1
    if RANK % 2 == 0:
        module["send"](data[RANK, ::-2, 1::3], partner, 3)
        room = np.zeros((4, 6), np.int16)
        module["recv"](room[::2, ::2], ANY_RANK, ANY_TAG)
        expected = np.zeros_like(room)
        expected[::2, ::2] = data[partner, :2, :3]
        same(room, expected)
    else:
        got = np.empty((3, 3), np.int16)
        WORLD.Recv(got, partner, 3)
        same(got, data[partner, ::-2, 1::3])
        WORLD.Send(data[RANK, :2, :3].copy(), partner, 4)
    module["send"](data[0], NOBODY, 0)
    module["place"]()


def check_requests(module):
    x = each_rank(30_001, dtype=np.float64)
    with raises("gave up", Code.CHECK):
        module["ring"](x[RANK], NOBODY, PREVIOUS, False)
    module["place"]()
    same(module["ring"](x[RANK], NEXT, PREVIOUS, True), 2 * x[RANK] + x[PREVIOUS] ** 2)


def check_split(module):
    x = each_rank(8, dtype=np.float32)
    mine = x[RANK].copy()
    assert module["sum_by_color"](mine[::2], RANK % 2, -RANK) == (SIZE - 1 - RANK) // 2
    same(mine[::2], x[RANK % 2 :: 2, ::2].sum(0))
    same(mine[1::2], x[RANK, 1::2])
    with raises("MPI_COMM_NULL", Code.MPI):
        module["sum_by_color"](mine, -1, 0)


def check_communicators_of_the_host(module):
    half = MPI.Comm.f2py(int(module["split"](WORLD.py2f(), RANK // 2)))
    assert module["place"](communicator=half) == (RANK % 2, 2)
    half.Free()
    assert module["place"](communicator=MPI.COMM_SELF) == (0, 1)
    with raises("MPI_COMM_NULL", Code.MPI):
        module["place"](communicator=MPI.COMM_NULL)
    with raises("no communicator has the Fortran handle 12345", Code.MPI):
        module["place"](communicator=12345)
    with raises("takes 'world' or the number", Code.INVALID_ARGUMENT):
        module["place"](communicator="everyone")


def check_errors_are_returned_and_the_hosts_handler_stays(module):
    WORLD.Set_errhandler(MPI.ERRORS_ARE_FATAL)
    data = np.zeros(1, np.int32)
    assert module["try_send"](data, NOBODY, 0) == (True, False, False)
    assert module["try_send"](data, SIZE, 0) == (False, True, False)
    assert module["try_send"](data, NEXT, -5) == (False, False, True)
    with raises(r"dialect.mlir:\d+:\d+: MPI_Isend failed: .*(?i:invalid rank)", Code.MPI):
        module["send"](np.zeros((1, 1), np.int16), SIZE, 0)
    if RANK == 0:
        module["send"](np.zeros((2, 2), np.int16), 1, 9)
    elif RANK == 1:
        with raises("(?i)truncated", Code.MPI):
            module["recv"](np.zeros((1, 2), np.int16), 0, 9)
    handler = WORLD.Get_errhandler()
    assert handler == MPI.ERRORS_ARE_FATAL
    WORLD.Set_errhandler(MPI.ERRORS_RETURN)


def check_every_reduction(module):
    x = each_rank(200, dtype=np.int8)
    x[:, :40] //= 60
    out = np.empty((12, 200), np.int8)
    module["reduce_integers"](x[RANK], out)
    folds = [np.maximum, np.minimum, np.add, np.multiply, np.logical_and, np.bitwise_and]
    folds += [np.logical_or, np.bitwise_or, np.logical_xor, np.bitwise_xor]
    same(out[:10], [fold.reduce(x).astype(np.int8) for fold in folds])
    pairs = x.reshape(SIZE, -1, 2).swapaxes(0, 1).tolist()
    same(out[10], np.ravel([min(column) for column in pairs]))
    same(out[11], np.ravel([max(column, key=lambda p: (p[0], -p[1])) for column in pairs]))
    with raises("cannot reduce 3 elements|number of elements is odd", Code.CHECK):
        module["reduce_integers"](x[RANK, :3], out[:, :3])


def check_every_kind_of_element(module):
    x = each_rank(2, 5) // 4
    types = [np.uint64, np.int32, np.float16, ml_dtypes.bfloat16, np.float64]
    inputs = [x > 0, *(x.astype(type) for type in types), (x + 1j).astype(np.complex64)]
    for floats in inputs[3:6]:
        floats[0, 1, 0] = floats[-1, 1, 1] = np.nan
    folds = [(np.logical_or, np.logical_xor), *[(np.add, np.maximum)] * 5, (np.add, np.multiply)]
    mine = [each[RANK].copy() for each in inputs]
    module["reduce_in_place"](*mine)
    for actual, each, (first, second) in zip(mine, inputs, folds, strict=True):
        if each.dtype == ml_dtypes.bfloat16:
            actual, each = actual.astype(np.float32), each.astype(np.float32)
        same(actual, [first.reduce(each[:, 0]), second.reduce(each[:, 1])])
