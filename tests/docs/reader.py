"""Does what a reader of a page would: runs its blocks in order, in the current folder."""

import contextlib
import io
import os
import re
import subprocess
from pathlib import Path

import c_programs
import numpy as np
from pages import ROOT, matches

import libruntime

COMPILERS = {"c": "cc -std=c11", "cpp": "c++ -std=c++17"}


def shell(command, check=True):
    """Gives what a terminal would show."""
    done = subprocess.run(
        ["bash", "-e", "-o", "pipefail", "-c", command],
        stdin=subprocess.DEVNULL,
        stdout=subprocess.PIPE,
        stderr=subprocess.STDOUT,
        timeout=300,
        check=False,
    )
    printed = done.stdout.decode(errors="replace")
    assert not check or done.returncode == 0, f"{command}\nexits with {done.returncode}:\n{printed}"
    return printed


def require_output(shown, printed):
    assert matches(shown, printed), f"the page shows:\n{shown}\nbut this is printed:\n{printed}"


def require_excerpt(code, path):
    lines = iter(line.strip() for line in (ROOT / path).read_text(encoding="utf-8").splitlines())
    for line in map(str.strip, code.splitlines()):
        assert line in ("", "...") or line in lines, f"{path} lacks, in its place: {line}"


def require_make_targets(line):
    known = re.findall(r"^([\w-]+):", (ROOT / "Makefile").read_text(), re.MULTILINE)
    for word in re.sub(r"""#.*|\w+=("[^"]*"|'[^']*'|\S*)|\bsudo\b|&&""", "", line).split():
        assert word in ("make", *known), f"the Makefile has no target {word!r}"


class Reader:
    def __init__(self):
        self.source = Path("model.mlir").read_text()
        self.variables = {
            "__name__": "__main__",
            "np": np,
            "rt": libruntime,
            "Path": Path,
            "source": self.source,
            "x": np.load("x.npy"),
        }
        self.printed = None

    def follow(self, block):
        if "output" in block.marks:
            assert self.printed is not None, "the block before it was not run"
            return require_output(block.code, self.printed)
        self.printed = None
        if name := block.marks.get("file"):
            Path(name).parent.mkdir(parents=True, exist_ok=True)
            Path(name).write_text(block.with_hidden_code().strip("\n") + "\n", encoding="utf-8")
        if path := block.marks.get("from"):
            return require_excerpt(block.code, path)
        if "not run" in block.marks or block.language == "text":
            return None
        if name and block.language != "mlir":
            return None
        run = getattr(self, f"run_{block.language}", None)
        assert run, f"a block of {block.language!r} needs the mark 'file', 'from' or 'not run'"
        self.printed = run(block)
        return None

    def run_mlir(self, block):
        code = block.with_hidden_code()
        if "func.func" not in code and "transform." in code:
            libruntime.compile(self.source, schedule=code, load=False)
        else:
            libruntime.compile(code, load=False)

    def run_python(self, block):
        with contextlib.redirect_stdout(io.StringIO()) as stream:
            for code, line in [(block.marks.get("given", ""), 1), (block.code, block.line)]:
                exec(compile("\n" * (line - 1) + code, block.page, "exec"), self.variables)
        exec(block.marks.get("then", ""), self.variables)
        shown = re.findall(r"^\s*print\(.*\)  +# (.*)$", block.code, re.MULTILINE)
        lines = iter(stream.getvalue().splitlines())
        for expected in shown:
            found = any(matches(expected, line) for line in lines)
            assert found, f"the page shows {expected}, but this is printed:\n{stream.getvalue()}"
        return stream.getvalue()

    def run_c(self, block):
        file = Path(f"snippet.{block.language}")
        program = c_programs.whole_program(block.with_hidden_code(), block.language, self.source)
        file.write_text(program, encoding="utf-8")
        build = f"{COMPILERS[block.language]} -Wall -Werror -Wno-unused {file}"
        if "compiled only" in block.marks:
            shell(f"{build} -fsyntax-only")
            return None
        shell(f"{build} -o snippet -lruntime -lm -pthread")
        return shell(os.path.abspath("snippet"))

    run_cpp = run_c

    def run_sh(self, block):
        """`make` would run the tests that run this, so only its targets are checked."""
        lines = []
        for line in block.with_hidden_code().splitlines():
            if re.match(r"(sudo )?make\b", line):
                require_make_targets(line)
            else:
                lines.append(line)
        return shell("\n".join(lines))

    def run_console(self, block):
        """A command may fail, since its message is shown. `cat FILE` makes a file that is new."""
        shell(block.marks.get("given", ""))
        for entry in re.split(r"^\$ ", block.code, flags=re.MULTILINE)[1:]:
            command, _, shown = entry.replace("\\\n", "").partition("\n")
            if (file := re.fullmatch(r"cat (\S+)", command)) and not Path(file[1]).exists():
                Path(file[1]).write_text(shown, encoding="utf-8")
            require_output(shown, shell(command, check=not shown.strip()))
        shell(block.marks.get("then", ""))
