"""The shard dialect's own ops, and what happens when a rank fails among them."""

import numpy as np
from raising import raises
from world import COLUMN, RANK, ROW, ROWS, SIZE, WORLD, bounds, each_rank, integers, same, share

from libruntime import Code

NEXT, PREVIOUS = (RANK + 1) % SIZE, (RANK - 1) % SIZE
LAST = SIZE - 1


def check_place(module):
    start, end = bounds(7, me=COLUMN * ROWS + ROW)
    up, down = (RANK - 2 if ROW > 0 else -1), (RANK + 2 if ROW < ROWS - 1 else -1)
    assert module["place"]() == (ROWS, 2, ROW, COLUMN, RANK, up, down, end - start)


def check_gathers_of_uneven_and_empty_parts(module):
    parts = [integers(3, rank, seed=rank) for rank in range(SIZE)]
    everyone, root = module["gathers"](parts[RANK], 1)
    same(everyone, np.hstack(parts[::2] + parts[1::2]))
    same(root, np.hstack(parts) * (RANK == 1))


def check_broadcast_scatter_and_all_to_all(module):
    x = each_rank(9, 5003)
    copy, piece, own, across, along = module["spreads"](x[RANK], 1)
    same(copy, x[2 * ROW + 1])
    same(piece, share(x[1], 1))
    same(own, share(x[RANK], 1))
    same(across, np.vstack(share(x, 2)))
    same(along, np.vstack(share(x, 1)))


def check_reductions(module):
    x = each_rank(3, 7)
    total, mean, bits, least, peak = module["reductions"](x[RANK])
    same(total, x[2 * ROW] + x[2 * ROW + 1])
    same(mean, x.mean(0))
    same(bits, np.bitwise_and.reduce(x[COLUMN::2]))
    if RANK == 1:
        same(least, x.min(0))
    same(peak, share(x.max(0), 1))
    y = each_rank(3, dtype=np.float32)
    same(module["sum_of_buffers"](y[RANK]), y.sum(0))


def check_send_recv_and_shift(module):
    x = each_rank(50, 700)
    named, around, along, from_any = module["passes"](x[RANK], NEXT, PREVIOUS)
    same(named, x[PREVIOUS])
    same(around, x[NEXT])
    same(along, x[max(RANK - 1, 0)])
    same(from_any, x[(RANK - 2) % SIZE])


def check_halos(module):
    whole = np.pad(integers(3 * ROWS, 8), [(1, 2), (2, 1)])
    expected = whole[3 * ROW : 3 * ROW + 6, 4 * COLUMN : 4 * COLUMN + 7]
    mine = np.pad(expected[1:4, 2:6], [(1, 2), (2, 1)])
    buffer = mine.copy()
    same(module["halos"](mine, buffer), expected)
    same(buffer, expected)
    with raises("halos of 1 and 2 are wider than the 1 elements", Code.CHECK):
        module["halos"](mine[:4], buffer)


def check_a_failure_reaches_every_rank_and_the_next_call_works(module):
    x = each_rank(2, 40_000)
    others = "" if RANK == LAST else f"^rank {LAST} failed: "
    for flags, pattern, code in [
        ((False, True, True), f"{others}.*gave up early", Code.CHECK),
        ((True, True, False), f"{others}.*gave up late", Code.CHECK),
        ((True, False, True), f"rank {LAST - 1} waits for rank {LAST}", Code.MPI),
    ]:
        with raises(pattern, code):
            module["fails"](x[RANK], *(flags if RANK == LAST else [True] * 3))
    with raises(f"{others}@fails argument 0", Code.INVALID_ARGUMENT):
        module["fails"](x[RANK] * (1.0 if RANK == LAST else 1), True, True, True)
    same(module["fails"](x[RANK], True, True, True), x[2 * ROW - 1] + x[2 * ROW])


def check_ranks_that_disagree(module):
    with raises("do not fit together: rank 0 has 3x2, ", Code.CHECK):
        module["gathers"](integers(3 + (RANK == LAST), 2), 0)
    with raises("needs the same shape on all ranks", Code.CHECK):
        module["reductions"](integers(3 + (RANK == LAST), 2))
    with raises("expected 1x[23] elements of 4 bytes, but rank . sent 1x[23]", Code.CHECK):
        module["passes"](integers(1, 2 + (RANK == LAST)), NEXT, PREVIOUS)
    with raises("are in different collectives", Code.MPI):
        if RANK == 0:
            module["sum_of_buffers"](np.zeros(3, np.float32))
        else:
            module["gathers"](integers(1, 1), 0)
    with raises(f"index {SIZE} is outside an axis of the grid", Code.CHECK):
        module["gathers"](integers(1, 1), SIZE)
    with raises(f"shape 3 does not fit the communicator's {SIZE} ranks", Code.INVALID_ARGUMENT):
        module["needs_three"]()


def check_grid_on_a_communicator_that_the_host_frees(module):
    x = each_rank(3, dtype=np.float32)
    for color, members in [(COLUMN, x[COLUMN::2]), (ROW, x[2 * ROW : 2 * ROW + 2])]:
        part = WORLD.Split(color)
        same(module["sum_of_buffers"](x[RANK], communicator=part), members.sum(0))
        part.Free()
