"""The sparse arrays of SciPy and PyTorch. Neither is imported unless the caller has done so."""

import importlib
import sys
from typing import Any

import numpy as np

from ._encoding import COMPRESSED, DENSE, SINGLETON, Array, Encoding, Level, Parts
from ._errors import Error

Keywords = dict[str, Any]


def _listed(shape: tuple[int, ...], coordinates: Any, values: Any) -> Keywords:
    """Dimensions past those of `coordinates` are dense."""
    first, *others = coordinates
    levels = [(np.array([0, len(first)]), first), *((None, other) for other in others)]
    return {
        "shape": shape,
        "levels": levels + [None] * (len(shape) - len(levels)),
        "values": values,
    }


def nonzeros(array: Array) -> Keywords:
    if array.ndim == 0:
        raise Error("a sparse tensor needs at least one dimension")
    coordinates = np.nonzero(array)
    return _listed(array.shape, coordinates, array[coordinates])


def _describe_scipy(array: Any) -> Keywords:
    if array.format == "coo":
        coordinates = array.coords if hasattr(array, "coords") else (array.row, array.col)
        return _listed(array.shape, coordinates, array.data)
    if array.format not in ("csr", "csc", "bsr"):
        array = array.tocsr()
    # Its arrays may have room to spare.
    count = array.indptr[-1]
    stored = (array.indptr, array.indices[:count])
    given = {"shape": array.shape, "levels": [None, stored], "values": array.data[:count]}
    if array.format == "bsr":
        return given | {"levels": [None, stored, None, None], "blocks": array.blocksize}
    if array.ndim == 1:
        return given | {"levels": [stored]}
    return given | {"order": (1, 0) if array.format == "csc" else (0, 1)}


def _describe_torch(tensor: Any, layout: str) -> Keywords:
    if tensor.device.type != "cpu":
        raise Error(f"a sparse tensor must be on the CPU, not on {tensor.device}")
    tensor, shape = tensor.detach(), tuple(tensor.shape)
    if layout == "coo":
        if tensor.sparse_dim() == 0:
            return {"shape": shape, "levels": [None] * len(shape), "values": tensor.to_dense()}
        return _listed(shape, tensor._indices().numpy(), tensor._values().resolve_conj())

    by_rows, values = layout.endswith("r"), tensor.values().resolve_conj()
    if by_rows:
        stored = (tensor.crow_indices().numpy(), tensor.col_indices().numpy())
    else:
        stored = (tensor.ccol_indices().numpy(), tensor.row_indices().numpy())
    row = stored[1].ndim - 1
    order = [*range(row), *((row, row + 1) if by_rows else (row + 1, row))]
    blocks: list[int | None] = [None] * len(shape)
    if layout.startswith("b"):
        order += [row, row + 1]
        blocks[row : row + 2] = values.shape[row + 1 : row + 3]
    order += range(row + 2, len(shape))
    levels = [stored if index == row + 1 else None for index in range(len(order))]
    return {"shape": shape, "levels": levels, "values": values, "order": order, "blocks": blocks}


def describe(array: Any) -> Keywords | None:
    """The keywords for `Sparse`; None for anything but a sparse array of theirs."""
    scipy, torch = sys.modules.get("scipy.sparse"), sys.modules.get("torch")
    if scipy and scipy.issparse(array):
        return _describe_scipy(array)
    if torch and isinstance(array, torch.Tensor) and "sparse" in str(array.layout):
        return _describe_torch(array, str(array.layout).rpartition("_")[2])
    return None


def _layout_of(parts: Parts) -> str:
    levels = tuple((level.format, level.dimension) for level in parts.encoding.levels)
    layouts: dict[tuple[tuple[int, int], ...], str] = {
        ((DENSE, 0), (COMPRESSED, 1)): "csr",
        ((DENSE, 1), (COMPRESSED, 0)): "csc",
        ((DENSE, 0), (COMPRESSED, 1), (DENSE, 0), (DENSE, 1)): "bsr",
    }
    return layouts.get(levels, "coo")


def list_encoding(rank: int) -> Encoding:
    levels = tuple(Level(SINGLETON if d else COMPRESSED, 0, d) for d in range(rank))
    return Encoding(levels).canonical()


def exported_encoding(parts: Parts) -> Encoding:
    is_list = _layout_of(parts) == "coo"
    return list_encoding(len(parts.shape)) if is_list else parts.encoding.canonical()


def _own_arrays(parts: Parts) -> tuple[list[Array], Array]:
    """Index arrays of one type that their new owner may write, and the values in their blocks."""
    arrays = [array for array in (*parts.positions, *parts.coordinates) if array is not None]
    narrow = all(array.dtype == np.int32 for array in arrays)
    values = parts.values
    if _layout_of(parts) == "bsr":
        values = values.reshape(-1, *(level.block for level in parts.encoding.levels[2:]))
    return [array.astype(np.int32 if narrow else np.int64) for array in arrays], values.copy()


def to_scipy(parts: Parts) -> Any:
    layout = _layout_of(parts)
    (positions, *coordinates), values = _own_arrays(parts)
    make = getattr(importlib.import_module("scipy.sparse"), f"{layout}_array")
    if layout == "coo":
        return make((values, tuple(coordinates)), shape=parts.shape)
    return make((values, coordinates[0], positions), shape=parts.shape)


def to_torch(parts: Parts) -> Any:
    torch, layout = importlib.import_module("torch"), _layout_of(parts)
    (positions, *coordinates), array = _own_arrays(parts)
    if array.dtype.name == "bfloat16":
        values = torch.from_numpy(array.view(np.int16)).view(torch.bfloat16)
    else:
        values = torch.from_numpy(array)
    if layout == "coo":
        indices = torch.from_numpy(np.stack(coordinates))
        return torch.sparse_coo_tensor(
            indices, values, parts.shape, is_coalesced=True, check_invariants=False
        )
    make = getattr(torch, f"sparse_{layout}_tensor")
    stored = map(torch.from_numpy, (positions, coordinates[0]))
    return make(*stored, values, parts.shape, check_invariants=False)
