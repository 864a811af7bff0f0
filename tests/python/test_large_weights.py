"""Weights large enough to be decoded on arrival, folded in bulk and freed once they are replaced."""

import subprocess

import ml_dtypes
import numpy as np
import pytest

import libruntime as rt
from helpers import same

ROWS, COLUMNS = 523, 519
WEIGHT = f"tensor<{ROWS}x{COLUMNS}xf32>"
TURNED = f"tensor<{COLUMNS}x{ROWS}xf32>"
W = np.random.default_rng(0).integers(-8, 9, (ROWS, COLUMNS)).astype(np.float32)
X = np.random.default_rng(1).integers(-8, 9, (3, ROWS)).astype(np.float32)


def module_with(weight, body, form="dense"):
    """`body` has VALUE where the weight goes."""
    digits = weight.tobytes().hex().upper()
    if form == "dense":
        return body.replace("VALUE", f'dense<"0x{digits}">')
    resources = f'{{-# dialect_resources: {{ builtin: {{ w: "0x04000000{digits}" }} }} #-}}'
    return body.replace("VALUE", "dense_resource<w>") + resources


def product(extra_types="", extra_results="", extra_ops=""):
    return f"""
    func.func @f(%x: tensor<3x{ROWS}xf32>) -> (tensor<3x{COLUMNS}xf32>{extra_types}) {{
      %w = arith.constant VALUE : {WEIGHT}
      %z = arith.constant dense<0.0> : tensor<3x{COLUMNS}xf32>
      %y = linalg.matmul ins(%x, %w : tensor<3x{ROWS}xf32>, {WEIGHT})
                         outs(%z : tensor<3x{COLUMNS}xf32>) -> tensor<3x{COLUMNS}xf32>
      {extra_ops}
      return %y{extra_results} : tensor<3x{COLUMNS}xf32>{extra_types}
    }}"""


@pytest.mark.parametrize("form", ["dense", "resource"])
def test_each_way_in_gives_the_weights(form, tmp_path):
    text, bytecode = tmp_path / "m.mlir", tmp_path / "m.mlirbc"
    text.write_text(module_with(W, product(), form))
    subprocess.run(["mlir-opt-22", "--emit-bytecode", text, "-o", bytecode], check=True)
    for path in (text, bytecode):
        given = path.read_bytes()
        same(rt.compile(given, cache=False)["f"](X), X @ W)
        assert given == path.read_bytes()
        for _ in ("miss", "hit"):
            module = rt.compile(path)
            same(module["f"](X), X @ W)
    module.save(tmp_path / "m.rtm")
    same(rt.load(tmp_path / "m.rtm")["f"](X), X @ W)
    same(rt.compile(text, cache=False, isolation="none")["f"](X), X @ W)


@pytest.mark.parametrize("form", ["dense", "resource"])
def test_a_weight_that_is_still_used_stays(form):
    source = module_with(W, product(f", {WEIGHT}", ", %w"), form)
    y, w = rt.compile(source)["f"](X)
    same(y, X @ W)
    same(w, W)


def test_a_resource_may_have_two_types():
    flat = f"tensor<{W.size}xf32>"
    body = product(f", {flat}", ", %flat", f"%flat = arith.constant VALUE : {flat}")
    y, w = rt.compile(module_with(W, body, "resource"))["f"](X)
    same(y, X @ W)
    same(w, W.ravel())


@pytest.mark.parametrize("order", [1, -1])
def test_each_target_has_the_weights(order):
    source = module_with(W, product())
    same(rt.compile(source, target=["cpu", "cpu:x86-64"][::order])["f"](X), X @ W)


def test_digits_that_are_no_weight_are_left_alone():
    comment = '// dense<"0x' + "AB" * 20000 + '">\n'
    same(rt.compile(comment + module_with(W, product()))["f"](X), X @ W)


@pytest.mark.parametrize(
    ("form", "old", "new", "message"),
    [
        ("dense", '00">', '0G">', "hex digits"),
        ("dense", '00">', '0">', "hex"),
        ("dense", '00">', '">', "hex data size is invalid"),
        ("dense", "linalg.matmul", "linalg.matmol", r"<source>:5:\d+: error: custom op"),
        ("resource", "0x04000000", "0x03000000", "non-power-of-2"),
    ],
)
def test_a_fault_is_explained(form, old, new, message):
    weight = W.copy()
    weight[-1, -1] = 0
    with pytest.raises(rt.Error, match=message):
        rt.compile(module_with(weight, product(), form).replace(old, new))


def test_a_truncated_file_is_an_error():
    with pytest.raises(rt.Error, match="expected '\"'"):
        rt.compile(module_with(W, product())[: 3 << 19])


TYPES = {"f64": np.float64, "f32": np.float32, "f16": np.float16, "bf16": ml_dtypes.bfloat16}


def folded(weight, source_type, result_type, body):
    """The transpose of `weight`, with `body` making %r of its element %a."""
    source, result = WEIGHT.replace("f32", source_type), TURNED.replace("f32", result_type)
    text = f"""
    func.func @f() -> {result} {{
      %w = arith.constant VALUE : {source}
      %e = tensor.empty() : {result}
      %y = linalg.generic {{iterator_types = ["parallel", "parallel"],
             indexing_maps = [affine_map<(i, j) -> (i, j)>, affine_map<(i, j) -> (j, i)>]}}
           ins(%w : {source}) outs(%e : {result}) {{
        ^bb0(%a: {source_type}, %unused: {result_type}):
        {body} : {result_type}
      }} -> {result}
      return %y : {result}
    }}"""
    text = module_with(weight, text, "resource")
    assert "linalg.generic" not in rt.dump(text, "rt-fold-constants")
    return rt.compile(text)["f"]()


def same_floats(actual, expected):
    assert actual.dtype == expected.dtype
    np.testing.assert_array_equal(actual.astype(np.float64), expected.astype(np.float64))
    numbers = ~np.isnan(expected)
    same(np.signbit(actual)[numbers], np.signbit(expected)[numbers])


def any_bits(dtype):
    size = W.size * np.dtype(dtype).itemsize
    return np.frombuffer(np.random.default_rng(2).bytes(size), dtype).reshape(W.shape)


@pytest.mark.parametrize("name", TYPES)
@pytest.mark.filterwarnings("ignore::RuntimeWarning")
def test_folded_arithmetic_rounds_as_written(name):
    weight = any_bits(TYPES[name])
    body = f"""%k = arith.constant 3.0 : {name}
        %p = arith.divf %a, %k : {name}
        %q = arith.mulf %p, %a : {name}
        %r = arith.subf %q, %a : {name}
        linalg.yield %r"""
    same_floats(folded(weight, name, name, body), (weight / TYPES[name](3) * weight - weight).T)


@pytest.mark.parametrize("name", ["f16", "bf16"])
@pytest.mark.filterwarnings("ignore::RuntimeWarning")
def test_folded_truncation_rounds_to_nearest(name):
    weight = any_bits(np.float32)
    body = f"%r = arith.truncf %a : f32 to {name}\n linalg.yield %r"
    same_floats(folded(weight, "f32", name, body), weight.astype(TYPES[name]).T)


@pytest.mark.parametrize("bits", [8, 64])
def test_a_folded_transpose_moves_bytes(bits):
    weight = any_bits(f"int{bits}")
    same(folded(weight, f"i{bits}", f"i{bits}", "linalg.yield %a"), weight.T)
