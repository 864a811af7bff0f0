"""The kernels for WMMA and DPAS, on other GPUs, with each matrix instruction spelled out.

That checks the tiles and layouts around the instruction, but not what the hardware makes of it.
"""

import re

import pytest

import libruntime as rt
from tiled_programs import (
    MATMUL,
    Product,
    assert_rounds_like,
    attention,
    attention_operands,
    expected_attention,
)

# For term k of sum i in lane l, the lane that has the factor and its place there: of a, then of b.
HALF, COLUMN = "l floordiv 16", "l mod 16"
GFX11 = [f"2 * i + 17 * ({HALF})", "k", "l", "k"]
GFX12_LANE, GFX12_PLACE = "16 * (k floordiv 4 mod 2)", "k mod 4 + 4 * (k floordiv 8)"
FACTORS = {
    ("rocm:gfx1100", "f16"): GFX11,
    ("rocm:gfx1100", "i8"): GFX11,
    ("rocm:gfx1201", "f16"): [
        *[f"i + 8 * ({HALF}) + {GFX12_LANE}", GFX12_PLACE],
        *[f"{COLUMN} + {GFX12_LANE}", GFX12_PLACE],
    ],
    ("rocm:gfx1201", "i8"): [
        *[f"i + 8 * ({HALF}) + 16 * (k floordiv 8)", "k mod 8"],
        *[f"{COLUMN} + 16 * (k floordiv 8)", "k mod 8"],
    ],
    ("level_zero:pvc", "f16"): ["k", "i", "l", "k"],
    ("level_zero:pvc", "i8"): ["k floordiv 2", "2 * i + k mod 2", "l", "k"],
}
TARGETS = sorted({target for target, _ in FACTORS})


def instruction(target, element, words):
    """`words` has how many each lane gives of a, and of b."""
    lanes = 16 if target.startswith("level_zero") else 32
    wide, kind, widen, packed = (
        ("i32", "i", "extsi", 4) if element == "i8" else ("f32", "f", "extf", 2)
    )
    depth = 32 if (lanes, element) == (16, "i8") else 16
    sums = f"vector<8x{wide}>"
    counts = {"a": (words[0], "i32"), "b": (words[1], "i32"), "c": (8, wide)}
    names = {x: [f"%{x}{i}" for i in range(count)] for x, (count, _) in counts.items()}
    parameters = [f"{name}: {counts[x][1]}" for x in "abc" for name in names[x]]

    def gathered(x):
        return f"%{x} = vector.from_elements {', '.join(names[x])} : vector<{len(names[x])}x{counts[x][1]}>\n"

    def factor(x, lane, place):
        whole = f"vector<{len(names[x]) * packed}x{element}>"
        return f"""
          %{x}_all = vector.bitcast %{x} : vector<{len(names[x])}xi32> to {whole}
          %{x}_lane = affine.apply affine_map<(i, k, l) -> ({lane})>(%i, %k, %l)
          %{x}_place = affine.apply affine_map<(i, k) -> ({place})>(%i, %k)
          %{x}_source = arith.index_cast %{x}_lane : index to i32
          %{x}_own = vector.extract %{x}_all[%{x}_place] : {element} from {whole}
          %{x}_wide = arith.{widen} %{x}_own : {element} to {wide}
          %{x}_factor, %{x}_ok = gpu.shuffle idx %{x}_wide, %{x}_source, %lanes : {wide}"""

    places, results = FACTORS[target, element], ", ".join([wide] * 8)
    return f"""
      func.func private @unit({", ".join(parameters)}) -> ({results}) {{
        {"".join(map(gathered, "abc"))}
        %lanes = arith.constant {lanes} : i32
        %l = gpu.lane_id
        %all = affine.for %i = 0 to 8 iter_args(%sums = %c) -> {sums} {{
          %start = vector.extract %sums[%i] : {wide} from {sums}
          %total = affine.for %k = 0 to {depth} iter_args(%sum = %start) -> {wide} {{
            {factor("a", *places[:2])}
            {factor("b", *places[2:])}
            %term = arith.mul{kind} %a_factor, %b_factor : {wide}
            %next = arith.add{kind} %sum, %term : {wide}
            affine.yield %next : {wide}
          }}
          %more = vector.insert %total, %sums[%i] : {wide} into {sums}
          affine.yield %more : {sums}
        }}
        %d:8 = vector.to_elements %all : {sums}
        return {", ".join(f"%d#{i}" for i in range(8))} : {results}
      }}"""


@pytest.fixture
def spelled_out(compile_for_gpu, device):
    def spelled_out(source, target, element):
        if not device.startswith("cuda" if target.startswith("rocm") else "level_zero"):
            pytest.skip("its subgroups have another size")
        text = rt.dump(source, "rt-gpu", target=target, matrix_units="all")
        multiply = r'"rt.matrix_multiply"(\([^)]*\)) \{[^}]*words_of_a = (\d+)[^}]*\}'
        operands, words_of_a = re.search(multiply, text).groups()
        words = int(words_of_a), operands.count("%") - int(words_of_a) - 8
        functions = re.sub(multiply, r"func.call @unit\1", text).strip().splitlines()[1:-1]
        return compile_for_gpu("\n".join([*functions, instruction(target, element, words)]))["f"]

    return spelled_out


@pytest.mark.parametrize("target", TARGETS)
@pytest.mark.parametrize(
    ("indices", "left", "right"), [(MATMUL, "f16", "f16"), ("k m, n k -> m n", "u8", "i8")]
)
def test_a_product(spelled_out, target, indices, left, right):
    product, sizes = Product(indices, left, right), {"m": 48, "n": 40, "k": 32}
    product.check(spelled_out(product.source(sizes), target, right), sizes)


@pytest.mark.parametrize("target", TARGETS)
def test_an_attention(spelled_out, target):
    sizes = (1, 21, 27, 16, 16)
    q, k, v, out = attention_operands(sizes, "f16")
    f = spelled_out(attention(sizes, "f16"), target, "f16")
    assert_rounds_like(f(q, k, v, out), expected_attention(q, k, v))
