import shutil
import subprocess
import sys
from pathlib import Path

import libruntime as rt

ROOT = Path(__file__).parents[2]


def test_the_page_is_current(tmp_path):
    page = ROOT / "docs/options.md"
    copy = Path(shutil.copy(page, tmp_path))
    subprocess.run([sys.executable, ROOT / "tools/options_doc.py", copy], check=True)
    assert page.read_text() == copy.read_text(), "run tools/options_doc.py docs/options.md"
    assert all(f"| `{option.key}` |" in page.read_text() for option in rt.options())
