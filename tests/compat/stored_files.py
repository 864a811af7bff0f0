"""The modules in stored/: each source there, compiled once for each version of the format."""

import struct
from pathlib import Path

import libruntime as rt

STORED = Path(__file__).resolve().parent / "stored"
BASELINE = "cpu:x86-64"
GPU_TARGETS = {"rocm": "rocm:gfx942", "level_zero": "level_zero:pvc", "cuda": "cuda:sm_90"}

# For each file, its source and options.
RECIPES = {
    "dense": ("dense", {"target": BASELINE}),
    "dense_variants": ("dense", {"target": ["cpu:aarch64", BASELINE, "cpu:x86-64-v3"]}),
    "dense_profiled": ("dense", {"target": BASELINE, "profile": True}),
    "values": ("values", {"target": BASELINE}),
    "endless": ("endless", {"target": BASELINE}),
    "host": ("host", {"target": BASELINE}),
    "sharded": ("sharded", {"target": BASELINE}),  # tests/mpi runs it
    "sparse": ("sparse", {"target": BASELINE}),
    "named": ("named", {"target": BASELINE}),
    **{f"dense_{name}": ("dense", {"target": target}) for name, target in GPU_TARGETS.items()},
}


def compile_recipe(name):
    source, options = RECIPES[name]
    text = (STORED / f"{source}.mlir").read_text()
    return rt.compile(text, source_name=f"{source}.mlir", load=False, **options).to_bytes()


def current_folder():
    module = rt.compile("func.func @f() { return }", load=False)
    (version,) = struct.unpack_from("<I", module.to_bytes(), 8)
    return STORED / f"format_{version}"


def missing():
    folder = current_folder()
    return [path for name in RECIPES if not (path := folder / f"{name}.rtm").exists()]


def store_missing():
    for path in missing():
        path.parent.mkdir(exist_ok=True)
        path.write_bytes(compile_recipe(path.stem))


def every(name):
    """The file of that name, in each version of the format."""
    return sorted(STORED.glob(f"format_*/{name}.rtm"))
