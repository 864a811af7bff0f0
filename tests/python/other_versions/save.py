"""Saves the sources in this folder as another MLIR does: `save.py MLIR_OPT`.

MLIR_OPT is that version's mlir-opt, or `torch-mlir` for the MLIR in that Python package.
"""

import io
import re
import subprocess
import sys
from pathlib import Path

HERE = Path(__file__).parent
FLAGS = {".mlir": [], ".generic.mlir": ["--mlir-print-op-generic"], ".mlirbc": ["--emit-bytecode"]}


def with_tool(tool, source):
    return {
        suffix: subprocess.check_output([tool, *flags], input=source)
        for suffix, flags in FLAGS.items()
    }


def with_torch_mlir(source):
    from torch_mlir import ir
    from torch_mlir.dialects import torch
    from torch_mlir.passmanager import PassManager

    with ir.Context() as context:
        torch.register_dialect(context)
        # Python can load tm_tensor only through a pass that needs it.
        passes = PassManager.parse("builtin.module(func.func(convert-torch-to-tmtensor))")
        passes.run(ir.Module.parse("").operation)
        module = ir.Module.parse(source).operation
        bytecode = io.BytesIO()
        module.write_bytecode(bytecode)
        return {
            ".mlir": module.get_asm(binary=True),
            ".generic.mlir": module.get_asm(binary=True, print_generic_op_form=True),
            ".mlirbc": bytecode.getvalue(),
        }


def main(tool):
    def save(source):
        return with_torch_mlir(source) if tool == "torch-mlir" else with_tool(tool, source)

    version = int(re.search(rb"MLIR(\d+)", save(b"module {}")[".mlirbc"])[1])
    sources = [HERE / "common.mlir"]
    sources += [path for path in sorted(HERE.glob("until_*.mlir")) if version <= int(path.stem[6:])]
    if tool == "torch-mlir":
        sources.append(HERE / "tm_tensor.mlir")
    for suffix, saved in save(b"".join(path.read_bytes() for path in sources)).items():
        (HERE / "saved" / f"{version}{suffix}").write_bytes(saved)


if __name__ == "__main__":
    main(sys.argv[1])
