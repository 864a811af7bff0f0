"""On a GPU, the ops on sparse tensors run on the host, between the dense ones' kernels."""

import numpy as np
import pytest

import libruntime as rt
from helpers import same
from sparse_forms import CSR, decode, encode, sample

DENSE = "tensor<8x8xf32>"
SOURCE = f"""!csr = {CSR.of("8x8")}
func.func @f(%a: !csr, %x: {DENSE}) -> ({DENSE}, !csr) {{
  %h = linalg.matmul ins(%x, %x : {DENSE}, {DENSE}) outs(%x : {DENSE}) -> {DENSE}
  %y = linalg.matmul ins(%a, %h : !csr, {DENSE}) outs(%h : {DENSE}) -> {DENSE}
  %z = arith.addf %y, %y : {DENSE}
  %empty = tensor.empty() : !csr
  %sampled = linalg.mul ins(%a, %z : !csr, {DENSE}) outs(%empty : !csr) -> !csr
  %s = linalg.matmul ins(%sampled, %a : !csr, !csr) outs(%empty : !csr) -> !csr
  return %z, %s : {DENSE}, !csr
}}"""


def test_a_mixed_function(device):
    context, rng = rt.Context(device=device, cache=False), np.random.default_rng(0)
    with pytest.warns(rt.CompileWarning, match="the ops on sparse tensors run on the host"):
        f = context.compile(SOURCE)["f"]
    a, x = sample(rng, (8, 8)), sample(rng, (8, 8), 1)
    h = x @ x + x
    for given in (x, context.to_device(x, device)):
        z, s = f(encode(CSR, a), given)
        same(z if given is x else z.numpy(), 2 * (a @ h + h))
        same(decode(s), (a * 2 * (a @ h + h)) @ a)
