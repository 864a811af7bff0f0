"""Reads the manual's pages: their fenced blocks, with the comments that say how to test each.

A page's blocks run in order, in one folder that starts with `model.mlir`, `model.onnx` (the same
function), `scale.mlir`, `tile.mlir`, `x.npy` and a link to `examples`. HTML comments just above a
fence mark it:

    file: NAME              save the block under that name for later ones
    given: CODE             hidden code before the block
    then: CODE              hidden code after it
    output                  a `text` block that holds what the block before it prints
    from: PATH              its lines are, in order, lines of a file that other tests run
    compiled only: REASON   C or C++ that is not run
    not run: REASON         it installs, downloads, or needs hardware

In output, `...` stands for any text.
"""

import re
import textwrap
from dataclasses import dataclass
from pathlib import Path

ROOT = Path(__file__).resolve().parents[2]
MANUAL = sorted((ROOT / "docs").glob("*.md"))
PAGES = [ROOT / "README.md", *MANUAL]

MARKS = {"file", "given", "then", "output", "from", "compiled only", "not run"}
COMMENT = r"<!--((?:(?!-->).)*)-->"
FENCE = r"^(?P<indent> *)```(?P<language>\S*)\n(?P<code>.*?)^(?P=indent)```$"


@dataclass
class Block:
    page: Path
    line: int
    language: str
    code: str
    marks: dict[str, str]

    def __str__(self):
        return f"{self.page}:{self.line}"

    def with_hidden_code(self):
        parts = [self.marks.get("given", ""), self.code, self.marks.get("then", "")]
        return "\n".join(parts) + "\n"


def read_marks(comments):
    marks = {}
    for comment in re.findall(COMMENT, comments, re.DOTALL):
        name, _, value = comment.strip().partition(":")
        assert name in MARKS, f"unknown mark {name!r}"
        assert value.strip() or name == "output", f"the mark {name!r} needs a value"
        first, _, rest = value.partition("\n")
        marks[name] = f"{marks.get(name, '')}\n{first.strip()}\n{textwrap.dedent(rest)}".strip()
    return marks


def blocks_of(page):
    text = page.read_text(encoding="utf-8")
    pattern = rf"(?P<comments>(?:{COMMENT}\s*?)*){FENCE}"
    return [
        Block(
            page,
            text.count("\n", 0, found.start("code")) + 1,
            found["language"],
            textwrap.dedent(found["code"]),
            read_marks(found["comments"]),
        )
        for found in re.finditer(pattern, text, re.DOTALL | re.MULTILINE)
    ]


def prose_of(page):
    """The page without its blocks and comments."""
    text = page.read_text(encoding="utf-8")
    return re.sub(f"{FENCE}|{COMMENT}", "", text, flags=re.DOTALL | re.MULTILINE)


def matches(shown, printed):
    def tidy(text):
        return "\n".join(line.rstrip() for line in text.strip("\n").splitlines())

    pattern = ".*".join(map(re.escape, tidy(shown).split("...")))
    return re.fullmatch(pattern, tidy(printed), re.DOTALL) is not None
