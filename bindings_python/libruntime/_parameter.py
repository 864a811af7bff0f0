"""The type of an argument or a result."""

from dataclasses import dataclass, field
from typing import Any, Literal

import numpy as np

from ._encoding import Encoding


@dataclass(frozen=True)
class Parameter:
    """An argument or a result, as the source declares it."""

    text: str
    """As MLIR spells it: "tensor<?x64xf32>"."""
    kind: Literal["scalar", "pointer", "tensor", "memref", "sparse", "unsupported"]
    dtype: np.dtype[Any] | None
    shape: tuple[int | None, ...] | None
    """None for a size that is dynamic, and as a whole for anything but a ranked buffer."""
    written: bool
    """A memref that the function may write."""
    donatable: bool
    """A tensor that is updated in place when it is also given as `out`."""
    consumed: bool
    """A memref that the function frees."""
    name: str | None = None
    """Its `rt.name` attribute. The front ends set it."""
    _encoding: Encoding | None = field(default=None, repr=False)
    """Of a sparse tensor, for `Sparse.validated`."""

    def __str__(self) -> str:
        return self.text
