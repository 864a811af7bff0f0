"""What the tests of rt-lower share."""

import pytest

BUFFERIZE = (
    "one-shot-bufferize{bufferize-function-boundaries"
    " function-boundary-type-conversion=identity-layout-map}"
)
LOOPS = "scf-forall-to-for,convert-linalg-to-loops"
TO_LLVM = (
    "func.func(llvm-request-c-wrappers),expand-strided-metadata,lower-affine,convert-scf-to-cf,"
    "convert-to-llvm,reconcile-unrealized-casts"
)
PIECEMEAL = (
    "convert-vector-to-llvm,canonicalize,cse,func.func(llvm-request-c-wrappers),"
    "finalize-memref-to-llvm,convert-func-to-llvm,canonicalize,symbol-dce"
)

# The built-in pipeline, a whole stock one, and one that stops half way.
any_lowering = pytest.mark.parametrize(
    "lowering",
    ["default", f"{BUFFERIZE},{LOOPS},{TO_LLVM}", f"{BUFFERIZE},{PIECEMEAL}"],
    ids=["default", "stock", "piecemeal"],
)

INDICES = """
  %c0 = arith.constant 0 : index
  %c1 = arith.constant 1 : index
  %c2 = arith.constant 2 : index
"""
