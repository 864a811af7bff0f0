"""Each public interface as a set of facts, one a line. A fact that is recorded stays true."""

import hashlib
import os
import re
from pathlib import Path

import libruntime as rt
from declarations import c_facts, namespace_facts, output_of, wrapper_facts
from python_names import python_facts

HERE = Path(__file__).resolve().parent
ROOT = HERE.parents[1]
BUILD = Path(os.environ.get("RT_BUILD_DIR", ROOT / "build")).resolve()
LIBRARY = BUILD / "lib" / "libruntime.so"


def exports(library=LIBRARY):
    names = output_of("nm", "--dynamic", "--defined-only", "-j", library).split()
    soname = re.search(r"SONAME +(\S+)", output_of("objdump", "--private-headers", library))[1]
    return {f"soname {soname}", *(f"export {name}" for name in names)}


def c_headers(include=ROOT / "include"):
    return c_facts(include)


def cpp_wrapper():
    return wrapper_facts(ROOT / "include")


def generated_code(sources=ROOT / "src"):
    imports = output_of(BUILD / "tests" / "compat" / "list_imports").splitlines()
    headers = [
        file
        for file in sorted(sources.glob("artifact/*.h"))
        if "namespace rt::abi" in file.read_text()
    ]
    return namespace_facts(headers, "rt::abi", sources) | set(imports)


def options():
    return {f"option {row.key}: {row.phase}, {row.type}" for row in rt.options()}


def python():
    return python_facts(rt)


def flags_in(help_text):
    """The flags that start the lines of a table of options."""
    rows = re.findall(r"(?m)^ {1,6}((?:--?[\w-]+(?:, ?)?)+)", help_text)
    return {flag for row in rows for flag in re.findall(r"--?[\w-]+", row)}


def command_line():
    program = BUILD / "bin" / "rt"
    overview = output_of(program, "--help")
    facts = {f"rt {flag}" for flag in flags_in(overview)}
    commands = re.search(r"(?m)^Commands:\n((?: .*\n)+)", overview)[1]
    for command in re.findall(r"(?m)^ {1,6}(\w+)", commands):
        flags = flags_in(output_of(program, command, "--help"))
        facts |= {f"rt {command}", *(f"rt {command} {flag}" for flag in flags)}

    (header,) = (ROOT / "tools" / "rt").rglob("failure.h")
    statuses = re.search(r"enum class Exit \{(.*?)\}", header.read_text(), re.DOTALL)[1]
    return facts | {f"exit {name}: {n}" for name, n in re.findall(r"(\w+) = (\d+)", statuses)}


def stored_modules():
    """So that nobody mends a broken promise by compiling the files again."""
    files = (HERE / "stored").glob("*/*.rtm")
    return {
        f"{file.parent.name}/{file.name}: {hashlib.sha256(file.read_bytes()).hexdigest()}"
        for file in files
    }


SURFACES = {
    surface.__name__: surface
    for surface in [
        exports,
        c_headers,
        cpp_wrapper,
        generated_code,
        options,
        python,
        command_line,
        stored_modules,
    ]
}


def record_of(name):
    return HERE / "interface" / f"{name}.txt"


def recorded(name):
    return set(record_of(name).read_text().splitlines()) if record_of(name).exists() else set()


def broken(name, facts):
    """The recorded facts that are no longer true."""
    return sorted(recorded(name) - facts)


def unrecorded(name, facts):
    return sorted(facts - recorded(name))
