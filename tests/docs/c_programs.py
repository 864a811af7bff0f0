"""Makes a whole program of a fragment of C or C++."""

import re

from pages import ROOT

STANDARD_HEADERS = ["assert.h", "math.h", "stdio.h", "stdlib.h", "string.h"]

CHECK = """
static void check(rt_error *error) {
  if (error) {
    fprintf(stderr, "%s\\n", rt_error_message(error));
    exit(1);
  }
}
"""

C_VARIABLES = """
rt_context *context;
rt_options *options;
rt_module *module;
const rt_function *function;
check(rt_context_create(NULL, &context));
check(rt_options_create(&options));
check(rt_compile(context, source, strlen(source), NULL, &module));
check(rt_module_find(module, "main", &function));
float x_data[] = {1, 2, 3, 4, 5, 6, 7, 8};
RT_MEMREF(float, 2) x = {x_data, x_data, 0, {2, 4}, {4, 1}};
rt_value args[] = {rt_memref_value(RT_F32, 2, &x)}, result = {0};
"""

# The test GPUs end a process that leaks, so what the fragment has not shadowed is freed.
C_CLEANUP = """
rt_value_release(&result);
rt_options_destroy(options);
rt_module_destroy(module);
rt_context_destroy(context);
"""

STARTS_A_DEFINITION = re.compile(
    r"#|(static|typedef|template|class|using) |struct \w+ .*\{|\w[\w:<> ]*[ *&]\w+\([^;=\[]*[{,]$"
)


def is_whole(code):
    return re.search(r"^int main\(", code, re.MULTILINE) is not None


def split_off_definitions(code):
    """Gives the lines that must be outside of a function, and the others."""
    definitions, statements = [], []
    depth, is_definition = 0, False
    for line in code.splitlines():
        is_definition = is_definition or (depth == 0 and STARTS_A_DEFINITION.match(line))
        (definitions if is_definition else statements).append(line)
        bare = re.sub(r'"(\\.|[^"])*"|/\*.*?\*/|//.*', "", line).strip()
        depth += bare.count("{") - bare.count("}")
        if depth == 0 and (bare.startswith("#") or bare.endswith((";", "}"))):
            is_definition = False
    return "\n".join(definitions), "\n".join(statements)


def c_string(text):
    return '"' + text.replace("\\", "\\\\").replace('"', '\\"').replace("\n", "\\n") + '"'


def whole_program(code, language, source):
    if is_whole(code):
        return code
    is_c = language == "c"
    ours = sorted((ROOT / "include/runtime").glob("*.h" if is_c else "*.h*"))
    headers = [f"runtime/{path.name}" for path in ours] + STANDARD_HEADERS
    definitions, statements = split_off_definitions(code)
    return "\n".join(
        [
            *(f"#include <{header}>" for header in headers),
            "" if re.search(r"void check\(", definitions) else CHECK,
            definitions,
            f"int main(void) {{ const char *source = {c_string(source)};",
            C_VARIABLES if is_c else "",
            f"{{\n{statements}\n}}",
            C_CLEANUP if is_c else "",
            "}\n",
        ]
    )
