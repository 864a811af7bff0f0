"""Builds the folder that tests a GPU on a machine with only its driver: `make gpu-bundle`."""

import argparse
import os
import platform
import re
import shutil
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, replace
from pathlib import Path

from gpu_rows import LARGE, SMALL, GpuRow

HERE = Path(__file__).resolve().parent
ROOT = HERE.parents[1]
MOST_BYTES = 60_000_000
CPU = "cpu:x86-64-v3" if platform.machine() == "x86_64" else "cpu:aarch64"
# Every NVIDIA GPU since sm_75 runs one of these three.
TARGETS = ["cuda:sm_75", "cuda:sm_80", "cuda:sm_90", "level_zero:pvc"]
TARGETS += [f"rocm:{chip}" for chip in ("gfx90a", "gfx942", "gfx1100", "gfx1201")]
WORKLOADS = ROOT / "tests/workloads"
PROGRAMS = {
    WORKLOADS / "conv1d_transposed_unranked.mlir": "random:3x17x41xf32 random:17x19x4xf32",
    WORKLOADS / "matmul_i32.mlir": "",
    WORKLOADS / "qdq_grouped_conv.mlir": "",
    WORKLOADS / "softmax_gpu.mlir": "",
    HERE / "programs/histogram.mlir": "random:0..999999 zeros zeros",
    HERE / "programs/math.mlir": "random:-9..9 random:0.01..9 random:-999999..999999 random:1..99",
}


@dataclass(frozen=True)
class Workload:
    """A line of workloads.txt, which run.sh reads."""

    size: str
    name: str
    source: str
    arguments: tuple[str, ...]
    peer: str = "-"
    """That of a GpuRow, or "-" for a workload that is not timed."""
    flops: int = 0
    matrix_units: str = "verified"

    @property
    def file(self) -> str:
        return re.sub(r"\W+", "_", f"{self.name} {self.matrix_units}") + ".rtm"

    def line(self) -> str:
        fields = [self.size, self.matrix_units, self.name, self.file, self.peer, str(self.flops)]
        return "|".join([*fields, " ".join(self.arguments)]) + "\n"


def of_row(size: str, row: GpuRow) -> Workload:
    return Workload(size, row.name, row.source(), tuple(row.arguments()), row.peer, row.flops)


def all_workloads() -> list[Workload]:
    workloads = [of_row("small", row) for row in SMALL]
    for file, arguments in PROGRAMS.items():
        workloads.append(Workload("small", file.stem, file.read_text(), tuple(arguments.split())))
    workloads += [of_row("large", row) for row in LARGE]
    # A report from real hardware is what can verify the other matrix units.
    products = [w for w in workloads if w.flops and re.search(r" (b?f16|i8)", w.name)]
    return workloads + [replace(workload, matrix_units="all") for workload in products]


def run_rt(build: Path, *words: str | Path, source: str) -> str:
    done = subprocess.run(
        [build / "bin/rt", *words], input=source, capture_output=True, text=True, check=False
    )
    if done.returncode != 0 or done.stderr:
        sys.exit(f"rt {' '.join(map(str, words))}:\n{done.stderr}")
    return done.stdout


def has_unverified_unit(build: Path, target: str) -> bool:
    words = ["dump", "-", "--after", "llvm", "--target", target, "--matrix-units"]
    source = SMALL[0].source()
    return len({run_rt(build, *words, which, source=source) for which in ("verified", "all")}) > 1


def compile_workload(build: Path, out: Path, workload: Workload, targets: list[str]) -> None:
    words: list[str | Path] = ["compile", "-", "-o", out / "modules" / workload.file, "--profile"]
    words += ["--matrix-units", workload.matrix_units]
    words += [f"--target={target}" for target in (CPU, *targets)]
    run_rt(build, *words, source=workload.source)


def copy_programs(build: Path, out: Path) -> None:
    suite = build / "tests/backends"
    kernels = [
        file for kind in ("hsaco", "ptx", "spirv") for file in suite.glob(f"kernels*.{kind}")
    ]
    install = ["--install", str(build), "--prefix", str(out), "--component", "engine", "--strip"]
    subprocess.run(["cmake", *install], stdout=subprocess.DEVNULL, check=True)
    for file in (build / "bin/gpu-bench", suite / "backend_conformance", *kernels):
        shutil.copy(file, out / "bin")
    shutil.copy(HERE / "run.sh", out)


def start_folder(out: Path) -> None:
    if out.exists() and any(out.iterdir()) and not (out / "workloads.txt").exists():
        sys.exit(f"{out} is neither empty nor an earlier bundle")
    for folder in ("bin", "lib", "modules", "share"):
        shutil.rmtree(out / folder, ignore_errors=True)
        (out / folder).mkdir(parents=True)
    (out / "workloads.txt").write_text("")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--build", type=Path, default=Path("build"))
    parser.add_argument("--out", type=Path, default=Path("build/gpu-bundle"))
    parser.add_argument("--targets", nargs="+", default=TARGETS)
    parser.add_argument("--jobs", type=int, default=os.cpu_count())
    parser.add_argument("-k", default="", metavar="REGEX", help="only these lines of workloads.txt")
    arguments = parser.parse_args()
    build, out = arguments.build, arguments.out.resolve()

    start_folder(out)
    copy_programs(build, out)
    workloads = [w for w in all_workloads() if re.search(arguments.k, w.line())]
    targets = {"verified": arguments.targets, "all": []}
    if any(workload.matrix_units == "all" for workload in workloads):
        targets["all"] = [t for t in arguments.targets if has_unverified_unit(build, t)]
    workloads = [workload for workload in workloads if targets[workload.matrix_units]]
    with ThreadPoolExecutor(arguments.jobs) as pool:
        list(
            pool.map(lambda w: compile_workload(build, out, w, targets[w.matrix_units]), workloads)
        )
    (out / "unverified.txt").write_text("".join(f"{target}\n" for target in targets["all"]))
    (out / "workloads.txt").write_text("".join(workload.line() for workload in workloads))

    size = sum(file.lstat().st_size for file in out.rglob("*"))
    if size > MOST_BYTES:
        sys.exit(f"{out} has {size} bytes, more than {MOST_BYTES}")
    print(f"{out} has {size / 1e6:.0f} MB. Copy it to a machine with a GPU, and run its run.sh.")


if __name__ == "__main__":
    main()
