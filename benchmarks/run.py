"""Times libruntime beside eager PyTorch: the same inputs, checked results, one run."""

import argparse
import re
import sys
import tempfile
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import torch
from kernels import KERNELS, Kernel
from numpy.typing import NDArray
from timing import best_seconds

import libruntime as rt

RESNET = "ResNet-18"
MEGABYTE = 1 << 20


@dataclass(frozen=True)
class Row:
    name: str
    source: str | Path
    inputs: list[NDArray[np.float32]]
    peer: Callable[..., torch.Tensor]
    goal: float
    tolerance: float
    """The largest error allowed, as a share of the largest result."""


def kernel_row(kernel: Kernel) -> Row:
    random = np.random.default_rng(0)
    # PyTorch's allocations are aligned to cache lines, and both sides read the same memory.
    inputs = [
        torch.tensor(random.standard_normal(shape, np.float32)).numpy() for shape in kernel.shapes
    ]
    return Row(kernel.name, kernel.source, inputs, kernel.peer, kernel.goal, tolerance=1e-5)


def resnet_row(folder: Path) -> Row:
    from export_resnet import export_resnet, load_model  # slow to import

    if not (folder / "resnet18.mlir").exists():
        export_resnet(folder)
    image = np.load(folder / "input.npy")
    return Row(RESNET, folder / "resnet18.mlir", [image], load_model(), goal=0.6, tolerance=1e-5)


def selected_rows(pattern: str, folder: Path) -> Iterator[Row]:
    yield from (kernel_row(kernel) for kernel in KERNELS if re.search(pattern, kernel.name))
    if re.search(pattern, RESNET):
        yield resnet_row(folder)


def working_megabytes(call: Callable[..., Any]) -> int:
    """The smallest limit on a call's memory under which it succeeds."""
    for megabytes in range(1, 1024):
        try:
            call(max_call_memory=megabytes * MEGABYTE)
        except rt.Error:
            continue
        return megabytes
    raise RuntimeError("the call needs a gigabyte or more")


def measure(row: Row, thread_counts: list[int], check_cost: bool) -> bool:
    """Prints the row, and tells whether it met its goal."""
    peer = partial(row.peer, *map(torch.from_numpy, row.inputs))
    expected = peer().numpy()
    met = True
    for threads in thread_counts:
        torch.set_num_threads(threads)
        ours = partial(rt.compile(row.source, threads=threads)["main"], *row.inputs)
        error = float(np.abs(ours() - expected).max())
        if not error <= row.tolerance * np.abs(expected).max():
            sys.exit(f"{row.name}: the result is off by {error:g}")
        calls: list[Callable[[], object]] = [ours, peer]
        if check_cost:
            unchecked = rt.compile(row.source, threads=threads, checks=False)
            calls.append(partial(unchecked["main"], *row.inputs))
        seconds = best_seconds(calls)
        ratio = seconds[1] / seconds[0]
        line = f"{row.name:<50}{threads:>8}{seconds[0] * 1e3:>11.4f}{seconds[1] * 1e3:>13.4f}"
        line += f"{ratio:>8.2f}"
        if check_cost:
            line += f"{seconds[0] / seconds[2] - 1:>+9.1%}"
        print(line + f"  below {row.goal}" * (ratio < row.goal), flush=True)
        met &= ratio >= row.goal
    if row.name == RESNET:
        print(f"  largest error {error:.1e}; working memory at most {working_megabytes(ours)} MiB")
    return met


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--only", default="", metavar="REGEX", help="the rows to run")
    parser.add_argument("--threads", type=int, nargs="+", default=[1, 2])
    parser.add_argument("--check-cost", action="store_true", help="also time with checks off")
    parser.add_argument("--models", type=Path, help="a folder that keeps exported models")
    options = parser.parse_args()

    print(f"{rt.devices()[0].architecture}, PyTorch {torch.__version__}")
    header = f"{'':<50}{'threads':>8}{'ours, ms':>11}{'PyTorch, ms':>13}{'speed':>8}"
    print(header + f"{'checks':>9}" * options.check_cost)
    with tempfile.TemporaryDirectory() as scratch, torch.inference_mode():
        rows = selected_rows(options.only, options.models or Path(scratch))
        met = [measure(row, options.threads, options.check_cost) for row in rows]
    print(f"{sum(met)} of {len(met)} rows met their goal")


if __name__ == "__main__":
    main()
