"""Small functions, and models of any depth, as linalg."""

from collections.abc import Callable

import numpy as np

Shape = tuple[int, ...]
Tensor = tuple[str, Shape]


def small_function(number: int) -> str:
    """What an array language might compile. It is one line, and differs for each number."""
    vector, same = "tensor<?xf32>", "affine_map<(i) -> (i)>"
    return (
        f"func.func @f(%x: {vector}, %y: {vector}) -> {vector} {{ "
        f"%k = arith.constant {number}.0 : f32 "
        f'%r = linalg.generic {{indexing_maps = [{same}, {same}], iterator_types = ["parallel"]}} '
        f"ins(%x : {vector}) outs(%y : {vector}) {{ ^bb0(%a: f32, %b: f32): "
        "%p = arith.mulf %a, %k : f32 %s = arith.addf %p, %b : f32 linalg.yield %s : f32 "
        f"}} -> {vector} return %r : {vector} }}"
    )


def type_of(shape: Shape) -> str:
    return f"tensor<{'x'.join(map(str, shape))}xf32>"


class Model:
    """Writes one function, op by op."""

    def __init__(self) -> None:
        self.lines = ["%zero = arith.constant 0.0 : f32"]
        self.resources: list[str] = []
        self.random = np.random.default_rng(0)

    def add(self, op: str, shape: Shape) -> Tensor:
        name = f"%v{len(self.lines)}"
        self.lines.append(f"{name} = {op}")
        return name, shape

    def weight(self, *shape: int) -> Tensor:
        name = f"w{len(self.resources)}"
        values = self.random.random(shape, np.float32) - np.float32(0.5)
        self.resources.append(f'{name}: "0x04000000{values.tobytes().hex()}"')
        return self.add(f"arith.constant dense_resource<{name}> : {type_of(shape)}", shape)

    def empty(self, shape: Shape) -> Tensor:
        return self.add(f"tensor.empty() : {type_of(shape)}", shape)

    def named(self, op: str, inputs: list[Tensor], start: Tensor) -> Tensor:
        names, types = (
            ", ".join(x) for x in zip(*((n, type_of(s)) for n, s in inputs), strict=True)
        )
        result = type_of(start[1])
        text = f"linalg.{op} ins({names} : {types}) outs({start[0]} : {result}) -> {result}"
        return self.add(text, start[1])

    def zeros(self, *shape: int) -> Tensor:
        result = type_of(shape)
        fill = f"linalg.fill ins(%zero : f32) outs({self.empty(shape)[0]} : {result}) -> {result}"
        return self.add(fill, shape)

    def relu(self, x: Tensor) -> Tensor:
        return self.named("max", [x, self.zeros(*x[1])], self.empty(x[1]))

    def matmul(self, a: Tensor, b: Tensor) -> Tensor:
        return self.named("matmul", [a, b], self.zeros(a[1][0], b[1][1]))

    def dense(self, x: Tensor, width: int) -> Tensor:
        return self.matmul(x, self.weight(x[1][1], width))

    def finish(self, shape: Shape, result: Tensor) -> str:
        returned = type_of(result[1])
        head = f"func.func @main(%x: {type_of(shape)}) -> {returned} {{"
        tail = f"return {result[0]} : {returned}\n}}"
        resources = "{-# dialect_resources: { builtin: {\n" + ",\n".join(self.resources) + "}} #-}"
        return "\n".join([head, *self.lines, tail, resources])


def mlp_layer(model: Model, x: Tensor, width: int) -> Tensor:
    return model.relu(model.dense(x, width))


def conv_layer(model: Model, x: Tensor, width: int) -> Tensor:
    name, (batch, rows, columns, channels) = x
    shape = (batch, rows + 2, columns + 2, channels)
    padded = model.add(
        f"tensor.pad {name} low[0, 1, 1, 0] high[0, 1, 1, 0] {{ "
        "^bb0(%n: index, %h: index, %w: index, %c: index): tensor.yield %zero : f32 "
        f"}} : {type_of(x[1])} to {type_of(shape)}",
        shape,
    )
    inputs = [padded, model.weight(3, 3, channels, width)]
    return model.relu(
        model.named("conv_2d_nhwc_hwcf", inputs, model.zeros(batch, rows, columns, width))
    )


def transformer_layer(model: Model, x: Tensor, width: int) -> Tensor:
    length, features = x[1]
    query, key, value = (model.dense(x, width) for _ in range(3))
    turned, square = (width, length), (length, length)
    key = model.add(
        f"linalg.transpose ins({key[0]} : {type_of(key[1])}) "
        f"outs({model.empty(turned)[0]} : {type_of(turned)}) permutation = [1, 0]",
        turned,
    )
    scores = model.named("softmax dimension(1)", [model.matmul(query, key)], model.empty(square))
    attended = model.dense(model.matmul(scores, value), features)
    x = model.named("add", [x, attended], model.empty(x[1]))
    hidden = model.dense(mlp_layer(model, x, 4 * width), features)
    return model.named("add", [x, hidden], model.empty(x[1]))


KINDS: dict[str, tuple[Callable[[Model, Tensor, int], Tensor], Shape]] = {
    "MLP": (mlp_layer, (32, 64)),
    "conv": (conv_layer, (1, 14, 14, 64)),
    "transformer": (transformer_layer, (48, 64)),
}


def chain(kind: str, layers: int, distinct: bool = False, width: int = 64) -> str:
    """Distinct layers differ in width, so that no kernel serves two."""
    layer, shape = KINDS[kind]
    model = Model()
    x: Tensor = ("%x", shape)
    for index in range(layers):
        x = layer(model, x, width + index * distinct)
    return model.finish(shape, x)
