"""The cost of calling a tiny function from Python, beside torch.add. It prints seconds, as JSON."""

import json
import timeit

import numpy as np
import torch

import libruntime as rt

SOURCE = """
func.func @add(%a: tensor<4xf32>, %b: tensor<4xf32>) -> tensor<4xf32> {
  %sum = arith.addf %a, %b : tensor<4xf32>
  return %sum : tensor<4xf32>
}"""
STATEMENTS = {
    "Python call": "ours(array, array)",
    "Python call, PyTorch tensors": "ours(tensor, tensor)",
    "torch.add": "in_torch(tensor, tensor)",
    "numpy.add": "in_numpy(array, array)",
}
ROUNDS = 100
BATCH = 200


def main() -> None:
    array = np.arange(4, dtype=np.float32)
    ours, tensor = rt.compile(SOURCE)["add"], torch.from_numpy(array)
    for operand in (array, tensor):
        np.testing.assert_array_equal(ours(operand, operand), 2 * array)
    names = {"ours": ours, "in_torch": torch.add, "in_numpy": np.add}
    names |= {"array": array, "tensor": tensor}
    timers = {name: timeit.Timer(text, globals=names) for name, text in STATEMENTS.items()}
    rounds = [{name: timer.timeit(BATCH) for name, timer in timers.items()} for _ in range(ROUNDS)]
    print(json.dumps({name: min(one[name] for one in rounds) / BATCH for name in timers}))


if __name__ == "__main__":
    main()
