"""Element types, and how MLIR spells their values."""

from dataclasses import dataclass

import ml_dtypes
import numpy as np


@dataclass(frozen=True)
class Element:
    name: str
    dtype: np.dtype
    bits: int
    is_float: bool = False

    def __str__(self):
        return self.name

    @property
    def limits(self):
        return ml_dtypes.finfo(self.dtype) if self.is_float else np.iinfo(self.dtype)

    @property
    def ulp(self):
        """The widest gap between neighbouring floats, relative to their size."""
        return float(self.limits.eps)

    @property
    def tiny(self):
        """What underflow may cost. bf16 instructions may flush subnormals."""
        return float(
            self.limits.smallest_normal if self is BF16 else self.limits.smallest_subnormal
        )

    def literal(self, value):
        """A typed attribute."""
        if self is I1:
            return "true" if value else "false"
        if not self.is_float:
            return f"{int(value)} : {self}"
        if np.isfinite(value):
            return f"{float(value):.9f} : {self}"
        return f"0x{np.array(value, self.dtype).view(f'u{self.bits // 8}'):X} : {self}"

    def dense(self, data):
        """An elements attribute, without its type."""
        if data.size == 0:
            return "dense<>"
        if self is I1:
            return f"dense<{str(data.tolist()).lower()}>"
        first = data.flat[0].tobytes()
        raw = data.tobytes()
        return f'dense<"0x{(first if raw == first * data.size else raw).hex().upper()}">'


I1 = Element("i1", np.dtype(np.bool_), 1)
I8, I16, I32, I64 = (Element(f"i{n}", np.dtype(f"int{n}"), n) for n in (8, 16, 32, 64))
INDEX = Element("index", np.dtype(np.int64), 64)
F16, F32, F64 = (Element(f"f{n}", np.dtype(f"float{n}"), n, True) for n in (16, 32, 64))
BF16 = Element("bf16", np.dtype(ml_dtypes.bfloat16), 16, True)

INTEGERS = [I8, I16, I32, I64]
FLOATS = [F16, BF16, F32, F64]
ALL = [I1, *INTEGERS, *FLOATS]
