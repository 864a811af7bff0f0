"""A check that fails in a kernel comes back as an error, and the function works again."""

import pytest

import libruntime as rt
from helpers import i32, same

T = "tensor<?xi32>"


def generic(body):
    return f"""
    func.func @f(%table: {T}, %x: {T}) -> {T} {{
      %r = linalg.generic {{indexing_maps = [affine_map<(i) -> (i)>], iterator_types = ["parallel"]}}
          outs(%x : {T}) {{
      ^bb0(%a: i32):
        {body}
        linalg.yield %b : i32
      }} -> {T}
      return %r : {T}
    }}"""


GATHER = f"""%i = arith.index_cast %a : i32 to index
             %b = tensor.extract %table[%i] : {T}"""
DIVIDE = """%dividend = arith.constant -2147483648 : i32
            %b = arith.divsi %dividend, %a : i32"""


@pytest.mark.parametrize(
    ("body", "faults", "expected"),
    [
        (GATHER, {3: "out.of.bounds", -1: "out.of.bounds", 2**30: "out.of.bounds"}, [20, 30]),
        (DIVIDE, {0: "by zero", -1: "overflow"}, [-(2**31), -(2**30)]),
    ],
    ids=["gather", "divide"],
)
def test_a_fault_in_one_thread_is_an_error(compile_for_gpu, body, faults, expected):
    f, table = compile_for_gpu(generic(body))["f"], i32([10, 20, 30])
    for value, message in faults.items():
        x = i32([1, 2] * 500)
        x[777] = value
        with pytest.raises(rt.Error, match=message) as raised:
            f(table, x)
        assert raised.value.code == rt.Code.CHECK
        same(f(table, i32([1, 2] * 500)), i32(expected * 500))
