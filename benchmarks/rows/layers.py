"""Softmax, layer norm, attention and an MLP, decomposed as front ends emit them."""

import itertools
import math
from typing import Any

from .matmuls import product
from .row import Operand, Row, Shape, spelled, weights
from .writer import MINUS_INFINITY, Value, Writer

EPSILON = 1e-5


def softmax_formula(xp: Any, x: Any, axis: int = -1) -> Any:
    powers = xp.exp(x - x.max(axis, keepdims=True))
    return powers / powers.sum(axis, keepdims=True)


def softmax(shape: Shape, axis: int = 1) -> Row:
    return Row(
        f"softmax {spelled(shape)}" + f", axis {axis}" * (axis != len(shape) - 1),
        (Operand("x", shape, span=(-4, 4)),),
        lambda f, x: f.softmax(x, axis),
        lambda xp, x: softmax_formula(xp, x, axis),
        torch=(lambda torch: lambda x: x.softmax(axis),),
        onnx=(f"y = Softmax<axis = {axis}>(x)",),
    )


def layer_norm(rows: int, columns: int) -> Row:
    def linalg(f: Writer, x: Value, gain: Value, bias: Value) -> Value:
        def mean(values: Value) -> Value:
            add, zeros = "%r = arith.addf %in0, %out : f32", f.fill(x.sizes[:1])
            sums = f.generic("ij->i", [values], add, out=zeros)
            return f.generic("i->i", [sums], f"%r = arith.divf %in0, {count} : f32")

        count, epsilon = f.as_float(x.sizes[1]), f.scalar(EPSILON, "f32")
        centred = f.generic("ij,i->ij", [x, mean(x)], "%r = arith.subf %in0, %in1 : f32")
        squares = f.generic("ij->ij", [centred], "%r = arith.mulf %in0, %in0 : f32")
        body = f"%sum = arith.addf %in0, {epsilon} : f32\n%r = math.rsqrt %sum : f32"
        scale = f.generic("i->i", [mean(squares)], body)
        body = """%normal = arith.mulf %in0, %in1 : f32
            %scaled = arith.mulf %normal, %in2 : f32
            %r = arith.addf %scaled, %in3 : f32"""
        return f.generic("ij,i,j,j->ij", [centred, scale, gain, bias], body)

    def formula(xp: Any, x: Any, gain: Any, bias: Any) -> Any:
        centred = x - x.mean(1, keepdims=True)
        variance = (centred * centred).mean(1, keepdims=True)
        return centred * (1 / xp.sqrt(variance + EPSILON)) * gain + bias

    x = Operand("x", (rows, columns), fixed=(1,))
    return Row(
        f"layer norm {rows}x{columns}",
        (x, weights("gain", (columns,)), weights("bias", (columns,))),
        linalg,
        formula,
        torch=(lambda torch, gain, bias: lambda x: torch.layer_norm(x, (columns,), gain, bias),),
        onnx=("y = LayerNormalization(x, gain, bias)",),
    )


def scaling_of_scores(factor: str, causal: bool) -> str:
    """The body of an op over heads, queries and keys."""
    if not causal:
        return f"%r = arith.mulf %in0, {factor} : f32"
    return f"""%query = linalg.index 1 : index
        %key = linalg.index 2 : index
        %hidden = arith.constant {MINUS_INFINITY} : f32
        %seen = arith.cmpi ule, %key, %query : index
        %scaled = arith.mulf %in0, {factor} : f32
        %r = arith.select %seen, %scaled, %hidden : f32"""


def attention(heads: int, queries: int, keys: int, depth: int, causal: bool = False) -> Row:
    scale = 1 / math.sqrt(depth)

    def linalg(f: Writer, q: Value, k: Value, v: Value) -> Value:
        body = scaling_of_scores(f.scalar(scale, "f32"), causal)
        scores = f.generic("hij->hij", [product(f, q, k, transposed="b")], body)
        return product(f, f.softmax(scores, 2), v)

    def formula(xp: Any, q: Any, k: Any, v: Any) -> Any:
        scores = q @ k.swapaxes(1, 2) * scale
        if causal:
            scores = xp.where(xp.tri(queries, keys, dtype=bool), scores, -xp.inf)
        return softmax_formula(xp, scores) @ v

    def fused(torch: Any) -> Any:
        op = torch.nn.functional.scaled_dot_product_attention
        return lambda q, k, v: op(q[None], k[None], v[None], is_causal=causal)[0].contiguous()

    def stepwise(torch: Any) -> Any:
        mask = torch.full((queries, keys), -math.inf if causal else 0.0).triu(1)
        return lambda q, k, v: torch.baddbmm(mask, q, k.mT, alpha=scale).softmax(2) @ v

    fused_graph = f"""
        axes = Constant<value_ints = [0]>()
        q4 = Unsqueeze(q, axes)
        k4 = Unsqueeze(k, axes)
        v4 = Unsqueeze(v, axes)
        y4 = Attention<is_causal = {int(causal)}>(q4, k4, v4)
        y = Squeeze(y4, axes)"""
    stepwise_graph = f"""
        scale = Constant<value = float {{{scale}}}>()
        turned = Transpose<perm = [0, 2, 1]>(k)
        products = MatMul(q, turned)
        scores = Mul(products, scale)
        shares = Softmax(scores)
        y = MatMul(shares, v)"""
    lengths = {"q": queries, "k": keys, "v": keys}
    return Row(
        f"attention {heads} heads of {depth}, {queries}x{keys}" + ", causal" * causal,
        tuple(Operand(n, (heads, size, depth), fixed=(2,)) for n, size in lengths.items()),
        linalg,
        formula,
        torch=(fused, stepwise),
        onnx=(fused_graph,) if causal else (fused_graph, stepwise_graph),
        flops=4 * heads * queries * keys * depth,
    )


def mlp(batch: int, widths: Shape) -> Row:
    """Each layer is a product, a bias and a ReLU."""
    layers = list(itertools.pairwise(widths))

    def linalg(f: Writer, x: Value, *parameters: Value) -> Value:
        body = """%zero = arith.constant 0.0 : f32
            %sum = arith.addf %in0, %in1 : f32
            %r = arith.maximumf %sum, %zero : f32"""
        for w, bias in zip(parameters[::2], parameters[1::2], strict=True):
            x = f.generic("ij,j->ij", [product(f, x, w, transposed="b"), bias], body)
        return x

    def formula(xp: Any, x: Any, *parameters: Any) -> Any:
        for w, bias in zip(parameters[::2], parameters[1::2], strict=True):
            x = xp.maximum(x @ w.T + bias, 0)
        return x

    def in_torch(torch: Any, *parameters: Any) -> Any:
        def function(x: Any) -> Any:
            for w, bias in zip(parameters[::2], parameters[1::2], strict=True):
                x = torch.nn.functional.linear(x, w, bias).relu_()
            return x

        return function

    operands, graph = [Operand("x", (batch, widths[0]), fixed=(1,))], "x0 = Identity(x)\n"
    for i, (inputs, outputs) in enumerate(layers):
        operands += [weights(f"w{i}", (outputs, inputs), inputs), weights(f"bias{i}", (outputs,))]
        graph += f"sums{i} = Gemm<transB = 1>(x{i}, w{i}, bias{i})\nx{i + 1} = Relu(sums{i})\n"
    return Row(
        f"MLP {'-'.join(map(str, widths))}, batch of {batch}",
        tuple(operands),
        linalg,
        formula,
        torch=(in_torch,),
        onnx=(graph + f"y = Identity(x{len(layers)})",),
        flops=2 * batch * sum(inputs * outputs for inputs, outputs in layers),
    )


ROWS = (
    softmax((1024, 64)),
    softmax((4099, 7)),
    softmax((37, 10001)),
    softmax((21, 16384), axis=0),
    layer_norm(512, 768),
    layer_norm(1999, 61),
    attention(12, 197, 197, 64),
    attention(8, 512, 512, 64, causal=True),
    attention(16, 1, 1001, 64),
    mlp(64, (784, 512, 256, 10)),
)
