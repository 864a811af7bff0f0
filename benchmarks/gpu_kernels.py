"""What the GPU benchmark's kernels use, read from their machine code. It needs no GPU.

    PYTHONPATH=build/python .venv/bin/python benchmarks/gpu_kernels.py [--each] [-k matmul]

A cell has the registers of a thread, the KiB of workgroup memory and the matrix instructions, and
then any spilled bytes. NVIDIA's code comes from `ptxas`, which tests/requirements.txt installs.
"""

import argparse
import importlib.metadata
import re
import subprocess
import sys
import tempfile
from dataclasses import dataclass
from pathlib import Path

from gpu_rows import LARGE

import libruntime as rt

TARGETS = [f"rocm:{chip}" for chip in ("gfx90a", "gfx942", "gfx1100", "gfx1201")]
TARGETS += ["cuda:sm_80", "cuda:sm_90"]


@dataclass(frozen=True)
class Usage:
    kernel: str
    registers: int
    spilled_bytes: int
    """With whatever else of a thread's is kept in memory."""
    workgroup_bytes: int
    matrix_instructions: int

    def __str__(self) -> str:
        cell = f"{self.registers} / {self.workgroup_bytes / 1024:.0f} / {self.matrix_instructions}"
        return cell + f", **{self.spilled_bytes} spilled**" * (self.spilled_bytes > 0)


def number(pattern: str, text: str) -> int:
    """Raises if the tools have changed their words, so that nothing reads as zero by mistake."""
    found = re.search(pattern, text)
    if not found:
        raise ValueError(f"no {pattern!r} in {text[:2000]!r}")
    return int(found[1])


def nvidia_file(package: str, name: str) -> Path:
    files = importlib.metadata.files(package) or []
    return next(Path(file.locate()) for file in files if file.name == name)


def run(*words: str | Path) -> str:
    done = subprocess.run(words, capture_output=True, text=True, check=False)
    if done.returncode != 0:
        raise RuntimeError(f"{words[0]} failed: {done.stderr}")
    return done.stdout + done.stderr


def amd_usage(assembly: str) -> list[Usage]:
    usages = []
    for notes in re.split(r"\n  - ", assembly.partition("amdhsa.kernels:")[2]):
        if not (named := re.search(r"\.symbol: +(\w+)\.kd", notes)):
            continue
        code = assembly.partition(f"\n{named[1]}:")[2].partition(".Lfunc_end")[0]
        usage = Usage(
            named[1],
            registers=number(r"\.vgpr_count: +(\d+)", notes),
            spilled_bytes=max(
                number(r"\.private_segment_fixed_size: +(\d+)", notes),
                4 * number(r"\.vgpr_spill_count: +(\d+)", notes),
            ),
            workgroup_bytes=number(r"\.group_segment_fixed_size: +(\d+)", notes),
            matrix_instructions=len(re.findall(r"^\s+v_(?:mfma|wmma)_", code, re.MULTILINE)),
        )
        usages.append(usage)
    return usages


def nvidia_usage(ptx: str, chip: str) -> list[Usage]:
    with tempfile.TemporaryDirectory() as folder:
        text, binary = Path(folder, "kernels.ptx"), Path(folder, "kernels.cubin")
        text.write_text(ptx)
        log = run(nvidia_file("nvidia-cuda-nvcc", "ptxas"), "-v", "-arch", chip, text, "-o", binary)
        listing = run(nvidia_file("nvidia-cuda-nvdisasm", "nvdisasm"), "--print-code", binary)
    usages = []
    for notes in log.split("Compiling entry function '")[1:]:
        name = notes.partition("'")[0]
        code = listing.partition(f"\n.text.{name}:")[2].partition("\n//-----")[0]
        memory = re.findall(r"(\d+) bytes smem", notes)
        memory += re.findall(rf"workgroup memory at launch: {name} (\d+)", ptx)
        usage = Usage(
            name,
            registers=number(r"Used (\d+) registers", notes),
            spilled_bytes=number(r"(\d+) bytes stack frame", notes),
            workgroup_bytes=sum(map(int, memory)),
            matrix_instructions=len(re.findall(r"\b[HID]MMA\b", code)),
        )
        usages.append(usage)
    return usages


def usage_of(source: str, target: str) -> list[Usage]:
    text = rt.Context(target=target, matrix_units="all").dump(source, "asm")
    backend, chip = target.split(":")
    return nvidia_usage(text, chip) if backend == "cuda" else amd_usage(text)


def combined(usages: list[Usage]) -> Usage:
    """Of several kernels, the most that any needs, and all the matrix instructions."""
    return Usage(
        "",
        max(usage.registers for usage in usages),
        max(usage.spilled_bytes for usage in usages),
        max(usage.workgroup_bytes for usage in usages),
        sum(usage.matrix_instructions for usage in usages),
    )


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("-k", default="", metavar="REGEX", help="only the rows that match")
    parser.add_argument("--targets", nargs="+", default=TARGETS)
    parser.add_argument("--each", action="store_true", help="list a row's kernels one by one")
    arguments = parser.parse_args()

    print("| Kernel |", " | ".join(target.split(":")[1] for target in arguments.targets), "|")
    print("|---" * (1 + len(arguments.targets)) + "|")
    spills = False
    for row in LARGE:
        if not re.search(arguments.k, row.name):
            continue
        cells = []
        for target in arguments.targets:
            usages = usage_of(row.source(), target)
            spills |= combined(usages).spilled_bytes > 0
            each = "<br>".join(f"{usage.kernel}: {usage}" for usage in usages)
            cells.append(each if arguments.each else str(combined(usages)))
        print(f"| {row.name} |", " | ".join(cells), "|", flush=True)
    return 1 if spills else 0


if __name__ == "__main__":
    sys.exit(main())
