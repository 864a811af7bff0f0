"""Matrix products. Names give M, N and K."""

from dataclasses import replace
from functools import partial
from typing import Any

from .row import Operand, Recipe, Row, weights
from .writer import Value, Writer

ACCUMULATORS = {"i8": "i32", "bf16": "f32"}
INT8 = (-127, 128)


def product(f: Writer, a: Value, b: Value, transposed: str = "") -> Value:
    """`transposed` is "", "a" or "b". The operands may have a batch axis."""
    batch = a.sizes[:-2]
    rows, columns = a.sizes[-1 if transposed == "a" else -2], b.sizes[-1 - (transposed == "b")]
    op = "batch_matmul" if batch else "matmul"
    if transposed:
        used = ("k, m" if transposed == "a" else "m, k", "n, k" if transposed == "b" else "k, n")
        outer = "b, " * len(batch)
        maps = [f"affine_map<({outer}m, n, k) -> ({outer}{axes})>" for axes in (*used, "m, n")]
        op += f" indexing_maps = [{', '.join(maps)}]"
    sums = f.named(
        op, [a, b], f.fill([*batch, rows, columns], ACCUMULATORS.get(a.element, a.element))
    )
    if a.element == "bf16":
        return f.generic("mn->mn", [sums], "%r = arith.truncf %in0 : f32 to bf16", "bf16")
    return sums


def matmul(m: int, n: int, k: int, element: str = "f32") -> Row:
    return Row(
        f"matmul {m}x{n}x{k}" + f" {element}" * (element != "f32"),
        (Operand("a", (m, k), element), Operand("b", (k, n), element)),
        product,
        lambda xp, a, b: a @ b,
        torch=(lambda torch: torch.mm,),
        onnx=("y = MatMul(a, b)",),
        flops=2 * m * n * k,
        tolerance={"f32": 2e-5, "f64": 1e-12, "bf16": 2**-7, "i8": 0}[element],
    )


def _linear(torch: Any, b: Any) -> Any:
    return partial(torch.nn.functional.linear, weight=b.T.contiguous())


def with_weights(m: int, n: int, k: int, element: str = "f32") -> Row:
    row = matmul(m, n, k, element)
    recipes: tuple[Recipe, ...] = (_linear, lambda torch, b: lambda a: torch.mm(a, b))
    a, b = Operand("a", (m, k), element, fixed=(1,)), weights("b", (k, n), k)
    operands = (a, replace(b, element=element))
    return replace(row, name=f"{row.name}, weights", operands=operands, torch=recipes)


def integer(m: int, n: int, k: int) -> Row:
    def by_columns(torch: Any, b: Any) -> Any:
        b = b.T.contiguous().T
        return lambda a: torch._int_mm(a, b)

    # ONNX Runtime's fast kernels take an unsigned left operand.
    unsigned = """
        sign = Constant<value = int8 {-128}>()
        zero = Constant<value = uint8 {128}>()
        flipped = BitwiseXor(a, sign)
        shifted = Cast<to = 2>(flipped)
        y = MatMulInteger(shifted, b, zero)"""
    row = with_weights(m, n, k, "i8")
    return replace(
        row,
        operands=tuple(replace(operand, span=INT8) for operand in row.operands),
        torch=(lambda torch, b: lambda a: torch._int_mm(a, b), by_columns),
        onnx=("y = MatMulInteger(a, b)", unsigned),
        jax=lambda jax, b: lambda a: jax.lax.dot(a, b, preferred_element_type="int32"),
    )


def transposed(m: int, n: int, k: int, which: str) -> Row:
    def formula(xp: Any, a: Any, b: Any) -> Any:
        return a.T @ b if which == "a" else a @ b.T

    a, b = ((k, m), (k, n)) if which == "a" else ((m, k), (n, k))
    return Row(
        f"matmul {m}x{n}x{k}, {which.upper()} transposed",
        (Operand("a", a), Operand("b", b)),
        partial(product, transposed=which),
        formula,
        torch=(lambda torch: lambda a, b: formula(torch, a, b),),
        onnx=(f"y = Gemm<trans{which.upper()} = 1>(a, b)",),
        flops=2 * m * n * k,
    )


def batched(batch: int, m: int, n: int, k: int) -> Row:
    return replace(
        matmul(m, n, k),
        name=f"matmul {m}x{n}x{k}, batch of {batch}",
        operands=(Operand("a", (batch, m, k)), Operand("b", (batch, k, n))),
        torch=(lambda torch: torch.bmm,),
        flops=2 * batch * m * n * k,
    )


def matvec(m: int, k: int) -> Row:
    return Row(
        f"matvec {m}x{k}",
        (Operand("a", (m, k)), Operand("b", (k,))),
        lambda f, a, b: f.named("matvec", [a, b], f.fill(a.sizes[:1])),
        lambda xp, a, b: a @ b,
        torch=(lambda torch: torch.mv,),
        onnx=("y = MatMul(a, b)",),
    )


ROWS = (
    matmul(1024, 1024, 1024),
    matmul(256, 256, 256),
    matmul(509, 1019, 521),
    matmul(32, 32, 32),
    matmul(13, 7, 29),
    matmul(2049, 37, 515),
    matmul(511, 513, 17),
    with_weights(128, 3072, 768),
    with_weights(5, 2047, 771),
    replace(with_weights(1, 2304, 768), flops=0),
    transposed(384, 500, 640, "a"),
    transposed(384, 500, 640, "b"),
    batched(12, 128, 128, 64),
    batched(509, 7, 9, 11),
    matvec(4093, 4099),
    matmul(512, 512, 512, "f64"),
    integer(384, 1024, 768),
    with_weights(384, 1024, 768, "bf16"),
)
