"""Tells whether a weight may have changed since it was compiled in, without reading it.

A tensor's version counter misses writes through `.data`, and tensors made in inference mode have
none. So each storage is marked copy-on-write instead. PyTorch removes the mark before it hands out
a pointer to write through, and as nothing shares the memory, it copies nothing.
"""

import itertools
from dataclasses import dataclass
from pathlib import Path
from weakref import WeakKeyDictionary

import torch

is_marked = torch._C._is_cow_tensor

_stamps = itertools.count(1)
latest_stamp = 0
"""Grows whenever a storage is marked, which hides from `is_marked` that it had been written."""


@dataclass
class _Watch:
    stamp: int = 0
    former_memory: torch.UntypedStorage | None = None
    """Kept, in case a pointer into it is still about."""


_watches: WeakKeyDictionary[torch.UntypedStorage, _Watch] = WeakKeyDictionary()


def stamps_of(weights: list[torch.Tensor]) -> list[int | None]:
    """For each weight, a number that stays the same only while its storage does.

    It is None if others can write the memory unseen, as NumPy or another process can.
    """
    foreign = any(not weight.untyped_storage().resizable() for weight in weights)
    files = _private_file_mappings() if foreign else []
    return [_stamp_of(weight, files) for weight in weights]


def _stamp_of(weight: torch.Tensor, files: list[range]) -> int | None:
    global latest_stamp
    storage = weight.untyped_storage()
    watch = _watches.setdefault(storage, _Watch())
    if watch.stamp and is_marked(weight):
        return watch.stamp
    if not storage.resizable():
        if weight.numel() == 0 or not any(weight.const_data_ptr() in file for file in files):
            return None
        # safetensors maps its files, and only PyTorch's own memory can be marked.
        watch.former_memory = storage.clone()
        storage._swap_data_ptr_(watch.former_memory)
    try:
        torch._lazy_clone(weight.detach())
    except RuntimeError:
        return None
    watch.stamp = latest_stamp = next(_stamps)
    return watch.stamp


def _private_file_mappings() -> list[range]:
    try:
        lines = Path("/proc/self/maps").read_bytes().splitlines()
    except OSError:
        return []
    mappings = []
    for addresses, access, _, _, inode, *_ in map(bytes.split, lines):
        if access.endswith(b"p") and inode != b"0":
            mappings.append(range(*(int(address, 16) for address in addresses.split(b"-"))))
    return mappings
