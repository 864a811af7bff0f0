"""Runs the code that the manual and `rt --help` show. pages.py lists the marks."""

import re
import traceback
from pathlib import Path

import pytest
from pages import PAGES, blocks_of
from reader import Reader, shell

pytestmark = pytest.mark.usefixtures("readers_folder")


def failures_of(page):
    reader, failures = Reader(), []
    for block in blocks_of(page):
        try:
            reader.follow(block)
        except AssertionError as error:
            failures.append(f"{block}: {error or 'an assertion fails'}")
        except Exception:
            failures.append(f"{block}: {traceback.format_exc(limit=-3)}")
    return failures


@pytest.mark.parametrize("page", [page for page in PAGES if blocks_of(page)], ids=lambda p: p.stem)
def test_page(page):
    if failures := failures_of(page):
        pytest.fail("\n\n".join(failures), pytrace=False)


def test_examples_in_the_help():
    commands = re.findall(
        r"^  (\w+)", shell("rt --help").split("Commands:")[1].split("\n\n")[0], re.M
    )
    assert {"run", "devices"} <= set(commands)
    shell("rt compile model.mlir -o model.rtm")
    for command in ["", *commands]:
        examples = shell(f"rt {command} --help").split("Examples:\n")[1].split("\n\n")[0]
        for line in examples.splitlines():
            shell(line.strip().split("   ")[0])


@pytest.mark.parametrize(
    "text",
    [
        "```python\nprint(1 + 1)  # 3\n```",
        "<!-- then: assert y == 3 -->\n```python\ny = 2\n```",
        "```sh\nrt run absent.mlir\ntrue\n```",
        "```sh\nmake absent\n```",
        "```console\n$ rt run model.mlir zeros:1x4\n[[1. ...]]\n```",
        "```sh\necho 1\n```\n\n<!-- output -->\n```text\n2\n```",
        '```c\ncheck(rt_module_find(module, "absent", &function));\n```',
        "<!-- compiled only: why -->\n```c\nrt_absent();\n```",
        "```mlir\nfunc.func @f() { absent }\n```",
        "<!-- from: Makefile -->\n```make\nabsent:\n```",
        "```rust\nfn main() {}\n```",
    ],
)
def test_a_wrong_block_is_noticed(text):
    Path("page.md").write_text(text + "\n")
    assert len(failures_of(Path("page.md"))) == 1
