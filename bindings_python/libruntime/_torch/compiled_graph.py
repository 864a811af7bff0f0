"""A lowered graph, compiled for the values that its weights have when it is called."""

import io
import threading
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import torch
from torch_mlir import ir

from .. import compile
from .._foreign import scratch_file
from .._importer import lowering, signature
from .._report import reported
from . import weights
from .to_linalg import main_of, memory_of

# After so many compiles, the weights that keep changing are passed with each call instead.
_MOST_COMPILES = 3
_MOST_SHORTCUTS = 256

Key = tuple[tuple[int, int] | None, ...]
"""For each weight its stamp and address, or None if it is an argument."""


@dataclass(frozen=True)
class _Build:
    function: Callable[..., Any]
    arguments: list[int]
    constants: list[int]


class CompiledGraph:
    """PyTorch reuses a graph for every model of the same class, and weights change in place."""

    def __init__(
        self,
        module: ir.Module,
        constants: Mapping[int, torch.Tensor],
        weight_positions: Sequence[int],
        result_types: Sequence[torch.dtype],
        options: Mapping[str, Any],
    ) -> None:
        bytecode = io.BytesIO()
        module.operation.write_bytecode(bytecode)
        self._bytecode = bytecode.getvalue()
        self._constants = constants
        self._weights = list(weight_positions)
        self._result_types = result_types
        self._options = options
        self._lock = threading.Lock()
        self._builds: dict[Key, _Build] = {}
        self._compiled_keys: list[Key] = []
        self._changing: set[int] = set()
        self._shortcuts: dict[tuple[int, ...], tuple[int, _Build]] = {}

    def run(self, *args: Any) -> list[torch.Tensor]:
        addresses = tuple([args[i].const_data_ptr() for i in self._weights])
        stamp, build = self._shortcuts.get(addresses, (0, None))
        current = build and stamp == weights.latest_stamp
        if not (build and current and all([weights.is_marked(args[i]) for i in build.constants])):
            with self._lock:
                build = self._find_build(args)
                if len(self._shortcuts) >= _MOST_SHORTCUTS:
                    self._shortcuts.clear()
                self._shortcuts[addresses] = weights.latest_stamp, build
        results = build.function(*[_plain(args[i]) for i in build.arguments])
        if len(self._result_types) == 1:
            results = [results]
        return list(map(_to_tensor, results, self._result_types))

    def _find_build(self, args: Sequence[Any]) -> _Build:
        key = self._key_of(args)
        if key not in self._builds and len(self._compiled_keys) >= _MOST_COMPILES:
            for old in self._compiled_keys:
                pairs = zip(self._weights, old, key, strict=True)
                self._changing |= {position for position, a, b in pairs if a != b}
            self._builds.clear()
            key = self._key_of(args)
        if key not in self._builds:
            self._shortcuts.clear()
            self._builds = {k: b for k, b in self._builds.items() if not _outdates(key, k)}
            self._builds[key] = self._compile(args, key)
            self._compiled_keys.append(key)
        return self._builds[key]

    def _key_of(self, args: Sequence[Any]) -> Key:
        steady = [i for i in self._weights if i not in self._changing]
        stamps = dict(zip(steady, weights.stamps_of([args[i] for i in steady]), strict=True))
        return tuple(
            (stamp, args[i].const_data_ptr()) if (stamp := stamps.get(i)) else None
            for i in self._weights
        )

    def _compile(self, args: Sequence[Any], key: Key) -> _Build:
        frozen = {i: args[i] for i, entry in zip(self._weights, key, strict=True) if entry}
        with reported(), scratch_file() as file:
            module = ir.Module.parse(self._bytecode, lowering.new_context())
            contents = {i: memory_of(tensor) for i, tensor in {**frozen, **self._constants}.items()}
            signature.bind_arguments(main_of(module), contents)
            module.operation.write_bytecode(file)
            file.flush()
            function = compile(Path(file.name), **self._options)["main"]
        return _Build(function, [i for i in range(len(args)) if i not in frozen], list(frozen))


def _outdates(new: Key, old: Key) -> bool:
    """Whether a weight has been written in place since `old`."""
    return any(a and b and a[1] == b[1] and a[0] != b[0] for a, b in zip(new, old, strict=True))


def _plain(argument: Any) -> Any:
    if not isinstance(argument, torch.Tensor):
        return argument
    return (argument.detach() if argument.requires_grad else argument).resolve_conj().resolve_neg()


def _to_tensor(array: Any, dtype: torch.dtype) -> torch.Tensor:
    tensor = torch.from_dlpack(array) if dtype == torch.bfloat16 else torch.from_numpy(array)
    # linalg's integers have no sign.
    return tensor if tensor.dtype == dtype else tensor.view(dtype)
