"""libruntime.export against eager PyTorch."""

import numpy as np
import pytest

import libruntime as rt

torch = pytest.importorskip("torch")
pytest.importorskip("torch_mlir")
nn, F, Dim = torch.nn, torch.nn.functional, torch.export.Dim


@pytest.fixture(autouse=True)
def seeded_and_without_gradients():
    torch.manual_seed(0)
    with torch.no_grad():
        yield


def assert_matches(got, expected, **tolerances):
    got, expected = (x if isinstance(x, tuple) else (x,) for x in (got, expected))
    torch.testing.assert_close(tuple(map(torch.from_dlpack, got)), expected, **tolerances)


def test_a_saved_convolutional_net_runs_from_c(tmp_path, program, capfd):
    model = nn.Sequential(
        nn.Conv2d(3, 6, 3, padding=1), nn.BatchNorm2d(6), nn.ReLU(), nn.MaxPool2d(2),
        nn.AdaptiveAvgPool2d(1), nn.Flatten(), nn.Linear(6, 5),
    )  # fmt: skip
    model(torch.randn(4, 3, 10, 10))
    module = rt.export(model.eval(), torch.randn(1, 3, 10, 10), dynamic_shapes=[{0: Dim("batch")}])
    assert capfd.readouterr() == ("", "")
    module.save(tmp_path / "net.rtm")
    images = torch.randn(3, 3, 10, 10)
    assert_matches(rt.load(tmp_path / "net.rtm")["main"](images), model(images))

    images.numpy().tofile(tmp_path / "images.f32")
    done = program("classify", tmp_path / "net.rtm", tmp_path / "images.f32", text=True)
    assert [int(line.split()[3]) for line in done.stdout.splitlines()] == model(images).argmax(
        1
    ).tolist()


def test_attention_of_every_kind():
    def f(q, k, v, mask):
        attend = F.scaled_dot_product_attention
        return (
            attend(q, k, v, mask, scale=0.3),
            attend(q, k[:, :2], v[:, :2], is_causal=True, enable_gqa=True),
            attend(q[0], k[0], v[0], mask),
        )

    args = [torch.randn(2, 4, n, 6) for n in (5, 7, 7)] + [torch.rand(5, 7) < 0.6]
    args[3][2] = False
    assert_matches(rt.export(f, args)["main"](*args), f(*args))


def test_dynamic_views_and_variances_need_no_reshape_and_no_f64(tmp_path):
    def f(x):
        rows, columns, _ = x.shape
        flat = x.reshape(-1, 6).softmax(0)
        swapped = x.reshape(columns, 2, rows, 3) + 1
        return (
            flat.view(rows, -1, 3, 2),
            swapped,
            x.var(1),
            *torch.var_mean(x, (0, 2), correction=0),
            x.amax((0, 1)),
        )

    shapes = [{0: Dim.DYNAMIC, 1: Dim.DYNAMIC}]
    rt.export_mlir(tmp_path / "f.mlirbc", f, torch.randn(3, 5, 6), dynamic_shapes=shapes)
    text = rt.dump(tmp_path / "f.mlirbc", "rt-import")
    assert "tensor.reshape" not in text
    assert "xf64" not in text
    main = rt.compile(tmp_path / "f.mlirbc")["main"]
    for x in (torch.randn(1, 2, 6), torch.randn(7, 4, 6)):
        assert_matches(main(x), f(x))


def test_sizes_outside_what_was_exported_are_errors():
    n = Dim("n", min=3, max=9)
    args = torch.ones(4), torch.ones(4), torch.ones(8)
    shapes = [{0: n}, {0: n}, {0: 2 * n}]
    main = rt.export(lambda x, y, z: x.sum() + y.sum() + z.sum(), args, dynamic_shapes=shapes)[
        "main"
    ]
    assert main(torch.ones(5), torch.ones(5), torch.ones(10)) == 20
    for sizes, message in [
        ((2, 2, 4), "dimension 0 of x must be at least 3"),
        ((10, 10, 20), "dimension 0 of x must be at most 9"),
        ((4, 5, 8), "dimension 0 of y must match dimension 0 of x"),
        ((4, 4, 9), r"dimension 0 of z must be 2\*n"),
    ]:
        with pytest.raises(rt.Error, match=message):
            main(*map(torch.ones, sizes))


class Stateful(nn.Module):
    def __init__(self):
        super().__init__()
        self.register_buffer("total", torch.arange(3.0))
        self.register_buffer("keep", torch.tensor([True, False, True]), persistent=False)
        self.register_buffer("step", torch.tensor(100, dtype=torch.uint8))

    def forward(self, x, factor):
        x.mul_(factor)
        self.total += x
        return (
            torch.where(self.keep, self.total, torch.tensor([7.0, 8.0, 9.0])),
            None,
            self.step * 2,
            3,
        )


def test_buffers_are_state_and_written_inputs_are_results():
    main, twin = rt.export(Stateful(), (torch.ones(3), 2))["main"], Stateful()
    for _ in range(3):
        x = torch.randn(3)
        total, step, three, doubled = main(x)
        expected = twin(x, 2)
        assert_matches((total, step, doubled), (expected[0], expected[2], x))
        assert three == 3


def test_tied_and_narrow_weights_are_written_once(tmp_path):
    model = nn.Sequential(nn.Embedding(3000, 32), nn.Linear(32, 3000, bias=False)).bfloat16()
    model[1].weight = model[0].weight
    tokens = torch.tensor([[1, 2999, 5]])
    rt.export_mlir(tmp_path / "tied.mlirbc", torch.export.export(model, (tokens,)))
    assert (tmp_path / "tied.mlirbc").stat().st_size < 1.1 * model[0].weight.nbytes
    assert_matches(rt.compile(tmp_path / "tied.mlirbc")["main"](tokens), model(tokens))


def test_failures_name_their_cause(tmp_path):
    def forward(x):
        return torch.linalg.eigvalsh(x)

    with pytest.raises(rt.Error, match=r"test_torch_export.py:\d+: aten._linalg_eigh") as caught:
        rt.export(forward, torch.eye(3))
    assert caught.value.code == rt.Code.COMPILE
    with pytest.raises(rt.Error, match="PyTorch cannot export the model"):
        rt.export_mlir(tmp_path / "f.mlirbc", lambda x: x + 1, np.ones(3))
    assert not list(tmp_path.iterdir())


def test_keywords_are_arguments_in_the_order_given_also_those_of_kwargs():
    def f(a, b=None, **others):
        return a - 2 * b + others["c"]

    inputs = {name: torch.randn(4) for name in ("b", "unused", "c", "a")}
    main = rt.export(f, (), inputs, dynamic_shapes={key: {0: Dim("n")} for key in inputs})["main"]
    inputs = {name: torch.randn(7) for name in inputs}
    assert_matches(main(*inputs.values()), f(**inputs))


def test_an_object_among_the_results_is_named():
    transformers = pytest.importorskip("transformers")
    with pytest.raises(rt.Error, match=r"type object\. Return that object's tensors"):
        rt.export(lambda x: (x, object()), torch.ones(2))
    with pytest.raises(rt.Error, match=r"DynamicCache\. Pass use_cache=False"):
        rt.export(lambda x: (x, transformers.DynamicCache()), torch.ones(2))


def test_group_norm_and_attention_layers_with_dynamic_sizes():
    """PyTorch's attention asks whether the batch is 1, and the answer must not bind the export."""

    class Net(nn.Module):
        def __init__(self):
            super().__init__()
            self.norm, self.attention = (
                nn.GroupNorm(2, 6),
                nn.MultiheadAttention(6, 2, batch_first=True),
            )
            nn.init.normal_(self.norm.weight), nn.init.normal_(self.norm.bias)

        def forward(self, x):
            x = self.norm(x).mT
            return self.attention(x[:, :2], x, x)

    net, sizes = Net().eval(), {0: Dim("batch"), 2: Dim("length", min=3)}
    main = rt.export(net, torch.randn(2, 6, 5), dynamic_shapes=[sizes])["main"]
    for x in (torch.randn(1, 6, 9), torch.randn(3, 6, 4)):
        assert_matches(main(x), net(x))


def test_adaptive_pooling_of_sizes_that_divide_only_in_the_example():
    pool, sizes = nn.AdaptiveAvgPool2d((2, 3)), {2: Dim("height"), 3: Dim("width")}
    main = rt.export(pool, torch.randn(2, 3, 6, 9), dynamic_shapes=[sizes])["main"]
    for x in (torch.randn(2, 3, 7, 5), torch.randn(2, 3, 4, 2)):
        assert_matches(main(x), pool(x))


@pytest.mark.parametrize(
    ("question", "same_answer", "other_answer"),
    [
        (lambda m, n: m % 3 == 0, (9, 1), (7, 4)),
        (lambda m, n: m % 3 == 1, (2, 1), (7, 4)),
        (lambda m, n: m > n, (2, 1), (4, 4)),
        (lambda m, n: m == n, (1, 2), (5, 5)),
        (lambda m, n: m - n == 1, (1, 1), (5, 4)),
        (lambda m, n: n == 8, (1, 9), (6, 8)),
        (lambda m, n: m * m <= 10 * n, (1, 1), (7, 4)),
    ],
)
def test_what_tracing_assumed_of_sizes_is_checked(question, same_answer, other_answer):
    def f(x, y):
        return x * 2 if question(x.shape[0], y.shape[0]) else x + y.sum()

    args = torch.ones(6), torch.ones(4)
    main = rt.export(f, args, dynamic_shapes=[{0: Dim.AUTO}] * 2)["main"]
    x, y = map(torch.randn, same_answer)
    assert_matches(main(x, y), f(x, y))
    with pytest.raises(rt.Error, match=r"exported for sizes with .* is dimension 0 of"):
        main(*map(torch.ones, other_answer))


def test_arguments_and_results_keep_their_names():
    def step(state, scale, mask):
        state += 1
        return {"nothing": None, "masked": state * mask, "scaled": state * scale}

    x, mask = torch.arange(3.0), torch.tensor([1.0, 0.0, 1.0])
    main = rt.export(step, (x.clone(), 2), {"mask": mask})["main"]
    assert [argument.name for argument in main.arguments] == ["state", "mask"]
    assert [result.name for result in main.results] == ["masked", "scaled", "state"]
    assert_matches(main(mask=mask, state=x), ((x + 1) * mask, (x + 1) * 2, x + 1))


@pytest.mark.parametrize("layer", [nn.Dropout(0.5), nn.BatchNorm1d(4)])
def test_a_forgotten_eval_gets_a_warning(layer, recwarn):
    rt.export(layer.eval(), torch.ones(3, 4))
    assert not [each for each in recwarn if each.category is rt.CompileWarning]
    with pytest.warns(rt.CompileWarning, match=r"eval\(\)"):
        rt.export(layer.train(), torch.ones(3, 4))
