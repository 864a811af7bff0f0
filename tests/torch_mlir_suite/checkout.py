"""Makes the suite in a torch-mlir checkout importable beside the torch-mlir wheel."""

import importlib.metadata
import importlib.util
import subprocess
import sys
import types
from pathlib import Path

PACKAGE = "torch_mlir_e2e_test"


def load_tests(checkout: Path) -> dict:
    """Returns the suite's tests by name."""
    python = checkout / "projects/pt1/python"
    if not (python / PACKAGE).is_dir():
        raise SystemExit(f"{checkout} is not a torch-mlir checkout: it has no {python / PACKAGE}")

    # The checkout's own torch_mlir must not hide the wheel's, so sys.path stays as it is. The
    # __init__ of configs imports extensions that the wheel lacks.
    for name in (PACKAGE, f"{PACKAGE}.configs"):
        sys.modules[name] = package = types.ModuleType(name)
        package.__path__ = [str(python.joinpath(*name.split(".")))]
    sys.dont_write_bytecode, wrote_bytecode = True, sys.dont_write_bytecode
    if importlib.util.find_spec("torch_mlir._version") is None:
        spec = importlib.util.spec_from_file_location(
            "torch_mlir._version", python / "torch_mlir/_version.py"
        )
        sys.modules[spec.name] = module = importlib.util.module_from_spec(spec)
        spec.loader.exec_module(module)
    sys.dont_write_bytecode = wrote_bytecode

    importlib.import_module(f"{PACKAGE}.test_suite").register_all_tests()
    registry = importlib.import_module(f"{PACKAGE}.registry").GLOBAL_TEST_REGISTRY
    return {test.unique_name: test for test in sorted(registry, key=lambda t: t.unique_name)}


def versions(checkout: Path) -> dict[str, str]:
    """Everything but libruntime that a verdict depends on."""
    git = subprocess.run(
        ["git", "-C", str(checkout), "rev-parse", "HEAD"], capture_output=True, text=True
    )
    found = {name: importlib.metadata.version(name) for name in ("torch", "torch-mlir")}
    return {**found, "suite": git.stdout[:9] or "unknown"}
