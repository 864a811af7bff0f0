"""Each kind of op on sparse tensors, against NumPy."""

import numpy as np
import pytest
import scipy.sparse

import libruntime as rt
from helpers import TESTS, f32, i32, same
from sparse_forms import (
    COO,
    CSC,
    CSR,
    CSR32,
    FORMS,
    VECTOR,
    Form,
    decode,
    encode,
    entries_of,
    sample,
)

rng = np.random.default_rng(0)
BENCHMARK = TESTS.parent / "benchmarks" / "sparse.mlir"
ALIASES = f"""
!csr = {CSR.of()}
!csc = {CSC.of()}
!coo = {COO.of()}
!vector = {VECTOR.of()}
!dense = tensor<?x?xf32>
#same = affine_map<(i, j) -> (i, j)>
"""
SIZES = """
  %c0 = arith.constant 0 : index
  %c1 = arith.constant 1 : index
  %zero = arith.constant 0.0 : f32
  %m = tensor.dim %a, %c0 : !csr
  %n = tensor.dim %a, %c1 : !csr
"""


def elementwise(body):
    """`body` makes %r of %x and %y, which are elements of two sparse matrices."""
    return f"""{ALIASES} func.func @f(%a: !csr, %b: !coo) -> !csr {{ {SIZES}
      %empty = tensor.empty(%m, %n) : !csr
      %result = linalg.generic {{indexing_maps = [#same, #same, #same], iterator_types = ["parallel", "parallel"]}}
          ins(%a, %b : !csr, !coo) outs(%empty : !csr) {{
      ^bb0(%x: f32, %y: f32, %unused: f32):
        {body}
        linalg.yield %r : f32
      }} -> !csr
      return %result : !csr
    }}"""


def region(arguments, op, type="f32"):
    names = ", ".join(f"%{name}: f32" for name in arguments)
    return f"{{ ^bb0({names}): %t = {op} : f32 \n sparse_tensor.yield %t : {type} }}"


BINARY = "%r = sparse_tensor.binary %x, %y : f32, f32 to f32"
SEMIRINGS = {
    "union": (
        f"{BINARY} overlap = {region('uv', 'arith.subf %u, %v')} left = identity right = {region('v', 'arith.negf %v')}",
        lambda a, b: ((a != 0) | (b != 0), a - b),
    ),
    "intersection": (
        f"{BINARY} overlap = {region('uv', 'arith.addf %u, %v')} left = {{}} right = {{}}",
        lambda a, b: ((a != 0) & (b != 0), a + b),
    ),
    "difference": (
        f"{BINARY} overlap = {{}} left = identity right = {{}}",
        lambda a, b: ((a != 0) & (b == 0), a),
    ),
    "complement": (
        "%r = sparse_tensor.unary %x : f32 to f32 present = {} absent = { sparse_tensor.yield %zero : f32 }",
        lambda a, b: (a == 0, 0 * a),
    ),
    "select": (
        f"%r = sparse_tensor.select %y : f32 {region('v', 'arith.cmpf ogt, %v, %zero', 'i1')}",
        lambda a, b: (b > 0, b),
    ),
    "relu": ("%r = arith.maximumf %x, %zero : f32", lambda a, b: (a != 0, np.maximum(a, 0))),
    "fills in": ("%r = math.exp2 %x : f32", lambda a, b: (a == a, np.exp2(a))),
}


@pytest.mark.parametrize("name", SEMIRINGS)
def test_which_entries_a_body_makes(compile_f, name):
    body, expect = SEMIRINGS[name]
    a, b = sample(rng, (9, 40), 0.4), sample(rng, (9, 40), 0.4)
    stored, values = expect(a, b)
    result = compile_f(elementwise(body))(encode(CSR, a), encode(COO, b))
    assert entries_of(result) == [(tuple(p), values[tuple(p)]) for p in np.argwhere(stored)]


def test_shortest_paths_by_a_min_plus_product(compile_f):
    f = compile_f(f"""{ALIASES} func.func @f(%a: !csr, %b: !csc) -> !csr {{ {SIZES}
      %infinity = arith.constant 0x7F800000 : f32
      %empty = tensor.empty(%m, %m) : !csr
      %result = linalg.generic {{indexing_maps = [affine_map<(i, j, k) -> (i, k)>, affine_map<(i, j, k) -> (k, j)>,
          affine_map<(i, j, k) -> (i, j)>], iterator_types = ["parallel", "parallel", "reduction"]}}
          ins(%a, %b : !csr, !csc) outs(%empty : !csr) {{
      ^bb0(%x: f32, %y: f32, %best: f32):
        {BINARY} overlap = {region("uv", "arith.addf %u, %v")} left = {{}} right = {{}}
        %next = sparse_tensor.reduce %r, %best, %infinity : f32 {region("uv", "arith.minimumf %u, %v")}
        linalg.yield %next : f32
      }} -> !csr
      return %result : !csr
    }}""")
    a = abs(sample(rng, (30, 30), 0.15))
    lengths = np.where(a != 0, a, np.inf)
    paths = (lengths[:, :, None] + lengths[None]).min(axis=1)
    expected = [(tuple(p), paths[tuple(p)]) for p in np.argwhere(paths < np.inf)]
    assert entries_of(f(encode(CSR, a), encode(CSC, a))) == expected


def test_a_product_that_updates_only_the_entries_of_its_output(compile_f):
    f = compile_f(f"""{ALIASES} func.func @f(%s: !csr, %a: !dense, %b: !dense) -> !csr {{
      %zero = arith.constant 0.0 : f32
      %result = linalg.generic {{indexing_maps = [affine_map<(i, j, k) -> (i, k)>, affine_map<(i, j, k) -> (k, j)>,
          affine_map<(i, j, k) -> (i, j)>], iterator_types = ["parallel", "parallel", "reduction"]}}
          ins(%a, %b : !dense, !dense) outs(%s : !csr) {{
      ^bb0(%x: f32, %y: f32, %sum: f32):
        %term = sparse_tensor.unary %sum : f32 to f32 present = {region("u", "arith.mulf %x, %y")} absent = {{}}
        %next = sparse_tensor.reduce %sum, %term, %zero : f32 {region("uv", "arith.addf %u, %v")}
        linalg.yield %next : f32
      }} -> !csr
      return %result : !csr
    }}""")
    s, a, b = sample(rng, (9, 11)), sample(rng, (9, 21), 1), sample(rng, (21, 11), 1)
    same(decode(f(encode(CSR, s), a, b)), s + (s != 0) * (a @ b))


def test_a_masked_product_is_never_made_whole():
    f = rt.compile(f"""{ALIASES} func.func @f(%a: !csr, %q: !dense, %k: !dense) -> !csr {{ {SIZES}
      %room = tensor.empty(%m, %n) : !dense
      %zeros = linalg.fill ins(%zero : f32) outs(%room : !dense) -> !dense
      %whole = linalg.matmul ins(%q, %k : !dense, !dense) outs(%zeros : !dense) -> !dense
      %empty = tensor.empty(%m, %n) : !csr
      %r = linalg.mul ins(%a, %whole : !csr, !dense) outs(%empty : !csr) -> !csr
      return %r : !csr
    }}""")["f"]
    a, q, k = sample(rng, (700, 800), 0.002), sample(rng, (700, 5), 1), sample(rng, (5, 800), 1)
    same(f(scipy.sparse.csr_array(a), q, k, max_call_memory="500K").to_dense(), a * (q @ k))


def test_the_dense_ops_of_a_mixed_function_get_tuned_kernels():
    source = f"""{ALIASES} func.func @f(%a: !csr, %x: tensor<?x40xf32>, %w: tensor<40x40xf32>) -> tensor<?x40xf32> {{ {SIZES}
      %room = tensor.empty(%m) : tensor<?x40xf32>
      %zeros = linalg.fill ins(%zero : f32) outs(%room : tensor<?x40xf32>) -> tensor<?x40xf32>
      %h = linalg.matmul ins(%x, %w : tensor<?x40xf32>, tensor<40x40xf32>) outs(%zeros : tensor<?x40xf32>) -> tensor<?x40xf32>
      %y = linalg.matmul ins(%a, %h : !csr, tensor<?x40xf32>) outs(%zeros : tensor<?x40xf32>) -> tensor<?x40xf32>
      %r = arith.addf %y, %h : tensor<?x40xf32>
      return %r : tensor<?x40xf32>
    }}"""
    assert "rt.contraction" in rt.dump(source, "rt-cpu")
    a, x, w = sample(rng, (33, 33)), sample(rng, (33, 40), 1), sample(rng, (40, 40), 1)
    same(rt.compile(source)["f"](encode(CSR, a), x, w), a @ (x @ w) + x @ w)


def test_large_kernels_give_the_same_bits_on_any_number_of_threads():
    module, size = rt.compile(BENCHMARK), 5000
    rows = (size * rng.random(60_000) ** 4).astype(np.int32)
    a = scipy.sparse.csr_array(
        (rng.random(60_000, np.float32), (rows, rng.integers(0, size, 60_000))), (size, size)
    )
    b, x = a.T.tocsr()[::-1], rng.random((size, 83), np.float32)
    kernels = {
        "spmv": ((a, x[:, 0]), a @ x[:, 0]),
        "spmm": ((a, x), a @ x),
        "sddmm": (
            (a, x, x),
            a.tocoo().data * np.einsum("ed,ed->e", x[a.tocoo().row], x[a.indices]),
        ),
        "add": ((a, b), (a + b).sorted_indices().data),
        "spgemm": ((a, a), (a @ a).sorted_indices().data),
    }
    for name, (arguments, expected) in kernels.items():
        results = [module[name](*arguments, threads=threads) for threads in (1, 2, 5)]
        one, *others = (getattr(result, "values", result) for result in results)
        np.testing.assert_allclose(one, expected, rtol=1e-4)
        for other in others:
            same(other, one)


def test_sparse_tensors_pass_through_calls_loops_and_branches(compile_f):
    f = compile_f(f"""{ALIASES}
    func.func private @times(%a: !csr, %b: !csr) -> !csr {{ {SIZES}
      %empty = tensor.empty(%m, %n) : !csr
      %r = linalg.matmul ins(%a, %b : !csr, !csr) outs(%empty : !csr) -> !csr
      return %r : !csr
    }}
    func.func @f(%a: !csr, %steps: index, %keep: i1) -> (!csr, index) {{ {SIZES}
      %power = scf.for %i = %c0 to %steps step %c1 iter_args(%p = %a) -> !csr {{
        %next = func.call @times(%p, %a) : (!csr, !csr) -> !csr
        scf.yield %next : !csr
      }}
      %r = scf.if %keep -> !csr {{ scf.yield %power : !csr }} else {{
        %empty = tensor.empty(%m, %n) : !csr
        scf.yield %empty : !csr
      }}
      %count = sparse_tensor.number_of_entries %r : !csr
      return %r, %count : !csr, index
    }}""")
    a = abs(sample(rng, (12, 12), 0.2))
    for steps, keep in ((0, True), (3, True), (1, False)):
        result, count = f(encode(CSR, a), steps, keep)
        same(decode(result), keep * np.linalg.matrix_power(a, steps + 1))
        assert count == np.count_nonzero(decode(result))


def test_conversions_and_moves(compile_f):
    flat, blocks, wide = VECTOR.of("48"), FORMS["bsr"].of("6x8"), CSR32.of("6x8", "f64")
    a, csc, csf = CSR.of("6x8"), CSC.of("6x16"), FORMS["csf"].of("6x2x4")
    types = (
        f"{blocks}, tensor<6x8xf32>, {wide}, {flat}, {csf}, {csc}, {COO.of('9x8')}, {CSC.of('8x6')}"
    )
    f = compile_f(f"""func.func @f(%a: {a}, %d: tensor<6x8xf32>) -> ({types}) {{
      %zero = arith.constant 0.0 : f32
      %0 = sparse_tensor.convert %d : tensor<6x8xf32> to {blocks}
      %1 = sparse_tensor.convert %0 : {blocks} to tensor<6x8xf32>
      %2 = sparse_tensor.convert %a : {a} to {wide}
      %3 = tensor.collapse_shape %a [[0, 1]] : {a} into {flat}
      %4 = tensor.expand_shape %a [[0], [1, 2]] output_shape [6, 2, 4] : {a} into {csf}
      %5 = sparse_tensor.concatenate %a, %d {{dimension = 1 : index}} : {a}, tensor<6x8xf32> to {csc}
      %6 = tensor.pad %a low[1, 0] high[2, 0] {{ ^bb0(%i: index, %j: index): tensor.yield %zero : f32 }} : {a} to {COO.of("9x8")}
      %7 = sparse_tensor.reinterpret_map %a : {a} to {CSC.of("8x6")}
      return %0, %1, %2, %3, %4, %5, %6, %7 : {types}
    }}""")
    for density in (0.3, 0):
        x, d = sample(rng, (6, 8), density), sample(rng, (6, 8), density)
        expected = [d, d, x.astype(float), x.ravel(), x.reshape(6, 2, 4), np.hstack([x, d])]
        for result, wanted in zip(
            f(encode(CSR, x), d), [*expected, np.pad(x, ((1, 2), (0, 0))), x.T], strict=True
        ):
            same(decode(result) if isinstance(result, rt.Sparse) else result, wanted)


def test_a_program_sees_and_assembles_arrays(compile_f):
    coo = COO.of("3x4")
    f = compile_f(f"""func.func @f(%p: tensor<2xindex>, %c: tensor<3x2xindex>, %v: tensor<3xf32>)
        -> ({coo}, memref<?xindex, strided<[?], offset: ?>>, tensor<3x2xindex>, index) {{
      %s = sparse_tensor.assemble (%p, %c), %v : (tensor<2xindex>, tensor<3x2xindex>), tensor<3xf32> to {coo}
      %twice = arith.addf %s, %s : {coo}
      %columns = sparse_tensor.coordinates %twice {{level = 1 : index}} : {coo} to memref<?xindex, strided<[?], offset: ?>>
      %room = arith.constant dense<9> : tensor<3x2xindex>
      %rp, %rc, %rv, %np, %nc, %nv = sparse_tensor.disassemble %twice : {coo}
        out_lvls(%p, %room : tensor<2xindex>, tensor<3x2xindex>) out_vals(%v : tensor<3xf32>)
        -> (tensor<2xindex>, tensor<3x2xindex>), tensor<3xf32>, (index, index), index
      return %twice, %columns, %rc, %nv : {coo}, memref<?xindex, strided<[?], offset: ?>>, tensor<3x2xindex>, index
    }}""")
    twice, columns, pairs, count = f([0, 2], [[0, 3], [2, 1], [7, 7]], [1, 2, 3])
    assert entries_of(twice) == [((0, 3), 2), ((2, 1), 4)]
    assert (columns.tolist(), pairs.tolist(), count) == ([3, 1], [[0, 3], [2, 1], [9, 9]], 2)
    with pytest.raises(
        rt.Error, match=r":3:\d+: the sparse tensor is not valid: level 0: coordinates\[2\] is 7"
    ) as caught:
        f([0, 3], [[0, 3], [2, 1], [7, 7]], [1, 2, 3])
    assert caught.value.code == rt.Code.CHECK


def test_ops_that_only_upstream_lowers(compile_f):
    f = compile_f(f"""{ALIASES} func.func @f(%a: !csr) -> (!vector, f32) {{ {SIZES}
      %empty = tensor.empty(%m) : !vector
      %sum = sparse_tensor.foreach in %a init(%zero) : !csr, f32 -> f32 do {{
      ^bb0(%i: index, %j: index, %x: f32, %total: f32):
        %added = arith.addf %total, %x : f32
        sparse_tensor.yield %added : f32
      }}
      %c3 = arith.constant 3 : index
      %thirds = scf.for %i = %c0 to %m step %c3 iter_args(%so_far = %empty) -> !vector {{
        %more = tensor.insert %sum into %so_far[%i] : !vector
        scf.yield %more : !vector
      }}
      %r = sparse_tensor.load %thirds hasInserts : !vector
      return %r, %sum : !vector, f32
    }}""")
    a = sample(rng, (40, 40), 0.7)
    thirds, total = f(encode(CSR, a))
    assert entries_of(thirds) == [((i,), a.sum()) for i in range(0, 40, 3)]
    assert total == a.sum()


def test_an_op_with_no_sparse_form_works_on_dense_copies():
    source = f"""func.func @f(%x: {VECTOR.of("9")}, %w: tensor<3xf32>) -> tensor<7xf32> {{
      %zeros = arith.constant dense<0.0> : tensor<7xf32>
      %r = linalg.conv_1d ins(%x, %w : {VECTOR.of("9")}, tensor<3xf32>) outs(%zeros : tensor<7xf32>) -> tensor<7xf32>
      return %r : tensor<7xf32>
    }}"""
    with pytest.warns(rt.CompileWarning, match="has no sparse form, so it works on dense copies"):
        f = rt.compile(source)["f"]
    x, w = sample(rng, (9,), 0.5), f32([1, 2, 3])
    same(f(encode(VECTOR, x), w), np.correlate(x, w))


def test_files_are_refused():
    with pytest.raises(rt.Error, match="needs files: take the tensor as an argument"):
        rt.compile(f"""{ALIASES} func.func @f(%name: !llvm.ptr) -> !csr {{
          %r = sparse_tensor.new %name : !llvm.ptr to !csr
          return %r : !csr
        }}""")


@pytest.mark.parametrize(
    ("element", "dtype"),
    [("i1", bool), ("i8", np.int8), ("f16", np.float16), ("complex<f64>", complex)],
)
def test_element_types(element, dtype):
    matrix = CSR32.of(element=element)
    f = rt.compile(f"""func.func @f(%a: {matrix}, %b: {matrix}) -> {matrix} {{
      %r = linalg.matmul ins(%a, %a : {matrix}, {matrix}) outs(%b : {matrix}) -> {matrix}
      return %r : {matrix}
    }}""")["f"]
    a, b = (sample(rng, (7, 7), dtype=dtype) for _ in range(2))
    same(decode(f(encode(CSR32, a), encode(CSC, b))), a @ a + b)


def test_a_result_too_large_for_its_widths_is_an_error(compile_f):
    narrow = FORMS["narrow vector"].of(element="i32")
    f = compile_f(f"""func.func @f(%a: {narrow}, %b: {narrow}) -> {narrow} {{
      %r = arith.addi %a, %b : {narrow}
      return %r : {narrow}
    }}""")
    halves = [
        rt.Sparse((256,), [([0, 128], np.arange(first, 256, 2))], i32([1] * 128))
        for first in (0, 1)
    ]
    with pytest.raises(rt.Error, match="the positions of level 0 do not fit in 8 bits"):
        f(*halves)


@pytest.mark.parametrize("name", ["dcsr", "coo", "dense rows", "loose", "bsr"])
def test_each_kind_of_first_level_is_shared_among_threads(name):
    type = Form(FORMS[name].levels).of()
    f = rt.compile(f"""func.func @f(%a: {type}, %b: {type}, %x: tensor<?xf32>) -> ({type}, tensor<?xf32>) {{
      %sum = arith.addf %a, %b : {type}
      %y = linalg.matvec ins(%sum, %x : {type}, tensor<?xf32>) outs(%x : tensor<?xf32>) -> tensor<?xf32>
      return %sum, %y : {type}, tensor<?xf32>
    }}""")["f"]
    a, b, x = sample(rng, (600, 600), 0.2), sample(rng, (600, 600), 0.1), sample(rng, (600,), 1)
    a[:50] = a[-30:] = b[:20] = 0
    total, y = f(rt.Sparse.from_array(a), rt.Sparse.from_array(b), x, threads=4)
    same(total.validated().to_dense(), a + b)
    same(y, (a + b) @ x + x)
