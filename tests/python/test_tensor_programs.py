"""Random programs that share, update and pass around tensors, against the same steps in NumPy.

They test bufferization's choice of what to copy, and the memory plan's of what to free and reuse.
Set RT_TENSOR_PROGRAMS to try more of them.
"""

import contextlib
import itertools
import os
import random

import numpy as np
import pytest

import libruntime as rt

STOCK_BUFFERIZE = (
    "one-shot-bufferize{bufferize-function-boundaries "
    "function-boundary-type-conversion=identity-layout-map}"
)
PIPELINES = [
    "default",
    "reference",
    "convert-scf-to-cf",
    "rt-bufferize,convert-scf-to-cf",
    STOCK_BUFFERIZE,
    STOCK_BUFFERIZE + ",buffer-deallocation-pipeline",
]


class Writer:
    """Writes a module of functions on square i32 tensors, and the same in Python."""

    def __init__(self, seed, parallel):
        self.random = random.Random(seed)
        self.size = self.random.choice([4, 36])
        side = self.random.choice([self.size, "?"])
        self.type = f"tensor<{side}x{side}xi32>"
        self.row = f"tensor<{side}xi32>"
        self.dynamic = side == "?"
        self.extent = "%size" if self.dynamic else self.size
        self.parallel = parallel
        self.mlir, self.python, self.functions = [], [], []
        self.names = (f"v{i}" for i in itertools.count())
        self.depth = 0

    def emit(self, mlir="", python=""):
        self.mlir.append(mlir)
        self.python.append("  " * self.depth + python)

    def define(self, mlir, python):
        name = next(self.names)
        self.emit(f"%{name} = {mlir}", f"{name} = {python}")
        return name

    @contextlib.contextmanager
    def nested(self):
        """What is defined inside is not known afterwards."""
        tensors, indices = list(self.tensors), list(self.indices)
        self.depth += 1
        yield
        self.depth -= 1
        self.tensors, self.indices = tensors, indices

    def fresh(self, count):
        return [next(self.names) for _ in range(count)]

    def pick(self):
        return self.random.choice(self.tensors[-3:] + self.tensors)

    def picks(self, count):
        return [self.pick() for _ in range(count)]

    def index(self):
        return self.random.choice(self.indices)

    def types(self, values):
        return ", ".join([self.type] * len(values))

    def destination(self):
        if self.random.random() < 0.5:
            return self.pick()
        return self.define(f"tensor.empty({'%size, %size' * self.dynamic}) : {self.type}", "None")

    def condition(self):
        a, b = self.index(), self.index()
        return self.define(f"arith.cmpi ult, %{a}, %{b} : index", f"{a} < {b}")

    def scalar(self):
        t, i, j = self.pick(), self.index(), self.index()
        return self.define(f"tensor.extract %{t}[%{i}, %{j}] : {self.type}", f"{t}[{i}, {j}]")

    def binary(self):
        (a, b), out, T = self.picks(2), self.destination(), self.type
        op, sign = self.random.choice([("add", "+"), ("sub", "-")])
        mlir = f"linalg.{op} ins(%{a}, %{b} : {T}, {T}) outs(%{out} : {T}) -> {T}"
        return [self.define(mlir, f"{a} {sign} {b}")]

    def accumulate(self):
        (a, out), T = self.picks(2), self.type
        mlir = f"""linalg.map ins(%{a} : {T}) outs(%{out} : {T}) (%new: i32, %old: i32) {{
            %sum = arith.addi %new, %old : i32
            linalg.yield %sum : i32 }}"""
        return [self.define(mlir, f"{a} + {out}")]

    def transpose(self):
        a, out, T = self.pick(), self.destination(), self.type
        mlir = f"linalg.transpose ins(%{a} : {T}) outs(%{out} : {T}) permutation = [1, 0]"
        return [self.define(mlir, f"{a}.T")]

    def fill(self):
        x, out, T = self.scalar(), self.destination(), self.type
        mlir = f"linalg.fill ins(%{x} : i32) outs(%{out} : {T}) -> {T}"
        return [self.define(mlir, f"np.full((size, size), {x})")]

    def constant(self):
        value, static = self.random.randrange(9), f"tensor<{self.size}x{self.size}xi32>"
        splat = self.define(f"arith.constant dense<{value}> : {static}", "None")
        mlir = f"tensor.cast %{splat} : {static} to {self.type}"
        return [self.define(mlir, f"np.full((size, size), {value}, np.int32)")]

    def insert(self):
        x, t, i, j = self.scalar(), self.pick(), self.index(), self.index()
        mlir = f"tensor.insert %{x} into %{t}[%{i}, %{j}] : {self.type}"
        return [self.define(mlir, f"put({t}, ({i}, {j}), {x})")]

    def line_at(self, i):
        if self.random.random() < 0.7:
            return f"[%{i}, 0] [1, {self.extent}] [1, 1]", f"np.s_[{i}, :]"
        return f"[0, %{i}] [{self.extent}, 1] [1, 1]", f"np.s_[:, {i}]"

    def line(self, t, at):
        mlir = f"tensor.extract_slice %{t}{at[0]} : {self.type} to {self.row}"
        return self.define(mlir, f"{t}[{at[1]}]")

    def new_line(self, target, at):
        R = self.row
        a, b = (self.line(t, self.line_at(self.index())) for t in self.picks(2))
        if self.random.random() < 0.3:
            return a
        if self.random.random() < 0.5:
            out = self.line(target, at)
        else:
            out = self.define(f"tensor.empty({'%size' * self.dynamic}) : {R}", "None")
        mlir = f"linalg.add ins(%{a}, %{b} : {R}, {R}) outs(%{out} : {R}) -> {R}"
        return self.define(mlir, f"{a} + {b}")

    def insert_line(self):
        t, at = self.pick(), self.line_at(self.index())
        line = self.new_line(t, at)
        mlir = f"tensor.insert_slice %{line} into %{t}{at[0]} : {self.row} into {self.type}"
        return [self.define(mlir, f"put({t}, {at[1]}, {line})")]

    def select(self):
        c, (a, b) = self.condition(), self.picks(2)
        return [self.define(f"arith.select %{c}, %{a}, %{b} : {self.type}", f"{a} if {c} else {b}")]

    def call(self):
        if not self.functions:
            return []
        name, arity, count = self.random.choice(self.functions)
        n, args, results = self.index(), self.picks(arity), self.fresh(count)
        self.emit(
            f"{ssa(results)} = func.call @{name}({ssa([n, *args])})"
            f" : (index, {self.types(args)}) -> ({self.types(results)})",
            f"{names(results)} = {name}({n}, {names(args)})",
        )
        return results

    def body(self, targets, terminator="scf.yield"):
        self.steps(self.random.randrange(4))
        values = self.picks(len(targets))
        self.emit(
            f"{terminator} {ssa(values)} : {self.types(values)}",
            f"{names(targets)} = {names(values)}",
        )

    def branch(self):
        c, results = self.condition(), self.fresh(self.random.randint(1, 2))
        self.emit(f"{ssa(results)} = scf.if %{c} -> ({self.types(results)}) {{", f"if {c}:")
        with self.nested():
            self.body(results)
        self.emit("} else {", "else:")
        with self.nested():
            self.body(results)
        self.emit("}")
        return results

    def switch(self):
        i, results = self.index(), self.fresh(1)
        self.emit(f"{ssa(results)} = scf.index_switch %{i} -> {self.type}")
        for case in [("case 0 {", f"if {i} == 0:"), ("} case 2 {", f"elif {i} == 2:")]:
            self.emit(*case)
            with self.nested():
                self.body(results)
        self.emit("} default {", "else:")
        with self.nested():
            self.body(results)
        self.emit("}")
        return results

    def loop(self):
        count = self.random.randint(1, 3)
        inits, carried, results = self.picks(count), self.fresh(count), self.fresh(count)
        (i,), n = self.fresh(1), self.index()
        self.emit(python=f"{names(carried)} = {names(inits)}")
        self.emit(
            f"{ssa(results)} = scf.for %{i} = %c0 to %{n} step %c1"
            f" iter_args({bind(carried, inits)}) -> ({self.types(inits)}) {{",
            f"for {i} in range({n}):",
        )
        with self.nested():
            self.tensors += carried
            self.indices.append(i)
            self.body(carried)
        self.emit("}", f"{names(results)} = {names(carried)}")
        return results

    def while_loop(self):
        inits = self.picks(self.random.randint(1, 2))
        before, after = self.fresh(len(inits)), self.fresh(self.random.randint(1, 2))
        results, (i, j, end, more), n = self.fresh(len(after)), self.fresh(4), self.index()
        self.emit(python=f"{names([i, *before])} = {names(['0', *inits])}")
        self.emit(
            f"{ssa([end, *results])} = scf.while ({bind([i, *before], ['c0', *inits])})"
            f" : (index, {self.types(inits)}) -> (index, {self.types(after)}) {{",
            "while True:",
        )
        with self.nested():
            self.tensors += before
            self.steps(self.random.randrange(2))
            passed = self.picks(len(after))
            self.emit(f"%{more} = arith.cmpi ult, %{i}, %{n} : index")
            self.emit(
                f"scf.condition(%{more}) {ssa([i, *passed])} : index, {self.types(after)}",
                f"{names([j, *after])} = {names([i, *passed])}",
            )
            self.emit(python=f"if {i} >= {n}: break")
        with self.nested():
            self.emit(f"}} do {{ ^bb0(%{j}: index, {self.declare(after)}):")
            self.tensors += after
            self.steps(self.random.randrange(3))
            following = self.define(f"arith.addi %{j}, %c1 : index", f"{j} + 1")
            values = [following, *self.picks(len(inits))]
            self.emit(
                f"scf.yield {ssa(values)} : index, {self.types(inits)}",
                f"{names([i, *before])} = {names(values)}",
            )
        self.emit("}", f"{names(results)} = {names(after)}")
        return results

    def forall(self):
        if not self.parallel:
            return []
        t, (i, shared, result) = self.pick(), self.fresh(3)
        self.emit(python=f"{shared} = {t}")
        self.emit(
            f"%{result} = scf.forall (%{i}) in (3) shared_outs(%{shared} = %{t}) -> {self.type} {{",
            f"for {i} in range(3):",
        )
        with self.nested():
            self.indices.append(i)
            self.steps(self.random.randrange(3))
            at = self.line_at(i)
            line = self.new_line(shared, at)
            self.emit(
                f"scf.forall.in_parallel {{ tensor.parallel_insert_slice %{line} into"
                f" %{shared}{at[0]} : {self.row} into {self.type} }}",
                f"{shared} = put({shared}, {at[1]}, {line})",
            )
        self.emit("}", f"{result} = {shared}")
        return [result]

    def steps(self, count):
        kinds = [self.binary, self.binary, self.accumulate, self.transpose, self.fill, self.call]
        kinds += [self.constant, self.insert, self.insert_line, self.insert_line, self.select]
        if self.depth < 3:
            kinds += [self.branch, self.switch, self.loop, self.loop, self.while_loop, self.forall]
        for _ in range(count):
            results = self.random.choice(kinds)()
            self.tensors += results

    def declare(self, tensors):
        return ", ".join(f"%{name}: {self.type}" for name in tensors)

    def function(self, name, visibility, arity, count):
        self.tensors, self.indices = self.fresh(arity), ["c0", "c1", "c3", "n", "n"]
        self.emit(
            f"func.func {visibility} @{name}(%n: index, {self.declare(self.tensors)})"
            f" -> ({self.types(range(count))}) {{",
            f"def {name}(n, {names(self.tensors)}):",
        )
        with self.nested():
            for constant, value in [("c0", 0), ("c1", 1), ("c3", 3)]:
                self.emit(f"%{constant} = arith.constant {value} : index", f"{constant} = {value}")
            self.emit(f"%size = tensor.dim %{self.tensors[0]}, %c0 : {self.type}")
            self.steps(self.random.randrange(7))
            values = self.picks(count)
            self.emit(f"return {ssa(values)} : {self.types(values)} }}", f"return {names(values)}")
        self.functions.append((name, arity, count))

    def module(self):
        for name in ["g", "h"]:
            self.function(name, "private", self.random.randint(1, 2), self.random.randint(1, 3))
        self.function("step", "private", 2, 2)
        T = self.type
        self.emit(f"""
          func.func @f(%n: index, %a: {T}, %b: {T}, %repeats: index) -> ({T}, {T}) {{
            %c0 = arith.constant 0 : index
            %c1 = arith.constant 1 : index
            %r:2 = scf.for %i = %c0 to %repeats step %c1 iter_args(%x = %a, %y = %b) -> ({T}, {T}) {{
              %s:2 = func.call @step(%n, %x, %y) : (index, {T}, {T}) -> ({T}, {T})
              scf.yield %s#0, %s#1 : {T}, {T}
            }}
            return %r#0, %r#1 : {T}, {T}
          }}""")
        scope = {"np": np, "put": put, "size": self.size}
        exec("\n".join(self.python), scope)
        return "\n".join(filter(None, self.mlir)), scope["step"]


def ssa(values):
    return ", ".join(f"%{value}" for value in values)


def names(values):
    return ", ".join(values) + ","


def bind(targets, values):
    return ", ".join(f"%{target} = %{value}" for target, value in zip(targets, values, strict=True))


def put(array, where, value):
    result = array.copy()
    result[where] = value
    return result


@pytest.mark.parametrize("seed", range(int(os.environ.get("RT_TENSOR_PROGRAMS", "18"))))
def test_program_gives_numpys_values_in_flat_memory(seed):
    pipeline = PIPELINES[seed % len(PIPELINES)]
    # Upstream cannot turn a forall on tensors into branches.
    writer = Writer(seed, parallel=pipeline != "convert-scf-to-cf")
    source, step = writer.module()
    budget = 100 * max(4 * writer.size**2, 256)
    f = rt.compile(source, pipeline=pipeline, max_call_memory=budget)["f"]

    shape = (2, writer.size, writer.size)
    inputs = np.random.default_rng(seed).integers(-99, 99, shape, np.int32)
    for n, repeats in [(0, 2), (1, 1), (2, 200), (3, 2)]:
        expected, given = inputs, inputs.copy()
        for _ in range(repeats):
            expected = step(n, *expected)
        np.testing.assert_array_equal(f(n, *given, repeats), expected, err_msg=source)
        np.testing.assert_array_equal(given, inputs, err_msg=source)
