"""Random linalg ops over the sparse encodings, each with what NumPy makes of its dense twin."""

from dataclasses import dataclass

import numpy as np

import libruntime as rt
from sparse_forms import FORMS, TWO_OF_FOUR, Form, decode, encode, sample

ELEMENTS = {"f32": np.float32, "f64": np.float64, "i32": np.int32}
BINARY = {
    "add": ("addf", "addi", np.add),
    "sub": ("subf", "subi", np.subtract),
    "mul": ("mulf", "muli", np.multiply),
    "max": ("maximumf", "maxsi", np.maximum),
}


@dataclass
class Operand:
    loops: list[int]
    form: Form | None
    data: np.ndarray
    type: str

    def argument(self):
        return self.data if self.form is None else encode(self.form, self.data)

    def spread(self, rank):
        """With an axis for each loop."""
        sizes = [
            self.data.shape[self.loops.index(n)] if n in self.loops else 1 for n in range(rank)
        ]
        return self.data.transpose(np.argsort(self.loops)).reshape(sizes)


class Program:
    def __init__(self, seed):
        self.rng = rng = np.random.default_rng(seed)
        self.name = f"f{seed}"
        self.element = rng.choice(list(ELEMENTS), p=[0.6, 0.2, 0.2])
        self.rank = rng.choice([1, 2, 3, 4], p=[0.1, 0.4, 0.4, 0.1])
        self.extents = rng.choice([4, 8, 12, 20], self.rank)
        self.is_static = rng.random(self.rank) < 0.3
        self.lines, self.inputs = [], []

        count = rng.choice([1, 2, 3], p=[0.2, 0.55, 0.25])
        self.inputs = [
            self.operand(self.some_loops(), index == 0 or rng.random() < 0.55)
            for index in range(count)
        ]
        while unused := set(range(self.rank)) - {n for i in self.inputs for n in i.loops}:
            self.inputs.append(self.operand(list(unused)[:3], False))
        kept = self.some_loops() if rng.random() < 0.9 else []
        self.output = self.operand(kept, bool(kept) and rng.random() < 0.55, is_output=True)
        reduced = tuple(n for n in range(self.rank) if n not in kept)
        self.updates = rng.random() < 0.3
        if not self.updates:
            self.output.data[...] = 0

        terms = [(f"%a{n}", operand.spread(self.rank)) for n, operand in enumerate(self.inputs)]
        name, value = self.expression([terms[n] for n in rng.permutation(len(terms))])
        value = np.broadcast_to(value, self.extents)
        first = self.output.spread(self.rank)
        if reduced or self.updates:
            combiner = "max" if rng.random() < 0.15 else "add"
            name = self.apply(combiner, "%out", name)
            combine = BINARY[combiner][2]
            value = combine(first, combine.reduce(value, reduced, keepdims=True))
        self.expected = (
            value.squeeze(reduced).transpose(np.argsort(np.argsort(kept))).astype(first.dtype)
        )
        self.text = self.function(name, reduced)

    def some_loops(self):
        count = min(self.rank, self.rng.choice([1, 2, 3], p=[0.2, 0.55, 0.25]))
        loops = [int(n) for n in self.rng.permutation(self.rank)[:count]]
        return sorted(loops) if self.rng.random() < 0.6 else loops

    def operand(self, loops, is_sparse, is_output=False):
        forms = [f for f in FORMS.values() if f.rank == len(loops)]
        forms = [f for f in forms if not (is_output and f is TWO_OF_FOUR)]
        form = forms[self.rng.integers(len(forms))] if is_sparse else None
        shape = tuple(self.extents[n] for n in loops)
        density = self.rng.choice([0, 0.1, 0.4], p=[0.05, 0.35, 0.6]) if form else 0.9
        data = np.asarray(sample(self.rng, shape, density, form, ELEMENTS[self.element]))
        sizes = "".join(f"{self.extents[n] if self.is_static[n] else '?'}x" for n in loops)
        return Operand(
            loops, form, data, f"tensor<{sizes}{self.element}{f', {form}' if form else ''}>"
        )

    def emit(self, text):
        self.lines.append(f"%v{len(self.lines)} = {text}")
        return f"%v{len(self.lines) - 1}"

    def apply(self, op, a, b):
        return self.emit(f"arith.{BINARY[op][self.element == 'i32']} {a}, {b} : {self.element}")

    def expression(self, terms):
        if len(terms) > 1:
            cut = self.rng.integers(1, len(terms))
            (a, x), (b, y) = self.expression(terms[:cut]), self.expression(terms[cut:])
            op = self.rng.choice(list(BINARY), p=[0.25, 0.1, 0.55, 0.1])
            return self.apply(op, a, b), BINARY[op][2](x, y)
        (name, value), is_integer, roll = terms[0], self.element == "i32", self.rng.random()
        if roll < 0.1:
            return self.emit(f"math.abs{'fi'[is_integer]} {name} : {self.element}"), abs(value)
        if roll < 0.15:
            two = self.emit(f"arith.constant {2 if is_integer else 2.0} : {self.element}")
            return self.apply("add", name, two), value + 2
        if roll < 0.25:
            loop = self.rng.integers(self.rank)
            index = self.emit(f"linalg.index {loop} : index")
            index = self.emit(f"arith.index_cast {index} : index to i32")
            if not is_integer:
                index = self.emit(f"arith.sitofp {index} : i32 to {self.element}")
            return self.apply("mul", name, index), value * np.indices(self.extents, sparse=True)[
                loop
            ]
        return name, value

    def function(self, result, reduced):
        operands, out = [*self.inputs, self.output], self.output.type
        loops = ", ".join(f"d{n}" for n in range(self.rank))
        maps = ", ".join(
            f"affine_map<({loops}) -> ({', '.join(f'd{n}' for n in operand.loops)})>"
            for operand in operands
        )
        kinds = ", ".join('"reduction"' if n in reduced else '"parallel"' for n in range(self.rank))
        names = [f"%t{n}" for n in range(len(self.inputs))]
        start = [f"%zero = arith.constant {0 if self.element == 'i32' else 0.0} : {self.element}"]
        dynamic = [d for d, n in enumerate(self.output.loops) if not self.is_static[n]]
        for d in dynamic:
            start += [
                f"%c{d} = arith.constant {d} : index",
                f"%n{d} = tensor.dim %t, %c{d} : {out}",
            ]
        start.append(f"%empty = tensor.empty({', '.join(f'%n{d}' for d in dynamic)}) : {out}")
        start.append(
            f"%zeros = linalg.fill ins(%zero : {self.element}) outs(%empty : {out}) -> {out}"
        )
        lines = "\n".join
        return f"""
func.func @{self.name}({", ".join(f"{n}: {i.type}" for n, i in zip(names, self.inputs, strict=True))}, %t: {out}) -> {out} {{
{lines(start)}
%r = linalg.generic {{indexing_maps = [{maps}], iterator_types = [{kinds}]}}
  ins({", ".join(names)} : {", ".join(i.type for i in self.inputs)})
  outs({"%t" if self.updates else "%zeros"} : {out}) {{
^bb0({"".join(f"%a{n}: {self.element}, " for n in range(len(names)))}%out: {self.element}):
{lines(self.lines)}
linalg.yield {result} : {self.element}
}} -> {out}
return %r : {out}
}}"""

    def check(self, function):
        result = function(*(operand.argument() for operand in (*self.inputs, self.output)))
        if self.output.form:
            result.validated()
            result = decode(result)
        np.testing.assert_array_equal(result, self.expected, strict=True, err_msg=self.text)


def check_seeds(seeds, **options):
    programs = [Program(seed) for seed in seeds]
    module = rt.compile("\n".join(program.text for program in programs), **options)
    for program in programs:
        program.check(module[program.name])
