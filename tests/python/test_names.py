"""Arguments and results that have an `rt.name`."""

import pytest

import libruntime as rt

pytestmark = pytest.mark.filterwarnings("error")

SOURCE = """
func.func @f(%a: i32, %b: i32 {rt.name = "less"}, %c: i32 {rt.name = "threads"})
    -> (i32 {rt.name = "rest"}, i32) {
  %d = arith.subi %a, %b : i32
  return %d, %c : i32, i32
}"""


@pytest.fixture(scope="module")
def f():
    return rt.compile(SOURCE)["f"]


def test_the_signature_shows_them(f):
    assert [each.name for each in (*f.arguments, *f.results)] == [
        None,
        "less",
        "threads",
        "rest",
        None,
    ]
    assert "(i32, less: i32, threads: i32) -> (rest: i32, i32)" in repr(f)


def test_they_are_keywords(f):
    assert f(9, threads=-5, less=2) == f(9, 2, threads=-5) == (7, -5)
    assert f(9, 2, 3, threads=1) == (7, 3)
    assert f.enqueue(9, less=2, threads=3, timeout_ms=9000).results == (7, 3)


def test_mistakes_with_keywords(f):
    with pytest.raises(rt.Error, match="'less' is given twice"):
        f(9, 2, less=2)
    with pytest.raises(rt.Error, match="argument 1 is missing"):
        f(9, threads=2)


@pytest.mark.parametrize(
    ("name", "message"), [("3", "must be a text"), ('"a\\0Ab"', "control"), ('"less"', "twice")]
)
def test_a_bad_name(name, message):
    with pytest.raises(rt.Error, match=message):
        rt.compile(SOURCE.replace('"threads"', name))


def test_a_sparse_argument_keeps_its_name():
    csr = "#sparse_tensor.encoding<{map = (i, j) -> (i : dense, j : compressed)}>"
    source = f"""func.func @f(%a: tensor<?x?xf32, {csr}> {{rt.name = "matrix"}}, %n: i32 {{rt.name = "n"}}) {{
      return
    }}"""
    loaded = rt.load(rt.compile(source).to_bytes())["f"]
    assert [argument.name for argument in loaded.arguments] == ["matrix", "n"]
