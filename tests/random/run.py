"""Checks the `reference` and `default` pipelines on seeded random programs.

    python tests/random/run.py --first 0 --count 5000

Each failing seed is printed, and the shortest start of its program that fails is saved.
"""

import argparse
import faulthandler
import multiprocessing
import sys
from concurrent.futures import ProcessPoolExecutor
from concurrent.futures.process import BrokenProcessPool
from pathlib import Path

from random_programs.check import failure
from random_programs.program import generate

SECONDS_FOR_A_PROGRAM = 120


def check(seed, steps, runners):
    faulthandler.dump_traceback_later(SECONDS_FOR_A_PROGRAM, exit=True)
    try:
        return failure(generate(seed, steps), runners)
    except RuntimeError as error:
        return str(error)
    finally:
        faulthandler.cancel_dump_traceback_later()


class Checker:
    """Checks in another process, so that wrong code which crashes or hangs costs one seed."""

    def __init__(self):
        self.pool = None

    def __call__(self, seed, steps, runners):
        self.pool = self.pool or ProcessPoolExecutor(1, multiprocessing.get_context("spawn"))
        try:
            return self.pool.submit(check, seed, steps, runners).result()
        except BrokenProcessPool:
            self.pool = None
            return "the process crashed or hung"


def shortest_failure(checker, seed, runners, message):
    for steps in range(1, generate(seed).steps):
        if shorter := checker(seed, steps, runners):
            return generate(seed, steps), shorter
    return generate(seed), message


def parse_arguments():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--first", type=int, default=0, help="the first seed")
    parser.add_argument("--count", type=int, default=100)
    parser.add_argument("--seeds", type=int, nargs="+", help="these seeds instead of a range")
    parser.add_argument("--pipelines", nargs="*", default=["reference", "default"])
    parser.add_argument("--device", help="check this GPU, such as rocm:0, and nothing else")
    parser.add_argument(
        "--stock-every",
        type=int,
        default=20,
        metavar="N",
        help="run every Nth seed on stock MLIR too; 0 for none",
    )
    parser.add_argument(
        "--save", type=Path, default=Path("build/random"), help="the folder for failing programs"
    )
    return parser.parse_args()


def main():
    arguments = parse_arguments()
    seeds = arguments.seeds or range(arguments.first, arguments.first + arguments.count)
    checker, failed = Checker(), []
    for seed in seeds:
        with_stock = arguments.stock_every and seed % arguments.stock_every == 0
        runners = arguments.pipelines + (["stock"] if with_stock else [])
        if arguments.device:
            runners = [arguments.device]
        if message := checker(seed, None, runners):
            program, message = shortest_failure(checker, seed, runners, message)
            path = arguments.save / f"{seed}.mlir"
            arguments.save.mkdir(parents=True, exist_ok=True)
            path.write_text(program.text)
            print(f"seed {seed} ({path}): {message[:800]}", flush=True)
            failed.append(seed)
    print(f"{len(failed)} of {len(seeds)} programs failed", *failed)
    return 1 if failed else 0


if __name__ == "__main__":
    sys.exit(main())
