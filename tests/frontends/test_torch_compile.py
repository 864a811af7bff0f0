"""torch.compile(backend="libruntime") against eager PyTorch."""

import copy

import numpy as np
import pytest

import libruntime as rt

torch = pytest.importorskip("torch")
pytest.importorskip("torch_mlir")
nn, F = torch.nn, torch.nn.functional
assert_close = torch.testing.assert_close

# A graph that is left to run eagerly would pass any comparison.
pytestmark = pytest.mark.filterwarnings("error::libruntime.CompileWarning")


@pytest.fixture(autouse=True)
def fresh_and_without_gradients():
    torch.compiler.reset()
    torch.manual_seed(0)
    with torch.no_grad():
        yield


@pytest.fixture
def compiles(monkeypatch):
    """The number of arguments of each function that has been compiled."""
    counts, original = [], rt.Context.compile

    def counting(*args, **options):
        module = original(*args, **options)
        counts.append(len(module["main"].arguments))
        return module

    monkeypatch.setattr(rt.Context, "compile", counting)
    return counts


def ours(model, **options):
    return torch.compile(model, backend="libruntime", **options)


def test_weights_are_constants_and_dynamic_shapes_compile_once(compiles, capfd):
    model = nn.Sequential(nn.Linear(7, 13), nn.GELU(), nn.LayerNorm(13), nn.Linear(13, 3))
    compiled = ours(model, dynamic=True)
    for shape in [(2, 5, 7), (3, 11, 7), (9, 2, 7)]:
        x = torch.randn(shape)
        assert_close(compiled(x), model(x))
    assert compiles == [3]  # two sizes and the input
    assert capfd.readouterr() == ("", "")


def test_no_way_of_changing_a_weight_goes_unseen(compiles):
    x = torch.randn(3, 5)
    changes = [
        lambda m: m.weight.mul_(2),
        lambda m: m.weight.data[1, 2].add_(1),
        lambda m: setattr(m.weight, "data", torch.randn(4, 5)),
        lambda m: setattr(m, "bias", nn.Parameter(torch.randn(4))),
        lambda m: m.load_state_dict(nn.Linear(5, 4).state_dict()),
        lambda m: np.negative(m.weight.detach().numpy(), out=m.weight.detach().numpy()),
    ]
    for change in changes:
        torch.compiler.reset()
        model = nn.Linear(5, 4)
        compiled = ours(model)
        before = compiled(x)
        assert compiles[-1] == 1
        change(model)
        assert not torch.allclose(before, model(x))
        assert_close(compiled(x), model(x))


def test_a_weight_that_keeps_changing_becomes_an_argument(compiles):
    model, x = nn.Linear(5, 4), torch.randn(3, 5)
    compiled = ours(model)
    for _ in range(8):
        model.bias.add_(1)
        assert_close(compiled(x), model(x))
    assert compiles == [1, 1, 1, 2]


def test_memory_shared_with_numpy_is_an_argument_and_a_mapped_file_is_not(compiles, tmp_path):
    model, x = nn.Linear(5, 4), torch.randn(3, 5)
    torch.save(model.state_dict(), tmp_path / "weights.pt")
    model.load_state_dict(torch.load(tmp_path / "weights.pt", mmap=True), assign=True)
    bias = np.ones(4, np.float32)
    model.bias.data = torch.from_numpy(bias)
    compiled = ours(model)
    compiled(x)
    bias[2] = 7
    assert_close(compiled(x), model(x))
    assert compiles == [2]
    model.weight.data[0, 0] = 9
    assert_close(compiled(x), model(x))


def test_models_of_one_class_keep_their_own_weights(compiles):
    with torch.inference_mode():
        models, x = [nn.Linear(5, 4), nn.Linear(5, 4)], torch.randn(3, 5)
        compiled = [ours(model) for model in models]
        for index in (0, 1, 0, 1):
            assert_close(compiled[index](x), models[index](x))
        assert len(compiles) == 2
        models[0].weight.zero_()
        for index in (1, 0):
            assert_close(compiled[index](x), models[index](x))


class Counter(nn.Module):
    def __init__(self):
        super().__init__()
        self.register_buffer("total", torch.zeros(3))

    def forward(self, x):
        x.mul_(2)
        self.total += x.sum(0)
        return x + self.total


def test_inputs_and_buffers_are_written(compiles):
    model, twin = Counter(), Counter()
    compiled = ours(model)
    for _ in range(5):
        x = torch.randn(2, 3)
        y = x.clone()
        assert_close((compiled(x), x, model.total), (twin(y), y, twin.total))
    assert len(compiles) == 1


def test_results_keep_their_kinds_strides_and_aliases():
    def f(x, n):
        y = x.transpose(0, 2).exp()
        bytes = (x.abs() * 60).clamp(max=255).to(torch.uint8)
        return {"view": x[1:], "y": y, "of y": y[0], "n": x.shape[0] * n, "none": None, "text": "a",
                "bytes": bytes, "flags": x > 0, "half": x.bfloat16(), "sum": x.sum()}  # fmt: skip

    x = torch.randn(3, 4, 5)
    got, expected = ours(f, dynamic=True)(x, 7), f(x, 7)
    assert got.pop("text") == expected.pop("text")
    assert_close(got, expected, check_stride=True)
    assert got["view"].data_ptr() == x[1:].data_ptr()
    assert got["of y"].data_ptr() == got["y"].data_ptr()


def test_gradients_are_right_when_they_are_on(compiles):
    model = nn.Sequential(nn.Linear(5, 6), nn.Tanh(), nn.Linear(6, 2))
    twin, x = copy.deepcopy(model), torch.randn(3, 5)
    with torch.enable_grad():
        got, expected = ours(model)(x), twin(x)
        assert_close(got, expected)
        got.square().sum().backward()
        expected.square().sum().backward()
    assert_close([p.grad for p in model.parameters()], [p.grad for p in twin.parameters()])
    assert compiles == [1]


def test_the_fused_layers_of_torch_nn():
    layer = nn.TransformerEncoderLayer(8, 2, 16, batch_first=True).eval()
    padding = torch.arange(5) >= torch.tensor([[5], [3]])

    def f(x):
        y = layer(x, src_key_padding_mask=padding)
        return layer.self_attn(y, y, y)

    x = torch.randn(2, 5, 8)
    assert_close(ours(f)(x), f(x))


def test_scans_sorts_and_scatters():
    def f(x, rows):
        return x.cumsum(1), x.sort(-1), x.index_put((rows,), x[:2] * 2)

    x, rows = torch.randn(4, 5), torch.tensor([3, 0])
    assert_close(ours(f)(x, rows), f(x, rows))


@torch.library.custom_op("libruntime_tests::triple", mutates_args=())
def triple(x: torch.Tensor) -> torch.Tensor:
    return x * 3


triple.register_fake(torch.empty_like)


@pytest.mark.parametrize(
    ("f", "op"),
    [
        (lambda x: triple(x) + 1, "libruntime_tests.triple"),
        (lambda x: torch.linalg.eigvalsh(x @ x.T), "eigh"),
        (lambda x: F.dropout(x, 0.5) + 1, "dropout"),
    ],
)
def test_a_graph_that_cannot_be_taken_runs_eagerly_with_one_warning(f, op, capfd):
    compiled, x = ours(f), torch.randn(4, 4)
    with pytest.warns(rt.CompileWarning, match=op) as caught:
        for _ in range(2):
            torch.manual_seed(1)
            got = compiled(x)
    torch.manual_seed(1)
    assert_close(got, f(x))
    assert len([w for w in caught if w.category is rt.CompileWarning]) == 1
    assert capfd.readouterr() == ("", "")


def test_mistakes_are_errors():
    embedding = nn.Embedding(5, 3)
    with pytest.raises(rt.Error, match="aten.embedding.*index 5 is out of bounds"):
        ours(embedding)(torch.tensor([1, 5]))
    with pytest.raises(rt.Error, match="no_such_option"):
        ours(lambda x: x + 1, options={"no_such_option": 1})(torch.ones(2))
