"""Each public interface as a set of facts, one a line. A fact that is recorded stays true."""

import hashlib
import json
import os
import re
import subprocess
import tempfile
from pathlib import Path

import libruntime as rt
from declarations import c_facts, namespace_facts, output_of, wrapper_facts
from python_names import python_facts

HERE = Path(__file__).resolve().parent
ROOT = HERE.parents[1]
BUILD = Path(os.environ.get("RT_BUILD_DIR", ROOT / "build")).resolve()
LIBRARY = BUILD / "lib" / "libruntime.so"
PROGRAM = BUILD / "bin" / "rt"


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
    overview = output_of(PROGRAM, "--help")
    facts = {f"rt {flag}" for flag in flags_in(overview)}
    commands = re.search(r"(?m)^Commands:\n((?: .*\n)+)", overview)[1]
    for command in re.findall(r"(?m)^ {1,6}(\w+)", commands):
        flags = flags_in(output_of(PROGRAM, command, "--help"))
        facts |= {f"rt {command}", *(f"rt {command} {flag}" for flag in flags)}

    (header,) = (ROOT / "tools" / "rt").rglob("failure.h")
    statuses = re.search(r"enum class Exit \{(.*?)\}", header.read_text(), re.DOTALL)[1]
    return facts | {f"exit {name}: {n}" for name, n in re.findall(r"(\w+) = (\d+)", statuses)}


def keys_in(value, path):
    if isinstance(value, list):
        for element in value:
            yield from keys_in(element, f"{path}[]")
    elif isinstance(value, dict):
        for key, member in value.items():
            yield f"{path}.{key}"
            yield from keys_in(member, f"{path}.{key}")


def json_keys():
    model = ROOT / "examples" / "ship_model" / "model.mlir"
    samples = [
        ("--version", []),
        ("devices", []),
        ("info", [model]),
        ("compile", [model, "-o", "model.rtm"]),
        ("dump", [model, "--after", "parse"]),
        ("dump", [model, "--after", "parse", "-o", "model.mlir"]),
        ("run", [model, "ones", "--repeat", "1"]),
        ("run", [model, "ones", "-o", "shares.npy"]),
        ("run", ["absent.mlir"]),
        ("check", [model]),
        ("bench", [model, "--seconds", "0.01"]),
    ]
    facts = set()
    with tempfile.TemporaryDirectory() as folder:
        for command, words in samples:
            done = subprocess.run(
                [PROGRAM, "--json", command, *words], cwd=folder, capture_output=True
            )
            facts.update(keys_in(json.loads(done.stdout), command))
    return facts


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
        json_keys,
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
