"""This machine's cores, and its measured peaks."""

import os
import re
import threading
import timeit
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from pathlib import Path

import numpy as np
from rows.row import aligned

import libruntime as rt

CHAINS = 12
"""Enough to hide the latency of two FMA units, and few enough for 16 registers."""
STEPS = 2_000_000
STREAMED_BYTES = 1 << 28


def cores(count: int) -> list[int]:
    """CPUs on different cores, as far as there are such."""

    def rank(cpu: int) -> tuple[bool, int]:
        siblings = Path(f"/sys/devices/system/cpu/cpu{cpu}/topology/thread_siblings_list")
        first = re.split("[,-]", siblings.read_text())[0] if siblings.exists() else cpu
        return int(first) != cpu, -cpu

    return sorted(os.sched_getaffinity(0), key=rank)[:count]


def cpu_field(name: str) -> str:
    found = re.search(rf"^{name}\s*: (.*)", Path("/proc/cpuinfo").read_text(), re.MULTILINE)
    return found[1] if found else ""


def has(feature: str) -> bool:
    return feature in cpu_field("flags").split()


def describe() -> str:
    vectors = "AVX-512" if has("avx512f") else "AVX2" if has("avx2") else "128-bit vectors"
    return f"{cpu_field('model name') or 'a CPU'} ({rt.devices()[0].architecture}, {vectors})"


def _loops(lanes: int) -> str:
    """Hand-written vector loops, which no kernel generator touches."""
    vector, chains = f"vector<{lanes}xf32>", range(CHAINS)

    def function(name: str, step: int, update: Callable[[int], str]) -> str:
        starts = "\n".join(
            f"""%at{i} = arith.constant {i * lanes} : index
            %start{i} = vector.load %data[%at{i}] : memref<?xf32>, {vector}"""
            for i in chains
        )
        stores = "\n".join(
            f"vector.store %last#{i}, %data[%at{i}] : memref<?xf32>, {vector}" for i in chains
        )
        carried = ", ".join(f"%old{i} = %start{i}" for i in chains)
        types = ", ".join([vector] * CHAINS)
        return f"""func.func @{name}(%data: memref<?xf32>, %end: index) {{
          %step = arith.constant {step} : index
          %half = arith.constant dense<0.5> : {vector}
          {starts}
          %last:{CHAINS} = scf.for %i = %at0 to %end step %step iter_args({carried}) -> ({types}) {{
            {" ".join(map(update, chains))}
            scf.yield {", ".join(f"%new{i}" for i in chains)} : {types}
          }}
          {stores}
          return
        }}"""

    def read(i: int) -> str:
        return f"""%from{i} = arith.addi %i, %at{i} : index
            %read{i} = vector.load %data[%from{i}] : memref<?xf32>, {vector}
            %new{i} = arith.maxnumf %old{i}, %read{i} fastmath<nnan> : {vector}"""

    multiply = function(
        "fma", 1, lambda i: f"%new{i} = vector.fma %old{i}, %half, %half : {vector}"
    )
    return multiply + function("read", CHAINS * lanes, read)


def _best_seconds(calls: list[Callable[[], object]], rounds: int) -> float:
    """Of the calls together, each on a core of its own."""
    together = threading.Barrier(len(calls))

    def run(call: Callable[[], object], cpu: int) -> list[float]:
        os.sched_setaffinity(0, [cpu])
        timer = timeit.Timer(call, setup=together.wait)
        return timer.repeat(rounds, number=1)

    with ThreadPoolExecutor(len(calls)) as pool:
        by_thread = list(pool.map(run, calls, cores(len(calls))))
    return float(np.max(by_thread, axis=0).min())


def measure_peaks(threads: int) -> dict[str, float]:
    """f32 operations a second in FMAs, and bytes a second read from memory."""
    lanes = 16 if has("avx512f") else 8 if has("avx") else 4
    module = rt.compile(_loops(lanes), threads=1, checks=False)
    count = STREAMED_BYTES // 4 // (CHAINS * lanes) * CHAINS * lanes
    arrays = [aligned(np.broadcast_to(np.float32(1), count)) for _ in range(threads)]
    multiplying = _best_seconds([partial(module["fma"], data, STEPS) for data in arrays], 200)
    reading = _best_seconds([partial(module["read"], data, count) for data in arrays], 15)
    return {
        "flops": threads * STEPS * CHAINS * lanes * 2 / multiplying,
        "bytes": threads * count * 4 / reading,
    }
