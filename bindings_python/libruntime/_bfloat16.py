"""Results of bf16, which NumPy cannot hand over by DLPack."""

from typing import Any

import ml_dtypes
import numpy as np

from . import _core

DTYPE = np.dtype(ml_dtypes.bfloat16)


class BFloat16Array(np.ndarray[Any, Any]):
    """A NumPy array that `torch.from_dlpack` and `jax.numpy.from_dlpack` take without a copy."""

    def __dlpack__(self, /, **keywords: Any) -> Any:
        plain = self.view(np.ndarray)
        if self.dtype != DTYPE:
            return plain.__dlpack__(**keywords)
        capsule = plain.view(np.uint16).__dlpack__(**keywords)
        _core.mark_bfloat16(capsule)
        return capsule

    def __array_wrap__(
        self, array: np.ndarray[Any, Any], context: Any = None, return_scalar: bool = False, /
    ) -> Any:
        # As for a plain array, a sum is a scalar and a comparison is a plain array.
        if array.ndim == 0:
            return array[()]
        return array.view(BFloat16Array if array.dtype == DTYPE else np.ndarray)

    def __repr__(self) -> str:
        return repr(self.view(np.ndarray))
