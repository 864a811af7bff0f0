"""What compiling costs, in time and memory, beside IREE and stock MLIR."""

import statistics
import subprocess
import tempfile
import time
from collections.abc import Callable, Iterable, Iterator, Mapping
from contextlib import suppress
from dataclasses import dataclass
from functools import partial
from pathlib import Path

from compile_costs.chains import KINDS, chain, small_function
from compile_costs.memory import peak_bytes
from harness.contest import Folders
from harness.model_files import MODELS, ModelFiles
from harness.tables import markdown
from harness.verdicts import MANY_MODULES, duration
from rows import ROWS

import libruntime as rt

KERNELS = ("matmul 1024x1024x1024", "conv 3x3 64 to 64, 56x56 NCHW", "softmax 1024x64")
SMALL_FUNCTIONS = 300
CHAIN_LAYERS = {"MLP": 20, "conv": 10, "transformer": 4}
WIDTH = 64
MEGABYTE = 10**6


@dataclass(frozen=True)
class Comparison:
    what: str
    ours: float
    other: float
    other_name: str
    unit: Callable[[float], str] = duration

    def row(self) -> list[str]:
        cells = [self.what, self.unit(self.ours), self.other_name, self.unit(self.other)]
        return [*cells, f"{self.other / self.ours:.2f}"]


def megabytes(size: float) -> str:
    return f"{size / MEGABYTE:.0f} MB"


def seconds_of(work: Callable[[], object], repeats: int = 1) -> float:
    def once() -> float:
        start = time.perf_counter()
        work()
        return time.perf_counter() - start

    return min(once() for _ in range(repeats))


def compile_cold(source: str | Path) -> None:
    """With a new worker, as iree-compile is a new process."""
    rt.Context(cache=False).compile(source)


def beside_iree(sources: Mapping[str, str | Path], repeats: int) -> Iterator[Comparison]:
    """IREE gets the quicker of its two ways. A source that it cannot compile is left out."""
    from peers.iree_cpu import TILINGS, compile_with_iree

    for what, source in sources.items():
        theirs = []
        for tiling in TILINGS:
            with tempfile.TemporaryDirectory() as folder, suppress(RuntimeError):
                way = partial(compile_with_iree, source, tiling, Path(folder, "out"))
                theirs.append(seconds_of(way, repeats))
        if theirs:
            ours = seconds_of(partial(compile_cold, source), repeats)
            yield Comparison(what, ours, min(theirs), "IREE")
        else:
            print(f"IREE cannot compile {what}", flush=True)


def kernel_source(name: str) -> str:
    return next(row for row in ROWS if row.name == name).source(tensors_only=True)


def beside_stock(build: Path) -> Comparison:
    """Medians, in turns, of two processes that are both warm."""
    context = rt.Context(cache=False, opt_level=0)
    ours, theirs = [], []
    pipe = subprocess.PIPE
    with subprocess.Popen([build / "bin/bench-stock-compile"], stdin=pipe, stdout=pipe) as stock:
        assert stock.stdin is not None
        assert stock.stdout is not None
        for first in range(0, SMALL_FUNCTIONS, 10):
            sources = [small_function(number) for number in range(first, first + 10)]
            ours += [seconds_of(partial(context.compile, source)) for source in sources]
            stock.stdin.write("".join(f"{source}\n" for source in sources).encode())
            stock.stdin.flush()
            theirs += [float(stock.stdout.readline()) for _ in sources]
    what = "a small function at `opt_level=0`"
    return Comparison(what, statistics.median(ours), statistics.median(theirs), "stock MLIR at O0")


def cache_hit(source: str) -> Comparison:
    with tempfile.TemporaryDirectory() as folder:
        context = rt.Context(cache_dir=folder)
        hit = seconds_of(partial(context.compile, source), 20)
        miss = seconds_of(partial(context.compile, source, cache=False), 5)
    return Comparison("a cache hit", hit, miss, "a compile in a warm worker")


def scaling() -> Iterator[Comparison]:
    """Distinct layers grow wider, so the short time is the mean over the long chain's ten parts.

    The ten are timed as one, in turns with the long chain, so that both meet the same noise.
    """
    context = rt.Context(cache=False)

    def seconds_of_all(sources: list[str]) -> float:
        return seconds_of(lambda: [context.compile(source) for source in sources])

    for kind in KINDS:
        layers = CHAIN_LAYERS[kind]
        for distinct in (False, True):
            widths = [WIDTH + part * layers * distinct for part in range(10)]
            parts = [chain(kind, layers, distinct, width) for width in widths]
            whole = [chain(kind, 10 * layers, distinct, WIDTH)]
            turns = [(seconds_of_all(parts), seconds_of_all(whole)) for _ in range(3)]
            short, long = map(min, zip(*turns, strict=True))
            what = f"{layers} {'distinct' if distinct else 'equal'} {kind} layers"
            yield Comparison(what, short / 10, long, "ten times as many")


def peaks(name: str, file: Path, weights: int) -> Iterator[Comparison]:
    limit = 3 * weights + 500 * MEGABYTE
    for way in ("path", "bytes"):
        what = f"peak memory, {name}, from {'a path' if way == 'path' else way}"
        yield Comparison(what, peak_bytes(way, file), limit, "3 x weights + 500 MB", megabytes)


def peaks_of_text() -> Iterator[Comparison]:
    with tempfile.TemporaryDirectory() as folder:
        file = Path(folder, "mlp.mlir")
        file.write_text(chain("MLP", 33, width=2048))
        yield from peaks("MLP as text", file, file.stat().st_size // 2)


def hardest(comparisons: Iterable[Comparison]) -> Comparison:
    return min(comparisons, key=lambda one: one.other / one.ours)


def findings(build: Path, folders: Folders) -> tuple[dict[str, float], str]:
    """The figures that the goals are held against, from the worst rows, and a table."""
    files = {name: ModelFiles(key, folders.models).linalg() for name, key in MODELS.items()}
    kernels = list(beside_iree({name: kernel_source(name) for name in KERNELS}, 3))
    models = list(beside_iree(files, 3))
    small = beside_stock(build)
    hit = cache_hit(kernel_source(KERNELS[0]))
    many = Comparison("10,000 modules", peak_bytes("modules", 10_000), 10**9, "1 GB", megabytes)
    table = [*kernels, *models, small, hit, *scaling(), many, *peaks_of_text()]
    table += peaks("GPT-2 as bytecode", files["GPT-2"], files["GPT-2"].stat().st_size)

    kernel, model = hardest(kernels), hardest(models)
    figures = {
        "kernel compile": kernel.ours,
        "kernel compile, IREE": kernel.other,
        "model compile": model.ours,
        "model compile, IREE": model.other,
        "small compile": small.ours,
        "small compile, stock": small.other,
        "cache hit": hit.ours,
        "cache miss": hit.other,
        MANY_MODULES: many.ours,
    }
    header = ["Compiling", "Ours", "Beside", "", "Ratio"]
    return figures, markdown(header, "lrlrr", (comparison.row() for comparison in table))
