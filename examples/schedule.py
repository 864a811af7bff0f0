"""Tiles and vectorizes a matmul with a transform schedule, shows the result, and checks it."""

import numpy as np

import libruntime as rt

SOURCE = """
!a = tensor<64x96xf32>
!b = tensor<96x128xf32>
!c = tensor<64x128xf32>
func.func @gemm(%a: !a, %b: !b, %c: !c) -> !c {
  %sum = linalg.matmul ins(%a, %b : !a, !b) outs(%c : !c) -> !c
  return %sum : !c
}
"""

SCHEDULE = """
!op = !transform.any_op
module attributes {transform.with_named_sequence} {
  transform.named_sequence @__transform_main(%root: !op {transform.readonly}) {
    %matmul = transform.structured.match ops{["linalg.matmul"]} in %root : (!op) -> !op
    // Blocks of rows go to the threads, and each block is computed in tiles that fit registers.
    %block, %threads = transform.structured.tile_using_forall %matmul tile_sizes [16, 0]
        : (!op) -> (!op, !op)
    %tile, %loops:3 = transform.structured.tile_using_for %block tile_sizes [4, 16, 1]
        : (!op) -> (!op, !op, !op, !op)
    transform.structured.vectorize %tile : !op
    transform.yield
  }
}
"""


def main() -> None:
    print(rt.dump(SOURCE, "schedule", schedule=SCHEDULE))

    gemm = rt.compile(SOURCE, schedule=SCHEDULE)["gemm"]
    random = np.random.default_rng(0)
    a, b, c = (random.random(shape, np.float32) for shape in [(64, 96), (96, 128), (64, 128)])
    print("Agrees with NumPy:", np.allclose(gemm(a, b, c), a @ b + c, rtol=1e-5))

    # With no oracle at hand, compare with the reference pipeline, on random arguments.
    print("Agrees with the reference:", rt.check(SOURCE, schedule=SCHEDULE).agrees)


if __name__ == "__main__":
    main()
