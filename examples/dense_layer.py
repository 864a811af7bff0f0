"""Compiles relu(x @ w) once, calls it on NumPy arrays, and ships it as a .rtm file."""

import tempfile
from pathlib import Path

import numpy as np

import libruntime as rt

SOURCE = """
!matrix = tensor<?x?xf32>
func.func @layer(%x: !matrix, %w: !matrix) -> !matrix {
  %c0 = arith.constant 0 : index
  %c1 = arith.constant 1 : index
  %zero = arith.constant 0.0 : f32
  %rows = tensor.dim %x, %c0 : !matrix
  %columns = tensor.dim %w, %c1 : !matrix
  %empty = tensor.empty(%rows, %columns) : !matrix
  %zeros = linalg.fill ins(%zero : f32) outs(%empty : !matrix) -> !matrix
  %product = linalg.matmul ins(%x, %w : !matrix, !matrix) outs(%zeros : !matrix) -> !matrix
  %relu = linalg.max ins(%product, %zeros : !matrix, !matrix) outs(%empty : !matrix) -> !matrix
  return %relu : !matrix
}
"""


def main() -> None:
    module = rt.compile(SOURCE)
    layer = module["layer"]
    x = np.array([[1, -2, 3], [4, 5, -6]], dtype=np.float32)
    print(layer(x, x.T))  # any view will do

    try:
        layer(x, x)
    except rt.Error as error:
        print("A mistake is an error:", error)

    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder) / "layer.rtm"
        module.save(path)
        print(rt.load(path)["layer"](x[:1], x.T))


if __name__ == "__main__":
    main()
