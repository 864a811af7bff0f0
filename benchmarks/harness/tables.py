"""The results as text: for the terminal while a run goes on, and as Markdown."""

from collections.abc import Iterable, Sequence

from peers import CONTESTANTS, OUR_OWN, RIVALS

from .model_files import MODELS
from .results import Measured, Results
from .verdicts import MODEL_GOALS, duration, verdicts

NAME_WIDTH = 58
RATIOS = {"dynamic": ("dynamic", "ours"), "avx2": ("avx2", "torch-avx2")}


def threads_text(threads: int) -> str:
    return f"{threads} thread{'s' * (threads > 1)}"


def ratio(speed: float | None) -> str:
    return "" if speed is None else f"{speed:.2f}" if speed < 100 else f"{speed:.0f}"


def our_time(case: Measured) -> str:
    return duration(case.seconds["ours"]) if "ours" in case.seconds else "fails"


def our_rate(case: Measured) -> str:
    if "ours" not in case.seconds or not case.bytes:
        return ""
    work, unit = (case.flops, "GFLOP/s") if case.flops else (case.bytes, "GB/s")
    return f"{work / case.seconds['ours'] / 1e9:.0f} {unit}"


def heading(threads: int) -> str:
    columns = "".join(f"{name[:8]:>9}" for name in (*RIVALS, *RATIOS))
    title = f"{threads_text(threads)}; our speed against each"
    return f"\n{title:<{NAME_WIDTH}}{'time':>9}{'':>13}{'fastest':>9}{columns}"


def line(case: Measured) -> str:
    pairs = [("ours", None), *(("ours", name) for name in RIVALS), *RATIOS.values()]
    speeds = "".join(f"{ratio(case.speed(*pair)):>9}" for pair in pairs)
    text = f"{case.name:<{NAME_WIDTH}}{our_time(case):>9}{our_rate(case):>13}{speeds}".rstrip()
    return text + "".join(
        f"\n    {'FAILED, ' * (name in OUR_OWN)}{name}: {why}"
        for name, why in case.problems.items()
    )


def markdown(header: Sequence[str], alignments: str, rows: Iterable[Sequence[str]]) -> str:
    """`alignments` has an l or an r for each column."""
    rule = ["---:" if side == "r" else "---" for side in alignments]
    return "\n".join(f"| {' | '.join(cells)} |" for cells in (header, rule, *rows))


def machine_text(results: Results) -> str:
    peaks = "; ".join(
        f"{peak['flops'] / 1e9:.0f} GFLOP/s and {peak['bytes'] / 1e9:.0f} GB/s "
        f"with {threads_text(int(threads))}"
        for threads, peak in results.peaks.items()
    )
    versions = ", ".join(
        f"{CONTESTANTS[name].label} {results.versions[name]}"
        for name in RIVALS
        if name in results.versions and name != "inductor"
    )
    text = f"Measured on {results.machine}." + f" Peers: {versions}." * bool(versions)
    return text + f"\nIts peaks, in f32 FMAs and in reads from memory: {peaks}." * bool(peaks)


def verdict_table(results: Results) -> str:
    rows = (
        [
            v.figure,
            str(threads or ""),
            ratio(v.value),
            f"{v.goal:g}",
            "yes" if v.met else "**no**",
            v.remark,
        ]
        for threads, v in verdicts(results)
    )
    return markdown(["Speed", "Threads", "Ratio", "Goal", "Met", ""], "lrrrll", rows)


def kernel_table(results: Results) -> str:
    """One line for each row. Its time, rate and last two ratios are for the fewest threads."""
    by_name: dict[str, dict[int, Measured]] = {}
    for case in results.cases:
        if case.name not in MODELS:
            by_name.setdefault(case.name, {})[case.threads] = case
    counts = sorted({threads for cases in by_name.values() for threads in cases})

    def against_fastest(case: Measured | None) -> list[str]:
        peer = case.fastest_rival() if case else None
        return [ratio(case.speed()), CONTESTANTS[peer].label] if case and peer else ["", ""]

    def cells(cases: dict[int, Measured]) -> list[str]:
        first = cases[min(cases)]
        speeds = [cell for threads in counts for cell in against_fastest(cases.get(threads))]
        others = [ratio(first.speed(*pair)) for pair in RATIOS.values()]
        return [first.name, our_time(first), our_rate(first), *speeds, *others]

    titles = [title for threads in counts for title in (threads_text(threads), "against")]
    header = ["Row", "Time", "Rate", *titles, "Dynamic", "AVX2"]
    return markdown(header, f"lrr{'rl' * len(counts)}rr", map(cells, by_name.values()))


def gaps_text(results: Results) -> str:
    """Where a ratio is against fewer than all peers."""
    lines = []
    for name in RIVALS:
        cases = [c for c in results.cases if CONTESTANTS[name].runs_models or c.name not in MODELS]
        failed = dict.fromkeys(case.name for case in cases if name in case.problems)
        untimed = {c.name for c in cases} - {c.name for c in cases if name in c.seconds} - {*failed}
        label = CONTESTANTS[name].label
        if failed:
            lines.append(f"- {label} gives no right result for: {'; '.join(failed)}.")
        if untimed:
            lines.append(f"- {label} was not run on {len(untimed)} of the rows.")
    return "\n".join(lines)


def model_table(results: Results) -> str:
    rows = (
        [case.name, str(case.threads), our_time(case)]
        + [ratio(case.speed("ours", peer)) or "no result" for peer in MODEL_GOALS]
        for name in MODELS
        for case in results.cases
        if case.name == name
    )
    header = ["Model", "Threads", "Time", *(CONTESTANTS[peer].label for peer in MODEL_GOALS)]
    return markdown(header, "lrr" + "r" * len(MODEL_GOALS), rows)
