"""The cache with the real compiler. tests/unit has eviction, permissions and full disks."""

import subprocess
import sys

import pytest

import libruntime as rt

SOURCE = "func.func @f() -> i32 {{ %c = arith.constant {} : i32\n return %c : i32 }}"
WARNS = """
module attributes {transform.with_named_sequence} {
  transform.named_sequence @__transform_main(%root: !transform.any_op {transform.readonly}) {
    transform.apply_cse to %root {no_such_attribute} : !transform.any_op
    transform.yield
  }
}
"""


@pytest.fixture
def context(tmp_path):
    return rt.Context(cache_dir=tmp_path)


def test_an_entry_is_the_module_and_is_reused(context, tmp_path):
    module = context.compile(SOURCE.format(1))
    [entry] = tmp_path.iterdir()
    assert entry.read_bytes() == module.to_bytes()

    entry.write_bytes(rt.compile(SOURCE.format(2)).to_bytes())
    assert context.compile(SOURCE.format(1))["f"]() == 2
    assert context.compile(SOURCE.format(1), threads=1, isolation="none")["f"]() == 2
    for other in (
        {"cache": False},
        {"opt_level": 1},
        {"pipeline": "reference"},
        {"target": "cpu:x86-64"},
    ):
        assert context.compile(SOURCE.format(1), **other)["f"]() == 1


def test_a_damaged_entry_is_replaced(context, tmp_path):
    good = context.compile(SOURCE.format(3)).to_bytes()
    [entry] = tmp_path.iterdir()
    entry.write_bytes(good[: len(good) // 2])
    assert context.compile(SOURCE.format(3))["f"]() == 3
    assert entry.read_bytes() == good


def test_a_hit_repeats_the_warnings(context, tmp_path):
    heard = []
    for _ in range(2):
        with pytest.warns(rt.CompileWarning) as caught:
            context.compile(SOURCE.format(4), schedule=WARNS)
        heard.append([str(warning.message) for warning in caught])
        assert len(list(tmp_path.iterdir())) == 1
    assert heard[0] == heard[1]


def test_a_hit_does_not_pass_a_limit(context):
    context.compile(SOURCE.format(5))
    with pytest.raises(rt.Error, match="max_source_size"):
        context.compile(SOURCE.format(5), max_source_size=10)


def test_processes_share_a_folder(tmp_path):
    script = f"""
import sys, libruntime as rt
for n in range(4):
    assert rt.compile({SOURCE!r}.format(n), cache_dir=sys.argv[1])["f"]() == n
"""
    hosts = [subprocess.Popen([sys.executable, "-c", script, tmp_path]) for _ in range(3)]
    assert [host.wait() for host in hosts] == [0, 0, 0]
    assert sorted(rt.load(entry)["f"]() for entry in tmp_path.iterdir()) == [0, 1, 2, 3]
