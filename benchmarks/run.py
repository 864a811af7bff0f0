"""Times libruntime beside its peers: the same inputs, checked results, one run.

run.py                                            everything
run.py --rows conv --threads 1                    some rows, beside all peers
run.py --rows conv --peers none --saved old.json  only libruntime, against an earlier run's peers
"""

import argparse
import os
import re
import signal
import sys
from collections.abc import Sequence
from pathlib import Path

from harness import machine, sections, tables
from harness.contest import Contest, Folders
from harness.model_files import MODELS, TOLERANCE, ModelFiles
from harness.results import Results
from harness.verdicts import LARGE_MATMUL
from peers import CONTESTANTS, OUR_OWN
from rows import ROWS, Row

BUILD = Path(__file__).resolve().parents[1] / "build"
SECTIONS = ("kernels", "models", *sections.OTHERS)
KERNEL_TURN_SECONDS = 0.015
MODEL_TURN_SECONDS = 0.3


def parse_arguments() -> argparse.Namespace:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    add = parser.add_argument
    add("--rows", metavar="REGEX", help="only the kernels and models whose names match")
    add("--sections", nargs="+", choices=SECTIONS, help="default: all, unless --rows is given")
    others = [name for name in CONTESTANTS if name != "ours"]
    add("--peers", nargs="+", choices=[*others, "none"], default=others, help="default: all")
    add("--dynamic", action="store_true", help="add dynamic shapes to the peers")
    add("--threads", type=int, nargs="+", default=[1, 2])
    add("--rounds", type=int, default=10, help="how many turns each contestant gets")
    add("--saved", type=Path, metavar="JSON", help="take what is not timed from an earlier run")
    add("--json", type=Path, help="write the results there, for --saved and publish.py")
    cache = os.environ.get("RT_BENCH_CACHE", BUILD / "bench-cache")
    add("--cache", type=Path, default=cache, help="for compiled code; default: $RT_BENCH_CACHE")
    add("--compile-only", action="store_true", help="fill the cache, and time nothing")
    add("--source", action="store_true", help="print the rows' IR, and stop")
    options = parser.parse_args()
    if not all(0 < threads <= len(os.sched_getaffinity(0)) for threads in options.threads):
        parser.error("--threads must be from 1 to the number of cores")
    options.sections = options.sections or (SECTIONS[:2] if options.rows else SECTIONS)
    chosen = {"ours", *options.peers, *["dynamic"] * options.dynamic}
    if options.compile_only and "none" not in options.peers:
        chosen -= set(OUR_OWN)  # ours is compiled again by every new build
    if not machine.has("avx2"):
        chosen -= {"avx2", "torch-avx2"}
    options.peers = [name for name in CONTESTANTS if name in chosen]
    options.folders = Folders(options.cache.resolve(), options.cache.resolve() / "models")
    return options


class Run:
    def __init__(self, options: argparse.Namespace) -> None:
        self.options = options
        self.results = Results.read(options.saved) if options.saved else Results()
        self.results.machine = machine.describe()
        self.fresh = Results(peaks=self.results.peaks)

    def race(self, cases: Sequence[Row | str], names: list[str], threads: int) -> None:
        """A model is given by its name."""
        if not self.options.compile_only:
            print(tables.heading(threads), flush=True)
        with Contest(names, threads, self.options.folders) as contest:
            self.results.versions |= contest.versions()
            for case in cases:
                self._race_one(contest, case)

    def _race_one(self, contest: Contest, case: Row | str) -> None:
        name = case if isinstance(case, str) else case.name
        if isinstance(case, str):
            files = ModelFiles(MODELS[case], self.options.folders.models)
            files.make_shared()
        outcome = contest.prepare(name)
        if self.options.compile_only:
            print(
                name, *(f"\n    {who}: {why}" for who, why in outcome.problems.items()), flush=True
            )
            return
        measured = self.results.case(name, contest.threads)
        if isinstance(case, str):
            contest.race(
                outcome, files.expected(), TOLERANCE, MODEL_TURN_SECONDS, self.options.rounds
            )
        else:
            measured.flops, measured.bytes = case.flops, case.bytes_moved
            turn, rounds = KERNEL_TURN_SECONDS, self.options.rounds
            contest.race(outcome, case.expected(), case.tolerance, turn, rounds)
        for contestant in contest.processes:
            measured.seconds.pop(contestant, None)
            measured.problems.pop(contestant, None)
        measured.seconds |= outcome.seconds
        measured.problems |= outcome.problems
        self.fresh.cases.append(measured)
        print(tables.line(measured), flush=True)
        self.save()

    def raise_peaks(self, threads: int) -> None:
        """Noise can only lower a peak, which would flatter us, so the highest seen counts."""
        peaks = self.results.peaks.setdefault(str(threads), {})
        for name, rate in machine.measure_peaks(threads).items():
            peaks[name] = max(rate, peaks.get(name, 0))
        self.save()

    def other_section(self, name: str) -> None:
        print(f"\n{name}", flush=True)
        figures, table = sections.OTHERS[name](BUILD, self.options.folders)
        print(table, flush=True)
        self.fresh.figures |= figures
        self.results.figures |= figures
        self.results.tables[name] = table
        self.save()

    def save(self) -> None:
        if self.options.json:
            self.results.write(self.options.json)


def main() -> None:
    signal.signal(signal.SIGTERM, lambda *_: sys.exit("terminated"))  # so that the contestants end
    options = parse_arguments()
    pattern = re.compile(options.rows or "")
    rows = [row for row in ROWS if "kernels" in options.sections and pattern.search(row.name)]
    models = [name for name in MODELS if "models" in options.sections and pattern.search(name)]
    if options.rows and not rows and not models:
        sys.exit(f"no row's name matches {options.rows!r}")
    if options.source:
        print(*(row.source(options.dynamic) for row in rows), sep="// -----\n")
        return

    run = Run(options)
    for threads in options.threads:
        needs_peaks = any(row.name == LARGE_MATMUL for row in rows) and not options.compile_only
        if needs_peaks:
            run.raise_peaks(threads)
        if rows:
            run.race(rows, [n for n in options.peers if n != "stock" or threads == 1], threads)
        if needs_peaks:
            run.raise_peaks(threads)
        if models:
            run.race(models, [n for n in options.peers if CONTESTANTS[n].runs_models], threads)
    if options.compile_only:
        return
    for name in sections.OTHERS:
        if name in options.sections:
            run.other_section(name)
    print(f"\n{tables.machine_text(run.results)}\n\n{tables.verdict_table(run.fresh)}")
    if any(name in case.problems for case in run.fresh.cases for name in OUR_OWN):
        sys.exit("libruntime failed on some rows")


if __name__ == "__main__":
    main()
