"""The README's chart: our speed against the fastest peer, for each row."""

from pathlib import Path

import matplotlib
from matplotlib.figure import Figure

from .model_files import MODELS
from .results import Measured, Results
from .tables import threads_text

COLOURS = ("#0072b2", "#e69f00", "#009e73", "#cc79a7")
TICKS = (0.25, 0.5, 0.75, 1, 1.5, 2, 4, 8)
LANE_HEIGHT = 0.55


def kind_of(case: Measured) -> str:
    if case.name in MODELS:
        return case.name
    word = case.name.split()[0]
    return {"layer": "layer norm", "affine": "affine loops", "matvec": "matmul"}.get(word, word)


def draw(results: Results, file: Path) -> None:
    """A line for each kind of row, and a dot for each row and number of threads."""
    speeds = [(case, speed) for case in results.cases if (speed := case.speed())]
    kinds = sorted(dict.fromkeys(kind_of(case) for case, _ in speeds), key=MODELS.__contains__)
    counts = sorted({case.threads for case, _ in speeds})
    figure = Figure(figsize=(8, 1.2 + 0.27 * len(kinds)), layout="constrained")
    axes = figure.subplots()
    for lane, threads in enumerate(counts):
        shift = ((lane + 0.5) / len(counts) - 0.5) * LANE_HEIGHT
        own = [(case, speed) for case, speed in speeds if case.threads == threads]
        places = [kinds.index(kind_of(case)) + shift for case, _ in own]
        style = {"color": COLOURS[lane % len(COLOURS)], "alpha": 0.75, "linewidths": 0, "s": 28}
        axes.scatter([speed for _, speed in own], places, label=threads_text(threads), **style)
    axes.axvline(1, color="black", linewidth=0.8)
    axes.set_xscale("log")
    low, high = axes.get_xlim()
    ticks = [tick for tick in TICKS if low <= tick <= high]
    axes.set_xticks(ticks, [f"{tick:g}" for tick in ticks])
    axes.minorticks_off()
    axes.set_yticks(range(len(kinds)), kinds)
    axes.set_ylim(len(kinds) - 0.5, -0.5)
    axes.grid(axis="y", color="#e8e8e8")
    axes.set_axisbelow(True)
    axes.spines[["top", "right"]].set_visible(False)
    axes.set_xlabel("libruntime's speed over that of each row's fastest peer")
    axes.set_title(results.machine, loc="left", fontsize=10)
    figure.legend(loc="outside upper right", ncols=len(counts), frameon=False)
    # The same results give the same file.
    with matplotlib.rc_context({"svg.fonttype": "none", "svg.hashsalt": "libruntime"}):
        figure.savefig(file, metadata={"Date": None})
