"""What the manual points at exists: pages, headings, files and names."""

import re
from collections import Counter

import pytest
from pages import MANUAL, PAGES, ROOT, prose_of

ALL_PAGES = [*PAGES, *sorted((ROOT / "examples").glob("**/README.md"))]
each_page = pytest.mark.parametrize("page", ALL_PAGES, ids=lambda p: str(p.relative_to(ROOT)))


def links_of(page):
    return re.findall(r"\]\(([^)\s]+)\)", re.sub(r"`[^`\n]*`", "", prose_of(page)))


def anchors_of(page):
    """As GitHub makes them."""
    anchors, seen = set(), Counter()
    for heading in re.findall(r"^#+ (.*)$", prose_of(page), re.MULTILINE):
        anchor = re.sub(r"[^\w\- ]", "", heading.lower()).replace(" ", "-")
        anchors.add(f"{anchor}-{seen[anchor]}" if seen[anchor] else anchor)
        seen[anchor] += 1
    return anchors


@each_page
def test_links(page):
    broken = []
    for link in links_of(page):
        path, _, anchor = link.partition("#")
        target = page.parent / path if path else page
        if "://" in link:
            continue
        if not target.exists() or (anchor and anchor not in anchors_of(target)):
            broken.append(link)
    assert not broken


@each_page
def test_paths_in_the_checkout(page):
    folders = (
        "backends|benchmarks|bindings_c|bindings_python|cmake|examples|include|src|tests|tools"
    )
    paths = re.findall(rf"`((?:{folders})/[\w./-]*)`", prose_of(page))
    assert not [path for path in paths if not (ROOT / path).exists()]


@each_page
def test_names_of_the_c_api(page):
    files = [*(ROOT / "include/runtime").iterdir(), *(ROOT / "src/artifact").glob("*.h")]
    declared = set(re.findall(r"\w+", "".join(file.read_text() for file in files)))
    names = re.findall(r"`(rt_\w*[a-z]|RT_(?:ERROR|PARAMETER|VALUE|LEVEL)_\w+)[`(]", prose_of(page))
    assert not set(names) - declared


def test_the_readme_lists_every_page():
    listed = {ROOT / link for link in links_of(ROOT / "README.md")}
    assert not set(MANUAL) - listed
