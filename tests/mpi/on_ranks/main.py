"""Runs every check on this rank. The arguments are the programs' .rtm files."""

import importlib
import sys
from pathlib import Path

from world import RANK

import libruntime as rt

for path in map(Path, sys.argv[1:]):
    module = rt.load(path)
    for name, check in vars(importlib.import_module(path.stem)).items():
        if name.startswith("check_"):
            check(module)
            if RANK == 0:
                print(path.stem, name, flush=True)
