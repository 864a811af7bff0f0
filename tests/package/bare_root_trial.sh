#!/bin/sh
# The part of in_bare_root.sh that runs inside the root.
set -eu

fail() {
  echo "FAILED: $*" >&2
  exit 1
}

# Runs the compiled model with the `rt` that is given, and compares with NumPy.
predicts() {
  rm -f shares.npy
  "$1" run model.rtm '[1, 2, 3, 4]' -o shares.npy
  environment/bin/python -c '
import numpy as np
scores = np.exp([1, 1.25, -0.25])
np.testing.assert_allclose(np.load("shares.npy"), scores / scores.sum(), rtol=1e-5)'
}

cannot_compile() {
  "$1" run model.mlir '[1, 2, 3, 4]' 2>&1 | grep -q 'the compiler is not installed' ||
    fail "$1 did not say that it has no compiler"
}

dpkg --purge libruntime-compiler libruntime-engine >/dev/null 2>&1
if dpkg-query --show | grep -E '^(lib)?(llvm|mlir|clang)|^(gcc|g\+\+|cpp|binutils)\s'; then
  fail "this root has LLVM or a compiler"
fi

python3 -m venv environment
environment/bin/pip install --quiet --no-index --find-links wheels libruntime
environment/bin/python -c '
import pathlib, numpy as np, libruntime as rt
module = rt.compile(pathlib.Path("model.mlir"))
scores = np.exp([0, 0.5, -1])
np.testing.assert_allclose(module["predict"]([0, 0, 0, 0]), scores / scores.sum(), rtol=1e-5)
module.save("model.rtm")'
predicts environment/bin/rt
environment/bin/pip uninstall --quiet --yes libruntime
echo "ok: the wheel compiles and runs a function"

tar xf libruntime-engine-*.tar.gz
mv libruntime-[0-9]*/ unpacked
predicts unpacked/bin/rt
cannot_compile unpacked/bin/rt
echo "ok: the engine's tarball runs a .rtm file"

dpkg --install libruntime-engine_*.deb >/dev/null
predicts rt
cannot_compile rt
echo "ok: the engine's .deb runs a .rtm file"

dpkg --install libruntime-compiler_*.deb >/dev/null
python3 with_ctypes.py | grep -qxF '[2.5, 5.0, 7.5]' || fail "with_ctypes.py has a wrong result"
echo "ok: with the compiler's .deb, the library compiles"

dpkg --purge libruntime-compiler libruntime-engine >/dev/null
