"""ONNX models and torch-dialect IR, from Python and from `rt`."""

import os
import subprocess
import sys

import numpy as np
import pytest

import libruntime as rt

onnx = pytest.importorskip("onnx")
pytest.importorskip("onnxruntime")
pytest.importorskip("torch_mlir")

from onnx_models import model_from, on_onnx_runtime  # noqa: E402

RANDOM = np.random.default_rng(0)


def floats(*shape):
    return RANDOM.standard_normal(shape, np.float32)


@pytest.fixture
def dense(tmp_path):
    """A layer with a dynamic batch, whose weights are in a file beside it."""
    folder = tmp_path / "a folder; $(with) 'signs'"
    folder.mkdir()
    model = model_from(
        "g (float[N, 70] x) => (float[N, 90] y) { p = MatMul (x, w)  s = Add (p, b)  y = Softmax <axis = 1> (s) }",
        opset=11, w=floats(70, 90), b=floats(90),
    )  # fmt: skip
    onnx.save(
        model,
        folder / "dense.onnx",
        save_as_external_data=True,
        location="weights",
        size_threshold=0,
    )
    return folder / "dense.onnx"


def test_external_weights_and_a_dynamic_batch(dense, capfd):
    main = rt.compile(dense)["main"]
    assert capfd.readouterr() == ("", "")
    assert [a.text for a in main.arguments] == ["tensor<?x70xf32>"]
    for x in (floats(1, 70), floats(5, 70)):
        np.testing.assert_allclose(main(x), on_onnx_runtime(dense, x)[0], atol=1e-5)


def test_an_old_attention_layer_at_any_batch_and_length():
    model = model_from(
        """g (int64[N, S] tokens) => (float[N, S, 12] y) {
          x = Gather (table, tokens)
          sizes = Shape (tokens)
          length = Gather (sizes, one)
          positions = Slice (all_positions, zero, length, one)
          places = Gather (table, positions)
          placed = Add (x, places)
          p = MatMul (placed, w)
          by_head = Concat <axis = 0> (sizes, heads)
          h = Reshape (p, by_head)
          q = Transpose <perm = [0, 2, 1, 3]> (h)
          k = Transpose <perm = [0, 2, 3, 1]> (h)
          scores = MatMul (q, k)
          weights = Softmax <axis = 3> (scores)
          mixed = MatMul (weights, q)
          t = Transpose <perm = [0, 2, 1, 3]> (mixed)
          whole = Concat <axis = 0> (sizes, width)
          y = Reshape (t, whole)
        }""",
        opset=11, table=floats(500, 12), w=floats(12, 12) / 4, heads=np.int64([3, 4]), width=np.int64([12]),
        all_positions=np.arange(30)[None], zero=np.int64([0]), one=np.int64([1]),
    )  # fmt: skip
    main = rt.compile(model.SerializeToString())["main"]
    for shape in [(1, 1), (3, 19)]:
        tokens = RANDOM.integers(-500, 500, shape)
        np.testing.assert_allclose(main(tokens), on_onnx_runtime(model, tokens)[0], atol=1e-5)
    with pytest.raises(rt.Error, match="Gather 'x': index 500 is out of bounds"):
        main(np.int64([[500]]))


def test_a_size_of_minus_one_and_an_outdated_output_shape():
    model = model_from("g (float[1, 3] x) => (float[1, 99] y) { y = Relu (x) }")
    model.graph.input[0].type.tensor_type.shape.dim[0].dim_value = -1
    x = floats(4, 3)
    np.testing.assert_array_equal(rt.compile(model.SerializeToString())["main"](x), x.clip(0))


def test_unsigned_bytes():
    model = model_from(
        """g (uint8[5] x, uint8[5] y) => (uint8[5] a, uint8[5] b, bool[5] c, uint8[5] d, int64[1] e) {
          a = Max (x, y)  b = Div (x, y)  c = Less (x, y)  d = Add (x, y)  e = ArgMax (x)
        }"""
    )
    inputs = np.uint8([1, 200, 255, 128, 7]), np.uint8([130, 3, 254, 127, 7])
    results = rt.compile(model.SerializeToString())["main"](*inputs)
    for got, expected in zip(results, on_onnx_runtime(model, *inputs), strict=True):
        np.testing.assert_array_equal(got, expected, strict=True)


def test_the_command_line(dense, program, tmp_path):
    x = floats(3, 70)
    np.save(tmp_path / "x.npy", x)
    (tmp_path / "onnx.py").write_text("raise SystemExit('the working folder was searched')")
    done = program("rt", "run", dense, "x.npy", "-o", "y.npy", cwd=tmp_path)
    assert (done.returncode, done.stderr) == (0, b"")
    np.testing.assert_allclose(np.load(tmp_path / "y.npy"), on_onnx_runtime(dense, x)[0], atol=1e-5)

    done = program("rt", "check", "-", input=onnx.load(dense).SerializeToString())
    assert (done.returncode, done.stderr) == (0, b"")
    done = program("rt", "dump", "-", "--after", "rt-graph", input=dense.read_bytes())
    assert done.returncode == 3
    assert b"give the model by its path" in done.stderr


def test_without_the_extra_the_message_says_what_to_install(dense, program, tmp_path):
    subprocess.run([sys.executable, "-m", "venv", "--without-pip", tmp_path / "bare"], check=True)
    for python in (tmp_path / "bare/bin/python", tmp_path / "no-python"):
        done = program("rt", "run", dense, env=os.environ | {"RT_PYTHON": str(python)})
        assert done.returncode == 7
        assert b"pip install 'libruntime[onnx]'" in done.stderr
        assert os.fsencode(python) in done.stderr


def test_bad_external_weights(dense):
    weights = dense.with_name("weights")
    weights.write_bytes(weights.read_bytes()[:-1])
    with pytest.raises(rt.Error, match="dense.onnx: the weight 'b' .* 'weights' is too short"):
        rt.compile(dense)
    model = onnx.load(dense, load_external_data=False)
    model.graph.initializer[0].external_data[0].value = "../weights"
    dense.write_bytes(model.SerializeToString())
    with pytest.raises(rt.Error, match="outside the model's folder"):
        rt.compile(dense)


@pytest.mark.parametrize(
    ("body", "message"),
    [
        ("y = Frobnicate (x)", "Frobnicate 'y': No Op registered"),
        ("y = com.microsoft.FastGelu (x)", "FastGelu 'y'"),
        ("y = Add (x, z)", "Add 'y': nothing before it makes its input 'z'"),
        ("y = MatMul (x, x)", "do not agree.*MatMul"),
    ],
)
def test_errors_name_the_op(body, message, capfd):
    model = model_from(f"g (float[2, 3] x) => (float[2, 3] y) {{ {body} }}")
    with pytest.raises(rt.Error, match=message) as caught:
        rt.compile(model.SerializeToString())
    assert caught.value.code == rt.Code.COMPILE
    assert capfd.readouterr() == ("", "")


def test_a_file_that_is_no_model(dense):
    for contents in (dense.read_bytes()[:60], b"version https://git-lfs.github.com/spec/v1\n", b""):
        dense.write_bytes(contents)
        with pytest.raises(rt.Error, match="dense.onnx: this is not an ONNX model"):
            rt.compile(dense)


T = "!torch.vtensor<[?,3],f32>"
BYTES = "!torch.vtensor<[?,3],ui8>"


def test_torch_dialect_ir(program):
    aten = (
        f"func.func @f(%x: {T}) -> {T} {{ %y = torch.aten.tanh %x : {T} -> {T}\n return %y : {T} }}"
    )
    x = floats(2, 3)
    np.testing.assert_allclose(rt.compile(aten)["f"](x), np.tanh(x), atol=1e-6)

    operator = f"""func.func @f(%x: {T}) -> {BYTES} {{
      %y = torch.operator "onnx.Cast"(%x) {{torch.onnx.to = 2 : si64}} : ({T}) -> {BYTES}
      return %y : {BYTES}
    }}"""
    done = program("rt", "run", "-", "[[1, 200, 255]]", input=operator, text=True)
    assert (done.stdout, done.stderr) == ("[[  1 200 255]]\n", "")
    with pytest.raises(rt.Error, match="m.mlir.*2:12.*onnx.Unheard"):
        rt.compile(operator.replace("Cast", "Unheard"), source_name="m.mlir")


def test_a_crash_in_torch_mlir_is_an_error_that_names_the_op(capfd):
    source = f"""func.func @f(%x: {BYTES}) -> {BYTES} {{
      %two = torch.constant.int 2
      %y = torch.aten.bitwise_not %x : {BYTES} -> {BYTES}
      %z = torch.aten.mul.Scalar %y, %two : {BYTES}, !torch.int -> {BYTES}
      return %z : {BYTES}
    }}"""
    with pytest.raises(rt.Error, match="4: torch.aten.mul.Scalar: torch-mlir crashed") as caught:
        rt.compile(source)
    assert caught.value.code == rt.Code.COMPILER_CRASH
    assert capfd.readouterr() == ("", "")


def test_a_comment_does_not_make_ir_foreign(program):
    source = f"// From {T}.\nfunc.func @f() {{ return }}"
    done = program("rt", "run", "-", input=source.encode(), env=os.environ | {"RT_PYTHON": "/none"})
    assert done.returncode == 0


def test_inputs_and_outputs_keep_their_names():
    graph = "g (float[2] x, float[2] y) => (float[2] rest) { t = Sub(x, y) rest = Mul(t, w) }"
    main = rt.compile(model_from(graph, w=np.float32([1, 10])).SerializeToString())["main"]
    assert [each.name for each in (*main.arguments, *main.results)] == ["x", "y", "rest"]
    np.testing.assert_array_equal(main(y=[1, 1], x=[3, 4]), [2, 30])
