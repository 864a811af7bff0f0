"""Starts the `rt` inside the package. It stands outside, to spare the cost of importing that."""

import importlib.util
import os
import signal
import sys


def main() -> None:
    package = importlib.util.find_spec("libruntime")
    if not package or not package.origin:
        sys.exit("rt: the package libruntime is missing")
    # Python ignores these, and the program would inherit that.
    signal.signal(signal.SIGPIPE, signal.SIG_DFL)
    signal.signal(signal.SIGXFSZ, signal.SIG_DFL)
    # For importing ONNX models.
    os.environ.setdefault("RT_PYTHON", sys.executable)
    os.execv(os.path.join(os.path.dirname(package.origin), "bin", "rt"), ["rt", *sys.argv[1:]])
