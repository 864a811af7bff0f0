"""The benchmark's kernels, as data. Importing them imports no peer."""

from . import convolutions, layers, loop_nests, matmuls, movement, pooling, reductions
from .row import Operand, Row

__all__ = ["ROWS", "Operand", "Row"]

ROWS = (
    *matmuls.ROWS,
    *convolutions.ROWS,
    *pooling.ROWS,
    *layers.ROWS,
    *reductions.ROWS,
    *movement.ROWS,
    *loop_nests.ROWS,
)
