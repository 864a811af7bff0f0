"""The project's goals for speed, each against what was measured."""

import statistics
from collections.abc import Iterator
from dataclasses import dataclass

from peers import CONTESTANTS

from .model_files import MODELS
from .results import Measured, Results

LARGE_MATMUL = "matmul 1024x1024x1024"
MODEL_GOALS = {"torch": 1.0, "inductor": 1.0, "iree": 1.0, "onnxruntime": 0.9}
# What is compared, our figure, the other's, and how many times larger the other must be.
RATIO_GOALS = (
    ("A checked C call against `invokePacked`", "checked call", "invokePacked", 10),
    ("A Python call against `torch.add`", "Python call", "torch.add", 1),
    ("Compiling a kernel against IREE", "kernel compile", "kernel compile, IREE", 3),
    ("Compiling a model against IREE", "model compile", "model compile, IREE", 3),
    ("Compiling at `opt_level=0` against stock", "small compile", "small compile, stock", 1),
    ("A cache hit against a kernel's compile", "cache hit", "cache miss", 20),
)
MANY_MODULES = "bytes for 10,000 modules"


@dataclass(frozen=True)
class Verdict:
    figure: str
    value: float
    goal: float
    """The least that is good enough."""
    remark: str = ""

    @property
    def met(self) -> bool:
        return self.value >= self.goal


def speeds(cases: list[Measured], of: str, against: str | None) -> dict[str, float]:
    return {case.name: speed for case in cases if (speed := case.speed(of, against)) is not None}


def mean_of(by_row: dict[str, float]) -> float:
    return statistics.geometric_mean(by_row.values()) if all(by_row.values()) else 0


def _mean(figure: str, by_row: dict[str, float], goal: float) -> Iterator[Verdict]:
    if by_row:
        worst = min(by_row, key=by_row.__getitem__)
        remark = f"{len(by_row)} rows; the least is {by_row[worst]:.2f}, {worst}"
        yield Verdict(figure, mean_of(by_row), goal, remark)


def _of_kernels(kernels: list[Measured], peak: float | None) -> Iterator[Verdict]:
    if by_row := speeds(kernels, "ours", None):
        mean, worst = mean_of(by_row), min(by_row.values())
        yield Verdict("Kernels against the fastest peer, mean", mean, 1.1, f"{len(by_row)} rows")
        slow = [name for name in sorted(by_row, key=by_row.__getitem__) if by_row[name] < 0.75]
        remark = min(by_row, key=by_row.__getitem__) + f"; {len(slow)} rows miss" * (len(slow) > 1)
        yield Verdict("Kernels against the fastest peer, worst row", worst, 0.75, remark)
    for case in kernels:
        if case.name == LARGE_MATMUL and peak and "ours" in case.seconds:
            share = case.flops / case.seconds["ours"] / peak
            yield Verdict("Large matmul against the FMA peak", share, 0.8)
    yield from _mean(
        "Dynamic against static shapes, mean", speeds(kernels, "dynamic", "ours"), 0.85
    )
    yield from _mean("On AVX2 against PyTorch, mean", speeds(kernels, "avx2", "torch-avx2"), 0.9)


def _of_models(models: list[Measured]) -> Iterator[Verdict]:
    for peer, goal in MODEL_GOALS.items():
        if by_model := speeds(models, "ours", peer):
            worst = min(by_model, key=by_model.__getitem__)
            figure = f"Models against {CONTESTANTS[peer].label}, worst"
            yield Verdict(figure, by_model[worst], goal, f"{worst}, of {len(by_model)}")


def verdicts(results: Results) -> Iterator[tuple[int | None, Verdict]]:
    """Each with its number of threads, if it has one. What was not measured has no verdict."""
    for threads in sorted({case.threads for case in results.cases}):
        cases = [case for case in results.cases if case.threads == threads]
        peak = results.peaks.get(str(threads), {}).get("flops")
        for verdict in (
            *_of_kernels([case for case in cases if case.name not in MODELS], peak),
            *_of_models([case for case in cases if case.name in MODELS]),
        ):
            yield threads, verdict
    figures = results.figures
    for figure, ours, theirs, goal in RATIO_GOALS:
        if ours in figures and theirs in figures:
            remark = f"{duration(figures[ours])} against {duration(figures[theirs])}"
            yield None, Verdict(figure, figures[theirs] / figures[ours], goal, remark)
    if "sparse speed" in figures:
        remark = f"{figures['sparse speed, validated once']:.2f} if validated once"
        figure = "Sparse kernels against SciPy and PyTorch, mean"
        yield None, Verdict(figure, figures["sparse speed"], 1, remark)
    for cost in ("time", "time in longer rows", "memory"):
        if growth := figures.get(f"sparse growth of {cost}"):
            figure = f"With ten times the entries, 12 against the growth of {cost}, worst"
            yield None, Verdict(figure, 12 / growth, 1, f"{growth:.1f} times")
    if MANY_MODULES in figures:
        remark = f"{figures[MANY_MODULES] / 1e6:.0f} MB"
        yield None, Verdict("1 GB against 10,000 modules", 1e9 / figures[MANY_MODULES], 1, remark)


def duration(seconds: float) -> str:
    for unit, size in (("s", 1), ("ms", 1e-3), ("µs", 1e-6)):
        if seconds >= size * 0.9995:
            return f"{seconds / size:.3g} {unit}"
    return f"{seconds * 1e9:.3g} ns"
