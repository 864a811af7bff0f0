"""Times libruntime on the benchmark's rows, after checking each result."""

import argparse
import re
from functools import partial

import numpy as np
from rows import ROWS
from timing import best_seconds

import libruntime as rt


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--rows", default="", metavar="REGEX", help="the rows to run")
    parser.add_argument("--peers", choices=["none"], default="none")
    parser.add_argument("--threads", type=int, nargs="+", default=[1, 2])
    parser.add_argument("--dynamic", action="store_true", help="use dynamic shapes")
    parser.add_argument("--source", action="store_true", help="print the rows' IR, and stop")
    options = parser.parse_args()

    for row in (row for row in ROWS if re.search(options.rows, row.name)):
        source = row.source(options.dynamic)
        if options.source:
            print(source)
            continue
        inputs, expected = row.inputs(), row.expected()
        calls = [partial(rt.compile(source, threads=n)["main"], *inputs) for n in options.threads]
        error = max(np.abs(call().astype(float) - expected).max() for call in calls)
        line = f"{row.name:<60}"
        work, unit = (row.flops, "GFLOP/s") if row.flops else (row.bytes_moved, "GB/s")
        for seconds in best_seconds(calls):
            line += f"{seconds * 1e3:10.4f} ms {work / seconds / 1e9:7.1f} {unit:<8}"
        print(line + "WRONG" * (not error <= row.tolerance * np.abs(expected).max()), flush=True)


if __name__ == "__main__":
    main()
