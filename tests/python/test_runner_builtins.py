"""The built-in helpers print what mlir-runner prints with MLIR's own runner libraries."""

import re
import subprocess

import numpy as np
import pytest

import libruntime as rt

LOWERING = (
    "builtin.module(convert-vector-to-scf,expand-strided-metadata,lower-affine,convert-scf-to-cf,"
    "convert-to-llvm,reconcile-unrealized-casts)"
)
C_INTERFACE = "attributes {llvm.emit_c_interface}"
FLOATS = "[[0.0, -1.5, 1.0e-7], [3.14159274, 60000.0, -0.0]]"
INTEGERS = "[[65, 66, 67], [100, 101, 48]]"
COMPLEX = "[[(1.0, -2.5), (0.1, 1.0e10), (3.0, 0.0)], [(4.0, 5.0), (6.0, 7.0), (8.0, 9.0)]]"
ELEMENTS = {
    "I8": ("i8", INTEGERS),
    "I16": ("i16", INTEGERS.replace("66", "-66")),
    "I32": ("i32", INTEGERS.replace("66", "-66")),
    "I64": ("i64", INTEGERS.replace("66", "-66000000000")),
    "Ind": ("index", INTEGERS.replace("66", "-66")),
    "F16": ("f16", FLOATS),
    "BF16": ("bf16", FLOATS),
    "F32": ("f32", FLOATS),
    "F64": ("f64", FLOATS),
    "C32": ("complex<f32>", COMPLEX),
    "C64": ("complex<f64>", COMPLEX),
}


def run(*command, text=None):
    return subprocess.run(
        command, input=text, capture_output=True, text=True, check=True, timeout=120
    )


def without_addresses(text):
    return re.sub("0x[0-9a-f]+", "ADDRESS", text)


class Program:
    """A @main that is built line by line."""

    def __init__(self):
        self.top = {}
        self.body = []

    def value(self, op):
        self.body.append(f"%v{len(self.body)} = {op}")
        return f"%v{len(self.body) - 1}"

    def constant(self, literal, element):
        return self.value(f"arith.constant {literal} : {element}"), element

    def buffer(self, literal, memref):
        name = f"@g{len(self.top)}"
        self.top[name] = f'memref.global "private" {name} : {memref} = dense<{literal}>'
        return self.value(f"memref.get_global {name} : {memref}"), memref

    def cast(self, operand, to):
        return self.value(f"memref.cast {operand[0]} : {operand[1]} to {to}"), to

    def call(self, name, *operands, result="()", attributes=""):
        signature = f"({', '.join(of for _, of in operands)}) -> {result}"
        self.top[name] = f"func.func private @{name}{signature} {attributes}"
        op = f"func.call @{name}({', '.join(value for value, _ in operands)}) : {signature}"
        if result != "()":
            return self.value(op), result
        self.body.append(op)
        return None

    def print(self, operand):
        self.body.append(f"vector.print {operand[0]} : {operand[1]}")

    def __str__(self):
        return "\n".join([*self.top.values(), "func.func @main() {", *self.body, "return }"])


@pytest.fixture
def compare(capfd):
    """Runs a program as it is, and as stock MLIR lowers it, beside mlir-runner."""
    folder = run("llvm-config-22", "--libdir").stdout.strip()
    libraries = f"{folder}/libmlir_runner_utils.so,{folder}/libmlir_c_runner_utils.so"

    def compare(program):
        lowered = run("mlir-opt-22", f"--pass-pipeline={LOWERING}", text=str(program)).stdout
        stock = run(
            "mlir-runner-22",
            "--entry-point-result=void",
            f"--shared-libs={libraries}",
            text=lowered,
        )
        assert stock.stdout
        for source in [str(program), lowered]:
            rt.compile(source)["main"]()
            ours = capfd.readouterr()
            assert without_addresses(ours.out) == without_addresses(stock.stdout)
            assert without_addresses(ours.err) == without_addresses(stock.stderr)

    return compare


def test_every_element_type(compare):
    program = Program()
    for suffix, (element, literal) in ELEMENTS.items():
        matrix = program.buffer(literal, f"memref<2x3x{element}>")
        unranked = program.cast(matrix, f"memref<*x{element}>")
        program.call(f"printMemref{suffix}", unranked, attributes=C_INTERFACE)
        if "16" not in suffix:
            program.call(f"printMemrefShape{suffix}", unranked, attributes=C_INTERFACE)
            row = program.buffer(literal[1 : literal.index("]") + 1], f"memref<3x{element}>")
            program.call(f"printMemref1d{suffix}", row, attributes=C_INTERFACE)
    compare(program)


def test_every_rank_in_both_forms(compare):
    program = Program()
    for shape in [(), (1,), (3, 1), (2, 3, 4), (3, 1, 2, 2)]:
        values = np.arange(np.prod(shape), dtype=float).reshape(shape) / 3
        buffer = program.buffer(values.tolist(), f"memref<{''.join(f'{n}x' for n in shape)}f32>")
        program.call("printMemrefF32", program.cast(buffer, "memref<*xf32>"))
        program.call(f"printMemref{len(shape)}dF32", buffer, attributes=C_INTERFACE)
    compare(program)


def test_a_view(compare):
    program = Program()
    whole, of = program.buffer(INTEGERS, "memref<2x3xi32>")
    strided = "memref<2x2xi32, strided<[3, 1], offset: 1>>"
    view = program.value(f"memref.subview {whole}[0, 1] [2, 2] [1, 1] : {of} to {strided}")
    program.call("printMemrefI32", program.cast((view, strided), "memref<*xi32>"))
    compare(program)


def test_a_memref_of_vectors(compare):
    program = Program()
    of = "memref<1x2xvector<4x4xf32>>"
    buffer = program.value(f"memref.alloca() {{alignment = 64}} : {of}")
    vector, _ = program.constant(
        f"dense<{np.arange(16.0).reshape(4, 4).tolist()}>", "vector<4x4xf32>"
    )
    indices = [program.constant(i, "index")[0] for i in range(2)]
    for j in indices:
        program.body.append(f"memref.store {vector}, {buffer}[{indices[0]}, {j}] : {of}")
    program.call("printMemrefVector4x4xf32", (buffer, of), attributes=C_INTERFACE)
    compare(program)


def test_scalars_and_vectors(compare):
    program = Program()
    for literal in ["1.0e-5", "123456.7", "1234567.0", "0x7F800000", "0xFFC00000", "0x7FC00000"]:
        program.print(program.constant(literal, "f32"))
    for literal, element in [("0.1", "f64"), (-3, "i8"), (-1, "index"), (-(2**63), "i64")]:
        program.print(program.constant(literal, element))
    program.print(program.constant(f"dense<{FLOATS}>", "vector<2x3xf32>"))
    program.body.append('vector.print str "100% text\\n"')
    program.call("printFlops", program.constant("2.5e9", "f64"))
    compare(program)


def test_verification(compare):
    program = Program()
    values = np.arange(1.0, 15.0)

    def buffer(array):
        memref = program.buffer(array.tolist(), f"memref<{len(array)}xf32>")
        return program.cast(memref, "memref<*xf32>")

    for other in [values * (1 + 2e-7), values * 1.001, values[:3]]:
        pair = buffer(values), buffer(other)
        program.print(program.call("verifyMemRefF32", *pair, result="i64", attributes=C_INTERFACE))
    compare(program)


def test_random_numbers_and_sorting(compare):
    program = Program()
    generator = program.call("rtsrand", program.constant(7, "i64"), result="!llvm.ptr")
    for most in [10, 1000, 2**40]:
        program.print(
            program.call("rtrand", generator, program.constant(most, "i64"), result="i64")
        )
    numbers = program.buffer(0, "memref<9xi64>")
    program.call("shuffle", numbers, generator, attributes=C_INTERFACE)
    program.call("rtdrand", generator)
    program.call("printMemref1dI64", numbers, attributes=C_INTERFACE)
    program.call("stdSortI64", program.constant(6, "index"), numbers, attributes=C_INTERFACE)
    program.call("printMemref1dI64", numbers, attributes=C_INTERFACE)
    compare(program)


def test_a_ranked_printer_has_a_plain_form_too(capfd):
    program = Program()
    program.call("printMemref2dF32", program.buffer("[[1.0], [2.0]]", "memref<2x1xf32>"))
    rt.compile(str(program))["main"]()
    assert capfd.readouterr().out.endswith(
        "sizes = [2, 1] strides = [1, 1] data = \n[[1], \n [2]]\n"
    )


def test_the_clocks_agree():
    seconds, nanoseconds = rt.compile(f"""
        func.func private @rtclock() -> f64
        func.func private @nanoTime() -> i64 {C_INTERFACE}
        func.func @f() -> (f64, i64) {{
          %s = func.call @rtclock() : () -> f64
          %n = func.call @nanoTime() : () -> i64
          return %s, %n : f64, i64
        }}""")["f"]()
    assert seconds > 1.7e9
    assert nanoseconds / 1e9 == pytest.approx(seconds)


@pytest.mark.parametrize(
    ("name", "literal", "memref", "has"),
    [
        ("printMemref1dF32", "1.0", "memref<2xf64>", "memref<?xf32>"),
        ("printMemrefF32", "1.0", "memref<2xf32>", "memref<*xf32>"),
    ],
)
def test_a_declaration_that_does_not_fit_is_refused(name, literal, memref, has):
    program = Program()
    program.call(name, program.buffer(literal, memref))
    with pytest.raises(rt.Error, match=f"@{name} .*{re.escape(has)}"):
        rt.compile(str(program))


def test_an_assertion_that_stock_mlir_lowered_is_an_error(capfd):
    source = 'func.func @f(%ok: i1) { cf.assert %ok, "it failed"\n return }'
    f = rt.compile(run("mlir-opt-22", "--convert-to-llvm", text=source).stdout)["f"]
    f(True)
    with pytest.raises(rt.Error) as failure:
        f(False)
    assert "it failed" in capfd.readouterr().out + str(failure.value)
