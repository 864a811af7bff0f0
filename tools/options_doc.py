"""Rewrites the tables at the end of docs/options.md from the library's own table of options.

PYTHONPATH=build/python .venv/bin/python tools/options_doc.py docs/options.md
"""

import argparse
import re
from pathlib import Path

import libruntime as rt

MARKER = "<!-- tools/options_doc.py writes the rest of this page. -->\n"
HEADINGS = {"compile": "Compiling", "load": "Loading", "call": "Calling"}


def table_row(option: rt.Option) -> str:
    default = f"`{option.default}`" if option.default else ""
    meaning = re.sub(r"'([^']+)'(?!\w)", r"`\1`", option.help).replace("$", r"\$")
    return f"| `{option.key}` | {option.type} | {default} | {meaning} |\n"


def tables() -> str:
    text = ""
    for phase, heading in HEADINGS.items():
        text += f"\n## {heading}\n\n| Key | Type | Default | Meaning |\n|---|---|---|---|\n"
        text += "".join(table_row(option) for option in rt.options() if option.phase == phase)
    return text


def main() -> None:
    parser = argparse.ArgumentParser(description="Rewrites the tables of options in a page.")
    parser.add_argument("page", type=Path)
    page: Path = parser.parse_args().page
    prose, marker, _ = page.read_text(encoding="utf-8").partition(MARKER)
    if not marker:
        parser.error(f"{page} lacks the line {MARKER.strip()}")
    page.write_text(prose + MARKER + tables(), encoding="utf-8")


if __name__ == "__main__":
    main()
