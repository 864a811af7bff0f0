"""Runs torch-mlir's end-to-end suite on libruntime and on RefBackend, and compares the verdicts.

Each stage keeps its results in the cache, and takes up where it stopped.
"""

import argparse
import gc
import json
import re
import sys
import tempfile
from pathlib import Path

import checkout
from isolation import run_isolated
from verdicts import Verdicts

STAGES = ["export", "refbackend", "libruntime"]
TESTS_PER_CHILD = 200


def parse_arguments():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("checkout", type=Path, help="a clone of github.com/llvm/torch-mlir")
    parser.add_argument("--cache", type=Path, default=Path("build/torch-mlir-suite"))
    parser.add_argument("--stages", nargs="*", choices=STAGES, default=STAGES)
    parser.add_argument("--filter", type=re.compile, default="", help="a regex of tests' names")
    parser.add_argument(
        "--rerun",
        choices=["none", "failed", "all"],
        default="none",
        help="which of the last stage's cached verdicts to take again",
    )
    parser.add_argument(
        "--timeout", type=int, help="seconds of CPU time, in place of each test's own"
    )
    parser.add_argument("--jobs", type=int, default=1)
    parser.add_argument(
        "--option", action="append", default=[], metavar="KEY=VALUE", help="for libruntime"
    )
    return parser.parse_args()


def claim_cache(cache, versions):
    (cache / "programs").mkdir(parents=True, exist_ok=True)
    stamp = cache / "versions.json"
    if not stamp.exists():
        stamp.write_text(json.dumps(versions))
    if json.loads(stamp.read_text()) != versions:
        sys.exit(
            f"{cache} holds results of {stamp.read_text()}: delete it, or name another --cache"
        )


def work_of(stage, tests, arguments):
    """What a child does for one test. It inherits everything that is imported here."""
    import stages

    def path(name):
        return arguments.cache / "programs" / f"{name}.pt"

    if stage == "export":
        # PyTorch imports and builds much on its first export.
        import torch
        from torch_mlir import fx

        fx.export_and_import(torch.nn.ReLU(), torch.ones(2), strict=True)
        return lambda name: stages.export(tests[name], path(name))
    if stage == "refbackend":
        from torch_mlir_e2e_test.linalg_on_tensors_backends import refbackend

        backend = refbackend.RefBackendLinalgOnTensorsBackend()
    else:
        from libruntime.torch_mlir_backend import LinalgOnTensorsBackend

        options = dict(option.split("=", 1) for option in arguments.option)
        backend = LinalgOnTensorsBackend(**{"cache": False, **options})
    return lambda name: stages.judge(backend, path(name))


def run_stage(stage, tests, arguments):
    verdicts = Verdicts(arguments.cache, stage)
    rerun = arguments.rerun if stage == arguments.stages[-1] else "none"
    settled = {"none": set(verdicts), "failed": verdicts.passed(), "all": set()}[rerun]
    possible = set(tests) if stage == "export" else Verdicts(arguments.cache, "export").passed()
    pending = [test for name, test in tests.items() if name in possible and name not in settled]
    if not pending:
        return
    work = work_of(stage, tests, arguments)
    # A collection in a child would copy all the pages that it shares with this process.
    gc.freeze()
    results = run_isolated(pending, work, arguments.jobs, TESTS_PER_CHILD)
    for count, (name, failure) in enumerate(results, 1):
        # RefBackend's code can write out of bounds, so an earlier test may be to blame.
        if stage == "refbackend" and failure and not failure.startswith("timeout"):
            [(_, failure)] = run_isolated([tests[name]], work, 1, 1)
        verdicts.record(name, failure)
        verdict = "FAIL" if failure else "pass"
        print(f"{stage} {count}/{len(pending)} {verdict} {name}", file=sys.stderr, flush=True)


def main():
    arguments = parse_arguments()
    tests = checkout.load_tests(arguments.checkout)
    tests = {name: test for name, test in tests.items() if arguments.filter.search(name)}
    if arguments.timeout:
        tests = {n: test._replace(timeout_seconds=arguments.timeout) for n, test in tests.items()}
    versions = checkout.versions(arguments.checkout)
    claim_cache(arguments.cache, versions)

    import torch

    # OpenMP's threads do not survive a fork.
    torch.set_num_threads(1)
    # torch-mlir leaves a reproducer behind for each failure.
    with tempfile.TemporaryDirectory() as tempfile.tempdir:
        for stage in arguments.stages:
            run_stage(stage, tests, arguments)

    import report

    return report.write(set(tests), arguments.cache, versions)


if __name__ == "__main__":
    sys.exit(main())
