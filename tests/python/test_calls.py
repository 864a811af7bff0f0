"""Calls are checked, any view works, tensors are values, and results are the caller's."""

import array
import ctypes
import gc

import numpy as np
import pytest

import libruntime as rt
from helpers import f32, same

SOURCE = """
!t = tensor<?x?xf32>
!m = memref<?x?xf32>
!any = memref<?x?xf32, strided<[?, ?], offset: ?>>
func.func @double(%x: !t) -> !t {
  %r = linalg.add ins(%x, %x : !t, !t) outs(%x : !t) -> !t
  return %r : !t
}
func.func @transpose(%x: !t {bufferization.writable = true}) -> !t {
  %r = linalg.transpose ins(%x : !t) outs(%x : !t) permutation = [1, 0]
  return %r : !t
}
func.func @swap(%x: !t, %n: i32, %y: !t) -> (!t, i32, !t) { return %y, %n, %x : !t, i32, !t }
func.func @add_to(%x: !m, %y: !m) {
  linalg.add ins(%x, %y : !m, !m) outs(%y : !m)
  return
}
func.func @add_to_strided(%x: !any, %y: !any) {
  linalg.add ins(%x, %y : !any, !any) outs(%y : !any)
  return
}
func.func @address(%x: !any) -> index {
  %base, %offset, %sizes:2, %strides:2 = memref.extract_strided_metadata %x : !any -> memref<f32>, index, index, index, index, index
  %start = memref.extract_aligned_pointer_as_index %x : !any -> index
  %four = arith.constant 4 : index
  %bytes = arith.muli %offset, %four : index
  %r = arith.addi %start, %bytes : index
  return %r : index
}
func.func @fixed(%x: tensor<?x64xf32>, %n: i32) { return }
func.func @bytes(%x: tensor<?xi8>) -> tensor<?xi8> { return %x : tensor<?xi8> }
func.func @halves(%x: tensor<?xbf16>) -> tensor<?xbf16> { return %x : tensor<?xbf16> }
func.func @consume(%x: !m) -> f32 {
  %c0 = arith.constant 0 : index
  %r = memref.load %x[%c0, %c0] : !m
  memref.dealloc %x : !m
  return %r : f32
}
func.func @peek(%p: !llvm.ptr) -> (f32, !llvm.ptr) {
  %r = llvm.load %p : !llvm.ptr -> f32
  return %r, %p : f32, !llvm.ptr
}
"""


@pytest.fixture(scope="module")
def module(pipeline):
    return rt.compile(SOURCE, pipeline=pipeline)


def grid(rows=4, columns=6):
    return np.arange(1, 1 + rows * columns, dtype=np.float32).reshape(rows, columns)


def holding_grid(view):
    view[...] = grid(*view.shape)
    return view


def packed_field():
    return holding_grid(np.zeros((4, 6), [("tag", "u1"), ("x", "f4")])["x"])


VIEWS = {
    "dense": grid,
    "offset": lambda: grid()[1:, 2:],
    "strided": lambda: grid()[::2, ::3],
    "reversed": lambda: grid()[::-1, ::-1],
    "transposed": lambda: grid().T,
    "new axis": lambda: grid()[0][:, None],
    "empty": lambda: grid()[:0],
    "unaligned": lambda: holding_grid(np.zeros(97, np.uint8)[1:].view(np.float32).reshape(4, 6)),
    "odd byte strides": packed_field,
    "big-endian": lambda: grid().astype(">f4")[:, ::2],
}
UNWRITABLE = {
    "read-only": lambda: np.frombuffer(grid().tobytes(), np.float32).reshape(4, 6),
    "read-only big-endian": lambda: np.frombuffer(bytes(96), ">f4").reshape(4, 6),
    "broadcast": lambda: np.broadcast_to(grid()[0], (4, 6)),
    "self-overlapping": lambda: np.lib.stride_tricks.as_strided(grid(), (4, 6), (4, 4)),
    "self-overlapping bytes": lambda: np.lib.stride_tricks.as_strided(
        f32([0] * 30), (4, 6), (6, 4)
    ),
}


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ((), r"@fixed: expected 2 arguments.*got 0"),
        ((grid(1, 64), 1, 2), r"@fixed: expected 2 arguments.*got 3"),
        ((grid(8, 32), 1), r"@fixed argument 0: expected tensor<\?x64xf32>, got tensor<8x32xf32>"),
        ((np.zeros(64, np.float32), 1), r"@fixed argument 0: expected .*got tensor<64xf32>"),
        ((np.zeros((1, 64)), 1), r"@fixed argument 0: expected .*got tensor<1x64xf64>"),
        ((np.zeros((1, 64), object), 1), r"@fixed argument 0: expected .*got an array of object"),
        ((np.zeros((1, 64), "M8[s]"), 1), r"argument 0: .*got an array of datetime64"),
        (({}, 1), r"@fixed argument 0: expected .*got a dict"),
        ((grid(1, 64), grid()), r"@fixed argument 1: expected i32, got an array of rank 2"),
    ],
)
def test_a_call_that_does_not_fit_says_why(module, arguments, message):
    with pytest.raises(rt.Error, match=message) as caught:
        module["fixed"](*arguments)
    assert caught.value.code == rt.Code.INVALID_ARGUMENT


@pytest.mark.parametrize("kind", VIEWS | UNWRITABLE)
def test_any_view_is_read_and_left_unchanged(module, kind):
    x = (VIEWS | UNWRITABLE)[kind]()
    before = x.astype(np.float32)
    same(module["double"](x), 2 * before)
    for name in ("add_to", "add_to_strided"):
        total = np.ones(x.shape, np.float32)
        module[name](x, total)
        same(total, before + 1)
    same(x.astype(np.float32), before)


@pytest.mark.parametrize("kind", VIEWS)
def test_any_view_is_written(module, kind):
    y = VIEWS[kind]()
    x, before = grid(*y.shape), y.astype(np.float32)
    module["add_to"](x, y)
    module["add_to_strided"](x, y)
    same(y.astype(np.float32), before + 2 * x)
    assert module["double"](x, out=y) is y
    same(y.astype(np.float32), 2 * x)
    assert module["double"](y, out=y) is y
    same(y.astype(np.float32), 4 * x)


def test_writing_a_view_leaves_its_gaps_alone(module):
    whole, expected = grid(), grid()
    module["add_to"](grid(2, 2), whole[::2, ::3])
    expected[::2, ::3] += grid(2, 2)
    same(whole, expected)


@pytest.mark.parametrize("kind", UNWRITABLE)
def test_a_view_that_cannot_be_written_is_refused(module, kind):
    y = UNWRITABLE[kind]()
    for name in ("add_to", "add_to_strided"):
        with pytest.raises(rt.Error, match=r"argument 1: .*(read-only|overlaps itself)"):
            module[name](grid(), y)
    with pytest.raises(rt.Error, match=r"result 0: .*(read-only|overlaps itself)"):
        module["double"](grid(), out=y)


@pytest.mark.parametrize("kind", ["dense", "offset", "strided", "reversed", "transposed"])
def test_a_layout_that_the_function_takes_is_not_copied(module, kind):
    x = VIEWS[kind]()
    assert module["address"](x) == x.ctypes.data


def test_overlap_is_kept_or_refused(module):
    x = grid()
    module["add_to"](x, x)
    same(x, 2 * grid())
    for x in (grid(), packed_field(), grid().astype(">f4")):
        with pytest.raises(rt.Error, match="overlaps argument 0"):
            module["add_to"](x[:, :-1], x[:, 1:])
    x = packed_field()
    module["add_to"](x[:, ::2], x[:, 1::2])
    same(x[:, 1::2], grid()[:, ::2] + grid()[:, 1::2])


def test_results_outlive_their_module_and_own_their_memory(pipeline):
    x = grid()
    first, _, second = rt.Context().compile(SOURCE, pipeline=pipeline)["swap"](x, 0, x)
    row = second[1]
    del second
    gc.collect()
    first[...] = x[...] = -1
    same(row, grid()[1])
    assert not first.flags.owndata and first.flags.c_contiguous


def test_some_results_may_be_supplied(module):
    x, y, buffer = grid(), -grid(2, 2), np.empty((4, 6), np.float32)
    first, number, second = module["swap"](x, 5, y, out=(None, None, buffer))
    assert second is buffer and number == 5
    same(first, y)
    same(second, x)


def test_a_donated_argument_still_gives_the_right_result(module):
    x, y = grid(), -grid()
    module["swap"](x, 0, y, out=(x, None, y))
    same(np.array([x, y]), np.array([-grid(), grid()]))
    square = grid(33, 33)
    assert module["transpose"](square, out=square) is square
    same(square, grid(33, 33).T)
    same(module["transpose"](square), grid(33, 33))
    same(square, grid(33, 33).T)


@pytest.mark.parametrize(
    ("out", "message"),
    [
        (grid(), "one entry for each result: expected 3, got 1"),
        ((None, grid(), None), "result 1: not a buffer"),
        ((grid(2, 2), None, None), "result 0: .*4x6.*2x2"),
        ((np.zeros((4, 6)), None, None), "result 0: .*f64"),
        ((grid().tolist(), None, None), "result 0: .*list, which cannot be written"),
    ],
)
def test_a_result_buffer_that_does_not_fit_is_refused(module, out, message):
    with pytest.raises(rt.Error, match=message):
        module["swap"](grid(), 0, grid(), out=out)


def test_a_consumed_result_leaves_no_dangling_array(module):
    result = module["double"](grid(300, 300))
    row = result[1]
    assert module["consume"](result) == module["consume"](result) == 2
    module["double"](-grid(300, 300))
    same(row, 2 * grid(300, 300)[1])
    for foreign in (grid(), result[1:]):
        with pytest.raises(rt.Error, match="takes only a result"):
            module["consume"](foreign)


def test_lists_are_converted_with_range_checks(module):
    same(module["double"]([[1, 2.5]]), f32([[2, 5]]))
    same(module["bytes"](()), np.zeros(0, np.int8))
    for wrong, why in [([1, 300], "300"), ([1.5], "a float"), ([1, [2]], "a list")]:
        with pytest.raises(rt.Error, match=f"got a list that holds {why}"):
            module["bytes"](wrong)
    with pytest.raises(rt.Error, match="argument 1: .*cannot be written"):
        module["add_to"]([[1]], [[2]])


def test_the_buffer_protocol(module):
    for buffer in (
        b"\1\2",
        bytearray(b"\1\2"),
        array.array("b", [1, 2]),
        memoryview(b"\2\1")[::-1],
    ):
        same(module["bytes"](buffer), np.array([1, 2], np.int8))
    cells = (ctypes.c_float * 2 * 1)((1, 2))
    module["add_to"]([[10, 20]], cells)
    assert list(cells[0]) == [11, 22]


class OnlyDlpack:
    def __init__(self, array):
        self.array = array

    def __dlpack__(self, **keywords):
        return self.array.__dlpack__(**keywords)


def test_dlpack(module):
    y = grid()
    module["add_to"](OnlyDlpack(UNWRITABLE["read-only"]()), OnlyDlpack(y[::-1]))
    same(y, grid() + grid()[::-1])
    with pytest.raises(rt.Error, match="read-only"):
        module["add_to"](y, OnlyDlpack(UNWRITABLE["read-only"]()))


def test_pointers(module):
    x, cell = f32([2.5]), ctypes.c_float(4)
    for pointer in (x, x.ctypes.data, ctypes.c_void_p(x.ctypes.data)):
        assert module["peek"](pointer) == (2.5, x.ctypes.data)
    for pointer in (cell, ctypes.pointer(cell)):
        assert module["peek"](pointer) == (4, ctypes.addressof(cell))
    for wrong in (-1, 2**64, 1.0, "x", grid().T):
        with pytest.raises(rt.Error, match="argument 0: expected !llvm.ptr, got "):
            module["peek"](wrong)


def test_options_of_a_call(module):
    same(module["double"](grid(), threads=1, max_call_memory="1MiB"), 2 * grid())
    with pytest.raises(rt.Error, match="max_call_memory") as caught:
        module["double"](grid(100, 100), max_call_memory=1000)
    assert caught.value.code == rt.Code.LIMIT
    with pytest.raises(rt.Error, match="thread_count"):
        module["double"](grid(), thread_count=1)
