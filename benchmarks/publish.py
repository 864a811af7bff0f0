"""Rewrites the results in docs/performance.md, and their chart, from the JSON of run.py."""

import argparse
from pathlib import Path

from harness import chart, tables
from harness.model_files import MODELS
from harness.results import Results

DOCS = Path(__file__).resolve().parents[1] / "docs"
MARK = "<!-- benchmarks/publish.py writes the rest of this page. -->"
CHART = "performance.svg"


def results_text(results: Results) -> str:
    picture = f"![Speed against the fastest peer of each row]({CHART})"
    parts = ["## Results", tables.machine_text(results), picture, tables.verdict_table(results)]
    parts += filter(None, [tables.gaps_text(results)])
    if any(case.name in MODELS for case in results.cases):
        parts += ["### Models", tables.model_table(results)]
    parts += ["### Kernels", tables.kernel_table(results)]
    for name, table in results.tables.items():
        parts += [f"### {name.capitalize()}", table.strip()]
    return "\n\n".join(parts) + "\n"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("json", type=Path)
    parser.add_argument("--docs", type=Path, default=DOCS, help="the folder with the page")
    options = parser.parse_args()
    results, page = Results.read(options.json), options.docs / "performance.md"
    method, mark, _ = page.read_text(encoding="utf-8").partition(MARK)
    if not mark:
        parser.error(f"{page} lacks the line {MARK}")
    chart.draw(results, options.docs / CHART)
    page.write_text(f"{method}{MARK}\n\n{results_text(results)}", encoding="utf-8")


if __name__ == "__main__":
    main()
