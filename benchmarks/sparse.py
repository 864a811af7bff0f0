"""Times sparse kernels beside SciPy and PyTorch, on the same CSR matrices of f32.

libruntime gets SciPy's arrays and validates them in every call; a second column is for tensors that
were validated once. Each time is the best of several calls.
"""

import argparse
import functools
import json
import math
import re
import statistics
import sys
import time
import warnings
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import scipy.sparse
import torch

import libruntime as rt

SOURCE = Path(__file__).with_suffix(".mlir")
ROW_ENTRIES = 16
DENSE_WIDTH = 64
KINDS = ("banded", "uniform", "power-law")
KERNELS = {
    "spmv": "SpMV",
    "spmm": "SpMM",
    "sddmm": "SDDMM",
    "softmax": "Softmax",
    "add": "Add",
    "spgemm": "SpGEMM",
}
Call = Callable[[], Any]


@functools.lru_cache(maxsize=2)
def matrix(kind: str, entries: int, row_entries: int, seed: int) -> Any:
    """Square, with `entries` or a few more, and about `row_entries` in the average row."""
    rng, size = np.random.default_rng(seed), entries // row_entries
    if kind == "banded":
        offsets = np.arange(row_entries + 1) - row_entries // 2 + 3 * seed
        made = scipy.sparse.diags_array(np.ones(len(offsets)), offsets=offsets, shape=(size, size))
    else:
        count = entries + entries * math.isqrt(row_entries) // 64  # some fall on the same place

        def draw() -> Any:
            if kind == "uniform":
                return rng.integers(0, size, count, np.int32)
            # The r-th most frequent has a share of r ** (-2 / 3), as in graphs of exponent 2.5.
            ranks = (size * rng.random(count) ** 3).astype(np.int32)
            return rng.permutation(size).astype(np.int32)[ranks]

        made = scipy.sparse.coo_array((np.ones(count, np.int8), (draw(), draw())), (size, size))
    made = made.tocsr()
    made.data = rng.random(made.nnz, np.float32) + 0.5
    assert made.nnz >= entries and made.indices.dtype == np.int32
    return made


def arguments_of(kernel: str, kind: str, entries: int, denser: int = 1) -> list[Any]:
    """`denser` multiplies the entries and keeps the shape.

    It spares a product's right matrix, which would multiply the work a second time.
    """
    a, rng = matrix(kind, denser * entries, denser * ROW_ENTRIES, 0), np.random.default_rng(2)
    if kernel in ("add", "spgemm"):
        times = denser if kernel == "add" else 1
        return [a, matrix(kind, times * entries, times * ROW_ENTRIES, 1)]
    shape = a.shape[:1] if kernel == "spmv" else (a.shape[0], DENSE_WIDTH)
    count = {"softmax": 0, "sddmm": 2}.get(kernel, 1)
    return [a, *(rng.random(shape, np.float32) for _ in range(count))]


def with_values(a: Any, values: Any) -> Any:
    return scipy.sparse.csr_array((values, a.indices, a.indptr), a.shape)


def scipy_sddmm(s: Any, q: Any, k: Any) -> Any:
    rows, sums = np.repeat(np.arange(s.shape[0]), np.diff(s.indptr)), np.empty_like(s.data)
    for start in range(0, s.nnz, 1024):  # in pieces that stay in the cache
        piece = slice(start, start + 1024)
        np.einsum("ed,ed->e", q[rows[piece]], k[s.indices[piece]], out=sums[piece])
    return with_values(s, sums * s.data)


def scipy_softmax(a: Any) -> Any:
    lengths = np.diff(a.indptr)
    starts, lengths = a.indptr[:-1][lengths > 0], lengths[lengths > 0]
    powers = np.exp(a.data - np.repeat(np.maximum.reduceat(a.data, starts), lengths))
    return with_values(a, powers / np.repeat(np.add.reduceat(powers, starts), lengths))


def scipy_call(kernel: str, arguments: list[Any]) -> Call:
    others: dict[str, Callable[..., Any]] = {
        "sddmm": scipy_sddmm,
        "softmax": scipy_softmax,
        "add": lambda a, b: a + b,
    }
    return functools.partial(others.get(kernel, lambda a, b: a @ b), *arguments)


def torch_call(kernel: str, arguments: list[Any]) -> Call:
    """In the layout that each op is fastest in, made beforehand."""

    def tensor(array: Any) -> Any:
        if isinstance(array, np.ndarray):
            return torch.from_numpy(array)
        arrays = map(torch.from_numpy, (array.indptr, array.indices, array.data))
        return torch.sparse_csr_tensor(*arrays, array.shape, check_invariants=False)

    a, *others = map(tensor, arguments)
    if kernel == "softmax":
        return functools.partial(torch.sparse.softmax, a.to_sparse_coo().coalesce(), 1)
    if kernel == "sddmm":
        q, k = others
        return lambda: torch.sparse.sampled_addmm(a, q, k.T, beta=0).values().mul_(a.values())
    return functools.partial(torch.add if kernel == "add" else torch.matmul, a, *others)


def best_time(call: Call, seconds: float) -> float:
    time.sleep(0.02)  # until the last contestant's threads have stopped spinning
    times: list[float] = []
    while len(times) < 2 or sum(times) < seconds:
        start = time.perf_counter()
        call()
        times.append(time.perf_counter() - start)
    return min(times)


def check(ours: Any, expected: Any) -> None:
    """A sparse result is compared through its product with a vector, which needs no sorting."""
    if isinstance(ours, rt.Sparse):
        ours, probe = ours.to_scipy(), np.random.default_rng(3).random(ours.shape[1])
        assert ours.nnz == expected.nnz and ours.has_canonical_format
        ours, expected = ours @ probe, expected @ probe
    np.testing.assert_allclose(ours, expected, rtol=1e-4)


def cases(pattern: str) -> Iterator[tuple[str, str, str]]:
    for kind in KINDS:
        for kernel, label in KERNELS.items():
            if re.search(pattern, name := f"{label}, {kind}", re.IGNORECASE):
                yield name, kernel, kind


def race(options: argparse.Namespace, figures: dict[str, float]) -> Iterator[str]:
    module = rt.compile(SOURCE, threads=options.threads)
    yield "| Kernel | Ours, ms | Validated once | SciPy | PyTorch | Speed | Validated once |"
    yield "|---|--:|--:|--:|--:|--:|--:|"
    speeds = []
    for name, kernel, kind in cases(options.rows):
        arguments, function = arguments_of(kernel, kind, options.entries), module[kernel]
        validated = [
            given if parameter.kind != "sparse" else rt.Sparse.from_array(given).validated()
            for given, parameter in zip(arguments, function.arguments, strict=True)
        ]
        calls: list[Call] = [functools.partial(function, *x) for x in (arguments, validated)]
        calls += [scipy_call(kernel, arguments), torch_call(kernel, arguments)]
        check(calls[0](), calls[2]())
        turns = [[best_time(c, options.seconds) for c in calls] for _ in range(options.rounds)]
        times = np.min(turns, axis=0)
        speeds.append([min(times[2:]) / ours for ours in times[:2]])
        cells = [f"{number:.2f}" for number in (*(1e3 * t for t in times), *speeds[-1])]
        yield f"| {name} | {' | '.join(cells)} |"
    every_call, once = map(statistics.geometric_mean, zip(*speeds, strict=True))
    figures |= {"sparse speed": every_call, "sparse speed, validated once": once}
    yield f"| Geometric mean | | | | | {every_call:.2f} | {once:.2f} |"


def memory_of(call: Call) -> int:
    """How far the first call of a new context takes the resident size."""

    def status(key: str) -> int:
        return int(Path("/proc/self/status").read_text().partition(key)[2].split()[0])

    Path("/proc/self/clear_refs").write_text("5")
    before = status("VmRSS:")
    call()
    return max(status("VmHWM:") - before, 1)


class Cost(NamedTuple):
    """For each entry of the first argument."""

    time: float
    memory: float
    peer_time: float


def cost_of(ours: Call, peer: Call | None, entries: int, options: argparse.Namespace) -> Cost:
    memory = memory_of(ours)
    time = min(best_time(ours, options.seconds) for _ in range(options.rounds))
    peer_time = best_time(peer, options.seconds) if peer else math.nan
    return Cost(time / entries, memory / entries, peer_time / entries)


def scale(options: argparse.Namespace, figures: dict[str, float]) -> Iterator[str]:
    """More rows take the dense operands out of the caches. Longer rows leave them in."""
    saved = rt.compile(SOURCE).to_bytes()
    peers: dict[str, Callable[[str, list[Any]], Call]] = {}

    def costs(entries: int, denser: int = 1) -> Iterator[tuple[str, Cost]]:
        for name, kernel, kind in cases(options.rows):
            arguments = arguments_of(kernel, kind, entries, denser)
            if name not in peers:
                times = {p: best_time(p(kernel, arguments), 0) for p in (scipy_call, torch_call)}
                peers[name] = min(times, key=times.__getitem__)
            function = rt.Context(threads=options.threads).load(saved)[kernel]
            peer = peers[name](kernel, arguments) if denser == 1 else None
            ours = functools.partial(function, *arguments)
            yield name, cost_of(ours, peer, arguments[0].nnz, options)

    small = dict(costs(options.entries))
    more_rows, longer_rows = dict(costs(10 * options.entries)), dict(costs(options.entries, 10))
    yield (
        "\n| Ten times the entries | In more rows: time | memory | the faster peer's time "
        "| In longer rows: time | memory |"
    )
    yield "|---|--:|--:|--:|--:|--:|"
    growths = []
    for name, cost in small.items():
        more, longer = (
            Cost(*10 * np.divide(large[name], cost)) for large in (more_rows, longer_rows)
        )
        growths.append((more.time, longer.time, max(more.memory, longer.memory)))
        cells = [f"{times:.1f}" for times in (*more, longer.time, longer.memory)]
        yield f"| {name} | {' | '.join(cells)} |"
    names = ("time", "time in longer rows", "memory")
    for what, worst in zip(names, np.max(growths, axis=0), strict=True):
        figures[f"sparse growth of {what}"] = worst


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    add = parser.add_argument
    add("--rows", default="", metavar="REGEX", help="only the rows whose names match")
    add("--parts", nargs="+", choices=["race", "scale"], default=["race", "scale"])
    add("--entries", type=int, default=1 << 20)
    add("--threads", type=int, default=2)
    add("--seconds", type=float, default=0.05, help="of each contestant's turn")
    add("--rounds", type=int, default=3, help="how many turns each contestant gets")
    add("--json", action="store_true", help="print the figures and the tables as JSON")
    options = parser.parse_args()
    torch.set_num_threads(options.threads)
    warnings.filterwarnings("ignore", "Sparse", UserWarning)  # PyTorch's, that it is in beta

    figures: dict[str, float] = {}
    lines = []
    for part in options.parts:
        for line in {"race": race, "scale": scale}[part](options, figures):
            lines.append(line)
            print(line, file=sys.stderr if options.json else sys.stdout, flush=True)
    if options.json:
        print(json.dumps({"figures": figures, "table": "\n".join(lines)}))


if __name__ == "__main__":
    main()
