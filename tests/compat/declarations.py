"""What C and C++ headers declare, as facts: clang gives the names and types, and a program that is
generated from them prints the offsets and values."""

import json
import re
import subprocess
import tempfile
from pathlib import Path

C = ["clang-22", "-x", "c", "-std=c99"]
CPP = ["clang++-22", "-x", "c++", "-Wno-invalid-offsetof", "-std=c++20"]

# Only the library makes these, and gives them out by address, so they can grow at the end. So can any
# struct that starts with `struct_size`. The size of every other is fixed.
MAY_GROW = {"rt_parameter", "rt_option_info", "rt_profile_entry", "Services", "PolledFrame"}
# Constants that are only a matter of tuning.
MAY_CHANGE = {"kFullFuel"}


def output_of(*command, source=None):
    return subprocess.check_output(list(map(str, command)), input=source, text=True)


def including(headers):
    return "".join(f'#include "{header}"\n' for header in headers)


def syntax_trees(compiler, source, name_filter=None):
    dump = ["-fsyntax-only", "-Xclang", "-ast-dump=json"]
    dump += ["-Xclang", f"-ast-dump-filter={name_filter}"] if name_filter else []
    text = output_of(*compiler, *dump, "-", source=source)
    return [json.loads(tree) for tree in re.split(r"(?m)^(?=\{)", text) if tree]


def children(node, *kinds):
    return [child for child in node.get("inner", []) if not kinds or child.get("kind") in kinds]


def type_of(node):
    return re.sub(r" ?\((unnamed|anonymous)[^)]*\)", "", node["type"]["qualType"])


class Facts:
    """Gathers the facts of declarations. Each is a printf format and its arguments."""

    def __init__(self):
        self.formats = []

    def add(self, text, *numbers):
        self.formats.append((text, [f"(long long)({number})" for number in numbers]))

    def add_declaration(self, node):
        kind, name = node["kind"], node.get("name", "")
        if kind == "FunctionDecl":
            self.add(f"function {name}: {type_of(node)}")
        elif kind in ("TypedefDecl", "TypeAliasDecl"):
            self.add(f"type {name}: {type_of(node)}")
        elif kind == "EnumDecl":
            scope = f"{name}::" if "scopedEnumTag" in node else ""
            for constant in children(node, "EnumConstantDecl"):
                self.add(f"enum {scope}{constant['name']}: %lld", scope + constant["name"])
        elif kind in ("RecordDecl", "CXXRecordDecl") and name and node.get("completeDefinition"):
            self.add_fields(name, node)
            if name not in MAY_GROW and children(node, "FieldDecl")[0]["name"] != "struct_size":
                self.add(f"struct {name}: size %lld", f"sizeof(struct {name})")
        elif kind == "VarDecl" and re.search("char|string", type_of(node)):
            self.formats.append((f"constant {name}: %s", [f"&{name}[0]"]))
        elif kind == "VarDecl" and name not in MAY_CHANGE:
            self.add(f"constant {name}: %lld", name)

    def add_fields(self, struct, record, path=""):
        unnamed = None
        for child in children(record):
            if child["kind"] in ("RecordDecl", "CXXRecordDecl") and not child.get("name"):
                unnamed = child
            elif child["kind"] == "FieldDecl" and not child["name"].startswith("reserved"):
                field = path + child["name"]
                offset = f"__builtin_offsetof(struct {struct}, {field})"
                kind = type_of(child).split()[0] if unnamed else type_of(child)
                self.add(f"field {struct}.{field}: at %lld, {kind}", offset)
                if unnamed:
                    self.add_fields(struct, unnamed, f"{field}.")
                unnamed = None

    def evaluate(self, compiler, source):
        calls = "".join(
            f"printf({', '.join([json.dumps(text + chr(10)), *values])});\n"
            for text, values in self.formats
        )
        with tempfile.TemporaryDirectory() as folder:
            program = Path(folder, "facts")
            source += f"#include <stdio.h>\nint main(void) {{\n{calls}}}\n"
            output_of(*compiler, "-", "-o", program, source=source)
            return set(output_of(program).splitlines())


def is_public(node):
    names = [node.get("name", "")] + [c["name"] for c in children(node, "EnumConstantDecl")]
    return any(name.lower().startswith("rt_") for name in names)


def c_facts(include):
    """Of all the public C headers under the folder `include`."""
    compiler = [*C, f"-I{include}"]
    source = including(sorted(include.glob("runtime/*.h")))
    source += "struct rt_ranked_memref { RT_MEMREF(float, 2) of_rank_2; };\n"
    facts = Facts()
    for node in filter(is_public, children(syntax_trees(compiler, source)[0])):
        facts.add_declaration(node)
    macros = output_of(*compiler, "-E", "-dM", "-", source=source)
    names = re.findall(r"(?m)^#define (RT_\w+(?:\([^)]*\))?)", macros)
    for name in names:
        if "(" not in name and name != "RT_API":
            facts.add(f"constant {name}: %lld", name)
    return (
        facts.evaluate(compiler, source)
        | {f"macro {name}" for name in names}
        | {f"header {path.relative_to(include)}" for path in include.glob("runtime/*")}
    )


def namespace_facts(headers, namespace, include):
    """Of the plain structs, enums and constants in a C++ namespace."""
    compiler, source = [*CPP, f"-I{include}"], including(headers)
    facts = Facts()
    for tree in syntax_trees(compiler, source, namespace):
        for node in children(tree):
            facts.add_declaration(node)
    return facts.evaluate(compiler, source + f"using namespace {namespace};\n")


def public_names(scope, path):
    visible = scope.get("tagUsed") != "class"
    for node in children(scope):
        name = node.get("name")
        if node["kind"] == "AccessSpecDecl":
            visible = node["access"] == "public"
        elif visible and name and name != "detail" and not node.get("isImplicit"):
            yield f"name {path}::{name}"
            if node["kind"] == "CXXRecordDecl":
                yield from public_names(node, f"{path}::{name}")


def wrapper_facts(include):
    """The C++ wrapper is compiled into its users, so it has names to keep but no layout."""
    source = including(sorted(include.glob("runtime/*.hpp")))
    trees = syntax_trees([*CPP, "-std=c++17", f"-I{include}"], source, "libruntime")
    namespaces = [tree for tree in trees if tree["kind"] == "NamespaceDecl"]
    return {fact for tree in namespaces for fact in public_names(tree, "libruntime")}
