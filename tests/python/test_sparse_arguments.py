"""Sparse tensors on their way in and out: encodings, conversion, validation and other libraries."""

import copy
import functools
import gc

import numpy as np
import pytest
import scipy.sparse

import libruntime as rt
from helpers import f32, i32, same
from sparse_forms import (
    COO,
    CSC,
    CSR,
    CSR32,
    FORMS,
    TWO_OF_FOUR,
    Form,
    decode,
    encode,
    entries_of,
    sample,
)

rng = np.random.default_rng(0)
SHAPES = {1: (24,), 2: (8, 12), 3: (3, 5, 4)}


@functools.cache
def identities():
    text = "".join(
        f"func.func @f{n}(%x: {form.of()}) -> {form.of()} {{ return %x : {form.of()} }}\n"
        for n, form in enumerate(FORMS.values())
    )
    return dict(zip(FORMS.values(), rt.compile(text).values(), strict=True))


def identity(form):
    return identities()[form]


@pytest.mark.parametrize("name", FORMS)
def test_each_encoding_passes_as_it_is(name):
    form = FORMS[name]
    for density in (0.4, 0):
        given = encode(form, sample(rng, SHAPES[form.rank], density, form))
        result = identity(form)(given)
        assert (result.shape, result.order, result.blocks) == (
            given.shape,
            given.order,
            given.blocks,
        )
        assert entries_of(result) == entries_of(given)
        assert entries_of(identity(form)(result)) == entries_of(copy.deepcopy(result))


@pytest.mark.parametrize("name", FORMS)
def test_every_other_encoding_is_converted(name):
    form = FORMS[name]
    dense = sample(rng, SHAPES[form.rank], 0.4, TWO_OF_FOUR if form.rank == 2 else None)
    for other in FORMS.values():
        if other.rank == form.rank:
            result = identity(form)(encode(other, dense))
            same(decode(result), dense)
            same(result.validated().to_dense(), dense)


def test_the_functions_own_encoding_is_not_copied():
    source = f"""func.func @f(%x: {CSR32.of()}, %expected: index) -> i1 {{
      %values = sparse_tensor.values %x : {CSR32.of()} to memref<?xf32>
      %address = memref.extract_aligned_pointer_as_index %values : memref<?xf32> -> index
      %same = arith.cmpi eq, %address, %expected : index
      return %same : i1
    }}"""
    matrix = scipy.sparse.csr_array(sample(rng, (5, 6)))
    assert rt.compile(source)["f"](matrix, matrix.data.ctypes.data)


def csr(positions=(0, 2, 2, 3), coordinates=(1, 3, 0), values=(1, 2, 3), shape=(3, 4), **keywords):
    return rt.Sparse(shape, [None, (i32(positions), i32(coordinates))], f32(values), **keywords)


@pytest.mark.parametrize(
    ("tensor", "message"),
    [
        (csr(coordinates=(1, 4, 0)), r"level 1: coordinates\[1\] is 4, but the level's size is 4"),
        (csr(coordinates=(1, 3, -1)), r"coordinates\[2\] is -1"),
        (
            csr(coordinates=(3, 1, 0)),
            r"coordinates\[1\] is 1 and follows 3, but the level is ordered",
        ),
        (csr(coordinates=(1, 1, 0)), "but the level is unique"),
        (csr(coordinates=(9, 1, 0), ordered=False), r"coordinates\[0\] is 9"),
        (csr(positions=(1, 2, 2, 3)), r"positions\[0\] is 1, not 0"),
        (csr(positions=(0, 2, 1, 3)), "the positions go down"),
        (csr(positions=(0, 7, 2, 3)), r"positions\[1\] is 7, but there are 3 coordinates"),
        (csr(positions=(0, -1, 2, 3)), r"positions\[1\] is -1"),
        (csr(positions=(0, 2, 2, 4)), r"positions\[3\] is 4, but there are 3 coordinates"),
        (csr(positions=(0, 2, 3)), "expected 4 positions, got 3"),
        (csr(values=(1, 2)), "it has 2 values, but its levels have 3 entries"),
        (rt.Sparse((3, 4), [([0, 2], [1, 1]), (None, [2, 0])], f32([1, 2])), "level 1.*ordered"),
        (rt.Sparse((3, 4), [([0, 2], [1, 1]), (None, [2])], f32([1, 2])), "expected 2 coordinates"),
        (rt.Sparse((3, 4), [None, None], np.zeros(12)), "the element type is f64, not f32"),
        (rt.Sparse((3,), [None], f32([1, 2, 3])), "the rank is 1, not 2"),
        (np.zeros((3, 4), np.float32), "got a numpy.ndarray, not a libruntime.Sparse"),
    ],
)
@pytest.mark.parametrize("form", [CSR32, CSR, CSC, COO], ids=str)
def test_a_tensor_that_is_not_valid_is_refused(form, tensor, message):
    with pytest.raises(rt.Error, match=f"argument 0: .*{message}") as caught:
        identity(form)(tensor)
    assert caught.value.code == rt.Code.INVALID_ARGUMENT


@pytest.mark.parametrize("dtype", [np.int32, np.int64])
def test_a_single_fault_in_a_large_tensor_is_found(dtype):
    matrix = scipy.sparse.random_array(
        (30_000, 900), density=0.01, format="csr", dtype=np.float32, rng=1
    )
    positions, coordinates = matrix.indptr.astype(dtype), matrix.indices.astype(dtype)
    tensor = rt.Sparse(matrix.shape, [None, (positions, coordinates)], matrix.data)
    identity(CSR)(tensor)
    for row in (0, 511, 512, *rng.integers(0, 30_000, 8), 29_999):
        begin, end = positions[row : row + 2]
        for place, wrong in ((end - 1, 900), (begin + 1, coordinates[begin]), (begin, 899)):
            if end - begin > 1:
                right, coordinates[place] = coordinates[place], wrong
                with pytest.raises(rt.Error, match="coordinates"):
                    identity(CSR)(tensor)
                coordinates[place] = right


def test_what_an_encoding_cannot_hold_is_refused():
    with pytest.raises(rt.Error, match="the coordinates of level 0 do not fit in 8 bits"):
        identity(FORMS["narrow vector"])(rt.Sparse((300,), [([0, 1], [256])], f32([1])))
    with pytest.raises(rt.Error, match="has room for 2 of a group's entries, but one group has 4"):
        identity(TWO_OF_FOUR)(encode(CSR, np.ones((1, 4), np.float32)))
    with pytest.raises(
        rt.Error, match="dimension 0 is 3, which is not a multiple of its block size 2"
    ):
        identity(FORMS["bsr"])(csr())


@pytest.mark.parametrize(
    ("arguments", "keywords", "message"),
    [
        (((3, 4), [None], [1.0]), {}, "needs 2 levels"),
        (((3, 4), [None, [1, 2, 3]], [1.0]), {}, "level 1 of a sparse tensor must be None or"),
        (((1, 4), [None, ([0, 1], [0.5])], [1.0]), {}, "coordinates must be integers"),
        (((3, 4), [None, None], [1.0]), {"order": (0, 0)}, "must name each dimension once"),
        (((3, -4), [None, None], [1.0]), {}, "none negative"),
    ],
)
def test_mistakes_in_the_constructor(arguments, keywords, message):
    with pytest.raises(rt.Error, match=message):
        rt.Sparse(*arguments, **keywords)


def test_a_validated_tensor_is_a_copy_whose_indices_cannot_change():
    given = csr(coordinates=(3, 1, 0), ordered=False)
    tensor = given.validated(like=identity(CSC).arguments[0])
    given.levels[1][1][:] = 99
    assert (tensor.order, tensor.formats, tensor.ordered) == ((1, 0), ("dense", "compressed"), True)
    coordinates = tensor.levels[1][1]
    with pytest.raises(ValueError, match="WRITEABLE"):
        coordinates.flags.writeable = True
    tensor.values[:] *= 2
    same(decode(identity(CSR)(tensor)), f32([[0, 4, 0, 2], [0, 0, 0, 0], [6, 0, 0, 0]]))
    del tensor
    gc.collect()
    assert list(coordinates) == [2, 0, 0]


def test_lists_take_the_functions_element_type():
    same(
        identity(CSR)(rt.Sparse((1, 3), [None, ([0, 1], [2])], [1.5])).to_dense(),
        f32([[0, 0, 1.5]]),
    )


def test_dimensions_may_be_huge_where_no_level_is_dense():
    size = 2**40
    tensor = rt.Sparse((size, size), [([0, 2], [5, size - 1]), (None, [size - 2, 3])], f32([1, 2]))
    result = identity(Form("i: compressed(nonunique), j: singleton"))(tensor.validated())
    assert entries_of(result) == [((5, size - 2), 1), ((size - 1, 3), 2)]
    with pytest.raises(rt.Error) as caught:
        identity(CSR)(tensor)
    assert caught.value.code == rt.Code.OUT_OF_MEMORY


@pytest.mark.parametrize("layout", ["csr", "csc", "coo", "bsr", "dia", "lil", "dok"])
@pytest.mark.parametrize("name", ["csr32", "csc", "coo", "bsr", "dcsr"])
def test_scipy_arrays_pass_and_come_back(layout, name):
    dense = sample(rng, (8, 12))
    for make in (scipy.sparse.coo_array, scipy.sparse.coo_matrix):
        back = identity(FORMS[name])(make(dense).asformat(layout)).to_scipy()
        assert back.format == {"csr32": "csr", "dcsr": "coo"}.get(name, name)
        same(back.toarray(), dense)


@pytest.mark.parametrize("name", ["csr32", "csr", "coo soa", "unordered coo", "loose"])
def test_unsorted_and_duplicate_entries_from_scipy(name):
    listed = scipy.sparse.coo_array((f32([1, 2, 3, 4]), ([2, 0, 2, 0], [1, 3, 1, 0])), (3, 4))
    by_rows = scipy.sparse.csr_array(
        (f32([2, 4, 1, 3]), i32([3, 0, 1, 1]), i32([0, 2, 2, 4])), (3, 4)
    )
    for given in (listed, by_rows):
        assert entries_of(identity(FORMS[name])(given)) == [((0, 0), 4), ((0, 3), 2), ((2, 1), 4)]
    assert list(by_rows.indices) == [3, 0, 1, 1]


@pytest.mark.filterwarnings("ignore:Sparse")
def test_torch_tensors_pass_and_come_back():
    torch = pytest.importorskip("torch")
    matrix, stack = (
        torch.tensor(sample(rng, (8, 12))),
        torch.ones(3, 4, 2).triu().mul(torch.rand(3, 4, 2) + 1),
    )
    matrices = [matrix.to_sparse(), matrix.to_sparse_csr(), matrix.to_sparse_csc()]
    matrices += [matrix.to_sparse_bsr((4, 3)), matrix.to_sparse_bsc((2, 2)), matrix.to_sparse(1)]
    matrices.append(
        torch.sparse_coo_tensor([[1, 0, 1], [2, 2, 2]], [1.0, 2, 3], (2, 4), check_invariants=False)
    )
    stacks = [stack.to_sparse(), stack.to_sparse_csr(), stack.to_sparse_csc(dense_dim=1)]
    for names, tensors in (
        (["csr", "csc", "bsr", "coo"], matrices),
        (["batched csr", "heads"], stacks),
    ):
        for name in names:
            for tensor in tensors:
                assert torch.equal(
                    identity(FORMS[name])(tensor).to_torch().to_dense(), tensor.to_dense()
                )


def test_errors_count_arguments_as_they_were_written(compile_f):
    f = compile_f(f"""func.func @f(%a: {CSR.of()}, %x: tensor<4xf32>, %y: tensor<?xf32>) -> tensor<?xf32> {{
      %r = linalg.matvec ins(%a, %x : {CSR.of()}, tensor<4xf32>) outs(%y : tensor<?xf32>) -> tensor<?xf32>
      return %r : tensor<?xf32>
    }}""")
    x, y = f32([1, 2, 3, 4]), f32([1, 1, 1])
    with pytest.raises(rt.Error, match="@f argument 1: expected tensor<4xf32>"):
        f(csr(), y, y)
    with pytest.raises(rt.Error, match="expected 3 arguments"):
        f(csr(), x)
    with pytest.raises(rt.Error, match="linalg.matvec: size mismatch"):
        f(csr(shape=(3, 5)), x, y)
    assert f(csr(), x, y, out=y) is y
    same(y, f32([11, 1, 4]))
