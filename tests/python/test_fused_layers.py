"""Chains of ops that the compiler lays out, splits or joins as a whole, against NumPy."""

import numpy as np
import pytest
from numpy.lib.stride_tricks import sliding_window_view

import libruntime as rt
from test_kernels import constant, data, type_of


class Program:
    """A function of one image. Each layer takes and gives a name with the array that it will hold."""

    def __init__(self, x, dynamic):
        self.input, self.dynamic, self.lines = ("%x", x), dynamic, []

    def type(self, array):
        n, c, h, w = array.shape
        return f"tensor<?x{c}x?x?xf32>" if self.dynamic else f"tensor<{n}x{c}x{h}x{w}xf32>"

    def add(self, text):
        self.lines.append(f"%{len(self.lines)} = {text}")
        return f"%{len(self.lines) - 1}"

    def size(self, image, axis, formula="n"):
        if not self.dynamic or axis == 1:
            return str(eval(formula.replace("floordiv", "//"), {"n": image[1].shape[axis]}))
        at = self.add(f"arith.constant {axis} : index")
        size = self.add(f"tensor.dim {image[0]}, {at} : {self.type(image[1])}")
        return self.add(f"affine.apply affine_map<()[n] -> ({formula})>()[{size}]")

    def filled(self, image, formula, like, number="0.0"):
        sizes = [self.size(image, 0), self.size(image, 2, formula), self.size(image, 3, formula)]
        room = self.add(f"tensor.empty({', '.join(sizes) * self.dynamic}) : {self.type(like)}")
        start = self.add(f"arith.constant {number} : f32")
        t = self.type(like)
        return self.add(f"linalg.fill ins({start} : f32) outs({room} : {t}) -> {t}")

    def pad(self, image, low, high):
        y = np.pad(image[1], [(0, 0), (0, 0), (low, high), (high, low)], constant_values=1)
        one = self.add("arith.constant 1.0 : f32")
        return self.add(f"""tensor.pad {image[0]} low[0, 0, {low}, {high}] high[0, 0, {high}, {low}] {{
          ^bb0(%n: index, %c: index, %h: index, %w: index): tensor.yield {one} : f32
        }} : {self.type(image[1])} to {self.type(y)}"""), y

    def window(self, op, image, w, stride, y, start="0.0"):
        out = self.filled(image, f"(n - {w.shape[-1]}) floordiv {stride} + 1", y, start)
        return self.add(f"""linalg.{op} {{strides = dense<{stride}> : vector<2xi64>,
          dilations = dense<1> : vector<2xi64>}} ins({image[0]}, {self.add(constant(w))} :
          {self.type(image[1])}, {type_of(w)}) outs({out} : {self.type(y)}) -> {self.type(y)}"""), y

    def taps(self, image, size, stride):
        return sliding_window_view(image[1], (size, size), axis=(2, 3))[:, :, ::stride, ::stride]

    def conv(self, image, filters, size, stride=1, w=None):
        w = data((filters, image[1].shape[1], size, size)) % 3 - 1 if w is None else w
        y = np.einsum("nchwij,fcij->nfhw", self.taps(image, size, stride), w)
        return self.window("conv_2d_nchw_fchw", image, w, stride, y)

    def depthwise(self, image, size, stride):
        w = data((image[1].shape[1], size, size)) % 3 - 1
        y = np.einsum("nchwij,cij->nchw", self.taps(image, size, stride), w)
        return self.window("depthwise_conv_2d_nchw_chw", image, w, stride, y)

    def pool(self, image, size, stride):
        y = self.taps(image, size, stride).max((4, 5))
        return self.window("pooling_nchw_max", image, data((size, size)), stride, y, "0xFF800000")

    def sum(self, a, b):
        t = self.type(a[1])
        name = self.add(f"linalg.add ins({a[0]}, {b[0]} : {t}, {t}) outs({a[0]} : {t}) -> {t}")
        return name, a[1] + b[1]

    def spread(self, image, stride, edge):
        n, c, h, w = image[1].shape
        y = np.zeros((n, c, h * stride + 2 * edge, w * stride + 2 * edge), np.float32)
        y[:, :, edge : edge + h * stride : stride, edge : edge + w * stride : stride] = image[1]
        zeros = self.filled(image, f"n * {stride} + {2 * edge}", y)
        sizes = ", ".join(self.size(image, axis) for axis in range(4))
        return self.add(f"""tensor.insert_slice {image[0]} into {zeros}[0, 0, {edge}, {edge}]
          [{sizes}] [1, 1, {stride}, {stride}] : {self.type(image[1])} into {self.type(y)}"""), y

    def check(self, *results):
        types = ", ".join(self.type(array) for _, array in results)
        lines = "\n".join(self.lines)
        source = f"""func.func @f(%x: {self.type(self.input[1])}) -> ({types}) {{
          {lines}
          return {", ".join(name for name, _ in results)} : {types}
        }}"""
        f = rt.compile(source, threads=2)["f"]
        f(self.input[1] + 1)  # leaves other numbers in the memory that the next call gets
        actual = f(self.input[1])
        for got, (_, expected) in zip(
            actual if len(results) > 1 else [actual], results, strict=True
        ):
            np.testing.assert_array_equal(got, expected)
        return source


@pytest.mark.parametrize(("batch", "dynamic"), [(1, False), (2, False), (2, True)])
def test_images_between_convolutions(batch, dynamic):
    p = Program(data((batch, 3, 25, 22)), dynamic)
    stem = p.pool(p.pad(p.conv(p.pad(p.input, 1, 2), 19, 3), 1, 1), 3, 2)
    narrow = p.conv(stem, 9, 1)
    wide = p.conv(p.depthwise(p.pad(p.conv(p.pad(narrow, 1, 1), 17, 3), 2, 2), 5, 1), 19, 1)
    joined = p.sum(wide, stem)
    source = p.check(p.conv(joined, 11, 1, 2), narrow)
    assert "x17xf32>" in rt.dump(source, "rt-graph")


@pytest.mark.parametrize("dynamic", [False, True])
@pytest.mark.parametrize(("size", "stride"), [(3, 1), (3, 2), (5, 1), (2, 2)])
def test_windows_over_planes(size, stride, dynamic):
    p = Program(data((2, 3, 27, 43)), dynamic)
    p.check(p.depthwise(p.pad(p.input, 0, 1), size, stride), p.pool(p.input, size, stride))


@pytest.mark.parametrize(
    ("size", "stride", "edge", "dynamic"),
    [(4, 2, 2, False), (3, 2, 1, True), (5, 3, 4, False), (2, 3, 0, False), (3, 3, 1, True)],
)
@pytest.mark.parametrize("height", [1, 7])
def test_transposed_convolution(size, stride, edge, dynamic, height):
    p = Program(data((1, 9, height, 5)), dynamic)
    p.check(p.conv(p.spread(p.input, stride, edge), 10, size))


@pytest.mark.filterwarnings("ignore:invalid value")
def test_zeros_of_a_spread_image_still_meet_infinite_weights():
    p = Program(data((1, 9, 5, 5)), False)
    w = data((10, 9, 4, 4))
    w[3, 2, 1, 1] = np.inf
    p.check(p.conv(p.spread(p.input, 2, 2), 10, 4, w=w))


def attention(sizes):
    """The mask comes between the ops, and the result is stored with the heads inside."""
    h, m, n, d, e = sizes
    shapes = [(h, m, d), (h, n, d), (h, n, e), (m, n), (h, m, n), (h, m, e), (m, h, e)]
    tq, tk, tv, tm, ts, to, ty = (f"tensor<{'x'.join(map(str, s))}xf32>" for s in shapes)

    def maps(loops, *parts):
        return ", ".join(f"affine_map<({', '.join(loops)}) -> ({', '.join(p)})>" for p in parts)

    def empty(t, names):
        return f"tensor.empty({', '.join(f'%{n}' for n in names) * (h == '?')}) : {t}"

    return f"""
    func.func @f(%q: {tq}, %k: {tk}, %given: {tv}, %mask: {tm}) -> {ty} {{
      %c0 = arith.constant 0 : index
      %c1 = arith.constant 1 : index
      %c2 = arith.constant 2 : index
      %zero = arith.constant 0.0 : f32
      %h = tensor.dim %q, %c0 : {tq}
      %m = tensor.dim %q, %c1 : {tq}
      %n = tensor.dim %k, %c1 : {tk}
      %e = tensor.dim %given, %c2 : {tv}
      %room = {empty(ts, "hmn")}
      %zeros = linalg.fill ins(%zero : f32) outs(%room : {ts}) -> {ts}
      %s = linalg.contract indexing_maps = [{maps("hmnd", "hmd", "hnd", "hmn")}]
          ins(%q, %k : {tq}, {tk}) outs(%zeros : {ts}) -> {ts}
      %masked = linalg.elementwise kind=#linalg.elementwise_kind<add>
          indexing_maps = [{maps("hmn", "hmn", "mn", "hmn")}]
          ins(%s, %mask : {ts}, {tm}) outs(%room : {ts}) -> {ts}
      %p = linalg.softmax dimension(2) ins(%masked : {ts}) outs(%room : {ts}) -> {ts}
      %v = linalg.abs ins(%given : {tv}) outs(%given : {tv}) -> {tv}
      %out = {empty(to, "hme")}
      %start = linalg.fill ins(%zero : f32) outs(%out : {to}) -> {to}
      %o = linalg.batch_matmul ins(%p, %v : {ts}, {tv}) outs(%start : {to}) -> {to}
      %turned = {empty(ty, "mhe")}
      %y = linalg.transpose ins(%o : {to}) outs(%turned : {ty}) permutation = [1, 0, 2]
      return %y : {ty}
    }}"""


def check_attention(f, h, m, n, d, e):
    q, k, v = (data(shape) / 4 for shape in [(h, m, d), (h, n, d), (h, n, e)])
    mask = np.where(np.tri(m, n), 0, -np.inf).astype(np.float32)
    weights = np.exp(q.astype(float) @ k.swapaxes(1, 2) + mask)
    expected = (weights / weights.sum(2, keepdims=True) @ np.abs(v)).swapaxes(0, 1)
    results = [f(q, k, v, mask, threads=threads) for threads in (1, 2)]
    np.testing.assert_allclose(results[0], expected, rtol=2e-5, atol=1e-6)
    np.testing.assert_array_equal(*results)


ATTENTIONS = [(3, 53, 67, 19, 35), (1, 25, 1801, 8, 3), (2, 1, 9, 5, 7), (2, 7, 1, 900, 1)]


@pytest.mark.parametrize("sizes", ATTENTIONS)
def test_attention(sizes):
    check_attention(rt.compile(attention(sizes))["f"], *sizes)


def test_attention_of_any_size_never_holds_its_scores():
    f = rt.compile(attention("?????"), max_call_memory=2 << 20)["f"]
    for sizes in [*ATTENTIONS, (2, 0, 3, 4, 5), (2, 3, 4, 0, 5), (2, 1500, 1500, 4, 4)]:
        check_attention(f, *sizes)


LOOKUP = """
func.func @f(%table: tensor<?x?xf32>, %at: tensor<?xi64>, %shift: index, %room: tensor<?x?xf32>)
    -> tensor<?x?xf32> {
  %y = linalg.generic {indexing_maps = [affine_map<(i, j) -> (i)>, affine_map<(i, j) -> (i, j)>],
                       iterator_types = ["parallel", "parallel"]}
      ins(%at : tensor<?xi64>) outs(%room : tensor<?x?xf32>) {
  ^bb0(%entry: i64, %old: f32):
    %row = arith.index_cast %entry : i64 to index
    %j = linalg.index 1 : index
    %column = arith.addi %j, %shift : index
    %found = tensor.extract %table[ORDER] : tensor<?x?xf32>
    %sum = arith.addf %found, %old : f32
    linalg.yield %sum : f32
  } -> tensor<?x?xf32>
  return %y : tensor<?x?xf32>
}"""


@pytest.mark.parametrize("by_rows", [True, False])
def test_lookup_of_runs(by_rows):
    f = rt.compile(LOOKUP.replace("ORDER", "%row, %column" if by_rows else "%column, %row"))["f"]
    table, at, room = data((11, 40)), np.array([10, 0, 3, 3]), data((4, 37))
    given = table if by_rows else table.T.copy()
    np.testing.assert_array_equal(f(given, at, 3, room), table[at, 3:] + room)
    for entry, shift, index, size in [
        (11, 0, 11, 11),
        (-1, 0, -1, 11),
        (0, 4, 40, 40),
        (0, -1, -1, 40),
    ]:
        with pytest.raises(rt.Error, match=f"index {index} is out of bounds .* of size {size}"):
            f(given, np.array([0, 1, entry, 2]), shift, room)


@pytest.mark.parametrize("axis", [0, 1])
@pytest.mark.parametrize(("op", "sign"), [("maximumf", 1), ("minimumf", -1)])
def test_extremes_heed_nan_and_the_sign_of_zero(op, sign, axis):
    source = f"""
    func.func @f(%x: tensor<?x?xf32>, %start: tensor<?xf32>) -> tensor<?xf32> {{
      %y = linalg.reduce {{ arith.{op} }} ins(%x : tensor<?x?xf32>) outs(%start : tensor<?xf32>)
          dimensions = [{axis}]
      return %y : tensor<?xf32>
    }}"""
    nans = np.array([0x7FC00000, 0xFFC00000, 0x7F800001, 0xFF800001, 0xFFFFFFFF], np.uint32)
    winners = np.array([0.0, -0.0, np.inf, -np.inf, 1e-45, -3], np.float32) * np.float32(sign)
    winners = np.concatenate([winners, nans.view(np.float32)])
    x = np.full((len(winners), 75), -sign * np.inf, np.float32)
    x[0, ::2] = -sign * 0.0
    x[6:, 3] = sign * np.inf
    x[:, 41] = winners
    y = rt.compile(source)["f"](x if axis else x.T.copy(), np.full(len(x), -sign * np.inf, "f4"))
    np.testing.assert_array_equal(y, winners)
    np.testing.assert_array_equal(np.signbit(y[:6]), np.signbit(winners[:6]))


@pytest.mark.parametrize("dynamic", [False, True])
def test_attention_through_merged_batches(dynamic):
    b, s = ("?", "?") if dynamic else (2, 29)
    merged = "?" if dynamic else 6
    t4, t3 = f"tensor<{b}x3x{s}x8xf32>", f"tensor<{merged}x{s}x8xf32>"
    k4, k3 = f"tensor<{b}x3x8x{s}xf32>", f"tensor<{merged}x8x{s}xf32>"
    s4, s3 = f"tensor<{b}x3x{s}x{s}xf32>", f"tensor<{merged}x{s}x{s}xf32>"
    groups = "[[0, 1], [2], [3]]"
    b, s = ("%b", "%s") if dynamic else (b, s)
    source = f"""
    func.func @f(%q: {t4}, %k: {k4}, %v: {t4}) -> {t4} {{
      %c0 = arith.constant 0 : index
      %c2 = arith.constant 2 : index
      %zero = arith.constant 0.0 : f32
      %b = tensor.dim %q, %c0 : {t4}
      %s = tensor.dim %q, %c2 : {t4}
      %q3 = tensor.collapse_shape %q {groups} : {t4} into {t3}
      %k3 = tensor.collapse_shape %k {groups} : {k4} into {k3}
      %v3 = tensor.collapse_shape %v {groups} : {t4} into {t3}
      %n = tensor.dim %q3, %c0 : {t3}
      %room = tensor.empty({"%n, %s, %s" * dynamic}) : {s3}
      %zeros = linalg.fill ins(%zero : f32) outs(%room : {s3}) -> {s3}
      %scores3 = linalg.batch_matmul ins(%q3, %k3 : {t3}, {k3}) outs(%zeros : {s3}) -> {s3}
      %scores = tensor.expand_shape %scores3 {groups} output_shape [{b}, 3, {s}, {s}] : {s3} into {s4}
      %room4 = tensor.empty({"%b, %s, %s" * dynamic}) : {s4}
      %p = linalg.softmax dimension(3) ins(%scores : {s4}) outs(%room4 : {s4}) -> {s4}
      %p3 = tensor.collapse_shape %p {groups} : {s4} into {s3}
      %out = tensor.empty({"%n, %s" * dynamic}) : {t3}
      %start = linalg.fill ins(%zero : f32) outs(%out : {t3}) -> {t3}
      %y3 = linalg.batch_matmul ins(%p3, %v3 : {s3}, {t3}) outs(%start : {t3}) -> {t3}
      %y = tensor.expand_shape %y3 {groups} output_shape [{b}, 3, {s}, 8] : {t3} into {t4}
      return %y : {t4}
    }}"""
    assert "rt.attention" in rt.dump(source, "rt-cpu")
    q, k, v = data((2, 3, 29, 8)) / 4, data((2, 3, 8, 29)), data((2, 3, 29, 8), seed=1)
    weights = np.exp(q.astype(float) @ k)
    expected = weights / weights.sum(3, keepdims=True) @ v
    np.testing.assert_allclose(rt.compile(source)["f"](q, k, v), expected, atol=1e-5)


@pytest.mark.parametrize("element", ["i4", "i24"])
def test_lookup_among_odd_integers(element):
    source = f"""
    func.func @f(%x: tensor<40xi32>) -> tensor<40xi32> {{
      %table = arith.trunci %x : tensor<40xi32> to tensor<40x{element}>
      %y = linalg.generic {{indexing_maps = [affine_map<(i) -> (i)>], iterator_types = ["parallel"]}}
          outs(%x : tensor<40xi32>) {{
      ^bb0(%unused: i32):
        %i = linalg.index 0 : index
        %found = tensor.extract %table[%i] : tensor<40x{element}>
        %wide = arith.extsi %found : {element} to i32
        linalg.yield %wide : i32
      }} -> tensor<40xi32>
      return %y : tensor<40xi32>
    }}"""
    x = data((40,), np.int32)
    np.testing.assert_array_equal(rt.compile(source)["f"](x), x)


def test_sizes_of_a_reshape_that_is_not_reached():
    source = """
    func.func @f(%v: f32, %n: index, %side: index, %reached: i1) -> (f32, tensor<?xf32>) {
      %room = tensor.empty(%n) : tensor<?xf32>
      %filled = linalg.fill ins(%v : f32) outs(%room : tensor<?xf32>) -> tensor<?xf32>
      %one = scf.if %reached -> f32 {
        %square = tensor.expand_shape %filled [[0, 1]] output_shape [%side, %side]
            : tensor<?xf32> into tensor<?x?xf32>
        %x = tensor.extract %square[%n, %n] : tensor<?x?xf32>
        scf.yield %x : f32
      } else {
        scf.yield %v : f32
      }
      return %one, %filled : f32, tensor<?xf32>
    }"""
    np.testing.assert_array_equal(rt.compile(source)["f"](2.0, 13, 3, False)[1], [2] * 13)


def test_diagonal_window_over_a_spread_image():
    source = """
    func.func @f(%x: tensor<5x5xf32>, %start: tensor<8x8xf32>) -> tensor<8x8xf32> {
      %zeros = arith.constant dense<0.0> : tensor<11x11xf32>
      %w = arith.constant dense<[1.0, 2.0, 3.0, 4.0]> : tensor<4xf32>
      %spread = tensor.insert_slice %x into %zeros[1, 1] [5, 5] [2, 2]
          : tensor<5x5xf32> into tensor<11x11xf32>
      %y = linalg.generic {
          indexing_maps = [affine_map<(i, j, k) -> (i + k, j + k)>, affine_map<(i, j, k) -> (k)>,
                           affine_map<(i, j, k) -> (i, j)>],
          iterator_types = ["parallel", "parallel", "reduction"]}
          ins(%spread, %w : tensor<11x11xf32>, tensor<4xf32>) outs(%start : tensor<8x8xf32>) {
      ^bb0(%a: f32, %b: f32, %sum: f32):
        %term = arith.mulf %a, %b : f32
        %next = arith.addf %sum, %term : f32
        linalg.yield %next : f32
      } -> tensor<8x8xf32>
      return %y : tensor<8x8xf32>
    }"""
    spread = np.zeros((11, 11), np.float32)
    spread[1::2, 1::2] = x = data((5, 5))
    expected = sum((k + 1) * spread[k : k + 8, k : k + 8] for k in range(4))
    np.testing.assert_array_equal(rt.compile(source)["f"](x, np.zeros((8, 8), "f4")), expected)
