"""Products, convolutions and attentions for the tiled kernels, with NumPy's answers."""

import re

import ml_dtypes
import numpy as np

DTYPES = {"f16": np.float16, "bf16": ml_dtypes.bfloat16, "f32": np.float32, "f64": np.float64}
DTYPES |= {"i8": np.int8, "u8": np.uint8, "i16": np.int16, "i32": np.int32, "i64": np.int64}
SUMS = {"f16": "f32", "bf16": "f32", "i8": "i32", "u8": "i32"}


def numbers(shape, element, seed=0):
    """Bytes take their whole range. Floats are small integers, so any order sums them exactly."""
    bounds = {"i8": (-128, 128), "u8": (0, 256)}.get(element, (-3, 4))
    values = np.random.default_rng([seed, *shape]).integers(*bounds, shape).astype(DTYPES[element])
    return values.view(np.int8) if element == "u8" else values


def signless(element):
    return element.replace("u", "i")


def widened(name, element, to):
    op = {"i": "extsi", "u": "extui"}.get(element[0], "extf")
    return f"%{name}w = arith.{op} %{name} : {signless(element)} to {to}"


class Product:
    """`c + a * b`, summed. `indices` is as "m k, k n -> m n", and an index may be as "2*y+r"."""

    def __init__(self, indices, left, right=None, sums=None):
        self.maps = [part.split() for part in re.split(",|->", indices)]
        self.loops = sorted(set(re.findall("[a-z]", indices)))
        self.elements = [left, right or left, sums or SUMS.get(left, left)]

    def shapes(self, sizes):
        last = {loop: size - 1 for loop, size in sizes.items()}
        return [tuple(eval(index, {}, last) + 1 for index in part) for part in self.maps]

    def body(self):
        left, right, t = self.elements
        kind = "i" if t[0] == "i" else "f"
        casts = [widened(n, e, t) for n, e in [("x", left), ("y", right)] if signless(e) != t]
        x, y = (f"%{n}{'w' * (signless(e) != t)}" for n, e in [("x", left), ("y", right)])
        product = f"%p = arith.mul{kind} {x}, {y} : {t}"
        return "\n".join([*casts, product, f"%r = arith.add{kind} %z, %p : {t}"])

    def types(self, sizes, dynamic):
        unknown = set(self.loops if dynamic is True else dynamic)
        for part, shape, element in zip(self.maps, self.shapes(sizes), self.elements, strict=True):
            known = ["?" if unknown & set(i) else str(n) for i, n in zip(part, shape, strict=True)]
            yield f"tensor<{'x'.join([*known, signless(element)])}>"

    def source(self, sizes, dynamic="", body=None):
        """`dynamic` names the loops whose sizes the types leave open, or is True for all."""
        ta, tb, tc = self.types(sizes, dynamic)
        loops = ", ".join(self.loops)
        maps = ", ".join(f"affine_map<({loops}) -> ({', '.join(part)})>" for part in self.maps)
        kinds = ['"parallel"' if loop in self.maps[2] else '"reduction"' for loop in self.loops]
        x, y, z = map(signless, self.elements)
        return f"""
        func.func @f(%a: {ta}, %b: {tb}, %c: {tc}) -> {tc} {{
          %sums = linalg.generic {{indexing_maps = [{maps}], iterator_types = [{", ".join(kinds)}]}}
              ins(%a, %b : {ta}, {tb}) outs(%c : {tc}) {{
          ^bb0(%x: {x}, %y: {y}, %z: {z}):
            {body or self.body()}
            linalg.yield %r : {z}
          }} -> {tc}
          return %sums : {tc}
        }}"""

    def operands(self, sizes):
        pairs = enumerate(zip(self.shapes(sizes), self.elements, strict=True))
        return [numbers(shape, element, seed) for seed, (shape, element) in pairs]

    def expected(self, sizes, a, b, c):
        def unfolded(x, element, part):
            loops = sorted(set(re.findall("[a-z]", " ".join(part))))
            grids = dict(zip(loops, np.ix_(*(range(sizes[loop]) for loop in loops)), strict=True))
            x = x.view(DTYPES[element]).astype(np.float64)
            return "".join(loops), x[tuple(eval(index, {}, grids) for index in part)]

        (i, x), (j, y) = map(unfolded, (a, b), self.elements, self.maps)
        sums = np.einsum(f"{i},{j}->{''.join(self.maps[2])}", x, y, optimize=True)
        total = c.astype(np.float64) + sums
        return (total.astype(np.int64) if c.dtype.kind == "i" else total).astype(c.dtype)

    def check(self, f, sizes):
        a, b, c = self.operands(sizes)
        np.testing.assert_array_equal(f(a, b, c), self.expected(sizes, a, b, c), strict=True)


MATMUL = "m k, k n -> m n"
NHWC = "n y+r x+s c, r s c f -> n y x f"
NCHW = "n c 2*y+r x+2*s, f c r s -> n f y x"
GROUPED = "n g c y+r x+s, g f c r s -> n g f y x"


def attention(sizes, element, mask=None, dynamic=""):
    """The sizes are the heads, queries, keys, depth and width: "hmnde"."""
    size = {n: "?" if n in dynamic else s for n, s in zip("hmnde", sizes, strict=True)}
    q, k, v, m, o = (
        f"tensor<{'x'.join(str(size[n]) for n in names)}x{e}>"
        for names, e in zip(
            ["hmd", "hnd", "hne", "hmn", "hme"], [*[element] * 3, mask, element], strict=True
        )
    )
    parameter, operand, operand_type = (f"%m: {m},", ", %m", f", {m}") if mask else ("", "", "")
    return f"""
    func.func @f(%q: {q}, %k: {k}, %v: {v}, {parameter} %o: {o}) -> {o} {{
      %r = tm_tensor.attention ins(%q, %k, %v{operand} : {q}, {k}, {v}{operand_type})
          outs(%o : {o}) -> {o}
      return %r : {o}
    }}"""


def attention_operands(sizes, element):
    h, m, n, d, e = sizes
    rng = np.random.default_rng(sizes)
    shapes = [(h, m, d), (h, n, d), (h, n, e), (h, m, e)]
    return [rng.standard_normal(shape).astype(DTYPES[element]) for shape in shapes]


def expected_attention(q, k, v, bias=0, scale=None):
    """A query that sees no key gets zeros."""
    q, k, v = (x.astype(np.float64) for x in (q, k, v))
    powers = np.exp(q @ k.swapaxes(-1, -2) * (scale or max(q.shape[-1], 1) ** -0.5) + bias)
    return powers @ v / np.maximum(powers.sum(-1, keepdims=True), 1e-300)


def assert_rounds_like(actual, exact):
    """As if computed in f32 or f64, and then rounded once."""
    unit = float(ml_dtypes.finfo(actual.dtype).eps)
    noise = 1e-14 if actual.dtype == np.float64 else 3e-6
    np.testing.assert_allclose(actual.astype(np.float64), exact, rtol=unit / 2 + noise, atol=noise)
