"""Ops that torch-mlir alone would get wrong, against eager PyTorch. Each test is one graph."""

import math

import pytest

torch = pytest.importorskip("torch")
pytest.importorskip("torch_mlir")
F, tensor = torch.nn.functional, torch.tensor
NAN, INF = math.nan, math.inf

# A graph that is left to run eagerly would pass any comparison.
pytestmark = pytest.mark.filterwarnings("error::libruntime.CompileWarning")


def check(f, *calls, dynamic=False):
    torch.compiler.reset()
    compiled = torch.compile(f, backend="libruntime", dynamic=dynamic, fullgraph=True)
    for args in calls:
        torch.testing.assert_close(compiled(*args), f(*args), equal_nan=True)


def test_unsigned_bytes():
    def f(x, real):
        square = x.view(2, 2)
        return [
            x.sum(), square.sum(1), x.sum(dtype=torch.float), x.mean(dtype=torch.float), x.prod(),
            x.cumsum(0), x.cumprod(0), *x.sort(), *x.topk(2), x.amax(0), x.amin(0), x.argmax(),
            x.max(), x.min(), *square.max(1), square @ square, torch.cat([x, real]), x + real,
            torch.cat([x, x.flip(0)]), F.pad(x, (1, 1), value=200), real.clone().copy_(x), x // 3,
            torch.where(real > 1, x, real), ~x, x.any(), x.roll(1),
        ]  # fmt: skip

    check(f, (tensor([200, 3, 255, 128], dtype=torch.uint8), torch.arange(4.0)))


def test_bools():
    def f(x, y, real):
        return [
            x.sum(), x.sum(dtype=torch.float), x.cumsum(0), x.sort()[0], x.amax(0), x.min(), x.prod(),
            x + y, x * y, x > y, x == y, torch.maximum(x, y), ~x, x ^ y, x.all(), x.any(), x * real,
            torch.cat([x, real]), x.masked_fill(y, 0.5), torch.where(x, y, real), x.float(),
        ]  # fmt: skip

    check(f, (tensor([1, 0, 1, 0]).bool(), tensor([1, 1, 0, 0]).bool(), torch.arange(4.0) / 2))


@pytest.mark.parametrize("dynamic", [False, True])
def test_negative_pads_long_rolls_and_negative_indices(dynamic):
    def f(x, rows):
        width = x.shape[1]
        return [
            F.pad(x, (-1, 1)), F.pad(x, (0, 0, 1, -1)) + 1, F.pad(x, (-1, -2, 2, 0), value=7.0),
            F.pad(x, (0, 6 - width)), F.pad(x, (0, -width % 4)), F.pad(x, (-1, 2), mode="replicate"),
            x.roll(7, 0), x.roll((-13, 12), (0, -1)), x.roll(5, 1), x.roll(-23), x.roll(width + 1, 1),
            x.index_put((rows,), x[:2] * 2), x.index_put((rows, rows), x[0, :2], accumulate=True),
        ]  # fmt: skip

    rows = tensor([-1, 1])
    shapes = [(4, 5), (3, 9)] if dynamic else [(4, 5)]
    check(f, *((torch.randn(shape), rows) for shape in shapes), dynamic=dynamic)


def test_halves_accumulate_in_f32():
    def f(ones, halves, factors):
        return ones.cumsum(0), halves.cumsum(0), factors.cumprod(0), ones.sum(), halves.mean()

    ones = torch.ones(3000)
    check(f, (ones.bfloat16(), ones.half(), torch.full((300,), 1.0078125).bfloat16()))


def test_nans_are_kept():
    def f(x, y):
        return [
            torch.maximum(x, y), torch.minimum(x, y), torch.maximum(y, x), torch.fmax(x[0], y), x.relu(),
            x.clamp(0, 2), x.clamp(min=y), x.clamp(max=y), F.hardtanh(x), F.relu6(x), F.hardsigmoid(x),
            torch.where(x > y, x, y), x.argmax(), x.argmax(1), x.argmin(1), *x.max(1), *x.min(0),
            x.amax(1), x.amin(1), x.max(), x.min(),
        ]  # fmt: skip

    x = tensor([[1, NAN, 3, NAN, INF], [2, 5, -1, 5, -1], [NAN, 0, -INF, 7, 1]])
    check(f, (x, tensor([0, 1, NAN, 2, 0.5])))


def test_remainders_near_multiples():
    def f(a, b, m, n):
        return [
            torch.fmod(a, b), a % b, a // b, torch.fmod(a, 0.1), a % 0.1, a // 0.1, m // 0.1,
            a.double() // 0.1, torch.fmod(m, n), m % n, m // n,
            torch.full((2,), 0.1) < 0, torch.full((2,), 3) > 2.5,
        ]  # fmt: skip

    a = tensor([1, 1e10, -1, 1, -7, 6, 5, -5, 0, 0.3])
    b = tensor([0.1, 7, 0.1, -0.1, 2, -3, 0, INF, 3, 0.1])
    check(f, (a, b, tensor([-7, 7, 2**20 + 1]), tensor([2, -2, 3])))


def test_average_pools_whose_last_window_overhangs():
    def f(x):
        return [
            F.avg_pool2d(x, size, 2, pad, ceil_mode=True, count_include_pad=counted)
            for size, pad in [(2, 0), (3, 1), (2, 1)]
            for counted in (False, True)
        ]

    check(f, (torch.randn(1, 2, 5, 6),))
