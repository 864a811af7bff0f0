"""The sparse programs of tests/workloads, under our pipelines and under stock ones."""

import os

import numpy as np
import pytest

import libruntime as rt
import reference
from helpers import TESTS, same
from sparse_forms import CSR32, Form, encode, sample

rng = np.random.default_rng(0)
HEADS = Form("i: dense, j: compressed, k: dense")
SOFTMAX = TESTS / "workloads" / "sparse_softmax.mlir"
SPMM = TESTS / "workloads" / "sparse_spmm_csr.mlir"

# It updates its argument, and then the result of that, in place.
IN_PLACE = f"""
!edges = {HEADS.of()}
#entry = affine_map<(i, j, h) -> (i, j, h)>
func.func @f(%x: !edges, %scales: tensor<?x?xf32>) -> (!edges, !edges) {{
  %y = linalg.generic {{indexing_maps = [#entry], iterator_types = ["parallel", "parallel", "parallel"]}}
      outs(%x : !edges) {{
  ^bb0(%value: f32):
    %i = linalg.index 0 : index
    %h = linalg.index 2 : index
    %scaled = sparse_tensor.unary %value : f32 to f32
      present = {{
      ^bb0(%v: f32):
        %scale = tensor.extract %scales[%i, %h] : tensor<?x?xf32>
        %product = arith.mulf %v, %scale : f32
        sparse_tensor.yield %product : f32
      }}
      absent = {{}}
    linalg.yield %scaled : f32
  }} -> !edges
  return %y, %x : !edges, !edges
}}"""

STOCK = "linalg-generalize-named-ops,sparsification-and-bufferization"
PIPELINES = [
    "default",
    "reference",
    "linalg-fold-unit-extent-dims,canonicalize",
    "func.func(linalg-fold-unit-extent-dims),rt-import,rt-graph,rt-cpu",
    f"linalg-fold-unit-extent-dims,{STOCK},rt-cpu",
    "sparsifier",
    "builtin.module(sparsifier{enable-runtime-library=true parallelization-strategy=dense-outer-loop vl=4})",
    "one-shot-bufferize{bufferize-function-boundaries},convert-linalg-to-loops",
]


def edges(rows, columns, heads, density):
    mask = sample(rng, (rows, columns), density) != 0
    positions = np.concatenate([[0], mask.sum(axis=1).cumsum()]).astype(np.int64)
    values = 20 * rng.standard_normal((positions[-1], heads), np.float32)
    return rt.Sparse((rows, columns, heads), [None, (positions, mask.nonzero()[1]), None], values)


@pytest.mark.parametrize("passes", PIPELINES)
def test_softmax(passes):
    softmax = rt.compile(SOFTMAX, pipeline=passes)["sparse_softmax"]
    cases = [(37, 50, 3, 0.3), (9, 40, 1, 0.9), (6, 5, 2, 0), (0, 0, 1, 0), (400, 300, 70, 0.1)]
    for rows, columns, heads, density in cases:
        scores = edges(rows, columns, heads, density)
        before = scores.values.copy()
        result = softmax(scores)
        expected = reference.sparse_softmax(scores.levels[1][0], before.reshape(-1, heads))
        assert result.shape == scores.shape and result.levels[0] is result.levels[2] is None
        same(result.levels[1][0], scores.levels[1][0])
        same(result.levels[1][1], scores.levels[1][1])
        np.testing.assert_allclose(result.values, expected.ravel(), rtol=1e-4, atol=1e-30)
        same(scores.values, before)


@pytest.mark.parametrize("passes", PIPELINES)
def test_spmm(passes):
    spmm = rt.compile(SPMM, pipeline=passes)["sparse_spmm_csr"]
    for density in (0.2, 0):
        a, b = encode(CSR32, sample(rng, (48, 80), density)), sample(rng, (80, 24), 1)
        same(spmm(a, b), reference.sparse_spmm_csr(*a.levels[1], a.values, b))


@pytest.mark.parametrize("passes", PIPELINES)
def test_an_update_in_place_leaves_the_argument_alone(passes):
    x, scales = edges(7, 9, 2, 0.5), rng.standard_normal((7, 2), np.float32)
    dense = x.to_dense()
    y, original = rt.compile(IN_PLACE, pipeline=passes)["f"](x, scales)
    same(y.to_dense(), dense * scales[:, None, :])
    same(original.to_dense(), dense)
    same(x.to_dense(), dense)


def test_a_load_in_the_body_is_checked(compile_f):
    x = encode(HEADS, np.ones((3, 2, 2), np.float32))
    with pytest.raises(rt.Error, match="index 2 is out of bounds"):
        compile_f(IN_PLACE)(x, np.ones((2, 2), np.float32))


@pytest.mark.parametrize("rest", ["rt-import,rt-graph,rt-cpu", "sparsifier"])
def test_the_sparse_assembler_takes_arrays(rest):
    spmm = rt.compile(SPMM, pipeline=f"sparse-assembler,{rest}")["sparse_spmm_csr"]
    dense, b = sample(rng, (48, 80)), sample(rng, (80, 24), 1)
    a = encode(CSR32, dense)
    same(spmm(*a.levels[1], a.values, b), dense @ b)
    a.levels[1][1][5] = 80
    with pytest.raises(rt.Error, match=r"coordinates\[5\] is 80|index 80 is out of bounds"):
        spmm(*a.levels[1], a.values, b)


def test_a_saved_module_keeps_its_encodings():
    spmm = rt.load(rt.compile(SPMM).to_bytes())["sparse_spmm_csr"]
    dense, b = sample(rng, (48, 80)), sample(rng, (80, 24), 1)
    same(spmm(rt.Sparse.from_array(dense), b), dense @ b)
    assert (spmm.arguments[0].kind, spmm.arguments[0].shape) == ("sparse", (48, 80))


@pytest.mark.parametrize("passes", ["default", "sparsifier"])
def test_memory_stays_flat(passes):
    softmax = rt.compile(SOFTMAX, pipeline=passes)["sparse_softmax"]
    scores = edges(10, 12, 2, 0.4)
    converted = rt.Sparse.from_array(scores.to_dense())

    def resident_after(calls):
        for call in range(calls):
            softmax(scores if call % 2 else converted)
        with open("/proc/self/statm") as counts:
            return int(counts.read().split()[1]) * os.sysconf("SC_PAGESIZE")

    before = resident_after(500)
    assert resident_after(10_000) - before < 400_000


def test_check_takes_sparse_arguments():
    assert rt.check(SOFTMAX, edges(9, 7, 2, 0.5)).agrees
