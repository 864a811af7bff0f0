"""Times several calls in turn, so that a machine's changing speed falls on all alike."""

import time
from collections.abc import Callable, Sequence

ROUNDS = 5
TURN_SECONDS = 0.08
BATCH_SECONDS = 0.002
# Long enough for the idle threads of the previous turn to stop spinning.
PAUSE_SECONDS = 0.02


def time_batch(call: Callable[[], object], count: int) -> float:
    start = time.perf_counter()
    for _ in range(count):
        call()
    return (time.perf_counter() - start) / count


def best_seconds(calls: Sequence[Callable[[], object]]) -> list[float]:
    """The time of one call of each, from its fastest batch."""
    best = [min(time_batch(call, 1) for _ in range(3)) for call in calls]
    for _ in range(ROUNDS):
        for index, call in enumerate(calls):
            time.sleep(PAUSE_SECONDS)
            count = max(1, int(BATCH_SECONDS / best[index]))
            batches = max(3, int(TURN_SECONDS / (count * best[index])))
            best[index] = min(best[index], *(time_batch(call, count) for _ in range(batches)))
    return best
